"""Batches of converted columns: checking that each column keeps its kind, and copying, joining and sampling them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import Batch, Column, Factor, Numbers, View, is_all_nan, values_of
from covary.data.tables import Table
from covary.errors import DataError

DTYPES = {"numbers": np.dtype(float), "dates": np.dtype("M8[s]"), "durations": np.dtype("m8[s]")}


def kind_of(column: Column) -> str:
    if isinstance(column, Factor):
        return "categories"
    return {"M": "dates", "m": "durations"}.get(column.dtype.kind, "numbers")


def is_blank(column: Column) -> bool:
    """A column with no values says nothing of its kind: pandas takes an empty chunk of text for numbers."""
    return is_all_nan(values_of(column.view, 1)) and is_all_nan(values_of(column.view))


def blank(kind: str, rows: int = 0) -> Column:
    missing = np.broadcast_to(np.nan, rows) if rows else np.empty(0)
    return Numbers(missing, DTYPES[kind]) if kind in DTYPES else Factor(missing, [], None)


def emptied(column: Column) -> Column:
    return Numbers(np.empty(0), column.dtype) if isinstance(column, Numbers) else blank("categories")


def require_kind(name: str, earlier: str, now: str) -> None:
    if earlier != now:
        raise DataError(
            f"`{name}` holds {now} here, but {earlier} in earlier rows. Give it one type throughout.", column=name
        )


def row_count(batch: Batch) -> int:
    (first, rows), *others = ((name, len(column.view)) for name, column in batch.items())
    for name, length in others:
        if length != rows:
            raise DataError(
                f"`{first}` has {rows:,} rows but `{name}` has {length:,}. They must be the same length.", column=name
            )
    return rows


def conformed(data: Any, names: Sequence[str], kinds: dict[str, Column]) -> Batch:
    """Converts a table's columns. Each must have the kind recorded in `kinds`, or is recorded there if it is new."""
    table = Table(data)
    batch = {}
    for name in names:
        column = batch[name] = table.column(name)
        if name in kinds and kind_of(kinds[name]) == kind_of(column):
            continue
        if is_blank(column):
            batch[name] = blank(kind_of(kinds[name]) if name in kinds else "numbers", len(column.view))
        else:
            require_kind(name, kind_of(kinds.setdefault(name, emptied(column))), kind_of(column))
    return batch


def rows_beside(view: View, first: int, rows: int) -> View:
    if first + rows > len(view):
        raise DataError(f"A column passed beside the source has {len(view):,} rows, but the source has more.")
    return _core.slice_rows(view, first, rows)


def require_all_read(views: Sequence[View], rows: int) -> None:
    for view in views:
        if len(view) != rows:
            raise DataError(f"A column passed beside the source has {len(view):,} rows, but the source has {rows:,}.")


class Fingerprint(NamedTuple):
    """A checksum of some rows, which does not depend on how they are cut into batches."""

    rows: int = 0
    values: int = 0  # the same in any order
    order: int = 0

    @classmethod
    def of(cls, batch: Batch) -> "Fingerprint":
        labels = [column.labels if isinstance(column, Factor) else () for column in batch.values()]
        return cls(row_count(batch), *_core.fingerprint([column.view for column in batch.values()], labels))

    def then(self, later: "Fingerprint") -> "Fingerprint":
        order = self.order + later.order + self.rows * later.values
        return Fingerprint(self.rows + later.rows, (self.values + later.values) % 2**64, order % 2**64)


def picked(column: Column, rows: NDArray[np.intp] | None = None) -> Column:
    """A copy of these rows of the column, or of all its rows."""
    view = _core.copy_rows(column.view) if rows is None else _core.take_rows(column.view, rows)
    return replace(column, view=view, owner=None)


def copied(batch: Batch, rows: NDArray[np.intp] | None = None) -> Batch:
    return {name: picked(column, rows) for name, column in batch.items()}


def joined(views: Sequence[View]) -> View:
    """One view of all their rows. Views that are stored differently become doubles."""
    views = [view for view in views if len(view)] or [np.empty(0)]
    if (whole := _core.join_rows(views)) is not None:
        return whole
    gaps = [bool(np.isnan(values_of(view)).all()) for view in views]
    if any(gaps) and not all(gaps):  # a blank chunk takes the type of the rest, whose long integers stay exact
        template = views[gaps.index(False)]
        views = [_core.blank_like(template, len(view)) if gap else view for view, gap in zip(views, gaps, strict=True)]
    return _core.join_rows(views) or np.concatenate([values_of(view) for view in views])


class Sample:
    """An even sample of the rows seen, which halves whenever it outgrows its room."""

    def __init__(self, most_rows: int) -> None:
        self.batches: list[Batch] = []
        self._most_rows = most_rows
        self._rows = 0
        self._share = 1.0
        self._random = np.random.default_rng(0)

    def add(self, batch: Batch) -> None:
        while self._rows + self._share * row_count(batch) > self._most_rows:
            self._share /= 2
            self.batches = [kept for held in self.batches if (kept := self._thinned(held, 0.5))]
            self._rows = sum(map(row_count, self.batches))
        if kept := self._thinned(batch, self._share):
            self.batches.append(kept)
            self._rows += row_count(kept)

    def _thinned(self, batch: Batch, share: float) -> Batch:
        rows: Any = np.flatnonzero(self._random.random(row_count(batch), np.float32) < share)
        return copied(batch, rows) if len(rows) else {}
