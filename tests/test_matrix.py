import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import covary as cv
from oracles import close

each_method = pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])


def awkward(rng, n):
    X = rng.normal(size=(n, 9)) + rng.normal(size=(n, 1))
    X[:, 1] += 1e12
    X[:, 2] *= 1e-200
    X[:, 3] = X[:, 3].round()
    X[rng.random(n) < 0.1, 4] = np.nan
    X[: n * 2 // 3, 5] = np.nan
    X[np.isnan(X[:, 4]), 6] = 1e9  # wild only where its partner is missing
    X[-1, 7] = np.nan
    X[1, 8] = 1e200
    return X


@each_method
@pytest.mark.parametrize("n", [21, 400, 30_000])
@pytest.mark.parametrize("missing", ["pairwise", "complete"])
def test_each_pair_is_its_own_correlation(rng, method, n, missing):
    X = awkward(rng, n)
    matrix = cv.correlation_matrix(X, method=method, missing=missing)
    rows = X if missing == "pairwise" else X[~np.isnan(X).any(axis=1)]
    for i, j in zip(*np.triu_indices(9, 1), strict=True):
        want, got = cv.correlate(rows[:, i], rows[:, j], method=method), matrix[f"x{j}", f"x{i}"]
        assert (matrix.estimate[i, j], matrix.n[i, j]) == close((want.estimate, want.n), 1e-11, 1e-14)
        assert (matrix.p_value[i, j], got.statistic, got.conf_low) == close(
            (want.p_value, want.statistic, want.conf_low), 1e-8, 1e-13
        )
    assert np.array_equal(matrix.estimate, matrix.estimate.T)
    assert (np.diag(matrix.estimate) == 1).all()
    assert np.isnan(np.diag(matrix.p_value)).all()


def test_a_wide_matrix(rng):
    X = rng.normal(size=(1500, 150)).astype("f4")
    assert cv.correlation_matrix(X).estimate == close(np.corrcoef(X.T, dtype=float), floor=1e-14)
    assert cv.correlation_matrix(X, method="spearman").estimate == close(stats.spearmanr(X).statistic, floor=1e-14)


@each_method
def test_nan_comes_with_its_reason(method):
    data = {
        "a": [1, 2, 3, 4, 6],
        "k": [0.7] * 5,
        "b": [2, 1, 4, 3, 5],
        "c": [1, 1, 1, 2, None],
        "d": [3, 1, 2, None, 4],
    }
    matrix = cv.correlation_matrix(data | {"few": [1, 2, None, None, None], "text": list("vwxyz")}, method=method)
    assert np.isnan(matrix.estimate[0]).tolist() == [False, True, False, False, False, True]
    assert np.isnan([matrix.estimate[1, 1], matrix.p_value[0, 1], matrix.estimate[3, 4]]).all()
    assert matrix.n[1].tolist() == [5, 5, 5, 4, 4, 2]
    for reason in ("constant column: `k`", "under 3 rows in use: `few`", "in those: `c:d`", "categorical: `text`"):
        assert reason in str(matrix)
    restored = pickle.loads(pickle.dumps(matrix))
    assert (restored.to_dict(), str(restored)) == (matrix.to_dict(), str(matrix))


def test_an_arrays_columns_are_chosen_by_position_or_labelled(rng):
    X = rng.normal(size=(30, 3))
    want = cv.correlate(X[:, 0], X[:, 1]).estimate
    assert cv.correlation_matrix(X, columns=[2, 1, 0])["x0", "x1"].estimate == close(want)
    assert cv.correlation_matrix(X, columns=["c", "b", "a"])["c", "b"].estimate == close(want)


def test_adjustment(frame):
    data, pairs = pl.from_pandas(frame), np.triu_indices(5, 1)
    plain = cv.correlation_matrix(data).p_value[pairs]
    assert cv.correlation_matrix(data, adjust="bh").p_value[pairs] == close(stats.false_discovery_control(plain))
    holm = [min(1, max(q * np.sum(plain >= q) for q in plain[plain <= p])) for p in plain]
    assert cv.correlation_matrix(data, adjust="holm").tidy()["p_value"].to_list() == close(holm)


@each_method
@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        ([1, np.inf, 2, 3], {}, "`b` is infinite"),
        ([1, np.inf, 2, 3], {"missing": "complete"}, "`b` is infinite"),
        ([1, None, 2, 3], {"missing": "raise"}, "`b` has missing"),
        ([1, None, None, 3], {"missing": "complete"}, "at least 3 rows"),
        (list("wxyz"), {"columns": ["a", "b"]}, "`b` is categorical"),
        (list("wxyz"), {}, "at least two"),
        ([1, 2, 3], {}, "same length"),
    ],
)
def test_errors(method, b, options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.correlation_matrix({"a": [1, 2, 3, 5], "b": b}, method=method, **options)


def test_threads_share_a_short_wide_table_without_changing_a_bit(rng):
    X = rng.normal(size=(100, 601))
    try:
        first, *others = (cv.set_threads(count) or cv.correlation_matrix(X).estimate for count in (1, 2, 5))
    finally:
        cv.set_threads(None)
    assert np.abs(first - np.corrcoef(X.T)).max() < 1e-14
    assert all(np.array_equal(first, other) for other in others)


@each_method
@pytest.mark.parametrize("adjust", [None, "holm"])
def test_a_pair_by_its_names_is_its_term(rng, method, adjust):
    matrix = cv.correlation_matrix(rng.normal(size=(8, 4)), method=method, adjust=adjust)
    assert matrix["x3", "x1"] == matrix["x1", "x3"] == matrix["x1:x3"]
    with pytest.raises(KeyError, match="name two of the columns"):
        matrix["x1", "x1"]
