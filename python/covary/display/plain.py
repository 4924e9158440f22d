"""Values that strict JSON can hold."""

import math
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """A figure that is not finite becomes None."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        is_finite = np.isfinite(value)
        return (value if is_finite.all() else np.where(is_finite, value, np.array(None))).tolist()
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def records(columns: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """A dict for each row."""
    return list(map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True))))
