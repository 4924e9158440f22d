import json
import pickle

import numpy as np
import pytest
from scipy import signal, stats
from scipy.special import expit

import covary as cv
from oracles import close


@pytest.mark.parametrize("intercept", [True, False])
def test_the_tests_are_auxiliary_regressions(frame, intercept):
    frame.loc[7, "y"] = np.nan
    fit = cv.ols("y ~ x + z + g", frame, weights="w", intercept=intercept)
    checks, extra = fit.check(), frame.assign(e=fit.residuals * np.sqrt(frame.w), f=fit.fitted)
    e = extra.e.dropna().to_numpy()
    statistic = 89 * cv.ols("I(e^2) ~ x + z + g", extra).r_squared
    assert list(checks.to_dict()["breusch_pagan"].values()) == close([statistic, 4, stats.chi2.sf(statistic, 4)])
    curved = cv.anova(fit, cv.ols("y ~ x + z + g + I(f^2) + I(f^3)", extra, weights="w", intercept=intercept))
    assert list(checks.to_dict()["reset"].values()) == close(
        [curved.statistic[1], 2, curved.p_value[1], curved.df_residual[1]], 1e-8
    )
    assert checks["durbin_watson"].statistic == close(np.sum(np.diff(e) ** 2) / np.sum(e**2))
    assert checks.vif["x"] == close(
        1 / (1 - cv.ols("x ~ z + g", extra.dropna(), weights="w", intercept=intercept).r_squared)
    )


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 200, 4999])
def test_shapiro_wilk_matches_scipy(rng, n):
    y = rng.normal(size=n)
    test = cv.ols("y ~ 1", {"y": y}).check()["shapiro_wilk"]
    assert (test.statistic, test.p_value) == close(tuple(stats.shapiro(y)), 1e-4)


FAULTS = {
    "nonlinear": lambda x, z, e: x + 0.4 * z**2 + e,
    "heteroscedastic": lambda x, z, e: x + e * np.exp(0.2 * x),
    "non_normal": lambda x, z, e: x + np.exp(0.5 * e),
    "autocorrelation": lambda x, z, e: x + signal.lfilter([1], [1, -0.5], e),
}


@pytest.mark.parametrize("n", [1000, 200_000])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_draws_its_own_caution(rng, fault, n):
    x, z, e = rng.normal(size=(3, n))
    assert list(cv.ols("y ~ x + z", {"x": x, "z": z, "y": FAULTS[fault](x, z, e)}).check().cautions) == [fault]


def test_significant_but_trivial_faults_draw_none(rng):
    x, z, e = rng.normal(size=(3, 1_000_000))
    y = x + 0.01 * x**2 + signal.lfilter([1], [1, -0.02], (e + 0.01 * e**2) * np.exp(0.01 * z))
    checks = cv.ols(np.column_stack([x, z]), y).check()
    assert checks.tidy().p_value.max() < 1e-4
    assert checks.cautions == {}
    assert cv.logit(x, rng.random(len(x)) < expit(x)).check().cautions == {}
    assert cv.correlate(x, x + 0.3 * e, method="spearman").check().cautions == {}


def test_an_influential_point_is_named_with_the_estimate_without_it(frame):
    frame.loc[0, "y"] = np.nan
    frame.loc[41, ["z", "y", "ill"]] = 15, -20, 0
    rest = frame.drop(41)
    for result, without in [
        (cv.ols("y ~ z", frame), f"`z` is {cv.ols('y ~ z', rest).coef[1]:#.4g}"),
        (cv.logit("ill ~ z", frame), f"`z` is {cv.logit('ill ~ z', rest).coef[1]:#.4g}"),
        (cv.correlate("z", "y", frame), f"r is {cv.correlate('z', 'y', rest).estimate:#.3g}"),
        (cv.correlate("z", "y", frame, given="x"), f"r is {cv.correlate('z', 'y', rest, given='x').estimate:#.3g}"),
        (cv.line("z", "y", frame), f"slope is {cv.line('z', 'y', rest).slope:#.4g}"),
    ]:
        sentence = result.check().cautions["outlier"]
        assert sentence.startswith("Row 41 ")
        assert without in sentence
    assert "outlier" not in cv.correlate("z", "y", frame, method="kendall").check().cautions


def test_design_cautions(frame, rng):
    def cautions(formula, **options):
        return cv.ols(formula, frame).check(**options).cautions

    frame["twin"] = frame.z + 0.1 * rng.normal(size=90)
    assert "`z`, `twin`" in cautions("y ~ x + z + twin")["collinear"]
    assert "`I(2 * z)`" in cautions("y ~ z + I(2 * z)")["collinear"]
    assert "collinear" not in cautions("y ~ x * g + I(x^2)")
    assert "`C(w)`" in cautions("y ~ w")["categorical"]
    assert "categorical" not in cautions("y ~ C(w) + ill")
    assert "categorical" in cv.correlate("y", "w", frame).check().cautions
    assert "covers only 20%" in cautions("y ~ log(x)", reference_range=(0, 20))["restricted_range"]
    assert "restricted_range" not in cautions("y ~ x + z", reference_range={"x": (1, 5)})
    with pytest.raises(cv.DataError, match="as a dict"):
        cautions("y ~ x + z", reference_range=(1, 5))


def test_curves_in_logistic_fits_and_ranks(rng):
    x = rng.normal(size=2000)
    assert "`x0` is curved" in cv.logit(x, rng.random(2000) < expit(x * x - 1)).check().cautions["nonlinear"]
    assert "nonlinear" in cv.correlate(x, x * x + rng.normal(size=2000), method="spearman").check().cautions
    assert cv.correlate(x, np.exp(3 * x + rng.normal(size=2000)), method="spearman").check().cautions == {}


def test_an_outcome_with_no_chance_is_named_and_overflows_nothing(rng):
    x = rng.normal(size=40_000)
    y = (x + rng.logistic(size=len(x)) > 0) * 1.0
    x[7], y[7] = 3000, 0
    fit = cv.logit(x, y)
    checks, row = fit.check(), np.array([1, x[7]])
    assert fit.influence().cooks_distance[7] == close(row @ fit.cov @ row / 2)  # its residual is 1, and its leverage 0
    assert checks.cautions["outlier"].startswith("Row 7 ")
    assert np.isnan(checks["durbin_watson"].statistic)
    assert "Durbin-Watson is undefined" in str(checks)


def test_undefined_tests_say_why_and_checks_can_be_stored():
    assert "RESET is undefined" in str(cv.ols([1, 2, 4], [1, 3, 2]).check())
    assert "fit is exact" in str(cv.line([1, 2, 4], [2, 4, 8]).check())
    assert "Shapiro-Wilk is undefined" in str(cv.ols("y ~ 1", {"y": [1, 2]}).check())
    checks = cv.ols([0, 0, 0, 0, 1], [1, 2, 4, 3, 5]).check()
    assert "cannot be estimated at all" in checks.cautions["outlier"]
    assert json.dumps(pickle.loads(pickle.dumps(checks)).to_dict(), allow_nan=False) == json.dumps(checks.to_dict())


@pytest.mark.parametrize("fit", [cv.ols, cv.line, cv.correlate])
def test_changed_data_is_noticed(rng, fit):
    x, y = rng.normal(size=(2, 50))
    result = fit(x, y)
    y[3] += 1
    with pytest.raises(cv.DataError, match="changed since the fit"):
        result.check()
