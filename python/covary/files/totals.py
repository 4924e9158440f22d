"""Rows of totals and other summaries, told by their labels or by their sums."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from covary.files.cells import matches
from covary.files.grid import Grid

TOTAL = r"(?:totals?|sum|totale|totaal|summe|gesamt|somme|suma|summa|合計|合计|总计|итого)"
CERTAIN = r"(sub|sous|grand|overall|column)[- ]?totals?\b.*|(zwischen|gesamt)summe|gesamtergebnis|total g[ée]n[ée]ral"
STATISTIC = r"overall|mean|average|avg|median|std\.? ?dev|standard deviation|mittelwert|moyenne"
PERCENT_SPREAD = r"% ?(cv|rsd)|(cv|rsd) ?\(?%\)?"
SPREAD = rf"s\.?d|s\.?e|sem|cv|rsd|std|stdev|std\.? ?dev|standard deviation|{PERCENT_SPREAD}"
ALSO_NAMES = rf"all|n|min|max|minimum|maximum|count|{SPREAD}"  # Max may be a person, and SD a state
REMARK = r"\.? ?([:(=%].*)?"
SUMMARY = rf"({TOTAL}|{STATISTIC}|{ALSO_NAMES}){REMARK}|{CERTAIN}|{TOTAL} .*|.* {TOTAL}:?"
SMALL_SUM = 9  # a whole number up to this may be the sum of the rows above by chance
SUM_TOLERANCE = 1e-5  # relative, since totals are often rounded
FEW_ROWS = 4


def labelled_totals(grid: Grid) -> dict[int, str]:
    """The label of each row of totals. `Total` and `Average` can be categories too, so a label alone is not enough."""
    labels: dict[tuple[int, str], list[int]] = {}
    for position, row in np.argwhere(grid.table_of(matches(grid.cells, SUMMARY))).tolist():
        labels.setdefault((position, grid.cells[position * grid.height + int(grid.rows[row])]), []).append(row)
    is_ordinary = grid.filled > 1
    is_ordinary[[rows[0] for rows in labels.values() if len(rows) == 1]] = False
    if not labels or not is_ordinary.any():
        return {}
    has_gaps = grid.filled < np.median(grid.filled[is_ordinary])
    last = np.flatnonzero(is_ordinary)[-1] if grid.is_last else len(grid)
    totals = _blocks_of_statistics(labels, len(grid))
    for (position, label), rows in labels.items():
        closes = len(rows) == 1 and rows[0] > last
        if _is(ALSO_NAMES + REMARK, label):
            is_total = closes and has_gaps[rows[0]]
        elif _is(TOTAL + REMARK, label):
            opens = grid.is_first and rows == [0]
            ends_each_group = rows[-1] >= last and 3 * len(rows) <= len(grid)
            is_total = closes or opens or ends_each_group or has_gaps[rows].all()
        elif (group := re.sub(rf"(?i)^{TOTAL} | {TOTAL}:?$", "", label)) != label:
            # A spreadsheet's subtotal, such as "Adelie Total", stands right under its group.
            follows = len(rows) == 1 and rows[0] > 0 and grid.row(rows[0] - 1)[position] == group
            is_total = closes or follows or _is(CERTAIN, label)
        else:
            is_total = closes or _is(CERTAIN, label)
        totals |= dict.fromkeys(rows if is_total else (), label)
    return totals


def _blocks_of_statistics(labels: dict[tuple[int, str], list[int]], rows: int) -> dict[int, str]:
    """Neighbouring rows such as `Mean` and `SD`, wherever they stand, unless they are most of the table.
    `SD` and `SE` alone could be countries, and `mean` and `median` alone two methods."""
    columns: dict[int, dict[int, str]] = {}
    for (position, label), found in labels.items():
        columns.setdefault(position, {}).update(dict.fromkeys(found, label))
    totals: dict[int, str] = {}
    for column in columns.values():
        if 2 * len(column) >= rows:
            continue
        for _, neighbours in groupby(enumerate(sorted(column)), lambda pair: pair[1] - pair[0]):
            block = {row: column[row] for _, row in neighbours}
            spreads = [label for label in block.values() if _is(f"({SPREAD}){REMARK}", label)]
            has_centre = any(_is(f"({STATISTIC}){REMARK}", label) for label in block.values() if label not in spreads)
            has_percent = any(_is(PERCENT_SPREAD, label) for label in spreads)
            if len(set(block.values())) > 1 and (has_percent or (spreads and has_centre)):
                totals |= block
    return totals


def _is(pattern: str, label: str) -> bool:
    return re.fullmatch(pattern, label, re.IGNORECASE) is not None


class Sums:
    """Running sums of the numeric columns, which tell a last row of totals that has no label."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._rows = 0

    def add(self, arrays: Sequence[Any]) -> None:
        self._rows += len(arrays[0]) if arrays else 0
        for column, values in enumerate(arrays):
            if isinstance(values, np.ndarray):
                with np.errstate(all="ignore"):
                    total = float(values.sum())
                    total = float(np.nansum(values)) if math.isnan(total) else total
                self._sums[column] = self._sums.get(column, 0) + total

    def end_in_total(self, arrays: Sequence[Any], has_gap: bool) -> bool:
        """Whether the last row holds the sums of the rest: in two columns, or in one if the row has an empty cell.
        At least one of those sums must be more than a small whole number, which could agree by chance."""
        last = {column: float(arrays[column][-1]) for column in self._sums if isinstance(arrays[column], np.ndarray)}
        agree = [
            value
            for column, value in last.items()
            if value and math.isfinite(value) and math.isclose(2 * value, self._sums[column], rel_tol=SUM_TOLERANCE)
        ]
        is_telling = any(abs(value) > SMALL_SUM or value % 1 for value in agree)
        return self._rows > FEW_ROWS and is_telling and len(agree) + has_gap >= 2
