"""Points, densities, curves and histograms."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from covary.data.kinds import Floats
from covary.present.plots.canvas import BLUE, COLOURS, GREY, LITERAL, MARKERS, VERMILION
from covary.present.plots.variables import Variable, log_ticks, set_axes

MOST_POINTS = 10_000  # more are drawn as a density
CELLS = 120  # along each side of a density


def cells(values: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
    """The equal cell that each value falls in, and the cells' edges."""
    low = float(values.min())
    high = float(values.max())
    if low == high:
        low = low - (abs(low) or 1) / 2
        high = high + (abs(high) or 1) / 2
    elif high - low < 4 * count and np.all(values[:1000] % 1 == 0) and high - low > count / 4:
        # Whole numbers get cells of a whole width. Otherwise some cells would hold more values, and show as stripes.
        width = np.ceil((high - low + 1) / count)
        count = int(np.ceil((high - low + 1) / width))
        low -= 0.5
        high = low + count * width
    index = values - low
    index *= count / (high - low) * (1 - 1e-12)  # so that the highest value falls in the last cell
    return index.astype(np.intp), np.linspace(low, high, count + 1)


def cell_sums(x: Floats, count: int, weights: Floats, *values: Floats) -> Floats:
    """A column for each cell of x that has any weight: that weight, then the weighted sum of each of the values."""
    index = cells(x, count)[0]
    sums: Floats = np.array([np.bincount(index, weights), *(np.bincount(index, weights * column) for column in values)])
    return sums[:, sums[0] > 0]


def pooled(sums: Floats, count: float) -> Floats:
    """Cell sums added up into at most `count` bins of about equal weight."""
    bins = ((np.cumsum(sums[0]) - sums[0] / 2) / sums[0].sum() * count).astype(int)
    return np.add.reduceat(sums, np.unique(bins, return_index=True)[1], axis=1)


def cloud(
    ax: Axes, x: Variable, y: Variable, groups: NDArray[np.intp] | None = None, weights: Floats | None = None
) -> None:
    """The rows on labelled axes. `groups` choose the colours and markers; areas follow the `weights`."""
    set_axes(ax, x, y)
    count = len(x.values)
    if count > MOST_POINTS:
        _density(ax, x, y, with_key=groups is None)
        return
    # The more points there are, the smaller and fainter each is.
    area = np.interp(np.log10(count), [1.5, 4], [32, 5])
    alpha = np.interp(np.log10(count), [1.5, 4], [0.8, 0.25])
    areas = np.full(count, area) if weights is None else np.maximum(2, 4 * area * weights / weights.max())
    for k in [0] if groups is None else np.unique(groups):
        in_group = slice(None) if groups is None else groups == k
        style: dict[str, Any] = {"color": COLOURS[k], "marker": MARKERS[k], "alpha": alpha, "linewidths": 0}
        ax.scatter(x.values[in_group], y.values[in_group], areas[in_group], **style)


def _density(ax: Axes, x: Variable, y: Variable, with_key: bool) -> None:
    across, x_edges = cells(x.along_axis(), CELLS)
    up, y_edges = cells(y.along_axis(), CELLS)
    shape = len(y_edges) - 1, len(x_edges) - 1
    up *= shape[1]
    up += across
    counts = np.bincount(up, minlength=shape[0] * shape[1]).reshape(shape)
    shades = ListedColormap(
        mpl.colormaps["Blues" if with_key else "Greys"](np.linspace(0.22, 0.8 if with_key else 0.6))
    )
    mesh = ax.pcolormesh(
        10**x_edges if x.log else x_edges,
        10**y_edges if y.log else y_edges,
        np.ma.masked_equal(counts, 0),
        cmap=shades,
        norm=LogNorm(1, max(10, counts.max())),
        rasterized=True,
        zorder=0.5,
    )
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()
    ax.autoscale_view()
    key = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.025, 0.38)))
    key.set_label("Rows per cell", fontsize="small", **LITERAL)
    key.ax.tick_params(labelsize="small")
    key.outline.set_visible(False)
    log_ticks(key.ax.yaxis)


def line_colour(count: int) -> str:
    """One that stands out from a cloud of this many rows."""
    return BLUE if count <= MOST_POINTS else VERMILION


def curve(ax: Axes, x: Floats, y: Floats, colour: Any, limits: Sequence[Floats] = (), **style: Any) -> Any:
    """A line, with a band between any two finite `limits`. Returns its handle for a legend."""
    style.setdefault("linewidth", 1.8)
    (line,) = ax.plot(x, y, color=colour, zorder=3, **style)
    if not limits or not np.isfinite(limits).any():
        return line
    return ax.fill_between(x, limits[0], limits[1], color=colour, alpha=0.2, linewidth=0), line


def group_handle(k: int) -> Line2D:
    return Line2D([], [], color=COLOURS[k], marker=MARKERS[k], markersize=5, linewidth=1.8)


def reference(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    style: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1}
    if x is not None:
        ax.axvline(x, **style)
    if y is not None:
        ax.axhline(y, **style)


def histogram(ax: Axes, values: Floats, span: tuple[float, float] | None = None) -> tuple[Floats, Floats]:
    """Returns the counts and edges."""
    low, high = span or (values.min(), values.max())
    if high - low <= 1e-12 * abs(high):
        low = low - (abs(low) or 1) / 100
        high = high + (abs(high) or 1) / 100
    counts, edges = np.histogram(values, int(np.clip(2.5 * len(values) ** (1 / 3), 5, 80)), (low, high))
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.4)
    return counts.astype(float), edges


def smoother(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Local lines with tricube weights over the nearest two thirds of the rows, as in LOWESS. They are fitted to the
    means of narrow cells, so the cost is one pass."""
    index, edges = cells(x, 400)
    counts = np.bincount(index)
    span = edges[-1] - edges[0]
    is_filled = counts > 0
    places, means = (np.bincount(index, values)[is_filled] / counts[is_filled] for values in (x - edges[0], y))
    counts = counts[is_filled]
    places = places / span
    if len(places) < 5:
        return edges[0] + places * span, means
    grid = places[np.unique(np.searchsorted(places, np.linspace(0, places[-1], 80)))]
    gaps = places - grid[:, None]
    order = np.argsort(np.abs(gaps), axis=1)
    enough = np.maximum(3, (np.cumsum(counts[order], axis=1) < 2 / 3 * len(x)).sum(axis=1))
    bandwidth = np.take_along_axis(np.abs(gaps), np.take_along_axis(order, enough[:, None], 1), 1)
    weights = counts * np.clip(1 - np.abs(gaps / (1.01 * bandwidth)) ** 3, 0, 1) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * gaps).sum(axis=1)
    centred = gaps - centre[:, None]
    slope = (weights * centred) @ means / (weights * centred**2).sum(axis=1)
    return edges[0] + grid * span, weights @ means - slope * centre
