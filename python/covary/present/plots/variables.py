"""The fitted rows as plots need them, and the axes that suit them."""

from typing import Any, NamedTuple

import matplotlib.dates
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import NDArray

from covary.data.base import Data
from covary.data.kinds import TICKS_PER_DAY, UNITS, Floats, values_of
from covary.formula.specification import Input, Specification
from covary.present.plots.canvas import label

dates: Any = matplotlib.dates  # it has no type hints
Mask = NDArray[np.bool_] | slice


class Variable(NamedTuple):
    name: str
    values: Floats  # in the rows used
    unit: str = ""
    log: bool = False

    def grid(self, among: Mask = slice(None), count: int = 200) -> Floats:
        """Evenly spaced along the axis, across the values."""
        values = self.values[among]
        return np.asarray((np.geomspace if self.log else np.linspace)(values.min(), values.max(), count))

    def as_input(self, values: Floats) -> NDArray[Any]:
        """In the type that a model fitted to this variable takes."""
        kind = next((kind for kind, unit in UNITS.items() if unit == self.unit), None)
        return values if kind is None else np.round(values * TICKS_PER_DAY["us"]).astype(np.int64).view(f"{kind}8[us]")

    def along_axis(self) -> Floats:
        return np.log10(self.values) if self.log else self.values


def timeline(name: str, times: NDArray[Any]) -> Variable:
    """From NumPy dates, durations or numbers."""
    if not (unit := UNITS.get(times.dtype.kind, "")):
        return Variable(name, times)
    return Variable(name, times.astype(f"{times.dtype.kind}8[us]").view(np.int64) / TICKS_PER_DAY["us"], unit)


def rows_where(is_used: NDArray[np.bool_]) -> Mask:
    return slice(None) if is_used.all() else is_used


def read_pair(specification: Specification, table: Data, log: bool = False) -> tuple[Variable, Variable]:
    """The x and y of a model of two columns."""
    items = specification.inputs[0], specification.inputs[-1]
    x, y = (values_of(table.column(item.name).view) for item in items)
    used = rows_where(~(np.isnan(x) | np.isnan(y)))
    return Variable(items[0].name, x[used], items[0].unit, log), Variable(items[1].name, y[used], items[1].unit, log)


def read_levels(item: Input, table: Data, used: Mask) -> NDArray[np.intp]:
    """For each row, the position of its level among the fitted levels."""
    factor = table.factor(item.name)
    positions = {level: k for k, level in enumerate(item.levels or ())}
    by_code: NDArray[np.intp] = np.array([positions.get(level, -1) for level in factor.labels])
    return by_code[values_of(factor.view)[used].astype(np.intp)]


def set_axes(ax: Axes, x: Variable | None = None, y: Variable | None = None) -> None:
    for side, variable in (("x", x), ("y", y)):
        if variable is None:
            continue
        axis = getattr(ax, f"{side}axis")
        name = variable.name
        if variable.log:
            log_scale(ax, side)
            name += " (log scale)"
        elif variable.unit == UNITS["M"] and dates.date2num(np.datetime64("1970-01-01")) == 0:
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, usetex=False))
        elif variable.unit:
            name += f" ({variable.unit})"
        else:
            plain_scale(axis)
        label(ax, **{side: name})


def plain_scale(axis: Any, most: int = 7) -> None:
    """With few enough ticks that long numbers do not run together."""
    axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))


def log_scale(ax: Axes, side: str) -> None:
    getattr(ax, f"set_{side}scale")("log")
    log_ticks(getattr(ax, f"{side}axis"))


def log_ticks(axis: Any) -> None:
    axis.set_major_locator(_RoundLogLocator())
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.8g}"))
    axis.set_minor_locator(ticker.NullLocator())


class _RoundLogLocator(ticker.Locator):
    """Round numbers on a log axis of any span. matplotlib's own leave a span under a decade nearly bare."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if high < 6 * low:
            ticks = np.asarray(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
        else:
            multiples = (1, 2, 5) if high < 400 * low else (1,)
            ticks = np.asarray(ticker.LogLocator(subs=multiples, numticks=7).tick_values(low, high))
        return ticks[(ticks >= low) & (ticks <= high)]
