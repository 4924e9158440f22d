import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import covary as cv
from oracles import close, with_ones


def sandwich(X, weights, scores, se, clusters=None, lags=0):
    n, k = X.shape
    bread = np.linalg.inv(X.T @ (X * weights[:, None]))
    leverage = weights * np.einsum("ij,jk,ik->i", X, bread, X)
    U = X * (scores / (1 - leverage) ** {"HC2": 0.5, "HC3": 1}.get(se, 0))[:, None]
    factor = n / (n - k) if se in ("HC1", "HAC") else 1
    if se == "cluster":
        U = np.array([U[clusters == cluster].sum(axis=0) for cluster in np.unique(clusters)])
        factor = len(U) / (len(U) - 1) * (n - 1) / (n - k)
    meat = U.T @ U
    for lag in range(1, lags + 1):
        meat += (1 - lag / (lags + 1)) * (U[lag:].T @ U[:-lag] + U[:-lag].T @ U[lag:])
    return factor * bread @ meat @ bread


@pytest.mark.parametrize(("n", "intercept"), [(60, True), (60, False), (70_000, True)])
@pytest.mark.parametrize(
    ("se", "lags"),
    [("HC0", 0), ("HC1", 0), ("HC2", 0), ("HC3", 0), ("cluster", 0), ("HAC", 0), ("HAC", 5), ("HAC", 40)],
)
def test_linear_errors_follow_their_formulas(rng, n, intercept, se, lags):
    X, weights, clusters = rng.normal(2, 1, (n, 3)), rng.integers(0, 9, n), rng.integers(15, size=n)
    y = X[:, 0] + X[:, 1] * rng.normal(size=n)
    y[n // 2 : n // 2 + n // 10] = np.nan
    options = {"cluster": {"cluster": clusters}, "HAC": {"lags": lags}}.get(se, {})
    fit, used = cv.ols(X, y, weights=weights, intercept=intercept, se=se, **options), ~np.isnan(y) & (weights > 0)
    design = (with_ones(X) if intercept else X)[used]
    want = sandwich(design, weights[used], (weights * fit.residuals)[used], se, clusters[used], lags)
    assert fit.cov == close(want, floor=1e-11 * want.max())
    assert fit.df == (len(set(clusters[used])) - 1 if se == "cluster" else fit.df_residual)
    slopes = fit.coef[-3:]
    statistic = slopes @ np.linalg.solve(want[-3:, -3:], slopes) / 3
    assert (fit.f_statistic, fit.f_p_value) == close((statistic, stats.f.sf(statistic, 3, fit.df)), 1e-7)
    assert fit.predict_interval(X[used][:2]).std_error.to_numpy() == close(
        np.sqrt(np.diag(design[:2] @ want @ design[:2].T))
    )


@pytest.mark.parametrize("se", ["HC0", "HC1", "cluster"])
def test_logistic_errors_and_frequencies(frame, se):
    options = {"se": se, "cluster": "g" if se == "cluster" else None}
    cases = frame.loc[frame.index.repeat(frame.w)]
    fit = cv.logit("ill ~ z", cases, **options)
    p = fit.fitted
    assert fit.cov == close(sandwich(with_ones(cases.z), p * (1 - p), fit.residuals, se, cases.g.to_numpy()))
    assert cv.logit("ill ~ z", frame, weights="w", weight_kind="frequency", **options).cov == close(fit.cov)


@pytest.mark.parametrize("options", [{"se": "HC3"}, {"cluster": "w"}, {"lags": 2}])
def test_offsets_scales_and_collinearity_cost_no_digits(frame, options):
    frame["t"] = np.arange(90) % 17
    want = cv.ols("y ~ t + z", frame, **options)
    moved = cv.ols(
        "y ~ t + z", frame.assign(t=frame.t + 17 * 10**11, z=frame.t + 1e-6 * frame.z, y=frame.y * 1e200), **options
    )
    assert (moved["z"].statistic, moved.f_statistic) == close((want["z"].statistic, want.f_statistic), 1e-7)


def test_a_missing_cluster_drops_its_row(frame):
    frame.loc[frame.g == "a", "h"] = None
    fit = cv.ols("y ~ g", frame, cluster="h")
    assert (fit.terms, fit.n, fit.df) == (["Intercept", "g[T.c]"], (frame.g != "a").sum(), 1)
    assert "clustered by h (2 clusters, too few" in str(fit)
    assert "F is undefined: the robust" in str(cv.ols("y ~ x + z", frame, cluster="h"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"se": "HC3"}, "row 4 .* leverage of 1"),
        ({"cluster": ["a"] * 5}, "one cluster"),
        ({"cluster": [0, 0, 0, 0, 1]}, "fits each cluster"),
        ({"se": "cluster"}, "go together"),
        ({"se": "HC1", "lags": 2}, "`lags` goes with"),
        ({"lags": 5}, "less than the 5 rows"),
        ({"se": "HC4"}, "must be one of"),
        ({"se": "HC0", "weights": [1, 0, 0, 0, 1]}, "more cases than"),
    ],
)
def test_errors(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.ols([0, 0, 0, 0, 1], [1, 2, 4, 3, 5], **options)


def firms(count, seed=1):
    """Unbalanced, with four firms to a state."""
    rng = np.random.default_rng(seed)
    firm = np.repeat(np.arange(count), rng.integers(4, 8, count))
    x, noise = rng.normal(size=(2, len(firm)))
    columns = {"firm": firm, "state": firm // 4, "half": np.arange(len(firm)) % 2, "x": x}
    return pd.DataFrame(columns | {"y": x + np.sin(firm) + noise, "name": [f"f{k}" for k in firm]})


@pytest.mark.parametrize("count", [12, 80])
@pytest.mark.parametrize(
    ("terms", "cluster", "k"),
    [
        ("x + C(firm)", "firm", 2),
        ("x + name", "state", 2),
        ("0 + x + C(firm)", "name", 2),
        ("x + C(half) + C(firm)", "firm", 3),
        ("0 + C(half) + x + C(firm)", "firm", 3),
        ("x + C(state) + C(firm)", "firm", 2),
        ("x + C(firm):C(half)", "state", 2),
        ("x + C(firm) * C(half)", "firm", 2),
        ("x + C(state)", "firm", None),
    ],
)
def test_levels_nested_in_the_clusters_do_not_count(count, terms, cluster, k):
    data = firms(count)
    fit = cv.ols(f"y ~ {terms}", data, cluster=cluster)
    x = cv.ols(f"x ~ {terms.replace('x + ', '')}", data).residuals
    totals, n = pd.Series(x * fit.residuals).groupby(data[cluster]).sum(), len(data)
    factor = len(totals) / (len(totals) - 1) * (n - 1) / (n - (k or fit.rank))
    assert fit["x"].std_error == close(np.sqrt(factor * totals @ totals) / (x @ x))
    with dask.config.set(scheduler="synchronous"):
        for source in (dd.from_pandas(data, npartitions=3), [data[:7], data[7:]]):
            assert cv.ols(f"y ~ {terms}", source, cluster=cluster).std_error == close(fit.std_error, 1e-8)
    assert cv.ols(f"y ~ {terms}", data.assign(k=0), cluster=cluster, by="k").std_error[0] == close(fit.std_error, 1e-8)


@pytest.mark.parametrize("count", [12, 80])
def test_a_level_within_one_cluster_has_no_test(count):
    fit = cv.ols("y ~ x + C(half) + C(firm)", firms(count), cluster="firm")
    assert list(fit.tidy().dropna().term) == ["x", "C(half)[T.1]"]
    assert list(np.isnan(fit.anova().p_value)) == [False, False, True]
    assert np.sqrt(np.diag(fit.cov)) == close(fit.std_error)
    assert np.isnan(fit.f_statistic)
    assert "within one cluster" in str(fit)
    assert "Compared with firm" not in fit.report()


@pytest.mark.parametrize("count", [3, 60])
@pytest.mark.parametrize("se", ["HC0", "HC3"])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_robust_variance_that_is_only_rounding_gives_no_test(rng, count, se, offset):
    """The first two levels have no scatter."""
    g = np.repeat(np.arange(count), 4)
    y = offset + np.select([g == 0, g == 1], [0.1, 0.7], 3 + rng.normal(size=len(g)))
    fit = cv.ols("y ~ C(g)", {"y": y, "g": g}, se=se)
    table = fit.tidy()
    assert list(table.std_error == 0) == list(table.p_value.isna()) == list(table.conf_low.isna())
    assert list(table.term[table.std_error == 0]) == ["Intercept", "C(g)[T.1]"]
    assert "No test was possible for Intercept and C(g)[T.1]" in fit.report()
