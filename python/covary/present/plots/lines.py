"""Model II lines, the lines of several groups, and the comparison of two methods."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covary.display.numbers import percent
from covary.display.rounding import reported_p, rounded
from covary.inference.distributions import t_quantile
from covary.inference.estimates import Estimate
from covary.inference.lines import NAMES
from covary.present.plots.canvas import (
    COLOURS,
    GREY,
    VERMILION,
    WHOLE,
    Layout,
    Panel,
    ink,
    layout,
    legend,
    signed,
    title,
)
from covary.present.plots.intervals import with_coefficients, with_interval
from covary.present.plots.marks import cloud, curve, group_handle, line_colour, reference
from covary.present.plots.variables import Variable, read_pair
from covary.present.views import LineComparisonView, LineView, MethodComparisonView


def _pair(line: LineView) -> tuple[Variable, Variable]:
    return read_pair(line.specification, line.data(), line.log)


def _name(line: LineView) -> str:
    return f"{NAMES[line.method]}, robust" if line.robust else NAMES[line.method]


def _stated(row: Estimate, level: float) -> str:
    return with_interval(row.estimate, row.conf_low, row.conf_high, level, "slope")


def _draw_line(ax: Axes, line: LineView, x: Variable, colour: Any, band: str | None = None, **style: Any) -> Any:
    grid = x.grid(count=60)
    along = np.log10(grid) if line.log else grid
    heights = line.intercept + line.slope * along
    limits = []
    if band and line.specification.intercept:
        margin = t_quantile(line.level, line.df) * line.height_error(along)
        if np.isfinite(margin).all() and np.isfinite(line["slope"].conf_high):
            limits = [heights - margin, heights + margin]
    if line.log:
        heights, *limits = (10 ** np.clip(values, -300, 300) for values in (heights, *limits))
    return curve(ax, grid, heights, colour, limits, **style)


def _keep_near(ax: Axes, y: Variable) -> None:
    """A steep line may leave the picture, but must not flatten the points."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array([y.values.min(), y.values.max()]))
    bottom, top = scale.inverted().transform(np.array([low - 0.2 * (high - low), high + 0.2 * (high - low)]))
    ax.set_ylim(max(bottom, ax.get_ylim()[0]), min(top, ax.get_ylim()[1]))


def _entry(handle: Any, line: LineView) -> tuple[Any, str]:
    has_band = isinstance(handle, tuple)
    return handle, f"{_name(line)}, {percent(line.level)} confidence band" if has_band else _name(line)


@layout.register
def _line(line: LineView, band: str | None) -> Layout:
    return with_coefficients(line, {"fit": Panel(partial(_beside_least_squares, line, band), (WHOLE[0], 4.9))})


def _beside_least_squares(line: LineView, band: str | None, ax: Axes) -> None:
    x, y = _pair(line)
    cloud(ax, x, y)
    entries = [_entry(_draw_line(ax, line, x, line_colour(line.n), band), line)]
    if line.method != "ols":
        plain = line.least_squares()
        slope = rounded(plain.slope, plain["slope"].conf_low, plain["slope"].conf_high)[0]
        entries.append((_draw_line(ax, plain, x, ink(), linestyle="--", linewidth=1.2), f"OLS, slope {signed(slope)}"))
    _keep_near(ax, y)
    title(ax, f"Slope {_stated(line['slope'], line.level)}, n = {line.n:,}")
    legend(ax, entries)


@layout.register
def _line_comparison(view: LineComparisonView, band: str | None) -> Layout:
    panel = Panel(partial(_groups, view), (WHOLE[0] + 1.2, WHOLE[1]))
    return with_coefficients(view, {"fit": panel} if len(view.labels) <= len(COLOURS) else {})


def _groups(view: LineComparisonView, ax: Axes) -> None:
    lines = [view.line(position) for position in range(len(view.labels))]
    pairs = [_pair(line) for line in lines]
    x = _joined([x for x, _ in pairs])
    y = _joined([y for _, y in pairs])
    cloud(ax, x, y, np.repeat(np.arange(len(lines)), [line.n for line in lines]))
    for line, (group_x, _), colour in zip(lines, pairs, COLOURS, strict=False):
        _draw_line(ax, line, group_x, colour)
    _keep_near(ax, y)
    legend(ax, [(group_handle(k), name) for k, name in enumerate(view.labels)], view.group)
    test = f"Test of equal slopes: {reported_p(view.slope_test.p_value, view.level)}"
    if "slopes_differ" not in view.cautions:
        test += f"; common slope {_stated(view['common_slope'], view.level)}"
    title(ax, f"{_name(lines[0])}, n = {view.n:,}", test)


def _joined(parts: list[Variable]) -> Variable:
    return parts[0]._replace(values=np.concatenate([part.values for part in parts]))


@layout.register
def _method_comparison(view: MethodComparisonView, band: str | None) -> Layout:
    draws = {"scatter": partial(_identity, view, band), "bland_altman": partial(_bland_altman, view, band)}
    return with_coefficients(view, {name: Panel(draw, (5.4, 4.9)) for name, draw in draws.items()})


def _identity(view: MethodComparisonView, band: str | None, ax: Axes) -> None:
    line = view.line
    x, y = _pair(view.line)
    cloud(ax, x, y)
    handle = _draw_line(ax, line, x, line_colour(line.n), band)
    _keep_near(ax, y)
    ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    (identity,) = ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=ends, ylim=ends)
    title(ax, f"Slope {_stated(line['slope'], line.level)}", f"Intercept {_stated(line['intercept'], line.level)}")
    legend(ax, [_entry(handle, line), (identity, "Identity")])


def _bland_altman(view: MethodComparisonView, band: str | None, ax: Axes) -> None:
    x, y = _pair(view.line)
    unit = "%" if view.differences == "percent" else ""
    means = (x.values + y.values) / 2
    differences = y.values - x.values
    cloud(
        ax,
        Variable(f"Mean of {x.name} and {y.name}", means, x.unit),
        Variable(
            f"{y.name} \N{MINUS SIGN} {x.name}{' (% of mean)' if unit else ''}",
            100 * differences / means if unit else differences,
        ),
    )
    reference(ax, y=0)
    spread = f"{view.multiplier:g} SD"
    entries = []
    for term, name in (("upper_limit", f"+{spread}"), ("bias", "Bias"), ("lower_limit", f"\N{MINUS SIGN}{spread}")):
        row = view[term]
        colour = ink() if term == "bias" else VERMILION
        line = ax.axhline(row.estimate, color=colour, linewidth=1.3, linestyle="-" if term == "bias" else "--")
        shade = [ax.axhspan(row.conf_low, row.conf_high, color=colour, alpha=0.1, linewidth=0)] if band else []
        figure = signed(rounded(row.estimate, row.conf_low, row.conf_high)[0])
        entries.append(((*shade, line), f"{name}: {figure}{unit}"))
    legend(ax, entries[::-1])
    title(ax, f"Bland-Altman plot, n = {view.n:,}", f"Shading shows {percent(view.level)} CI" if band else "")
