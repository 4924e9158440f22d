"""From a reader's tables to batches of converted columns, each of which keeps one kind."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from covary.data.batches import blank, conformed, copied, emptied, row_count
from covary.data.kinds import Batch, Column
from covary.data.tables import Table, require_no_others
from covary.errors import DataError
from covary.sources.plan import ReadPlan
from covary.sources.reader import READ_AGAIN, Reader


@dataclass(frozen=True)
class Scanned:
    """A batch, and where it came from."""

    batch: Batch
    rows: int
    index: Any  # that of a pandas batch, where the plan has one to match it with
    file: str
    locate: Callable[[int], str] | None  # says where one of its rows is in the file


class Scan:
    """It can look ahead, to learn a column's kind or the source's length. Those batches then start the first pass."""

    def __init__(self, reader: Reader, plan: ReadPlan) -> None:
        self.reader = reader
        self.plan = plan
        self.kinds: dict[str, Column] = {}  # an empty column of each one's kind
        self._ahead: deque[Scanned] = deque()
        self._rest: Generator[Scanned, None, None] | None = None  # of the pass that looking ahead began
        self._has_begun = False
        self._has_seen_all = False

    def __iter__(self) -> Generator[Scanned, None, None]:
        """One pass."""
        rest = self._rest or self._begin()
        self._rest = None
        with closing(rest):
            while self._ahead:
                yield self._ahead.popleft()
            yield from rest

    def example(self, name: str) -> Column:
        """An empty column of this one's kind, from the source's types or else from its first value."""
        if name not in self.kinds and self.reader.types is not None:
            self.kinds[name] = emptied(Table(self.reader.types).column(name))
        while name not in self.kinds and not self._has_seen_all:
            if self.plan.may_hold(self._rows_ahead()):
                if not self._look_ahead():
                    break
            else:
                if self.reader.is_repeatable:
                    self._search_for_value(name)
                break
        return self.kinds.setdefault(name, blank("numbers"))

    def is_short(self) -> bool:
        """Whether the source ends after few rows."""
        while self.plan.is_few(self._rows_ahead()):
            if not self._look_ahead():
                return True
        return False

    def _rows_ahead(self) -> int:
        return sum(scanned.rows for scanned in self._ahead)

    def _look_ahead(self) -> bool:
        """Reads one more batch, and says whether there was one."""
        self._rest = self._rest or self._begin()
        if self._ahead and not self.reader.is_steady:
            last = self._ahead[-1]
            self._ahead[-1] = replace(last, batch=copied(last.batch))
        scanned = next(self._rest, None)
        if scanned is not None:
            self._ahead.append(scanned)
        return scanned is not None

    def _search_for_value(self, name: str) -> None:
        """Reads on, keeping nothing, so the first pass will start afresh."""
        with closing(iter(self)) as batches:
            for _ in batches:
                if name in self.kinds:
                    break
        self._ahead.clear()

    def _begin(self) -> Generator[Scanned, None, None]:
        if self._has_begun and not self.reader.is_repeatable:
            raise DataError(f"This needs the rows again, but their source could be read only once. {READ_AGAIN}")
        self._has_begun = True
        batches = self._converted()
        return _on_second_thread(batches, self.plan) if self.reader.is_steady else batches

    def _converted(self) -> Generator[Scanned, None, None]:
        with closing(self.reader.read(self.plan.columns)) as parts:  # an open query would keep its connection busy
            for number, (table, file, locate) in enumerate(parts):
                try:
                    if self.plan.needs.every_column:
                        require_no_others(Table(table).names, self.reader.names)
                    batch = conformed(table, self.plan.columns, self.kinds)
                    rows = row_count(batch)
                except DataError as error:
                    raise error.within(file or f"batch {number} (counting from 0)") from None
                first_column = batch[self.plan.columns[0]]
                index = getattr(first_column.owner, "index", None) if self.plan.index_beside else None
                yield Scanned(batch, rows, index, file, locate)
        self._has_seen_all = True


def _on_second_thread(batches: Generator[Scanned, None, None], plan: ReadPlan) -> Generator[Scanned, None, None]:
    """Once the source has proved long, reads the next batch while this one is in use."""
    with closing(batches):
        rows = 0
        for scanned in batches:
            rows += scanned.rows
            if not plan.is_few(rows):
                yield from _one_ahead(scanned, batches)
                return
            yield scanned


def _one_ahead(scanned: Scanned | None, rest: Iterator[Scanned]) -> Iterator[Scanned]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1, "covary-reader") as thread:
        while scanned is not None:
            try:
                coming = thread.submit(next, rest, None)
            except RuntimeError:  # the system has no thread to give
                yield scanned
                yield from rest
                return
            yield scanned
            scanned = coming.result()
