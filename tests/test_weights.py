"""Frequencies give the fit of the expanded rows. Sampling weights give robust errors, whatever their scale."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import covary as cv
from covary.sklearn import LinearRegression, LogisticRegression
from oracles import close, same_fit, with_ones


def expanded(frame):
    return frame.loc[frame.index.repeat(frame.w)].reset_index(drop=True)


MODELS = [
    *((cv.ols, "y ~ x + g", {"se": se}) for se in ("classical", "HC0", "HC1", "HC2", "HC3")),
    (cv.ols, "y ~ 0 + x", {"cluster": "site"}),
    (cv.ols, "y ~ x + C(site)", {"se": "HC1"}),
    (cv.logit, "ill ~ x + g", {}),
    (cv.logit, "ill ~ x + g", {"se": "HC1"}),
    (cv.logit, "ill ~ x", {"cluster": "site"}),
    (cv.logit, "ill ~ x + g", {"firth": True}),
]


@pytest.mark.parametrize(("fit", "formula", "options"), MODELS)
def test_frequencies_give_the_fit_of_the_expanded_rows(frame, fit, formula, options):
    frame["site"] = np.arange(len(frame)) % 55
    frame.loc[80, "w"] = 0
    counted = {"weights": "w", "weight_kind": "frequency"} | options
    got, want = fit(formula, frame.drop(80), **counted), fit(formula, expanded(frame), **options)
    same_fit(got, want, 1e-8)
    same_fit(pickle.loads(pickle.dumps(got)), want, 1e-8)
    same_fit(fit(formula, [frame[:30], frame[30:80], frame[81:]], **counted), want, 1e-8)
    assert (fit(formula, frame, **counted).n, got.weight_kind) == (frame.w.sum(), "frequency")
    assert list(got.anova().p_value) == close(list(want.anova().p_value), 1e-7)
    assert f"{got.n} cases in 89 rows used" in str(got)
    columns = ["leverage", "std_residual", "student_residual", "cooks_distance", "dffits", "dfbetas_x"]
    first_cases = np.flatnonzero(np.diff(frame.index.repeat(frame.w), prepend=-1))
    assert got.influence()[columns].to_numpy() == close(want.influence()[columns].to_numpy()[first_cases], floor=1e-8)
    for name in ("breusch_pagan", "shapiro_wilk", "reset"):
        assert got.check()[name].p_value == close(want.check()[name].p_value, 1e-6)
    assert np.isnan(got.check()["durbin_watson"].p_value)


@pytest.mark.parametrize("groups", [2, 30])
@pytest.mark.parametrize("se", ["classical", "HC1"])
def test_frequencies_by_group(frame, groups, se):
    frame["k"] = np.arange(len(frame)) % groups
    got = cv.ols("y ~ x", frame, weights="w", weight_kind="frequency", by="k", se=se)
    want = cv.ols("y ~ x", expanded(frame), by="k", se=se)
    assert (got.n, got.n_dropped) == (want.n, 0)
    for table in ("tidy", "glance"):
        assert getattr(got, table)().select_dtypes("number").to_numpy() == close(
            getattr(want, table)().select_dtypes("number").to_numpy(), 1e-8
        )
    same_fit(got[1], want[1])


def test_frequencies_in_an_accumulator(frame):
    total = cv.LeastSquares("y ~ x + g", weights="w", weight_kind="frequency").update(frame[:40])
    total = cv.LeastSquares.from_bytes(total.to_bytes()).update(frame[40:])
    same_fit(total.result(), cv.ols("y ~ x + g", expanded(frame)))
    with pytest.raises(cv.DataError, match="different models"):
        total.merge(cv.LeastSquares("y ~ x + g", weights="w"))
    with pytest.raises(cv.DataError, match="whole number"):
        total.update(frame.assign(w=0.5))


@pytest.mark.parametrize(("fit", "formula"), [(cv.ols, "y ~ z"), (cv.logit, "ill ~ z")])
def test_resampling_draws_the_cases_that_frequencies_count(frame, fit, formula):
    got, want = fit(formula, frame, weights="w", weight_kind="frequency"), fit(formula, expanded(frame))
    assert got.bootstrap(3000, seed=1)["z"].std_error == close(want.bootstrap(3000, seed=2)["z"].std_error, 0.07)
    assert got.permutation_test(200, seed=1).draws == close(want.permutation_test(200, seed=1).draws, floor=1e-9)


def test_a_new_case_of_a_frequency_table_needs_no_weight(frame):
    got, want = cv.ols("y ~ g", frame, weights="w", weight_kind="frequency"), cv.ols("y ~ g", expanded(frame))
    limits = [own.predict_interval({"g": ["b"]}, kind="prediction").to_numpy() for own in (got, want)]
    assert limits[0] == close(limits[1])
    assert got.plot(band="prediction").axes


@pytest.mark.parametrize(("fit", "formula"), [(cv.ols, "y ~ x"), (cv.logit, "ill ~ x")])
@pytest.mark.parametrize("scale", [1e-3, 1, 517.3])
def test_sampling_weights_give_the_sandwich_at_any_scale(frame, fit, formula, scale):
    got, want = (
        fit(formula, frame, weights=frame.w * own, weight_kind="sampling") for own in (scale, 1 / frame.w.mean())
    )
    X, variance = with_ones(frame.x), got.fitted * (1 - got.fitted) if fit is cv.logit else 1
    changes = (X * (frame.w * got.residuals).to_numpy()[:, None]) @ np.linalg.inv(
        X.T * (frame.w * variance).to_numpy() @ X
    )
    assert (got.se, got.n) == ("HC1", 90)
    assert got.cov == close(changes.T @ changes * 90 / 88)
    assert got.deviance == close(fit(formula, frame, weights=frame.w / frame.w.mean()).deviance)
    same_fit(got, want)
    assert got.report() == want.report()
    assert got.influence().to_numpy() == close(want.influence().to_numpy(), floor=1e-10)
    assert got.bootstrap(30, seed=1).draws == close(want.bootstrap(30, seed=1).draws, 1e-8)


def test_a_logit_takes_weights_of_no_stated_kind_as_r_does(frame):
    plain, sampled = (
        cv.logit("ill ~ x", frame, weights=frame.w + 0.5, se="HC0", weight_kind=own) for own in (None, "sampling")
    )
    assert plain.cov == close(sampled.cov)
    assert plain.bootstrap(30, seed=1).draws == close(sampled.bootstrap(30, seed=1).draws, 1e-8)
    assert cv.logit("ill ~ x", frame, weights="w", cluster="g").cov == close(
        cv.logit("ill ~ x", frame, weights="w", cluster="g", weight_kind="sampling").cov
    )
    same_fit(
        cv.logit("ill ~ x", frame, weights=frame.w > 1, se="HC1"),
        cv.logit("ill ~ x", frame.assign(x=frame.x.where(frame.w > 1)), se="HC1"),
    )
    for call in (
        lambda: cv.logit("ill ~ x", frame, weights="w", se="HC0"),
        lambda: cv.logit("ill ~ x", [frame[:9], frame[9:]], weights="w", se="HC1", by="h"),
        lambda: cv.logit("ill ~ x", frame, weights="w").bootstrap(30),
    ):
        with pytest.raises(cv.DataError, match="whole numbers could be either kind"):
            call()


@pytest.mark.parametrize(
    ("model", "response"), [(LinearRegression(se="HC1"), "y"), (LogisticRegression(se="HC1"), "ill")]
)
def test_scikit_learn_s_sample_weight_is_a_frequency(frame, model, response):
    cases = expanded(frame)
    want = clone(model).fit(cases[["x"]], cases[response]).result_
    same_fit(model.fit(frame[["x"]], frame[response], frame.w).result_, want)
    assert model.fit(frame[["x"]], frame[response], frame.w / 1000).result_.n == 90


def test_partial_fit_counts_cases_until_a_weight_is_a_fraction(frame):
    model = LinearRegression().partial_fit(frame[["x"]], frame.y, frame.w).partial_fit(frame[["x"]], frame.y)
    assert model.result_.n == frame.w.sum() + 90
    assert model.partial_fit(frame[["x"]], frame.y, frame.w / 7).partial_fit(frame[["x"]], frame.y).result_.n == 360


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2, 2.5, 1], "weight_kind": "frequency"}, r"is 2.5 in row 2 .* whole number"),
        ({"weights": [1, 2, 2, 1], "weight_kind": "counts"}, "must be one of"),
        ({"weight_kind": "sampling"}, "needs `weights=`"),
        ({"weights": [1, 2, 2, 1], "weight_kind": "frequency", "se": "HAC"}, "table of frequencies"),
    ],
)
def test_errors(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.ols([1, 2, 3, 4], [1, 3, 2, 5], **options)


def test_the_scale_of_implied_sampling_weights_changes_no_check(rng):
    frame = pd.DataFrame({"x": rng.normal(size=60), "z": rng.normal(size=60), "w": rng.uniform(50, 300, 60)})
    frame["y"] = frame.x + rng.logistic(size=60) > 0
    large, small = (cv.logit("y ~ x + z", frame.assign(w=frame.w / k), weights="w", se="HC1") for k in (1, 1000))
    assert large.check().cautions == small.check().cautions
    assert large.influence().cooks_distance.to_numpy() == pytest.approx(small.influence().cooks_distance)
    assert large.report() == small.report()


def test_an_accumulator_calls_its_weights_by_their_name(rng):
    fit = cv.LeastSquares().update(rng.normal(size=9), rng.normal(size=9), weights=rng.uniform(1, 2, 9)).result()
    assert "Weighted by weights." in str(fit)
