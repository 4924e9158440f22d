"""One estimate across the groups of a `by=` fit."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from covary.data.kinds import Floats
from covary.display.numbers import counted, percent
from covary.errors import DataError
from covary.inference.distributions import exp
from covary.inference.estimates import Columns
from covary.models.grouped import GroupedFit, GroupSummary
from covary.present.plots.canvas import BLUE, COLOURS, Layout, Panel, layout, title
from covary.present.plots.intervals import MOST_ROWS, Intervals
from covary.present.plots.marks import reference
from covary.present.plots.variables import Variable, set_axes, timeline
from covary.present.reports.grouped import group_names, main_terms, measure_of, scale_of

MOST_PANELS = 4
MOST_INTERVALS = 300
LIMITS = ("estimate", "conf_low", "conf_high")


def _figures(table: Columns, where: tuple[slice, int] | slice) -> Floats:
    figures = np.array([table[name][where] for name in LIMITS])
    return np.asarray(exp(figures)) if "odds_ratio" in table else figures


@layout.register
def _grouped(fits: GroupedFit, band: str | None) -> Layout:
    terms, is_estimated = fits.terms, ~np.asarray(np.isnan(fits.estimate).all(axis=0))
    if not is_estimated.any():
        raise DataError(f"No group could be fitted, so there is nothing to plot. {fits._fault_notes(1)[0]}")
    panels = {terms[k]: _panel(fits, int(k)) for k in np.flatnonzero(is_estimated)}
    shown = [terms[k] for k in main_terms(fits) if is_estimated[k]][:MOST_PANELS]
    return Layout(panels, shown or list(panels)[:1])


def _panel(fits: GroupedFit, position: int) -> Panel:
    measure, scale = measure_of(fits, position), scale_of(fits)
    measure = measure[0].upper() + measure[1:]
    heading = [fits._title, f"By {', '.join(fits.by)}: {counted(len(fits), 'group')}, n = {fits.n:,}"]
    if scale == "ratio":
        heading[0] += f" (event: {fits._specification.event})"
    if len(fits) > MOST_ROWS:
        return Panel(partial(_many, fits, position, measure, heading))
    measure += f", with {percent(fits.level)} CI{' (log scale)' * (scale == 'ratio')}"
    figures = _figures(fits._table, np.s_[:, position])
    return Intervals(group_names(fits), figures, heading, measure, scale, int(scale == "ratio")).panel()


def _many(fits: GroupedFit, position: int, measure: str, heading: list[str], ax: Axes) -> None:
    """The groups along their dates, or else by their estimates. Of very many, evenly spaced ones stand for all."""
    figures, is_ratio = _figures(fits._table, np.s_[:, position]), scale_of(fits) == "ratio"
    order, is_dated = np.flatnonzero(~np.isnan(figures[0])), fits._keys.kinds == ("dates",)
    order = order if is_dated else order[np.argsort(figures[0, order])]
    ranks = np.unique(np.linspace(0, len(order) - 1, MOST_INTERVALS).round().astype(int))
    estimates, low, high = np.clip(
        figures[:, order[ranks]], 1e-100 if is_ratio else -1e300, 1e100 if is_ratio else 1e300
    )
    x = Variable("Groups, ranked by estimate", ranks + 1.0)
    if is_dated:
        x = timeline(fits.by[0], np.array(fits._keys.chosen(order[ranks]).of_groups(), "M8"))
    set_axes(ax, x, Variable(measure, estimates, log=is_ratio))
    ax.plot(x.values, estimates, ".", color=BLUE, markersize=4, zorder=3)
    # The smallest groups can be wild, so the scale is that of the middle ones and their usual intervals.
    wild = len(ranks) // 100
    usual = np.concatenate([np.sort(estimates)[wild : len(ranks) - wild], *map(_middle, (low, high))])
    along = ax.yaxis.get_transform()
    bottom, top = along.transform(np.array([usual.min(), usual.max()]))
    if top > bottom:
        ax.set_ylim(*along.inverted().transform(np.array([bottom, top]) + np.array([-0.1, 0.1]) * (top - bottom)))
    bottom, top = ax.set_ylim(ax.get_ylim())
    ax.vlines(x.values, np.clip(low, bottom, top), np.clip(high, bottom, top), color=COLOURS[5], linewidth=0.8)
    reference(ax, y=int(is_ratio))
    beyond = int(np.count_nonzero((figures[0] < bottom) | (figures[0] > top)))
    bars = f"Bars are {percent(fits.level)} CI" + f", of {len(ranks)} evenly spaced groups" * (len(ranks) < len(order))
    unseen = {"off the scale": beyond, "not estimated": len(fits) - len(order)}
    title(ax, *heading, bars, "; ".join(f"{count:,} {why}" for why, count in unseen.items() if count))


def _middle(limits: Floats) -> Floats:
    known = np.sort(limits[np.abs(limits) < 1e100])
    return known[len(known) // 10 : len(known) - len(known) // 10]


@layout.register
def _one_group(group: GroupSummary, band: str | None) -> Layout:
    fits = group._fits
    if not fits._is_fitted(group._place):
        raise DataError(f"The group {group._key} could not be fitted, so there is nothing to plot. {group.status}")
    shown, scale = main_terms(fits)[:MOST_ROWS], scale_of(fits)
    heading = [group._summary().title, "No points, as this result does not hold its rows"]
    measure = f"{'Odds ratio' if scale == 'ratio' else 'Estimate'}, with {percent(fits.level)} CI"
    figures = _figures(group._table, np.s_[shown.start : shown.stop])
    intervals = Intervals([fits._terms[k] for k in shown], figures, heading, measure, scale, int(scale == "ratio"))
    return Layout({"coefficients": intervals.panel()}, ["coefficients"])
