"""The bootstrap and permutation tests."""

from functools import partial

import numpy as np
from scipy import stats

import covary as cv
from jobs import Job, on_pair, with_ones
from samples import linear, pair


def correlation_rows(x, y, axis=-1):
    x = x - x.mean(axis, keepdims=True)
    y = y - y.mean(axis, keepdims=True)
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
    return {"covary": ours} | ({"scipy": on_pair(in_scipy)} if method == "pearson" else {"numpy": on_pair(in_numpy)})


def regression_bootstraps(reps):
    def in_numpy(X, y):
        table = np.ascontiguousarray(np.column_stack([with_ones(X), y]))
        draws = []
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
    def in_numpy(x, y):
        x = stats.zscore(x)
        y = stats.zscore(y) / len(y)
        rng = np.random.default_rng()
        return np.concatenate([rng.permuted(np.tile(y, (size, 1)), axis=1) @ x for size in batches(reps, len(x))]).std()

    ours = on_pair(lambda x, y: cv.correlate(x, y).permutation_test(reps, seed=1).draws.std())
    return {"covary": ours, "numpy": on_pair(in_numpy)}


JOBS = [
    Job("bootstrap of r, 1000 rows, 1e4 draws", 20, partial(pair, 1000), correlation_bootstraps("pearson", 10_000), 0.1)
]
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
