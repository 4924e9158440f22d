"""What text files and workbooks share: a header somewhere near the top, then rows of cells to interpret."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covary._core import DataError
from covary.inputs.files.cells import BadCell, Cells, count, matches
from covary.inputs.files.grid import Grid, Sums
from covary.inputs.files.numbers import NUMBER, NumberReader, proven_mark
from covary.inputs.files.options import File, option
from covary.inputs.files.part import Locate, Part
from covary.inputs.files.values import ColumnReader


class Written(Part):
    delimiter = ""

    def __init__(self, name: str, file: File) -> None:
        self.name, self.file = name, file
        self._readers: dict[int, ColumnReader] = {}

    @abstractmethod
    def _grids(self) -> Iterator[Grid]:
        """At least one stretch of the rows under the header."""

    def reader(self, column: str) -> ColumnReader:
        if (position := self.position(column)) not in self._readers:
            numbers = NumberReader(self.file.decimal, self.delimiter, lambda: self._marks)
            self._readers[position] = ColumnReader(
                column, self.file, numbers, lambda: (cells for cells, _ in self.cells(column))
            )
        return self._readers[position]

    def cells(self, column: str) -> Iterator[tuple[Cells, Cells | None]]:
        """A column's text, and any numbers stored as such, for a look at all of it before it is read."""
        position = self.position(column)
        for grid in map(self._data_rows, self._grids()):
            yield grid.columns[position], grid.stored.get(position)

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows of numeric columns show."""
        grid, marks = next(self._grids()), set()
        for position, cells in enumerate(grid.columns):
            cells = cells.filter(grid.stored[position].is_null()) if position in grid.stored else cells
            if 2 * count(matches(cells, NUMBER)) > count(pc.not_equal(cells, "")) and (mark := proven_mark(cells)):
                marks.add(mark)
        return marks

    def read(self, columns: Sequence[str]) -> Iterator[tuple[list[Any], int, Locate]]:
        sums = Sums()
        for grid in self._grids():
            yield self._convert(grid, columns, sums)

    def _convert(self, grid: Grid, columns: Sequence[str], sums: Sums) -> tuple[list[Any], int, Locate]:
        grid, arrays = self._data_rows(grid), []
        for column in columns:
            position = self.position(column)
            with self._naming(column, grid.columns[position], grid.locate, grid.is_first):
                arrays.append(self.reader(column).read(grid.columns[position], grid.stored.get(position)))
        sums.add(arrays)
        rows = len(grid)
        if grid.is_last and rows > 1 and self.file.totals != "keep":
            filled = grid.filled()
            if sums.end_in_total(arrays, bool(filled[-1] < np.median(filled))):
                self._refuse_total(grid.locate(rows - 1), "it holds the sums of the rows above")
                arrays, rows = [values[:-1] for values in arrays], rows - 1
        return arrays, rows, grid.locate

    def _data_rows(self, grid: Grid) -> Grid:
        filled = grid.filled()
        other = (filled == 0) | grid.repeats(self.header.spelled) | grid.notes(filled)
        if self.file.units_row and grid.is_first and not other.all():
            other[other.argmin()] = True
        grid = grid.without(other)
        if (
            self.file.totals != "keep"
            and (grid.is_first or grid.is_last or self.file.totals)
            and (totals := grid.summaries())
        ):
            self._refuse_total(grid.locate(min(totals)), f"it is labelled {totals[min(totals)]!r}")
            grid = grid.without(np.isin(np.arange(len(grid)), list(totals)))
        return grid

    def _refuse_total(self, place: str, sign: str) -> None:
        if self.file.totals != "drop":
            raise DataError(
                f"{place.capitalize()} of {self.name} looks like a row of totals: {sign}. To leave out such rows pass "
                f"{option('totals', 'drop')}. If it is data, pass {option('totals', 'keep')}."
            )

    @contextmanager
    def _naming(self, column: str, cells: Cells, locate: Locate, is_first: bool = False) -> Iterator[None]:
        try:
            yield
        except BadCell as error:
            cell = str(cells[error.row].as_py())
            shown = repr(cell if len(cell) <= 60 else cell[:57] + "...")
            message = f"`{column}` holds {shown} in {locate(error.row)} of {self.name}, {error.why}."
            if is_first and error.row == 0 and not count(matches(pa.array([cell]), r"\W*\d.*")):
                message += f" If that row holds units, pass {option('units_row', True)}."
            raise DataError(message) from None

    def _no_header(self) -> DataError:
        return DataError(
            f"{self.name} has no row of column names above its numbers. Add one or, if the names are numbers too, give "
            f"their line, as in {option('header', 1)}."
        )
