"""Tests on Arrow arrays of text, and the error that points at a cell."""

import re
from collections.abc import Callable
from typing import Any

from covary.inputs.files.arrow import Cells, as_cells, pa, pc, scalar


class BadCell(Exception):
    """`why` follows "`x` holds 'cell' in line 3 of file, "."""

    def __init__(self, row: int, why: str) -> None:
        self.row, self.why = row, why


def matches(cells: Cells, pattern: str) -> Cells:
    """Whether the whole cell matches, in any letter case. A null does not."""
    return pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$").fill_null(scalar(False))


def are_only_words(cells: Cells) -> bool:
    """Whether none could be a number, a date or a spreadsheet's error. It spares compiling the patterns for those."""
    return not re.search(rb"(?i)[0-9#\x80-\xff]|inf|nan", cells.buffers()[2] or b"")


def count(mask: Cells) -> int:
    return int(pc.sum(mask, min_count=0).as_py())


def equals(cells: Cells, word: str) -> Cells:
    return pc.equal(cells, scalar(word))


def on_distinct(cells: Cells, convert: Callable[[Cells], Cells]) -> tuple[Cells, Cells]:
    """Converts each distinct cell once. Returns the results, and each cell's index among them."""
    coded = cells.dictionary_encode()
    try:
        return convert(coded.dictionary), coded.indices
    except BadCell as error:
        raise BadCell(pc.index(coded.indices, error.row).as_py(), error.why) from None


def refuse(mask: Cells, why: str) -> None:
    """Raises for the first cell of the mask that is true, if any is."""
    if (row := pc.index(mask, scalar(True)).as_py()) >= 0:
        raise BadCell(row, why)


def is_among(cells: Cells, words: Any) -> Cells:
    return pc.is_in(cells, as_cells(words))


def blank_out(cells: Cells, mask: Cells) -> Cells:
    return pc.if_else(mask, pa.nulls(1, cells.type)[0], cells)


def trim(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff")


def try_cast(cells: Cells, kind: Any) -> Cells | None:
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
