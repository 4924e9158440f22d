"""pyarrow, loaded on first use, and conversions that avoid pyarrow's own, each of which would import pandas."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary.extras import require

Cells: TypeAlias = Any  # an Arrow array
Mask: TypeAlias = NDArray[np.bool_]


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(require(self._module, "files"), name)


pa, pc, pq = map(_OnFirstUse, ("pyarrow", "pyarrow.compute", "pyarrow.parquet"))


def text_of(data: bytes, sizes: Any) -> Cells:
    """From the cells' bytes, one after another. Raises a UnicodeError unless each is UTF-8."""
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, dtype=np.int32, out=offsets[1:])
    cells = pa.Array.from_buffers(pa.string(), len(sizes), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    try:
        cells.validate(full=not data.isascii())
    except pa.ArrowInvalid as error:
        raise UnicodeError(str(error)) from None
    return cells


def as_cells(words: Iterable[str]) -> Cells:
    encoded = list(map(str.encode, words))
    return text_of(b"".join(encoded), list(map(len, encoded)))


def as_arrow(values: NDArray[Any]) -> Cells:
    """Of a mask or numbers. NaN becomes null."""
    present = _bits(~np.isnan(values)) if values.dtype == float else None
    data = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def _bits(mask: Mask) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def scalar(value: str | float) -> Any:
    return (as_cells([value]) if isinstance(value, str) else as_arrow(np.array([value])))[0]


def as_mask(flags: Cells) -> Mask:
    """Of flags with no null."""
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little")[flags.offset :].view(bool)


def as_floats(numbers: Cells) -> NDArray[np.float64]:
    """Null becomes NaN."""
    doubles = numbers.cast(pa.float64(), safe=False)
    values = np.frombuffer(doubles.buffers()[1] or b"", float, len(doubles), 8 * doubles.offset)
    return np.where(as_mask(numbers.is_valid()), values, np.nan)


def is_all_nan(values: NDArray[np.float64]) -> bool:
    return not len(values) or (values[0] != values[0] and bool(np.isnan(values).all()))
