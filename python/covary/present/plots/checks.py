"""The residuals of a fit, four ways."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr, ndtri

from covary.data.kinds import Floats
from covary.inference.influence import Influence
from covary.present.plots.canvas import GREY, LITERAL, PART, VERMILION, Layout, Panel, label, layout, title
from covary.present.plots.marks import cell_sums, cloud, curve, histogram, pooled, reference, smoother
from covary.present.plots.variables import Variable, rows_where
from covary.present.views import ChecksView, Residuals

MOST_QUANTILES = 2000
MOST_LABELLED = 5
STANDARDISED = "Standardised residual"


@layout.register
def _checks(checks: ChecksView, band: str | None) -> Layout:
    subject = checks.residuals()
    influence = subject.influence
    residuals = influence.std_residual[rows_where(np.isfinite(influence.std_residual))]
    if subject.family.has_events:
        draws = {"residuals": partial(_binned, subject)}
    else:
        draws = {
            "residuals": partial(_against_fitted, subject),
            "qq": partial(_quantiles, residuals),
            "histogram": partial(_histogram, residuals),
        }
    draws["leverage"] = partial(_leverage, influence, subject.rank)
    return Layout({name: Panel(draw, PART) for name, draw in draws.items()}, list(draws))


def _against_fitted(subject: Residuals, ax: Axes) -> None:
    specification = subject.specification
    fitted, residuals = (subject.per_row(output) for output in ("mean", "residual"))
    if is_weighted := specification.weights >= 0:
        residuals = residuals * np.sqrt(subject.per_row("weight"))
    unit = next((item.unit for item in specification.inputs if item.step == specification.response), "")
    x = Variable(f"Fitted {specification.response_name}", fitted, unit)
    if subject.is_of_ranks:
        x = Variable(f"Fitted rank of {specification.response_name}", fitted)
    cloud(ax, x, Variable("Weighted residual" if is_weighted else "Residual", residuals))
    reference(ax, y=0)
    curve(ax, *smoother(fitted, residuals), VERMILION)
    title(ax, "Residuals, with a smoother")


def _binned(subject: Residuals, ax: Axes) -> None:
    """One binary residual says nothing, so they are averaged in bins of about equal numbers of cases."""
    chance, residual, weight = (subject.per_row(output) for output in ("mean", "residual", "weight"))
    sums = cell_sums(chance, 100_000, weight, chance, residual, chance * (1 - chance))
    cases, places, residuals, variances = pooled(sums, np.clip(np.sqrt(sums[0].sum()) // 1, 2, 60))
    margin = 2 * np.sqrt(variances) / cases
    ax.fill_between(places / cases, -margin, margin, color=GREY, alpha=0.2, linewidth=0)
    cloud(ax, Variable("Fitted probability", places / cases), Variable("Mean residual", residuals / cases))
    reference(ax, y=0)
    title(ax, "Binned residuals, with \N{PLUS-MINUS SIGN}2 standard errors")


def _quantiles(residuals: Floats, ax: Axes) -> None:
    count = len(residuals)
    ranks = np.arange(min(len(residuals), MOST_QUANTILES))
    if count > MOST_QUANTILES:  # evenly along the axis, which keeps every point of the tails
        edge = ndtri(0.5 / count)
        ranks = np.unique((ndtr(np.linspace(edge, -edge, MOST_QUANTILES)) * count).astype(int))
    offset = 3 / 8 if count <= 10 else 1 / 2
    scores = ndtri((ranks + 1 - offset) / (count + 1 - 2 * offset))
    cloud(ax, Variable("Normal quantile", scores), Variable(STANDARDISED, np.sort(residuals)[ranks]))
    ax.axline((0, 0), slope=1, color=VERMILION, linewidth=1.2)
    title(ax, "Normal QQ plot")


def _histogram(residuals: Floats, ax: Axes) -> None:
    edges = histogram(ax, residuals)[1]
    grid = np.union1d(np.linspace(-3.5, 3.5, 141), np.linspace(edges[0], edges[-1]))
    curve(ax, grid, len(residuals) * (edges[1] - edges[0]) * np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), VERMILION)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    label(ax, STANDARDISED, "Rows")
    title(ax, "Histogram, with the normal curve")


def _leverage(influence: Influence, rank: int, ax: Axes) -> None:
    """A row of leverage 1 has no residual; it is drawn at 0, as the most influential of all."""
    leverage = influence.leverage
    residuals = np.where(np.isfinite(influence.std_residual), influence.std_residual, 0)
    distance = np.where(leverage == 1, np.inf, influence.cooks_distance)
    cloud(ax, Variable("Leverage", leverage), Variable(STANDARDISED, residuals))
    reference(ax, y=0)
    ax.update_datalim([(0, 0)])
    ax.margins(0.09)
    _, right = ax.set_xlim(0, ax.get_xlim()[1])
    bottom, top = ax.set_ylim(ax.get_ylim())
    grid = np.linspace(right / 200, min(right, 1), 200)
    contour = np.sqrt(0.5 * rank * (1 - grid) / grid)
    if has_contour := contour.min() < max(top, -bottom):
        ax.plot(grid, np.column_stack([contour, -contour]), color=GREY, linestyle="--", linewidth=0.9)
    # A row is labelled if it passes the usual cut-off of 4 / n, and is within a tenth of the largest distance.
    largest = np.max(distance, where=distance < np.inf, initial=0)
    notable = np.flatnonzero(distance > max(4 / len(distance), largest / 10))
    worst = notable[np.argsort(-distance[notable], kind="stable")[:MOST_LABELLED]]
    ax.scatter(leverage[worst], residuals[worst], 45, facecolors="none", edgecolors=VERMILION, zorder=4)
    _label_rows(ax, influence.row[worst], leverage[worst] / right, (residuals[worst] - bottom) / (top - bottom))
    numbered = ", with the most influential rows" if len(worst) else ""
    title(ax, f"Leverage{numbered}", "Dashed: Cook's distance of 0.5" if has_contour else "")


def _label_rows(ax: Axes, rows: Any, across: Floats, up: Floats) -> None:
    """Places are fractions of the axes. A label that would cover another is moved, with a line to its point."""
    halo = [withStroke(linewidth=2.5, foreground=ax.get_facecolor())]
    taken: list[tuple[float, float]] = []
    for row, x, y in zip(rows, across, up, strict=True):
        width = 0.024 * len(str(row)) + 0.01
        left = x + 0.02 if x + width < 0.98 else x - 0.015 - width
        heights = (y + step * (0.06 if y < 0.5 else -0.06) for step in range(2 * len(rows)))
        height = next(h for h in heights if all(abs(h - b) > 0.055 or abs(left - a) > width for a, b in taken))
        taken.append((left, height))
        leader = None if height == y else {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkB": 4}
        ax.annotate(
            str(row),
            (x, y),
            (left, height),
            "axes fraction",
            arrowprops=leader,
            va="center",
            path_effects=halo,
            fontsize="small",
            **LITERAL,
        )
