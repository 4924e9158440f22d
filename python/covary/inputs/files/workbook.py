"""Excel and OpenDocument workbooks. A sheet is read whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary._core import DataError
from covary.extras import require
from covary.inputs.files.arrow import Cells, as_arrow, as_cells, pa
from covary.inputs.files.cells import trim
from covary.inputs.files.grid import Grid, Text
from covary.inputs.files.header import HEAD_ROWS, Header, filled, find_header, header_at
from covary.inputs.files.numbers import Plain
from covary.inputs.files.options import File, option
from covary.inputs.files.part import Names
from covary.inputs.files.paths import Entry
from covary.inputs.files.written import Written
from covary.inputs.options import listing

calamine = require("python_calamine", "files")

MOST_CELLS = 10**8


class Candidate(NamedTuple):
    merit: tuple[int, bool]
    sheet: Any
    header: Header
    names: list[str]


class Workbook(Written):
    def __init__(self, entry: Entry, file: File, wanted: Sequence[str]) -> None:
        super().__init__(entry.name, file)
        with entry.reading(), self._errors(), open(entry.path, "rb") as stream, calamine.load_workbook(stream) as book:
            found = [self._table(book, name, _has_merges(entry), wanted) for name in self._sheet_names(book)]
            if not (tables := list(filter(None, found))):
                raise self._no_header()
            best = max(tables, key=lambda table: table.merit)
            rivals = [table.sheet.name for table in tables if table.merit == best.merit]
            if len(rivals) > 1 and best.header.named == len(wanted):
                raise DataError(
                    f"{self.name} has such a table in more than one sheet: {listing(rivals)}. Choose one, as in "
                    f"{option('sheet', rivals[0])}."
                )
            self.name += f" (sheet `{best.sheet.name}`)" if len(book.sheet_names) > 1 else ""
            self.header = Names([name.strip() for name in best.names])
            merged = best.sheet.merged_cell_ranges if _has_merges(entry) else []
            self._grid = _grid(_rows(best.sheet), merged, best.header.row + 1)

    def _table(self, book: Any, name: str, with_merges: bool, wanted: Sequence[str]) -> Candidate | None:
        sheet, line = book.get_sheet_by_name(name, load_merged_cells=with_merges), self.file.header
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
            raise DataError(f"Sheet `{name}` of {self.name} spans more than {MOST_CELLS:,} cells. Save it as CSV.")
        rows = _rows(sheet, HEAD_ROWS + (line or 0))
        head = [list(map(_text, row)) for row in rows]
        if (header := header_at(head, line - 1, wanted) if line else find_header(head, wanted)) is None:
            return None
        is_data = filled(head[header.row]) > 1 and any(_is_number(cell) for row in rows[header.row :] for cell in row)
        return Candidate((header.named, is_data), sheet, header, head[header.row])

    def _sheet_names(self, book: Any) -> list[str]:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names, chosen = [sheet.name for sheet in sheets], self.file.sheet
        if chosen is None:
            return [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        if isinstance(chosen, str) and (found := Names(names).find(chosen)):
            return [names[found[0]]]
        if str(chosen).isdecimal() and 1 <= int(chosen) <= len(names):
            return [names[int(chosen) - 1]]
        raise DataError(f"{self.name} has no sheet {chosen!r}. Its sheets, numbered from 1, are {listing(names)}.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except calamine.PasswordError as error:
            raise DataError(f"{self.name} is protected by a password. Save a copy without one.") from error
        except calamine.CalamineError as error:
            raise DataError(f"{self.name} cannot be read as a workbook, and may be corrupt: {error}") from error

    def _grids(self) -> Iterator[Grid]:
        yield self._grid


def _has_merges(entry: Entry) -> bool:
    """calamine does not tell those of OpenDocument files, which name their type in their first bytes."""
    with entry.open() as stream:
        return b"opendocument" not in stream.read(100)


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    return list(sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True))


def _grid(rows: list[list[Any]], merged: list[Any], top: int) -> Grid:
    width = len(rows[0])
    for (first, column), (last, _) in merged:  # a cell merged down the rows holds for each of them
        for row in rows[first + 1 : last + 1] if first >= top and column < width else ():
            row[column] = rows[first][column]
    columns = list(zip(*rows[top:], strict=True)) or [()] * width
    plain = {position: own for position, column in enumerate(columns) if (own := _plain(column))}

    def text_of(positions: Sequence[int]) -> Text:
        cells, stored = zip(*(_spelled(columns[position]) for position in positions), strict=True)
        return trim(pa.concat_arrays(cells)), as_arrow(np.concatenate(stored))

    return Grid(len(rows) - top, width, plain, text_of, lambda row: f"row {top + row + 1}")


def _spelled(column: tuple[Any, ...]) -> tuple[Cells, NDArray[np.float64]]:
    """Its text, and its numbers."""
    if set(map(type, column)) <= {str}:
        return as_cells(column), np.full(len(column), np.nan)
    return as_cells(map(_text, column)), np.array([own if _is_number(own) else _days(own) for own in column], float)


def _plain(column: tuple[Any, ...]) -> Plain | None:
    """If its cells are all numbers or empty."""
    kinds = set(map(type, column))
    if not kinds <= {float, int, str} or (str in kinds and column.count("") < list(map(type, column)).count(str)):
        return None
    values = np.array(list(map({"": np.nan}.get, column, column)) if str in kinds else column, float)
    return Plain(values, np.flatnonzero(np.isnan(values)))


def _days(cell: Any) -> float | None:
    return cell / timedelta(days=1) if type(cell) is timedelta else None


def _is_number(cell: Any) -> bool:
    return type(cell) in (float, int)


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return repr(_days(cell))
    return str(cell.value if isinstance(cell, calamine.CellError) else cell)
