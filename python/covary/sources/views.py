"""Views that stand in for a stream's columns, so that a fit is written as for a table in memory.

Given such views, the core asks for a `Reading`, and iterates it once per pass.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from covary import _core
from covary.data.batches import Batch, joined, require_all_read, row_count, rows_beside
from covary.data.kinds import Streamed, View, as_factor
from covary.errors import DataError
from covary.sources.streams import Stream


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

    def within(self, batch: Batch) -> View:
        if not self.is_coded:
            return batch[self.name].view
        with self.stream.lock:
            return self.stream.codebooks[self.name].recode(as_factor(batch[self.name], self.name))

    def kept(self, batches: list[Batch]) -> View:
        """Its rows in the batches that the stream holds, or in its sample."""
        is_whole = batches is self.stream.held
        if is_whole not in self._joined:
            self._joined[is_whole] = joined([self.within(batch) for batch in batches])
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
                view.within(batch) if isinstance(view, StreamedColumn) else rows_beside(view, first, rows)
                for view in self.views
            ]
            first += rows
        require_all_read([view for view in self.views if not isinstance(view, Streamed)], first)

    def row_count(self) -> int:
        return self.stream.row_count()

    def explain(self, error: DataError) -> DataError:
        return self.stream.explain(error)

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
