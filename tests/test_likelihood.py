"""Profile intervals, Firth's penalty and the area under the curve."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

import covary as cv
from oracles import close, with_ones


def deviance(coef, X, y, weights, firth):
    link = X @ coef
    penalty = np.linalg.slogdet(X.T @ (X * (weights * expit(link) * expit(-link))[:, None]))[1] if firth else 0
    return 2 * np.sum(weights * (np.logaddexp(0, link) - y * link)) - penalty


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize(("n", "intercept"), [(30, True), (30, False), (70_000, True)])
def test_limits_are_where_the_deviance_has_risen(rng, firth, n, intercept):
    X, weights = rng.normal(1, 1, (n, 2 - intercept)), rng.integers(1, 6, n)
    y = rng.random(n) < expit(X[:, 0] - 1)
    fit = cv.logit(X, y, weights=weights, intercept=intercept, firth=firth, interval="profile", level=0.9)
    data = (with_ones(X) if intercept else X), y, weights, firth

    def rise(j, value):
        other = fit.coef[1 - j]
        best = optimize.minimize_scalar(lambda b: deviance(np.insert([b], j, value), *data), (other - 0.01, other))
        return best.fun + 2 * fit.log_likelihood

    assert fit.log_likelihood == close(-deviance(fit.coef, *data) / 2)
    for j, term in enumerate(fit.terms):
        row = fit[term]
        assert rise(j, row.estimate) == close(0, floor=1e-8)
        assert [rise(j, row.conf_low), rise(j, row.conf_high)] == close([stats.chi2.ppf(0.9, 1)] * 2, 1e-7)
        assert (row.statistic, row.p_value) == close((rise(j, 0), stats.chi2.sf(rise(j, 0), 1)), 1e-6)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    data = {"exposed": [1, 1, 0, 0], "ill": [1, 0, 1, 0], "count": [12, 0, 5, 9]}
    with pytest.raises(cv.DataError, match=r"separation.*firth=True"):
        cv.logit("ill ~ exposed", data, weights="count")
    fit = cv.logit("ill ~ exposed", data, weights="count", firth=True)
    error = math.sqrt(1 / 12.5 + 1 / 0.5 + 1 / 5.5 + 1 / 9.5)
    assert (fit["exposed"].odds_ratio, fit["exposed"].std_error) == close((12.5 * 9.5 / 0.5 / 5.5, error), 1e-8)
    assert "Firth" in str(fit)
    with pytest.raises(cv.DataError, match="cannot go with"):
        cv.logit("ill ~ exposed", data, firth=True, se="HC0")


@pytest.mark.parametrize("seed", range(40))
def test_firth_is_finite_on_small_separated_data(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(12 + seed, 1 + seed % 4)), np.arange(12 + seed) == 3])
    fit = cv.logit(X, X[:, 0] > np.median(X[:, 0]), firth=True)
    table, design, p = fit.tidy(), with_ones(X), fit.fitted
    assert np.isfinite(table.conf_low + table.conf_high).all()
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
    assert design.T @ (fit.residuals + fit.influence().leverage.to_numpy() * (0.5 - p)) == close(
        0 * fit.coef, floor=1e-5
    )


def test_firth_looks_past_local_maxima():
    X = np.random.default_rng(7).normal(size=(20, 2))
    assert cv.logit(X, X[:, 0] > 0, firth=True)["x1"].conf_high == close(3.24, 0.01)
    rng = np.random.default_rng(20)
    X = rng.normal(size=(200, 2)) * rng.lognormal(size=(200, 1))
    assert cv.logit(X, X[:, 0] > 0, firth=True).log_likelihood > -6.25


@pytest.mark.parametrize("padding", [0, 24])
def test_firth_is_not_held_flat_by_a_far_row(padding):
    """Columns that bear only on other rows make the table too large for the full search."""
    x, y = np.array([0.2, 0.4, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0, 1.4, 1.6, 14]), np.array([1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0])
    grid = np.stack(np.meshgrid(np.linspace(-2, 8, 60), np.linspace(-8, 1, 60))).reshape(2, -1).T
    start = min(grid, key=lambda coef: deviance(coef, with_ones(x), y, 1, True))
    best = optimize.minimize(deviance, start, (with_ones(x), y, 1, True), method="Nelder-Mead", tol=1e-9)
    level = np.r_[np.zeros(len(x)), np.repeat(np.arange(1, padding + 1), 8)]
    data = {"x": np.r_[x, np.zeros(8 * padding)], "y": np.r_[y, np.arange(8 * padding) % 2], "level": level}
    assert cv.logit("y ~ x + C(level)", data, firth=True, interval="wald")["x"].estimate == close(best.x[1], 1e-5)


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize("interval", ["wald", "profile"])
def test_an_interval_and_its_test_agree(firth, interval):
    data = {"ill": [1, 0, 1, 0], "exposed": [1, 1, 0, 0], "count": [7, 13, 1, 19], "k": [0] * 4}
    options = {"weights": "count", "firth": firth, "interval": interval}
    p_value = cv.logit("ill ~ exposed", data, **options)["exposed"].p_value
    assert cv.logit("ill ~ exposed", data, level=1 - p_value, **options)["exposed"].conf_low == close(0, floor=1e-6)
    assert cv.logit("ill ~ exposed", data, by="k", **options).tidy().p_value[1] == close(p_value)


def test_offsets_do_not_move_the_limits_of_a_slope(frame):
    want, moved = (cv.logit("ill ~ z + w", frame.assign(w=frame.w + offset), firth=True) for offset in (0, 1.7e9))
    assert (moved["w"].conf_low, moved.log_likelihood) == close((want["w"].conf_low, want.log_likelihood), 1e-8)


@pytest.mark.parametrize("n", [50, 40_000])
def test_auc_is_the_mann_whitney_share(rng, n):
    x, weights = rng.normal(size=n).round(1), rng.integers(0, 4, n)
    y = rng.random(n) < expit(2 * x)
    fit = cv.logit(x, y, weights=weights)
    events, others = np.repeat(x[y], weights[y]), np.repeat(x[~y], weights[~y])
    assert fit.auc == close(stats.mannwhitneyu(events, others).statistic / len(events) / len(others))
    assert fit.mcfadden_r_squared == close(
        1 - fit.log_likelihood / cv.logit("y ~ 1", {"y": y}, weights=weights).log_likelihood
    )


def least_deviance(x, y, held=None):
    """Firth's, over a grid that is then polished; perhaps with one coefficient held at 0."""
    data = with_ones(np.array(x)[:, None]), np.array(y), 1, True
    values = np.concatenate([-np.geomspace(0.01, 10, 25), np.geomspace(0.01, 10, 25)])
    starts = [[a, b] for a in values for b in values] if held is None else values[:, None]

    def objective(free):
        return deviance(free if held is None else np.insert(free, held, 0), *data)

    with np.errstate(all="ignore"):
        best = sorted(starts, key=lambda start: objective(np.array(start)))[:50:2]
        return min(optimize.minimize(objective, start, method="Nelder-Mead", tol=1e-9).fun for start in best)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0.7, 0.1, 5.5, 0.9, 0.3, 1.5, 0.2, 0.2, 37.7, 0.1], "0011010010"),
        ([1, 1.2, 0.1, 0.4, 0.1, 0.1, 1.3, 0.7, 1.4, 1.6, 0.8, 107.4, 0.5, 4.7, 0.9], "000000101111010"),
        ([0.5, 0.1, 4.5, 1.9, 2.1, 0.1, 0.6, 8.9, 0.3, 3.6, 0.3, 0.8, 53], "0011101101001"),
        ([0.9, 14.7, 0.8, 2.4, 0.3, 2.1, 0.7], "1101010"),
    ],
)
def test_firth_finds_the_highest_of_several_maxima_and_its_limits_agree_with_its_tests(x, y):
    y = [int(outcome) for outcome in y]
    fit = cv.logit(x, y, firth=True)
    least = least_deviance(x, y)
    assert -2 * fit.log_likelihood == pytest.approx(least, abs=1e-6)
    for place, term in enumerate(fit.terms):
        assert fit[term].statistic == pytest.approx(least_deviance(x, y, place) - least, abs=1e-5)
        assert (fit[term].conf_low < 0 < fit[term].conf_high) == (fit[term].p_value > 0.05)


def test_a_far_firth_limit_keeps_to_its_constraint():
    """Its rows are saturated there, so the curvature is nearly singular. SciPy confirms the rise at the limit."""
    rng = np.random.default_rng(38)
    X = np.column_stack([rng.normal(size=(50, 3)), np.arange(50) == 3])
    y = X[:, 0] > np.median(X[:, 0])
    fit = cv.logit(X, y, firth=True)
    limit = fit["x3"].conf_low

    def objective(free):
        return deviance(np.append(free, limit), with_ones(X), y, 1, True)

    start = [-9, 180, 4, -3]  # near the best of several maxima, as found from random starts
    best = optimize.minimize(objective, start, method="Nelder-Mead", options={"maxfev": 5000, "fatol": 1e-9})
    assert best.fun + 2 * fit.log_likelihood == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
