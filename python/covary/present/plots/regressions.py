"""Linear and logistic fits over their data, where one number and one factor at most decide the fit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from covary.data.kinds import Floats, values_of
from covary.display.numbers import percent
from covary.display.rounding import rounded, share
from covary.errors import DataError
from covary.formula.specification import Input, Specification
from covary.inference.distributions import t_quantile
from covary.present.plots.canvas import (
    COLOURS,
    MARKERS,
    WHOLE,
    Layout,
    Panel,
    fitted_text,
    ink,
    label,
    layout,
    legend,
    name_ticks,
    room,
    signed,
    title,
)
from covary.present.plots.intervals import with_coefficients
from covary.present.plots.marks import MOST_POINTS, cell_sums, cloud, curve, group_handle, line_colour, pooled
from covary.present.plots.variables import Variable, read_levels, read_pair, rows_where, set_axes
from covary.present.views import CurveView, LeastSquaresView, Predicts, RegressionView

MOST_LEVELS_ALONE = 20
MOST_RATES = 10
MOST_IN_RUG = 1000  # rows that are marked along the top and bottom
LEAST_COMMON_RATE = 0.3  # below this, the axis spans the rates and not 0 to 1
LOGARITHMS = ("log", "log10", "log2")


class _Scene(NamedTuple):
    """A fit and the rows that it used."""

    fit: RegressionView
    x: Variable | None
    y: Variable
    factor: Input | None
    groups: NDArray[np.intp] | None
    weights: Floats

    def levels(self) -> tuple[Any, ...]:
        return (self.factor.levels or ()) if self.factor else (None,)

    def predictions(self, band: str | None, grid: Floats | None, positions: NDArray[np.intp]) -> list[Floats]:
        """The estimates, and with a band its limits."""
        import pandas as pd

        new: dict[str, Any] = {}
        if self.x is not None and grid is not None:
            new[self.x.name] = self.x.as_input(grid)
        if self.factor:
            new[self.factor.name] = pd.Categorical.from_codes(positions, pd.Index(self.levels(), tupleize_cols=False))
        return _predictions(self.fit.model, new, band)

    def curves(self, ax: Axes, band: str | None) -> None:
        assert self.x is not None
        for k in range(len(self.levels())):
            in_level = slice(None) if self.groups is None else self.groups == k
            grid = self.x.grid(in_level)
            try:
                heights, *limits = self.predictions(band, grid, np.full(len(grid), k))
            except DataError:  # a term such as 1 / x is undefined somewhere between the rows
                grid = np.quantile(self.x.values[in_level], np.linspace(0, 1, len(grid)), method="nearest")
                heights, *limits = self.predictions(band, grid, np.full(len(grid), k))
            is_over_cloud = self.factor is None and not self.fit.family.has_events
            curve(ax, grid, heights, line_colour(len(self.weights)) if is_over_cloud else COLOURS[k], limits)
        if self.factor:
            legend(ax, [(group_handle(k), level) for k, level in enumerate(self.levels())], self.factor.name)

    def name_levels(self, ax: Axes) -> None:
        assert self.factor is not None
        levels = self.levels()
        width = room(ax) // len(levels)
        if max(len(str(level)) for level in levels) <= width * (2 if width > 11 else 1):
            name_ticks(ax.xaxis, range(len(levels)), levels, width, 2)
        else:
            name_ticks(ax.xaxis, range(len(levels)), levels, 24, rotation=40, ha="right", rotation_mode="anchor")
            ax.yaxis.label.set_text(fitted_text(ax.get_ylabel().replace("\n", " "), 3 * room(ax, upright=True) // 4, 3))
        ax.set_xlim(-0.6, len(levels) - 0.4)
        label(ax, self.factor.name)


def _predictions(fit: Predicts, new: dict[str, Any], band: str | None) -> list[Floats]:
    if band is None:
        return [fit.predict(new)]
    table = fit.predict_interval(new, kind=band)
    return [np.asarray(table[name], float) for name in ("estimate", "conf_low", "conf_high")]


def _drawable(specification: Specification) -> tuple[Input | None, Input | None] | None:
    """The one numeric input and the one factor, if the model has no more than those."""
    inputs = specification.predictor_inputs()
    numbers, factors = ([item for item in inputs if (item.levels is None) == wanted] for wanted in (True, False))
    if not inputs or len(numbers) > 1 or len(factors) > 1 or len({item.name for item in inputs}) < len(inputs):
        return None
    if factors and len(factors[0].levels or ()) > (len(COLOURS) if numbers else MOST_LEVELS_ALONE):
        return None
    return next(iter(numbers), None), next(iter(factors), None)


def _read(fit: RegressionView, number: Input | None, factor: Input | None) -> _Scene:
    specification = fit.specification
    weights = fit.per_row("weight")
    used = rows_where(~np.isnan(weights))
    table = fit.data()
    x = None
    if number:
        steps = specification.steps[: specification.predictor_steps]
        uses = [step.operation for step in steps if number.step in (step.left, step.right)]
        log = number.step not in specification.predictors and all(use in LOGARITHMS for use in uses)
        x = Variable(number.name, values_of(table.column(number.name).view)[used], number.unit, log)
    unit = next((item.unit for item in specification.inputs if item.step == specification.response), "")
    y = Variable(specification.response_name, fit.per_row("response")[used], unit)
    weights = weights[used] / weights[used].mean() if fit.specification.weight_kind == "sampling" else weights[used]
    return _Scene(fit, x, y, factor, read_levels(factor, table, used) if factor else None, weights)


def _band_words(band: str | None, level: float, shape: str = "band") -> str:
    return f" with {percent(level)} {band} {shape}" if band else ""


@layout.register
def _regression(fit: RegressionView, band: str | None) -> Layout:
    if (inputs := _drawable(fit.specification)) is None:
        return with_coefficients(fit, {})
    if band == "prediction" and fit.specification.weights >= 0 and fit.specification.weight_kind in (None, "precision"):
        raise DataError(
            "A weighted fit has no one prediction band, since the scatter of a new case depends on its weight. Use "
            '`band="confidence"`, or `predict_interval(new, kind="prediction", weights=...)`.'
        )
    draw = _probabilities if fit.family.has_events else _means
    has_legend = all(inputs)
    size = (WHOLE[0] + 1.2, WHOLE[1]) if has_legend else WHOLE
    panel = Panel(lambda ax: draw(_read(fit, *inputs), band, ax), size)
    return with_coefficients(fit, {"fit": panel}, has_prediction=fit.family.is_least_squares)


def _means(scene: _Scene, band: str | None, ax: Axes) -> None:
    fit = scene.fit
    specification = scene.fit.specification
    count = len(scene.levels())
    assert isinstance(fit, LeastSquaresView)
    weights = scene.weights if specification.weights >= 0 else None
    if scene.x is not None:
        cloud(ax, scene.x, scene.y, scene.groups, weights)
        scene.curves(ax, band)
        what = f"Least squares{_band_words(band, fit.level, 'bands' if count > 1 else 'band')}"
    else:
        assert scene.groups is not None
        # Multiples of the golden ratio jitter the points evenly, and alike in every run.
        spread = 0.5 * (np.arange(len(scene.groups)) * 0.6180339887 % 1 - 0.5)
        cloud(ax, Variable("", scene.groups + spread), scene.y, None, weights)
        means, *limits = scene.predictions(band, None, np.arange(count))
        _estimates(ax, np.arange(count), means, limits, ink(), cap=12)
        scene.name_levels(ax)
        what = f"Means{_band_words(band, fit.level, 'intervals')}"
    remarks = [f"R\N{SUPERSCRIPT TWO} = {share(fit.r_squared)}, n = {fit.n:,}"]
    if weights is not None:
        name = specification.weights_name
        remarks.append(f"weighted by {name} (point area)" if len(weights) <= MOST_POINTS else f"weighted by {name}")
    title(ax, what, "; ".join(remarks))


def _estimates(ax: Axes, x: Any, y: Floats, limits: list[Floats], colour: Any, marker: str = "o", cap: int = 0) -> None:
    if limits:
        ax.vlines(x, limits[0], limits[1], color=colour, zorder=4, linewidth=1.5 if cap else 0.8)
    for ends in limits if cap else ():
        ax.plot(x, ends, "_", color=colour, markersize=cap, markeredgewidth=1.5, zorder=4)
    ax.plot(x, y, marker, color=colour, markersize=5, zorder=5)


def _probabilities(scene: _Scene, band: str | None, ax: Axes) -> None:
    fit = scene.fit
    count = len(scene.levels())
    label(ax, y=f"Probability of {scene.y.name} = {fit.specification.event}")
    if scene.x is not None:
        set_axes(ax, scene.x)
        scene.curves(ax, band)
        for k in range(count):
            in_level = slice(None) if scene.groups is None else scene.groups == k
            x = scene.x._replace(values=scene.x.values[in_level])
            outcomes = scene.y.values[in_level]
            places, rates, *limits = _rates(
                x, outcomes, scene.weights[in_level], fit.level, MOST_RATES if count < 3 else 6
            )
            colour = COLOURS[k] if scene.factor else ink()
            _estimates(ax, places, rates, limits if count == 1 else [], colour, MARKERS[k])
            if fit.n <= MOST_IN_RUG and fit.specification.weights < 0:
                ax.plot(x.values, outcomes + (outcomes - 0.5) * 0.07, "|", color=COLOURS[k], alpha=0.5, markersize=6)
        what = f"Logistic fit{_band_words(band, fit.level, 'bands' if count > 1 else 'band')}"
        limits_words = f" with {percent(fit.level)} CI" if count == 1 else ""
        points = f"Points are observed rates{limits_words}; "
    else:
        assert scene.groups is not None
        chances, *limits = scene.predictions(band, None, np.arange(count))
        _estimates(ax, np.arange(count), chances, limits, COLOURS[0], cap=12)
        scene.name_levels(ax)
        what = f"Logistic fit{_band_words(band, fit.level, 'intervals')}"
        points = ""
    if ax.dataLim.y1 > LEAST_COMMON_RATE:
        ax.set_ylim(-0.07, 1.07)
    title(ax, what, f"{points}n = {scene.weights.sum():,.10g}")


def _rates(x: Variable, outcomes: Floats, weights: Floats, level: float, most: int) -> list[Floats]:
    """The mean x, the share of events and its Wilson limits: for each value of x if those are few, and otherwise
    in bins of about equal numbers of cases."""
    along = x.along_axis()
    sums = cell_sums(along, 20_000, weights, along, outcomes)
    if sums.shape[1] > most + 2 or sums[0].sum() < 3 * sums.shape[1]:
        sums = pooled(sums, np.clip(sums[0].sum() // 8, 2, most))
    cases = sums[0]
    places = sums[1] / sums[0]
    rates = np.clip(sums[2] / sums[0], 0, 1)
    # Wilson's (1927) score interval, in which `shrinkage` is z squared over n.
    shrinkage = t_quantile(level, np.inf) ** 2 / cases
    centre = rates + shrinkage / 2
    margin = np.sqrt(shrinkage * (rates * (1 - rates) + shrinkage / 4))
    return [
        10**places if x.log else places,
        rates,
        (centre - margin) / (1 + shrinkage),
        (centre + margin) / (1 + shrinkage),
    ]


@layout.register
def _curve(view: CurveView, band: str | None) -> Layout:
    return with_coefficients(view, {"fit": Panel(partial(_draw_curve, view, band))}, has_prediction=True)


def _draw_curve(view: CurveView, band: str | None, ax: Axes) -> None:
    specification = view.specification
    x, y = read_pair(specification, view.data())
    cloud(ax, x, y)
    grid = np.union1d(x.grid(), x._replace(log=view.form == "power").grid())
    heights, *limits = _predictions(view.model, {x.name: x.as_input(grid)}, band)
    curve(ax, grid, heights, line_colour(view.n), limits)
    a, b = (
        signed(rounded(row.estimate, row.conf_low, row.conf_high, scale)[0])
        for row, scale in ((view["a"], "ratio"), (view["b"], "linear"))
    )
    figures = f"a = {a}, b = {b}" if 0 < view["a"].estimate < np.inf else f"b = {b}"
    title(ax, f"{view.equation}{_band_words(band, view.level)}", f"{figures}, n = {view.n:,}")
