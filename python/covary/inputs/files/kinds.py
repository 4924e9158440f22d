"""What a column of text cells holds: "number", "whole", "date", "truth" or "text"; or "" if it has no values."""

from collections.abc import Collection, Iterable

from covary.inputs.files.arrow import Cells, as_cells, pa, pc
from covary.inputs.files.cells import BadCell, are_only_words, count, is_among, matches, trim, try_cast
from covary.inputs.files.dates import DATE, are_dates
from covary.inputs.files.numbers import MINUS, NUMBER, NumberReader

TRUTH = "true|false"
SYMBOLS = rf"""[-+(<>=~≤≥±'"{MINUS}\p{{Sc}} ]*|(ca\.?|approx\.?|about|usd|eur|gbp|chf|kr\.?|rs\.?|\pL\pL?\p{{Sc}}) ?"""
MARKED_NUMBER = rf"({SYMBOLS})[.,]?\pN[\pN.,' ]*(\PN.{{0,11}})?"  # with a limit, a currency, brackets or a unit
CODE = r"\d+[-/:_]\d.*|\d+(st|nd|rd|th)\b.*|\d+\pL+\d\d.*"  # such as 18-25, 2nd or 3b07
LABEL_LIKE_DATE = r"\d\d?[-.]\d\d?[-.]\d\d|.*\.\d{7}.*"  # a code such as 1.2.10, or a time that would lose digits
FEW_LEVELS = 10
FEW_UNITS = 3


def kind_of_cells(values: Cells) -> str:
    """A column that is largely of one kind has that kind, so that its other cells are errors and not levels."""
    if not len(values):
        return ""
    distinct = pc.unique(values)
    if are_only_words(distinct):
        return "truth" if count(is_among(pc.utf8_lower(distinct), TRUTH.split("|"))) == len(distinct) else "text"
    if try_cast(distinct, pa.float64()) is not None:
        return "number"
    if 2 * count(matches(values, DATE)) > len(values):
        return "date"
    is_bare = matches(distinct, NUMBER)
    numbers = count(pc.or_(is_bare, pc.and_not(matches(distinct, MARKED_NUMBER), matches(distinct, CODE))))
    if count(is_bare):
        return "number" if 2 * numbers >= len(distinct) or 2 * count(matches(values, NUMBER)) > len(values) else "text"
    # With no bare number, 10mg and 20mg are levels, but $12.50, $3.99 and many more like them are measurements.
    if 2 * numbers > len(distinct) and numbers > min(FEW_LEVELS, len(values) // 2):
        units = pc.unique(pc.replace_substring_regex(distinct, rf"[-+\pN.,' {MINUS}]+", ""))
        return "number" if len(units) <= FEW_UNITS else "text"
    return "text"


def kind_of_labels(
    stretches: Iterable[tuple[Cells, Cells | None]], missing: Collection[str], numbers: NumberReader
) -> str:
    """Labels are numbers or dates only if every one is, and no digit or leading zero is lost."""
    seen: list[Cells] = []
    has_dates = False
    for cells, stored in stretches:
        distinct = trim(pc.unique(cells if stored is None else cells.filter(stored.is_null())))
        distinct = distinct.filter(pc.invert(is_among(distinct, missing)))
        if count(pc.and_not(matches(distinct, DATE), matches(distinct, LABEL_LIKE_DATE))) == len(distinct) > 0:
            has_dates = True
        elif count(matches(distinct, f"{NUMBER}|{TRUTH}")) < len(distinct) or count(matches(distinct, r"-?0\d.*|\+.*")):
            return "text"
        seen = [pc.unique(pa.concat_arrays(seen)), distinct] if len(seen) > 16 else [*seen, distinct]
        if stored is not None and stored.null_count < len(stored):
            if count(matches(cells, r"\d{16,}|.*e\+\d+")):
                return "text"
            seen.append(as_cells(["0.0" if try_cast(stored, pa.int64()) is None else "0"]))  # stands for them all
    if not len(labels := pc.unique(pa.chunked_array(seen, pa.string()))):
        return ""
    if has_dates:
        return "date" if count(matches(labels, DATE)) == len(labels) and are_dates(labels) else "text"
    if truths := count(matches(labels, TRUTH)):
        return "truth" if truths == len(labels) else "text"
    if try_cast(labels, pa.int64()) is not None:
        return "whole"
    try:
        values = numbers.read(labels)
    except BadCell:
        return "text"
    merge = len(pc.unique(values)) < len(pc.unique(pc.replace_substring_regex(labels, r"[.,]0*$", "")))
    return "text" if merge or count(matches(labels, r"-?\d{16,}")) else "number"
