"""The scatter behind a correlation, and the heat map of a matrix."""

import math
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from covary.display.numbers import count_range
from covary.present.plots.canvas import LITERAL, Layout, Panel, fitted_text, layout, name_ticks, signed, title
from covary.present.plots.intervals import with_coefficients, with_interval
from covary.present.plots.marks import cloud
from covary.present.plots.variables import Variable, read_pair
from covary.present.views import CorrelationView, MatrixView

SYMBOLS = {"pearson": "r", "spearman": "\N{GREEK SMALL LETTER RHO}", "kendall": "\N{GREEK SMALL LETTER TAU}"}
MOST_NUMBERED = 16
MOST_NAMED = 50
MOST_SLANTED = 25  # more names stand upright
MOST_IN_FULL_SIZE = 12
LEAST_DARK = 0.6  # the cell of a stronger correlation takes white text


@layout.register
def _correlation(view: CorrelationView, band: str | None) -> Layout:
    return with_coefficients(view, {"scatter": Panel(partial(_scatter, view))})


def _scatter(view: CorrelationView, ax: Axes) -> None:
    x, y = _adjusted(view) if view.given else read_pair(view.specification, view.data())
    cloud(ax, x, y)
    row = view["correlation"]
    symbol = f"partial {SYMBOLS[view.method]}" if view.given else SYMBOLS[view.method]
    estimate = with_interval(row.estimate, row.conf_low, row.conf_high, view.level, "correlation")
    title(ax, f"{view.method.title()} {symbol} = {estimate}, n = {view.n:,}")


def _adjusted(view: CorrelationView) -> tuple[Variable, Variable]:
    prefix = "" if view.method == "pearson" else "Rank of "
    suffix = f", adjusted for {', '.join(view.given)}"
    x, y = view.adjusted()
    return Variable(f"{prefix}{view.x}{suffix}", x), Variable(f"{prefix}{view.y}{suffix}", y)


@layout.register
def _matrix(view: MatrixView, band: str | None) -> Layout:
    names = view.columns
    side = float(np.clip(0.5 * len(names), 3, 8)) + 0.07 * max(len(fitted_text(name, 24)) for name in names)
    return Layout({"heat_map": Panel(partial(_heat_map, view), (side + 1.4, side + 0.5))}, ["heat_map"])


def _heat_map(view: MatrixView, ax: Axes) -> None:
    names = view.columns
    count = len(view.columns)
    colours = mpl.colormaps["RdBu_r"].with_extremes(bad="#BBBBBB")
    image = ax.imshow(
        view.estimate, cmap=colours, vmin=-1, vmax=1, origin="upper", aspect="auto", interpolation_stage="data"
    )
    key = ax.figure.colorbar(image, ax=ax, aspect=30, pad=0.03, ticks=[-1, -0.5, 0, 0.5, 1])
    key.set_label(f"{view.method.title()} {SYMBOLS[view.method]}", **LITERAL)
    key.outline.set_visible(False)
    step = 1 if count <= MOST_NAMED else math.ceil(count / MOST_SLANTED)
    size = "medium" if count <= MOST_IN_FULL_SIZE else "small"
    slant: dict[str, Any] = {
        "rotation": 45 if count <= MOST_SLANTED else 90,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    name_ticks(ax.xaxis, range(0, count, step), names[::step], 24, fontsize=size, **slant)
    name_ticks(ax.yaxis, range(0, count, step), names[::step], 24, fontsize=size)
    ax.tick_params(length=0, pad=6)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    if count <= MOST_NUMBERED:
        for (i, j), r in np.ndenumerate(view.estimate):
            words = "n/a" if np.isnan(r) else signed(f"{round(r, 2) + 0:.2f}")
            colour = "white" if abs(r) > LEAST_DARK else "black"
            ax.text(j, i, words, ha="center", va="center", color=colour, fontsize="small", **LITERAL)
    thinning = f"; one name in {step} is shown" if step > 1 else ""
    title(ax, f"n = {count_range(view.fewest_rows, view.most_rows)}{thinning}")
