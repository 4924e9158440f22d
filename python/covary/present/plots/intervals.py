"""Estimates with their intervals, one to a row. It needs no data, so any fit has this plot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from covary.data.kinds import Floats
from covary.display.numbers import percent
from covary.display.rounding import interval, rounded
from covary.inference.distributions import exp
from covary.present.plots.canvas import BLUE, LITERAL, Layout, Panel, fitted_text, label, name_ticks, signed, title
from covary.present.plots.marks import reference
from covary.present.plots.variables import log_scale, plain_scale
from covary.present.reports.wording import plain_name, response_words
from covary.present.views import ModelView, RegressionView

MOST_ROWS = 40
LARGEST_RATIO = 1e100  # a log axis overflows not far beyond


class Intervals(NamedTuple):
    names: Sequence[str]
    figures: Floats  # estimates, low limits and high limits, as three rows
    heading: Sequence[str]
    measure: str
    scale: str = "linear"  # as in `rounded`
    null: float | None = 0

    def panel(self) -> Panel:
        widest = max(len(fitted_text(name, 36)) for name in self.names)
        return Panel(self.draw, (5.8 + 0.075 * widest, 1.0 + 0.2 * len(self.heading) + 0.28 * max(2, len(self.names))))

    def draw(self, ax: Axes) -> None:
        rows = np.arange(len(self.names))
        estimates, low, high = self.figures
        is_drawn = np.isfinite(self.figures)
        if self.scale == "ratio":
            log_scale(ax, "x")
            is_drawn &= (self.figures > 1 / LARGEST_RATIO) & (self.figures < LARGEST_RATIO)
        else:
            plain_scale(ax.xaxis, 5)
        ax.plot(estimates[is_drawn[0]], rows[is_drawn[0]], "o", color=BLUE, markersize=5, zorder=3)
        reference(ax, x=self.null)
        ax.update_datalim([(value, 0) for value in self.figures[is_drawn]])
        ax.autoscale_view()
        left, right = ax.set_xlim(ax.get_xlim())
        ax.hlines(rows, np.clip(low, left, right), np.clip(high, left, right), color=BLUE, linewidth=1.6)
        for is_beyond, edge, arrow in ((low < left, left, "<"), (high > right, right, ">")):
            if is_beyond.any():
                ax.plot(np.full(is_beyond.sum(), edge), rows[is_beyond], arrow, color=BLUE, markersize=5, clip_on=False)
        ax.set_ylim(len(rows) - 0.4, -0.6)
        name_ticks(ax.yaxis, rows, self.names, 36)
        ax.tick_params(axis="y", length=0)
        for row, (estimate, first, last) in enumerate(self.figures.T.tolist()):
            figures = rounded(estimate, first, last, self.scale)
            words = signed(figures[0] if np.isnan(first) else "{} ({} to {})".format(*figures))
            words = "not estimated" if np.isnan(estimate) else words
            ax.text(1.03, row, words, transform=ax.get_yaxis_transform(), va="center", fontsize="small", **LITERAL)
        label(ax, self.measure)
        title(ax, *self.heading, width=58)


def with_interval(estimate: float, low: float, high: float, level: float, scale: str) -> str:
    """For a title."""
    return signed(f"{rounded(estimate, low, high, scale)[0]} ({interval(estimate, low, high, level, scale)})")


def coefficients(view: ModelView, remark: str = "") -> Panel:
    """Without the intercept, whose scale is unlike the others'. Effects that are ratios are shown as such."""
    terms = view.terms
    specification = view.specification
    first = int(terms[0] == "Intercept" and specification.intercept and len(terms) > 1)
    shown = list(view.shown[first:][:MOST_ROWS])
    figures = np.array([view.table[name][shown] for name in ("estimate", "conf_low", "conf_high")])
    count = f"n = {view.n:,}"
    if len(shown) < len(terms) - first:
        count += f"; {len(shown)} of {len(terms) - first:,} terms"
    family = view.family if isinstance(view, RegressionView) else None
    subject = view.summary().title if family is None else f"Regression of {specification.response_name}"
    heading = [subject, f"{count}{remark}"]
    names = [plain_name(terms[k], specification) for k in shown]
    interval = f"with {percent(view.level)} CI"
    if family is None or not family.has_ratios:
        return Intervals(names, figures, heading, f"Estimate, {interval}").panel()
    quantity = f"{family.ratio_of} ratio" if specification.formula_terms else family.ratio_of
    measure = f"{quantity.capitalize()} of {response_words(specification, family)}, {interval} (log scale)"
    return Intervals(names, exp(figures), heading, measure, scale="ratio", null=1).panel()


def with_coefficients(view: ModelView, panels: dict[str, Panel], has_prediction: bool = False) -> Layout:
    """Shows the panels, which need the rows; where there are no panels or no rows, the coefficients."""
    if panels and view.has_rows:
        return Layout(panels | {"coefficients": coefficients(view)}, list(panels), has_prediction)
    remark = "; no points, as this result does not hold its rows" if panels else ""
    return Layout({"coefficients": coefficients(view, remark)}, ["coefficients"])
