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
