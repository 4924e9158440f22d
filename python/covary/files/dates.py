"""Dates as people write them. A cell is cut into its day, time and zone, and polars parses each."""

from collections.abc import Callable, Iterable

import polars as pl

from covary.files.cells import BadCell, count, matches, on_distinct, refuse
from covary.files.options import option

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
IN_DIGITS = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
IN_WORDS = rf"(?:(?:\d{{4}}|\d\d?)[-/. ] ?{MONTH}|{MONTH}[-/. ] ?\d\d?)[-/., ] ?(?:\d\d){{1,2}}"
CLOCK = r"\d+:[0-5]\d(?::\d\d)?(?:[.,]\d+)? ?(?:[ap]m)?"
DATE = rf"(?P<day>{IN_DIGITS}|{IN_WORDS})(?:,?[ t]+(?P<time>{CLOCK}) ?(?P<zone>.*))?"
LIKE_DATE = rf"{DATE}|.*\d{{4}}.*\d:\d\d:\d\d.*|.*\d:\d\d:\d\d.*\d{{4}}"  # also those that cannot be read
ZONE = r"(z|utc|gmt)?|(utc|gmt)?[-+]\d\d(:?\d\d)?"
SWAPPABLE = r"\d{4}-\d\d-(0\d|1[012])([ t].*)?"
ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
DAY_FORMATS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d", "%y %b %d"]}
NAMED_MONTH_FORMATS = ["%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y"]
TIME_FORMATS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"]
ISO_FORMATS = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d", "%+"]
SAMPLE_ROWS = 20
FIRST_UNCLEAR_YEAR = 2040  # from here on, a year of two digits could as well be in the 1900s
STAMP = pl.Datetime("us", "UTC")


class DateReader:
    """Reads a column in the one order of day, month and year that all its dates allow."""

    def __init__(self, order: str | None, whole_column: Callable[[], Iterable[pl.Series]]) -> None:
        self._order = order
        self._whole_column = whole_column

    def read(self, cells: pl.Series, ways_out: str) -> pl.Series:
        if (stamps := _from_iso(cells)) is not None:
            return stamps
        return on_distinct(cells, lambda distinct: self._read_any(distinct, ways_out))

    def _read_any(self, cells: pl.Series, ways_out: str) -> pl.Series:
        refuse(cells.is_not_null() & ~matches(cells, DATE), f"which is not a date such as 2024-01-31 09:30. {ways_out}")
        refuse(
            cells.is_not_null() & ~matches(_parts(cells)["zone"].fill_null(""), ZONE),
            f"whose time zone is not UTC or an offset. Write it as one, such as -05:00, or delete it. {ways_out}",
        )
        if self._order is None and count(cells, SWAPPABLE) == count(cells, r"\d{4}-.*") > 0:
            refuse(
                matches(cells, r"\d\d?[-/.]\d\d?[-/.].*"),
                "as text, while every date with a day up to 12 was converted. A spreadsheet that does this has swapped "
                "their days and months. Import the original again with the right order",
            )
        self._order = self._order or self._find_order(cells)
        stamps = _stamps(cells, self._order or "dmy")
        order = f" with the {ORDERS[self._order]} first" if self._order else ""
        refuse(cells.is_not_null() & stamps.is_null(), f"which is not a date{order}")
        has_short_year = ~matches(_parts(cells)["day"], r".*\d{4}.*")
        refuse(
            has_short_year & (stamps.dt.year() >= FIRST_UNCLEAR_YEAR),
            "whose century is unclear. Write the years with four digits",
        )
        return stamps

    def _find_order(self, cells: pl.Series) -> str | None:
        """The order of day, month and year that fits the most cells, or None while it makes no difference."""
        possible = list(ORDERS) if count(cells, r"\d\d[-/.]\d\d?[-/.]\d\d\b.*") else ["dmy", "mdy"]
        readings = {order: _stamps(cells, order) for order in possible}
        valid_rows = {order: _valid_rows(cells, stamps) for order, stamps in readings.items()}
        valid = max(valid_rows.values())
        orders = [order for order in possible if valid_rows[order] == valid]
        if len(orders) == 1:
            return orders[0]
        differs = pl.select(pl.any_horizontal(readings[order] != readings[orders[0]] for order in orders)).to_series()
        if not differs.head(valid).any():
            return None
        for chunk in self._whole_column() if valid == len(cells) else ():
            orders = [order for order in orders if _fits(chunk.unique(), order)] or orders
            if len(orders) == 1:
                return orders[0]
        ways = ", and ".join(f"for the {ORDERS[order]} first {option('date_order', order)}" for order in orders)
        why = f"which is ambiguous: no date in the column shows the order of its parts. Pass {ways}"
        raise BadCell(differs.arg_true()[0], why, "date_order")


def are_dates(cells: pl.Series) -> bool:
    """Whether some order of day, month and year makes every one a real date."""
    return any(_fits(cells, order) for order in ORDERS)


def _fits(cells: pl.Series, order: str) -> bool:
    return _stamps(cells, order).null_count() == cells.null_count()


def _valid_rows(cells: pl.Series, stamps: pl.Series) -> int:
    """How many cells from the start are real dates."""
    failed = (cells.is_not_null() & stamps.is_null()).arg_true()
    return int(failed[0]) if len(failed) else len(cells)


def _from_iso(cells: pl.Series) -> pl.Series | None:
    """The quick way, for dates as programs write them. polars would take the 1 of 1-02-24 for a year."""
    stamps = pl.Series(dtype=STAMP).clear(len(cells))
    unread = cells.drop_nulls()
    for form in ISO_FORMATS if cells.str.contains("^[0-9]{4}-").all() else ():
        if unread.head(SAMPLE_ROWS).str.strptime(STAMP, form, strict=False).count():
            stamps = stamps.fill_null(cells.str.strptime(STAMP, form, strict=False, cache=False))
            unread = cells.filter(stamps.is_null()).drop_nulls()
    return None if len(unread) else stamps


def _parts(cells: pl.Series) -> pl.DataFrame:
    return cells.str.to_lowercase().str.extract_groups(f"^{DATE}$").struct.unnest()


def _stamps(cells: pl.Series, order: str) -> pl.Series:
    """Timestamps, null where a cell is not a date. A leading year or a month's name overrides `order`."""
    day = pl.col("day").str.replace_all(r"[-/., ]+", " ").str.replace(r"([a-z]{3})[a-z]+", "$1")
    time = pl.col("time").fill_null("0:00").str.replace_many({" ": "", ",": "."})
    zone = pl.col("zone").fill_null("").str.replace(r"^(z|utc|gmt)", "").replace("", "+00")

    def first_of(forms: list[str]) -> pl.Expr:
        return pl.coalesce(day.str.to_date(form, strict=False) for form in forms)

    date = (
        pl.when(day.str.contains(r"^\d{4}"))
        .then(first_of(["%Y %m %d", "%Y %b %d"]))
        .otherwise(first_of(DAY_FORMATS[order] + NAMED_MONTH_FORMATS))
    )
    clock = pl.coalesce(time.str.to_time(form, strict=False) for form in TIME_FORMATS)
    midnight = (date.cast(pl.String) + " 00:00" + zone).str.strptime(STAMP, "%Y-%m-%d %H:%M%#z", strict=False)
    return _parts(cells).select(midnight + clock.cast(pl.Duration("us"))).to_series()
