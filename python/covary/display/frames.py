"""Frames and plain values going out."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Coded(NamedTuple):
    """A column that repeats some values. A library picks them by code far faster than it converts every row."""

    values: Any
    codes: Any


def frame(columns: Mapping[str, Any], library: str) -> Any:
    """A frame of the library that the input came from; pandas if there was none."""
    if library in ("", "pandas"):
        import pandas as pd

        columns = {
            name: pd.Series(own.values).array.take(own.codes) if type(own) is Coded else own
            for name, own in columns.items()
        }
        return pd.DataFrame(columns, copy=False)  # narwhals would copy the columns into one block
    import narwhals

    backend: Any = library

    def series(column: Any) -> Any:
        values = column.values if hasattr(column.values, "dtype") else list(column.values)
        return narwhals.new_series("", values, backend=backend)[column.codes].to_native()

    columns = {name: series(own) if type(own) is Coded else own for name, own in columns.items()}
    return narwhals.from_dict(columns, backend=backend).to_native()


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
