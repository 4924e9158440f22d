"""Where a table's rows begin and end: under any units, and above any notes."""

import re
from collections.abc import Collection
from itertools import compress
from typing import Any

from covary.files.grid import Grid
from covary.files.header import VALUE

MOST_NOTES = 100
PROSE = re.compile(r"\S+ \S+ \S.*|[^\W\d].*(: .*|:)")  # three words, or a heading with a colon
FEWEST_LETTERS = 4


def units(grid: Grid, has_units: bool, missing: Collection[str]) -> int:
    """How many rows under the header are a rule of dashes or, if the user says that there are some, units."""
    for row in range(len(grid)):
        cells = grid.row(row)
        if set("".join(cells)) <= set("-=") and (row == 0 or "--" in cells[0]):
            continue
        if not has_units or (row > 0 and not _is_more_units(cells, grid.is_value.any(axis=1), missing)):
            return row
    return len(grid)


def _is_more_units(cells: list[str], is_numeric: Any, missing: Collection[str]) -> bool:
    """Whether a row is one more of units: it has words in the numeric columns, and no label in the first."""
    words = [cell for cell in compress(cells, is_numeric) if cell.lower() not in missing]
    return bool(words) and (is_numeric[0] or not cells[0]) and not any(re.match(r"\W*\d", cell) for cell in words)


def notes_start(grid: Grid) -> int:
    """The row where closing notes begin, which an empty row or a comment sign sets apart; or else the end."""
    start = len(grid)
    for row in reversed(range(1, len(grid))[-MOST_NOTES:]) if (grid.filled > 1).any() else ():
        cells = [cell for cell in grid.row(row) if cell] or [""]
        is_misshapen = grid.rows[row] in grid.faults or len(cells) == 1
        if has_values := any(map(VALUE.fullmatch, cells)):
            is_note = grid.rows[row] in grid.faults and PROSE.fullmatch(cells[0]) is not None
        else:
            is_prose = any(map(PROSE.fullmatch, cells)) and bool(grid.is_value.any())
            is_note = (is_misshapen or is_prose) and sum(map(str.isalpha, "".join(cells))) >= FEWEST_LETTERS
        is_comment = f"{cells[0]} ".startswith(("# ", "```")) and (is_misshapen or not has_values)
        if not (is_comment or is_note):
            break
        if grid.follows_gap[row] or (is_comment and start == row + 1):
            start = row
    return start
