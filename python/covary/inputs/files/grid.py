"""A stretch of rows, and the rows in it that are not data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary.inputs.files.arrow import Cells, Mask, as_arrow, as_mask
from covary.inputs.files.cells import equals
from covary.inputs.files.header import VALUE
from covary.inputs.files.numbers import Plain, number_or_nan
from covary.inputs.files.part import Locate

Text: TypeAlias = tuple[Cells, Cells | None]  # trimmed cells, and those that a workbook holds as numbers


@dataclass
class Grid:
    """Most columns are plain numbers, whose text is seldom needed."""

    rows: int
    width: int
    plain: dict[int, Plain]  # by position
    text_of: Callable[[Sequence[int]], Text]  # these columns, one after another
    locate: Locate
    faults: dict[int, str] = field(default_factory=dict)  # what is wrong with a row, should it be data
    is_first: bool = True
    is_last: bool = True

    def __len__(self) -> int:
        return self.rows

    @cached_property
    def worded(self) -> dict[int, int]:
        """The positions of the columns that are not plain, each with its rank among them."""
        return {own: rank for rank, own in enumerate(own for own in range(self.width) if own not in self.plain)}

    @cached_property
    def words(self) -> Text:
        return self.text_of(list(self.worded))

    def column(self, position: int) -> Text:
        if position in self.plain:
            return self.text_of([position])
        start, (cells, stored) = self.worded[position] * self.rows, self.words
        return cells.slice(start, self.rows), None if stored is None else stored.slice(start, self.rows)

    def text_in(self, row: int) -> str | None:
        """Its cells run together, or None if it has a plain number."""
        if not all(np.isnan(own.values[row]) for own in self.plain.values()):
            return None
        spelled = [position for position, own in self.plain.items() if row not in own.empty_rows]
        return "".join(self.column(position)[0][row].as_py() for position in sorted([*spelled, *self.worded]))

    def without(self, rows: Mask) -> "Grid":
        if not rows.any():
            return self
        kept = np.flatnonzero(~rows)

        def text_of(positions: Sequence[int]) -> Text:
            cells, stored = self.words if positions == list(self.worded) else self.text_of(positions)
            is_kept = as_arrow(np.tile(~rows, len(positions)))
            return cells.filter(is_kept), None if stored is None else stored.filter(is_kept)

        def shortened(own: Plain) -> Plain:
            empty_rows = kept.searchsorted(own.empty_rows[~rows[own.empty_rows]])
            return own._replace(values=own.values[kept], empty_rows=empty_rows)

        locate = self.locate
        return replace(
            self,
            rows=len(kept),
            plain={position: shortened(own) for position, own in self.plain.items()},
            text_of=text_of,
            locate=lambda row: locate(int(kept[row])),
            faults={int(kept.searchsorted(row)): fault for row, fault in self.faults.items() if not rows[row]},
        )

    @cached_property
    def filled(self) -> NDArray[np.int64]:
        """How many cells of each row are not empty."""
        filled = np.full(self.rows, self.width)
        for own in self.plain.values():
            if len(own.empty_rows):
                filled[own.empty_rows] -= 1
        if self.worded:
            filled -= as_mask(equals(self.words[0], "")).reshape(len(self.worded), self.rows).sum(axis=0)
        return filled

    def repeats(self, header: Sequence[str]) -> Mask:
        """The rows that repeat the header, as where files were joined."""
        same = np.full(self.rows, sum(map(bool, header)) > 1)
        for position, own in self.plain.items():  # these rule out most rows without their text
            name = header[position]
            same &= own.values == number_or_nan(name, ",") if VALUE.fullmatch(name) else np.isnan(own.values)
            if not same.any():
                return same
        for position in [*self.worded, *self.plain]:
            if same.any():
                same &= as_mask(equals(self.column(position)[0], header[position]))
        return same

    def notes(self) -> Mask:
        """Closing lines of words in one cell, which an empty row or a comment sign sets apart from the data."""
        notes = np.zeros(self.rows, bool)
        if self.is_last and self.rows and self.filled[-1] <= 1 and len(wide := np.flatnonzero(self.filled > 1)):
            for rank, row in enumerate(np.flatnonzero(self.filled[wide[-1] :])[1:100] + wide[-1], 1):
                text, is_apart = self.text_in(int(row)) or "", row > wide[-1] + rank
                notes[row] = text.startswith(("# ", "```")) or (is_apart and sum(map(str.isalpha, text)) > 3)
        return notes
