import os
import subprocess
import sys

import numpy as np
import pytest

import covary as cv


def run(code, **environment):
    command = [sys.executable, "-c", f"import sys, covary as cv; {code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_thread_count_changes_no_bit(rng):
    X = rng.normal(size=(300_000, 22))
    X[::1000, 0] = np.nan
    y = X[:, 1] + rng.normal(size=len(X))
    collinear = np.column_stack([X[:, :3], X[:, 1] + 1e-7 * X[:, 4]])
    table = {"y": y, "x": X[:, 0], "g": rng.choice(list("abcd"), len(X))}

    def answers():
        fits = [cv.ols(X, y), cv.ols(collinear, y), cv.ols("y ~ x * g", table), cv.logit(X, y > 0)]
        fits += [cv.ols(X, y, se="HC3"), cv.ols(X, y, lags=3), cv.ols("y ~ x", table, cluster="g")]
        pairs = [cv.correlate(X[:, 0], y), cv.correlate(X[:, 0], y, method="spearman"), cv.line(X[:, 1], y)]
        pairs += [cv.correlate(X[:, 0], y, method="kendall"), cv.correlation_matrix(X), fits[2].check()]
        return [result.to_dict() for result in fits + pairs] + [fit.residuals.tobytes() for fit in fits]

    try:
        results = []
        for count in (1, 2, 7):
            cv.set_threads(count)
            assert cv.build_info()["threads"] == count
            results.append(answers())
    finally:
        cv.set_threads(None)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_bad_thread_counts(count):
    with pytest.raises(cv.DataError, match="thread count"):
        cv.set_threads(count)


def test_the_environment_chooses_kernels_and_threads():
    report = "info = cv.build_info(); print(info['instruction_set'], info['threads'])"
    for name in cv.build_info()["instruction_sets"]:
        assert run(report, COVARY_ISA=name, OMP_NUM_THREADS="1").stdout.split() == [name, "1"]
    assert "this CPU runs only: baseline" in run(report, COVARY_ISA="mmx").stderr


def test_array_fits_load_no_heavy_library():
    code = "cv.ols([1, 2, 4], [1, 3, 2]).coef; print(*{'pandas', 'scipy', 'formulaic'} & set(sys.modules), 'done')"
    assert run(code).stdout.split() == ["done"]
