"""pyarrow, loaded on first use, and conversions that avoid pyarrow's own, each of which would import pandas."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary.extras import require

Cells: TypeAlias = Any  # an Arrow array
Mask: TypeAlias = NDArray[np.bool_]

DTYPES = {name: np.dtype(code) for name, code in {"double": "f8", "float": "f4", "int64": "i8", "int32": "i4"}.items()}


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._name, self._module = module, object()

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self._name) is not self._module:
            self._module = require(self._name, "files")
        return getattr(self._module, name)


pa, pc, pcsv, pq = map(_OnFirstUse, ("pyarrow", "pyarrow.compute", "pyarrow.csv", "pyarrow.parquet"))


def as_cells(words: Iterable[str]) -> Cells:
    encoded = list(map(str.encode, words))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(encoded), [None, *map(pa.py_buffer, (offsets, b"".join(encoded)))])


def as_arrow(values: NDArray[Any]) -> Cells:
    """Of a mask or numbers. NaN becomes null."""
    present = _bits(~np.isnan(values)) if values.dtype == float else None
    data = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def _bits(mask: Mask) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


@lru_cache(maxsize=64, typed=True)
def scalar(value: str | float) -> Any:
    return (as_cells([value]) if isinstance(value, str) else as_arrow(np.array([value])))[0]


def as_mask(flags: Cells) -> Mask:
    """Of flags with no null."""
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little")[flags.offset :].view(bool)


def as_floats(numbers: Cells) -> NDArray[np.float64]:
    """Null becomes NaN."""
    if isinstance(view := as_view(numbers), np.ndarray):
        return view.astype(float, copy=False)
    return np.where(as_mask(numbers.is_valid()), _stored(numbers.cast(pa.float64(), safe=False)), np.nan)


def as_view(values: Cells) -> Any:
    """Numbers with no null as a NumPy array, which is quicker to take in. Anything else stays as it is."""
    return values if values.null_count or str(values.type) not in DTYPES else _stored(values)


def _stored(numbers: Cells) -> NDArray[Any]:
    dtype = DTYPES[str(numbers.type)]
    return np.frombuffer(numbers.buffers()[1] or b"", dtype, len(numbers), numbers.offset * dtype.itemsize)
