"""Intervals and tests for each kind of line, from its fitted state."""

import math
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.inference.distributions import ratio, t_p_value, t_quantile
from covary.inference.estimates import Columns, wald_table

NAMES = {
    "sma": "Standardised major axis",
    "ma": "Major axis",
    "ranged_ma": "Ranged major axis",
    "ols": "Least-squares line",
    "deming": "Deming regression",
    "weighted_deming": "Weighted Deming regression",
    "passing_bablok": "Passing-Bablok regression",
    "theil_sen": "Theil-Sen line",
}
RANK_METHODS = ("passing_bablok", "theil_sen")
JACKKNIFE_METHODS = ("deming", "weighted_deming")
UNBOUNDED = -math.inf, math.inf
ROUNDING = 16 * 2.0**-52


def misfit(method: str, slope: Any, hypothesis: Any, unexplained: Any, elongation: Any) -> Any:
    """rho^2 / (1 - rho^2), where rho correlates the residual and fitted scores of an SMA or MA line at the hypothesis.
    It is written in the gap between the two slopes, so nothing cancels."""
    if method == "sma":
        gap = (slope / hypothesis - hypothesis / slope) / 2
    else:
        angle = np.arctan2(hypothesis - slope, 1 + hypothesis * slope)
        gap = elongation * (np.sin(2 * angle) / 2 if method == "ma" else np.sin(angle))
    return np.where(abs(hypothesis - slope) <= ROUNDING * abs(slope), 0, ratio(gap * gap, unexplained))


class LineInference(NamedTuple):
    fit: _core.LineFit
    method: str
    has_intercept: bool

    @property
    def df(self) -> int:
        return self.fit.moments.n - 1 - self.has_intercept

    @property
    def elongation(self) -> float:
        """The gap between the two principal sums of squares, over the root of Sxx Syy."""
        steepness = self.fit.y_size / self.fit.x_size / self.fit.aspect
        return math.hypot(steepness - 1 / steepness, 2 * self.fit.correlation)

    @property
    def _noise(self) -> float:
        return math.sqrt(self.fit.slope_factor * self.fit.unexplained / self.df)

    def slope_error(self) -> float:
        fit = self.fit
        if self.method in ("ols", "sma"):
            return fit.y_size / fit.x_size * self._noise
        if self.method in ("ma", "ranged_ma"):
            return self._noise / self.elongation * (fit.aspect + fit.slope * (fit.slope / fit.aspect))
        return fit.slope_error

    def height_error(self, x: float) -> float:
        """The standard error of the line's height at x. NaN for Passing-Bablok, which has no formula."""
        fit, error = self.fit, self.fit.height_error
        if self.method not in RANK_METHODS + JACKKNIFE_METHODS:
            misaim = fit.correlation - fit.slope * fit.x_size / fit.y_size
            error = fit.y_size * math.sqrt(fit.height_factor * (fit.unexplained + misaim**2) / self.df / fit.moments.n)
        if math.isinf(self.slope_error()) and self.method != "passing_bablok":
            return math.inf
        lever, together = (x - fit.x_centre) * self.slope_error(), fit.error_correlation
        return math.hypot(error + together * lever, math.sqrt(1 - together**2) * lever)

    def slope_limits(self, level: float) -> tuple[float, float]:
        fit, quantile = self.fit, t_quantile(level, self.df)
        if self.method in RANK_METHODS:
            return fit.slope_low, fit.slope_high
        if self.method == "sma":
            factor = math.hypot(1, quantile * self._noise) + quantile * self._noise
            return _ordered(fit.slope / factor, fit.slope * factor)
        if self.method not in ("ma", "ranged_ma"):
            return fit.slope - quantile * self.slope_error(), fit.slope + quantile * self.slope_error()
        turns = 2 if self.method == "ma" else 1  # smatr and lmodel2 differ here
        if (sine := turns * quantile * self._noise / self.elongation) >= 1:
            return UNBOUNDED
        slope, turn = fit.slope / fit.aspect, math.tan(math.asin(sine) / turns)
        if abs(slope) * turn >= 1:  # the interval passes through the vertical
            return UNBOUNDED
        return fit.aspect * (slope - turn) / (1 + slope * turn), fit.aspect * (slope + turn) / (1 - slope * turn)

    def slope_statistic(self, hypothesis: float) -> float:
        """F on 1 and df; not for rank methods."""
        fit = self.fit
        if self.method in ("sma", "ma", "ranged_ma"):
            gap = misfit(self.method, fit.slope / fit.aspect, hypothesis / fit.aspect, fit.unexplained, self.elongation)
            return float(self.df * gap / fit.slope_factor)
        return _squared_score(fit.slope, hypothesis, abs(fit.slope), self.slope_error())

    def intercept_statistic(self, hypothesis: float) -> float:
        """F on 1 and df; not for Passing-Bablok."""
        fit = self.fit
        if self.method == "ranged_ma" and fit.x_centre != 0:  # its limits are the lines through the means
            return self.slope_statistic((fit.y_centre - hypothesis) / fit.x_centre)
        size = abs(fit.intercept) + abs(fit.slope * fit.x_centre)
        return _squared_score(fit.intercept, hypothesis, size, self.height_error(0))

    def table(self, level: float) -> Columns:
        """The intercept's row, then the slope's."""
        fit, df = self.fit, self.df
        table = wald_table(
            np.array([fit.intercept, fit.slope]), np.array([self.height_error(0), self.slope_error()]), df, level
        )
        limits = self.slope_limits(level)
        table["conf_low"][1], table["conf_high"][1] = limits
        if self.method in RANK_METHODS:
            table["statistic"][1], table["df"][1] = fit.slope_score, math.inf
        elif self.method not in JACKKNIFE_METHODS:
            table["statistic"][1] = ratio(fit.correlation, self._noise)
        if self.method == "ranged_ma" and fit.x_centre != 0:
            table["conf_low"][0], table["conf_high"][0] = _ordered(*(fit.y_centre - b * fit.x_centre for b in limits))
            table["statistic"][0] = math.copysign(math.sqrt(self.intercept_statistic(0)), fit.intercept)
        if self.method == "passing_bablok":
            table["conf_low"][0], table["conf_high"][0] = fit.intercept_low, fit.intercept_high
            table["std_error"][0] = (fit.intercept_high - fit.intercept_low) / (2 * t_quantile(level, math.inf))
            table["statistic"][0], table["df"][0] = fit.intercept_score, math.inf
        table["p_value"] = np.array(
            [t_p_value(t, float(df)) for t, df in zip(table["statistic"], table["df"], strict=True)]
        )
        return {name: column[1 - self.has_intercept :] for name, column in table.items()}


def _ordered(a: float, b: float) -> tuple[float, float]:
    return min(a, b), max(a, b)


def _squared_score(estimate: float, hypothesis: float, size: float, error: float) -> float:
    score = 0.0 if abs(estimate - hypothesis) <= ROUNDING * size else float(ratio(estimate - hypothesis, error))
    return score * score
