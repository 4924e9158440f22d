"""Frames going out, in the library that the input came from."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

FEW_ROWS = 500  # copying this many costs less than a call to a frame library
FLOAT = np.dtype(float)


class Coded(NamedTuple):
    """A column that repeats some values. A library picks them by code far faster than it converts every row."""

    values: Any
    codes: Any
    native_type: Any = None  # what to cast the values to; where they cannot be, they are right as they are


def frame(columns: Mapping[str, Any], library: str) -> Any:
    """A frame of the library that the input came from; pandas if there was none. It may keep the arrays."""
    return (_polars if library == "polars" else _arrow if library == "pyarrow" else _pandas)(columns)


def _polars(columns: Mapping[str, Any]) -> Any:
    pl = import_module("polars")

    def series(name: str, column: Any) -> Any:
        if type(column) is not Coded:
            return pl.Series(name, column)
        values, codes, native_type = column
        if type(values) is np.ndarray:
            own = pl.Series(name, values[codes])
        elif 0 < len(codes) <= FEW_ROWS:
            own = pl.Series(name, [*map(values.__getitem__, codes.tolist())])
        else:
            own = pl.Series(name, values)[codes]
        if native_type is not None and own.dtype != native_type:
            with suppress(pl.exceptions.PolarsError):
                return own.cast(native_type)
        return own

    return pl.DataFrame([series(name, column) for name, column in columns.items()])


def _arrow(columns: Mapping[str, Any]) -> Any:
    import pyarrow as pa

    def array(column: Any) -> Any:
        if type(column) is not Coded:
            return column
        values = pa.array(column.values).take(column.codes)  # some types, such as string views, have no `take`
        if column.native_type is not None:
            with suppress(pa.ArrowException):
                values = values.cast(column.native_type)
        return values

    return pa.table({name: array(column) for name, column in columns.items()})


def _pandas(columns: Mapping[str, Any]) -> Any:
    import pandas as pd

    names = _pandas_names(tuple(columns))
    arrays = [_pandas_array(column, names.dtype) for column in columns.values()]
    if pd.__version__.startswith("2."):
        return pd.DataFrame(dict(zip(columns, arrays, strict=True)), copy=False)
    from pandas.api.internals import create_dataframe_from_blocks  # the constructor takes six times as long

    return create_dataframe_from_blocks(_blocks(arrays), pd.RangeIndex(len(arrays[0])), names.copy(deep=True))


def _blocks(arrays: list[Any]) -> list[tuple[Any, Any]]:
    """Each with the places of its columns. Short columns of floats share one, as pandas does its work by the block."""
    is_short = len(arrays[0]) <= FEW_ROWS
    shared = [k for k, own in enumerate(arrays) if is_short and own.dtype is FLOAT]
    blocks = [(np.array([arrays[k] for k in shared]), np.array(shared))] if shared else []
    for k in sorted(set(range(len(arrays))).difference(shared)):
        blocks.append((arrays[k][None] if type(arrays[k]) is np.ndarray else arrays[k], np.array([k])))
    return blocks


@lru_cache(maxsize=64)
def _pandas_names(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


def _pandas_array(column: Any, text_type: Any, native_type: Any = None) -> Any:
    """The NumPy or extension array that pandas would hold. It is slow to infer a type, so the usual ones are given."""
    import pandas as pd

    if type(column) is Coded:
        return _pandas_array(column.values, text_type, column.native_type).take(column.codes)
    types = set() if type(column) is np.ndarray else set(map(type, column))
    if types == {str}:
        array = pd.array(column, text_type)
    elif (array := np.asarray(column)).dtype.kind not in ("i" if types == {int} else "fi"):  # long ones could round
        array = pd.Series(column).array
    if native_type is not None and array.dtype != native_type:
        array = _cast(pd.Series(array), native_type).array
    return np.array(array) if type(array) is pd.arrays.NumpyExtensionArray else array


def _cast(series: Any, native_type: Any) -> Any:
    """Keys have lost their time zones, and a category that is not plain has become its text or its days."""
    import pandas as pd

    with suppress(TypeError, ValueError, NotImplementedError):
        own = series.dt.tz_localize("UTC") if getattr(native_type, "tz", None) else series
        if (categories := getattr(native_type, "categories", None)) is not None:
            if categories.dtype.kind in "Mm":
                is_date = categories.dtype.kind == "M"
                times = pd.to_datetime(series, format="ISO8601") if is_date else pd.to_timedelta(series, "D")
                own = _cast(times, categories.dtype)
            if not own.isin(categories).all():
                return series
        return own if native_type == np.dtype(object) else own.astype(native_type)
    return series
