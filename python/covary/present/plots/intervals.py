"""Estimates with their intervals, one to a row. It needs no data, so any fit has this plot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from covary.data.kinds import Floats
from covary.display.numbers import percent
from covary.display.rounding import interval, rounded
from covary.inference.distributions import exp
from covary.models.regression import Regression
from covary.models.result import ModelResult
from covary.present.plots.canvas import BLUE, LITERAL, Layout, Panel, fitted_text, label, name_ticks, signed, title
from covary.present.plots.marks import reference
from covary.present.plots.variables import log_scale, plain_scale
from covary.present.reports.wording import plain_name

MOST_ROWS = 40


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
        rows, (estimates, low, high) = np.arange(len(self.names)), self.figures
        is_drawn = np.isfinite(self.figures)
        if self.scale == "ratio":
            log_scale(ax, "x")
            is_drawn &= (self.figures > 1e-100) & (self.figures < 1e100)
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


def coefficients(result: ModelResult, remark: str = "") -> Panel:
    """Without the intercept, whose scale is its own. A logistic fit's are odds ratios."""
    terms, table, specification = result.terms, result._table, result._specification
    first = int(terms[0] == "Intercept" and specification.intercept and len(terms) > 1)
    shown, is_odds = result._abridged()[0][first:][:MOST_ROWS], "odds_ratio" in table
    figures = np.array([table[name][shown] for name in ("estimate", "conf_low", "conf_high")])
    count = f"n = {result.n:,}" + f"; {len(shown)} of {len(terms) - first:,} terms" * (len(shown) < len(terms) - first)
    subject = (
        f"Regression of {specification.response_name}" if isinstance(result, Regression) else result._describe()[0]
    )
    heading = [subject, f"{count}{remark}"]
    names, interval = [plain_name(terms[k], specification) for k in shown], f"with {percent(result.level)} CI"
    if is_odds:
        odds = "Odds ratio" if specification.formula_terms else "Odds"
        measure = f"{odds} of {specification.response_name} = {specification.event}"
        return Intervals(names, exp(figures), heading, f"{measure}, {interval} (log scale)", "ratio", 1).panel()
    return Intervals(names, figures, heading, f"Estimate, {interval}").panel()


def with_coefficients(result: ModelResult, panels: dict[str, Panel], has_prediction: bool = False) -> Layout:
    """Shows the panels, which need the rows; where there are no panels or no rows, the coefficients."""
    if panels and result._has_rows():
        return Layout(panels | {"coefficients": coefficients(result)}, list(panels), has_prediction)
    remark = "; no points, as this result does not hold its rows" * bool(panels)
    return Layout({"coefficients": coefficients(result, remark)}, ["coefficients"])
