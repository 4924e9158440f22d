"""Past a few hundred columns, the algebra on model-sized matrices goes in panels."""

import numpy as np
import pytest

import covary as cv
from oracles import close, qr_fit, with_ones


@pytest.mark.parametrize("columns", [530, pytest.param(1300, marks=pytest.mark.slow)])
def test_a_wide_fit_is_right_on_any_number_of_threads(rng, columns):
    X = rng.normal(size=(2 * columns, columns))
    y = X[:, 0] + rng.normal(size=len(X))
    coef, cov = qr_fit(with_ones(X), y)
    fits = []
    try:
        for count in (1, 3):
            cv.set_threads(count)
            fits.append(fit := cv.ols(X, y))
            assert fit.coef == close(coef, 1e-9, 1e-12)
            np.testing.assert_allclose(fit.cov, cov, rtol=0, atol=1e-12 * cov.max())
    finally:
        cv.set_threads(None)
    assert fits[0].cov.tobytes() == fits[1].cov.tobytes()


@pytest.mark.parametrize("columns", [30, 45, 130])
@pytest.mark.parametrize("rows", [385, 1000, 4129])
def test_passes_with_different_tiles_agree_on_whether_the_rows_changed(rng, rows, columns):
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    assert cv.ols(X, y).residuals == close(y - with_ones(X) @ qr_fit(with_ones(X), y)[0], floor=1e-11)
    for moved in ([0, 64], [5, 261], [rows - 2, rows - 1]):
        fit = cv.ols(X, y)
        X[moved], y[moved] = X[moved[::-1]], y[moved[::-1]]
        with pytest.raises(cv.DataError, match="changed since the fit"):
            _ = fit.residuals


@pytest.mark.parametrize("place", [1, 20, 39])
def test_columns_after_an_aliased_one_are_right(rng, place):
    X, y = rng.normal(size=(300, 40)), rng.normal(size=300)
    X[:, place] = 3 * X[:, 0] - 1
    coef, cov = qr_fit(with_ones(np.delete(X, place, axis=1)), y)
    fit = cv.ols(X, y)
    assert np.isnan(fit.coef[place + 1])
    assert np.delete(fit.coef, place + 1) == close(coef, floor=1e-13)
    assert np.delete(fit.std_error, place + 1) == close(np.sqrt(np.diag(cov)))


def test_a_wide_fit_with_offsets_gaps_and_a_constant_column(rng):
    X = rng.normal(size=(2400, 800))
    y = X[:, 0] + rng.normal(size=len(X))
    X += 1e6
    X[:, 5], y[::3] = 0.1, np.nan
    used = ~np.isnan(y)
    coef, cov = qr_fit(with_ones(np.delete(X[used], 5, axis=1) - 1e6), y[used])
    fit = cv.ols(X, y)
    assert np.isnan(fit.coef[6])
    assert np.delete(fit.coef, [0, 6]) == close(coef[1:], 1e-9, 1e-12)
    assert np.delete(fit.std_error, [0, 6]) == close(np.sqrt(np.diag(cov))[1:], 1e-9)
