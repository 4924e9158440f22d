"""The jobs of the speed table. Each builds its data, and gives every contestant the layout it likes best.

A contestant returns the same few numbers, so that the answers can be compared. covary's time includes standard
errors; most peers return bare coefficients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import covary as cv
from r_session import RSession


@dataclass(frozen=True)
class Job:
    name: str
    goal: float  # the multiple of the fastest peer's speed
    make_data: Callable
    contestants: dict  # name -> function(data) that returns the call to time
    tolerance: float = 1e-7
    judge: str = ""  # if named, the only peer that must agree; the errors of the others are reported


def optional(module):
    try:
        return import_module(module)
    except ImportError:
        pytest.skip(f"{module} is not installed")


def pair(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(10, 2, rows)
    return x, 0.6 * x + rng.normal(size=rows)


def linear(rows, columns, collinear=0.0):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, columns))
    if collinear:
        X[:, -1] = X[:, 0] + collinear * X[:, -1]
    return X, 1 + X @ rng.normal(size=columns) + rng.normal(size=rows)


def binary(rows, columns):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, columns))
    link = X @ rng.normal(size=columns) / np.sqrt(columns) - 0.5
    return X, (rng.random(rows) < special.expit(link)).astype(float)


def grouped(rows):
    rng = np.random.default_rng(4)
    a, b, g = rng.normal(size=rows), rng.normal(size=rows), rng.integers(5, size=rows)
    labels = np.array(["north", "south", "east", "west", "central"])[g]
    return pd.DataFrame({"y": a * (1 + g) + b + g + rng.normal(size=rows), "a": a, "b": b, "g": labels})


def on_pair(function):
    return lambda data: partial(function, *data)


def in_polars(*expressions):
    def prepare(data):
        frame = pl.DataFrame({"x": data[0], "y": data[1]})
        return lambda: frame.select(*expressions).row(0)

    return prepare


def covary_fit(fit, **options):
    def run(*data):
        result = fit(*data, **options)
        return (result.coef, result.std_error)[0]

    return run


def estimator(module, name, **options):
    def prepare(data):
        model = getattr(optional(module), name)(**options)
        return lambda: np.append(model.fit(*data).intercept_, model.coef_)

    return prepare


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def with_constant(solve):
    return lambda data: partial(solve, with_ones(data[0]), data[1])


def formula_fits(formula, robust=False):
    """Standard errors are compared, sorted, since each library orders and names its terms differently."""
    vcov = "hetero" if robust else "iid"

    def ours(frame):
        return lambda: np.sort(cv.ols(formula, frame, se="HC1" if robust else "classical").std_error)

    def in_python(frame):
        feols, frame = optional("pyfixest").feols, frame.astype({"g": "category"})
        return lambda: np.sort(feols(formula, frame, vcov=vcov, lean=True).se())

    def in_r(frame):
        return partial(RSession("fixest", frame).ask, f"sort(se(feols({formula}, data, vcov = '{vcov}')))")

    return {"covary": ours, "pyfixest": in_python, "R fixest": in_r}


def matrix(rows, columns, missing=0.0):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    X[rng.random(X.shape) < missing] = np.nan
    return (X,)


def polars_ds_kendall(data):
    return in_polars(optional("polars_ds").kendall_tau("x", "y"))(data)


def numbagg_matrix(data):
    return partial(optional("numbagg").nancorrmatrix, np.ascontiguousarray(data[0].T))


def covary_influence(data):
    return lambda: cv.ols(*data).influence().iloc[:100, 1:].to_numpy().ravel()


def statsmodels_influence(data):
    """Its own studentised residuals and DFBETAS refit once per row, which would take days, so those are formed
    from its leverages and pseudo-inverse. Both libraries' times include the fit, in which that inverse is made."""
    sm, X = optional("statsmodels.api"), with_ones(data[0])

    def run():
        fit = sm.OLS(data[1], X).fit()
        influence = fit.get_influence()
        h, standard = influence.hat_matrix_diag, influence.resid_studentized_internal
        ratio = np.sqrt((fit.df_resid - 1) / (fit.df_resid - standard**2))
        dfbetas = fit.model.pinv_wexog / fit.bse[:, None] * (fit.resid / (1 - h) * ratio)
        columns = [h, standard, standard * ratio, influence.cooks_distance[0], influence.dffits_internal[0] * ratio]
        return np.array([column[:100] for column in [*columns, *dfbetas]]).T.ravel()

    return run


def covary_checks(data):
    fit = cv.ols(*data)

    def run():
        checks = fit.check()
        return [*checks.tidy().statistic, *checks.vif.values()]

    return run


def statsmodels_checks(data):
    sm, X = optional("statsmodels.api"), with_ones(data[0])
    fit, vif = sm.OLS(data[1], X).fit(), optional("statsmodels.stats.outliers_influence").variance_inflation_factor
    return lambda: [
        sm.stats.het_breuschpagan(fit.resid, X)[0],
        sm.stats.durbin_watson(fit.resid),
        stats.shapiro(fit.resid).statistic,
        sm.stats.linear_reset(fit, power=3, use_f=True).statistic,
        *(vif(X, j) for j in range(1, X.shape[1])),
    ]


def covary_matrix(**options):
    return on_pair(lambda X: cv.correlation_matrix(X, **options).estimate.ravel("K"))


def assays(rows, decimals=None):
    rng = np.random.default_rng(6)
    true = rng.uniform(40, 300, rows)
    x, y = true * rng.normal(1, 0.03, rows), true * rng.normal(1.05, 0.03, rows)
    return (x, y) if decimals is None else (x.round(decimals), y.round(decimals))


def robslopes(call):
    def prepare(data):
        session = RSession("robslopes", pd.DataFrame({"x": data[0], "y": data[1]}))
        return partial(session.ask, f"{call}(data$x, data$y, verbose = FALSE)$slope")

    return prepare


def covary_line(method):
    return on_pair(lambda x, y: cv.line(x, y, method=method)["slope"].estimate)


def correlation_rows(x, y, axis=-1):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return np.einsum("...i,...i", x, y) / np.sqrt(np.einsum("...i,...i", x, x) * np.einsum("...i,...i", y, y))


def spearman_rows(x, y, axis=-1):
    return correlation_rows(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis))


def batches(reps, rows):
    """Sizes that keep a batch of draws near the cache."""
    size = max(1, 200_000 // rows)
    return [min(size, reps - first) for first in range(0, reps, size)]


def correlation_bootstraps(method, reps):
    """Resampling contestants return a standard deviation of their draws."""
    statistic = correlation_rows if method == "pearson" else spearman_rows

    def in_scipy(x, y):
        options = {"n_resamples": reps, "batch": batches(reps, len(x))[0], "method": "percentile"}
        return stats.bootstrap((x, y), statistic, paired=True, **options).standard_error

    def in_numpy(x, y):
        picks = (np.random.default_rng().integers(len(x), size=(size, len(x))) for size in batches(reps, len(x)))
        return np.concatenate([statistic(x[rows], y[rows]) for rows in picks]).std()

    ours = on_pair(lambda x, y: cv.correlate(x, y, method=method).bootstrap(reps, seed=1).std_error)
    return {"covary": ours, "scipy": on_pair(in_scipy)} | ({} if method == "pearson" else {"numpy": on_pair(in_numpy)})


def regression_bootstraps(reps):
    def in_numpy(X, y):
        table, draws = np.column_stack([with_ones(X), y]), []
        for size in batches(reps, len(y)):
            drawn = table.take(np.random.default_rng().integers(len(y), size=(size, len(y))), axis=0)
            products = drawn.transpose(0, 2, 1) @ drawn
            draws.append(np.linalg.solve(products[:, :-1, :-1], products[:, :-1, -1:])[:, 1, 0])
        return np.concatenate(draws).std()

    return {
        "covary": on_pair(lambda X, y: cv.ols(X, y).bootstrap(reps, seed=1)["x0"].std_error),
        "numpy": on_pair(in_numpy),
    }


def permutations(reps):
    def in_scipy(x, y):
        options = {"n_resamples": reps, "batch": batches(reps, len(x))[0], "permutation_type": "pairings"}
        return stats.permutation_test((y,), lambda y, axis: correlation_rows(x, y), **options).null_distribution.std()

    def in_numpy(x, y):
        x, y, rng = stats.zscore(x), stats.zscore(y) / len(y), np.random.default_rng()
        return np.concatenate([rng.permuted(np.tile(y, (size, 1)), axis=1) @ x for size in batches(reps, len(x))]).std()

    ours = on_pair(lambda x, y: cv.correlate(x, y).permutation_test(reps, seed=1).draws.std())
    return {"covary": ours, "scipy": on_pair(in_scipy), "numpy": on_pair(in_numpy)}


THEIL_SEN = {"covary": covary_line("theil_sen"), "R robslopes": robslopes("TheilSen")}
# robslopes has the later, equivariant Passing-Bablok estimator, which is close to the classical one but not equal.
PASSING_BABLOK = {"covary": covary_line("passing_bablok"), "R robslopes": robslopes("PassingBablok")}
KENDALL = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y, method="kendall").estimate),
    "polars-ds": polars_ds_kendall,
    "scipy": on_pair(lambda x, y: stats.kendalltau(x, y).statistic),
}
MATRIX = {"covary": covary_matrix(), "numpy": on_pair(lambda X: np.corrcoef(X, rowvar=False))}
RANK_MATRIX = {"covary": covary_matrix(method="spearman"), "scipy": on_pair(lambda X: stats.spearmanr(X).statistic)}
PEARSON = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y).estimate),
    "polars": in_polars(pl.corr("x", "y")),
    "numpy": on_pair(lambda x, y: np.corrcoef(x, y)[0, 1]),
}
SMA = {
    "covary": on_pair(lambda x, y: cv.line(x, y).slope),
    "polars": in_polars(pl.corr("x", "y").sign() * pl.col("y").std() / pl.col("x").std()),
    "numpy": on_pair(lambda x, y: np.sign((c := np.cov(x, y))[0, 1]) * np.sqrt(c[1, 1] / c[0, 0])),
}
SPEARMAN = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y, method="spearman").estimate),
    "polars": in_polars(pl.corr("x", "y", method="spearman")),
    "scipy": on_pair(lambda x, y: stats.spearmanr(x, y).statistic),
}
LSTSQ = {
    "covary": on_pair(covary_fit(cv.ols)),
    "numpy lstsq": with_constant(lambda X, y: np.linalg.lstsq(X, y, rcond=1e-12)[0]),
}
OLS = LSTSQ | {
    "numpy normal equations": with_constant(lambda X, y: np.linalg.solve(X.T @ X, X.T @ y)),
    "scikit-learn-intelex": estimator("sklearnex.linear_model", "LinearRegression"),
}
LOGIT = {
    "covary": on_pair(covary_fit(cv.logit)),
    "scikit-learn": estimator("sklearn.linear_model", "LogisticRegression", C=1e12, tol=1e-6),
    "scikit-learn-intelex": estimator("sklearnex.linear_model", "LogisticRegression", C=1e12, tol=1e-6),
}
FORMULA = "y ~ a * g + b"

JOBS = [
    Job("Pearson, 1e7", 2, partial(pair, 10**7), PEARSON),
    Job("SMA, 1e7", 2.5, partial(pair, 10**7), SMA),
    Job("Spearman, 1e7", 5, partial(pair, 10**7), SPEARMAN),
    Job("OLS, 5e6 x 10", 4, partial(linear, 5 * 10**6, 10), OLS),
    Job("OLS, 1e6 x 50", 3, partial(linear, 10**6, 50), OLS),
    Job("OLS, 2e5 x 300", 1.3, partial(linear, 2 * 10**5, 300), OLS),
    Job("OLS, 5e6 x 10, condition 1e5", 2, partial(linear, 5 * 10**6, 10, 1e-5), OLS, 1e-6, "numpy lstsq"),
    Job("OLS, 5e6 x 10, condition 1e7", 2, partial(linear, 5 * 10**6, 10, 1e-7), OLS, 1e-6, "numpy lstsq"),
    Job(f"OLS, {FORMULA}, 2e6", 15, partial(grouped, 2 * 10**6), formula_fits(FORMULA)),
    Job(f"OLS, {FORMULA}, HC1", 15, partial(grouped, 2 * 10**6), formula_fits(FORMULA, robust=True)),
    Job("logit, 2e6 x 10", 3, partial(binary, 2 * 10**6, 10), LOGIT, 1e-3),
    Job("logit, 5e5 x 50", 2, partial(binary, 5 * 10**5, 50), LOGIT, 1e-3),
    Job("Pearson, 100", 3, partial(pair, 100), PEARSON),
    Job("OLS, 100 x 3", 2, partial(linear, 100, 3), LSTSQ),
    Job("Kendall, 1e6", 4, partial(pair, 10**6), KENDALL),
    Job("matrix, 20,000 x 500", 1.3, partial(matrix, 20_000, 500), MATRIX),
    Job(
        "matrix, 5% missing",
        15,
        partial(matrix, 20_000, 500, 0.05),
        {"covary": covary_matrix(), "numbagg": numbagg_matrix},
    ),
    Job("Theil-Sen, 2e5", 3, partial(assays, 200_000), THEIL_SEN),
    Job("Passing-Bablok, 2e5, rounded", 2, partial(assays, 200_000, 1), PASSING_BABLOK, 1e-3),
    Job("matrix, Spearman", 6, partial(matrix, 20_000, 500), RANK_MATRIX),
    Job(
        "OLS with influence(), 1e6 x 10",
        10,
        partial(linear, 10**6, 10),
        {"covary": covary_influence, "statsmodels": statsmodels_influence},
    ),
    Job(
        "check(), 1e6 x 10",
        10,
        partial(linear, 10**6, 10),
        {"covary": covary_checks, "statsmodels": statsmodels_checks},
    ),
]
JOBS.append(
    Job("bootstrap of r, 1000 rows, 1e4 draws", 20, partial(pair, 1000), correlation_bootstraps("pearson", 10_000), 0.1)
)
for rows, reps in [(50, 10_000), (1000, 10_000), (100_000, 200)]:
    size = f"{rows:,} rows, {reps:,} draws"
    JOBS += [
        Job(f"permutation of r, {size}", 10, partial(pair, rows), permutations(reps), 8 / reps**0.5),
        Job(
            f"Spearman bootstrap, {size}",
            10,
            partial(pair, rows),
            correlation_bootstraps("spearman", reps),
            8 / reps**0.5,
        ),
        Job(
            f"OLS bootstrap, 3 columns, {size}",
            10,
            partial(linear, rows, 3),
            regression_bootstraps(reps),
            8 / reps**0.5,
        ),
    ]
