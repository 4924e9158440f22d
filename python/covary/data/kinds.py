"""The two kinds of column that a model can use: numbers and factors."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.errors import DataError

Floats: TypeAlias = NDArray[np.float64]


class Streamed(ABC):
    """Stands for a column that is read in batches. The core calls `reading` on the first such column, with them all."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def reading(self, views: list["View"]) -> Any: ...


View: TypeAlias = _core.Column | NDArray[Any] | Streamed
Source: TypeAlias = list[list[View]]

DECIMAL = np.dtype(object)  # numbers that may have more digits than a double
EXACT_BELOW = 2**53  # a double holds every whole number below this
TICKS_PER_DAY = {"D": 1, "h": 24, "m": 1440, "s": 86400, "ms": 864e5, "us": 864e8, "ns": 864e11}
PLAIN = frozenset({str, int, float, bool})
UNITS = {"M": "days since 1970-01-01", "m": "days"}


@dataclass(slots=True)
class Numbers:
    view: View
    dtype: np.dtype[Any]  # what the values mean, which for dates and decimals is not how they are stored
    owner: object = None  # while its Series is held, pandas copies on write and leaves these rows alone


@dataclass(slots=True)
class Factor:
    view: View  # integer codes
    labels: Sequence[Any]  # by code
    declared: Any  # the codes in the levels' declared order; else None, or a function that sorts them
    owner: object = None

    @property
    def order(self) -> Sequence[int]:
        """The codes, in the order of the levels."""
        if self.declared is None:
            return sorted(range(len(self.labels)), key=self.labels.__getitem__)
        order: Sequence[int] = self.declared() if callable(self.declared) else self.declared
        return order

    def levels(self, is_used: NDArray[np.bool_]) -> tuple[Any, ...]:
        """The labels whose codes are marked, in order."""
        order: Any = self.order
        if isinstance(order, range) and is_used.all():
            return tuple(self.labels)
        order = np.asarray(order, np.intp)
        return tuple(map(self.labels.__getitem__, order[is_used[order]].tolist()))


Column: TypeAlias = Numbers | Factor
Batch: TypeAlias = dict[str, Column]


def view_of(
    values: NDArray[Any], mask: NDArray[np.bool_] | None = None, divisor: float = 1, null_value: int | None = None
) -> _core.Column:
    column = _core.Column(values.dtype, divisor, null_value)
    column.append(values, len(values), mask=mask)
    return column


def values_of(view: View, most: int | None = None, origin: float = 0) -> Floats:
    """A copy of the column, or of its first rows, as doubles. `origin` is taken from them before they are rounded."""
    return _core.load_values([[view]], sys.maxsize if most is None else most, origin)


def is_all_nan(values: Floats) -> bool:
    return not len(values) or (values[0] != values[0] and bool(np.isnan(values).all()))


def sorted_factor(codes: View, labels: Sequence[Any]) -> Factor:
    """A factor with no declared order. In an array of codes, -1 is missing."""
    view = view_of(codes, null_value=-1) if isinstance(codes, np.ndarray) else codes
    return Factor(view, labels, None)


def plain_labels(labels: Sequence[Any]) -> Sequence[Any]:
    """A label that is neither text nor a number, such as a pandas Interval, goes by its text."""
    if PLAIN.issuperset(map(type, labels)):
        return labels
    items = (label.item() if isinstance(label, np.generic) else label for label in labels)
    return [label if type(label) in PLAIN else str(label) for label in items]


def as_text(label: str | bytes) -> str:
    """Bytes are UTF-8. Whatever is not valid text is shown as an escape."""
    return (label if isinstance(label, bytes) else label.encode(errors="backslashreplace")).decode(
        errors="backslashreplace"
    )


def as_factor(column: Column, name: str) -> Factor:
    """Each distinct number becomes a level."""
    if isinstance(column, Factor):
        return column
    codes, values = _core.encode_numbers([[column.view]])
    if column.dtype == DECIMAL and isinstance(column.view, _core.Column):
        values = values / column.view.divisor if values.dtype.kind != "f" else values
        if (np.abs(values) >= EXACT_BELOW).any():
            raise DataError(
                f"`{name}` has too many digits for its values to be told apart. Convert it to text.", column=name
            )
    else:
        values = (values.astype(np.int64) if column.dtype.kind in "Mm" else values).astype(column.dtype)
    if column.dtype.kind == "M":
        labels = np.datetime_as_string(values, unit="auto").tolist()
    elif column.dtype.kind == "m":
        labels = (values / np.timedelta64(1, "D")).tolist()
    elif column.dtype.kind == "f" and column.dtype.itemsize < 8:
        labels = [float(str(value)) for value in values]  # a float32 0.1 is the level 0.1
    else:
        labels = values.tolist()
    return Factor(view_of(codes, null_value=-1), labels, partial(_sorted_order, values))


def _sorted_order(values: NDArray[Any]) -> Any:
    return range(len(values)) if (values[1:] > values[:-1]).all() else np.argsort(values)
