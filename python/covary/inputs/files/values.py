"""From a column of text cells to numbers, dates, truth values or levels."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from covary.inputs.files.arrow import Cells, as_arrow, as_cells, as_floats, pa, pc
from covary.inputs.files.cells import (
    BadCell,
    are_only_words,
    blank_out,
    count,
    equals,
    is_among,
    matches,
    on_distinct,
    refuse,
    trim,
    try_cast,
)
from covary.inputs.files.dates import DateReader
from covary.inputs.files.kinds import TRUTH, kind_of_cells
from covary.inputs.files.numbers import NUMBER, NumberReader, Plain, number_or_nan
from covary.inputs.files.options import File, option
from covary.inputs.kinds import is_all_nan

MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", ".", "?", "")
DASHES = ("-", "--", "\u2013", "\u2014")
# These could name a category, as Na and None can, so they are missing only among numbers, dates and truth values.
MISSING_VALUES = ("na", "n.a.", "n.a", "-nan", "none", "nil", "missing", "(null)", "#nv", "---", "..", "...")
ROUNDED_ID = r"\d[.,]\d{4,5}e\+(1[1-9]|2\d)"
SPREADSHEET_ERROR = r"#(div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|#+)|err:\d+"


@lru_cache(maxsize=16)
def missing_words(further: tuple[str, ...], real: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """Those of any column; and in lower case, those among numbers, dates and truth values."""
    anywhere = frozenset({*MISSING, *DASHES, *further} - set(real) | {""})
    return anywhere, frozenset(map(str.lower, (*anywhere, *MISSING_VALUES))) - (set(map(str.lower, real)) - {""})


class ColumnReader:
    """Reads one column of one file, stretch by stretch. The first stretch that has values decides its kind."""

    def __init__(
        self, name: str, file: File, numbers: NumberReader, whole_column: Callable[[], Iterable[Cells]]
    ) -> None:
        self.name, self.numbers, self.kind = name, numbers, ""
        self._dates = DateReader(file.date_order, lambda: map(self.present, whole_column()))
        self.missing, self._missing_values = missing_words(tuple(file.missing_values), tuple(file.not_missing))
        self._missing_codes = file.missing_values
        self._words = 0  # the most distinct words in a stretch
        self._signs: set[str] = set()
        self.is_label = False

    def present(self, cells: Cells) -> Cells:
        """Trimmed cells, with null for any spelling of a missing value."""
        cells = trim(cells)
        return blank_out(cells, is_among(pc.utf8_lower(cells), self._missing_values))

    @property
    def takes_plain(self) -> bool:
        is_numeric = self.kind == "whole" or (self.kind in ("", "number") and not self.is_label)
        return is_numeric and self.numbers.is_plain and not self.numbers.is_long

    def read_plain(self, plain: Plain) -> Any:
        """What `read` would give, or None if that needs the text."""
        if not (self.takes_plain and (self.kind or not is_all_nan(plain.values)) and self.numbers.accepts(plain)):
            return None
        self.kind = self.kind or "number"
        values = self._without_codes(plain.values)
        return as_arrow(values).cast(pa.int64()) if self.kind == "whole" else values

    def read(self, cells: Cells, stored: Cells | None = None) -> Any:
        """Doubles come as a NumPy array, and the rest in Arrow's. `stored` has the numbers that a workbook holds as
        such, whose text needs no interpreting."""
        if self.kind == "text":
            return self._read_text(cells)
        if self.numbers.is_long and not self._missing_codes and (whole := try_cast(cells, pa.int64())) is not None:
            return whole
        present = self.present(cells)
        self.kind = self.kind or kind_of_cells(present.drop_null())
        if not self.kind:
            return pa.nulls(len(cells))
        if self.kind == "text":
            return self._read_text(cells)
        if self.kind == "date":
            return self._dates.read(present)
        if self.kind == "truth":
            refuse(pc.and_not(present.is_valid(), matches(present, TRUTH)), f"among TRUE and FALSE. {self._ways_out()}")
            return equals(pc.utf8_lower(present), "true")
        if self.is_label and self.kind == "number" and stored is None:
            why = "which looks like a long ID that a spreadsheet has rounded. Export the column again as text"
            refuse(
                matches(present, ROUNDED_ID),
                f"{why} or, to use it as it is, pass {option('text_columns', [self.name])}",
            )
        try:
            values = self.numbers.read(present if stored is None else blank_out(present, stored.is_valid()))
        except BadCell as error:
            if error.why == "which is not a number":
                error.why += f". {self._ways_out(present[error.row].as_py())}"
            raise
        if stored is not None and stored.null_count < len(stored):
            values, self.numbers.is_long = pc.coalesce(stored, values.cast(pa.float64(), safe=False)), False
        floats = self._without_codes(as_floats(values))
        if self.kind == "whole" or self.numbers.is_long:
            return blank_out(values, as_arrow(np.isnan(floats))).cast(pa.int64())
        return floats

    def _without_codes(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        codes = [number_or_nan(word, self.numbers.mark or ".") for word in self._missing_codes]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def _read_text(self, cells: Cells) -> Cells:
        entries, codes = on_distinct(cells, lambda distinct: self._levels(distinct).dictionary_encode())
        return pa.DictionaryArray.from_arrays(entries.indices.take(codes), entries.dictionary, safe=False)

    def _levels(self, entries: Cells) -> Cells:
        entries = trim(entries)
        if not pc.all(pc.string_is_ascii(entries), min_count=0).as_py():
            # Not utf8_normalize, whose NFC takes accents apart in pyarrow 25.
            entries = as_cells(normalize("NFC", entry) for entry in entries.to_pylist())
        if "-" in self.missing:
            signs = {sign for sign in "+-" if count(equals(entries, sign))}
            if "+" in signs and "-" not in self._signs:
                self.missing -= set(DASHES)  # the results of a test
            elif "+" in signs:
                refuse(
                    equals(entries, "+"), f"so the earlier '-' may not be missing. Pass {option('not_missing', ['-'])}"
                )
            self._signs |= signs
        entries = blank_out(entries, is_among(entries, self.missing))
        if are_only_words(entries):
            self._words = max(self._words, len(entries) - entries.null_count)
            return entries
        refuse(matches(entries, SPREADSHEET_ERROR), f"which is a spreadsheet's error. {self._ways_out()}")
        if not self.is_label:
            numbers = matches(entries, NUMBER)
            self._words = max(self._words, len(entries) - entries.null_count - count(numbers))
            if count(numbers) > self._words:
                refuse(numbers, f"with more numbers, but the rows before hold only words. {self._ways_out()}")
        return entries

    def _ways_out(self, cell: str | None = None) -> str:
        missing = f"If it means a missing value, pass {option('missing_values', [cell])}. " if cell else ""
        return f"Correct the cell. {missing}If the column holds categories, pass {option('text_columns', [self.name])}"
