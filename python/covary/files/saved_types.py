"""What pandas, polars and R note beside a file's columns: the order of categories, periods, and the index."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

Restore = Callable[[Any], Any]


def _pandas_notes(schema: Any) -> dict[str, Any]:
    """The metadata that pandas saved. If it cannot be read it is ignored, since the columns are usable without it."""
    try:
        notes = json.loads((schema.metadata or {}).get(b"pandas", b"{}"))
        columns = {column.get("field_name") or column["name"]: column for column in notes.get("columns", ())}
        return {"columns": columns, "index": [name for name in notes.get("index_columns", ()) if isinstance(name, str)]}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {"columns": {}, "index": []}


def index_names(schema: Any) -> list[str]:
    unnamed = [name for name in schema.names if name.startswith(("__index_level_", "__null_dask_index__"))]
    return list(dict.fromkeys([*_pandas_notes(schema)["index"], *unnamed]))


def categorical_names(schema: Any) -> set[str]:
    """Those that were pandas Categoricals, with any that became the keys of directories."""
    return {
        name for name, notes in _pandas_notes(schema)["columns"].items() if notes.get("pandas_type") == "categorical"
    }


def restorers(schema: Any) -> dict[str, Restore]:
    """For each column that means more than its type says, a function from its arrays to what was saved."""
    columns = _pandas_notes(schema)["columns"]
    categorical = categorical_names(schema)
    is_from_r = b"r" in (schema.metadata or {})
    found: dict[str, Restore] = {}
    for field in schema:
        notes = columns.get(field.name, {})
        is_enum = any(key.startswith(b"_PL_ENUM_VALUES") for key in field.metadata or ())
        is_factor = is_from_r and pa.types.is_dictionary(field.type)
        if field.name in categorical or is_enum or is_factor:
            found[field.name] = _categories
        elif str(notes.get("numpy_type")).startswith("period["):
            found[field.name] = partial(_periods, notes["numpy_type"])
    return found


def _categories(values: Any) -> Any:
    """Parquet keeps the order only of categories that are text. Others sort."""
    if not pa.types.is_dictionary(values.type):
        return values if pa.types.is_null(values.type) else values.dictionary_encode()
    return pa.DictionaryArray.from_arrays(values.indices, values.dictionary, ordered=True, safe=False)


def _periods(dtype: str, values: Any) -> Any:
    """Each becomes the time at which it starts, as in a frame."""
    import pandas as pd

    ordinals = getattr(values, "storage", values).fill_null(pd.NaT.value).to_numpy()
    return pa.array(pd.arrays.PeriodArray(ordinals, dtype=pd.api.types.pandas_dtype(dtype)).to_timestamp())


def kind_of_type(stored: Any) -> str:
    types = pa.types
    if types.is_dictionary(stored):
        return "text" if kind_of_type(stored.value_type) == "text" else "categories"
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored) or types.is_boolean(stored):
        return "numbers"
    if types.is_date(stored) or types.is_timestamp(stored):
        return "dates"
    if types.is_duration(stored):
        return "durations"
    return "text" if str(stored).removeprefix("large_").startswith(("string", "binary")) else f"values of type {stored}"
