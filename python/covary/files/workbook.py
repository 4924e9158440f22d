"""Excel and OpenDocument workbooks. A sheet is read whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import chain
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from covary.errors import DataError
from covary.extras import require
from covary.files.cells import as_cells, trim
from covary.files.formulas import lost_cells
from covary.files.grid import Grid
from covary.files.header import HEAD_ROWS, Header, filled, find_header
from covary.files.options import Options, last_line, lines_above, option
from covary.files.part import Names
from covary.files.paths import Entry
from covary.files.untyped import UntypedFile
from covary.options import listing

calamine = require("python_calamine", "files")

MOST_CELLS = 10**8


class Candidate(NamedTuple):
    merit: tuple[int, bool]  # how many wanted columns the sheet names, and whether it looks like data
    sheet: Any
    header: Header
    names: list[str]


class Workbook(UntypedFile):
    def __init__(self, entry: Entry, file: Options, wanted: Sequence[str]) -> None:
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
                    f"{option('sheet', rivals[0])}.",
                    option="sheet",
                )
            self.name += f" (sheet `{best.sheet.name}`)" if len(book.sheet_names) > 1 else ""
            self.header = Names([name.strip() for name in best.names])
            merged = best.sheet.merged_cell_ranges if _has_merges(entry) else []
            self.header_line = lines_above(file) + best.header.row + 1
            rows = _rows(best.sheet, last_line(file))
            lost = [
                cell for cell in lost_cells(entry.path, best.sheet.name) if cell[0] < (last_line(file) or MOST_CELLS)
            ]
            self._grid = _grid(rows, merged, self.header_line, lost)

    def _table(self, book: Any, name: str, with_merges: bool, wanted: Sequence[str]) -> Candidate | None:
        sheet = book.get_sheet_by_name(name, load_merged_cells=with_merges)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
            raise DataError(f"Sheet `{name}` of {self.name} spans more than {MOST_CELLS:,} cells. Save it as CSV.")
        above = lines_above(self.file)
        rows = _rows(sheet, above + HEAD_ROWS)[above : last_line(self.file)]
        head = [list(map(_text, row)) for row in rows]
        if (header := find_header(head, wanted, bool(self.file.header))) is None:
            return None
        is_data = filled(head[header.row]) > 1 and any(_is_number(cell) for row in rows[header.row :] for cell in row)
        return Candidate((header.named, is_data), sheet, header, head[header.row])

    def _sheet_names(self, book: Any) -> list[str]:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        chosen = self.file.sheet
        if chosen is None:
            return [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        if isinstance(chosen, str) and (found := Names(names).find(chosen)):
            return [names[found[0]]]
        if str(chosen).isdecimal() and 1 <= int(chosen) <= len(names):
            return [names[int(chosen) - 1]]
        raise DataError(
            f"{self.name} has no sheet {chosen!r}. Its sheets, numbered from 1, are {listing(names)}.", option="sheet"
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except calamine.PasswordError as error:
            raise DataError(f"{self.name} is protected by a password. Save a copy without one.") from error
        except (calamine.CalamineError, ParseError) as error:
            raise DataError(f"{self.name} cannot be read as a workbook, and may be corrupt: {error}") from error

    def _grids(self) -> Iterator[Grid]:
        yield self._grid


def _has_merges(entry: Entry) -> bool:
    """Whether calamine can list the merged cells. It cannot for OpenDocument files, whose first bytes say so."""
    with entry.open() as stream:
        return b"opendocument" not in stream.read(100)


def _rows(sheet: Any, most: int | None) -> list[list[Any]]:
    return list(sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True))


def _grid(rows: list[list[Any]], merged: list[Any], top: int, lost: Iterable[tuple[int, int, str]]) -> Grid:
    width = len(rows[0])
    for row, column, text in lost:
        if column < width:
            rows += ([""] * width for _ in range(len(rows), row + 1))  # calamine ends at the last value
            rows[row][column] = text
    for (first, column), (last, _) in merged:  # a cell merged down the rows holds for each of them
        for below in rows[first + 1 : last + 1] if first >= top and column < width else ():
            below[column] = rows[first][column]
    cells = list(chain.from_iterable(zip(*rows[top:], strict=True)))
    numbers = [cell if type(cell) is float else None if type(cell) is str else _number(cell) for cell in cells]
    stored = pl.Series(numbers, dtype=pl.Float64)
    words = as_cells([cell if type(cell) is str else None if type(cell) is float else _text(cell) for cell in cells])
    texts = trim(words.fill_null(stored.cast(pl.String).str.strip_suffix(".0")))
    return Grid(texts, stored, width, rows=np.arange(len(rows) - top), line=lambda row: top + row + 1)


def _number(cell: Any) -> float | None:
    """A duration counts days."""
    if type(cell) is timedelta:
        return cell / timedelta(days=1)
    return float(cell) if _is_number(cell) else None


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
        return repr(_number(cell))
    return str(cell.value if isinstance(cell, calamine.CellError) else cell)
