"""Where a table's rows begin and end: under any units, and above any notes and summaries."""

import re
from collections.abc import Collection
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covary.files.cells import blank_out, matches
from covary.files.grid import Grid
from covary.files.header import VALUE
from covary.files.totals import ALSO_NAMES, REMARK, STATISTIC, TOTAL

MOST_NOTES = 100
MOST_SUMMARIES = 30
FEWEST_ROWS = 3  # above a summary
PROSE = re.compile(r"\S+ \S+ \S.*|[^\W\d].*(: .*|:)")  # three words, or a heading with a colon
FEWEST_LETTERS = 4
SUM_ROUNDING = 1e-12  # relative
ROUNDING_STEPS = 20  # in a standard deviation: coarser numbers agree with a statistic by chance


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


class Footer(NamedTuple):
    start: int
    evidence: str  # clauses for a message


def footer_start(grid: Grid, missing: Collection[str]) -> Footer | None:
    """The row where closing summaries begin, and what shows it.

    No list of labels could be complete, and no one sign is proof. So it takes two of these: an empty row above, labels
    of another form than the table's, a label that names a statistic, and the values of a statistic of the rows above.
    """
    rows = len(grid)
    if rows <= FEWEST_ROWS:
        return None
    labels = grid.column(int(grid.table_of(grid.cells != "")[:, : rows // 2].any(axis=1).argmax()))[0]
    if VALUE.fullmatch(labels[-1]) and not grid.follows_gap[-MOST_SUMMARIES:].any():
        return None
    forms = _forms(labels, missing).to_frame("form").with_row_index("row")
    firsts = forms.select(pl.col("row").min().over("form")).to_series().to_numpy()  # the first row with each one's form
    for start in range(max(FEWEST_ROWS, rows - MOST_SUMMARIES), rows):
        run = start - np.flatnonzero(grid.follows_gap[:start]).max(initial=0)  # the rows above, since the last gap
        is_apart = bool(grid.follows_gap[start] and run > 1)
        is_new = firsts[start:] >= start
        is_group = _repeats(labels[start:].to_list()) or (labels[start] and start in firsts[start + 1 : start + 2])
        differs = is_new[0] and (is_apart or 2 * is_new.sum() > len(is_new)) and not is_group
        if not (is_apart or differs):
            continue
        # Where every row has a name of its own, a new one says little, unless few rows follow a gap.
        are_names = 2 * np.count_nonzero(firsts[:start] == np.arange(start)) > start
        signs = {
            "an empty row is above it": is_apart,
            "its label is unlike those above": differs and (not are_names or (is_apart and rows - start < run)),
            "it names a statistic": differs and _names_statistic(grid.row(start), is_apart or not are_names),
        }
        found = list(compress(signs, signs.values()))
        top = start  # of any rows such as `n` and `Max`, which are too often names to count by themselves
        while found and top > FEWEST_ROWS and not grid.follows_gap[top] and _is_also_name(labels[top - 1]):
            top -= 1
        if len(found) == 1 and grid.is_first and _holds_statistic(grid, start, top):
            found.append("it holds a statistic of the rows above")
        if len(found) > 1:
            return Footer(top, " and ".join(found))
    return None


def _is_also_name(label: str) -> bool:
    return re.fullmatch(f"({ALSO_NAMES}){REMARK}", label, re.IGNORECASE) is not None


def _repeats(labels: list[str]) -> bool:
    return any(label and label == below for label, below in pairwise(labels))


def _forms(labels: pl.Series, missing: Collection[str]) -> pl.Series:
    """All numbers and dates share a form, as do codes that differ only in their digits. No two words do."""
    labels = blank_out(labels, labels.str.to_lowercase().is_in(list(missing))).fill_null("")
    return labels.str.replace_all("[0-9]+", "0").set(matches(labels, VALUE.pattern), "0")


def _names_statistic(cells: list[str], with_doubtful: bool) -> bool:
    names = f"{TOTAL}|{STATISTIC}|{ALSO_NAMES}" if with_doubtful else f"{TOTAL}|{STATISTIC}"
    return any(re.fullmatch(f"({names}){REMARK}", cell, re.IGNORECASE) for cell in cells)


def _holds_statistic(grid: Grid, row: int, end: int) -> bool:
    """Whether the row's numbers are the sums, means, medians or standard deviations above `end`, to their digits."""
    agreeing = []
    for position in range(grid.width):
        cells = grid.column(position)[0].str.replace(",", ".", literal=True)
        numbers = cells.cast(pl.Float64, strict=False)
        value = numbers[row]
        above = numbers[:end]
        spread: Any = above.std()
        rounding = 0.5 * 0.1 ** len(cells[row].partition(".")[2]) + SUM_ROUNDING * abs(value or 0)
        if value is not None and spread is not None and ROUNDING_STEPS * rounding < spread:
            statistics = np.array([above.sum(), above.mean(), above.median(), spread])
            agreeing.append(np.isclose(statistics, value, rtol=0, atol=rounding))
    return bool(np.sum(agreeing, axis=0).max() > max(1, len(agreeing) // 2))
