"""The residuals of a fit, four ways."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr, ndtri

from covary.data.kinds import Floats
from covary.errors import DataError
from covary.family import family_of
from covary.inference.influence import Influence, is_exact, measure_influence
from covary.models.checks import Checks, Subject
from covary.present.plots.canvas import GREY, LITERAL, PART, VERMILION, Layout, Panel, label, layout, title
from covary.present.plots.marks import cell_sums, cloud, curve, histogram, pooled, reference, smoother
from covary.present.plots.variables import Variable, rows_where

MOST_QUANTILES = 2000
MOST_LABELLED = 5
STANDARDISED = "Standardised residual"


@layout.register
def _checks(checks: Checks, band: str | None) -> Layout:
    if (subject := vars(checks)["_subject"]) is None:
        raise DataError("These checks were stored without their rows, so there are no residuals to plot. Fit again.")
    if is_exact(subject.state):
        raise DataError("The fit is exact, so there are no residuals to plot.")
    influence = measure_influence(subject.state, subject.rows, dfbetas=False)
    residuals = influence.std_residual[rows_where(np.isfinite(influence.std_residual))]
    if family_of(subject.state.model).has_events:
        draws = {"residuals": partial(_binned, subject, influence)}
    else:
        draws = {
            "residuals": partial(_against_fitted, subject, influence),
            "qq": partial(_quantiles, residuals),
            "histogram": partial(_histogram, residuals),
        }
    draws["leverage"] = partial(_leverage, influence, subject.state.model.rank())
    return Layout({name: Panel(draw, PART) for name, draw in draws.items()}, list(draws))


def _per_row(subject: Subject, influence: Influence, output: str) -> Floats:
    rows, state = subject.rows, subject.state
    values = state.model.evaluate(rows.design, rows.source, output, state.rows)
    return values[influence.row] if state.rows.dropped else values


def _against_fitted(subject: Subject, influence: Influence, ax: Axes) -> None:
    specification = subject.specification
    fitted, residuals = (_per_row(subject, influence, output) for output in ("mean", "residual"))
    if is_weighted := specification.weights >= 0:
        residuals = residuals * np.sqrt(_per_row(subject, influence, "weight"))
    unit = next((item.unit for item in specification.inputs if item.step == specification.response), "")
    is_ranked = subject.kind == "ranks"
    x = Variable(f"Fitted {'rank of ' * is_ranked}{specification.response_name}", fitted, "" if is_ranked else unit)
    cloud(ax, x, Variable("Weighted residual" if is_weighted else "Residual", residuals))
    reference(ax, y=0)
    curve(ax, *smoother(fitted, residuals), VERMILION)
    title(ax, "Residuals, with a smoother")


def _binned(subject: Subject, influence: Influence, ax: Axes) -> None:
    """One binary residual says nothing, so they are averaged in bins of about equal numbers of cases."""
    chance, residual, weight = (_per_row(subject, influence, output) for output in ("mean", "residual", "weight"))
    sums = cell_sums(chance, 100_000, weight, chance, residual, chance * (1 - chance))
    cases, places, residuals, variances = pooled(sums, np.clip(np.sqrt(sums[0].sum()) // 1, 2, 60))
    margin = 2 * np.sqrt(variances) / cases
    ax.fill_between(places / cases, -margin, margin, color=GREY, alpha=0.2, linewidth=0)
    cloud(ax, Variable("Fitted probability", places / cases), Variable("Mean residual", residuals / cases))
    reference(ax, y=0)
    title(ax, "Binned residuals, with \N{PLUS-MINUS SIGN}2 standard errors")


def _quantiles(residuals: Floats, ax: Axes) -> None:
    count, ranks = len(residuals), np.arange(min(len(residuals), MOST_QUANTILES))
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
    leverage, residuals = influence.leverage, np.where(np.isfinite(influence.std_residual), influence.std_residual, 0)
    distance = np.where(leverage == 1, np.inf, influence.cooks_distance)
    cloud(ax, Variable("Leverage", leverage), Variable(STANDARDISED, residuals))
    reference(ax, y=0)
    ax.update_datalim([(0, 0)])
    ax.margins(0.09)
    (_, right), (bottom, top) = ax.set_xlim(0, ax.get_xlim()[1]), ax.set_ylim(ax.get_ylim())
    grid = np.linspace(right / 200, min(right, 1), 200)
    reach = np.sqrt(0.5 * rank * (1 - grid) / grid)
    if has_contour := reach.min() < max(top, -bottom):
        ax.plot(grid, np.column_stack([reach, -reach]), color=GREY, linestyle="--", linewidth=0.9)
    notable = np.flatnonzero(
        distance > max(4 / len(distance), np.max(distance, where=distance < np.inf, initial=0) / 10)
    )
    worst = notable[np.argsort(-distance[notable], kind="stable")[:MOST_LABELLED]]
    ax.scatter(leverage[worst], residuals[worst], 45, facecolors="none", edgecolors=VERMILION, zorder=4)
    _label_rows(ax, influence.row[worst], leverage[worst] / right, (residuals[worst] - bottom) / (top - bottom))
    numbered = ", with the most influential rows" * bool(len(worst))
    title(ax, f"Leverage{numbered}", "Dashed: Cook's distance of 0.5" if has_contour else "")


def _label_rows(ax: Axes, rows: Any, across: Floats, up: Floats) -> None:
    """Places are fractions of the axes. A label that would cover an earlier one steps away, on a thread."""
    halo = [withStroke(linewidth=2.5, foreground=ax.get_facecolor())]
    taken: list[tuple[float, float]] = []
    for row, x, y in zip(rows, across, up, strict=True):
        width = 0.024 * len(str(row)) + 0.01
        left = x + 0.02 if x + width < 0.98 else x - 0.015 - width
        heights = (y + step * (0.06 if y < 0.5 else -0.06) for step in range(2 * len(rows)))
        height = next(h for h in heights if all(abs(h - b) > 0.055 or abs(left - a) > width for a, b in taken))
        taken.append((left, height))
        thread = None if height == y else {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkB": 4}
        ax.annotate(
            str(row),
            (x, y),
            (left, height),
            "axes fraction",
            arrowprops=thread,
            va="center",
            path_effects=halo,
            fontsize="small",
            **LITERAL,
        )
