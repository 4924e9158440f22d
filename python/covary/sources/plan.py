"""What is to be read from a source. It is settled before the first row, and never changes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

HELD_VALUES = 2**22  # a source this small stays in memory after one pass; so does a sample of this size
FEW_VALUES = 2**17  # these take too little time to be worth a thread


class Needs(NamedTuple):
    """What a fit needs beyond one pass. A table in memory meets them all."""

    second_pass_for: str | None = None  # such as "robust errors", for the refusal of a source that has only one
    all_rows: bool = False  # in memory together, as for ranks
    sample: bool = False  # for an iterative fit to start from
    every_column: bool = False  # as for `.`, so a column that only later batches have is an error


ONE_PASS = Needs()
ALL_ROWS = Needs(all_rows=True)


class Index(NamedTuple):
    """That of a pandas column which was passed beside the source. Batches from pandas must match it."""

    column: str
    labels: Any


@dataclass(frozen=True)
class ReadPlan:
    columns: tuple[str, ...]
    needs: Needs
    index_beside: Index | None = None

    @property
    def sample_rows(self) -> int:
        return HELD_VALUES // len(self.columns)

    def may_hold(self, rows: int) -> bool:
        """Whether this many rows may stay in memory."""
        return self.needs.all_rows or rows * len(self.columns) <= HELD_VALUES

    def is_few(self, rows: int) -> bool:
        return rows * len(self.columns) <= FEW_VALUES
