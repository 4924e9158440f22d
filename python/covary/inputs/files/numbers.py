"""Numbers as people write them: with either decimal mark, and with thousands grouped."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary.inputs.files.arrow import Cells, pa, pc, scalar
from covary.inputs.files.cells import count, matches, refuse, try_cast
from covary.inputs.files.options import option

SPACES = " \xa0\u2009\u202f'\u2019"  # which group thousands beside either mark
MINUS = "\u2212\u2013"
SIGN = f"[-+{MINUS}]?"
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
EITHER_WAY = rf"{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}"


def _pattern(mark: str) -> str:
    indian = r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""
    grouped = rf"([1-9]\d{{0,2}}([{OTHER[mark]}{SPACES}]\d{{3}})+{indian})([{mark}]\d*)?"
    return rf"{SIGN}({grouped}|(\d+([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)"


WRITTEN_WITH = {mark: _pattern(mark) for mark in OTHER}
NUMBER = "|".join(WRITTEN_WITH.values())


def proven_mark(cells: Cells) -> str | None:
    """The decimal mark that more of the cells can only be read with."""
    point, comma = (count(matches(cells, WRITTEN_WITH[mark])) for mark in ".,")
    if point != comma:
        return "." if point > comma else ","
    return "." if count(matches(cells, NUMBER)) > point else None


def number_or_nan(word: str, mark: str) -> float:
    """The word may have a point or this decimal mark."""
    try:
        return float(word.replace(mark, "."))
    except ValueError:
        return np.nan


class Plain(NamedTuple):
    """A column of bare numbers and missing values, which needs no interpreting but for its decimal mark."""

    values: NDArray[np.float64]
    empty_rows: NDArray[np.intp]
    mark: str = ""
    proves_mark: bool = False  # as 1.5 does, and 1.500 does not


class NumberReader:
    """Reads a column, stretch by stretch. The first cell that shows the decimal mark fixes it.

    1,234 is a thousand and more only where the column itself shows grouping, as in 1,234.5. It is a fraction where
    this column or another shows decimal commas. 1.234 is treated alike, but in the lack of any sign of decimal commas
    it is a fraction.
    """

    def __init__(self, mark: str | None, delimiter: str, marks_in_file: Callable[[], set[str]]) -> None:
        self.mark, self._groups = mark, mark is not None
        self._delimiter, self._marks_in_file = delimiter, marks_in_file
        self.is_plain = True  # whether every cell so far was a bare number
        self.is_long = False  # whether the cells are whole numbers, some with more digits than a double

    def accepts(self, plain: Plain) -> bool:
        """Whether its values are what `read` would make of its text."""
        if self.mark is None and plain.proves_mark:
            self.mark = plain.mark
        return plain.mark in ("", self.mark)

    def read(self, cells: Cells) -> Cells:
        values = None if self.mark == "," else try_cast(cells, pa.float64())
        points = count(pc.match_substring(cells, ".")) if values is not None and self.mark is None else 0
        if points and points > count(matches(cells, EITHER_WAY)):
            self.mark = "."
        elif values is None or points:
            cells = self._standardise(cells)
            values = cells.cast(pa.float64())
        if self.is_long or count(pc.greater_equal(pc.abs(values), scalar(2.0**53))):
            whole = try_cast(cells, pa.int64())
            self.is_long = whole is not None
            return values if whole is None else whole
        return values

    def _standardise(self, cells: Cells) -> Cells:
        refuse(pc.and_not(cells.is_valid(), matches(cells, NUMBER)), "which is not a number")
        doubtful = matches(cells, EITHER_WAY)
        self.mark = self.mark or proven_mark(cells) or self._mark_from_context(cells, doubtful)
        mark = self.mark or "."
        refuse(
            pc.and_not(cells.is_valid(), matches(cells, WRITTEN_WITH[mark])),
            f"but its numbers are being read with a decimal {MARK_NAMES[mark]}. Write them all in one way",
        )
        grouped = pc.match_substring(cells, OTHER[mark]).fill_null(scalar(False))
        self._groups = self._groups or count(pc.and_not(grouped, doubtful)) > 0
        if not self._groups:
            refuse(grouped, _ambiguity(OTHER[mark]))
        bare = pc.replace_substring_regex(cells, f"[{OTHER[mark]}{SPACES}]", "")
        bare = pc.replace_substring_regex(bare, f"^[{MINUS}]", "-")
        self.is_plain = self.is_plain and bare.equals(cells)
        return pc.replace_substring(bare, ",", ".")

    def _mark_from_context(self, cells: Cells, doubtful: Cells) -> str | None:
        if not count(doubtful):
            return None
        used = {mark for mark in ".," if count(pc.match_substring(cells, mark))}
        mark = "," if "," in used else "."
        if len(used) == 1:
            others = self._marks_in_file()
            # Semicolons go with decimal commas, and 987 beside 1.234 is how such a spreadsheet groups thousands.
            european = self._delimiter == ";" or (self._delimiter != "," and count(matches(cells, r"-?\d{3}")) > 0)
            if mark in others or (mark == "." and not others and not european):
                return mark
        refuse(doubtful, _ambiguity(mark))
        return None


def _ambiguity(mark: str) -> str:
    return (
        f"which is ambiguous: the {MARK_NAMES[mark]} may group thousands or be the decimal mark. For thousands pass "
        f"{option('decimal', OTHER[mark])}, and for a decimal mark {option('decimal', mark)}"
    )
