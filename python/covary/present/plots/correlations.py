"""The scatter behind a correlation, and the heat map of a matrix."""

from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from covary.display.numbers import count_range
from covary.fitting.plans import model_rows
from covary.formula.parsing import main_effects
from covary.formula.request import Request
from covary.models.correlation import Correlation
from covary.models.matrix import CorrelationMatrix
from covary.models.ols import fit_linear
from covary.present.plots.canvas import LITERAL, Layout, Panel, fitted_text, layout, name_ticks, signed, title
from covary.present.plots.intervals import with_coefficients, with_interval
from covary.present.plots.marks import cloud
from covary.present.plots.variables import Variable, read_pair

SYMBOLS = {"pearson": "r", "spearman": "\N{GREEK SMALL LETTER RHO}", "kendall": "\N{GREEK SMALL LETTER TAU}"}
MOST_NUMBERED = 16
MOST_NAMED = 50


@layout.register
def _correlation(result: Correlation, band: str | None) -> Layout:
    return with_coefficients(result, {"scatter": Panel(partial(_scatter, result))})


def _scatter(result: Correlation, ax: Axes) -> None:
    pair = _leftovers(result) if result.given else read_pair(result._specification, result._unchanged_rows().data)
    cloud(ax, pair[0], pair[1])
    figures = result.estimate, result.conf_low, result.conf_high
    title(
        ax,
        f"{result.method.title()} {'partial ' * bool(result.given)}{SYMBOLS[result.method]} = "
        f"{with_interval(*figures, result.level, 'correlation')}, n = {result.n:,}",
    )


def _leftovers(result: Correlation) -> tuple[Variable, ...]:
    """What the given columns leave of x and of y: the values that a partial correlation correlates."""
    data = result._correlated(result._unchanged_rows())
    is_ranked = result.method != "pearson"

    def leftover(name: str, other: str) -> Variable:
        request = Request(main_effects(name, result.given), exclusions=(other,))
        residuals = fit_linear(model_rows(request, data)).residuals
        words = f"{'Rank of ' * is_ranked}{name}, adjusted for {', '.join(result.given)}"
        return Variable(words, residuals[~np.isnan(residuals)])

    return leftover(result.x, result.y), leftover(result.y, result.x)


@layout.register
def _matrix(result: CorrelationMatrix, band: str | None) -> Layout:
    names = result.columns
    side = float(np.clip(0.5 * len(names), 3, 8)) + 0.07 * max(len(fitted_text(name, 24)) for name in names)
    return Layout({"heat_map": Panel(partial(_heat_map, result), (side + 1.4, side + 0.5))}, ["heat_map"])


def _heat_map(result: CorrelationMatrix, ax: Axes) -> None:
    names, count = result.columns, len(result.columns)
    colours = mpl.colormaps["RdBu_r"].with_extremes(bad="#BBBBBB")
    image = ax.imshow(
        result.estimate, cmap=colours, vmin=-1, vmax=1, origin="upper", aspect="auto", interpolation_stage="data"
    )
    key = ax.figure.colorbar(image, ax=ax, aspect=30, pad=0.03, ticks=[-1, -0.5, 0, 0.5, 1])
    key.set_label(f"{result.method.title()} {SYMBOLS[result.method]}", **LITERAL)
    key.outline.set_visible(False)
    step, size = 1 if count <= MOST_NAMED else -(-count // 25), "medium" if count <= 12 else "small"
    slant: dict[str, Any] = {
        "rotation": 45 if count <= 25 else 90,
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
        for (i, j), r in np.ndenumerate(result.estimate):
            words = "n/a" if np.isnan(r) else signed(f"{round(r, 2) + 0:.2f}")
            colour = "white" if abs(r) > 0.6 else "black"
            ax.text(j, i, words, ha="center", va="center", color=colour, fontsize="small", **LITERAL)
    low, high = (result._figures()[name] for name in ("n_min", "n_max"))
    title(ax, f"n = {count_range(low, high)}" + f"; one name in {step} is shown" * (step > 1))
