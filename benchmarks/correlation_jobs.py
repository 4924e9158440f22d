"""Correlations of a pair, and of every pair."""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import covary as cv
from jobs import Job, in_polars, least_squares_work, on_pair, optional
from samples import matrix, pair


def polars_ds_kendall(data):
    return in_polars(optional("polars_ds").kendall_tau("x", "y"))(data)


def numbagg_matrix(data):
    correlate = optional("numbagg").nancorrmatrix
    correlate(np.eye(3))  # compiles it
    return partial(correlate, np.ascontiguousarray(data[0].T))


def covary_matrix(**options):
    return on_pair(lambda X: cv.correlation_matrix(X, **options).estimate.ravel("K"))


PEARSON = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y).estimate),
    "polars": in_polars(pl.corr("x", "y")),
    "numpy": on_pair(lambda x, y: np.corrcoef(x, y)[0, 1]),
}


SPEARMAN = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y, method="spearman").estimate),
    "polars": in_polars(pl.corr("x", "y", method="spearman")),
}


KENDALL = {
    "covary": on_pair(lambda x, y: cv.correlate(x, y, method="kendall").estimate),
    "polars-ds": polars_ds_kendall,
    "scipy": on_pair(lambda x, y: stats.kendalltau(x, y).statistic),
}


MATRIX = {"covary": covary_matrix(), "numpy": lambda data: partial(np.corrcoef, np.ascontiguousarray(data[0].T))}


RANK_MATRIX = {"covary": covary_matrix(method="spearman"), "scipy": on_pair(lambda X: stats.spearmanr(X).statistic)}

JOBS = [
    Job("Pearson, 1e7", 2, partial(pair, 10**7), PEARSON, work=(16e7, 0), quick=True),
    Job("Spearman, 1e7", 5, partial(pair, 10**7), SPEARMAN),
    Job("Pearson, 100", 3, partial(pair, 100), PEARSON, quick=True),
    Job("Kendall, 1e6", 4, partial(pair, 10**6), KENDALL, quick=True),
    Job(
        "matrix, 20,000 x 500",
        1.3,
        partial(matrix, 20_000, 500),
        MATRIX,
        work=least_squares_work(20_000, 499),
        quick=True,
    ),
    Job(
        "matrix, 5% missing",
        15,
        partial(matrix, 20_000, 500, 0.05),
        {"covary": covary_matrix(), "numbagg": numbagg_matrix},
    ),
    Job("matrix, Spearman", 6, partial(matrix, 20_000, 500), RANK_MATRIX),
]
