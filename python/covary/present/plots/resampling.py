"""The distribution of the draws."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from covary.display.numbers import counted, percent
from covary.display.rounding import reported_p, rounded, significant
from covary.models.bootstrap import Bootstrap
from covary.models.permutation import PermutationTest
from covary.present.plots.canvas import PART, VERMILION, WHOLE, Layout, Panel, ink, label, layout, legend, signed, title
from covary.present.plots.marks import histogram
from covary.present.plots.variables import plain_scale

MOST_PANELS = 9


@layout.register
def _bootstrap(result: Bootstrap, band: str | None) -> Layout:
    estimated = np.flatnonzero(~np.isnan(result._estimates))
    size = PART if len(estimated) < 3 else (3.9, 3.1)
    panels = {result._terms[k]: Panel(partial(_draws, result, int(k)), size) for k in estimated}
    return Layout(panels, list(panels)[:MOST_PANELS])


def _draws(result: Bootstrap, position: int, ax: Axes) -> None:
    term, draws = result._terms[position], result._draws[:, position]
    estimate, low, high = (float(result._table[name][position]) for name in ("estimate", "conf_low", "conf_high"))
    span, reach = (draws.min(), draws.max()), 2 * (high - low)
    if reach > 0:  # a few wild draws would squeeze the rest into one bar
        span = max(span[0], low - reach), min(span[1], high + reach)
    beyond = len(draws) - int(histogram(ax, draws, span)[0].sum())
    figures = [*map(signed, rounded(estimate, low, high, "correlation" if term == "correlation" else "linear"))]
    ax.axvline(estimate, color=ink(), linewidth=1.4)
    for limit in (low, high):
        ax.axvline(limit, color=VERMILION, linewidth=1.4, linestyle="--")
    plain_scale(ax.xaxis, 5)
    label(ax, term, "Bootstrap draws")
    kind = "BCa" if result.method == "bca" else "percentile"
    title(
        ax,
        f"Estimate {figures[0]}" + f"; {counted(beyond, 'draw')} off the axis" * bool(beyond),
        f"{percent(result.level)} {kind} CI {figures[1]} to {figures[2]}",
    )


@layout.register
def _permutation(result: PermutationTest, band: str | None) -> Layout:
    return Layout({"distribution": Panel(partial(_null_distribution, result), WHOLE)}, ["distribution"])


def _null_distribution(result: PermutationTest, ax: Axes) -> None:
    observed, name = result.statistic, result._statistic_name
    histogram(ax, result.draws[np.isfinite(result.draws)])
    entries = []
    if np.isfinite(observed):
        entries.append((ax.axvline(observed, color=VERMILION, linewidth=1.8), "Observed"))
        is_signed = name not in ("F", "score chi-squared")
        if result.alternative == "two-sided" and is_signed and result.draws.min() <= -observed <= result.draws.max():
            entries.append(
                (ax.axvline(-observed, color=VERMILION, linewidth=1, linestyle=":"), "As extreme, on the other side")
            )
    subject = "" if result.term in ("model", "correlation", "slope") else f" of {result.term}"
    label(ax, f"{name}{subject} when there is no association", "Orderings")
    title(
        ax,
        f"Observed {name} = {signed(significant(observed))}, {'one-sided ' * (result.alternative != 'two-sided')}"
        f"{reported_p(result.p_value, result.level)}",
        f"From all {counted(result.reps, 'ordering')}"
        if result.exact
        else f"From {counted(result.reps, 'random ordering')}",
    )
    if entries:
        legend(ax, entries)
