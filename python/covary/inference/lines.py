"""Intervals and tests for each kind of line, from its fitted state."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.inference.correlation import least_p_value
from covary.inference.distributions import ratio, t_p_value, t_quantile
from covary.inference.estimates import COLUMN_NAMES, Columns, wald_table, without_tests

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
LEAST_UNEXPLAINED = 1e-28  # a smaller share is rounding. The core makes it 0 where the data's own rounding is more.


def misfit(method: str, slope: Any, hypothesis: Any, unexplained: Any, elongation: Any) -> Any:
    """rho^2 / (1 - rho^2), where rho correlates the residual and fitted scores of an SMA or MA line at the hypothesis.
    It is written in the gap between the two slopes, so nothing cancels."""
    if method == "sma":
        gap = (slope / hypothesis - hypothesis / slope) / 2
    else:
        angle = np.arctan2(hypothesis - slope, 1 + hypothesis * slope)
        gap = elongation * (np.sin(2 * angle) / 2 if method == "ma" else np.sin(angle))
    return np.where(abs(hypothesis - slope) <= ROUNDING * abs(slope), 0, ratio(gap * gap, unexplained))


def elementwise(method: Callable[..., Any]) -> Callable[..., Any]:
    """For a method that works on one line or on arrays of them, and picks among results that may overflow."""

    @wraps(method)
    def quietly(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            result = method(*arguments)
        return tuple(map(_unwrapped, result)) if type(result) is tuple else _unwrapped(result)

    return quietly


def _unwrapped(value: Any) -> Any:
    return float(value) if getattr(value, "ndim", 1) == 0 else value


class LineInference(NamedTuple):
    fit: _core.LineFit  # or something with an array for each of its figures
    method: str
    has_intercept: bool

    @property
    def df(self) -> int:
        return self.fit.moments.n - 1 - self.has_intercept

    @property
    def is_exact(self) -> bool:
        """Whether the points lie on the line, but for rounding."""
        return self.fit.unexplained < LEAST_UNEXPLAINED

    def is_exactly(self, *, slope: float | None = None, intercept: float | None = None) -> Any:
        """Whether the line is exact, and only rounding sets its slope or its intercept apart from this value."""
        fit = self.fit
        # An error in the slope's last digits is magnified by the data's distance from 0, against its spread.
        slope_rounding = ROUNDING * abs(fit.slope) * np.hypot(1, fit.x_centre / self._x_spread)
        if slope is not None:
            return self.is_exact & (abs(fit.slope - slope) <= slope_rounding)
        rounding = ROUNDING * abs(fit.intercept) + slope_rounding * np.hypot(fit.x_centre, self._x_spread)
        return self.is_exact & (abs(fit.intercept - (intercept or 0)) <= rounding)

    @property
    def _x_spread(self) -> Any:
        return self.fit.x_size / np.sqrt(self.fit.moments.n)

    @property
    def elongation(self) -> Any:
        """The gap between the two principal sums of squares, over the root of Sxx Syy."""
        steepness = self.fit.y_size / self.fit.x_size / self.fit.aspect
        return np.hypot(steepness - 1 / steepness, 2 * self.fit.correlation)

    @property
    def _noise(self) -> Any:
        return np.sqrt(self.fit.slope_factor * self.fit.unexplained / self.df)

    @elementwise
    def slope_error(self) -> Any:
        fit = self.fit
        if self.method in ("ols", "sma"):
            return fit.y_size / fit.x_size * self._noise
        if self.method in ("ma", "ranged_ma"):
            return self._noise / self.elongation * (fit.aspect + fit.slope * (fit.slope / fit.aspect))
        return fit.slope_error

    @elementwise
    def height_error(self, x: Any) -> Any:
        """The standard error of the line's height at x. NaN for Passing-Bablok, which has no formula."""
        fit = self.fit
        error = self.fit.height_error
        slope_error = self.slope_error()
        if self.method not in RANK_METHODS + JACKKNIFE_METHODS:
            misaim = fit.correlation - fit.slope * fit.x_size / fit.y_size
            error = fit.y_size * np.sqrt(
                fit.height_factor * (fit.unexplained + misaim * misaim) / self.df / fit.moments.n
            )
        lever = (x - fit.x_centre) * slope_error
        together = fit.error_correlation
        error = np.hypot(error + together * lever, np.sqrt(1 - together**2) * lever)
        return error if self.method == "passing_bablok" else np.where(np.isinf(slope_error), np.inf, error)

    @elementwise
    def slope_limits(self, level: float) -> tuple[Any, Any]:
        fit = self.fit
        if self.method in RANK_METHODS:
            return fit.slope_low, fit.slope_high
        quantile = t_quantile(level, self.df)
        if self.method == "sma":
            factor = np.hypot(1, quantile * self._noise) + quantile * self._noise
            return _ordered(fit.slope / factor, fit.slope * factor)
        if self.method not in ("ma", "ranged_ma"):
            return fit.slope - quantile * self.slope_error(), fit.slope + quantile * self.slope_error()
        turns = 2 if self.method == "ma" else 1  # smatr and lmodel2 differ here
        sine = turns * quantile * self._noise / self.elongation
        slope = fit.slope / fit.aspect
        turn = np.tan(np.arcsin(sine) / turns)
        is_unbounded = (sine >= 1) | (abs(slope) * turn >= 1)  # the interval passes through the vertical
        low = fit.aspect * (slope - turn) / (1 + slope * turn)
        high = fit.aspect * (slope + turn) / (1 - slope * turn)
        return np.where(is_unbounded, -np.inf, low), np.where(is_unbounded, np.inf, high)

    @elementwise
    def slope_statistic(self, hypothesis: Any) -> Any:
        """F on 1 and df; not for rank methods."""
        fit = self.fit
        if self.method in ("sma", "ma", "ranged_ma"):
            gap = misfit(self.method, fit.slope / fit.aspect, hypothesis / fit.aspect, fit.unexplained, self.elongation)
            return self.df * gap / fit.slope_factor
        return _squared_score(fit.slope, hypothesis, abs(fit.slope), self.slope_error())

    @elementwise
    def intercept_statistic(self, hypothesis: float) -> Any:
        """F on 1 and df; not for Passing-Bablok."""
        fit = self.fit
        size = abs(fit.intercept) + abs(fit.slope * fit.x_centre)
        return _squared_score(fit.intercept, hypothesis, size, self.height_error(0))

    @elementwise
    def rank_p_value(self, score: Any, is_of_correlation: bool) -> Any:
        """Of a normal score. The ties are those of x and y, so they bear only on the test of a slope of 0."""
        from_ties = self.fit.least_p if is_of_correlation else 0
        return np.maximum(t_p_value(score, math.inf), least_p_value(self.fit.moments.n, from_ties))

    @elementwise
    def table(self, level: float) -> Columns:
        """Each column's last axis has the intercept, then the slope."""
        fit = self.fit
        df = self.df
        limits = self.slope_limits(level)
        intercept = wald_table(np.array(fit.intercept), self.height_error(0), df, level, with_p_value=False)
        slope = wald_table(np.array(fit.slope), self.slope_error(), df, level, with_p_value=False)
        slope["conf_low"], slope["conf_high"] = limits
        if self.method in RANK_METHODS:
            slope |= {"statistic": np.array(fit.slope_score), "df": slope["df"] + math.inf}
        elif self.method not in JACKKNIFE_METHODS:
            slope["statistic"] = ratio(fit.correlation, self._noise)
        if self.method == "passing_bablok":
            low, high, score = map(np.array, (fit.intercept_low, fit.intercept_high, fit.intercept_score))
            error = (high - low) / (2 * t_quantile(level, math.inf))
            intercept |= {"conf_low": low, "conf_high": high, "std_error": error, "statistic": score, "df": slope["df"]}
        rows = [intercept, slope][1 - self.has_intercept :]
        for row in rows:
            is_normal = self.method == "passing_bablok" or (self.method == "theil_sen" and row is slope)
            score = row["statistic"]
            row["p_value"] = self.rank_p_value(score, row is slope) if is_normal else t_p_value(score, df)
        if self.has_intercept:
            rows[0] = without_tests(intercept, self.is_exactly(intercept=0))
        return {name: np.array([row[name] for row in rows]).T for name in COLUMN_NAMES}


def _ordered(a: Any, b: Any) -> tuple[Any, Any]:
    return np.minimum(a, b), np.maximum(a, b)


def _squared_score(estimate: Any, hypothesis: Any, size: Any, error: Any) -> Any:
    return np.where(abs(estimate - hypothesis) <= ROUNDING * size, 0.0, ratio(estimate - hypothesis, error)) ** 2
