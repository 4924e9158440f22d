"""Passes over a source: what the first one leaves for the rest, and that each has the same rows."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import reduce
from typing import NamedTuple

from covary.data.batches import Fingerprint, Sample, copied
from covary.data.kinds import Batch
from covary.data.tables import require_same_index
from covary.display.progress import Progress
from covary.errors import ChangedDataError, DataError
from covary.sources.scan import Scan, Scanned

CHANGED = (
    "The data has changed: this pass over the source gave other rows than the first. A source that is read more than "
    "once must give the same rows each time."
)
REORDERED = (
    "The source gave its rows in another order than on its first pass, and this needs each row in its place. "
    "Sort the source, as with ORDER BY or `.sort()`."
)


class _Place(NamedTuple):
    """Of a batch that came from a file."""

    first_row: int
    file: str
    locate: Callable[[int], str] | None


class Passes:
    """The first pass counts the rows, and keeps them if the plan allows; or else their fingerprint, and any sample."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.held: list[Batch] | None = None
        self.sample: list[Batch] | None = None
        self.lock = threading.RLock()  # passes from several threads take turns
        self._first: Fingerprint | None = None
        self._places: list[_Place] = []

    def batches(self, in_any_order: bool = False) -> Generator[Batch, None, None]:
        """One pass."""
        with self.lock:
            if self.held is None:
                yield from self._first_pass() if self._first is None else self._later_pass(self._first, in_any_order)
                return
        yield from self.held

    def row_count(self) -> int:
        """Makes the first pass, if there has been none."""
        if self._first is None:
            for _ in self.batches():
                pass
        assert self._first is not None
        return self._first.rows

    def load_if_short(self) -> bool:
        reader = self.scan.reader
        may_look_ahead = self._first is None and reader.is_repeatable and reader.is_steady
        if may_look_ahead and self.scan.is_short():
            self.row_count()
        return self.held is not None and self.scan.plan.is_few(self.row_count())

    def require_same_rows(self, fingerprint: Fingerprint, in_any_order: bool) -> None:
        """For a whole pass, which is the first if there has been none."""
        first = self._first = self._first or fingerprint
        if (first.rows, first.values) != (fingerprint.rows, fingerprint.values):
            raise ChangedDataError(CHANGED)
        if first.order != fingerprint.order and not in_any_order:
            raise ChangedDataError(REORDERED)

    def explain(self, error: DataError, first_row: int = 0) -> DataError:
        """Moves an error's row, counted from `first_row`, to its place in a file or in the source."""
        if error.row is None:
            return error
        row = first_row + error.row
        if not self._places:
            return error.relocated(row)
        start, file, locate = self._places[bisect_right(self._places, row, key=lambda place: place.first_row) - 1]
        return error.relocated(row, f"{locate(row - start) if locate else 'a row'} of {file}")

    def _first_pass(self) -> Iterator[Batch]:
        reader = self.scan.reader
        plan = self.scan.plan
        is_holding = plan.needs.all_rows or (reader.is_repeatable and plan.may_hold(reader.rows or 0))
        held: list[Batch] = []
        sample = Sample(plan.sample_rows) if plan.needs.sample else None
        fingerprint = Fingerprint()
        for scanned in self._scanned(reader.rows):
            if is_holding and not plan.may_hold(fingerprint.rows + scanned.rows):
                is_holding = False
                fingerprint = reduce(Fingerprint.then, map(Fingerprint.of, held), Fingerprint())
                while sample and held:
                    sample.add(held.pop())
                held.clear()
            is_read_again = reader.is_repeatable and not is_holding
            fingerprint = fingerprint.then(
                Fingerprint.of(scanned.batch) if is_read_again else Fingerprint(scanned.rows)
            )
            if is_holding:
                held.append(scanned.batch if reader.is_steady else copied(scanned.batch))
            elif sample:
                sample.add(scanned.batch)
            yield scanned.batch
        self._first = fingerprint
        if is_holding:
            self.held = held
        elif sample:
            self.sample = sample.batches

    def _later_pass(self, first: Fingerprint, in_any_order: bool) -> Iterator[Batch]:
        fingerprint = Fingerprint()
        for scanned in self._scanned(first.rows):
            fingerprint = fingerprint.then(Fingerprint.of(scanned.batch))
            if fingerprint.rows > first.rows:
                raise ChangedDataError(CHANGED)
            yield scanned.batch
        self.require_same_rows(fingerprint, in_any_order)

    def _scanned(self, expected_rows: int | None) -> Iterator[Scanned]:
        """Notes where each batch came from, and shows progress."""
        rows = 0
        places: list[_Place] = []
        with closing(iter(self.scan)) as batches, closing(Progress(expected_rows, "reading", " rows")) as progress:
            for scanned in batches:
                if scanned.file:
                    places.append(_Place(rows, scanned.file, scanned.locate))
                    self._places = places
                if (beside := self.scan.plan.index_beside) and scanned.index is not None:
                    labels = beside.labels[rows : rows + scanned.rows]
                    require_same_index(self.scan.plan.columns[0], scanned.index, beside.column, labels)
                yield scanned
                rows += scanned.rows
                progress.reach(rows)
