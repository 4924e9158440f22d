"""Passes over a source that is read in batches.

Its columns are stood in for by `Streamed` views, so a fit is written as for a table in memory. Given such views, the
core asks for a `Reading`, and iterates it once per pass.
"""

import re
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Protocol, TypeVar

from covary import _core
from covary._core import DataError
from covary.display.progress import Progress
from covary.inputs.batches import (
    Batch,
    Sample,
    blank,
    copied,
    fingerprint,
    is_blank,
    joined,
    kind_of,
    require_kind,
    row_count,
)
from covary.inputs.codebook import Codebook
from covary.inputs.kinds import Column, Numbers, Streamed, View, as_factor
from covary.inputs.readers import Part, Reader, is_repeatable, reader_of
from covary.inputs.tables import Table

HELD_VALUES = 2**22  # a source this small stays in memory after one pass; so does a sample of this size
CHANGED = (
    "The data has changed: this pass over the source gave other rows than the first. A source that is read more than "
    "once must give the same rows each time."
)
AGAIN = "Pass a function that returns the batches anew, or a path, a LazyFrame or a table."

T = TypeVar("T")
State = TypeVar("State", bound="Mergeable")


class Mergeable(Protocol):
    def merged(self: T, other: T, /) -> T: ...


class Stream:
    def __init__(self, data: Any) -> None:
        self._data, self.is_repeatable = data, is_repeatable(data)
        self.wanted: dict[str, bool] = {}  # whether each name that the user gave is a category
        self.columns: list[str] | None = None  # to read, if not those wanted
        self.codebooks: dict[str, Codebook] = {}
        self.holds_all = self.keeps_sample = False
        self.held: list[Batch] | None = None
        self.sample: Sample | None = None
        self._opened: Reader | None = None
        self._kinds: dict[str, Column] = {}  # an empty column of each one's kind
        self._peeked: list[_Converted] = []
        self._rest: Iterator[_Converted] | None = None
        self._has_begun = False
        self._first_pass: tuple[int, int] | None = None  # its rows and their fingerprint
        self._places: list[tuple[int, str, Callable[[int], str] | None]] = []
        self._lock = threading.RLock()

    @property
    def reader(self) -> Reader:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def _open(self) -> Reader:
        return reader_of(self._data, list(self.wanted), [name for name, is_label in self.wanted.items() if is_label])

    def in_use(self) -> list[str]:
        if self.columns is None:
            self.columns = [name for name in self.wanted if name in self.reader.names] or [*self.reader.names[:1]]
        return self.columns

    def require_repeatable(self, what: str) -> None:
        if not self.is_repeatable and not self.holds_all:
            raise DataError(f"This source can be read only once, but {what} more than one pass. {AGAIN}")

    def example(self, name: str) -> Column:
        """A column of this one's kind, found from its first values. They are kept for the first pass."""
        while name not in self._kinds and not self._first_pass:
            if self._rest is None:
                self._rest = self._begin()
            if sum(part.rows for part in self._peeked) * len(self.in_use()) > HELD_VALUES:
                break
            if self._peeked and not self.reader.is_steady:
                self._peeked[-1].batch = copied(self._peeked[-1].batch)
            if (part := next(self._rest, None)) is None:
                break
            self._peeked.append(part)
        return self._kinds.setdefault(name, blank("numbers"))

    def know_kinds(self, kinds: Mapping[str, str]) -> None:
        for name, kind in kinds.items():
            self._kinds.setdefault(name, blank(kind))

    def draw_sample(self) -> None:
        """Makes the first pass, if there has been none, so that an iterative fit can start from its sample."""
        self.row_count()

    def row_count(self) -> int:
        if self._first_pass is None:
            deque(self.batches(), 0)
        assert self._first_pass is not None
        return self._first_pass[0]

    def hold(self) -> None:
        """Keeps the columns in use in memory once they are read, however long they are."""
        self.holds_all = True

    def batches(self) -> Iterator[Batch]:
        """One pass."""
        if self.held is not None:
            yield from self.held
            return
        first, width = self._first_pass, len(self.in_use())
        fits = self.is_repeatable and (self.reader.rows or 0) * width <= HELD_VALUES
        held: list[Batch] | None = [] if self.holds_all or (fits and not first) else None
        sample = Sample(HELD_VALUES // width) if self.keeps_sample and not first else None
        parts = chain(_drained(self._peeked), self._rest or self._begin())
        self._rest, rows, mark = None, 0, 0
        places = []
        with closing(Progress(first[0] if first else self.reader.rows, "reading", " rows")) as progress:
            for part in parts:
                if part.file:
                    places.append((rows, part.file, part.locate))
                    self._places = places
                rows, mark = rows + part.rows, (mark + part.fingerprint) % 2**64
                if first and rows > first[0]:
                    raise DataError(CHANGED)
                if held is not None and rows * width > HELD_VALUES and not self.holds_all:
                    while sample and held:
                        sample.add(held.pop())
                    held = None
                if held is not None:
                    held.append(part.batch if self.reader.is_steady else copied(part.batch))
                elif sample:
                    sample.add(part.batch)
                yield part.batch
                progress.reach(rows)
        self._finish(rows, mark)
        self.held = held
        if sample and held is None:
            self.sample = sample

    def _finish(self, rows: int, mark: int) -> None:
        if self._first_pass not in (None, (rows, mark)):
            raise DataError(CHANGED)
        self._first_pass = rows, mark

    def _begin(self) -> Iterator["_Converted"]:
        if self._has_begun and not self.is_repeatable:
            raise DataError(f"This needs the rows again, but their source could be read only once. {AGAIN}")
        self._has_begun = True
        parts = map(self._convert, enumerate(self.reader.read(self.in_use())))
        return _read_ahead(parts) if self.reader.is_steady else parts

    def _convert(self, numbered: tuple[int, Part]) -> "_Converted":
        number, (data, file, locate) = numbered
        try:
            batch = conformed(data, self.in_use(), self._kinds)
            rows = row_count(batch)
        except DataError as error:
            raise DataError(f"In {file or f'batch {number} (counting from 0)'}: {error}") from None
        return _Converted(batch, rows, fingerprint(batch) if self.is_repeatable else 0, file, locate)

    def fold(self, reduce: Callable[[Batch], State], extras: Batch) -> State | None:
        """Reduces each batch, with its rows of the `extras`, and merges the states. None if there is no batch."""
        total, first = None, 0
        for batch in self.batches_with(extras):
            try:
                state = reduce(batch)
                total = state if total is None else total.merged(state)
            except DataError as error:
                raise DataError(self.explain(str(error), first)) from None
            first += row_count(batch)
        return total

    def batches_with(self, extras: Batch) -> Iterator[Batch]:
        """One pass, with each batch's rows of some columns that are in memory."""
        first = 0
        for batch in self.batches():
            rows = row_count(batch)
            yield batch | {name: replace(own, view=_beside(own.view, first, rows)) for name, own in extras.items()}
            first += rows
        _require_all_read([column.view for column in extras.values()], first)

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        """Calls a function of the core, with the source of these views between its other arguments."""
        return function(*before, [views], *after)

    def explain(self, message: str, first: int = 0) -> str:
        """Rewrites the row that a message names, counted from `first`, as its place in a file or in the source."""

        def place(found: re.Match[str]) -> str:
            row = first + int(found[1])
            if not self._places:
                return f"row {row} (counting from 0)"
            start, file, locate = self._places[bisect_right(self._places, row, key=lambda own: own[0]) - 1]
            return f"{locate(row - start) if locate else 'a row'} of {file}"

        return re.sub(r"row (\d+) \(counting from 0\)", place, message, count=1)

    def view_in(self, batch: Batch, view: "StreamedColumn") -> View:
        if not view.is_coded:
            return batch[view.name].view
        with self._lock:
            return self.codebooks[view.name].recode(as_factor(batch[view.name], view.name))


def conformed(data: Any, names: Sequence[str], kinds: dict[str, Column]) -> Batch:
    """Converts a table's columns, and holds them to the kinds so far, which it adds to."""
    table, batch = Table(data), {}
    for name in names:
        column = batch[name] = table.column(name)
        if name in kinds and kind_of(kinds[name]) == kind_of(column):
            continue
        if is_blank(column):
            batch[name] = blank(kind_of(kinds[name]) if name in kinds else "numbers", len(column.view))
        else:
            empty = Numbers(blank("numbers").view, column.dtype) if isinstance(column, Numbers) else blank("categories")
            require_kind(name, kind_of(kinds.setdefault(name, empty)), kind_of(column))
    return batch


@dataclass
class _Converted:
    batch: Batch
    rows: int
    fingerprint: int
    file: str
    locate: Callable[[int], str] | None


@dataclass(eq=False)
class StreamedColumn(Streamed):
    stream: Stream
    name: str
    is_coded: bool
    _joined: dict[bool, View] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.stream.row_count()

    def reading(self, views: list[View]) -> "Reading":
        return Reading(self.stream, views)

    def kept(self, batches: list[Batch]) -> View:
        """Its rows in the batches that the stream holds, or in its sample."""
        is_whole = batches is self.stream.held
        if is_whole not in self._joined:
            self._joined[is_whole] = joined([self.stream.view_in(batch, self) for batch in batches])
        return self._joined[is_whole]


@dataclass
class Reading:
    """Some of a stream's columns, perhaps beside columns in memory."""

    stream: Stream
    views: list[View]

    def __iter__(self) -> Iterator[list[View]]:
        first = 0
        for batch in self.stream.batches():
            rows = row_count(batch)
            yield [
                self.stream.view_in(batch, view) if isinstance(view, StreamedColumn) else _beside(view, first, rows)
                for view in self.views
            ]
            first += rows
        _require_all_read([view for view in self.views if not isinstance(view, Streamed)], first)

    def row_count(self) -> int:
        return self.stream.row_count()

    def explain(self, message: str) -> str:
        return self.stream.explain(message)

    def is_held(self) -> bool:
        return self.stream.held is not None or self.stream.holds_all

    def held(self) -> list[View]:
        """All the rows, in memory."""
        stream = self.stream
        if self.is_held() or not stream.is_repeatable:
            stream.hold()
            deque(stream.batches(), 0)
            return [view.kept(stream.held or []) if isinstance(view, StreamedColumn) else view for view in self.views]
        parts = [views if stream.reader.is_steady else [*map(_core.copy_rows, views)] for views in self]
        return [joined([views[k] for views in parts]) for k in range(len(self.views))]

    def sample(self) -> list[View] | None:
        sample, own = self.stream.sample, [view for view in self.views if isinstance(view, StreamedColumn)]
        return [view.kept(sample.batches) for view in own] if sample and len(own) == len(self.views) else None


def _beside(view: View, first: int, rows: int) -> View:
    if first + rows > len(view):
        raise DataError(f"A column passed beside the source has {len(view):,} rows, but the source has more.")
    return _core.slice_rows(view, first, rows)


def _require_all_read(views: Sequence[View], rows: int) -> None:
    for view in views:
        if len(view) != rows:
            raise DataError(f"A column passed beside the source has {len(view):,} rows, but the source has {rows:,}.")


def _drained(items: list[T]) -> Iterator[T]:
    while items:
        yield items.pop(0)


def _read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Reads the next item on another thread while this one is in use."""
    with ThreadPoolExecutor(1, "covary-reader") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
