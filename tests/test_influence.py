import numpy as np
import pytest

import covary as cv
from oracles import close, with_ones


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + z"])
def test_each_measure_is_what_deleting_the_row_does(frame, formula):
    frame.loc[2, "x"] = np.nan
    fit = cv.ols(formula, frame, weights="w")
    table = fit.influence().set_index("row")
    assert list(table.index) == [0, 1, *range(3, 90)]
    assert table.leverage.sum() == close(fit.rank)
    for row in (0, 3, 89):
        other, got, size = fit.without([row]), table.loc[row], np.sqrt(frame.w[row])
        change, spread = fit.coef - other.coef, size * fit.residuals[row] / np.sqrt(1 - got.leverage)
        assert other.coef == close(cv.ols(formula, frame.drop(row), weights="w").coef)
        assert (got.std_residual, got.student_residual) == close((spread / fit.sigma, spread / other.sigma))
        assert got.cooks_distance == close(change @ np.linalg.solve(fit.cov, change) / fit.rank, 1e-8)
        moved = fit.fitted[row] - other.predict(frame[row : row + 1])[0]
        assert got.dffits == close(size * moved / other.sigma / np.sqrt(got.leverage), 1e-8)
        assert [got[f"dfbetas_{term}"] for term in fit.terms] == close(
            change / fit.std_error * fit.sigma / other.sigma, 1e-8
        )


def test_logistic_measures(frame):
    fit, X = cv.logit("ill ~ x + z", frame, weights="w"), with_ones(frame[["x", "z"]])
    p, w, table = fit.fitted, frame.w.to_numpy(), fit.influence()
    h = w * p * (1 - p) * np.einsum("ij,jk,ik->i", X, fit.cov, X)
    pearson = fit.residuals * np.sqrt(w / p / (1 - p))
    deviance = np.sign(pearson) * np.sqrt(-2 * w * np.log(1 - np.abs(fit.residuals)))
    assert list(table.leverage) == close(h)
    assert list(table.std_residual) == close(deviance / np.sqrt(1 - h))
    assert list(table.student_residual**2) == close(deviance**2 + h * pearson**2 / (1 - h))
    assert list(table.cooks_distance) == close((pearson / (1 - h)) ** 2 * h / 3)
    assert list(table.dfbetas_z) == close((X @ fit.cov)[:, 2] * w * fit.residuals / (1 - h) / fit.std_error[2])


def test_without_keeps_positions_and_options(frame):
    fit = cv.ols("y ~ g", frame, se="HC1", level=0.9).without(np.flatnonzero(frame.g == "a")).without(-1)
    kept = frame[:-1].query("g != 'a'")
    assert list(fit.tidy().conf_low) == close(list(cv.ols("y ~ g", kept, se="HC1", level=0.9).tidy().conf_low))
    assert list(np.flatnonzero(~np.isnan(fit.fitted))) == list(kept.index)
    assert f"{90 - len(kept)} left out on request" in str(fit)
    X, y = frame[["x", "z"]].to_numpy(), frame.ill.to_numpy()
    assert cv.logit(X, y, firth=True).without(range(5)).coef == close(cv.logit(X[5:], y[5:], firth=True).coef, 1e-8)
    for rows, message in [([90], "no row 90"), (frame.x > 2, "mask"), ([1.5], "whole-number")]:
        with pytest.raises(cv.DataError, match=message):
            fit.without(rows)


def test_undefined_measures_are_explained():
    table = cv.ols([0, 0, 0, 0, 1], [1, 2, 4, 3, 5]).influence()
    assert (table.leverage[4], np.isnan(table.cooks_distance[4]), table.note[4][:10], table.note[0]) == (
        1,
        True,
        "leverage 1",
        "",
    )
    with pytest.raises(cv.DataError, match="exact"):
        cv.ols([1, 2, 3], [2, 4, 6]).influence()
