"""Frames going out, in the library that the input came from."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

LIBRARIES = ("pandas", "polars", "pyarrow")


class Coded(NamedTuple):
    """A column that repeats some values. A library picks them by code far faster than it converts every row."""

    values: Any
    codes: Any
    native_type: Any = None  # the type that the values had in the input, to which they go back where they can


def frame(columns: Mapping[str, Any], library: str) -> Any:
    """A frame of the library that the input came from; pandas if there was none.

    pandas copies the arrays. The others may keep them, but never write to them.
    """
    import narwhals

    backend = import_module(library if library in LIBRARIES else "pandas")
    expanded = {name: _expand(column, backend) if type(column) is Coded else column for name, column in columns.items()}
    return narwhals.from_dict(expanded, backend=backend).to_native()


def _expand(column: Coded, backend: Any) -> Any:
    import narwhals

    values, codes, native_type = column
    if isinstance(values, np.ndarray):
        return _restore_type(narwhals.new_series("", values[codes], backend=backend).to_native(), native_type, backend)
    series = narwhals.new_series("", values, backend=backend)
    if backend.__name__ == "pyarrow":  # it cannot pick from some types, such as string views, so it casts last
        return _restore_type(series[codes].to_native(), native_type, backend)
    series = narwhals.from_native(_restore_type(series.to_native(), native_type, backend), series_only=True)
    return narwhals.maybe_reset_index(series[codes]).to_native()


def _restore_type(series: Any, native_type: Any, backend: Any) -> Any:
    """The library itself casts, since narwhals's types do not hold all of a native one, such as its categories."""
    if native_type is None:
        return series
    if backend.__name__ == "pandas":
        return series if series.dtype == native_type else _restore_pandas_type(series, native_type)
    refusal = backend.ArrowException if backend.__name__ == "pyarrow" else backend.exceptions.PolarsError
    with suppress(refusal):
        return series.cast(native_type)
    return series


def _restore_pandas_type(series: Any, native_type: Any) -> Any:
    """A key's dates come here in UTC with no zone. Categories that are dates come as text, and durations as days."""
    import pandas as pd

    with suppress(TypeError, ValueError, NotImplementedError):
        values = series.dt.tz_localize("UTC") if getattr(native_type, "tz", None) else series
        if (categories := getattr(native_type, "categories", None)) is not None:
            if categories.dtype.kind in "Mm":
                is_date = categories.dtype.kind == "M"
                times = pd.to_datetime(series, format="ISO8601") if is_date else pd.to_timedelta(series, "D")
                values = _restore_pandas_type(times, categories.dtype)
            if not values.isin(categories).all():
                return series
        return values if native_type == np.dtype(object) else values.astype(native_type)
    return series
