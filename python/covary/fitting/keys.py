"""The `by` argument: a name or a column, or a list of those."""

from typing import Any

import numpy as np

from covary.errors import DataError
from covary.sources.opening import Catalog, column_name

MOST_KEYS = 32
FIRST_FEW = 100  # of a list's items tell a list of keys from a column of labels


def keys_of(by: Any) -> list[Any]:
    if by is None:
        return []
    is_several = isinstance(by, list | tuple) and all(isinstance(key, str) or np.ndim(key) for key in by[:FIRST_FEW])
    return list(by) if is_several else [by]


def key_names(catalog: Catalog, by: Any, has_data: bool) -> tuple[str, ...]:
    """With no data for them to name, a list of strings is one column of labels."""
    if by is None:
        return ()
    is_labels = not has_data and isinstance(by, list | tuple) and by and not np.ndim(by[0])
    keys = [by] if is_labels else keys_of(by)
    if len(keys) > MOST_KEYS:
        raise DataError(
            f"`by` lists {len(keys):,} keys, and the limit is {MOST_KEYS}. Pass a column of labels as an array.",
            option="by",
        )
    if not keys:
        raise DataError("`by` must give one or more keys.", option="by")
    roles = [f"by{k}" for k in range(len(keys))] if len(keys) > 1 else ["by"]
    return tuple(column_name(catalog, key, role, has_data) for key, role in zip(keys, roles, strict=True))
