"""Groups, many-level factors and files. covary's grouped times include `tidy()`, with tests and intervals."""

import atexit
import shutil
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import covary as cv
from harness import Job, optional
from r_session import RSession
from samples import parquet_file, stores


def predictors(columns):
    return [name for name in columns if name.startswith("x")]


def covary_by(columns):
    frame, formula = pl.DataFrame(columns), "y ~ " + " + ".join(predictors(columns))
    return lambda: cv.ols(formula, frame, by="store").tidy()["estimate"].to_numpy()[1 :: len(columns) - 1]


def in_key_order(frame, name):
    return frame.sort("store")[name]


def polars_by(columns):
    frame, slope = pl.DataFrame(columns), (pl.cov("x0", "y") / pl.var("x0")).alias("slope")
    return lambda: in_key_order(frame.group_by("store").agg(slope), "slope").to_numpy()


def polars_ds_by(columns):
    frame, fit = pl.DataFrame(columns), optional("polars_ds").lin_reg(*predictors(columns), target="y", add_bias=True)
    return lambda: in_key_order(frame.group_by("store").agg(fit.alias("b")), "b").list.get(0).to_numpy()


def with_levels(columns):
    return pd.DataFrame(columns).astype({"store": "category"})


def covary_levels(columns):
    frame = with_levels(columns)
    return lambda: cv.ols("y ~ x0 + store", frame).std_error[1]


def pyfixest_levels(columns):
    feols, frame = optional("pyfixest").feols, with_levels(columns)
    feols("y ~ x0 | store", frame.head(10_000), fixef_rm="none")  # compiles it
    return lambda: feols("y ~ x0 | store", frame, vcov="iid", lean=True, fixef_rm="none").se().iloc[0]


def fixest_levels(columns):
    return partial(
        RSession("fixest", with_levels(columns)).ask, "se(feols(y ~ x0 | store, data, vcov = 'iid', fixef.rm = 'none'))"
    )


def temporary_parquet(rows):
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    return parquet_file(rows, folder)


def polars_ds_parquet(path):
    fit = optional("polars_ds").lin_reg(*(f"x{j}" for j in range(10)), target="y", add_bias=True)
    return lambda: np.roll(pl.scan_parquet(path).select(fit).collect().item().to_numpy(), 1)


BY = {"covary": covary_by, "polars-ds": polars_ds_by}
LEVELS = {"covary": covary_levels, "pyfixest": pyfixest_levels, "R fixest": fixest_levels}
PARQUET = {"covary": lambda path: lambda: cv.ols("y ~ .", path).coef, "polars-ds": polars_ds_parquet}

JOBS = [
    Job("by=, 5e6 x 1, 1e5 groups", 3, partial(stores, 5 * 10**6, 1, 10**5), BY | {"polars": polars_by}),
    Job("by=, 5e6 x 3, 1e5 groups", 8, partial(stores, 5 * 10**6, 3, 10**5), BY),
    Job("OLS, 2e6, a factor of 1,000 levels", 3, partial(stores, 2 * 10**6, 1, 1000), LEVELS),
    Job("OLS from Parquet, 1e7 x 11", 1.2, partial(temporary_parquet, 10**7), PARQUET),
]
