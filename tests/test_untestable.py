"""No test or interval is given where the data cannot tell: in rounding, and within one cluster."""

import numpy as np
import pandas as pd
import pytest

import covary as cv

LINES = ["sma", "ma", "ranged_ma", "ols", "deming", "weighted_deming", "passing_bablok", "theil_sen"]
TESTS = ["statistic", "p_value", "conf_low", "conf_high"]


def readings(seed, offset=0):
    return offset + np.random.default_rng(seed).uniform(1, 10, 30).round(2)


def panel(firms):
    rng = np.random.default_rng(firms)
    frame = pd.DataFrame({"firm": np.arange(firms).repeat(6), "year": np.tile(np.arange(2018, 2024), firms)})
    return frame.assign(x=rng.normal(size=len(frame)), y=rng.normal(size=len(frame)), size=frame.firm % 7 * 1.5)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("method", LINES)
def test_an_intercept_that_is_only_rounding_has_no_test(method, offset):
    for seed in range(10):
        x = readings(seed, offset)
        line = cv.line(x, 1.2 * x, method=method)
        assert line.slope == pytest.approx(1.2)
        assert line.tidy().loc[0, TESTS].isna().all()
        assert line.test(intercept=0).p_value == line.test(slope=1.2).p_value == 1
        assert "lie on the line exactly" in str(line)
    with pytest.raises(cv.DataError, match="exact"):
        line.bootstrap(50)


@pytest.mark.parametrize("groups", [3, 25])
@pytest.mark.parametrize("method", LINES)
def test_only_the_exact_groups_lose_their_tests(method, groups):
    x = np.concatenate([readings(seed) for seed in range(groups)])
    key = np.arange(groups).repeat(30)
    y = 1.2 * x + np.where(key == 1, 1e-9 * np.sin(np.arange(len(x))), 0)
    table = cv.line(x, y, method=method, by=key).tidy().query("term == 'intercept'")
    assert (table.p_value.notna() == (table.by == 1)).all()


def test_methods_that_differ_by_rounding_agree():
    x = readings(1)
    same = cv.compare_methods(x, x * 1.2 / 1.2 * 3 / 3)
    assert not same.biased
    assert (
        same.tidy().set_index("term").loc[["intercept", "bias", "lower_limit", "upper_limit"], "p_value"].isna().all()
    )
    steeper = cv.compare_methods(x, 1.2 * x)
    assert (steeper.constant_bias, steeper.proportional_bias) == (False, True)


@pytest.mark.parametrize("firms", [20, 60])
@pytest.mark.parametrize(
    "formula", ["y ~ x + C(firm) + C(firm):year", "y ~ x + C(firm) * year", "y ~ x + C(firm):size"]
)
def test_a_slope_within_one_cluster_has_no_error(formula, firms):
    frame = panel(firms)
    fit = cv.ols(formula, frame.assign(size=frame.x**2), cluster="firm")
    table = fit.tidy().set_index("term")
    assert table.p_value[table.index.str.contains("year|size")].isna().all()
    assert 0 < fit["x"].p_value < 1


@pytest.mark.parametrize("years", [6, 60])
def test_indicators_of_the_clusters_have_no_error_as_plain_numbers(years, rng):
    frame = pd.DataFrame({"firm": np.arange(8).repeat(years), "year": np.tile(np.arange(years), 8)})
    frame = frame.assign(x=rng.normal(size=len(frame)), y=rng.normal(size=len(frame)))
    dummies = pd.get_dummies(frame.firm, prefix="f", drop_first=True, dtype=float)
    fit = cv.ols(f"y ~ x + C(year) + {' + '.join(dummies)}", frame.join(dummies), cluster="firm")
    assert np.isnan([fit[name].std_error for name in dummies]).all()
    assert fit["x"].std_error > 0


def test_one_level_in_one_cluster_keeps_its_error():
    frame = panel(20).assign(region=lambda frame: np.where(frame.firm == 0, "b", np.where(frame.x > 0, "a", "c")))
    assert np.isfinite(cv.ols("y ~ x + region", frame, cluster="firm").std_error).all()


@pytest.mark.parametrize("firms", [20, 60])
def test_what_rests_on_nested_levels_says_so(firms):
    frame = panel(firms)
    fit = cv.ols("y ~ x + C(firm)", frame, cluster="firm")
    limits = fit.predict_interval(frame[:3])
    assert limits.estimate.notna().all()
    assert limits[["std_error", "conf_low", "conf_high"]].isna().all(axis=None)
    assert "within one cluster" in limits.note[0]
    assert "within one cluster" in fit.anova().note[1]
    with pytest.raises(cv.DataError, match="within one cluster"):
        fit.bootstrap(50)


@pytest.mark.parametrize("term", ["size", "C(size)"])
def test_an_interaction_that_a_factor_determines_is_the_aliased_one(term):
    table = cv.ols(f"y ~ {term} * x + C(firm) * x", panel(20)).tidy().set_index("term")
    assert (table.estimate.isna() == table.index.str.contains("size")).all()
