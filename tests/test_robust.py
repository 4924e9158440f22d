import numpy as np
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
    assert cv.logit("ill ~ z", frame, weights="w", **options).cov == close(fit.cov)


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
