"""Frames and plain values going out."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Coded(NamedTuple):
    """A column that repeats some values. A library picks them by code far faster than it converts every row."""

    values: Any
    codes: Any
    native_type: Any = None  # what to cast the values to, if they can be


def frame(columns: Mapping[str, Any], library: str) -> Any:
    """A frame of the library that the input came from; pandas if there was none."""
    if library in ("", "pandas"):
        import pandas as pd

        columns = {
            name: _cast(pd.Series(own.values), own.native_type).array.take(own.codes) if type(own) is Coded else own
            for name, own in columns.items()
        }
        return pd.DataFrame(columns, copy=False)  # narwhals would copy the columns into one block
    import narwhals

    backend: Any = library

    def series(column: Any) -> Any:
        values = column.values if hasattr(column.values, "dtype") else list(column.values)
        return narwhals.from_native(
            _cast(narwhals.new_series("", values, backend=backend).to_native(), column.native_type), series_only=True
        )[column.codes].to_native()

    columns = {name: series(own) if type(own) is Coded else own for name, own in columns.items()}
    return narwhals.from_dict(columns, backend=backend).to_native()


def _cast(series: Any, native_type: Any) -> Any:
    if native_type is None:
        return series
    try:
        if not hasattr(series, "astype"):
            return series.cast(native_type)
        own = series.dt.tz_localize("UTC") if getattr(native_type, "tz", None) else series
        if (categories := getattr(native_type, "categories", None)) is not None and categories.dtype.kind in "Mm":
            own = _cast(series.astype(categories.values.dtype), categories.dtype)
        if getattr(native_type, "categories", None) is not None and not own.isin(categories).all():
            return series
        return own if native_type == np.dtype(object) else own.astype(native_type)
    except Exception:  # each library has errors of its own; the values are right as they are
        return series


def plain(value: Any) -> Any:
    """What strict JSON can hold: a figure that is not finite becomes None."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
