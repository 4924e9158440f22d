"""A stretch of rows as text, and the rows in it that are not data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covary.inputs.files.cells import Cells, matches
from covary.inputs.files.part import Locate

Mask = NDArray[np.bool_]

TOTAL = r"totals?|sum|totale?|totaal|summe|gesamt|somme|suma|summa|合計|合计|总计|итого"
CERTAIN_TOTAL = (
    r"(sub|grand|overall|column)[- ]?totals?\b.*|(zwischen|gesamt)summe|gesamtergebnis|sous-total|total g[ée]n[ée]ral"
)
STATISTIC = (
    r"all|overall|mean|average|avg|median|min|max|minimum|maximum|sd|sem|stdev|std\.? ?dev|standard deviation|count"
    r"|mittelwert|moyenne"
)
SUMMARY = rf"({TOTAL}|{STATISTIC})\.? ?([:(=].*)?|{CERTAIN_TOTAL}|({TOTAL}) .*|.* ({TOTAL}):?"


@dataclass
class Grid:
    columns: list[Cells]  # all of them, trimmed
    locate: Locate
    stored: Mapping[int, Cells] = field(default_factory=dict)  # by column, the cells that a workbook holds as numbers
    is_first: bool = True
    is_last: bool = True

    def __len__(self) -> int:
        return len(self.columns[0])

    def without(self, rows: Mask) -> "Grid":
        if not rows.any():
            return self
        kept, locate = np.flatnonzero(~rows), self.locate
        columns = [cells.take(kept) for cells in self.columns]
        stored = {position: cells.take(kept) for position, cells in self.stored.items()}
        return Grid(columns, lambda row: locate(int(kept[row])), stored, self.is_first, self.is_last)

    def filled(self) -> NDArray[np.int64]:
        """How many cells of each row are not empty."""
        return reduce(np.add, (_mask(pc.not_equal(cells, "")) for cells in self.columns), np.zeros(len(self), np.int64))

    def repeats(self, header: Sequence[str]) -> Mask:
        """The rows that repeat the header, as where files were joined."""
        same = np.ones(len(self), bool)
        for cells, name in zip(self.columns, header, strict=False):
            if same.any():
                same &= _mask(pc.equal(cells, name))
        return same & (sum(map(bool, header)) > 1)

    def notes(self, filled: NDArray[np.int64]) -> Mask:
        """Closing lines of words in one cell, which an empty row or a comment sign sets apart from the data."""
        notes = np.zeros(len(self), bool)
        if self.is_last and len(wide := np.flatnonzero(filled > 1)):
            is_apart = False
            for row in range(wide[-1] + 1, len(self)):
                text = self.columns[0][row].as_py()
                is_apart = is_apart or not filled[row]
                notes[row] = text.startswith(("# ", "```")) or (is_apart and sum(map(str.isalpha, text)) > 3)
        return notes

    def summaries(self) -> dict[int, str]:
        """The rows labelled as totals or the like, with their labels.

        `Total` and `Average` can be categories too. So a label counts only if all its rows have gaps that other rows
        have not, or if it occurs once, among the closing rows.
        """
        labels: dict[tuple[int, str], list[int]] = {}
        for position, cells in enumerate(self.columns):
            rows = np.flatnonzero(_mask(matches(cells, SUMMARY)))
            for row, label in zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True):
                labels.setdefault((position, label), []).append(row)
        if not labels:
            return {}
        filled = self.filled()
        labelled = np.zeros(len(self), bool)
        labelled[[rows[0] for rows in labels.values() if len(rows) == 1]] = True
        is_sparse = filled < np.median(filled[~labelled] if not labelled.all() else filled)
        ordinary = np.flatnonzero(~labelled & (filled > 1))
        closing = ordinary[-1] if self.is_last and len(ordinary) else len(self)
        words = pa.array([label for _, label in labels])
        kinds = (_mask(matches(words, pattern)) for pattern in (CERTAIN_TOTAL, rf"({TOTAL}):?", rf".* ({TOTAL}):?"))
        found: dict[int, str] = {}
        for ((_, label), rows), is_certain, is_total, is_part in zip(labels.items(), *kinds, strict=True):
            at_edge = len(rows) == 1 and (rows[0] > closing or (is_total and self.is_first and rows[0] == 0))
            if is_certain or at_edge or ((is_total or is_part) and is_sparse[rows].all()):
                found |= dict.fromkeys(rows, label)
        return found


class Sums:
    """Running sums of the numeric columns, which tell a last row of totals that has no label."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._rows = 0

    def add(self, arrays: Sequence[Cells]) -> None:
        self._rows += len(arrays[0]) if arrays else 0
        for column, values in enumerate(arrays):
            if values.type == pa.float64():
                self._sums[column] = self._sums.get(column, 0) + pc.sum(values, min_count=0).as_py()

    def end_in_total(self, arrays: Sequence[Any], has_gap: bool) -> bool:
        """Small whole numbers add up by chance, so it takes two columns, or one and a gap in the row."""
        last = {column: value for column in self._sums if (value := arrays[column][-1].as_py())}
        agree = [value for column, value in last.items() if math.isclose(2 * value, self._sums[column], rel_tol=1e-5)]
        telling = {value for value in agree if abs(value) > 9 or value % 1}
        return self._rows > 4 and bool(telling) and len(agree) + has_gap >= 2


def _mask(flags: Cells) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)
