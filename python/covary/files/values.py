"""From a column of text cells to numbers, dates, truth values or levels."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import polars as pl

from covary.files.cells import BadCell, as_cells, blank_out, matches, on_distinct, refuse, trim, try_cast
from covary.files.dates import DateReader
from covary.files.formulas import UNCALCULATED
from covary.files.kinds import TRUTH, kind_of_cells
from covary.files.numbers import NOT_A_NUMBER, NUMBER, NumberReader
from covary.files.options import Options, option

MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", ".", "?", "")
DASHES = ("-", "--", "\u2013", "\u2014")
# These could name a category, as Na and None can, so they are missing only among numbers, dates and truth values.
MISSING_VALUES = ("na", "n.a.", "n.a", "-nan", "none", "nil", "missing", "(null)", "#nv", "---", "..", "...")
ROUNDED_ID = r"\d[.,]\d{4,5}e\+(1[1-9]|2\d)"
SPREADSHEET_ERROR = r"#(div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|#+)|err:\d+"
DITTO = "\"|''|-\"-|[\u3003\u2033\u201d\u201c\u201e]"


class MissingWords(NamedTuple):
    """The spellings of a missing value."""

    anywhere: set[str]
    among_values: set[str]  # in lower case, for columns of numbers, dates and truth values


def missing_words(file: Options) -> MissingWords:
    anywhere = {*MISSING, *DASHES, *file.missing_values} - set(file.not_missing) | {""}
    among_values = {word.lower() for word in (*anywhere, *MISSING_VALUES)} - set(map(str.lower, file.not_missing))
    return MissingWords(anywhere, among_values | {""})


class ColumnReader:
    """Reads one column of one file, chunk by chunk. The first chunk that has values decides its kind."""

    def __init__(
        self, name: str, file: Options, numbers: NumberReader, whole_column: Callable[[], Iterable[pl.Series]]
    ) -> None:
        self.name = name
        self.numbers = numbers
        self.kind = ""
        self.is_label = False
        self.missing, self._missing_values = missing_words(file)
        self.usual_missing = ""  # the spelling that was last met among its values
        self._file = file
        self._dates = DateReader(file.date_order, lambda: map(self.present, whole_column()))
        self._words = 0  # the most distinct words in a chunk
        self._began_whole = False
        self._signs: set[str] = set()

    def present(self, cells: pl.Series) -> pl.Series:
        """Trimmed cells, with null for any spelling of a missing value."""
        bare = None if self._file.missing_values else try_cast(cells, pl.Float64)
        if bare is not None and not bare.is_nan().any():
            return cells
        cells = trim(cells)
        is_missing = cells.str.to_lowercase().is_in(list(self._missing_values))
        if len(spelled := cells.filter(is_missing & (cells != ""))):
            self.usual_missing = spelled[0]
        return blank_out(cells, is_missing)

    def is_numeric(self, cells: pl.Series) -> bool:
        """Dates count if they can be read. Numbers always do, so that a stray cell among them is an error."""
        present = self.present(cells.filter(cells != UNCALCULATED))
        if (kind := self.kind or kind_of_cells(present.drop_nulls())) != "date":
            return kind not in ("text", "clock")
        try:
            self._dates.read(present, "")
        except BadCell:
            return False
        return True

    def parsed_type(self) -> type[pl.DataType]:
        """What the parser of a text file may make of the next cells, before `read` sees them."""
        if self.kind == "whole" or (self.kind == "number" and not self.is_label and self.numbers.mark is None):
            return pl.Int64
        return pl.Float64 if self.kind == "number" and not self.is_label else pl.String

    def read(self, cells: pl.Series, stored: pl.Series | None = None) -> Any:
        """Doubles come as a NumPy array, and the rest in Arrow's. `stored` has the numbers that a workbook holds as
        such, whose text needs no interpreting."""
        values = self._interpret(cells, stored) if cells.dtype == pl.String else cells
        if self.kind == "number" and cells.dtype == pl.Int64:
            values = self.numbers.exact(cells, cells.cast(pl.Float64))
        if self._file.missing_values and values.dtype.is_numeric():
            codes = as_cells(self._file.missing_values).str.replace(self.numbers.mark or ".", ".", literal=True)
            values = blank_out(values, values.cast(pl.Float64).is_in(codes.cast(pl.Float64, strict=False).to_list()))
        if self.kind == "whole":
            values = values.cast(pl.Int64)
        if values.dtype != pl.Float64:
            return values.to_arrow()
        self._began_whole |= self.numbers.mark is None
        return values.to_numpy() + 0.0 if self._began_whole else values.to_numpy()  # -0 is 0 if parsed as an integer

    def _interpret(self, cells: pl.Series, stored: pl.Series | None) -> pl.Series:
        if stored is not None:
            refuse(
                cells == UNCALCULATED,
                "a formula that was saved without its value. Open the workbook in a spreadsheet program, recalculate "
                "it and save it",
            )
        if self.kind == "text":
            return on_distinct(cells, self._levels)
        present = self.present(cells)
        self.kind = self.kind or kind_of_cells(present.drop_nulls())
        if self.kind == "text":
            return on_distinct(cells, self._levels)
        if self.kind == "date":
            return self._dates.read(present, self._as_categories())
        if self.kind == "clock":
            why = "which is a time with no date. Convert the column to a number of hours, minutes or seconds"
            refuse(present.is_not_null(), f"{why}. {self._as_categories()}")
        if self.kind == "truth":
            refuse(present.is_not_null() & ~matches(present, TRUTH), f"among TRUE and FALSE. {self._ways_out()}")
            return present.str.to_lowercase() == "true"
        return self._numbers(present, stored) if self.kind else pl.Series(dtype=pl.Null).clear(len(cells))

    def _numbers(self, present: pl.Series, stored: pl.Series | None) -> pl.Series:
        if self.is_label and self.kind == "number" and stored is None:
            refuse(
                matches(present, ROUNDED_ID),
                "which looks like a long ID that a spreadsheet has rounded. Export the column again as text or, to use "
                f"it as it is, pass {option('text_columns', [self.name])}",
                "text_columns",
            )
        try:
            values = self.numbers.read(present if stored is None else blank_out(present, stored.is_not_null()))
        except BadCell as error:
            if error.why is NOT_A_NUMBER:
                error.why += f". {self._ways_out(present[error.row])}"
            raise
        return values if stored is None or not stored.count() else stored.fill_null(values.cast(pl.Float64))

    def _levels(self, entries: pl.Series) -> pl.Series:
        entries = trim(entries).str.normalize("NFC")
        if "-" in self.missing:
            signs = {sign for sign in "+-" if (entries == sign).any()}
            if "+" in signs and "-" not in self._signs:
                self.missing -= set(DASHES)  # beside "+", a dash is a negative result
            elif "+" in signs:
                refuse(
                    entries == "+",
                    f"so the earlier '-' may not be missing. Pass {option('not_missing', ['-'])}",
                    "not_missing",
                )
            self._signs |= signs
        entries = blank_out(entries, entries.is_in(list(self.missing)))
        if self.name in self._file.text_columns:
            return entries
        refuse(matches(entries, SPREADSHEET_ERROR), f"which is a spreadsheet's error. {self._ways_out()}")
        refuse(matches(entries, DITTO), f"which looks like a ditto mark. {self._ways_out()}")
        if not self.is_label:
            is_number = matches(entries, NUMBER)
            self._words = max(self._words, entries.count() - int(is_number.sum()))
            if is_number.sum() > self._words:
                refuse(is_number, f"with more numbers, but the rows before hold only words. {self._ways_out()}")
        return entries

    def _ways_out(self, cell: str | None = None) -> str:
        missing = f"If it means a missing value, pass {option('missing_values', [cell])}. " if cell else ""
        return f"Correct the cell. {missing}{self._as_categories()}"

    def _as_categories(self) -> str:
        return f"If the column holds categories, pass {option('text_columns', [self.name])}"
