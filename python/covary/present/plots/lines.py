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
from covary.models.agreement import MethodComparison
from covary.models.line import Line, LineOptions, fit_line
from covary.models.line_groups import LineComparison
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


def _pair(line: Line) -> tuple[Variable, Variable]:
    return read_pair(line._specification, line._unchanged_rows().data, line.log)


def _name(line: Line) -> str:
    return NAMES[line.method] + ", robust" * line.robust


def _stated(row: Estimate, level: float) -> str:
    return with_interval(row.estimate, row.conf_low, row.conf_high, level, "slope")


def _draw_line(ax: Axes, line: Line, x: Variable, colour: Any, band: str | None = None, **style: Any) -> Any:
    grid = x.grid(count=60)
    along = np.log10(grid) if line.log else grid
    heights, limits = line.intercept + line.slope * along, []
    if band and line._specification.intercept:
        margin = t_quantile(line.level, line.df) * line._inference.height_error(along)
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


def _entry(handle: Any, line: Line) -> tuple[Any, str]:
    return handle, _name(line) + f", {percent(line.level)} confidence band" * isinstance(handle, tuple)


@layout.register
def _line(line: Line, band: str | None) -> Layout:
    return with_coefficients(line, {"fit": Panel(partial(_beside_least_squares, line, band), (WHOLE[0], 4.9))})


def _beside_least_squares(line: Line, band: str | None, ax: Axes) -> None:
    x, y = _pair(line)
    cloud(ax, x, y)
    entries = [_entry(_draw_line(ax, line, x, line_colour(line.n), band), line)]
    if line.method != "ols":
        plain = fit_line(line._fitted_rows(), line.level, LineOptions("ols"))
        slope = rounded(plain.slope, plain["slope"].conf_low, plain["slope"].conf_high)[0]
        entries.append((_draw_line(ax, plain, x, ink(), linestyle="--", linewidth=1.2), f"OLS, slope {signed(slope)}"))
    _keep_near(ax, y)
    title(ax, f"Slope {_stated(line['slope'], line.level)}, n = {line.n:,}")
    legend(ax, entries)


@layout.register
def _line_comparison(result: LineComparison, band: str | None) -> Layout:
    panel = Panel(partial(_groups, result), (WHOLE[0] + 1.2, WHOLE[1]))
    return with_coefficients(result, {"fit": panel} if len(result._lines) <= len(COLOURS) else {})


def _groups(result: LineComparison, ax: Axes) -> None:
    labels, lines = zip(*result._lines, strict=True)
    pairs = [_pair(line) for line in lines]
    x, y = (own[0]._replace(values=np.concatenate([each.values for each in own])) for own in zip(*pairs, strict=True))
    cloud(ax, x, y, np.repeat(np.arange(len(lines)), [line.n for line in lines]))
    for line, (own, _), colour in zip(lines, pairs, COLOURS, strict=False):
        _draw_line(ax, line, own, colour)
    _keep_near(ax, y)
    legend(ax, [(group_handle(k), name) for k, name in enumerate(labels)], result.group)
    test = f"Test of equal slopes: {reported_p(result.slope_test.p_value, result.level)}"
    common = f"; common slope {_stated(result['common_slope'], result.level)}"
    title(ax, f"{_name(lines[0])}, n = {result.n:,}", test + common * ("slopes_differ" not in result.cautions))


@layout.register
def _method_comparison(result: MethodComparison, band: str | None) -> Layout:
    draws = {"scatter": partial(_identity, result, band), "bland_altman": partial(_bland_altman, result, band)}
    return with_coefficients(result, {name: Panel(draw, (5.4, 4.9)) for name, draw in draws.items()})


def _identity(result: MethodComparison, band: str | None, ax: Axes) -> None:
    line, (x, y) = result.line, _pair(result.line)
    cloud(ax, x, y)
    handle = _draw_line(ax, line, x, line_colour(line.n), band)
    _keep_near(ax, y)
    ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    (identity,) = ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlim=ends, ylim=ends)
    title(ax, f"Slope {_stated(line['slope'], line.level)}", f"Intercept {_stated(line['intercept'], line.level)}")
    legend(ax, [_entry(handle, line), (identity, "Identity")])


def _bland_altman(result: MethodComparison, band: str | None, ax: Axes) -> None:
    (x, y), unit = _pair(result.line), "%" if result.differences == "percent" else ""
    means, differences = (x.values + y.values) / 2, y.values - x.values
    cloud(
        ax,
        Variable(f"Mean of {x.name} and {y.name}", means, x.unit),
        Variable(
            f"{y.name} \N{MINUS SIGN} {x.name}{' (% of mean)' * bool(unit)}",
            100 * differences / means if unit else differences,
        ),
    )
    reference(ax, y=0)
    reach, entries = f"{result.multiplier:g} SD", []
    for term, name in (("upper_limit", f"+{reach}"), ("bias", "Bias"), ("lower_limit", f"\N{MINUS SIGN}{reach}")):
        row, colour = result[term], ink() if term == "bias" else VERMILION
        line = ax.axhline(row.estimate, color=colour, linewidth=1.3, linestyle="-" if term == "bias" else "--")
        shade = [ax.axhspan(row.conf_low, row.conf_high, color=colour, alpha=0.1, linewidth=0)] if band else []
        figure = signed(rounded(row.estimate, row.conf_low, row.conf_high)[0])
        entries.append(((*shade, line), f"{name}: {figure}{unit}"))
    legend(ax, entries[::-1])
    title(ax, f"Bland-Altman plot, n = {result.n:,}", f"Shading shows {percent(result.level)} CI" if band else "")
