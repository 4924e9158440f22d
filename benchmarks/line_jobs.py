"""Model II and rank lines."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import covary as cv
from jobs import Job, in_polars, on_pair
from r_session import RSession
from samples import assays, pair


def robslopes(call):
    def prepare(data):
        session = RSession("robslopes", pd.DataFrame({"x": data[0], "y": data[1]}))
        return partial(session.ask, f"{call}(data$x, data$y, verbose = FALSE)$slope")

    return prepare


def covary_line(method):
    return on_pair(lambda x, y: cv.line(x, y, method=method)["slope"].estimate)


SMA = {
    "covary": on_pair(lambda x, y: cv.line(x, y).slope),
    "polars": in_polars(pl.corr("x", "y").sign() * pl.col("y").std() / pl.col("x").std()),
    "numpy": on_pair(lambda x, y: np.sign((c := np.cov(x, y))[0, 1]) * np.sqrt(c[1, 1] / c[0, 0])),
}


THEIL_SEN = {"covary": covary_line("theil_sen"), "R robslopes": robslopes("TheilSen")}


# robslopes has the later, equivariant Passing-Bablok estimator, which is close to the classical one but not equal.
PASSING_BABLOK = {"covary": covary_line("passing_bablok"), "R robslopes": robslopes("PassingBablok")}

JOBS = [
    Job("SMA, 1e7", 2.5, partial(pair, 10**7), SMA, work=(16e7, 0), quick=True),
    Job("Theil-Sen, 2e5", 3, partial(assays, 200_000), THEIL_SEN),
    Job("Passing-Bablok, 2e5, rounded", 2, partial(assays, 200_000, 1), PASSING_BABLOK, 1e-3),
]
