"""The formulas whose results calamine takes for 0 or an empty cell: those never calculated, and errors in ods."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse

UNCALCULATED = "=..."  # stands in the cell
# Parsing XML takes longer than reading the sheet, so it is done only where one of these is found.
XLSX_SIGN = re.compile(rb"(?:f>|<(?:\w+:)?f\b[^<>]*/>)\s*<(?:\w+:)?(?:v>0?<|v ?/>|/(?:\w+:)?c>)")
ODS_SIGN = re.compile(rb"formula=")
Lost = Iterator[tuple[int, int, str]]  # the row and column, from 0, and the text that belongs there


def lost_cells(path: str, sheet: str) -> Lost:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        if "xl/workbook.xml" in book.namelist():
            yield from _in_xlsx(book, sheet)
        elif "content.xml" in book.namelist() and ODS_SIGN.search(book.read("content.xml")):
            yield from _in_ods(book.open("content.xml"), sheet)


def _attributes(element: Element) -> dict[str, str]:
    """The element's attributes, without their namespaces. Of two with one name, the later is kept."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _rows(stream: IO[bytes], tag: str) -> Iterator[Element]:
    for _, element in iterparse(stream):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _in_xlsx(book: zipfile.ZipFile, sheet: str) -> Lost:
    """A program that cannot calculate saves nothing or 0, and marks the book to be calculated when it is opened."""
    root = fromstring(book.read("xl/workbook.xml"))
    link = next(_attributes(element)["id"] for element in root.iterfind(".//{*}sheet") if element.get("name") == sheet)
    target = next(
        relation.get("Target", "")
        for relation in fromstring(book.read("xl/_rels/workbook.xml.rels"))
        if relation.get("Id") == link
    )
    name = next((member for member in book.namelist() if member.lower().endswith(target.lstrip("/").lower())), None)
    if name is None or not XLSX_SIGN.search(book.read(name)):
        return
    is_marked = any(element.get("fullCalcOnLoad") in ("1", "true") for element in root.iterfind("{*}calcPr"))
    number = 0
    for row in _rows(book.open(name), "row"):
        number = int(row.get("r", number + 1))
        column = 0
        for cell in row.iterfind("{*}c"):
            column = _column_number(cell.get("r", "")) or column + 1
            saved = cell.findtext("{*}v")
            is_lost = (not saved and cell.get("t") not in ("str", "inlineStr")) or (
                saved == "0" and is_marked and cell.get("t", "n") == "n"
            )
            if is_lost and cell.find("{*}f") is not None:
                yield number - 1, column - 1, UNCALCULATED


def _column_number(reference: str) -> int:
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _in_ods(content: IO[bytes], sheet: str) -> Lost:
    table = next(element for element in _rows(content, "table") if _attributes(element).get("name") == sheet)
    top = 0
    for row in table.iterfind(".//{*}table-row"):
        rows = range(top, top + int(_attributes(row).get("number-rows-repeated", 1)))
        top = rows.stop
        left = 0
        for cell in row:
            attributes = _attributes(cell)
            columns = range(left, left + int(attributes.get("number-columns-repeated", 1)))
            left = columns.stop
            shown = "".join(cell.itertext()).strip()
            is_error = "error" in attributes.values() or re.fullmatch(r"#[A-Z/0]+[!?]?|Err:\d+", shown)
            if "formula" in attributes and (is_error or not (shown or "value-type" in attributes or len(cell))):
                yield from ((down, across, shown or UNCALCULATED) for down in rows for across in columns)
