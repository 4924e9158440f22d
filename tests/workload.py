"""One call of every kind, for the tests that hold all of them to the same guarantee."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import covary as cv


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    x = 10 + X[:, 0]
    y = x + X[:, 1] / 2 + rng.normal(size=rows)
    ill, gaps = rng.logistic(size=rows) < X[:, 1], np.where(rng.random(X.shape) < 0.05, np.nan, X)
    table = {"x": x, "y": y, "g": rng.choice(list("abc"), rows), "id": np.arange(rows) // 10}
    table["site"] = np.arange(rows) // 500
    collinear = np.column_stack([X[:, :3], X[:, 0] + 1e-7 * X[:, 3]])
    counts = rng.integers(1, 40, rows)
    return SimpleNamespace(X=X, x=x, y=y, ill=ill, gaps=gaps, table=table, collinear=collinear, counts=counts)


def saved_and_merged(accumulator):
    return accumulator.merge(type(accumulator).from_bytes(accumulator.to_bytes()))


# Each gives an array of numbers.
CALLS = {
    "pearson": lambda d: cv.correlate(d.x, d.y).estimate,
    "spearman": lambda d: cv.correlate(d.x, d.y, method="spearman").estimate,
    "kendall": lambda d: cv.correlate(d.x, d.y, method="kendall").estimate,
    "matrix": lambda d: cv.correlation_matrix(d.gaps).estimate,
    "rank matrix": lambda d: cv.correlation_matrix(d.gaps, method="spearman").estimate,
    "ols": lambda d: cv.ols(d.X, d.y).std_error,
    "collinear": lambda d: cv.ols(d.collinear, d.y).coef,
    "formula": lambda d: cv.ols("y ~ log(x) * g", d.table).residuals,
    "HC3": lambda d: cv.ols(d.X, d.y, se="HC3").cov,
    "HAC": lambda d: cv.ols(d.X, d.y, lags=3).cov,
    "cluster": lambda d: cv.ols("y ~ x", d.table, cluster="id").cov,
    "influence": lambda d: cv.ols(d.X, d.y).influence(),
    "check": lambda d: cv.ols(d.X, d.y).check()["reset"].statistic,
    "logit": lambda d: cv.logit(d.X, d.ill).auc,
    "firth": lambda d: cv.logit(d.x, d.ill, firth=True)["x0"].conf_low,
    "sma": lambda d: cv.line(d.x, d.y).slope,
    "robust line": lambda d: cv.line(d.x, d.y, robust=True).slope,
    "weighted deming": lambda d: cv.line(d.x, d.y, method="weighted_deming").slope,
    "passing-bablok": lambda d: cv.line(d.x, d.y, method="passing_bablok").slope,
    "many levels": lambda d: cv.ols("y ~ x + C(id)", d.table, se="HC1").std_error,
    "stream": lambda d: cv.ols("y ~ x * g", iter([d.table, d.table])).coef,
    "accumulator": lambda d: saved_and_merged(cv.LeastSquares("y ~ x + g").update(d.table)).result().coef,
    "moments": lambda d: saved_and_merged(cv.Moments().update(d.x, d.y)).line().slope,
    "ols by": lambda d: cv.ols("y ~ x", d.table, by="id").tidy()["std_error"],
    "logit by": lambda d: cv.logit("g ~ x", d.table, event="a", by="site").tidy()["estimate"],
    "kendall by": lambda d: cv.correlate("x", "y", d.table, method="kendall", by=["g", "site"]).tidy()["estimate"],
    "rolling correlation": lambda d: cv.rolling_correlation(d.x, d.y, window=25),
    "rolling ols": lambda d: cv.rolling_ols(d.X, d.y, window=25).std_error,
    "bootstrap": lambda d: cv.ols(d.X, d.y).bootstrap(40, seed=1).draws,
    "bootstrap of counts": lambda d: (
        cv.logit(d.x, d.ill, weights=d.counts, weight_kind="frequency").bootstrap(40, seed=1).draws
    ),
    "permutation": lambda d: cv.correlate(d.x, d.y).permutation_test(40, seed=1).draws,
}


def bits(name, data):
    return np.asarray(CALLS[name](data), float).tobytes()


def megabytes(field):
    """`VmRSS` or `VmSize` of this process."""
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def in_new_process(function, *arguments, **environment):
    """Runs a module-level function, whose assertions must hold, in a fresh interpreter. A hang prints its stacks."""
    code = "import faulthandler; faulthandler.dump_traceback_later(600, exit=True); "
    code += f"from {function.__module__} import {function.__name__} as run; run(*{arguments!r})"
    command, environment = [sys.executable, "-X", "faulthandler", "-c", code], os.environ | environment
    run = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-4000:]
    return run.stdout
