"""What a column of text cells holds: numbers, dates, truth values or words."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from covary.inputs.files.cells import (
    BadCell,
    Cells,
    blank_out,
    count,
    is_among,
    matches,
    on_distinct,
    refuse,
    trim,
    try_cast,
)
from covary.inputs.files.dates import DATE, DateReader
from covary.inputs.files.numbers import MINUS, NUMBER, NumberReader
from covary.inputs.files.options import File, option

MISSING = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "#NA",
    "<NA>",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "\\N",
    ".",
    "?",
    "-",
    "--",
    "\u2013",
    "\u2014",
)
# These could name a category, as Na and None can, so they are missing only among numbers, dates and truth values.
MISSING_VALUES = ("na", "n.a.", "n.a", "-nan", "none", "nil", "missing", "(null)", "#nv", "---", "..", "...")
SPREADSHEET_ERROR = r"#(div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|#+)|err:\d+"
TRUTH = {"true": True, "false": False}
# A number with a limit, a currency, brackets or a unit.
MARKED_NUMBER = (
    rf"([-+(<>=~≤≥±{MINUS}\p{{Sc}} ]*|(ca\.?|approx\.?|about|usd|eur|gbp|chf) ?)[.,]?\d[\d.,' ]*([^\d].{{0,11}})?"
)
CODE = r"\d+[-/:_]\d.*|\d+(st|nd|rd|th)\b.*|\d+\pL+\d\d.*"
FEW_LEVELS = 10


class ColumnReader:
    """Reads one column of one file, stretch by stretch. The first stretch that has values decides its kind."""

    def __init__(
        self, name: str, file: File, numbers: NumberReader, whole_column: Callable[[], Iterable[Cells]]
    ) -> None:
        self.name, self.numbers, self.kind = name, numbers, ""
        self._dates = DateReader(file.date_order, lambda: map(self.present, whole_column()))
        self.missing = {"", *file.missing_values, *MISSING} - set(file.not_missing)
        self._missing_values = {word.lower() for word in (*self.missing, *MISSING_VALUES)} - {
            word.lower() for word in file.not_missing
        }
        self._codes = []
        for word in file.missing_values:
            with suppress(ValueError):
                self._codes.append(float(word.replace(",", ".")))
        self._words = 0  # the most distinct words in a stretch
        self._signs: set[str] = set()
        self.is_label = False

    def present(self, cells: Cells) -> Cells:
        """Trimmed cells, with null for any spelling of a missing value."""
        cells = trim(cells)
        return blank_out(cells, is_among(pc.utf8_lower(cells), self._missing_values))

    def read(self, cells: Cells, stored: Cells | None = None) -> Cells:
        """`stored` has the numbers that a workbook holds as such, whose text needs no interpreting."""
        if self.kind == "text":
            return self._read_text(cells)
        present = self.present(cells)
        self.kind = self.kind or self._judge(present)
        if not self.kind:
            return pa.nulls(len(cells))
        if self.kind == "text":
            return self._read_text(cells)
        if self.kind == "date":
            return self._dates.read(present)
        if self.kind == "truth":
            lower = pc.utf8_lower(present)
            refuse(pc.and_not(present.is_valid(), is_among(lower, TRUTH)), f"among TRUE and FALSE. {self._ways_out()}")
            return pc.equal(lower, "true")
        try:
            values = self.numbers.read(present if stored is None else blank_out(present, stored.is_valid()))
        except BadCell as error:
            if error.why == "which is not a number":
                error.why += f". {self._ways_out(present[error.row].as_py())}"
            raise
        if stored is not None and stored.null_count < len(stored):
            values, self.numbers.is_long = pc.coalesce(stored, values.cast(pa.float64(), safe=False)), False
        return self.finish(values)

    def finish(self, values: Cells) -> Cells:
        """Numbers without the codes for missing, and whole if they are labels that allow it."""
        if self._codes:
            values = blank_out(values, pc.is_in(values.cast(pa.float64(), safe=False), pa.array(self._codes)))
        if self.kind == "whole":
            return values.cast(pa.int64())
        return values if self.numbers.is_long else values.cast(pa.float64(), safe=False)

    def _judge(self, present: Cells) -> str:
        if not len(values := present.drop_null()):
            return ""
        if try_cast(values, pa.float64()) is not None:
            return "number"
        distinct = pc.unique(values)
        if count(is_among(pc.utf8_lower(distinct), TRUTH)) == len(distinct):
            return "truth"
        if 2 * count(matches(values, DATE)) > len(values):
            return "date"
        plain, marked, words = _tally(distinct)
        if plain:
            return "number" if plain + marked >= words or 2 * count(matches(values, NUMBER)) > len(values) else "text"
        # With no bare number, 10mg and 20mg are levels, but $12.50, $3.99 and many more like them are measurements.
        if marked > words and marked > min(FEW_LEVELS, len(values) // 2):
            units = pc.unique(pc.replace_substring_regex(distinct, rf"[-+\d.,' {MINUS}]+", ""))
            return "number" if len(units) <= 3 else "text"
        return "text"

    def _read_text(self, cells: Cells) -> Cells:
        entries, codes = on_distinct(cells, lambda distinct: self._levels(distinct).dictionary_encode())
        return pa.DictionaryArray.from_arrays(entries.indices.take(codes), entries.dictionary, safe=False)

    def _levels(self, entries: Cells) -> Cells:
        entries = trim(entries)
        if not pc.all(pc.string_is_ascii(entries), min_count=0).as_py():
            entries = pc.utf8_normalize(entries, "NFC")
        if "-" in self.missing:
            signs = {sign for sign in "+-" if count(pc.equal(entries, sign))}
            if "+" in signs and "-" not in self._signs:
                self.missing -= {"-", "--", "\u2013"}  # the results of a test
            elif "+" in signs:
                refuse(
                    pc.equal(entries, "+"),
                    f"so the earlier '-' may not be missing. Pass {option('not_missing', ['-'])}",
                )
            self._signs |= signs
        entries = blank_out(entries, is_among(entries, self.missing))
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

    def label_kind(self, stretches: Iterable[tuple[Cells, Cells | None]]) -> str:
        """Labels are numbers only if every one is, and no digit or leading zero is lost. Empty if there are none."""
        seen: list[Any] = []
        for cells, stored in stretches:
            distinct = pc.unique(cells if stored is None else blank_out(cells, stored.is_valid()))
            distinct = pc.unique(blank_out(distinct := trim(distinct), is_among(distinct, self.missing))).drop_null()
            if count(matches(distinct, rf"({NUMBER}|true|false)")) < len(distinct) or count(
                matches(distinct, r"[-+]?0\d.*|\+.*")
            ):
                return "text"
            seen.append(distinct)
            if len(seen) > 16:
                seen = [pc.unique(pa.concat_arrays(seen))]
            if stored is not None and stored.null_count < len(stored):
                if count(pc.greater_equal(pc.abs(stored), 2.0**53)) or count(matches(distinct, r"\d{16,}")):
                    return "text"
                seen.append(pa.array(["0.0" if try_cast(stored, pa.int64()) is None else "0"]))  # stands for them
        if not len(labels := pc.unique(pa.chunked_array(seen, pa.string()))):
            return ""
        if truths := count(matches(labels, "true|false")):
            return "truth" if truths == len(labels) else "text"
        try:
            values = self.numbers.read(labels)
        except BadCell:
            return "text"
        if len(pc.unique(values)) < len(pc.unique(pc.replace_substring_regex(labels, r"[.,]0*$", ""))):
            return "text"
        if try_cast(labels, pa.int64()) is not None:
            return "whole"
        return "text" if count(matches(labels, r"-?\d{16,}")) else "number"


def _tally(distinct: Cells) -> tuple[int, int, int]:
    """How many are bare numbers, numbers with something attached, and other words."""
    plain = matches(distinct, NUMBER)
    marked = count(pc.and_not(pc.and_not(matches(distinct, MARKED_NUMBER), plain), matches(distinct, CODE)))
    return count(plain), marked, len(distinct) - count(plain) - marked
