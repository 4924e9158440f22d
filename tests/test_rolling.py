"""Each window against a fresh fit of it, and against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import covary as cv


def starts_of(n, window, on=None):
    if on is not None:
        return np.searchsorted(on, on - window, side="right")
    return np.zeros(n, int) if window == "expanding" else np.maximum(0, np.arange(n) - window + 1)


def assert_like_fresh_fits(X, y, rows=None, rtol=1e-9, *, window, on=None, min_rows=None, weights=None, intercept=True):
    options = {"window": window, "on": on, "min_rows": min_rows}
    fit = cv.rolling_ols(X, y, weights=weights, intercept=intercept, **options)
    starts, complete = starts_of(len(y), window, on), ~np.isnan(X.sum(axis=1) + y)
    for row in range(len(y)) if rows is None else rows:
        part = slice(starts[row], row + 1)
        w = None if weights is None else weights[part]
        used = complete[part] if w is None else complete[part] & (w > 0)
        assert fit.n[row] == used.sum()
        if (used if w is None else used | (w == 0)).sum() < fit.min_rows or not used.any():
            assert np.isnan([*fit.coef[row], *fit.std_error[row], fit.r_squared[row], fit.sigma[row]]).all()
            continue
        fresh = cv.ols(X[part], y[part], weights=w, intercept=intercept)
        errors = np.array([fresh[term].std_error for term in fresh])
        assert_array_equal(np.isnan(fit.coef[row]), np.isnan(fresh.coef), f"row {row}")
        assert not (abs(fit.coef[row] - fresh.coef) > rtol * (abs(fresh.coef) + np.nan_to_num(errors))).any(), row
        assert_allclose(fit.std_error[row], errors, rtol, err_msg=f"row {row}")
        assert_allclose(fit.sigma[row], fresh.sigma, rtol)
        assert_allclose(fit.r_squared[row], fresh.r_squared, 0, rtol)
        assert fit.df_residual[row] == fresh.df_residual


def exact_correlation(x, y):
    pairs = [(Fraction(a), Fraction(b)) for a, b in zip(x.tolist(), y.tolist(), strict=True) if a == a and b == b]
    n, sx, sy = len(pairs), sum(a for a, _ in pairs), sum(b for _, b in pairs)
    xx, yy = n * sum(a * a for a, _ in pairs) - sx * sx, n * sum(b * b for _, b in pairs) - sy * sy
    xy = n * sum(a * b for a, b in pairs) - sx * sy
    return math.sqrt(xy * xy / (xx * yy)) * (1 if xy > 0 else -1) if xx and yy else math.nan


def fresh_correlation(x, y):
    try:
        return cv.correlate(x, y).estimate if len(x) > 8 else exact_correlation(x, y)
    except cv.DataError:
        return exact_correlation(x, y)


def assert_like_fresh_correlations(x, y, rows=None, fresh=fresh_correlation, *, window, on=None, min_rows=None):
    got, starts = cv.rolling_correlation(x, y, window=window, on=on, min_rows=min_rows), starts_of(len(x), window, on)
    needed = min_rows or (window if on is None and window != "expanding" else 2)
    assert not (abs(got) > 1).any()
    for row in range(len(x)) if rows is None else rows:
        a, b = x[starts[row] : row + 1], y[starts[row] : row + 1]
        want = fresh(a, b) if np.count_nonzero((a == a) & (b == b)) >= needed else math.nan
        assert got[row] == pytest.approx(want, abs=1e-13, nan_ok=True), row


def exact_line(x, y):
    """The slope, the intercept, and the slope's standard error."""
    x, y = [*map(Fraction, x)], [*map(Fraction, y)]
    x_mean, y_mean = sum(x) / len(x), sum(y) / len(y)
    xx = sum((a - x_mean) ** 2 for a in x)
    slope = sum((a - x_mean) * b for a, b in zip(x, y, strict=True)) / xx
    residual = sum((b - y_mean - slope * (a - x_mean)) ** 2 for a, b in zip(x, y, strict=True))
    return float(slope), float(y_mean - slope * x_mean), math.sqrt(residual / (len(x) - 2) / xx)


def upset(values, trouble, rng):
    first, end = sorted(rng.integers(len(values), size=2))
    if trouble == "spike":
        values[first] = 10.0 ** rng.choice([4, 9, 16, 170])
    elif trouble == "shift":
        values[first:] += 1e9
    elif trouble == "constant":
        values[first:end] = rng.choice([0, 0.1, 1e9])
    elif trouble == "scale":
        values[first:end] *= 10.0 ** rng.choice([-200, -20, 20, 200])
    elif trouble == "gaps":
        values[rng.random(len(values)) < 0.1] = np.nan
    elif trouble == "outage":
        values[first:end] = np.nan


@st.composite
def windows(draw):
    """Options, a number of rows and a generator. The sizes reach each way of putting a window together."""
    n, rng = draw(st.sampled_from([7, 90, 1500, 9000])), np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([8, 13, 130, 1024, 1025, 2600]))
    kind = draw(st.sampled_from(["rows", "some rows", "expanding", "span", "bursts"]))
    if kind in ("span", "bursts"):
        gaps = rng.integers(0, 3, n) if kind == "span" else (rng.random(n) < 4 / size) * rng.integers(size, size=n)
        return {"window": size, "on": gaps.cumsum().astype(draw(st.sampled_from("qd"))), "min_rows": 8}, n, rng
    return {"window": kind if kind == "expanding" else size, "min_rows": None if kind == "rows" else 8}, n, rng


def some_rows(n, rng):
    return [*rng.integers(n, size=25), n - 1]


TROUBLES = st.sampled_from(["none", "spike", "shift", "constant", "scale", "gaps", "outage"])


@given(windows(), TROUBLES, TROUBLES)
def test_correlations_equal_fresh_ones(case, x_trouble, y_trouble):
    options, n, rng = case
    x = rng.normal(size=n)
    y = x + rng.normal(size=n)
    upset(x, x_trouble, rng), upset(y, y_trouble, rng)
    assert_like_fresh_correlations(x, y, some_rows(n, rng), **options)


@given(windows(), TROUBLES, st.integers(1, 6), st.booleans(), st.booleans())
def test_fits_equal_fresh_ones(case, trouble, width, weighted, intercept):
    options, n, rng = case
    X = rng.normal(size=(n, width))
    y = X.sum(axis=1) + rng.normal(size=n)
    upset(X[:, rng.integers(width)], trouble, rng)
    weights = rng.integers(0, 9, n) / 3 if weighted else None
    assert_like_fresh_fits(X, y, some_rows(n, rng), **options, weights=weights, intercept=intercept or width == 1)


@pytest.mark.parametrize("window", [2, 3, 7, 64, 1100, "expanding"])
def test_every_row_of_a_long_series(rng, window):
    x, y = rng.integers(-50, 50, (2, 40_003))
    starts = starts_of(len(x), window)
    n, sx, sy, xx, xy, yy = (
        (total := np.r_[0, v.cumsum()])[1:] - total[starts] for v in (x**0, x, y, x * x, x * y, y * y)
    )
    with np.errstate(invalid="ignore"):
        r = (n * xy - sx * sy) / np.sqrt(n * xx - sx * sx) / np.sqrt(n * yy - sy * sy)
        slope = (n * xy - sx * sy) / (n * xx - sx * sx)
    assert_allclose(cv.rolling_correlation(x, y, window=window, min_rows=2), r, 0, 1e-14)
    assert_allclose(cv.rolling_ols(x, y, window=window, min_rows=2).coef[:, 1], slope, 1e-13, 1e-13)


@pytest.mark.parametrize("span", [3, 40, 900, 5000])
def test_every_row_of_uneven_times(rng, span):
    x, y = rng.integers(-50, 50, (2, 60_001))
    on = (rng.random(len(x)) < np.repeat(rng.choice([0.001, 0.3, 1], 61), 1000)[: len(x)]).cumsum()
    on += 4000 * (rng.random(len(x)) < 1e-4).cumsum()
    starts = starts_of(len(x), span, on)
    n, sx, sy, xx, xy, yy = (
        (total := np.r_[0, v.cumsum()])[1:] - total[starts] for v in (x**0, x, y, x * x, x * y, y * y)
    )
    with np.errstate(invalid="ignore"):
        r = (n * xy - sx * sy) / np.sqrt(n * xx - sx * sx) / np.sqrt(n * yy - sy * sy)
    fit = cv.rolling_ols(x, y, window=span, on=on)
    assert_array_equal(fit.n, n)
    assert_allclose(cv.rolling_correlation(x, y, window=span, on=on), r, 0, 1e-14)
    assert_allclose(fit.r_squared[~np.isnan(r)], r[~np.isnan(r)] ** 2, 0, 1e-14)


@pytest.mark.parametrize("size", [1e-310, 1e-200, 1e-160, 1e-80, 1e80, 1e160, 1e200, 1e307])
def test_correlation_of_extreme_values(rng, size):
    x, y = rng.normal(size=(2, 60))
    x[:40] *= size
    y[20:] *= size
    y[:20] *= min(size, 1)
    x[40:] *= min(size, 1)
    assert_like_fresh_correlations(x, y, fresh=exact_correlation, window=6)


@pytest.mark.parametrize("window", [9, 1500])
@pytest.mark.parametrize(
    ("x_size", "y_size"), [(1e200, 1e200), (1e-200, 1e-200), (1e-200, 1), (1, 1e-200), (1e300, 1e9)]
)
def test_fits_of_extreme_values(rng, x_size, y_size, window):
    X, y = rng.normal(size=(2000, 2)), rng.normal(size=2000)
    plain, scaled = cv.rolling_ols(X, y, window=window), cv.rolling_ols(X * x_size, y * y_size, window=window)
    units = [y_size, y_size / x_size, y_size / x_size]
    assert_allclose(scaled.coef / units, plain.coef, 1e-12, 1e-13)
    assert_allclose(scaled.std_error / units, plain.std_error, 1e-12)
    r = cv.rolling_correlation(X[:, 0] * x_size, y * y_size, window=window)
    assert_allclose(r, cv.rolling_correlation(X[:, 0], y, window=window), 0, 1e-14)


def test_a_spike_in_the_first_row_costs_no_digits(rng):
    x, y = rng.normal(size=(2, 3000))
    x[0] = y[0] = 1e5
    assert_like_fresh_correlations(x, y, [5, 700, 2999], exact_correlation, window="expanding")


@pytest.mark.parametrize("kind", ["seconds", "int64", "uint64", ">i8", "datetime64[ns]"])
def test_timestamps_as_predictor(rng, kind):
    steps = rng.integers(1, 9, 90)
    steps[[30, 60]] = 10**7 if kind == "seconds" else 10**17  # no one origin serves all three bursts
    ticks = steps.cumsum() + (1_700_000_000 if kind == "seconds" else 1_700_000_000 * 10**9)
    x, y = ticks.astype(float if kind == "seconds" else kind), -0.496 * np.arange(90) + rng.normal(size=90)
    fit, r = cv.rolling_ols(x, y, window=10), cv.rolling_correlation(x, y, window=10)
    per_unit = 86_400 * 10**9 if kind.startswith("date") else 1
    for row in range(9, 90):
        part = slice(row - 9, row + 1)
        slope, intercept, error = exact_line([Fraction(t, per_unit) for t in ticks[part].tolist()], y[part])
        assert_allclose([*fit.coef[row], fit.std_error[row, 1]], [intercept, slope, error], 1e-11)
        assert r[row] == pytest.approx(exact_correlation(ticks[part], y[part]), abs=1e-12)


def test_long_windows_of_nanoseconds(rng):
    steps, y = rng.integers(1, 9, 5000).cumsum(), rng.normal(size=5000).cumsum()
    ticks = steps + 1_700_000_000 * 10**9
    assert_allclose(*(cv.rolling_correlation(x, y, window=2100) for x in (ticks, steps)), 0, 1e-13)
    assert_allclose(*(cv.rolling_ols(x, y, window=2100).std_error[:, 1] for x in (ticks, steps)), 1e-12)


def test_standard_errors_of_a_nearly_perfect_fit(rng):
    x = rng.normal(size=80)
    y = 3 + 2 * x + 1e-9 * rng.normal(size=80)
    fit = cv.rolling_ols(x, y, window=20)
    want = [exact_line(x[row - 19 : row + 1], y[row - 19 : row + 1])[2] for row in range(19, 80)]
    assert_allclose(fit.std_error[19:, 1], want, 1e-6)  # the normal equations would leave no digit


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("width", [3, 6])
def test_terms_are_aliased_only_in_the_windows_that_lack_them(rng, width, intercept):
    X, y = rng.normal(size=(200, width)), rng.normal(size=200)
    X[20:60, 0] = 0.1
    X[50:90, 1] = 0
    X[100:140, 1] = 3 * X[100:140, 0]
    X[150:190, 2] = X[150:190, 0] - X[150:190, 1]
    assert_like_fresh_fits(X, y, window=15, intercept=intercept)
    assert np.isnan(cv.rolling_ols(X, y, window=15, intercept=intercept).coef[[80, 130, 180]]).sum() == 3


def test_nearly_collinear_predictors_are_kept(rng):
    X, y = rng.normal(size=(100, 3)), rng.normal(size=100)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    assert_like_fresh_fits(X, y, rtol=1e-8, window=25)


def test_a_duration_beside_its_start_and_end_is_aliased(rng):
    start, duration = 1.7e9 + rng.uniform(0, 100, 60), rng.uniform(1, 5, 60)
    coef = cv.rolling_ols(np.column_stack([start, start + duration, duration]), rng.normal(size=60), window=20).coef
    assert (np.isnan(coef[19:]) == [False, False, False, True]).all()


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_an_outlier_with_almost_no_weight_costs_no_digits(rng, size):
    X, y, weights = rng.normal(size=(90, 2)), rng.normal(size=90), np.ones(90)
    X[::7], weights[::7] = 1e15, 1e-40
    fit, plain = cv.rolling_ols(X, y, window=12, weights=weights * size), weights == 1
    for row in range(11, 90):
        kept = np.flatnonzero(plain[row - 11 : row + 1]) + row - 11
        assert_allclose(fit.coef[row], cv.ols(X[kept], y[kept]).coef, 0, 1e-9)


def test_weights_that_decay_to_nothing(rng):
    X, y = rng.normal(size=(1100, 2)), rng.normal(size=1100)
    weights = 0.5 ** np.arange(1100)
    coef = cv.rolling_ols(X, y, window=8, weights=weights).coef
    for row in (7, 600, 1030, 1074):
        assert_allclose(coef[row], cv.ols(X[row - 7 : row + 1], y[row - 7 : row + 1], weights=weights[:8]).coef, 1e-11)
    assert np.isnan(coef[1090]).all()


def test_wide_fits(rng):
    X, y = rng.normal(size=(900, 40)), rng.normal(size=900)
    for window in (60, 600):
        assert_like_fresh_fits(X, y, [58, 59, 333, 599, 899], window=window)


def test_a_constant_response_and_an_intercept_alone():
    fit = cv.rolling_ols([1, 2, 4, 8], [0.1, 0.1, 0.1, 5], window=3)
    assert_allclose(fit.coef[2], [0.1, 0], 1e-15)
    assert fit.sigma[2] == 0
    assert np.isnan(fit.r_squared[2])
    assert_allclose(cv.rolling_ols("y ~ 1", {"y": [1, 2, 6, 7]}, window=2).coef[:, 0], [np.nan, 1.5, 4, 6.5])


@pytest.mark.parametrize("window", [5, 250, 3000, "expanding", 700.0])
def test_the_thread_count_changes_no_bit(rng, window):
    x, y = rng.standard_cauchy((2, 200_000))
    options = {"window": window, "on": rng.random(len(x)).cumsum() if window == 700 else None}
    results = []
    try:
        for threads in (1, 3):
            cv.set_threads(threads)
            fit = cv.rolling_ols(
                x[:50_000], y[:50_000], window=window, on=options["on"][:50_000] if window == 700 else None
            )
            results.append((cv.rolling_correlation(x, y, **options).tobytes(), fit.coef.tobytes(), fit.sigma.tobytes()))
    finally:
        cv.set_threads(None)
    assert results[0] == results[1]
