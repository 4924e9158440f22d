"""What a column of cells holds: "number", "whole", "date", "clock", "truth" or "text"; or "" if it has no values."""

from collections.abc import Collection, Iterable

import polars as pl

from covary.files.cells import BadCell, as_cells, count, matches, trim, try_cast
from covary.files.dates import CLOCK, DATE, LIKE_DATE, are_dates
from covary.files.numbers import MINUS, NUMBER, NumberReader

TRUTH = "true|false"
SYMBOLS = rf"""[-+(<>=~≤≥±'"{MINUS}\p{{Sc}} ]*|(ca\.?|approx\.?|about|usd|eur|gbp|chf|kr\.?|rs\.?|\pL\pL?\p{{Sc}}) ?"""
MARKED_NUMBER = rf"({SYMBOLS})[.,]?\pN[\pN.,' ]*(\PN.{{0,11}})?"  # with a limit, a currency, brackets or a unit
CODE = r"\d+[-/:_]\d.*|\d+(st|nd|rd|th)\b.*|\d+\pL+\d\d.*"  # such as 18-25, 2nd or 3b07
RATIO = r"\d+:(\d|[6-9]\d|\d{3,})"  # such as 1:80, which shows that 1:40 beside it is no time
ZONED_CLOCK = rf"{CLOCK} ?(z|[a-z]{{2,4}}t|utc|[-+]\d\d(:?00|:?30)?)?"
CLOCK_RANGE = r"\d+:\d\d ?- ?\d+:\d\d"
LABEL_LIKE_DATE = r"\d\d?[-.]\d\d?[-.]\d\d|.*\.\d{7}.*"  # a code such as 1.2.10, or a time that would lose digits
FEW_LEVELS = 10
FEW_UNITS = 3


def kind_of_cells(values: pl.Series) -> str:
    """A column that is largely of one kind has that kind, so that its other cells are errors and not levels."""
    if not len(values):
        return ""
    if try_cast(values, pl.Float64) is not None:
        return "number"
    distinct = values.unique()
    if count(distinct, TRUTH) == len(distinct):
        return "truth"
    if 2 * count(values, LIKE_DATE) > len(values):
        return "date"
    if 2 * count(values, ZONED_CLOCK) > len(values) and not count(distinct, f"{RATIO}|{CLOCK_RANGE}"):
        return "clock"
    is_bare = matches(distinct, NUMBER)
    numbers = (is_bare | (matches(distinct, MARKED_NUMBER) & ~matches(distinct, CODE))).sum()
    if is_bare.any():
        return "number" if 2 * numbers >= len(distinct) or 2 * count(values, NUMBER) > len(values) else "text"
    # With no bare number, 10mg and 20mg are levels, but $12.50, $3.99 and many more like them are measurements.
    if 2 * numbers > len(distinct) and numbers > min(FEW_LEVELS, len(values) // 2):
        units = distinct.str.replace_all(rf"[-+\pN.,' {MINUS}]+", "")
        return "number" if units.n_unique() <= FEW_UNITS else "text"
    return "text"


def kind_of_labels(
    chunks: Iterable[tuple[pl.Series, pl.Series | None]], missing: Collection[str], numbers: NumberReader
) -> str:
    """Labels are numbers or dates only if every one is, and no digit or leading zero is lost."""
    seen = as_cells([])
    held = 0  # the length of `seen` when its repeats were last removed
    has_dates = False
    for cells, stored in chunks:
        distinct = trim((cells if stored is None else cells.filter(stored.is_null())).unique())
        distinct = distinct.filter(~distinct.is_in(list(missing)))
        if len(distinct) and (matches(distinct, DATE) & ~matches(distinct, LABEL_LIKE_DATE)).all():
            has_dates = True
        elif count(distinct, f"{NUMBER}|{TRUTH}") < len(distinct) or count(distinct, r"-?0\d.*|\+.*"):
            return "text"
        if stored is not None and stored.count():
            if count(cells, r"\d{16,}|.*e\+?\d+"):
                return "text"
            seen.append(as_cells(["0" if (stored == stored.floor()).all() else "0.0"]))  # one label for them all
        if len(seen.append(distinct)) > 2 * held:
            seen = seen.unique()
            held = len(seen)
    if not len(labels := seen.unique()):
        return ""
    if has_dates:
        return "date" if are_dates(labels) else "text"
    if truths := count(labels, TRUTH):
        return "truth" if truths == len(labels) else "text"
    if try_cast(labels, pl.Int64) is not None:
        return "whole"
    try:
        values = numbers.read(labels)
    except BadCell:
        return "text"
    would_merge = values.n_unique() < labels.str.replace(r"[.,]0*$", "").n_unique()
    return "text" if would_merge or count(labels, r"-?\d{16,}") else "number"
