"""Numbers as people write them: with either decimal mark, and with thousands grouped."""

from collections.abc import Callable

import polars as pl

from covary.data.kinds import EXACT_BELOW
from covary.files.cells import count, matches, refuse, try_cast
from covary.files.options import option

SPACES = " \xa0\u2009\u202f'\u2019"  # which group thousands beside either mark
MINUS = "\u2212\u2013"
SIGN = f"[-+{MINUS}]?"
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
EITHER_WAY = rf"{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}"
NOT_A_NUMBER = "which is not a number"


def _pattern(mark: str) -> str:
    indian = r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""
    grouped = rf"([1-9]\d{{0,2}}([{OTHER[mark]}{SPACES}]\d{{3}})+{indian})([{mark}]\d*)?"
    return rf"{SIGN}({grouped}|(\d+([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)"


WRITTEN_WITH = {mark: _pattern(mark) for mark in OTHER}
NUMBER = "|".join(WRITTEN_WITH.values())


def proven_mark(cells: pl.Series) -> str | None:
    """The decimal mark with which more of the cells are valid numbers, or None if they are all valid with both."""
    point, comma = (count(cells, WRITTEN_WITH[mark]) for mark in ".,")
    if point != comma:
        return "." if point > comma else ","
    return "." if count(cells, NUMBER) > point else None


class NumberReader:
    """Reads a column, chunk by chunk. The first cell that shows the decimal mark fixes it.

    1,234 is a thousand and more only where the column itself shows grouping, as in 1,234.5. It is a fraction where
    this column or another shows decimal commas. 1.234 is treated alike, but in the lack of any sign of decimal commas
    it is a fraction.
    """

    def __init__(self, mark: str | None, delimiter: str, marks_in_file: Callable[[], set[str]]) -> None:
        self.mark = mark
        self._has_grouping = mark is not None
        self._delimiter = delimiter
        self._marks_in_file = marks_in_file
        self._is_long = False  # whether the cells are whole numbers, some with more digits than a double

    def read(self, cells: pl.Series) -> pl.Series:
        """Doubles, or integers where doubles would lose digits."""
        values = None if self.mark == "," else try_cast(cells, pl.Float64)
        points = cells.str.contains(".", literal=True).sum() if values is not None and self.mark is None else 0
        if points and points > count(cells, EITHER_WAY):
            self.mark = "."
        elif values is None or points:
            cells = self._standardise(cells)
            values = cells.cast(pl.Float64)
        assert values is not None
        return self.exact(cells, values)

    def exact(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The cells as integers if these doubles have rounded them, or earlier ones would have."""
        is_long = self._is_long or (values.abs() >= EXACT_BELOW).any()
        whole = try_cast(cells, pl.Int64) if is_long else None
        self._is_long = whole is not None
        return values if whole is None else whole

    def _standardise(self, cells: pl.Series) -> pl.Series:
        refuse(cells.is_not_null() & ~matches(cells, NUMBER), NOT_A_NUMBER)
        doubtful = matches(cells, EITHER_WAY)
        self.mark = self.mark or proven_mark(cells) or self._mark_from_context(cells, doubtful)
        mark = self.mark or "."
        refuse(
            cells.is_not_null() & ~matches(cells, WRITTEN_WITH[mark]),
            f"but its numbers are being read with a decimal {MARK_NAMES[mark]}. Write them all in one way",
        )
        grouped = cells.str.contains(OTHER[mark], literal=True)
        self._has_grouping = self._has_grouping or (grouped & ~doubtful).any()
        if not self._has_grouping:
            refuse(grouped, _ambiguity(OTHER[mark]), "decimal")
        spellings = dict.fromkeys(OTHER[mark] + SPACES, "") | dict.fromkeys(MINUS, "-") | {mark: "."}
        return cells.str.replace_many(spellings)

    def _mark_from_context(self, cells: pl.Series, doubtful: pl.Series) -> str | None:
        if not doubtful.any():
            return None
        used = {mark for mark in ".," if cells.str.contains(mark, literal=True).any()}
        mark = "," if "," in used else "."
        if len(used) == 1:
            others = self._marks_in_file()
            # Semicolons go with decimal commas, and 987 beside 1.234 is how such a spreadsheet groups thousands.
            european = self._delimiter == ";" or (self._delimiter != "," and count(cells, r"-?\d{3}") > 0)
            if mark in others or (mark == "." and not others and not european):
                return mark
        refuse(doubtful, _ambiguity(mark), "decimal")
        return None


def _ambiguity(mark: str) -> str:
    return (
        f"which is ambiguous: the {MARK_NAMES[mark]} may group thousands or be the decimal mark. For thousands pass "
        f"{option('decimal', OTHER[mark])}, and for a decimal mark {option('decimal', mark)}"
    )
