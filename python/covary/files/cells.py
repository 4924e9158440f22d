"""Tests on columns of text, and the error that points at a cell."""

from collections.abc import Callable, Iterable

import polars as pl

BLANKS = " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"


class BadCell(Exception):
    """`why` is a clause that completes the message "`x` holds 'cell' in line 3 of file, ..."."""

    def __init__(self, row: int, why: str, option: str | None = None) -> None:
        self.row = row
        self.why = why
        self.option = option  # of `File`, where the cell is ambiguous and that would settle it


def as_cells(words: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(words), dtype=pl.String)


def matches(cells: pl.Series, pattern: str) -> pl.Series:
    """Whether the whole cell matches, in any letter case. A null does not, and digits are only those of ASCII."""
    return cells.str.contains(f"(?i)^(?:{pattern})$".replace(r"\d", "[0-9]")).fill_null(False)


def count(cells: pl.Series, pattern: str) -> int:
    return int(matches(cells, pattern).sum())


def refuse(mask: pl.Series, why: str, option: str | None = None) -> None:
    """Raises for the first cell of the mask that is true, if any is."""
    if mask.any():
        raise BadCell(mask.arg_true()[0], why, option)


def on_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Converts each distinct cell once."""
    distinct = cells.unique(maintain_order=True)
    try:
        converted = convert(distinct)
    except BadCell as error:
        raise BadCell((cells == distinct[error.row]).arg_true()[0], error.why, error.option) from None
    if converted.equals(distinct, check_dtypes=True):
        return cells
    return cells.replace_strict(distinct, converted, return_dtype=converted.dtype)


def blank_out(values: pl.Series, mask: pl.Series) -> pl.Series:
    return values.set(mask.fill_null(False), None) if mask.any() else values


def trim(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars(BLANKS)


def try_cast(cells: pl.Series, kind: type[pl.DataType]) -> pl.Series | None:
    values = cells.cast(kind, strict=False)
    return values if values.null_count() == cells.null_count() else None
