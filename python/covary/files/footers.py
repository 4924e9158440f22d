"""Summaries under a table, such as a laboratory's mean, SD and CV.

No list of labels could be complete, and no one sign is proof. So it takes two of these: an empty row above, labels of
another form than the table's, a label that names a statistic, and the values of a statistic of the rows above.
"""

import re
from collections.abc import Collection, Mapping
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from covary.data.kinds import Floats
from covary.files.cells import blank_out, matches
from covary.files.grid import Grid, Mask
from covary.files.header import VALUE
from covary.files.totals import ALSO_NAMES, REMARK, SPREAD, STATISTIC, TOTAL
from covary.lazy import lazy

MOST_SUMMARIES = 30
MOST_LABEL_COLUMNS = 8
MOST_IN_BLOCK = 6  # rows from a footer's mean to its standard deviation, or under those
FEWEST_ROWS = 3  # above a summary
SUM_ROUNDING = 1e-12  # relative
ROUNDING_STEPS = 20  # in a standard deviation: coarser numbers agree with a statistic by chance


class Footer(NamedTuple):
    start: int  # it runs from this row to the end
    signs: str


def footer_rows(grid: Grid, missing: Collection[str], labelled: Mapping[int, str]) -> dict[int, str]:
    """With what shows each to be a summary. `labelled` has the rows that their labels alone show to be."""
    if (footer := _find_footer(grid, missing)) is None:
        return {}
    rows = range(footer.start, len(grid))
    known = [labelled[row] for row in rows if row in labelled]
    has_more_runs = len(set(known)) < len(known) or len(rows) - len(known) > MOST_IN_BLOCK
    if has_more_runs and footer.start in labelled and footer.start + 1 in labelled:
        return {}  # it closes one run of the table, and more data follows
    return dict.fromkeys(rows, footer.signs)


def _find_footer(grid: Grid, missing: Collection[str]) -> Footer | None:
    if len(grid) <= FEWEST_ROWS:
        return None
    numbers = _Numbers(grid)
    found = [_by_labels(grid, position, numbers, missing) for position in _label_columns(grid)]
    footers = [footer for footer in [*found, _by_values(grid, numbers)] if footer is not None]
    return min(footers, key=lambda footer: footer.start) if footers else None


class _Numbers:
    """The grid's numbers, to tell rows that hold statistics of those above. It must have all the table's rows."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._first = max(0, len(grid) - MOST_SUMMARIES)

    @lazy
    def _text(self) -> pl.Series:
        return self._grid.cells.str.replace(",", ".", literal=True)

    @lazy
    def _values(self) -> Floats:
        """By column and row."""
        values = self._grid.table_of(self._text.cast(pl.Float64, strict=False))
        return np.where(np.isfinite(values), values, np.nan)

    @lazy
    def _rounding(self) -> Floats:
        """Half a unit of the last digit, for the rows that may be summaries."""
        grid = self._grid
        places = np.arange(grid.width)[:, None] * grid.height + grid.rows[self._first :]
        decimals = self._text.gather(places.ravel()).str.extract(r"\.(\d*)").str.len_bytes().fill_null(0)
        return np.asarray(0.5 * 0.1 ** decimals.to_numpy().reshape(places.shape))

    def holds_statistic(self, row: int, end: int) -> bool:
        """Whether its numbers are the sums, means, medians or standard deviations above `end`."""
        if not self._grid.is_first or row < self._first:
            return False
        above = pl.DataFrame(self._values[:, :end], orient="col", nan_to_null=True)
        spreads, *others = (
            np.array(summary.row(0), float) for summary in (above.std(), above.sum(), above.mean(), above.median())
        )
        return any(self.holds(row, statistic, spreads) for statistic in (spreads, *others))

    def holds(self, row: int, statistic: Floats, spreads: Floats) -> bool:
        """Whether it has these values, to its digits, in two or more columns and in most."""
        values = self._values[:, row]
        rounding = self._rounding[:, row - self._first] + SUM_ROUNDING * np.abs(values)
        is_telling = ROUNDING_STEPS * rounding < spreads
        agreeing = int(np.count_nonzero(is_telling & (np.abs(values - statistic) <= rounding)))
        return agreeing > max(1, int(np.count_nonzero(is_telling)) // 2)

    def means_and_spreads(self) -> tuple[Floats, Floats]:
        """Of each column, over its first row, its first two, and so on."""
        values = self._values
        is_present = ~np.isnan(values)
        origins = np.take_along_axis(values, is_present.argmax(axis=1)[:, None], axis=1)
        with np.errstate(all="ignore"):
            shifted = np.where(is_present, values - origins, 0)
            counts = is_present.cumsum(axis=1)
            sums = shifted.cumsum(axis=1)
            squares = (shifted**2).cumsum(axis=1) - sums**2 / counts
            return origins + sums / counts, np.sqrt(squares / (counts - 1))


def _candidates(grid: Grid) -> range:
    return range(max(FEWEST_ROWS, len(grid) - MOST_SUMMARIES), len(grid))


def _by_values(grid: Grid, numbers: _Numbers) -> Footer | None:
    """The means of the rows above, and soon their standard deviations, are proof whatever their labels."""
    if not grid.is_first:
        return None
    running_means, running_spreads = numbers.means_and_spreads()
    for start in _candidates(grid)[-2 * MOST_IN_BLOCK :]:
        spreads = running_spreads[:, start - 1]
        below = range(start + 1, min(len(grid), start + MOST_IN_BLOCK))
        has_means = numbers.holds(start, running_means[:, start - 1], spreads)
        if has_means and any(numbers.holds(row, spreads, spreads) for row in below):
            return Footer(start, "it holds the means of the rows above, and their standard deviations follow")
    return None


def _label_columns(grid: Grid) -> list[int]:
    """The first that is filled, and those that have words in the last row and no number in the first."""
    first = int(grid.table_of(grid.cells != "")[:, : len(grid) // 2].any(axis=1).argmax())
    ends = enumerate(zip(grid.row(0), grid.row(len(grid) - 1), strict=True))
    with_words = [position for position, (top, last) in ends if last and not any(map(VALUE.fullmatch, (top, last)))]
    return list(dict.fromkeys([first, *with_words]))[:MOST_LABEL_COLUMNS]


def _by_labels(grid: Grid, position: int, numbers: _Numbers, missing: Collection[str]) -> Footer | None:
    rows = len(grid)
    labels = grid.column(position)[0]
    if VALUE.fullmatch(labels[-1]) and not grid.follows_gap[-MOST_SUMMARIES:].any():
        return None
    forms = _forms(labels, missing).to_frame("form").with_row_index("row")
    firsts = forms.select(pl.col("row").min().over("form")).to_series().to_numpy()  # the first row with each one's form
    for start in _candidates(grid):
        run = start - np.flatnonzero(grid.follows_gap[:start]).max(initial=0)  # the rows above, since the last gap
        is_apart = bool(grid.follows_gap[start] and run > 1)
        is_new = firsts[start:] >= start
        is_group = _repeats(labels[start:].to_list()) or (labels[start] and start in firsts[start + 1 : start + 2])
        differs = is_new[0] and (is_apart or 2 * is_new.sum() > len(is_new)) and not is_group
        if not (is_apart or differs):
            continue
        # Where every row has a name of its own, a new one says little, unless few rows follow a gap.
        are_names = 2 * np.count_nonzero(firsts[:start] == np.arange(start)) > start
        is_named = differs and _names_statistic(grid.row(start), is_apart or not are_names)
        signs = {
            "an empty row is above it": is_apart,
            "its label is unlike those above": differs and (not are_names or (is_apart and rows - start < run)),
            "it names a statistic": is_named,
        }
        found = list(compress(signs, signs.values()))
        if not found:
            continue
        is_unlike = np.zeros(rows, bool) if are_names else firsts == np.arange(rows)
        top = _top_of_footer(grid, labels, is_unlike, start)
        holds_statistic = numbers.holds_statistic(start, top)
        if holds_statistic and len(found) == 1:
            found.append("it holds a statistic of the rows above")
        if len(found) < 2:
            continue
        is_counted_below = (numbers.holds_statistic(row, row) for row in range(start + 1, rows))
        if is_named or holds_statistic or not any(is_counted_below):
            return Footer(top, " and ".join(found))
    return None


def _top_of_footer(grid: Grid, labels: pl.Series, is_unlike: Mask, start: int) -> int:
    """Takes in the rows above that could not count by themselves: those such as `n` and `Max`, which are often names,
    and above a spread any with a label of another form, since a footer gives the mean first."""
    follows_others = _is(SPREAD, labels[start])
    top = start
    while top > FEWEST_ROWS and not grid.follows_gap[top]:
        if not (_is(ALSO_NAMES, labels[top - 1]) or (follows_others and is_unlike[top - 1])):
            break
        top -= 1
    return top


def _is(names: str, label: str) -> bool:
    return re.fullmatch(f"({names}){REMARK}", label, re.IGNORECASE) is not None


def _repeats(labels: list[str]) -> bool:
    return any(label and label == below for label, below in pairwise(labels))


def _forms(labels: pl.Series, missing: Collection[str]) -> pl.Series:
    """All numbers and dates have one form, as have codes that differ only in their digits. Each word is a form."""
    labels = blank_out(labels, labels.str.to_lowercase().is_in(list(missing))).fill_null("")
    return labels.str.replace_all("[0-9]+", "0").set(matches(labels, VALUE.pattern), "0")


def _names_statistic(cells: list[str], with_doubtful: bool) -> bool:
    names = f"{TOTAL}|{STATISTIC}|{ALSO_NAMES}" if with_doubtful else f"{TOTAL}|{STATISTIC}"
    return any(_is(names, cell) for cell in cells)
