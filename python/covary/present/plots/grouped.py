"""One estimate across the groups of a `by=` fit."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from covary.data.kinds import Floats
from covary.display.numbers import counted, percent
from covary.errors import DataError
from covary.inference.distributions import exp
from covary.present.plots.canvas import BLUE, COLOURS, Layout, Panel, layout, title
from covary.present.plots.intervals import LARGEST_RATIO, MOST_ROWS, Intervals
from covary.present.plots.marks import reference
from covary.present.plots.variables import Variable, set_axes, timeline
from covary.present.reports.grouped import group_names, main_terms, measure_of, scale_of
from covary.present.views import GroupedView, GroupView

MOST_PANELS = 4
MOST_INTERVALS = 300
LARGEST_DRAWN = 1e300
LIMITS = ("estimate", "conf_low", "conf_high")


def _figures(fits: GroupedView, where: tuple[slice | int, slice | int]) -> Floats:
    """The estimates, low limits and high limits, as three rows."""
    figures = np.array([fits.table[name][where] for name in LIMITS])
    return np.asarray(exp(figures)) if scale_of(fits) == "ratio" else figures


@layout.register
def _grouped(fits: GroupedView, band: str | None) -> Layout:
    terms = fits.terms
    is_estimated = ~np.asarray(np.isnan(fits.table["estimate"]).all(axis=0))
    if not is_estimated.any():
        raise DataError(f"No group could be fitted, so there is nothing to plot. {fits.fault_notes()[0]}")
    panels = {terms[k]: _panel(fits, int(k)) for k in np.flatnonzero(is_estimated)}
    shown = [terms[k] for k in main_terms(fits) if is_estimated[k]][:MOST_PANELS]
    return Layout(panels, shown or list(panels)[:1])


def _panel(fits: GroupedView, position: int) -> Panel:
    measure = measure_of(fits, position)
    scale = scale_of(fits)
    measure = measure[0].upper() + measure[1:]
    heading = [fits.title, f"By {', '.join(fits.by)}: {counted(fits.group_count, 'group')}, n = {fits.n:,}"]
    if fits.family is not None and fits.family.has_events:
        heading[0] += f" (event: {fits.specification.event})"
    if fits.group_count > MOST_ROWS:
        return Panel(partial(_many, fits, position, measure, heading))
    measure += f", with {percent(fits.level)} CI"
    if scale == "ratio":
        measure += " (log scale)"
    figures = _figures(fits, np.s_[:, position])
    return Intervals(group_names(fits), figures, heading, measure, scale, int(scale == "ratio")).panel()


def _many(fits: GroupedView, position: int, measure: str, heading: list[str], ax: Axes) -> None:
    """The groups along their dates, or else by their estimates. Of very many, evenly spaced ones stand for all."""
    figures = _figures(fits, np.s_[:, position])
    is_ratio = scale_of(fits) == "ratio"
    order = np.flatnonzero(~np.isnan(figures[0]))
    is_dated = fits.is_dated
    order = order if is_dated else order[np.argsort(figures[0, order])]
    ranks = np.unique(np.linspace(0, len(order) - 1, MOST_INTERVALS).round().astype(int))
    drawable = (1 / LARGEST_RATIO, LARGEST_RATIO) if is_ratio else (-LARGEST_DRAWN, LARGEST_DRAWN)
    estimates, low, high = np.clip(figures[:, order[ranks]], *drawable)
    x = Variable("Groups, ranked by estimate", ranks + 1.0)
    if is_dated:
        x = timeline(fits.by[0], np.array(fits.keys(order[ranks]), "M8"))
    set_axes(ax, x, Variable(measure, estimates, log=is_ratio))
    ax.plot(x.values, estimates, ".", color=BLUE, markersize=4, zorder=3)
    # Small groups can have extreme estimates. So the axis spans the middle 98% of estimates and 80% of limits.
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
    bars = f"Bars are {percent(fits.level)} CI"
    if len(ranks) < len(order):
        bars += f", of {len(ranks)} evenly spaced groups"
    unseen = {"off the scale": beyond, "not estimated": fits.group_count - len(order)}
    title(ax, *heading, bars, "; ".join(f"{count:,} {why}" for why, count in unseen.items() if count))


def _middle(limits: Floats) -> Floats:
    known = np.sort(limits[np.abs(limits) < LARGEST_RATIO])
    return known[len(known) // 10 : len(known) - len(known) // 10]


@layout.register
def _one_group(group: GroupView, band: str | None) -> Layout:
    fits = group.fits
    if not group.is_fitted:
        raise DataError(f"The group {group.key} could not be fitted, so there is nothing to plot. {group.fault}")
    shown = main_terms(fits)[:MOST_ROWS]
    scale = scale_of(fits)
    heading = [group.summary().title, "No points, as this result does not hold its rows"]
    quantity = f"{fits.family.ratio_of.capitalize()} ratio" if fits.family and fits.family.has_ratios else "Estimate"
    measure = f"{quantity}, with {percent(fits.level)} CI"
    figures = _figures(fits, np.s_[group.place, shown.start : shown.stop])
    intervals = Intervals([fits.terms[k] for k in shown], figures, heading, measure, scale, int(scale == "ratio"))
    return Layout({"coefficients": intervals.panel()}, ["coefficients"])
