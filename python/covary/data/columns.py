"""From one column of any library to numbers or a factor, without copying where the layout allows."""

import sys
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.arrow import UnusableType, from_arrow
from covary.data.kinds import (
    DECIMAL,
    EXACT_BELOW,
    TICKS_PER_DAY,
    Column,
    Factor,
    Numbers,
    as_factor,
    as_text,
    sorted_factor,
    view_of,
)
from covary.errors import DataError

NOT_A_TIME = np.iinfo(np.int64).min
LONGEST_SHOWN = 40  # characters of a value, in a message
ARROW_NUMBERS = frozenset({"DoubleArray", "FloatArray", "Int64Array", "Int32Array"})
POLARS_NUMBERS = frozenset({"Float64", "Float32", "Int64", "Int32"})

# pybind11 looks up NumPy's API on first use, without the GIL. Threads that raced to it would abort an exit or hang a
# fork, so it is done here, under the import lock.
_core.Column(np.dtype(float))


def is_plain(values: Any) -> bool:
    """Whether the core reads this array as it is."""
    return type(values) is np.ndarray and values.dtype.char in "dflqih?bBHILQe"


def library_of(values: Any) -> str:
    """The frame library that the value belongs to, if any."""
    return library_of_type(values.__class__)


@lru_cache(maxsize=256)
def library_of_type(kind: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in ("pandas", "polars", "pyarrow")), "")


def as_column(values: Any, name: str) -> Column:
    kind = values.__class__
    if kind in (Numbers, Factor):
        column: Column = values
        return column
    library = library_of_type(kind)
    if library == "pandas" and hasattr(kind, "dtype"):
        return _from_pandas(values, name)
    if library == "polars" and hasattr(kind, "dtype"):
        return _from_polars(values, name)
    if library == "pyarrow" and hasattr(kind, "num_chunks"):
        return _from_chunked_array(values, name)
    return _from_any(values, name)


def _from_any(values: Any, name: str) -> Column:
    if is_plain(values) and values.ndim == 1:
        return Numbers(values, values.dtype)
    shape = getattr(values, "shape", ())
    if len(shape) <= 1 and (hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")):
        return from_arrow(values, name)
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(
            f"`{name}` must be one column, but it has shape {shape if len(shape) > 1 else array.shape}.", column=name
        )
    return _from_numpy(array, name)


def as_array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return values
    if isinstance(values, str | bytes | Mapping | Set) or not (
        isinstance(values, Iterable) or hasattr(values, "__array__")
    ):
        raise DataError(
            f"`{name}` must be a column of values, such as a list or an array, not {_describe(values)}.", column=name
        )
    if not hasattr(values, "__len__") and not hasattr(values, "__array__"):
        values = list(values)
    if isinstance(values, list | tuple) and (numbers := _core.read_numbers(values)) is not None:
        return numbers
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"`{name}` has rows of different lengths.", column=name) from error
    # NumPy would turn the numbers in a list with any text into text, and round long integers beside a NaN.
    if isinstance(values, list | tuple) and (
        array.dtype.kind in "US" or (array.dtype.kind == "f" and (np.abs(array) >= EXACT_BELOW).any())
    ):
        return np.array(values, object)
    return array


def _describe(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= LONGEST_SHOWN else f"a {type(value).__name__}"


def _from_numpy(array: NDArray[Any], name: str) -> Column:
    mask = None
    if isinstance(array, np.ma.MaskedArray):
        mask = None if array.mask is np.ma.nomask else np.ma.getmaskarray(array)
        array = np.asarray(array.data)
    dtype = array.dtype
    if dtype.kind in "fiub":
        values = array if dtype.itemsize <= 8 else _as_doubles(array)
        return Numbers(values if mask is None else view_of(values, mask), values.dtype)
    if dtype.kind in "Mm":
        unit, multiple = np.datetime_data(dtype)
        if unit in ("ps", "fs", "as"):
            raise DataError(
                f"`{name}` counts time in {unit}, which is finer than nanoseconds. Convert it to numbers.", column=name
            )
        if unit not in TICKS_PER_DAY or multiple != 1 or not dtype.isnative:
            if unit not in TICKS_PER_DAY:  # as durations, years and months are not whole days
                unit = "ns" if unit == "generic" else "D" if dtype.kind == "M" else "s"
            array = array.astype(f"{dtype.kind}8[{unit}]")
        return Numbers(view_of(array.view(np.int64), mask, TICKS_PER_DAY[unit], NOT_A_TIME), array.dtype)
    if dtype.kind in "US" and mask is None:
        codes, padded = _core.encode_text([(array, len(array), 0, None, [])])
        return sorted_factor(codes, [as_text(label) for label in np.frombuffer(b"".join(padded), dtype).tolist()])
    if dtype.kind in "USTO":
        objects = array.astype(object, copy=mask is not None)
        if mask is not None:
            objects[mask] = None
        try:
            return _from_objects(objects, name)
        except ArithmeticError as error:  # a signalling NaN
            raise DataError(
                f"`{name}` holds a value that cannot be read as a number ({error!r}).", column=name
            ) from error
    what = "complex numbers" if dtype.kind == "c" else f"values of type {dtype}"
    raise DataError(f"`{name}` holds {what}. A column must hold real numbers, dates or text.", column=name)


def _as_doubles(array: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(over="ignore", invalid="ignore"):  # the core refuses what has become infinite
        return array.astype(np.float64)


def _from_objects(objects: NDArray[Any], name: str) -> Column:
    if (numbers := _core.read_numbers(objects)) is not None:
        return Numbers(numbers, numbers.dtype)
    import pandas as pd

    if not isinstance(next((item for item in objects if pd.isna(item) is not True), None), str):
        mask = pd.isna(objects)
        present = objects[~mask]
        kind = pd.api.types.infer_dtype(present)
        if kind.startswith(("date", "timedelta")):
            return _times_from_objects(np.where(mask, None, objects), kind, name)  # type: ignore[call-overload]
        if not any(issubclass(found, str | bytes) for found in set(map(type, present))):
            return _numbers_from_objects(present, mask, kind, name)
    try:
        codes, labels = _core.encode_objects(objects)
    except TypeError as error:
        raise UnusableType(
            f"`{name}` holds values that are neither numbers nor text ({error}).", column=name
        ) from error
    for code in reversed(range(len(labels))):
        if isinstance(labels[code], str | bytes):
            labels[code] = as_text(labels[code])
        elif pd.isna(labels[code]) is True:
            del labels[code]
            codes = np.where(codes == code, -1, codes - (codes > code))
        else:
            row = next(i for i, item in enumerate(objects) if isinstance(item, str | bytes))
            raise DataError(
                f"`{name}` mixes text ({objects[row]!r} in row {row}) with other values ({labels[code]!r}). "
                "Make it all numbers or all text.",
                column=name,
            )
    return sorted_factor(codes, labels)


def _times_from_objects(objects: NDArray[Any], kind: str, name: str) -> Column:
    import pandas as pd

    try:
        times = pd.to_datetime(objects, utc=True) if kind.startswith("date") else pd.to_timedelta(objects)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"`{name}` holds a time that cannot be read ({error}). Set it to None to leave it out.", column=name
        ) from error
    return as_column(times, name)


def _numbers_from_objects(present: NDArray[Any], mask: NDArray[np.bool_], kind: str, name: str) -> Numbers:
    if kind.startswith(("mixed", "complex")):
        # NumPy would quietly take the real part of a complex number, and the ticks of a time.
        for found in set(map(type, present)):
            if issubclass(found, np.complexfloating | np.datetime64 | np.timedelta64):
                raise DataError(
                    f"`{name}` holds {found.__name__} values among its numbers. Make them all real numbers.",
                    column=name,
                )
    try:
        fits_integers = kind == "integer" and -(2**63) <= min(present) <= max(present) < 2**63
        values = np.zeros(len(mask), bool if kind == "boolean" else np.int64 if fits_integers else np.float64)
        values[~mask] = present
    except (TypeError, ValueError, OverflowError) as error:
        raise UnusableType(
            f"`{name}` holds values that are neither numbers nor text ({error}).", column=name
        ) from error
    return Numbers(
        view_of(values, mask), DECIMAL if values.dtype.kind == "f" and kind in ("integer", "decimal") else values.dtype
    )


def _from_chunked_array(values: Any, name: str) -> Column:
    if values.num_chunks == 1 and not values.null_count and type(chunk := values.chunk(0)).__name__ in ARROW_NUMBERS:
        array = chunk.to_numpy()  # a view, and quicker to get than the Arrow stream
        return Numbers(array, array.dtype)
    return from_arrow(values, name)


def _from_polars(values: Any, name: str) -> Column:
    if (kind := type(values.dtype).__name__) in POLARS_NUMBERS and values.n_chunks() == 1 and not values.null_count():
        array = values.to_numpy()  # a view, and quicker to get than the Arrow stream
        return Numbers(array, array.dtype)
    if kind == "Object":
        return _from_numpy(values.to_numpy(), name)
    if kind.endswith("Int128"):  # Arrow has no such type
        pl = sys.modules["polars"]
        exact = values.cast(pl.Decimal(38, 0), strict=False)
        if exact.null_count() > values.null_count():
            return Numbers(from_arrow(values.cast(pl.Float64), name).view, DECIMAL)
        values = exact
    return from_arrow(values, name)


def _from_pandas(values: Any, name: str) -> Column:
    dtype = values.dtype
    is_numpy = isinstance(dtype, np.dtype)
    column = _from_any(values.to_numpy(), name) if is_numpy else _from_extension_array(values, dtype, name)
    column.owner = values
    return column


def block_columns(frame: Any) -> dict[Any, Column]:
    """Every column of a pandas frame that holds one array of numbers, without a Series for each; otherwise none."""
    row = frame.iloc[:1]
    if not (is_plain(first := row.to_numpy()) and np.may_share_memory(first, row.to_numpy())):  # it would be copied
        return {}
    owner = frame.copy(deep=False)
    columns = zip(frame.columns.tolist(), owner.to_numpy().T, strict=True)
    return {key: Numbers(values, values.dtype, owner) for key, values in columns}


def _from_extension_array(values: Any, dtype: Any, name: str) -> Column:
    pd = sys.modules["pandas"]
    array = getattr(values, "array", values)
    if isinstance(dtype, pd.CategoricalDtype):
        labels = dtype.categories.tolist()
        if dtype.categories.dtype.kind in "Mm":  # named as `C` names plain dates
            labels = list(as_factor(as_column(dtype.categories, name), name).labels)
        return Factor(view_of(array.codes, null_value=-1), labels, range(len(labels)))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Numbers(view_of(filled, array.isna()), filled.dtype)
    if isinstance(dtype, pd.PeriodDtype):
        array = array.to_timestamp()
    elif isinstance(dtype, pd.DatetimeTZDtype):
        array = array.tz_convert(None)
    return _from_numpy(np.asarray(array), name)
