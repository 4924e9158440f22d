"""Several SMA or MA lines compared: Warton, Wright, Falster and Westoby's (2006) tests, as in R's smatr."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.inference.distributions import chi_squared_p_value, t_quantile
from covary.inference.estimates import Test
from covary.inference.lines import UNBOUNDED, LineInference, misfit

GRID_SIZE = 200  # candidates of each kind, in the search for the common slope
MOST_TERMS_AT_ONCE = 2**15  # candidates times groups
LOG_SLOPE_MARGIN = 0.1  # by which the search for an SMA slope goes beyond the groups' slopes
BARTLETT_CORRECTION = 2.5  # taken from each group's n in the likelihood ratio
FINEST_STEP = 1e-18
FARTHEST_LOG_SLOPE = 300  # from the estimate; a limit beyond it is unbounded
LIMIT_STEPS = 400  # tried on each side, to bracket a confidence limit


class CommonSlope:
    """A slope b is sought by its `place`, in which the likelihood is smooth: log |b| for SMA, its angle for MA."""

    def __init__(self, lines: Sequence[LineInference]) -> None:
        self.method = lines[0].method
        self.n = np.array([line.fit.moments.n for line in lines], float)
        self.elongation = np.array([line.elongation for line in lines])

        def each(figure: str) -> Floats:
            return np.array([getattr(line.fit, figure) for line in lines])

        self.slopes = each("slope")
        self.r = each("correlation")
        self.unexplained = each("unexplained")
        self.x = each("x_centre")
        self.y = each("y_centre")
        self.x_size = each("x_size")
        self.y_size = each("y_size")
        pairs = [line.fit.moments for line in lines]
        self.x_gaps = _from_first([(pair.x_axis, pair.x_mean) for pair in pairs])
        self.y_gaps = _from_first([(pair.y_axis, pair.y_mean) for pair in pairs])
        self.sign = math.copysign(1, np.sum(self.r * self.x_size / self.x_size.max() * self.y_size))
        self.place = self._best_place()
        self.slope = float(self._slope_at(self.place))

    def _slope_at(self, place: Any) -> Any:
        return self.sign * np.exp(place) if self.method == "sma" else np.tan(place)

    def _deviance(self, place: Any, weights: Floats) -> Any:
        if np.size(place) > (most := max(1, MOST_TERMS_AT_ONCE // len(self.n))):
            return np.concatenate([self._deviance(place[k : k + most], weights) for k in range(0, len(place), most)])
        hypothesis = np.asarray(self._slope_at(place))[..., None]
        slopes = np.copysign(self.slopes, self.sign) if self.method == "sma" else self.slopes
        return np.log1p(misfit(self.method, slopes, hypothesis, self.unexplained, self.elongation)) @ weights

    def _best_place(self) -> float:
        from scipy.optimize import minimize_scalar

        if self.method == "sma":
            estimates = np.log(np.abs(self.slopes))
            span = estimates.min() - LOG_SLOPE_MARGIN, estimates.max() + LOG_SLOPE_MARGIN
        else:  # an axis and its perpendicular have the same likelihood, so keep within 45 degrees of the pooled axis
            angles = np.arctan(self.slopes)
            weights = self.elongation * (self.x_size / self.x_size.max()) * self.y_size
            pooled = math.atan2(weights @ np.sin(2 * angles), weights @ np.cos(2 * angles)) / 2
            estimates = pooled + (angles - pooled + math.pi / 4) % (math.pi / 2) - math.pi / 4
            span = pooled - math.pi / 4, pooled + math.pi / 4
        grid = self._grid(np.linspace(*span, GRID_SIZE), estimates)
        best = int(np.argmin(self._deviance(grid, self.n)))
        start = grid[best]
        bounds = grid[np.clip([best - 1, best + 1], 0, len(grid) - 1)] - start
        found = minimize_scalar(
            lambda step: self._deviance(start + step, self.n), bounds=bounds, options={"xatol": FINEST_STEP}
        )
        return float(start + found.x if found.fun < self._deviance(start, self.n) else start)

    def _grid(self, even: Floats, estimates: Floats) -> Floats:
        """Candidates for the best place. The deviance may have a local minimum near each group's estimate, so all of
        those are tried. With many groups, a coarse search over their quantiles and the tightest groups comes first, and
        the estimates nearest its best are kept."""
        if len(estimates) <= GRID_SIZE:
            return np.unique([*even, *estimates])
        spread = np.quantile(estimates, np.linspace(0, 1, GRID_SIZE))
        deepest = estimates[np.argsort(self.n * np.log(self.unexplained))[:GRID_SIZE]]
        coarse = np.concatenate([even, spread, deepest])
        best = coarse[np.argmin(self._deviance(coarse, self.n))]
        nearest = estimates[np.argsort(abs(estimates - best))[: 2 * GRID_SIZE]]
        beside = coarse[np.argsort(abs(coarse - best))[: GRID_SIZE // 4]]
        return np.unique([*beside, *nearest])

    def _test(self, statistic: float) -> Test:
        return Test(statistic, len(self.n) - 1, float(chi_squared_p_value(statistic, len(self.n) - 1)))

    def slope_test(self) -> Test:
        return self._test(float(self._deviance(self.place, self.n - BARTLETT_CORRECTION)))

    def limits(self, level: float) -> tuple[float, float]:
        from scipy.optimize import brentq

        target = self.slope_test().statistic + t_quantile(level, math.inf) ** 2
        steps = np.geomspace(FINEST_STEP, FARTHEST_LOG_SLOPE if self.method == "sma" else math.pi / 4, LIMIT_STEPS)
        weights = self.n - BARTLETT_CORRECTION
        ends = []
        for side in (-1, 1):
            beyond = self._deviance(self.place + side * steps, weights) > target
            if not beyond.any():
                return UNBOUNDED
            far = side * steps[np.argmax(beyond)]
            step = brentq(lambda step: self._deviance(self.place + step, weights) - target, 0, far, xtol=1e-300)
            ends.append(self.place + step)
        if self.method == "ma" and max(map(abs, ends)) >= math.pi / 2:
            return UNBOUNDED
        low, high = sorted(self._slope_at(np.array(ends)))
        return float(low), float(high)

    def _score_variance(self, per_x: float, per_y: float) -> Floats:
        """The variance of the score per_x x + per_y y in each group, in units of the largest spread of y."""
        a = per_x * self.x_size / self.y_size.max()
        b = per_y * self.y_size / self.y_size.max()
        variance: Floats = ((a + self.r * b) ** 2 + self.unexplained * b**2) / (self.n - 1)
        return variance

    def _fitted_score(self) -> tuple[float, float]:
        return (self.slope, 1) if self.method == "sma" else (1, self.slope)

    def slope_error(self) -> float:
        scores = self._score_variance(-self.slope, 1) / self._score_variance(*self._fitted_score())
        if self.method == "sma":
            return 2 * abs(self.slope) / math.sqrt((self.n - 2) @ (scores + 1 / scores + 2))
        return (1 + self.slope**2) / math.sqrt((self.n - 2) @ (scores + 1 / scores - 2))

    def elevations(self) -> Floats:
        return np.asarray(self.y - self.slope * self.x)

    def elevation_test(self) -> Test:
        return self._equal_means(-self.slope, 1, self.x_gaps)

    def shift_test(self) -> Test:
        return self._equal_means(*self._fitted_score(), self.x_gaps if self.method == "sma" else self.y_gaps)

    def _equal_means(self, per_x: float, per_y: float, levers: Floats) -> Test:
        """Wald's test that the groups have one mean score. An error in the common slope moves each mean in proportion
        to its lever, so that error is fitted too, by a ridge regression whose penalty is the slope's variance."""
        unit = self.y_size.max()
        spreads = np.sqrt(self._score_variance(per_x, per_y) * (self.n - 1) / self.n / (self.n - 2))

        def standardised(values: Floats) -> Floats:
            return np.asarray((values - np.average(values, weights=spreads**-2)) / spreads)

        scores = standardised((per_x * self.x_gaps + per_y * self.y_gaps) / unit)
        levers = standardised(levers * self.slope_error() / unit)
        error = scores @ levers / (1 + levers @ levers)
        return self._test(float(np.sum((scores - error * levers) ** 2) + error**2))


def _from_first(means: list[tuple[_core.Axis, float]]) -> Floats:
    """Each mean less the first. Its parts are subtracted one by one, so a large offset costs no digits."""
    parts = np.array([(axis.origin, axis.shift, mean / axis.scale) for axis, mean in means])
    gaps: Floats = (parts - parts[0]).sum(axis=1)
    return gaps
