"""A stretch of rows as text, and the rows in it that are not data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from covary.inputs.files.cells import Cells, Mask, as_mask
from covary.inputs.files.part import Locate


@dataclass
class Grid:
    cells: Cells  # trimmed, one column after another
    width: int
    locate: Locate
    stored: Cells | None = None  # laid out alike: the cells that a workbook holds as numbers
    faults: dict[int, str] = field(default_factory=dict)  # what is wrong with a row, should it be data
    is_first: bool = True
    is_last: bool = True

    def __len__(self) -> int:
        return len(self.cells) // self.width

    def column(self, position: int) -> tuple[Cells, Cells | None]:
        """Its text, and any numbers stored as such."""
        span = slice(position * len(self), (position + 1) * len(self))
        return self.cells[span], None if self.stored is None else self.stored[span]

    def without(self, rows: Mask) -> "Grid":
        if not rows.any():
            return self
        kept, kept_cells, locate = np.flatnonzero(~rows), np.tile(~rows, self.width), self.locate
        return replace(
            self,
            cells=self.cells.filter(kept_cells),
            stored=None if self.stored is None else self.stored.filter(kept_cells),
            locate=lambda row: locate(int(kept[row])),
            faults={int(kept.searchsorted(row)): fault for row, fault in self.faults.items() if not rows[row]},
        )

    @cached_property
    def filled(self) -> NDArray[np.int64]:
        """How many cells of each row are not empty."""
        return np.asarray(as_mask(pc.not_equal(self.cells, "")).reshape(self.width, len(self)).sum(axis=0))

    def repeats(self, header: Sequence[str]) -> Mask:
        """The rows that repeat the header, as where files were joined."""
        same = np.full(len(self), sum(map(bool, header)) > 1)
        for position, name in enumerate(header):
            if same.any():
                same &= as_mask(pc.equal(self.column(position)[0], name))
        return same

    def notes(self) -> Mask:
        """Closing lines of words in one cell, which an empty row or a comment sign sets apart from the data."""
        notes = np.zeros(len(self), bool)
        if self.is_last and len(wide := np.flatnonzero(self.filled > 1)):
            for rank, row in enumerate(np.flatnonzero(self.filled[wide[-1] :])[1:100] + wide[-1], 1):
                text = "".join(self.cells[int(row) :: len(self)].to_pylist())
                is_apart = row > wide[-1] + rank
                notes[row] = text.startswith(("# ", "```")) or (is_apart and sum(map(str.isalpha, text)) > 3)
        return notes
