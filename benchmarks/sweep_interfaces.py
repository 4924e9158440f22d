"""The ways in that are not just a layout of numbers: text columns, files, scikit-learn and the command line."""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import covary as cv
from jobs import with_ones
from sweep_features import LEAST_SQUARES, Feature, in_estimator, logistic_peers, normal_equations, on

REGIONS = np.array(["central", "east", "north", "south", "west"])
SCRIPT = """
import sys, numpy as np, polars as pl
table = pl.read_csv(sys.argv[1]).to_numpy()
X = np.column_stack([np.ones(len(table)), table[:, :-1]])
print(np.linalg.solve(X.T @ X, X.T @ table[:, -1]).tolist())
"""


def with_factor(make_frame):
    def frame(sample):
        return [make_frame({"x0": sample.table["x0"], "y": sample.table["y"], "g": REGIONS[sample.labels(5)]})]

    def by_dummies(frame):
        if isinstance(frame, pd.DataFrame):
            dummies = pd.get_dummies(frame["g"]).to_numpy()
        else:
            dummies = frame["g"].to_dummies().to_numpy()
        return normal_equations(np.column_stack([frame["x0"].to_numpy(), dummies]), frame["y"].to_numpy())[0]

    ours = on(frame, lambda frame: cv.ols("y ~ x0 + g", frame).coef[1])
    return Feature({"covary": ours, "dummies and numpy": on(frame, by_dummies)}, most_rows=1e6)


@cache
def folder():
    atexit.register(shutil.rmtree, path := tempfile.mkdtemp())
    return Path(path)


def saved(suffix):
    def path(sample):
        if not (file := folder() / f"{sample.rows}.{suffix}").exists():
            getattr(pl.DataFrame(sample.table).drop("event"), f"write_{suffix}")(file)
        return [file]

    return path


def from_file(suffix, most_rows):
    def in_polars(path):
        table = getattr(pl, f"read_{suffix}")(path).to_numpy()
        return normal_equations(with_ones(table[:, :-1]), table[:, -1])

    ours = on(saved(suffix), lambda path: cv.ols("y ~ .", path).coef)
    return Feature({"covary": ours, "polars and numpy": on(saved(suffix), in_polars)}, 1e-7, most_rows, most_rows)


def printed(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


def command(path):
    return [term["estimate"] for term in printed("-m", "covary", "ols", "y ~ .", path, "--json")["terms"].values()]


def against_numpy(arguments, ours, theirs):
    return Feature({"covary": on(arguments, ours), "numpy": on(arguments, theirs)}, most_rows=1e6)


FEATURES = {
    "Pearson, Python lists": against_numpy(
        lambda sample: [column.tolist() for column in sample.pair()],
        lambda x, y: cv.correlate(x, y).estimate,
        lambda x, y: np.corrcoef(x, y)[0, 1],
    ),
    "matrix, a whole pandas frame": against_numpy(
        lambda sample: [pd.DataFrame(sample.arrays["X"], columns=sample.names)],
        lambda frame: cv.correlation_matrix(frame).estimate,
        lambda frame: np.corrcoef(frame.to_numpy(), rowvar=False),
    ),
    "OLS, pandas text": with_factor(pd.DataFrame),
    "OLS, pandas categories": with_factor(lambda columns: pd.DataFrame(columns).astype({"g": "category"})),
    "OLS, polars text": with_factor(pl.DataFrame),
    "OLS from Parquet": from_file("parquet", 1e7),
    "OLS from CSV": from_file("csv", 1e6),
    "scikit-learn LinearRegression": Feature(
        {
            "covary": in_estimator("covary.sklearn", "LinearRegression"),
            "scikit-learn": in_estimator("sklearn.linear_model", "LinearRegression"),
            "scikit-learn-intelex": LEAST_SQUARES["scikit-learn-intelex"],
        }
    ),
    "scikit-learn LogisticRegression": Feature(
        {"covary": in_estimator("covary.sklearn", "LogisticRegression")} | logistic_peers(), 1e-3
    ),
    "command line, OLS from CSV": Feature(
        {
            "covary": on(saved("csv"), command),
            "a polars and numpy script": on(saved("csv"), lambda path: printed("-c", SCRIPT, path)),
        },
        most_rows=1e6,
    ),
}
