import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit

import covary as cv
from oracles import close, newton_from, with_ones


def assert_is_maximum(fit, design, y, weights=1):
    step, cov = newton_from(fit.coef, design, y, weights)
    assert np.abs(step / np.sqrt(np.diag(cov))).max() < 1e-7
    assert fit.std_error == close(np.sqrt(np.diag(cov)), 1e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "base"),
    [(60, 2, 0), (5000, 7, -2), (100_000, 3, 0), (100_000, 3, -8), (80_000, 30, -1), (600_000, 2, -5)],
)
def test_finds_the_maximum(rng, n, p, base, weighted):
    X, weights = rng.normal(size=(n, p)), rng.integers(1, 900, n) if weighted else None
    y = rng.random(n) < expit(base + X @ rng.normal(size=p) / math.sqrt(p))
    assert_is_maximum(cv.logit(X, y, weights=weights), with_ones(X), y, 1 if weights is None else weights)


def test_rows_sorted_by_outcome_and_no_intercept(rng):
    X = rng.normal(0.5, 1, (100_000, 3))
    y = rng.random(100_000) < expit(X @ [1, -2, 0.3])
    X, y = X[np.argsort(y)], np.sort(y)
    fit = cv.logit(X, y, intercept=False)
    assert_is_maximum(fit, X, y)
    assert fit.null_deviance == close(200_000 * math.log(2))


def test_a_two_by_two_table():
    data = {"exposed": [1, 1, 0, 0], "ill": [1, 0, 1, 0], "count": [30, 10, 20, 40]}
    fit = cv.logit("ill ~ exposed", data, weights="count", level=0.9)
    error = math.sqrt(1 / 30 + 1 / 10 + 1 / 20 + 1 / 40)
    term = fit["exposed"]
    assert (term.odds_ratio, term.std_error, term.p_value) == close((6, error, 2 * stats.norm.sf(math.log(6) / error)))
    deviance = -2 * (30 * math.log(0.75) + 10 * math.log(0.25) + 20 * math.log(1 / 3) + 40 * math.log(2 / 3))
    assert (fit.deviance, fit.null_deviance, fit.log_likelihood) == close((deviance, 200 * math.log(2), -deviance / 2))
    assert (fit.n, fit.df_residual, fit.aic, fit.bic) == close((4, 2, deviance + 4, deviance + 2 * math.log(4)))
    assert fit.fitted == close([0.75, 0.75, 1 / 3, 1 / 3])
    assert fit.residuals == close([0.25, -0.75, 2 / 3, -1 / 3])
    low, high = np.exp(stats.norm.interval(0.9, math.log(6), error))
    row = fit.odds_ratios(per={"exposed": -2}).iloc[1]
    assert (row.odds_ratio, row.conf_low, row.conf_high) == close((1 / 36, high**-2, low**-2))
    band = fit.predict_interval({"exposed": [1]}).iloc[0]
    link_error = math.sqrt(1 / 30 + 1 / 10)
    assert (band.estimate, band.link, band.link_std_error) == close((0.75, math.log(3), link_error))
    assert [band.conf_low, band.conf_high] == close(expit(stats.norm.interval(0.9, math.log(3), link_error)))


def test_outcomes_of_every_kind(frame):
    want, words = cv.logit("ill ~ x", frame).coef, np.array(["no", "yes"])[frame.ill]
    for outcome, event, named, sign in [
        (frame.ill == 1, None, True, 1),
        (words, None, "yes", 1),
        (words, "no", "no", -1),
        (frame.ill, 0, 0, -1),
        (frame.ill + 1, 2, 2, 1),
        ((frame.ill / 10).astype("f4"), 0.1, 0.1, 1),
        (pd.Categorical(words, ["yes", "unused", "no"]), None, "no", -1),
    ]:
        fit = cv.logit("ill ~ x", frame.assign(ill=outcome), event=event)
        assert fit.coef == close(sign * want)
        assert fit.event == named
        assert f"ill = {named}" in str(fit)


def test_one_class_against_the_rest_needs_the_event(frame):
    with pytest.raises(cv.DataError, match="`g` has 3 classes"):
        cv.logit("g ~ x", frame)
    fit = cv.logit("g ~ x", frame, event="b")
    assert fit.coef == close(cv.logit(frame.x, frame.g == "b").coef)
    assert "(against a, c)" in str(fit)


def test_offsets_scales_and_outliers(frame):
    want = cv.logit("ill ~ w + z", frame)
    moved = cv.logit("ill ~ w + z", frame.assign(w=frame.w + 1.7e12, z=frame.z * 1e-200))
    assert moved.coef[1:] == close(want.coef[1:] * [1, 1e200])
    assert moved.std_error[1:] == close(want.std_error[1:] * [1, 1e200])
    for far in (1e3, 1e9):  # a row predicted perfectly adds nothing
        frame.loc[90] = frame.loc[0]
        frame.loc[90, ["z", "ill"]] = far, 1
        assert cv.logit("ill ~ w + z", frame.sort_index(ascending=False)).coef == close(want.coef, 1e-9)


@pytest.mark.parametrize("n", [2000, 50_000, 200_000])
@pytest.mark.parametrize("code", [999_999_999, 1e13, 1e20, 9.97e36])
def test_an_extreme_value_does_not_end_the_fit_early(rng, n, code):
    x = rng.random(n)
    y = rng.random(n) < expit(3 * x - 1)
    want = cv.logit(x, y)
    for place in (0, n):
        fit = cv.logit(np.insert(x, place, code), np.insert(y, place, True))
        assert [*fit.coef, *fit.std_error] == close([*want.coef, *want.std_error], 1e-8)
    x, y = np.append(x, 99_999_999), np.append(y, False)
    assert_is_maximum(cv.logit(x, y), with_ones(x), y)
    assert cv.logit([1, 2, 3, 4, 5, 6, code], [0, 0, 1, 0, 1, 1, 1]).coef[1] == close(1.214027585851)


def test_nearly_collinear_columns_converge(rng):
    a, b = rng.normal(size=(2, 500))
    y = rng.random(500) < expit(a + b)
    assert cv.logit(np.column_stack([a, a + 1e-7 * b]), y).deviance == close(
        cv.logit(np.column_stack([a, b]), y).deviance, 1e-8
    )


@pytest.mark.parametrize("n", [200, 100_000])
def test_aliasing_is_not_separation(rng, n):
    a, y = rng.normal(size=n), rng.random(n) < 0.4
    assert cv.logit(np.column_stack([a, 2 * a + 1]), y).coef == close([*cv.logit(a, y).coef, np.nan], 1e-8)


@pytest.mark.parametrize("n", [200, 100_000])
def test_separation_names_its_terms(rng, n):
    X = rng.normal(size=(n, 5))
    with pytest.raises(cv.DataError, match=r"^Complete separation: `x2` predicts `y`"):
        cv.logit(X, X[:, 2] > 0.3)
    with pytest.raises(cv.DataError, match=r"^Complete separation: a combination of `x0` and `x3` predicts"):
        cv.logit(X, X[:, 0] > X[:, 3])
    y = rng.random(n) < 0.5
    X[:, 4], y[7] = np.arange(n) == 7, True
    with pytest.raises(cv.DataError, match=r"^Quasi-complete separation: `x4` predicts"):
        cv.logit(X, y)


def test_a_level_whose_rows_are_all_but_certain_still_has_its_estimate(frame):
    want = cv.logit("ill ~ z", frame).coef
    links = np.array([50, -60])
    data = {"ill": [*frame.ill, 1, 0], "z": [*frame.z, *(links - want[0]) / want[1]], "rare": [0] * 90 + [1, 1]}
    assert cv.logit("ill ~ z + rare", data).coef == close([*want, 5], 1e-9)
    data["common"] = 1 - np.array(data["rare"])  # now the intercept is that of the rare level
    fit = cv.logit("ill ~ z + common", data, interval="profile")
    assert fit.coef == close([want[0] + 5, want[1], -5], 1e-9)
    assert fit["z"].conf_high == close(cv.logit("ill ~ z", frame, interval="profile")["z"].conf_high, 1e-6)
    data["z"][-2:] = 1e4, -1e4
    with pytest.raises(cv.DataError, match="Near separation: every row that bears on `common`"):
        cv.logit("ill ~ z + common", data)


def is_separated(design, y):
    """Konis's linear programme."""
    signed = design * np.where(y, 1, -1)[:, None]
    return optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(4, 40), st.sampled_from([1, 3, 100]), st.booleans())
def test_separation_agrees_with_linear_programming(seed, p, n, values, intercept):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, values + 1, (n, p)).astype(float)
    y = rng.random(n) < expit((X - X.mean(axis=0)) @ rng.normal(size=p) * 6 / values)
    design = with_ones(X) if intercept else X
    assume(0 < y.sum() < n and np.linalg.matrix_rank(design) == design.shape[1])
    if is_separated(design, y):
        with pytest.raises(cv.DataError, match="separation"):
            cv.logit(X, y, intercept=intercept)
    else:
        step, cov = newton_from(cv.logit(X, y, intercept=intercept).coef, design, y)
        assert np.abs(step / np.sqrt(np.diag(cov))).max() < 1e-7


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.integers(8, 30), st.sampled_from([0.3, 1, 3]))
def test_separation_does_not_depend_on_the_conditioning(seed, n, slope):
    rng = np.random.default_rng(seed)
    year = rng.integers(2000, 2020, n)
    y, centred = rng.random(n) < expit(slope * (year - 2009)), np.vander((year - 2010) / 10, 4)
    assume(0 < y.sum() < n and len(set(year)) > 3)
    if is_separated(centred, y):
        with pytest.raises(cv.DataError, match="omplete separation"):
            cv.logit("y ~ t + I(t^2) + I(t^3)", {"t": year, "y": y})
    else:
        fit = cv.logit("y ~ t + I(t^2) + I(t^3)", {"t": year, "y": y})
        assert fit.deviance == close(cv.logit(centred, y, intercept=False).deviance, 1e-7)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "`y` has one class"),
        (["a"] * 4, {}, "`y` has one class"),
        ([1, 2, 1, 2], {}, "values other than 0 and 1"),
        ([0.5, 1, 0, 1], {}, "values other than 0 and 1"),
        (list("abab"), {"event": "c"}, "not a level"),
        ([0, 1, 0, 1], {"event": "c"}, "holds numbers"),
        ([None] * 4, {}, "No rows are left"),
    ],
)
def test_errors(y, options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.logit([1, 2, 3, 4], y, **options)
