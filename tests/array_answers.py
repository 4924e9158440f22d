"""For each entry point, a check of its figures on two columns against NumPy, SciPy or exact arithmetic."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit

import covary as cv
from oracles import close, exact_correlation, newton_from, precise_fit, qr_fit, with_ones

TOLERANCE = 1e-8
WINDOW = 9


@dataclass
class Pair:
    """Two columns as covary is given them, and as doubles with NaN where a value is missing."""

    held_x: object
    held_y: object
    all_x: np.ndarray
    all_y: np.ndarray

    def __post_init__(self):
        self.held = (self.held_x, self.held_y)
        self.complete = ~np.isnan(self.all_x) & ~np.isnan(self.all_y)
        self.x = self.all_x[self.complete]
        self.y = self.all_y[self.complete]
        self.positions = np.arange(len(self.complete))
        self.groups = self.positions % 2
        self.table = {"x": self.held_x, "y": self.held_y, "g": self.groups}

    def in_group(self, group):
        rows = self.complete & (self.groups == group)
        return self.all_x[rows], self.all_y[rows]


def assert_close(got, want, floor=0):
    assert got == close(want, TOLERANCE, floor)


def check_correlation(method, independent, pair):
    result = cv.correlate(*pair.held, method=method)
    assert result.n == len(pair.x)
    assert_close(result.estimate, independent(pair.x, pair.y).statistic)


def check_partial_correlation(pair):
    covariance = np.corrcoef([pair.x, pair.y, pair.positions[pair.complete]])
    precision = np.linalg.inv(covariance)
    want = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert_close(cv.correlate("x", "y", pair.table | {"t": pair.positions}, given=["t"]).estimate, want)


def check_matrix(pair):
    result = cv.correlation_matrix(pair.table, ["x", "y"])
    assert result.n[0, 1] == len(pair.x)
    assert_close(result.estimate, np.corrcoef(pair.x, pair.y))


def check_moments(pair):
    result = cv.Moments().update(*pair.held).update(*pair.held).correlation()
    assert result.n == 2 * len(pair.x)
    assert_close(result.estimate, exact_correlation(pair.x, pair.y))


def major_axis(covariance):
    """The slope of the leading eigenvector, by whichever form of the root does not cancel."""
    (xx, xy), (_, yy) = covariance
    root = np.hypot(yy - xx, 2 * xy)
    return (yy - xx + root) / (2 * xy) if yy > xx else 2 * xy / (xx - yy + root)


def standardised_major_axis(covariance):
    return np.sign(covariance[0, 1]) * np.sqrt(covariance[1, 1] / covariance[0, 0])


def through_means(slope_of):
    def fit(x, y):
        slope = slope_of(x, y)
        return y.mean() - slope * x.mean(), slope

    return fit


def ranged_major_axis(x, y):
    return major_axis(np.cov(x / np.ptp(x), y / np.ptp(y))) * np.ptp(y) / np.ptp(x)


def weighted_deming(x, y):
    """Linnet's iteration: the weights are the inverse squares of the estimated true values."""
    true_values = (x + y) / 2
    for _ in range(200):
        weights = true_values**-2
        slope = major_axis(np.cov(x, y, aweights=weights))
        intercept = np.average(y - slope * x, weights=weights)
        true_x = (x + slope * (y - intercept)) / (1 + slope**2)
        true_values = (true_x + intercept + slope * true_x) / 2
    return intercept, slope


def pairwise_differences(x, y):
    first, second = np.triu_indices(len(x), 1)
    return x[second] - x[first], y[second] - y[first]


def theil_sen(x, y):
    dx, dy = pairwise_differences(x, y)
    slope = np.median(dy[dx != 0] / dx[dx != 0])
    return np.median(y - slope * x), slope


def passing_bablok(x, y):
    sign = -1 if stats.kendalltau(x, y).statistic < 0 else 1
    dx, dy = pairwise_differences(x, sign * y)
    kept = dy != -dx  # leaves out identical points, and slopes of -1
    slopes = np.sort(np.divide(dy, dx, out=np.full(len(dx), np.inf), where=dx != 0)[kept])
    shift = np.sum(slopes < -1)
    middle = [(len(slopes) - 1) // 2 + shift, len(slopes) // 2 + shift]
    slope = sign * slopes[middle].mean()
    return np.median(y - slope * x), slope


def huber_line(x, y):
    """The standardised major axis of Huber's centre and scatter."""
    points = np.column_stack([x, y])
    centre = points.mean(axis=0)
    scatter = np.cov(x, y)
    for _ in range(200):
        centred = points - centre
        distances = np.sqrt(np.sum(centred @ np.linalg.inv(scatter) * centred, axis=1))
        weights = np.minimum(1, np.sqrt(3) / distances)
        centre = np.average(points, axis=0, weights=weights)
        scatter = (centred.T * weights**2) @ centred / (len(x) * (1 - np.exp(-1.5)))
    slope = standardised_major_axis(scatter)
    return centre[1] - slope * centre[0], slope


LINES = {
    "ols": through_means(lambda x, y: stats.linregress(x, y).slope),
    "sma": through_means(lambda x, y: standardised_major_axis(np.cov(x, y))),
    "ma": through_means(lambda x, y: major_axis(np.cov(x, y))),
    "ranged_ma": through_means(ranged_major_axis),
    "deming": through_means(lambda x, y: major_axis(np.cov(x, y))),
    "weighted_deming": weighted_deming,
    "passing_bablok": passing_bablok,
    "theil_sen": theil_sen,
}


def assert_line(got, want, y):
    """An intercept may be near 0, so its error is judged against the size of y."""
    assert_close(got[0], want[0], floor=TOLERANCE * np.abs(y).max())
    assert_close(got[1], want[1])


def check_line(independent, pair, **options):
    line = cv.line(*pair.held, **options)
    assert line.n == len(pair.x)
    assert_line([line.intercept, line.slope], independent(pair.x, pair.y), pair.y)


def check_grouped_lines(pair):
    fits = cv.line("x", "y", pair.table, method="ma", by="g")
    for group in (0, 1):
        assert_line(fits.estimate[group], LINES["ma"](*pair.in_group(group)), pair.y)


def check_compared_lines(pair):
    lines = cv.compare_lines("x", "y", "g", pair.table).groups
    for group, line in zip((0, 1), lines.values(), strict=True):
        assert_line([line.intercept, line.slope], LINES["sma"](*pair.in_group(group)), pair.y)


def check_compared_methods(pair):
    result = cv.compare_methods(*pair.held)
    differences = pair.y - pair.x
    assert_line([result.line.intercept, result.line.slope], passing_bablok(pair.x, pair.y), pair.y)
    assert_close(result["bias"].estimate, differences.mean(), floor=TOLERANCE * differences.std())
    assert_close(result.sd, differences.std(ddof=1))


def assert_least_squares(fit, x, y, weights=None):
    coef, std_error = precise_fit([np.ones(len(x)), x], y, weights)
    assert fit.n == len(x)
    assert_line(fit.coef, coef, y)
    assert_close(fit.std_error, std_error)


def check_ols(pair):
    assert_least_squares(cv.ols(*pair.held), pair.x, pair.y)


def check_weights(pair):
    fit = cv.ols(*pair.held, weights=pair.held_y)
    assert_least_squares(fit, pair.x, pair.y, pair.y)


def check_accumulator(pair):
    fit = cv.LeastSquares().update(*pair.held).update(*pair.held).result()
    assert_least_squares(fit, np.tile(pair.x, 2), np.tile(pair.y, 2))


def check_hc3(pair):
    q, r = np.linalg.qr(with_ones(pair.x))
    residuals = pair.y - q @ (q.T @ pair.y)
    leverages = np.sum(q**2, axis=1)
    effects = np.linalg.solve(r, q.T) * residuals / (1 - leverages)
    assert_close(cv.ols(*pair.held, se="HC3").std_error, np.linalg.norm(effects, axis=1))


def check_factor(pair):
    indicator = pair.groups[pair.complete]
    coef, _ = precise_fit([np.ones(len(pair.x)), pair.x, indicator], pair.y)
    fit = cv.ols("y ~ x + C(g)", pair.table)
    assert_close(fit["x"].estimate, coef[1])
    assert_close(fit["C(g)[T.1]"].estimate, coef[2], floor=TOLERANCE * pair.y.std())


def check_keys(pair):
    fits = cv.ols("y ~ x", pair.table, by="g")
    for group in (0, 1):
        assert_line(fits.estimate[group], LINES["ols"](*pair.in_group(group)), pair.y)


def check_anova(pair):
    table = cv.anova(cv.ols("y ~ x", pair.table), cv.ols("y ~ x + g", pair.table))
    columns = np.column_stack([stats.zscore(pair.x), pair.groups[pair.complete]])
    deviances = [np.linalg.lstsq(with_ones(columns[:, :k]), pair.y, rcond=None)[1][0] for k in (1, 2)]
    assert_close(list(table["deviance"]), deviances)


def logistic_fit(pair, **options):
    """The fit, its design and its outcomes. Every third x, in order, is an event, so there is no separation."""
    outcomes = np.argsort(np.argsort(pair.all_x)) % 3 == 1
    fit = cv.logit(pair.held_x, outcomes, **options)
    present = ~np.isnan(pair.all_x)
    return fit, with_ones(pair.all_x[present]), outcomes[present]


def check_logit(pair):
    fit, X, outcomes = logistic_fit(pair)
    step, covariance = newton_from(fit.coef, X, outcomes)
    assert_close(fit.std_error, np.sqrt(covariance.diagonal()))
    assert np.all(np.abs(step) <= TOLERANCE * fit.std_error)


def check_firth(pair):
    """The modified score is zero at the estimate."""
    fit, X, outcomes = logistic_fit(pair, firth=True)
    p = expit(X @ fit.coef)
    _, covariance = newton_from(fit.coef, X, outcomes)
    leverages = p * (1 - p) * np.sum(X @ covariance * X, axis=1)
    step = covariance @ X.T @ (outcomes - p + leverages * (0.5 - p))
    assert np.all(np.abs(step) <= TOLERANCE * np.sqrt(covariance.diagonal()))


def check_power_law(pair):
    curve = cv.power_law(*pair.held)
    (log_a, b), _ = qr_fit(with_ones(np.log(pair.x)), np.log(pair.y))
    assert_close([curve.a, curve.b], [np.exp(log_a), b])


def check_exponential(pair):
    curve = cv.exponential(*pair.held)
    (log_a, b), _ = qr_fit(with_ones(pair.x), np.log(pair.y))
    assert_close([curve.a, curve.b], [np.exp(log_a), b])


def window_sums(pair):
    """The centred sums xx, xy and yy of each whole window; NaN where it has a gap."""
    windows = np.lib.stride_tricks.sliding_window_view([pair.all_x, pair.all_y], WINDOW, axis=1)
    x, y = windows - windows.mean(axis=2, keepdims=True)
    return np.sum(x * x, axis=1), np.sum(x * y, axis=1), np.sum(y * y, axis=1)


def check_rolling_correlation(pair):
    xx, xy, yy = window_sums(pair)
    got = cv.rolling_correlation(*pair.held, window=WINDOW)
    assert np.isnan(got[: WINDOW - 1]).all()
    assert_close(got[WINDOW - 1 :], xy / np.sqrt(xx * yy), floor=1e-12)


def check_rolling_ols(pair):
    xx, xy, _ = window_sums(pair)
    slopes = cv.rolling_ols(*pair.held, window=WINDOW).coef[:, 1]
    assert np.isnan(slopes[: WINDOW - 1]).all()
    assert_close(slopes[WINDOW - 1 :], xy / xx, floor=1e-12 * pair.y.std() / pair.x.std())


CHECKS = {
    "pearson": partial(check_correlation, "pearson", stats.pearsonr),
    "spearman": partial(check_correlation, "spearman", stats.spearmanr),
    "kendall": partial(check_correlation, "kendall", stats.kendalltau),
    "partial correlation": check_partial_correlation,
    "matrix": check_matrix,
    "moments": check_moments,
    **{f"{method} line": partial(check_line, independent, method=method) for method, independent in LINES.items()},
    "robust line": partial(check_line, huber_line, robust=True),
    "grouped": check_grouped_lines,
    "compare lines": check_compared_lines,
    "methods": check_compared_methods,
    "ols": check_ols,
    "weights": check_weights,
    "accumulator": check_accumulator,
    "HC3": check_hc3,
    "factor": check_factor,
    "keys": check_keys,
    "anova": check_anova,
    "logit": check_logit,
    "firth": check_firth,
    "power law": check_power_law,
    "exponential": check_exponential,
    "rolling correlation": check_rolling_correlation,
    "rolling": check_rolling_ols,
}
