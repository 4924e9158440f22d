"""The distribution of the draws."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from covary.display.numbers import counted, percent
from covary.display.rounding import rounded, significant
from covary.present.plots.canvas import PART, VERMILION, WHOLE, Layout, Panel, ink, label, layout, legend, signed, title
from covary.present.plots.marks import histogram
from covary.present.plots.variables import plain_scale
from covary.present.reports.wording import sided_p
from covary.present.views import BootstrapView, PermutationView

MOST_PANELS = 9


@layout.register
def _bootstrap(view: BootstrapView, band: str | None) -> Layout:
    estimated = np.flatnonzero(~np.isnan(view.table["estimate"]))
    size = PART if len(estimated) < 3 else (3.9, 3.1)
    panels = {view.terms[k]: Panel(partial(_draws, view, int(k)), size) for k in estimated}
    return Layout(panels, list(panels)[:MOST_PANELS])


def _draws(view: BootstrapView, position: int, ax: Axes) -> None:
    term = view.terms[position]
    draws = view.draws[:, position]
    estimate, low, high = (float(view.table[name][position]) for name in ("estimate", "conf_low", "conf_high"))
    span = draws.min(), draws.max()
    margin = 2 * (high - low)
    if margin > 0:  # a few wild draws would squeeze the rest into one bar
        span = max(span[0], low - margin), min(span[1], high + margin)
    beyond = len(draws) - int(histogram(ax, draws, span)[0].sum())
    figures = [*map(signed, rounded(estimate, low, high, "correlation" if term == "correlation" else "linear"))]
    ax.axvline(estimate, color=ink(), linewidth=1.4)
    for limit in (low, high):
        ax.axvline(limit, color=VERMILION, linewidth=1.4, linestyle="--")
    plain_scale(ax.xaxis, 5)
    label(ax, term, "Bootstrap draws")
    kind = "BCa" if view.method == "bca" else "percentile"
    unseen = f"; {counted(beyond, 'draw')} off the axis" if beyond else ""
    title(ax, f"Estimate {figures[0]}{unseen}", f"{percent(view.level)} {kind} CI {figures[1]} to {figures[2]}")


@layout.register
def _permutation(view: PermutationView, band: str | None) -> Layout:
    return Layout({"distribution": Panel(partial(_null_distribution, view), WHOLE)}, ["distribution"])


def _null_distribution(view: PermutationView, ax: Axes) -> None:
    observed = view.statistic
    name = view.statistic_name
    histogram(ax, view.draws[np.isfinite(view.draws)])
    entries = []
    if np.isfinite(observed):
        entries.append((ax.axvline(observed, color=VERMILION, linewidth=1.8), "Observed"))
        is_signed = name not in ("F", "score chi-squared")
        if view.alternative == "two-sided" and is_signed and view.draws.min() <= -observed <= view.draws.max():
            entries.append(
                (ax.axvline(-observed, color=VERMILION, linewidth=1, linestyle=":"), "As extreme, on the other side")
            )
    count = len(view.draws)
    subject = "" if view.term in ("model", "correlation", "slope") else f" of {view.term}"
    label(ax, f"{name}{subject} when there is no association", "Orderings")
    title(
        ax,
        f"Observed {name} = {signed(significant(observed))}, {sided_p(view.p_value, view.level, view.alternative)}",
        f"From all {counted(count, 'ordering')}" if view.exact else f"From {counted(count, 'random ordering')}",
    )
    if entries:
        legend(ax, entries)
