"""Each coefficient of a rolling fit, along the rows or their times."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from covary.data.kinds import Floats
from covary.display.numbers import percent
from covary.errors import DataError
from covary.present.plots.canvas import BLUE, Layout, Panel, layout, title
from covary.present.plots.marks import reference
from covary.present.plots.variables import Variable, set_axes, timeline
from covary.present.views import RollingView

MOST_PANELS = 5
MOST_WINDOWS = 4000  # more are binned, and each bin drawn from its lowest to its highest, so that no spike is lost


@layout.register
def _rolling(fit: RollingView, band: str | None) -> Layout:
    terms = fit.specification.terms
    estimated = [term for term, column in zip(terms, fit.coef.T, strict=True) if not np.isnan(column).all()]
    if not estimated:
        raise DataError(f"No window has the {fit.min_rows:,} complete rows to be fitted, so there is nothing to plot.")
    shown = [term for term in estimated if term != "Intercept"][:MOST_PANELS] or estimated
    size = (7.5, 3.6 if len(shown) == 1 else 2.5)
    return Layout({term: Panel(partial(_path, fit, term, band), size) for term in estimated}, shown)


def _ends(fit: RollingView) -> Variable:
    if (times := fit.times()) is None:
        return Variable("Last row of the window", np.arange(len(fit.coef), dtype=float))
    return timeline("End of the window", times)


def _path(fit: RollingView, term: str, band: str | None, ax: Axes) -> None:
    ends = _ends(fit)
    row = fit.path(term)
    x = ends.values
    y = row.estimate
    limits = [row.conf_low, row.conf_high] if band else []
    if len(x) > MOST_WINDOWS:
        starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], MOST_WINDOWS // 2, endpoint=False)))
        x = np.repeat(x[starts], 2)
        y = np.column_stack(_extremes(y, y, starts)).ravel()
        limits = [np.repeat(each, 2) for each in _extremes(limits[0], limits[1], starts)] if limits else []
    set_axes(ax, ends, Variable(f"Coefficient of {term}", y))
    ax.plot(x, y, color=BLUE, linewidth=1.2 if len(x) < 1000 else 0.7, marker="." if len(x) < 60 else "")
    if has_band := bool(limits) and np.isfinite(limits[0]).any():
        # The first windows may have hardly any degrees of freedom; their band should not flatten the rest.
        widths = limits[1] - limits[0]
        is_usual = widths <= 3 * np.nanmedian(widths)
        ax.update_datalim([(x[-1], limits[0][is_usual].min()), (x[-1], limits[1][is_usual].max())])
        ax.autoscale_view()
        ax.set_ylim(ax.get_ylim())
        ax.fill_between(x, limits[0], limits[1], color=BLUE, alpha=0.2, linewidth=0)
    ax.set_ylim(ax.get_ylim())
    reference(ax, y=0)
    words = f", with pointwise {percent(fit.level)} CI" if has_band else ""
    title(ax, f"{fit.specification.response_name}, fitted on {fit.window}{words}")


def _extremes(low: Floats, high: Floats, starts: NDArray[np.intp]) -> list[Floats]:
    return [np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)]
