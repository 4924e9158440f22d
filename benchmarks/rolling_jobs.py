"""Rolling correlation and least squares. Each contestant makes every window, and returns the last."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import covary as cv
from jobs import Job, on_pair, optional
from samples import linear, pair


def in_numbagg(window, min_rows):
    def prepare(data):
        move_corr = optional("numbagg").move_corr
        move_corr(*(values[:window] for values in data), window=window)  # compiles it
        return lambda: move_corr(*data, window=window, min_count=min_rows)[-1]

    return prepare


def in_pandas(window, min_rows=None):
    def prepare(data):
        x, y = (pd.Series(values, data[2] if len(data) > 2 else None) for values in data[:2])
        return lambda: x.rolling(window, min_periods=min_rows).corr(y).iloc[-1]

    return prepare


def last_in_polars(expression):
    def prepare(data):
        frame = pl.DataFrame(dict(zip("xyt", data, strict=False)), nan_to_null=True)
        return lambda: frame.select(expression).item(-1, 0)

    return prepare


def correlations(window, min_rows=None):
    return {
        "covary": on_pair(lambda x, y: cv.rolling_correlation(x, y, window=window, min_rows=min_rows)[-1]),
        "numbagg": in_numbagg(window, min_rows),
        "polars": last_in_polars(pl.rolling_corr("x", "y", window_size=window, min_samples=min_rows)),
        "pandas": in_pandas(window, min_rows),
    }


def correlations_over(span):
    x = pl.col("x")
    y = pl.col("y")
    mean_x, mean_y, xx, xy, yy = (values.rolling_mean_by("t", span) for values in (x, y, x * x, x * y, y * y))
    return {
        "covary": on_pair(lambda x, y, times: cv.rolling_correlation(x, y, window=span, on=times)[-1]),
        "polars": last_in_polars((xy - mean_x * mean_y) / ((xx - mean_x**2) * (yy - mean_y**2)).sqrt()),
        "pandas": in_pandas(span),
    }


def fits(window):
    def in_polars_ols(data):
        optional("polars_ols")
        X, y = data
        frame = pl.from_numpy(X).with_columns(y=y)
        options = {"window_size": window, "add_intercept": True, "mode": "coefficients"}
        expression = pl.col("y").least_squares.rolling_ols(*frame.columns[:-1], **options)
        return lambda: np.roll([*frame.select(expression).item(-1, 0).values()], 1)

    return {"covary": on_pair(lambda X, y: cv.rolling_ols(X, y, window=window).coef[-1]), "polars-ols": in_polars_ols}


def single_precision(rows):
    return tuple(values.astype(np.float32) for values in pair(rows))


def with_gaps(rows):
    x, y = pair(rows)
    gaps = np.random.default_rng(7).random(rows) < 0.05
    gaps[-1] = False
    x[gaps] = y[gaps] = np.nan
    return x, y


def at_random_times(rows):
    return *pair(rows), np.random.default_rng(8).exponential(1e9, rows).cumsum().astype("datetime64[ns]")


ROWS = 5 * 10**6
JOBS = [
    Job(
        "rolling correlation, 5e6, window 250",
        2,
        partial(pair, ROWS),
        correlations(250),
        work=(24 * ROWS, 0),
        quick=True,
    ),
    Job("rolling correlation, 5e6, window 5", 2, partial(pair, ROWS), correlations(5)),
    Job("rolling correlation, 5e6, window 1e5", 2, partial(pair, ROWS), correlations(10**5)),
    Job("rolling correlation, 5e6, float32", 2, partial(single_precision, ROWS), correlations(250), 1e-3, "pandas"),
    Job("rolling correlation, 5e6, 5% missing", 2, partial(with_gaps, ROWS), correlations(250, 100)),
    Job(
        "rolling correlation, 5e6, 250 s of uneven times", 2, partial(at_random_times, ROWS), correlations_over("250s")
    ),
    Job("rolling correlation, 100 rows", 2, partial(pair, 100), correlations(20)),
    Job("rolling OLS, 1e6 x 3, window 250", 8, partial(linear, 10**6, 3), fits(250)),
    Job("rolling OLS, 1e6 x 3, window 1e5", 8, partial(linear, 10**6, 3), fits(10**5)),
    Job("rolling OLS, 1e6 x 1", 8, partial(linear, 10**6, 1), fits(250)),
    Job("rolling OLS, 2e5 x 10", 8, partial(linear, 200_000, 10), fits(250)),
    Job("rolling OLS, 2e4 x 50", 2, partial(linear, 20_000, 50), fits(250)),
    Job("rolling OLS, 100 x 3", 2, partial(linear, 100, 3), fits(20)),
]
