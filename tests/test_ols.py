import math
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import covary as cv
from oracles import close, exact_least_squares, qr_fit, with_ones


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p"), [(7, 1), (33, 3), (300, 9), (1000, 14), (5003, 2), (70_000, 6), (3000, 131)])
def test_matches_qr(rng, n, p, intercept, weighted):
    X, weights = rng.normal(1, 2, (n, p)), rng.uniform(0.1, 3, n) if weighted else None
    y = X @ rng.normal(size=p) + rng.normal(size=n)
    fit = cv.ols(X, y, weights=weights, intercept=intercept)
    design = with_ones(X) if intercept else X
    coef, cov = qr_fit(design, y, weights)
    assert fit.coef == close(coef, floor=1e-12)
    assert fit.cov == close(cov, floor=1e-12 * cov.max())
    assert fit.std_error == close(np.sqrt(np.diag(cov)))
    assert fit.fitted == close(design @ coef, floor=1e-11)
    assert fit.residuals == close(y - design @ coef, floor=1e-11)


@pytest.mark.parametrize("p", [*range(1, 19), 23, 39, 59, 60, 61, 62, 127])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_every_width_in_both_memory_orders(rng, p, dtype):
    X, y = rng.normal(size=(701, p)).astype(dtype), rng.normal(size=701)
    assert cv.ols(X, y).coef == close(qr_fit(with_ones(X), y)[0], floor=1e-13)
    assert np.array_equal(cv.ols(X, y).coef, cv.ols(np.asfortranarray(X), y).coef)


@pytest.mark.parametrize("spread", [1e-12, 1, 300])
def test_weights_of_any_size_enter_the_likelihood(rng, spread):
    X, y = rng.normal(size=(3001, 2)), rng.normal(size=3001)
    weights = np.exp(rng.uniform(-spread, spread, len(y)))
    weights[::7], weights[1] = 0, 5e-324 if spread == 1 else weights[1]
    fit = cv.ols(X, y, weights=weights)
    logs = math.fsum(map(math.log, weights[weights > 0]))
    assert fit.n == np.count_nonzero(weights)
    assert fit.log_likelihood == close((logs - fit.n * (math.log(2 * math.pi * fit.deviance / fit.n) + 1)) / 2, 1e-13)


def test_model_figures(frame):
    fit, w, y = cv.ols("y ~ x + z", frame, weights="w", level=0.9), frame.w, frame.y
    rss, total = np.sum(w * fit.residuals**2), np.sum(w * (y - np.average(y, weights=w)) ** 2)
    likelihood = stats.norm.logpdf(fit.residuals, scale=np.sqrt(rss / 90 / w)).sum()
    f = (total - rss) / 2 / (rss / 87)
    want = {
        **{"n": 90, "n_dropped": 0, "df": 87, "df_model": 2, "df_residual": 87, "r_squared": 1 - rss / total},
        **{"adj_r_squared": 1 - rss / total * 89 / 87, "sigma": math.sqrt(rss / 87), "deviance": rss},
        **{"log_likelihood": likelihood, "aic": 8 - 2 * likelihood, "bic": 4 * math.log(90) - 2 * likelihood},
        **{"f_statistic": f, "f_p_value": stats.f.sf(f, 2, 87)},
    }
    assert {name: getattr(fit, name) for name in want} == close(want)
    x = fit["x"]
    assert x.p_value == close(2 * stats.t.sf(abs(x.estimate / x.std_error), 87))
    assert (x.conf_low, x.conf_high) == close(stats.t.interval(0.9, 87, x.estimate, x.std_error))


def test_intercept_only_is_the_one_sample_t_test(frame):
    fit = cv.ols("y ~ 1", frame)
    assert (fit["Intercept"].statistic, fit["Intercept"].p_value) == close(tuple(stats.ttest_1samp(frame.y, 0)))
    assert (fit.r_squared, fit.df_model) == (0, 0)
    assert math.isnan(fit.f_statistic)
    assert "F is undefined" in str(fit)
    assert fit.predict(frame[:3]) == close([frame.y.mean()] * 3)


@given(st.integers(0, 2**32), st.sampled_from([0, 1e9]), st.sampled_from([1, 1e-200, 1e200]), st.booleans())
def test_small_fits_reach_the_exact_solution(seed, offset, scale, weighted):
    rng = np.random.default_rng(seed)
    t = rng.uniform(3, 4, 25)
    columns = [(t + offset) * scale, t**2, t**3, rng.normal(size=25) * 1e-9]
    y, weights = ((t + rng.normal(size=25)) * math.sqrt(scale), rng.uniform(1, 9, 25) / scale if weighted else None)
    want, _ = exact_least_squares([np.ones(25), *columns], y, weights)
    assert cv.ols(np.column_stack(columns), y, weights=weights).coef == close(want, 1e-13)


@pytest.mark.parametrize("repeats", [1, 30, 3000])
@pytest.mark.parametrize("gap", [1e-1, 1e-3, 1e-5, 3e-7])
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-7])
def test_near_collinearity_and_close_fits_cost_no_more_than_qr_would(rng, repeats, gap, noise):
    a, b, c = rng.normal(size=(3, 41))
    columns, y = [a, c, a + gap * b], 1 + a + 2 * c + b + noise * rng.normal(size=41)
    want, rss = exact_least_squares([np.ones(41), *columns], y)
    fit = cv.ols(np.tile(np.column_stack(columns), (repeats, 1)), np.tile(y, repeats))
    assert fit.coef == close(want, 1e-13 / gap, 1e-14 / gap**2)
    assert fit.deviance == close(float(rss) * repeats, 1e-14 / gap / noise)


@pytest.mark.parametrize("repeats", [1, 2000])
def test_aliasing(rng, repeats):
    start, duration = 1.7e9 + rng.uniform(0, 1e5, 50), rng.uniform(0, 9, 50)
    data = {
        "start": start,
        "end": start + duration,
        "duration": duration,
        "k": np.full(50, 0.1),
        "y": rng.normal(size=50),
    }
    data = {name: np.tile(values, repeats) for name, values in data.items()}
    fit, lean = cv.ols("y ~ k + start + end + duration", data), cv.ols("y ~ start + end", data)
    assert np.isnan(fit.coef).tolist() == [False, True, False, False, True]
    assert (fit.rank, fit["end"].std_error, fit.sigma) == close((3, lean["end"].std_error, lean.sigma))
    assert fit.predict(data) == close(lean.fitted, 1e-8, 1e-9)
    assert "Aliased" in str(fit)


def test_a_float32_total_is_aliased(rng):
    X = rng.normal(50, 1, (200, 3)).astype("f4")
    fit = cv.ols(np.column_stack([X, X.sum(axis=1)]), rng.normal(size=200))
    assert np.isnan(fit.coef).tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f8", 1.7e9)])
@pytest.mark.parametrize(
    "terms", ["center(a) + center(b) + center(s)", "scale(a) + scale(b) + scale(s)", "g / (a + b + s)"]
)
def test_derived_columns_inherit_their_inputs_rounding(rng, dtype, offset, terms):
    a, b = rng.normal(offset, 1, (2, 400)).astype(dtype)
    fit = cv.ols(f"y ~ {terms}", {"a": a, "b": b, "s": a + b, "g": ["p", "q"] * 200, "y": rng.normal(size=400)})
    assert np.isnan(fit.coef).tolist() == [term.rstrip(")").endswith("s") for term in fit.terms]


def test_exact_values_are_not_mistaken_for_rounded_ones(rng):
    year, y = np.tile([2019.0, 2020, 2021, 2022], 10), rng.normal(size=40)
    X = np.column_stack([year, year**2])
    assert cv.ols(X.astype("f4"), y).coef == close(cv.ols(X, y).coef)
    data = {"t": 1.7e9 + np.arange(40), "g": ["a", "b"] * 20, "y": y}
    assert cv.ols("y ~ t * g", data).coef[[1, 3]] == close(cv.ols("y ~ center(t) * g", data).coef[[1, 3]])


def test_a_prediction_that_needs_an_aliased_term_is_refused(penguins):
    fit = cv.ols("body_mass_g ~ species * island", penguins)
    assert fit.predict({"species": ["Gentoo"], "island": ["Biscoe"]}) == close([5076.016260162602])
    with pytest.raises(cv.DataError, match=r"Row 1 .* cannot be predicted"):
        fit.predict({"species": ["Gentoo"] * 2, "island": ["Biscoe", "Dream"]})


@pytest.mark.parametrize(("usual", "rare"), [(1, 1e200), (0, 1e-200), (0, 1)])
def test_a_scale_that_only_a_few_rows_show(rng, usual, rare):
    x, y = np.full(3000, float(usual)), rng.normal(size=3000)
    x[[1, 2999]] = rare
    assert cv.ols(x, y).coef == close(exact_least_squares([np.ones(3000), x], y)[0])


def test_weight_far_from_the_typical_row(rng):
    x, w = rng.normal(size=3000), np.full(3000, 1e-30)
    x[:20] += 1e9
    w[:20] = 1
    y = rng.normal(size=3000)
    want, rss = exact_least_squares([np.ones(3000), x], y, w)
    fit = cv.ols(x, y, weights=w)
    assert [*fit.coef, fit.deviance] == close([*want, float(rss)])


def test_nanosecond_integers(rng):
    time, y = 1_700_000_000_000_000_000 + rng.integers(0, 500, 30), rng.normal(size=30)
    fit = cv.ols(time, y)
    assert fit.coef == close(exact_least_squares([np.ones(30), time], y)[0])
    assert fit.predict(time) == close(cv.ols(time - time[0], y).fitted)


def test_dropped_rows_keep_their_places(frame):
    frame.loc[3, "x"], frame.loc[5, "y"], frame.loc[8, "w"], frame.loc[8, "z"] = np.nan, np.nan, 0, np.inf
    fit = cv.ols("y ~ x + z", frame, weights="w")
    kept = cv.ols("y ~ x + z", frame.drop([3, 5, 8]), weights="w")
    assert (fit.n, fit.n_dropped) == (87, 3)
    assert (
        np.flatnonzero(np.isnan(fit.fitted)).tolist() == np.flatnonzero(np.isnan(fit.residuals)).tolist() == [3, 5, 8]
    )
    assert [*fit.coef, fit.aic] == close([*kept.coef, kept.aic])
    assert np.flatnonzero(np.isnan(fit.predict(frame[:7]))).tolist() == [3]
    with pytest.raises(cv.DataError, match="`x` is missing in row 3"):
        cv.ols("y ~ x + z", frame, missing="raise")


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("intercept", [True, False])
def test_predict_interval(frame, kind, intercept):
    fit, new = cv.ols("y ~ x + z", frame, intercept=intercept), np.array([[0.0, 1], [9, -2]])
    table = fit.predict_interval({"x": new[:, 0], "z": new[:, 1]}, kind=kind, level=0.8)
    design = with_ones(new) if intercept else new
    error = np.sqrt(np.diag(design @ fit.cov @ design.T))
    spread = np.hypot(error, fit.sigma * (kind == "prediction"))
    low, high = stats.t.interval(0.8, fit.df, design @ fit.coef, spread)
    assert close(np.array([design @ fit.coef, error, low, high])) == table.to_numpy().T


def test_prediction_limits_take_the_weight_of_each_new_row(frame):
    fit, new = cv.ols("y ~ x", frame, weights="w"), {"x": [1, 4], "w": [0.25, 9], "other": [0.25, 9]}
    table = fit.predict_interval(new, kind="prediction")
    spread = np.hypot(table.std_error, fit.sigma / np.sqrt(new["w"]))
    assert list(table.conf_high) == close(list(table.estimate + stats.t.ppf(0.975, fit.df) * spread))
    for weights in ("other", new["w"]):
        assert table.equals(fit.predict_interval(new, kind="prediction", weights=weights))
    assert fit.predict_interval({"x": [1, 4]}, kind="prediction", weights=9).conf_low[1] == table.conf_low[1]
    for weights, message in [(None, "depend on its weight"), ([1, 2, 3], "3 weights for 2"), ([1, 0], "positive")]:
        with pytest.raises(cv.DataError, match=message):
            fit.predict_interval({"x": [1, 4]}, kind="prediction", weights=weights)
    with pytest.raises(cv.DataError, match="no one prediction band"):
        fit.plot(band="prediction")


@pytest.mark.parametrize("options", [{}, {"se": "HC3"}, {"cluster": "w"}, {"lags": 1}])
def test_an_exact_fit_has_no_tests(frame, options):
    fit = cv.ols("gross ~ x + z", frame.assign(gross=1.2 * frame.x), **options)
    assert (fit.sigma, fit.r_squared, *fit.std_error) == (0, 1, 0, 0, 0)
    assert np.isnan([*fit.tidy().p_value, *fit.tidy().conf_low, *fit.anova().p_value, fit.f_p_value]).all()
    assert "CI" not in fit.report()


@pytest.mark.parametrize("terms", ["t * g", "g / t"])
@pytest.mark.parametrize("fit", [cv.ols, partial(cv.ols, se="HC3"), partial(cv.logit, interval="profile")])
def test_an_origin_in_an_interaction_changes_no_figure(frame, terms, fit):
    """These integers are doubles too, and doubles take no origin."""
    frame["t"] = 2**60 + np.rint(frame.x * 1000).astype(int) * 2**40
    formula, doubles = f"ill ~ {terms}", frame.astype({"t": float})
    got, want = fit(formula, frame), fit(formula, doubles)
    assert got.tidy().iloc[:, 1:8].to_numpy() == close(want.tidy().iloc[:, 1:8].to_numpy(), 1e-6)
    sizes = np.outer(want.std_error, want.std_error)
    assert got.cov / sizes == close(want.cov / sizes, floor=1e-8)
    assert got.predict(doubles) == close(want.predict(frame), 1e-8)
    assert list(got.anova().p_value) == close(list(want.anova().p_value), 1e-6)
    assert got.influence().to_numpy() == close(want.influence().to_numpy(), floor=1e-8)
    assert got.bootstrap(20, seed=1).draws == close(want.bootstrap(20, seed=1).draws, 1e-6)


@pytest.mark.parametrize("fit", [cv.ols, cv.logit])
def test_trends_by_a_factor_that_another_determines(frame, fit):
    frame["t"], frame["site"] = 2**60 + np.rint(frame.x * 1000).astype(int) * 2**40, frame.g + frame.h
    got, want = (fit("ill ~ t * h + site", own) for own in (frame, frame.astype({"t": float})))
    assert np.isnan(got["h[T.q]"].estimate)
    assert [*got.coef, *got.std_error, *got.residuals] == close([*want.coef, *want.std_error, *want.residuals], 1e-7)


def test_undefined_figures_are_explained():
    saturated = cv.ols([1, 2], [3, 7])
    assert saturated.coef == close([-1, 4])
    assert np.isnan([*saturated.std_error, saturated.sigma, saturated.adj_r_squared]).all()
    assert "no more rows than terms" in str(saturated)
    assert "y is constant" in str(cv.ols([1, 2, 3], [0.1] * 3))
    assert "fit is exact" in str(cv.ols([1, 2, 4], [3, 5, 9]))
    wide = cv.ols(np.random.default_rng(1).normal(size=(3, 5)), [1, 2, 4])
    assert np.isnan(wide.coef).tolist() == [False] * 3 + [True] * 3


def test_the_first_bad_row_of_many_is_reported(rng):
    X, y = rng.normal(size=(300_000, 3)), rng.normal(size=300_000)
    X[1001:, 1] = -np.inf
    with pytest.raises(cv.DataError, match="`x1` is infinite in row 1001 "):
        cv.ols(X, y)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2, 3], [1, 2, 4]), {"weights": [1, -1, 1]}, "`weights` is negative"),
        (([1, 2, 3], [1, 2, 4]), {"weights": [1, np.inf, 1]}, "`weights` is infinite"),
        (([1, 2, 3], [1, 2, 4]), {"weights": [0, 0, 0]}, "No rows are left"),
        (([1, 2, 3], [1, 2, 4]), {"weights": [1, 1]}, "same length"),
        (([], []), {}, "no rows"),
        (([0, 0, 0], [1, 2, 4]), {"intercept": False}, "nothing to fit"),
        (([1, 2, 3], list("aba")), {}, "categorical"),
        ((np.ones((3, 2, 2)), np.ones(3)), {}, "shape"),
        ((np.ones((3, 2)), np.ones((3, 2))), {}, "must be one column"),
        ((np.ones((2, 6000)), np.ones(2)), {}, "limit is 5,000"),
        (("y ~ x",), {}, "needs the data"),
    ],
)
def test_errors(arguments, options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.ols(*arguments, **options)


def test_new_rows_may_be_stored_in_another_type():
    ticks, days = 1_700_000_000 * 10**9 + np.arange(50) * 10**9, np.arange("2024-01-01", "2024-02-20", dtype="M8[D]")
    y = np.arange(50.0) + np.sin(np.arange(50))
    assert cv.ols(ticks, y).predict(ticks.astype(float)) == close(cv.ols(ticks, y).fitted, floor=1e-6)
    assert cv.ols(days.astype("M8[ns]"), y).predict(pa.array(days)) == close(cv.ols(days, y).fitted, floor=1e-10)


def test_one_formula_follows_the_types_of_each_table():
    days, y = np.array([1, 2, 2, 1, 4]), [1.0, 3, 4, 2, 7]
    plain, dated, text = (cv.ols("y ~ x", {"x": x, "y": y}) for x in (days, days.astype("M8[D]"), days.astype(str)))
    assert dated.coef == close(plain.coef)
    assert ("days since 1970" in str(dated), "days since 1970" in str(plain)) == (True, False)
    assert text.terms == ["Intercept", "x[T.2]", "x[T.4]"]
