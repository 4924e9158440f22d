"""Groups, many-level factors and files. covary's grouped times include `tidy()`, with tests and intervals."""

import atexit
import shutil
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import covary as cv
from jobs import Job, optional
from r_session import RSession
from samples import csv_file, hive_folder, parquet_file, stores


def predictors(columns):
    return [name for name in columns if name.startswith("x")]


def covary_by(columns):
    frame = pl.DataFrame(columns)
    formula = "y ~ " + " + ".join(predictors(columns))
    return lambda: cv.ols(formula, frame, by="store").tidy()["estimate"].to_numpy()[1 :: len(columns) - 1]


def in_key_order(frame, name):
    return frame.sort("store")[name]


def polars_by(columns):
    frame = pl.DataFrame(columns)
    slope = (pl.cov("x0", "y") / pl.var("x0")).alias("slope")
    return lambda: in_key_order(frame.group_by("store").agg(slope), "slope").to_numpy()


def polars_ds_by(columns):
    frame = pl.DataFrame(columns)
    fit = optional("polars_ds").lin_reg(*predictors(columns), target="y", add_bias=True)
    return lambda: in_key_order(frame.group_by("store").agg(fit.alias("b")), "b").list.get(0).to_numpy()


def with_levels(columns):
    return pd.DataFrame(columns).astype({"store": "category"})


def covary_levels(columns):
    frame = with_levels(columns)
    return lambda: cv.ols("y ~ x0 + store", frame).std_error[1]


def pyfixest_levels(columns):
    feols = optional("pyfixest").feols
    frame = with_levels(columns)
    feols("y ~ x0 | store", frame.head(10_000), fixef_rm="none")  # compiles it
    return lambda: feols("y ~ x0 | store", frame, vcov="iid", lean=True, fixef_rm="none").se().iloc[0]


def fixest_levels(columns):
    return partial(
        RSession("fixest", with_levels(columns)).ask, "se(feols(y ~ x0 | store, data, vcov = 'iid', fixef.rm = 'none'))"
    )


def temporary(save, rows):
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    return save(rows, folder)


def polars_ds_from(load, width, path):
    fit = optional("polars_ds").lin_reg(*(f"x{j}" for j in range(width)), target="y", add_bias=True)
    return lambda: np.roll(load(path).lazy().select(fit).collect().item().to_numpy(), 1)


def covary_from(path):
    return lambda: cv.ols("y ~ .", path).coef


def clustered(load, folder):
    return lambda: cv.ols("y ~ x0 + x1 + x2", load(folder), cluster="store").std_error


BY = {"covary": covary_by, "polars-ds": polars_ds_by}
LEVELS = {"covary": covary_levels, "pyfixest": pyfixest_levels, "R fixest": fixest_levels}
PARQUET = {"covary": covary_from, "polars-ds": partial(polars_ds_from, pl.scan_parquet, 10)}
CSV = {
    "covary": covary_from,
    "polars-ds": partial(polars_ds_from, pl.scan_csv, 5),
    "polars-ds, read whole": partial(polars_ds_from, pl.read_csv, 5),
}
HIVE = {"covary": partial(clustered, str), "polars, then covary": partial(clustered, pl.read_parquet)}

JOBS = [
    Job("by=, 5e6 x 1, 1e5 groups", 3, partial(stores, 5 * 10**6, 1, 10**5), BY | {"polars": polars_by}),
    Job("by=, 5e6 x 3, 1e5 groups", 8, partial(stores, 5 * 10**6, 3, 10**5), BY),
    Job("OLS, 2e6, a factor of 1,000 levels", 3, partial(stores, 2 * 10**6, 1, 1000), LEVELS),
    Job("OLS from Parquet, 1e7 x 11", 1.2, partial(temporary, parquet_file, 10**7), PARQUET),
    Job("OLS from CSV, 3e6 x 6", 1, partial(temporary, csv_file, 3 * 10**6), CSV),
    Job("OLS with clusters from 600 Hive files, 3e6", 0.7, partial(temporary, hive_folder, 3 * 10**6), HIVE),
]
