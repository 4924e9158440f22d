"""Slope selection against a list of all the slopes."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import covary as cv
from oracles import close

Z = stats.norm.ppf(0.975)


def differences(x, y):
    i, j = np.triu_indices(len(x), 1)
    return x[j] - x[i], y[j] - y[i]


def at(slopes, position):
    if not 1 <= position <= len(slopes):
        return math.copysign(math.inf, position - 1)
    return (slopes[math.floor(position) - 1] + slopes[math.ceil(position) - 1]) / 2


def spread(sizes):
    return np.sum(sizes * (sizes - 1) * (2 * sizes + 5))


def theil_sen(x, y):
    dx, dy = differences(x, y)
    slopes = np.sort(dy[dx != 0] / dx[dx != 0])
    ties = sum(spread(np.unique(values, return_counts=True)[1]) for values in (x, y))
    count, width = len(slopes), Z * math.sqrt(max(0, spread(len(x)) - ties) / 18)
    return [at(slopes, p) for p in ((count + 1) / 2, round((count - width) / 2), round((count + width) / 2) + 1)]


def passing_bablok(x, y):
    sign = -1 if stats.kendalltau(x, y).statistic < 0 else 1
    dx, dy = differences(x, sign * y)
    used = np.abs(dy + dx) > 1e-10 * np.abs(dx)
    slopes = np.sort(np.divide(dy, dx, out=np.full(len(dx), np.inf), where=dx != 0)[used])
    count, width = len(slopes), round(Z * math.sqrt(spread(len(x)) / 18))
    slope, *limits = (sign * at(slopes[slopes > -1], (count + 1 + c) / 2) for c in (0, -width, width))
    return [slope, *sorted(limits)]


def assert_exact(x, y, method):
    want = {"theil_sen": theil_sen, "passing_bablok": passing_bablok}[method](x, y)
    if not math.isfinite(want[0]):
        with pytest.raises(cv.DataError, match="undefined"):
            cv.line(x, y, method=method)
        return
    fit = cv.line(x, y, method=method)
    assert [fit.slope, fit["slope"].conf_low, fit["slope"].conf_high] == close(want, 1e-14)
    assert fit.intercept == close(np.median(y - want[0] * x), floor=1e-13 * np.abs(y).max())


SHAPES = {
    "continuous": lambda x, e: (x, 2 * x + e),
    "falling": lambda x, e: (x, e - x),
    "whole numbers": lambda x, e: ((5 * x).round(), (7 * x + 2 * e).round()),
    "three values": lambda x, e: (np.sign(x.round()), np.sign((x + e).round())),
    "one decimal": lambda x, e: ((40 + x).round(1), (40 + x + 0.2 * e).round(1)),
    "an exact line": lambda x, e: (x, 0.1 * x),
    "mostly one line": lambda x, e: (x.round(2), 3 * x.round(2) + np.where(e > 1, e, 0)),
    "mostly flat": lambda x, e: (x, np.where(e > 1, e, 0)),
    "offset": lambda x, e: (1.7e12 + x, -3e9 + x + e),
    "skewed": lambda x, e: (np.exp(10 * x), np.exp(10 * x + e)),
}
each_method = pytest.mark.parametrize("method", ["theil_sen", "passing_bablok"])


@each_method
@pytest.mark.parametrize("n", [40, 301, 1200])
@pytest.mark.parametrize("shape", SHAPES)
def test_selection_is_exact(rng, shape, n, method):
    assert_exact(*SHAPES[shape](*rng.normal(size=(2, n))), method)


@each_method
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=3, max_size=25))
def test_small_grids(method, points):
    x, y = np.array(points, float).T
    assume(np.ptp(x) and np.ptp(y))
    assert_exact(x, y, method)


@pytest.mark.parametrize("seed", range(30))
def test_decimal_places_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(40, 70, 40)
    y = x + rng.integers(-4, 5, 40)
    whole, tenths = (cv.compare_methods(x / unit, y / unit) for unit in (1, 10))
    assert (tenths["slope"].estimate, tenths["slope"].conf_low) == close(
        (whole["slope"].estimate, whole["slope"].conf_low)
    )
    assert (tenths.biased, tenths.line.test(slope=1).p_value) == (whole.biased, whole.line.test(slope=1).p_value)


def test_rounding_alone_draws_no_caution(rng):
    true = rng.uniform(10, 100, 20_000)
    x, y = ((slope * true + rng.normal(size=len(true))).round() for slope in (1, 1.03))
    assert cv.line(x, y, method="passing_bablok").cautions == {}


def test_the_theil_sen_test_is_kendalls(rng):
    x, y = rng.normal(size=(2, 80))
    want = stats.kendalltau(x, y - 0.2 * x, method="asymptotic").pvalue
    assert cv.line(x, y, method="theil_sen").test(slope=0.2).p_value == close(want)


def test_the_theil_sen_intercept_interval_covers(rng):
    def covers(x):
        row = cv.line(x, 3 + x + rng.standard_t(3, len(x)), method="theil_sen")["intercept"]
        return row.conf_low < 3 < row.conf_high

    for centre in (0, 5):
        assert 0.92 < np.mean([covers(rng.normal(centre, 1, 60)) for _ in range(600)]) < 0.985


def test_an_outlier_in_x_hardly_moves_the_theil_sen_intercept_interval(rng):
    x = rng.normal(10, 1, 100)
    y = x + rng.normal(size=100)
    clean = cv.line(x, y, method="theil_sen")["intercept"].std_error
    for outlier in (-1000, 1e6):
        x[0] = outlier
        assert cv.line(x, y, method="theil_sen")["intercept"].std_error == close(clean, 0.15)


def test_passing_babloks_own_intercept_limits_hold_down_to_zero(rng):
    x = np.r_[0, 0, rng.uniform(0, 10, 58)]
    y = x + rng.normal(0, 0.3, 60)
    fit = cv.line(x, y, method="passing_bablok")
    slope, intercept = fit["slope"], fit["intercept"]
    limits = [np.median(y - limit * x) for limit in (slope.conf_high, slope.conf_low)]
    assert [intercept.conf_low, intercept.conf_high] == close(limits)
    assert [fit.test(intercept=limit).p_value for limit in limits] == close([0.05, 0.05], 0.05)


@each_method
def test_no_p_value_is_below_the_share_of_perfect_orderings(method):
    fit = cv.line([1, 2, 3, 4], [1, 3, 4, 9], method=method)
    assert (fit["slope"].p_value, fit.test(slope=0.1).p_value) == close((2 / 24, 2 / 24))
    tied = cv.line([1, 1, 1, 1, 1, 1, 1, 2], [1, 1, 1, 1, 1, 1, 1, 3], method=method)
    assert tied["slope"].p_value == close(1 / 8)
    assert tied.test(slope=0).p_value >= tied["slope"].p_value


def test_cusum(rng):
    x = rng.uniform(1, 10, 120)
    straight, curved = (
        cv.line(x, x + bend * x**2 + rng.normal(0, 0.2, 120), method="passing_bablok") for bend in (0, 0.1)
    )
    assert (straight.cusum.p_value > 0.05, curved.cusum.p_value < 1e-4) == (True, True)
    assert ("nonlinear" in straight.cautions, "nonlinear" in curved.cautions) == (False, True)
    along, residuals = x + curved.slope * (curved.fitted + curved.residuals), curved.residuals
    above, below = along[residuals > 1e-12], along[residuals < -1e-12]
    size = math.sqrt(len(above) * len(below) / (len(above) + len(below)))
    assert curved.cusum.statistic == close(stats.ks_2samp(above, below).statistic * size)
