"""Finds the header among the first rows of a text file or sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from covary.files.cells import BLANKS
from covary.files.part import fold

HEAD_ROWS = 1000
VALUE = re.compile(r"[-+\u2212]?[.,]?\d[-+\d.,:/eET ]*")  # a number or a date, roughly
SAMPLE_ROWS = 30


class Header(NamedTuple):
    row: int
    named: int  # how many of the wanted columns it names


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str], is_first: bool) -> Header | None:
    """The row that names the wanted columns, or most of them; failing that, the row of words above the numbers.
    `is_first` says that the user has named the first row as the header."""
    names = {fold(name) for name in wanted}
    if is_first:
        return Header(0, len(names.intersection(map(fold, rows[0])))) if rows and filled(rows[0]) else None
    body = list(islice((row for row in reversed(rows) if any(map(str.strip, row))), SAMPLE_ROWS))
    if not (body := body[: (len(body) + 1) // 2]):
        return None
    usual = sorted(map(filled, body))[len(body) // 2]
    best = None
    best_score = (0, False)
    for index, row in enumerate(rows if names else ()):
        if not (named := len(names.intersection(map(fold, row)))):
            continue
        # A title or an export's details may name a column too, but is narrower than the table.
        score = (named, filled(row) >= max(usual - 1, min(usual, 2)))
        if score > best_score:
            best = Header(index, named)
            best_score = score
        if score == (len(names), True):
            break
    if best is not None:
        return best
    above = _above_numbers(rows, body, usual)
    return None if above is None else Header(above, 0)


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip(BLANKS))


def _values(row: Sequence[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if VALUE.fullmatch(cell.strip())}


def _above_numbers(rows: Sequence[Sequence[str]], body: Sequence[Sequence[str]], usual: int) -> int | None:
    """The row of names above the numbers. `body` is a sample of data rows, which usually fill `usual` cells."""
    tally = Counter(column for row in body for column in _values(row))
    numeric = {column for column, times in tally.items() if 2 * times >= len(body)}
    widest = max(map(filled, body))
    found = None
    is_new_paragraph = True
    for index, row in enumerate(rows):
        values = _values(row) & numeric
        if not filled(row):
            is_new_paragraph = bool(numeric)
        elif found is not None and filled(row) > widest and _values(row):
            is_new_paragraph = True  # these are details of the export, under a separate header
        elif 2 * len(values) > len(numeric) and 2 * filled(row) > usual:
            break
        elif values and (found is not None or 2 * len(values) == len(numeric)):
            continue  # only the first header may have a few numbers among its names
        elif is_new_paragraph and filled(row) >= max(usual - 1, min(usual, 2), len(numeric) - 1):
            names = [row[column].strip() if column < len(row) else "" for column in numeric - {0}]
            if all(names) and (found is None or len(set(names)) == len(names)):
                found = index
                is_new_paragraph = len(set(names)) < len(names)
                if not numeric:
                    break
    return found
