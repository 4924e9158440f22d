"""Passes over a source that is read in batches: what is kept between them, and that each has the same rows."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any, Protocol, TypeVar

from covary.data.batches import (
    Batch,
    Fingerprint,
    Sample,
    blank,
    conformed,
    copied,
    emptied,
    require_all_read,
    row_count,
    rows_beside,
)
from covary.data.codebook import Codebook
from covary.data.kinds import Column, Streamed, View
from covary.data.tables import Table, require_no_others, require_same_index
from covary.display.progress import Progress
from covary.errors import ChangedDataError, DataError
from covary.sources.readers import Part, Reader, is_repeatable, reader_of

HELD_VALUES = 2**22  # a source this small stays in memory after one pass; so does a sample of this size
FEW_VALUES = 2**17  # these take too little time to be worth a thread
CHANGED = (
    "The data has changed: this pass over the source gave other rows than the first. A source that is read more than "
    "once must give the same rows each time."
)
REORDERED = (
    "The source gave its rows in another order than on its first pass, and this needs each row in its place. "
    "Sort the source, as with ORDER BY or `.sort()`."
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
        self._rest: Generator[_Converted, None, None] | None = None
        self._has_begun = False
        self._first_pass: Fingerprint | None = None
        self.index_beside: tuple[str, Any] | None = None  # of a pandas column that was passed beside the source
        self.uses_every_column = False
        self._is_any_order = False
        self._places: list[tuple[int, str, Callable[[int], str] | None]] = []
        self.lock = threading.RLock()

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
        """A column of its kind: from the source's types, or its first values, which are kept for the first pass."""
        if name not in self._kinds and (types := self.reader.types) is not None:
            self._kinds[name] = emptied(Table(types).column(name))
        is_kept = True
        while name not in self._kinds and not self._first_pass:
            self._rest = self._rest or self._begin()
            if sum(part.rows for part in self._peeked) * len(self.in_use()) > HELD_VALUES and not self.holds_all:
                if not self.is_repeatable:
                    break
                self._peeked, is_kept = [], False
            if self._peeked and not self.reader.is_steady:
                self._peeked[-1].batch = copied(self._peeked[-1].batch)
            if (part := next(self._rest, None)) is None:
                break
            self._peeked.append(part)
        if not is_kept and self._rest:
            self._rest.close()
            self._peeked, self._rest = [], None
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
        return self._first_pass.rows

    def hold(self) -> None:
        """Keeps the columns in use in memory once they are read, however long they are."""
        self.holds_all = True

    def hold_if_short(self) -> bool:
        """Reads ahead to see whether the source is so short that it is best fitted as a table in memory."""
        if self.held is None and self.is_repeatable and self.reader.is_steady and not self._first_pass:
            self._rest = self._rest or self._begin()
            while sum(part.rows for part in self._peeked) * len(self.in_use()) <= FEW_VALUES:
                if (part := next(self._rest, None)) is None:
                    self.row_count()
                    break
                self._peeked.append(part)
        return self.held is not None and self.row_count() * len(self.in_use()) <= FEW_VALUES

    def batches(self, in_any_order: bool = False) -> Generator[Batch, None, None]:
        """One pass. Passes from several threads take turns."""
        with self.lock:
            if self.held is None:
                parts, self._rest = self._rest or self._begin(), None
                with closing(parts):
                    yield from self._read(chain(_drained(self._peeked), parts), in_any_order or self._is_any_order)
                return
        yield from self.held

    def _read(self, parts: Iterator["_Converted"], in_any_order: bool) -> Iterator[Batch]:
        first, width = self._first_pass, len(self.in_use())
        fits = self.is_repeatable and (self.reader.rows or 0) * width <= HELD_VALUES
        held: list[Batch] | None = [] if self.holds_all or (fits and not first) else None
        sample = Sample(HELD_VALUES // width) if self.keeps_sample and not first else None
        mark, places = Fingerprint(), []
        with closing(Progress(first.rows if first else self.reader.rows, "reading", " rows")) as progress:
            for part in parts:
                if part.file:
                    places.append((mark.rows, part.file, part.locate))
                    self._places = places
                self._require_index(part.index, mark.rows)
                if held is not None and (mark.rows + part.rows) * width > HELD_VALUES and not self.holds_all:
                    mark = reduce(Fingerprint.then, map(Fingerprint.of, held), Fingerprint())
                    while sample and held:
                        sample.add(held.pop())
                    held = None
                is_compared = first or (self.is_repeatable and held is None)  # rows that are held are read only once
                mark = mark.then(Fingerprint.of(part.batch) if is_compared else Fingerprint(part.rows))
                if first and mark.rows > first.rows:
                    raise ChangedDataError(CHANGED)
                if held is not None:
                    held.append(part.batch if self.reader.is_steady else copied(part.batch))
                elif sample:
                    sample.add(part.batch)
                yield part.batch
                progress.reach(mark.rows)
        self._finish(mark, in_any_order and held is None)
        self.held = held
        if sample and held is None:
            self.sample = sample

    def _require_index(self, index: Any, first: int) -> None:
        if self.index_beside and index is not None:
            name, whole = self.index_beside
            require_same_index(self.in_use()[0], index, name, whole[first : first + len(index)])

    def _finish(self, mark: Fingerprint, in_any_order: bool) -> None:
        if self.held is not None:
            return
        first = self._first_pass = self._first_pass or mark
        if first[:2] != mark[:2]:
            raise ChangedDataError(CHANGED)
        if first != mark and not in_any_order:
            raise ChangedDataError(REORDERED)

    def _begin(self) -> Generator["_Converted", None, None]:
        if self._has_begun and not self.is_repeatable:
            raise DataError(f"This needs the rows again, but their source could be read only once. {AGAIN}")
        self._has_begun = True
        parts = self._converted(self.reader.read(self.in_use()))
        return _read_ahead(parts) if self.reader.is_steady else parts

    def _converted(self, parts: Iterator[Part]) -> Generator["_Converted", None, None]:
        try:
            for number, (data, file, locate) in enumerate(parts):
                try:
                    if self.uses_every_column:
                        require_no_others(Table(data).names, self.reader.names)
                    batch = conformed(data, self.in_use(), self._kinds)
                    rows = row_count(batch)
                except DataError as error:
                    raise error.within(file or f"batch {number} (counting from 0)") from None
                index = getattr(next(iter(batch.values())).owner, "index", None) if self.index_beside else None
                yield _Converted(batch, rows, index, file, locate)
        finally:  # an open query would keep its connection busy
            getattr(parts, "close", tuple)()

    def use_every_column(self) -> None:
        """For `.` and the like: a column that only later rows have is then an error, since it cannot be used."""
        self.uses_every_column = True
        self.reader.require_same_names()

    def fold(self, state_of: Callable[[Batch], State], extras: Batch) -> State | None:
        """Reduces each batch, with its rows of the `extras`, and merges the states. None if there is no batch."""
        total, first = None, 0
        with closing(self.batches_with(extras)) as batches:
            for batch in batches:
                try:
                    state = state_of(batch)
                    total = state if total is None else total.merged(state)
                except DataError as error:
                    raise self.explain(error, first) from None
                first += row_count(batch)
        return total

    def batches_with(self, extras: Batch) -> Generator[Batch, None, None]:
        """One pass, with each batch's rows of some columns that are in memory."""
        first = 0
        for batch in self.batches(in_any_order=not extras):
            rows = row_count(batch)
            yield batch | {name: replace(own, view=rows_beside(own.view, first, rows)) for name, own in extras.items()}
            first += rows
        require_all_read([column.view for column in extras.values()], first)

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        """Calls a function of the core, with the source of these views between its other arguments. It is a
        reduction, so the order of the rows matters only if some columns lie beside them."""
        with self.lock:
            self._is_any_order = all(isinstance(view, Streamed) for view in views)
            try:
                return function(*before, [views], *after)
            finally:
                self._is_any_order = False

    def explain(self, error: DataError, first: int = 0) -> DataError:
        """Moves an error's row, counted from `first`, to its place in a file or in the source."""
        if error.row is None:
            return error
        row = first + error.row
        if not self._places:
            return error.relocated(row)
        start, file, locate = self._places[bisect_right(self._places, row, key=lambda place: place[0]) - 1]
        return error.relocated(row, f"{locate(row - start) if locate else 'a row'} of {file}")


@dataclass
class _Converted:
    batch: Batch
    rows: int
    index: Any  # that of a pandas batch
    file: str
    locate: Callable[[int], str] | None


def _drained(items: list[T]) -> Iterator[T]:
    while items:
        yield items.pop(0)


def _read_ahead(parts: Generator[_Converted, None, None]) -> Generator[_Converted, None, None]:
    """Once the source has proved long, reads the next part on another thread while this one is in use."""
    with closing(parts):
        values = 0
        while (part := next(parts, None)) and (values := values + part.rows * len(part.batch)) <= FEW_VALUES:
            yield part
        if part is None:
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1, "covary-reader") as thread:
            while part:
                try:
                    coming = thread.submit(next, parts, None)
                except RuntimeError:  # the system has no thread to give
                    yield from chain([part], parts)
                    return
                yield part
                part = coming.result()
