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


def with_constant(solve):
    return lambda data: partial(solve, np.column_stack([np.ones(len(data[1])), data[0]]), data[1])


def fixest(formula, **options):
    """Coefficients are sorted, since each library orders and names its terms differently."""

    def in_python(frame):
        feols, frame = optional("pyfixest").feols, frame.astype({"g": "category"})
        return lambda: np.sort(feols(formula, frame, vcov=options.get("vcov", "iid"), lean=True).coef())

    def in_r(frame):
        session = RSession("fixest", frame)
        return partial(session.ask, f"sort(coef(feols({formula}, data, vcov = '{options.get('vcov', 'iid')}')))")

    return {"pyfixest": in_python, "R fixest": in_r}


def covary_formula(formula, **options):
    return lambda frame: lambda: np.sort(covary_fit(cv.ols, **options)(formula, frame))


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
    Job(f"OLS, {FORMULA}, 2e6", 15, partial(grouped, 2 * 10**6), {"covary": covary_formula(FORMULA)} | fixest(FORMULA)),
    Job("logit, 2e6 x 10", 3, partial(binary, 2 * 10**6, 10), LOGIT, 1e-3),
    Job("logit, 5e5 x 50", 2, partial(binary, 5 * 10**5, 50), LOGIT, 1e-3),
    Job("Pearson, 100", 3, partial(pair, 100), PEARSON),
    Job("OLS, 100 x 3", 2, partial(linear, 100, 3), LSTSQ),
]
