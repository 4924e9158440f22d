"""From the arguments of a rolling fit to its rows, and to what the core needs to find each window."""

import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from fractions import Fraction
from math import ceil
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from covary.data.columns import library_of
from covary.data.kinds import Numbers
from covary.data.tables import Table, column_keys, name_of
from covary.display.numbers import counted
from covary.errors import DataError
from covary.family import GAUSSIAN
from covary.fitting.pairs import CORRELATION, pair_request, pair_rows
from covary.fitting.plans import model_rows
from covary.fitting.regressions import array_rows, regression_request
from covary.fitting.rows import Rows
from covary.options import check_number
from covary.sources.plan import ALL_ROWS

SECOND = 10**9
DAY = 86_400 * SECOND
NANOSECONDS = {
    name: size
    for names, size in {
        "w W week weeks": 7 * DAY,
        "d D day days": DAY,
        "h H hour hours": 3600 * SECOND,
        "m min minute minutes": 60 * SECOND,
        "s sec second seconds": SECOND,
        "ms": 10**6,
        "us": 10**3,
        "ns": 1,
    }.items()
    for name in names.split()
}
PART = r"(\d{1,30}(?:\.\d{1,30})?) *([A-Za-z]+) *"
WINDOWS = (
    'Give a number of rows, "expanding", a timedelta, or a length of time such as "30d" or "1h30min", in w, d, h, min, '
    "s, ms, us or ns. Months and years vary in length, so give those in days."
)


class Window(NamedTuple):
    description: str
    rows: int  # 0 for a span, or for every row so far
    min_rows: int
    clock: tuple[list[Any], str, float, int] | None = None
    times: Numbers | None = None


def times_argument(on: Any, *inputs: Any) -> Any:
    """`on`, unless it names a level of an input's pandas index and no column: then that level."""
    index = _index_of(inputs) if isinstance(on, str) else None
    if index is None or on not in index.names or any(on in map(str, column_keys(item) or ()) for item in inputs):
        return on
    return index.get_level_values(on)


def rolling_pair(x: Any, y: Any, data: Any, on: Any, refuse_missing: bool) -> Rows:
    """A source's times are read in the same pass as the pair."""
    if not isinstance(on, str):
        return pair_rows(CORRELATION, x, y, data, refuse_missing, ALL_ROWS)
    if data is None:
        raise DataError(f"`on` is the name {on!r}, so pass the table that holds it as `data=`.", option="on")
    return model_rows(*pair_request(CORRELATION, x, y, data, ALL_ROWS, others=[on]), refuse_missing)


def rolling_regression(model: Any, data: Any, weights: Any, on: Any, intercept: bool, refuse_missing: bool) -> Rows:
    times = on if isinstance(on, str) else None
    if times is None and (rows := array_rows(model, data, weights, None, intercept, refuse_missing, GAUSSIAN)):
        return rows
    request, found = regression_request(model, data, ALL_ROWS, intercept=intercept, weights=weights, times=times)
    return model_rows(request, found, refuse_missing)


def choose_window(window: Any, on: Any, min_rows: Any, fewest: int, rows: Rows, *inputs: Any) -> Window:
    """`fewest` rows define a fit. With no `on`, a length of time is measured on the index of one of the inputs."""
    if min_rows is not None:
        min_rows = _count("min_rows", min_rows, fewest)
    if type(window) is int and on is None:
        return _last_rows(window, min_rows, fewest)
    if window is None or (isinstance(window, str) and window == "expanding"):
        if on is not None:
            raise DataError("An expanding window holds every row so far, so it takes no `on`.", option="on")
        return Window("all rows so far", 0, min_rows or fewest)
    nanoseconds = _nanoseconds(window)
    if nanoseconds is None and on is None:
        return _last_rows(window, min_rows, fewest)

    if isinstance(on, str):
        name = on
        data = rows.data
    else:
        column = _times(on, _index_of(inputs))
        name = name_of(column, "on")
        data = Table({name: column})
    times = data.numbers(name, "a window's span")
    if nanoseconds is None:
        span = check_number("window", window, positive=True)
        if times.dtype.kind in "Mm":
            raise DataError(
                f'`{name}` holds times, so the window needs a unit, as in "{span:g}d". To count rows, leave out `on`.',
                column=name,
                option="window",
            )
        return Window(f"the last {span:g} of {name}", 0, min_rows or fewest, ([[times.view]], name, span, 0), times)
    if times.dtype.kind not in "Mm":
        raise DataError(
            f"The window is a length of time, but `{name}` holds plain numbers. Convert them to dates, "
            "or give the window as a number in their units.",
            column=name,
            option="window",
        )
    clock = [[times.view]], name, nanoseconds / DAY, nanoseconds if nanoseconds < 2**64 else 0
    return Window(f"the last {_length_text(nanoseconds)} of {name}", 0, min_rows or fewest, clock, times)


def _last_rows(window: Any, min_rows: int | None, fewest: int) -> Window:
    rows = _count("window", window, fewest)
    if min_rows is not None and min_rows > rows:
        raise DataError(
            f"`min_rows` is {min_rows:,}, but a window holds only {counted(rows, 'row')}.", option="min_rows"
        )
    return Window(f"the last {counted(rows, 'row')}", rows, min_rows or rows)


def _count(option: str, value: Any, fewest: int) -> int:
    if type(value) is not int and (not isinstance(value, Integral) or isinstance(value, bool)):
        others = ' Other windows are "expanding", and a span with `on`.' if option == "window" else ""
        raise DataError(f"`{option}` must be a whole number of rows, not {value!r}.{others}", option=option)
    if int(value) < fewest:
        raise DataError(f"`{option}` is {value}, but this fit needs at least {counted(fewest, 'row')}.", option=option)
    return min(int(value), sys.maxsize)


def _is_indexed(values: Any) -> bool:
    return library_of(values) == "pandas" and hasattr(values, "index")


def _index_of(inputs: Sequence[Any]) -> Any:
    return next((item.index for item in inputs if _is_indexed(item)), None)


def _times(on: Any, index: Any) -> Any:
    """The column that was passed as `on`, or else the index."""
    if on is None:
        if index is None or not (index.dtype.kind in "Mm" or hasattr(index, "to_timestamp")):
            raise DataError(
                "A window that is a length of time needs each row's time. Pass them, or their name, as `on=`.",
                option="on",
            )
        return index if index.name else index.rename("time")
    if index is not None and _is_indexed(on) and len(on) == len(index) and not on.index.equals(index):
        raise DataError(
            "`on` has a different pandas index from the data, so it is unclear which rows its times belong to. "
            "Align them first, or pass `.to_numpy()` to pair them by position.",
            option="on",
        )
    return on


def _nanoseconds(window: Any) -> int | None:
    """None if the window is not a length of time."""
    if isinstance(window, str):
        parts = re.findall(PART, window) if re.fullmatch(f" *(?:{PART})+", window) else []
        if not parts or any(unit not in NANOSECONDS for _, unit in parts):
            raise DataError(f"`window` is {window!r}. {WINDOWS}", option="window")
        length = ceil(sum(Fraction(count) * NANOSECONDS[unit] for count, unit in parts))
    elif isinstance(window, timedelta):
        length = (window.days * 86_400 + window.seconds) * SECOND + window.microseconds * 1000
        length += getattr(window, "nanoseconds", 0)
    elif isinstance(window, np.timedelta64):
        unit, multiple = np.datetime_data(window.dtype)
        if unit not in NANOSECONDS:
            raise DataError(
                f"`window` is {window!r}. Give it in a unit of fixed length, from weeks to nanoseconds.",
                option="window",
            )
        length = int(window.astype(np.int64)) * multiple * NANOSECONDS[unit]
    elif isinstance(window, Real):
        return None
    else:
        raise DataError(f"`window` is {window!r}. {WINDOWS}", option="window")
    if length <= 0:
        raise DataError(f"`window` must be a positive length of time, not {window!r}.", option="window")
    return length


def _length_text(nanoseconds: int) -> str:
    unit = next(
        unit for unit in ("day", "hour", "minute", "second", "ms", "us", "ns") if nanoseconds % NANOSECONDS[unit] == 0
    )
    count = nanoseconds // NANOSECONDS[unit]
    return f"{count:,} {unit}" if unit.endswith("s") else counted(count, unit)
