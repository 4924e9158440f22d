"""Dates as people write them. Each is rewritten in ISO 8601, which Arrow then checks and converts."""

from collections.abc import Callable, Iterable
from typing import Any

from covary.inputs.files.arrow import Cells, pa, pc
from covary.inputs.files.cells import BadCell, blank_out, count, matches, on_distinct, refuse, try_cast
from covary.inputs.files.options import option

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
TIME = (
    r"(?:,?[ t]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d{1,6})?\d*)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<zone>[-+]\d\d(?::?\d\d)?))?)?"
)
PARTS = rf"(?P<a>\d{{4}}|\d\d?|{MONTH})[-/. ] ?(?P<b>\d\d?|{MONTH})[-/., ] ?(?P<c>\d{{4}}|\d\d?){TIME}"
IN_DIGITS = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
IN_WORDS = rf"(?:(?:\d{{4}}|\d\d?)[-/. ] ?{MONTH}|{MONTH}[-/. ] ?\d\d?)[-/., ] ?(?:\d\d){{1,2}}"
DATE = f"(?:{IN_DIGITS}|{IN_WORDS}){TIME}"
SWAPPABLE = r"\d{4}-\d\d-(0\d|1[012])([ t].*)?"
ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}


class DateReader:
    """Reads a column in the one order of day, month and year that all its dates allow."""

    def __init__(self, order: str | None, whole_column: Callable[[], Iterable[Cells]]) -> None:
        self._order, self._whole_column = order, whole_column

    def read(self, cells: Cells) -> Cells:
        for kind in (pa.timestamp("us"), _stamp()):
            if (stamps := try_cast(cells, kind)) is not None:
                return stamps.cast(_stamp())
        stamps, codes = on_distinct(cells, self._rewritten)
        return stamps.take(codes)

    def _rewritten(self, cells: Cells) -> Cells:
        refuse(pc.invert(matches(cells, DATE)), "which is not a date")
        if self._order is None and count(matches(cells, SWAPPABLE)) == count(matches(cells, r"\d{4}-.*")) > 0:
            refuse(
                matches(cells, r"\d\d?[-/.]\d\d?[-/.].*"),
                "as text, while every date with a day up to 12 was converted. A spreadsheet that does this has swapped "
                "their days and months. Import the original again with the right order",
            )
        self._order = self._order or self._find_order(cells)
        text = _as_iso(cells, self._order or "dmy")
        refuse(matches(text, r"\?\?.*"), "whose century is unclear. Write the years with four digits")
        if (stamps := try_cast(text, _stamp())) is None:
            row = _valid_rows(text)
            raise BadCell(
                row,
                f"which is not a date with the {ORDERS[self._order or 'dmy']} first"
                if self._order
                else "which is not a date",
            )
        return stamps

    def _find_order(self, cells: Cells) -> str | None:
        """None while the order makes no difference."""
        possible = list(ORDERS) if count(matches(cells, r"\d\d[-/.]\d\d?[-/.]\d\d\b.*")) else ["dmy", "mdy"]
        readings = {order: _as_iso(cells, order) for order in possible}
        reach = {order: _valid_rows(text) for order, text in readings.items()}
        orders = [order for order in possible if reach[order] == max(reach.values())]
        first = readings[orders[0]].slice(0, reach[orders[0]])
        differ = [pc.index(pc.not_equal(first, readings[order].slice(0, len(first))), True).as_py() for order in orders]
        if len(orders) > 1 and max(differ) < 0:
            return None
        if len(orders) > 1 and len(first) == len(cells):
            for stretch in self._whole_column():
                orders = [order for order in orders if _valid_rows(_as_iso(stretch, order)) == len(stretch)] or orders
                if len(orders) == 1:
                    break
        if len(orders) > 1:
            ways = ", and ".join(f"for the {ORDERS[order]} first {option('date_order', order)}" for order in orders)
            raise BadCell(
                max(differ), f"which is ambiguous: no date in the column shows the order of its parts. Pass {ways}"
            )
        return orders[0]


def _stamp() -> Any:
    return pa.timestamp("us", "UTC")


def are_dates(cells: Cells) -> bool:
    """Whether some order of day, month and year makes every one a real date. They must match DATE."""
    return any(_valid_rows(_as_iso(cells, order)) == len(cells) for order in ORDERS)


def _valid_rows(text: Cells) -> int:
    """How many cells from the start are real dates, in any century."""
    text = pc.replace_substring(text, "??", "20")
    low, high = 0, len(text)
    if try_cast(text, _stamp()) is not None:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if try_cast(text[low:middle], _stamp()) is None else (middle, high)
    return low


def _as_iso(cells: Cells, order: str) -> Cells:
    """Cells that show their own order, by a leading year or a month's name, keep it."""
    found = pc.extract_regex(pc.utf8_lower(cells), f"^{PARTS}$")
    a, b, c, hour, minute, second, fraction, half, zone = found.flatten()
    may_lead = pc.and_(matches(a, r"\d\d"), matches(c, r"\d\d?"))
    year_first = pc.or_(matches(a, r"\d{4}"), pc.and_(may_lead, order == "ymd"))
    month_first = pc.or_(matches(a, MONTH), pc.and_not(pc.and_not(order == "mdy", matches(b, MONTH)), year_first))
    year = pc.if_else(year_first, a, c)
    if order == "ymd":  # 1/31/24 is no date in this order
        year = pc.if_else(pc.or_(year_first, matches(a, MONTH)), year, "0")
    month = pc.if_else(month_first, a, b)
    day = pc.if_else(year_first, c, pc.if_else(month_first, b, a))
    for pattern, century in ((r"^([0-3]\d)$", "20"), (r"^([7-9]\d)$", "19"), (r"^(\d\d)$", "??")):
        year = pc.replace_substring_regex(year, pattern, century + r"\1")
    by_name = pc.add(pc.index_in(pc.utf8_slice_codeunits(month, 0, 3), pa.array(MONTHS)), 1)
    month = pc.coalesce(by_name.cast(pa.string()), month)
    hours = _padded(hour).cast(pa.int32())
    hours = pc.if_else(pc.and_(pc.not_equal(half, ""), pc.equal(hours, 12)), 0, hours)
    hours = pc.if_else(pc.equal(half, "pm"), pc.add(hours, 12), hours).cast(pa.string())
    zone = pc.coalesce(blank_out(zone, pc.equal(zone, "")), "Z")
    pieces: list[Any] = [year, "-", _padded(month), "-", _padded(day), "T", _padded(hours), ":", _padded(minute)]
    return pc.binary_join_element_wise(*pieces, ":", _padded(second), fraction, zone, "")


def _padded(digits: Cells) -> Cells:
    return pc.utf8_lpad(digits, 2, "0")
