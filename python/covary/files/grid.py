"""A chunk of rows, as cells of text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covary.files.cells import matches
from covary.files.header import VALUE

Mask: TypeAlias = NDArray[np.bool_]
Text: TypeAlias = tuple[pl.Series, pl.Series | None]  # trimmed cells, and those that a workbook holds as numbers


@dataclass
class Grid:
    """Rows keep the numbers that they had in the whole chunk, whichever are left out."""

    cells: pl.Series  # trimmed, one column after another
    stored: pl.Series | None  # the cells that a workbook holds as numbers; None for a text file
    width: int
    rows: NDArray[np.intp]  # the numbers of the rows that have not been left out
    line: Callable[[int], int]  # of a row in its file, counted from 1
    faults: Mapping[int, str] = field(default_factory=dict)  # what is wrong with a row, should it be data
    is_first: bool = True
    is_last: bool = True

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def height(self) -> int:
        return len(self.cells) // self.width

    def locate(self, row: int) -> str:
        return f"{'line' if self.stored is None else 'row'} {self.line(int(self.rows[row]))}"

    def column(self, position: int) -> Text:
        stored = None if self.stored is None else self._column_of(self.stored, position)
        return self._column_of(self.cells, position), stored

    def _column_of(self, values: pl.Series, position: int) -> pl.Series:
        column = values.slice(position * self.height, self.height)
        return column if len(self) == self.height else column.gather(self.rows)

    def row(self, row: int) -> list[str]:
        return self.cells.gather_every(self.height, int(self.rows[row])).to_list()

    def table_of(self, values: pl.Series) -> Any:
        """From a value for each cell to an array of columns by rows."""
        return values.to_numpy().reshape(self.width, self.height)[:, self.rows]

    def without(self, rows: Mask) -> "Grid":
        return replace(self, rows=self.rows[~rows]) if rows.any() else self

    def head(self, rows: int) -> "Grid":
        return replace(self, rows=self.rows[:rows])

    @cached_property
    def filled(self) -> NDArray[np.int64]:
        """How many cells of each row are not empty."""
        return np.asarray(np.count_nonzero(self.table_of(self.cells != ""), axis=0))

    @cached_property
    def is_value(self) -> Mask:
        """Which cells look like numbers or dates, by column and row."""
        return np.asarray(self.table_of(matches(self.cells, VALUE.pattern)))

    @cached_property
    def follows_gap(self) -> Mask:
        """Whether the row above each has been left out."""
        return np.diff(self.rows, prepend=self.rows[:1]) > 1

    def repeats(self, header: Sequence[str]) -> Mask:
        """The rows that repeat the header, as where files were joined."""
        same = np.full(len(self), sum(map(bool, header)) > 1)
        for position, name in enumerate(header):
            if same.any():
                same &= self.column(position)[0].is_in([name, f"# {name}"]).to_numpy()
        return same
