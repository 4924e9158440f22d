"""Laws that hold for any data. test_merging.py has those for chunking."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import covary as cv
from oracles import close, exact_correlation, exact_least_squares

METHODS = ["pearson", "spearman", "kendall"]
# Whole numbers times a power of two, so that shifting and scaling the data is itself exact.
shifts = st.integers(-(2**50), 2**50)
scales = st.integers(-450, 450).map(lambda power: 2.0**power)


@st.composite
def tables(draw, columns):
    """Related columns of whole numbers, from heavily tied to all distinct, and of lengths around a tile's."""
    rows, spread = draw(st.integers(20, 40) | st.integers(120, 530)), draw(st.sampled_from([3, 50, 10**6]))
    noise = np.random.default_rng(draw(st.integers(0, 2**32))).integers(0, spread, (columns, rows))
    return (1.0 + noise + noise[0]).T


def pair_figures(x, y):
    slopes = [cv.line(x, y, method=method).slope for method in ("ols", "sma", "theil_sen")]
    return np.array([cv.correlate(x, y, method=method).estimate for method in METHODS]), np.array(slopes)


def regression_figures(table):
    X, y = table[:, :-1], table[:, -1]
    fits = cv.ols(X, y), cv.ols(X, y, se="HC3")
    return np.array([fits[0].coef[1:], *(fit.std_error[1:] for fit in fits)])


@given(tables(3), st.integers(0, 99))
def test_row_order_does_not_matter(table, seed):
    shuffled = np.random.default_rng(seed).permutation(table)
    assert np.hstack(pair_figures(*shuffled.T[:2])) == close(np.hstack(pair_figures(*table.T[:2])), 1e-12, 1e-14)
    assert regression_figures(shuffled) == close(regression_figures(table), 1e-11, 1e-13)
    assert cv.correlation_matrix(shuffled).estimate == close(cv.correlation_matrix(table).estimate, 1e-12, 1e-14)


@given(tables(2), shifts, shifts, scales, scales)
def test_shift_and_scale_of_a_pair(table, x_shift, y_shift, x_scale, y_scale):
    x, y = table.T
    correlations, slopes = pair_figures(x, y)
    moved = pair_figures((x + x_shift // 64) * x_scale, (y + y_shift // 64) * -y_scale)
    assert -moved[0] == close(correlations, 1e-12, 1e-14)
    assert -moved[1] * (x_scale / y_scale) == close(slopes, 1e-12, 1e-14)


@given(tables(3), shifts, scales, scales)
def test_shift_and_scale_of_a_regression(table, shift, x_scale, y_scale):
    moved = (table + shift // 1024) * [x_scale, 1, y_scale]
    units = np.array([y_scale / x_scale, y_scale])
    assert regression_figures(moved) / units == close(regression_figures(table), 1e-11, 1e-13)


@given(tables(2), shifts, scales, st.integers(0, 99))
def test_order_shift_and_scale_of_a_logit(table, shift, scale, seed):
    rng = np.random.default_rng(seed)
    X, y = np.vstack([table, table[:10], table[:10]]), [*(rng.random(len(table)) < 0.3), *[0] * 10, *[1] * 10]
    order = rng.permutation(len(X))
    fit, moved = cv.logit(X, y), cv.logit((X[order] + shift // 1024) * scale, np.array(y)[order])
    assert moved.coef[1:] * scale / fit.std_error[1:] == close(fit.coef[1:] / fit.std_error[1:], 1e-8, 1e-8)
    assert moved.deviance == close(fit.deviance)


finite = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=300)
@given(st.lists(st.tuples(finite, finite), min_size=3, max_size=12))
def test_r_is_that_of_exact_arithmetic_for_any_finite_values(pairs):
    x, y = np.array(pairs).T
    assume(len(set(x)) > 1 and len(set(y)) > 1)
    r = cv.correlate(x, y).estimate
    assert abs(r) <= 1
    assert r == close(exact_correlation(x, y), 1e-13, 1e-14)


@given(arrays.arrays(float, st.integers(3, 300), elements=st.floats(-1e9, 1e9)), st.floats(-1e3, 1e3))
def test_r_of_a_perfect_line_stays_within_one(x, slope):
    y = slope * x + 1
    assume(len(set(x)) > 1 and len(set(y)) > 1)
    for method in METHODS:
        assert abs(cv.correlate(x, y, method=method).estimate) <= 1
        assert np.abs(cv.correlation_matrix(np.column_stack([x, y]), method=method).estimate).max() <= 1


@settings(max_examples=25)
@given(tables(4), shifts, st.booleans())
def test_least_squares_is_that_of_exact_arithmetic(table, shift, is_weighted):
    X, y, weights = table[:60, :2] + shift // 1024, table[:60, 2], table[:60, 3] if is_weighted else None
    coef, deviance = exact_least_squares([np.ones(len(y)), *X.T], y, weights)
    fit = cv.ols(X, y, weights=weights)
    assert (np.abs(fit.coef - coef) < 1e-11 * fit.std_error + 1e-13 * np.abs(coef)).all()
    assert fit.deviance == close(float(deviance), 1e-12)
