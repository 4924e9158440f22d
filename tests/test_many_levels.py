"""An absorbed factor gives what its indicators give."""

import pickle

import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary.formula import coding
from oracles import close, same_fit


@pytest.fixture
def stores(rng):
    n = 900
    store = np.concatenate([np.arange(70).repeat(3), rng.integers(0, 70, n - 210)])
    x, g = rng.normal(size=n) + store / 20, rng.choice(["a", "b", "c"], n)
    y = x + np.sin(store) * 5 + rng.normal(size=n) * (1 + store % 3)
    y[300:310] = np.nan
    columns = {"y": y, "x": x, "g": g, "store": [f"s{k:02}" for k in store], "w": rng.uniform(0.5, 2, n)}
    return pd.DataFrame(
        columns | {"size": np.cos(store) + 1e3, "region": [f"r{k % 4}" for k in store], "week": rng.integers(0, 90, n)}
    )


def with_indicators(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coding, "MANY_LEVELS", 10**9)
        return cv.ols(*arguments, **options)


FORMULAS = [
    "y ~ x + store",
    "y ~ store + x * g",
    "y ~ store",
    "y ~ 0 + store",
    "y ~ 0 + x + store + g",
    "y ~ 0 + g + store + x",
    "y ~ x + C(store, reference='s33')",
    "y ~ x + store + size",
    "y ~ size + region + store + x",
    "y ~ 0 + size + store",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(
    "errors", [{}, {"se": "HC1", "weights": "w"}, {"se": "HC3"}, {"cluster": "week", "weights": "w"}]
)
def test_every_coefficient_and_error(stores, formula, errors):
    fit, dense = cv.ols(formula, stores, **errors), with_indicators(formula, stores, **errors)
    assert fit._specification.absorbed
    same_fit(fit, dense, 1e-8)
    assert fit.residuals == close(dense.residuals, floor=1e-9)
    assert fit.predict_interval(stores[::7]).to_numpy() == close(dense.predict_interval(stores[::7]).to_numpy(), 1e-8)


def test_clustering_by_the_factor_itself(stores):
    fit, dense = (ols("y ~ x + store", stores, cluster="store") for ols in (cv.ols, with_indicators))
    assert fit.std_error == close(dense.std_error, 1e-7)


def test_what_follows_a_fit(stores):
    fit, dense = (ols("y ~ x + store + g", stores, weights="w") for ols in (cv.ols, with_indicators))
    assert fit.cov == close(dense.cov, floor=1e-12)
    for kind in (1, 2):
        assert fit.anova(kind)["statistic"].to_numpy() == close(dense.anova(kind)["statistic"].to_numpy())
    influence = fit.influence()
    assert list(influence)[6:] == ["dfbetas_Intercept", "dfbetas_x", "dfbetas_g[T.b]", "dfbetas_g[T.c]"]
    assert influence.to_numpy() == close(dense.influence()[list(influence)].to_numpy(), floor=1e-11)
    assert fit.check().tidy()["statistic"].to_numpy() == close(dense.check().tidy()["statistic"].to_numpy(), 1e-7)
    assert fit.check().vif == close(dense.check().vif)
    assert fit.permutation_test(50, seed=1, term="x").draws == close(
        dense.permutation_test(50, seed=1, term="x").draws, 1e-8
    )
    same_fit(
        fit.without([0, 1, 2]),
        with_indicators("y ~ x + store + g", stores.assign(y=stores.y.where(stores.index > 2)), weights="w"),
    )
    assert cv.anova(cv.ols("y ~ x + g", stores, weights="w"), fit)["statistic"][1] == close(fit.anova()["statistic"][1])
    stored = pickle.loads(pickle.dumps(fit))
    assert stored.predict(stores[::-1]) == close(dense.predict(stores[::-1]))
    assert stored.cov == close(dense.cov, floor=1e-12)


def test_predictions_that_need_what_is_unknown(stores):
    with pytest.raises(cv.DataError, match="never saw"):
        cv.ols("y ~ x + store", stores).predict({"x": [1], "store": ["new"]})
    for formula in ("y ~ store + size", "y ~ size + store"):
        with pytest.raises(cv.DataError, match="`size` is aliased"):
            cv.ols(formula, stores).predict({"size": [5], "store": ["s01"]})


def test_levels_far_apart_lose_no_digits(rng):
    store = rng.integers(0, 100, 5000)
    x, noise = rng.integers(0, 1024, 5000) / 1024, rng.integers(-512, 512, 5000) / 1024
    near, far = (
        cv.ols("y ~ x + C(s)", {"x": x + gap * store, "y": x + noise - gap * store**2, "s": store}) for gap in (0, 1e4)
    )
    assert (far["x"].estimate, far["x"].std_error) == close((near["x"].estimate, near["x"].std_error), 1e-9)


def test_past_the_limit_of_columns(rng):
    store = np.arange(60_000) // 3
    x = rng.normal(size=len(store))
    y = 2 * x + store % 7 + rng.normal(size=len(store))
    fit = cv.ols("y ~ x + C(store)", {"y": y, "x": x, "store": store}, se="HC1")
    dx, dy = (values - values.reshape(-1, 3).mean(axis=1).repeat(3) for values in (x, y))
    slope = dx @ dy / (dx @ dx)
    effects = (y - slope * x).reshape(-1, 3).mean(axis=1)
    assert fit.coef == close(np.r_[effects[0], slope, effects[1:] - effects[0]], floor=1e-11)
    assert fit["x"].std_error == close(np.sqrt(np.sum((dx * (dy - slope * dx)) ** 2) * 60_000 / 39_999) / (dx @ dx))
    assert "F is not computed" in str(fit)
    with pytest.raises(cv.DataError, match="20,000 levels of `store`"):
        _ = fit.cov
    assert fit.check()["breusch_pagan"].df == 20_000
    with pytest.raises(cv.DataError, match="limit is 5,000"):
        cv.ols("y ~ x * C(store)", {"y": y, "x": x, "store": store})


@pytest.mark.parametrize("formula", ["y ~ store + x * g", "y ~ store", "y ~ x + store + size", "y ~ size + store + w"])
def test_checks(stores, formula):
    stores["y"] += stores.x**2
    fit, dense = (ols(formula, stores, weights="week").check() for ols in (cv.ols, with_indicators))
    assert fit.tidy().iloc[:, 1:].to_numpy() == close(dense.tidy().iloc[:, 1:].to_numpy(), 1e-6)
    assert (fit.vif, fit.cautions) == (close(dense.vif), dense.cautions)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("weights", [{}, {"weights": "w"}, {"weights": "week", "weight_kind": "frequency"}])
def test_the_tests_of_assumptions_under_every_coding(stores, formula, weights):
    fit, dense = (ols(formula, stores, **weights).check() for ols in (cv.ols, with_indicators))
    assert fit.tidy().iloc[:, 1:].to_numpy() == close(dense.tidy().iloc[:, 1:].to_numpy(), 1e-6)


@pytest.mark.parametrize("ols", [cv.ols, with_indicators])
def test_a_slope_within_levels_that_lie_very_far_apart(stores, ols):
    """It is kept until the levels leave under 1e-8 of its spread."""
    far, too_far = (stores.assign(t=stores.store.str[1:].astype(int) * gap + stores.x) for gap in (4e6, 6e6))
    assert ols("y ~ t + store", far)["t"].estimate == close(cv.ols("y ~ x + store", stores)["x"].estimate, 1e-6)
    assert np.isnan(ols("y ~ t + store", too_far)["t"].estimate)
