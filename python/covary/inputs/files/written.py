"""What text files and workbooks share: a header somewhere near the top, then rows of cells to interpret."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from covary._core import DataError
from covary.inputs.files.cells import BadCell, count, equals, matches
from covary.inputs.files.grid import Grid, Text
from covary.inputs.files.numbers import NUMBER, NumberReader, proven_mark
from covary.inputs.files.options import File, option
from covary.inputs.files.part import Locate, Part
from covary.inputs.files.totals import Sums, labelled_totals
from covary.inputs.files.values import ColumnReader

PADDING_ROWS = 500  # so many empty rows are a spreadsheet's padding, and the data has ended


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

    def cells(self, column: str) -> Iterator[Text]:
        """A look at all of a column before it is read. Repeated cells may be left out."""
        return (self._data_rows(grid).column(self.position(column)) for grid in self._grids())

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows of numeric columns show."""
        grid, marks = next(self._grids()), set()
        for cells, stored in map(grid.column, range(grid.width)):
            text = cells if stored is None else cells.filter(stored.is_null())
            if 2 * count(matches(text, NUMBER)) > len(text) - count(equals(text, "")) and (mark := proven_mark(text)):
                marks.add(mark)
        return marks

    def read(self, columns: Sequence[str]) -> Iterator[tuple[list[Any], int, Locate]]:
        sums = Sums()
        for grid in self._grids():
            yield self._convert(grid, columns, sums)

    def _convert(self, grid: Grid, columns: Sequence[str], sums: Sums) -> tuple[list[Any], int, Locate]:
        grid = self._data_rows(grid)
        arrays, rows = [self._values(grid, column) for column in columns], len(grid)
        sums.add(arrays)
        may_be_total = grid.is_last and rows > 0 and self.file.totals != "keep"
        if may_be_total and sums.end_in_total(arrays, lambda: bool(grid.filled[-1] < np.median(grid.filled))):
            self._refuse_total(grid.locate(rows - 1), "it holds the sums of the rows above")
            arrays, rows = [values[:-1] for values in arrays], rows - 1
        return arrays, rows, grid.locate

    def _values(self, grid: Grid, column: str) -> Any:
        position, reader = self.position(column), self.reader(column)
        if position in grid.plain and (values := reader.read_plain(grid.plain[position])) is not None:
            return values
        cells, stored = grid.column(position)
        try:
            return reader.read(cells, stored)
        except BadCell as error:
            cell = cells[error.row].as_py()
            shown = repr(cell if len(cell) <= 60 else cell[:57] + "...")
            message = f"`{column}` holds {shown} in {grid.locate(error.row)} of {self.name}, {error.why}."
            if grid.is_first and error.row == 0 and not self.file.units_row and not re.match(r"\W*\d", cell):
                message += f" If that row holds units, pass {option('units_row', True)}."
            raise DataError(message) from None

    def _data_rows(self, grid: Grid) -> Grid:
        if len(grid) > PADDING_ROWS and not grid.filled[-PADDING_ROWS:].any():
            grid = replace(grid, is_last=True)
        other = (grid.filled == 0) | grid.repeats(self.header.spelled) | grid.notes()
        if grid.is_first and not other.all():
            top = int(other.argmin())
            other[top] = self.file.units_row or set(grid.text_in(top) or "0") <= set("-=")
        grid = grid.without(other)
        if self.file.totals != "keep" and (totals := labelled_totals(grid)):
            self._refuse_total(grid.locate(min(totals)), f"it is labelled {totals[min(totals)]!r}")
            grid = grid.without(np.isin(np.arange(len(grid)), list(totals)))
        for row, fault in grid.faults.items():
            raise DataError(f"{grid.locate(row).capitalize()} of {self.name} {fault}.")
        return grid

    def _refuse_total(self, place: str, sign: str) -> None:
        if self.file.totals != "drop":
            raise DataError(
                f"{place.capitalize()} of {self.name} looks like a row of totals: {sign}. To leave out such rows pass "
                f"{option('totals', 'drop')}. If it is data, pass {option('totals', 'keep')}."
            )

    def _no_header(self) -> DataError:
        return DataError(
            f"{self.name} has no row of column names above its numbers. Add one or, if the names are numbers too, give "
            f"their line, as in {option('header', 1)}."
        )
