"""Views that stand in for a stream's columns, so that a fit is written as for a table in memory.

Given such views, the core asks for a `Reading`, and iterates it once per pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from covary import _core
from covary.data.batches import joined, require_all_read, row_count, rows_beside
from covary.data.codebook import Codebook
from covary.data.kinds import Batch, Streamed, View, as_factor
from covary.errors import DataError
from covary.sources.passes import Passes


@dataclass(frozen=True, eq=False)
class StreamedColumn(Streamed):
    passes: Passes
    name: str
    codebook: Codebook | None = None  # where it is read as a factor
    in_any_order: bool = False  # whether a pass may give the rows in another order than the first did
    _joined: dict[str, View] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.passes.row_count()

    def reading(self, views: list[View]) -> "Reading":
        return Reading(self.passes, views, self.in_any_order)

    def within(self, batch: Batch) -> View:
        if self.codebook is None:
            return batch[self.name].view
        with self.passes.lock:
            return self.codebook.recode(as_factor(batch[self.name], self.name))

    def held(self) -> View:
        return self._join("held", self.passes.held or [])

    def sampled(self) -> View:
        return self._join("sampled", self.passes.sample or [])

    def _join(self, which: str, batches: list[Batch]) -> View:
        if which not in self._joined:
            self._joined[which] = joined([self.within(batch) for batch in batches])
        return self._joined[which]


@dataclass(frozen=True)
class Reading:
    """Some of a stream's columns, perhaps beside columns in memory."""

    passes: Passes
    views: list[View]
    in_any_order: bool = False

    def __iter__(self) -> Iterator[list[View]]:
        first_row = 0
        for batch in self.passes.batches(self.in_any_order):
            rows = row_count(batch)
            yield [
                view.within(batch) if isinstance(view, StreamedColumn) else rows_beside(view, first_row, rows)
                for view in self.views
            ]
            first_row += rows
        require_all_read([view for view in self.views if not isinstance(view, Streamed)], first_row)

    def row_count(self) -> int:
        return self.passes.row_count()

    def explain(self, error: DataError) -> DataError:
        return self.passes.explain(error)

    def is_held(self) -> bool:
        return self.passes.held is not None or self.passes.scan.plan.needs.all_rows

    def held(self) -> list[View]:
        """All the rows, in memory."""
        if self.is_held():
            for _ in self.passes.batches():  # the first pass, if there has been none
                pass
            return [view.held() if isinstance(view, StreamedColumn) else view for view in self.views]
        is_steady = self.passes.scan.reader.is_steady
        batches = [views if is_steady else [_core.copy_rows(view) for view in views] for views in self]
        return [joined([views[k] for views in batches]) for k in range(len(self.views))]

    def sample(self) -> list[View] | None:
        """None if there is none, or if some columns lie beside the source."""
        streamed = [view for view in self.views if isinstance(view, StreamedColumn)]
        if self.passes.sample is None or len(streamed) < len(self.views):
            return None
        return [view.sampled() for view in streamed]
