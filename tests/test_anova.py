from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import covary as cv
from oracles import close

SEQUENCE = ["1", "x", "x + g", "x + g + z", "x + g + z + x:g"]
TYPE_2 = [("g + z", "g + z + x"), ("x + z", "x + z + g"), ("x * g", "x * g + z"), ("x + g + z", "x * g + z")]


@pytest.mark.parametrize(("fit", "response"), [(cv.ols, "y"), (cv.logit, "ill")])
@pytest.mark.parametrize(("kind", "pairs"), [(1, list(pairwise(SEQUENCE))), (2, TYPE_2)])
def test_each_row_is_a_comparison_of_two_fits(frame, fit, response, kind, pairs):
    def model(terms):
        return fit(f"{response} ~ {terms}", frame, weights="w")

    full = model("x * g + z")
    table = full.anova(type=kind)
    falls = np.array([model(small).deviance - model(large).deviance for small, large in pairs])
    assert (list(table.term), list(table.df)) == (["x", "g", "z", "x:g"], [1, 2, 1, 2])
    if fit is cv.ols:
        statistic = falls / table.df.to_numpy() / full.sigma**2
        assert list(table.sum_sq) == close(falls, 1e-8)
        assert list(table.p_value) == close(stats.f.sf(statistic, table.df, full.df), 1e-8)
    else:
        assert list(table.p_value) == close(stats.chi2.sf(falls, table.df), 1e-8)
    nested = cv.anova(model("x + g + z"), full)
    assert (nested.statistic[1], nested.p_value[1]) == close((table.statistic[3], table.p_value[3]), 1e-8)
    assert cv.anova(full, model("x + g + z")).p_value[1] == close(nested.p_value[1])


def test_robust_fits_get_wald_tests(frame):
    for fit in (cv.ols("y ~ x + z", frame, se="HC3"), cv.logit("ill ~ x + z", frame, se="HC1")):
        assert list(fit.anova().p_value) == close([fit["x"].p_value, fit["z"].p_value])
        with pytest.raises(cv.DataError, match="robust"):
            cv.anova(fit, fit)


@pytest.mark.parametrize(("fit", "response"), [(cv.ols, "y"), (cv.logit, "ill")])
def test_a_robust_type_2_test_is_that_with_its_interactions_less_theirs(frame, fit, response):
    model = fit(f"{response} ~ x * g + z", frame, se="HC1")

    def wald(*places):
        own = list(places)
        return model.coef[own] @ np.linalg.solve(model.cov[np.ix_(own, own)], model.coef[own])

    table = model.anova()
    chi_squared = table.statistic * (table.df if fit is cv.ols else 1)
    assert list(chi_squared) == close([wald(1, 5, 6) - wald(5, 6), wald(2, 3, 5, 6) - wald(5, 6), wald(4), wald(5, 6)])


@pytest.mark.parametrize(("fit", "response"), [(cv.ols, "y"), (cv.logit, "ill")])
def test_a_term_that_a_later_factor_absorbs_is_credited_in_sequence(frame, fit, response):
    frame["size"] = frame.g.map({"a": 1.5, "b": 7, "c": 2})
    full = fit(f"{response} ~ size + z + g", frame)
    steps = cv.anova(*(fit(f"{response} ~ {terms}", frame) for terms in ("1", "size", "size + z")), full)
    assert list(np.isnan(full.coef)) == [False, True, False, False, False]
    assert list(full.anova(type=1).df) == [1, 1, 1]
    assert list(full.anova(type=1).p_value) == close(list(steps.p_value[1:]), 1e-8)
    assert list(full.anova().df) == [0, 1, 1]


@pytest.mark.parametrize(("fit", "response"), [(cv.ols, "y"), (cv.logit, "ill")])
@pytest.mark.parametrize("terms", ["g + site + z", "site + g + z"])
def test_a_factor_adds_nothing_to_one_nested_in_it(frame, fit, response, terms):
    frame["site"] = frame.g + frame.h
    full, small = fit(f"{response} ~ {terms}", frame), fit(f"{response} ~ g + z", frame)
    table = full.anova().set_index("term")
    assert (table.df["g"], table.note["g"], table.df["site"]) == (0, "aliased", 3)
    assert (table.p_value["site"], table.p_value["z"]) == close(
        (cv.anova(small, full).p_value[1], fit(f"{response} ~ site + z", frame).anova().p_value[1]), 1e-8
    )


@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, -2]), min_size=5, max_size=5), min_size=2, max_size=7),
    st.sampled_from([1, 2]),
    st.booleans(),
)
def test_each_column_adds_what_a_refit_finds_whatever_is_aliased(mixtures, kind, intercept):
    rng = np.random.default_rng(1)
    X = np.column_stack([np.ones(20), rng.normal(size=(20, 4))]) @ np.array([[0, 1, 0, 0, 0], *mixtures]).T
    y, columns = rng.normal(size=20), range(X.shape[1])

    def left(chosen):
        part = np.column_stack([np.full(20, float(intercept)), X[:, chosen]])
        coef, _, rank, _ = np.linalg.lstsq(part, y, rcond=1e-9)
        return np.array([-rank, np.sum((y - part @ coef) ** 2)])

    before = [[k for k in columns if k < j or (kind == 2 and k != j)] for j in columns]
    gains = np.array([left(own) - left([*own, j]) for j, own in enumerate(before)])
    table = cv.ols(X, y, intercept=intercept).anova(type=kind)
    assert table[["df", "sum_sq"]].to_numpy() == pytest.approx(gains, abs=1e-10)


def test_an_aliased_term_is_marked(frame):
    table = cv.ols("y ~ x + I(2 * x)", frame).anova(type=1)
    assert (list(table.df), list(table.note)) == ([1, 0], ["", "aliased"])


@pytest.mark.parametrize(("fit", "response"), [(cv.ols, "y"), (cv.logit, "ill")])
def test_comparisons_that_mean_nothing_are_refused(frame, fit, response):
    large = fit(f"{response} ~ x + z", frame[:80])
    for other, message in [
        (fit(f"{response} ~ x", frame), "different rows"),
        (fit(f"{response} ~ x", frame[10:]), "different rows"),
        (fit(f"{response} ~ x", frame[:80], weights="w"), "different weights"),
        (fit(f"{response} ~ w", frame[:80]), "not nested"),
        (large, "not nested"),
        (cv.correlate("x", "z", frame), "compares results of"),
    ]:
        with pytest.raises(cv.DataError, match=message):
            cv.anova(large, other)
    assert cv.anova(fit(f"{response} ~ I(x - z)", frame[:80]), large).df[1] == 1
