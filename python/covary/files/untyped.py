"""Files whose columns have no declared types: text files and workbooks.

Each has a header somewhere near the top, then rows of cells from which the types are inferred.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from covary.errors import DataError
from covary.files.cells import BadCell, count
from covary.files.footers import footer_rows
from covary.files.grid import Grid, Text
from covary.files.margins import notes_start, units
from covary.files.numbers import NUMBER, NumberReader, proven_mark
from covary.files.options import Options, last_line, option
from covary.files.part import Batch, Part
from covary.files.threads import require_polars_threads
from covary.files.totals import Sums, labelled_totals
from covary.files.values import ColumnReader, missing_words

PADDING_ROWS = 500  # so many empty rows are a spreadsheet's padding, and the data has ended
MOST_SHOWN = 60  # characters of a cell or line, in a message


class UntypedFile(Part):
    delimiter = ""
    header_line: int  # counted from 1

    def __init__(self, name: str, file: Options) -> None:
        require_polars_threads()
        self.name = name
        self.file = file
        self._readers: dict[int, ColumnReader] = {}

    @abstractmethod
    def _grids(self) -> Iterator[Grid]:
        """At least one chunk of the rows under the header."""

    def reader(self, column: str) -> ColumnReader:
        if (position := self.position(column)) not in self._readers:
            numbers = NumberReader(self.file.decimal, self.delimiter, lambda: self._marks)
            self._readers[position] = ColumnReader(
                column, self.file, numbers, lambda: (cells for cells, _ in self.cells(column))
            )
        return self._readers[position]

    def cells(self, column: str) -> Iterator[Text]:
        """All of a column's cells, unconverted, for decisions that must be made before it is read."""
        return (self._data_rows(grid).column(self.position(column)) for grid in self._grids())

    def non_numeric(self, columns: Sequence[str]) -> list[str]:
        grid = self._data_rows(next(self._grids()))
        return [
            column for column in columns if not self.reader(column).is_numeric(grid.column(self.position(column))[0])
        ]

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows of numeric columns show."""
        grid = next(self._grids())
        marks = set()
        for cells, stored in map(grid.column, range(grid.width)):
            text = cells if stored is None else cells.filter(stored.is_null())
            if 2 * count(text, NUMBER) > (text != "").sum() and (mark := proven_mark(text)):
                marks.add(mark)
        return marks

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        sums = Sums()
        for grid in self._grids():
            yield self._convert(grid, columns, sums)

    def _convert(self, grid: Grid, columns: Sequence[str], sums: Sums) -> Batch:
        grid = self._data_rows(grid)
        arrays = [self._values(grid, column) for column in columns]
        sums.add(arrays)
        may_be_total = grid.is_last and len(grid) > 0 and self.file.totals != "keep"
        if may_be_total and sums.end_in_total(arrays, bool(grid.filled[-1] < np.median(grid.filled))):
            self._refuse_total(grid, len(grid) - 1, "it holds the sums of the rows above")
            return Batch([values[:-1] for values in arrays], len(grid) - 1, grid.locate)
        return Batch(arrays, len(grid), grid.locate)

    def _values(self, grid: Grid, column: str) -> Any:
        cells, stored = grid.column(self.position(column))
        try:
            return self.reader(column).read(cells, stored)
        except BadCell as error:
            cell = cells[error.row]
            shown = repr(cell if len(cell) <= MOST_SHOWN else cell[: MOST_SHOWN - 3] + "...")
            message = f"`{column}` holds {shown} in {grid.locate(error.row)} of {self.name}, {error.why}."
            if grid.is_first and error.row == 0 and not self.file.units_row and not re.match(r"\W*\d|=", cell):
                message += f" If that row holds units, pass {option('units_row', True)}."
            raise DataError(
                message + self._if_table_ends(grid, error.row), column=column, option=error.option
            ) from None

    def _data_rows(self, grid: Grid) -> Grid:
        missing = missing_words(self.file).among_values
        if len(grid) > PADDING_ROWS and not grid.filled[-PADDING_ROWS:].any():
            grid = replace(grid, is_last=True)
        is_ragged = np.isin(grid.rows, list(grid.faults))
        grid = grid.without(((grid.filled == 0) & ~is_ragged) | grid.repeats(self.header.spelled))
        if grid.is_first:
            grid = grid.without(np.arange(len(grid)) < units(grid, self.file.units_row, missing))
        seeks_end = grid.is_last and last_line(self.file) is None
        if seeks_end:
            grid = grid.head(notes_start(grid))
        if self.file.totals != "keep":
            labelled = labelled_totals(grid)
            totals = footer_rows(grid, missing, labelled) if seeks_end else {}
            totals |= {row: f"it is labelled {label!r}" for row, label in labelled.items()}
            if totals:
                self._refuse_total(grid, min(totals), totals[min(totals)])
                grid = grid.without(np.isin(np.arange(len(grid)), list(totals)))
        for row in np.flatnonzero(np.isin(grid.rows, list(grid.faults))).tolist():
            fault = f"{grid.locate(row).capitalize()} of {self.name} {grid.faults[grid.rows[row]]}."
            raise DataError(fault + self._if_table_ends(grid, row))
        return grid

    def _if_table_ends(self, grid: Grid, row: int) -> str:
        """Advice for a fault in a row that may be below the table."""
        if not len(gaps := np.flatnonzero(grid.follows_gap[: row + 1])):
            return ""
        return f" If the table ends at the empty row above, pass {self._rows_option(grid, gaps[-1])}."

    def _rows_option(self, grid: Grid, end: int) -> str:
        return option("rows", (self.header_line, int(grid.line(grid.rows[end - 1]))))

    def _refuse_total(self, grid: Grid, row: int, sign: str) -> None:
        if self.file.totals != "drop":
            ending = f" To end the table above it, pass {self._rows_option(grid, row)}." if row else ""
            raise DataError(
                f"{grid.locate(row).capitalize()} of {self.name} looks like a row of totals or other summaries: "
                f"{sign}. To leave out such rows pass {option('totals', 'drop')}. If it is data, pass "
                f"{option('totals', 'keep')}.{ending}",
                option="totals",
            )

    def _no_header(self) -> DataError:
        within = " among the `rows` given, which must include it" if self.file.rows else ""
        return DataError(
            f"{self.name} has no row of column names above its numbers{within}. Add one or, if the names are numbers "
            f"too, give their line, as in {option('header', 1)}.",
            option="header",
        )
