"""Dask collections, on a cluster of worker processes on loopback."""

import os
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import covary as cv
from covary.sources.distributed import DaskStream
from oracles import close, same_fit

pytestmark = pytest.mark.whole_process


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as own:
        yield own


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(3), 3000
    x, g = rng.normal(size=n), np.sort(rng.choice(list("abcde"), n))[::-1]  # each partition has other levels
    y = x * (g == "b") + rng.normal(size=n)
    y[:320] = np.nan  # all of the first partition
    columns = {
        "x": x,
        "y": y,
        "g": g,
        "w": rng.uniform(1, 2, n),
        "site": np.arange(n) // 45,
        "store": rng.integers(0, 80, n),
    }
    return pd.DataFrame(columns | {"ill": np.where(rng.random(n) < 1 / (1 + np.exp(-x)), "yes", "no")})


@pytest.fixture
def _no_rows_travel(monkeypatch):
    monkeypatch.setattr(DaskStream, "_read_here", lambda *_: pytest.fail("partitions were brought to the client"))


FITS = {
    "pearson": partial(cv.correlate, "x", "y"),
    "sma": partial(cv.line, "x", "y"),
    "deming": partial(cv.line, "x", "y", method="deming"),
    "ols": partial(cv.ols, "y ~ x * g + scale(w)", weights="w"),
    "HC3": partial(cv.ols, "y ~ x + g", se="HC3"),
    "many levels by cluster": partial(cv.ols, "y ~ x + C(store)", cluster="site"),
    "logit": partial(cv.logit, "ill ~ x + g", se="HC1"),
}


@pytest.mark.usefixtures("client", "_no_rows_travel")
@pytest.mark.parametrize("name", FITS)
def test_a_frame_is_reduced_where_it_is(data, name):
    fit = FITS[name](dd.from_pandas(data, npartitions=10))
    same_fit(fit, FITS[name](data), 1e-8)
    assert "rows used" in str(fit)


@pytest.mark.usefixtures("client", "_no_rows_travel")
def test_columns_of_python_objects(data):
    data = data.assign(flag=(data.x > 0).astype(object).where(data.w > 1.1), g=data.g.astype(object))
    with dask.config.set({"dataframe.convert-string": False}):
        same_fit(cv.ols("y ~ flag + g", dd.from_pandas(data, npartitions=3)), cv.ols("y ~ flag + g", data))


@pytest.mark.usefixtures("client", "_no_rows_travel")
def test_arrays_and_series(data):
    X, y, frame = data[["x", "w"]].to_numpy(), data.y.to_numpy(), dd.from_pandas(data, npartitions=3)
    same_fit(cv.ols(da.from_array(X, (700, 1)), da.from_array(y, 1100), se="HC1"), cv.ols(X, y, se="HC1"))
    same_fit(cv.logit(da.from_array(X, 1000), da.from_array(y > 0, 1000)), cv.logit(X, y > 0), 1e-8)
    same_fit(cv.correlate(da.from_array(X[:, 0], 900), da.from_array(y, 900)), cv.correlate(X[:, 0], y))
    same_fit(cv.line(frame.x, frame.y), cv.line(data.x, data.y))
    same_fit(cv.ols(frame[["x", "g"]], frame.y, weights=frame.w), cv.ols(data[["x", "g"]], data.y, weights=data.w))


@pytest.mark.usefixtures("client")
def test_what_is_no_reduction_reads_the_partitions_in_turn(data):
    frame = dd.from_pandas(data, npartitions=3)
    same_fit(cv.correlate("x", "y", frame, method="spearman"), cv.correlate("x", "y", data, method="spearman"))
    same_fit(cv.line("x", "y", frame, method="theil_sen"), cv.line("x", "y", data, method="theil_sen"))
    assert cv.ols("y ~ x + g", frame).residuals == close(cv.ols("y ~ x + g", data).residuals, floor=1e-12)


@pytest.mark.usefixtures("client")
def test_errors_name_their_cause(data):
    frame = dd.from_pandas(data.assign(x=data.x.where(data.index != 1500, np.inf)), npartitions=3)
    with pytest.raises(cv.DataError, match="partition 1: `x` is infinite in row 500"):
        cv.ols("y ~ x", frame)
    with pytest.raises(cv.DataError, match="separation"):
        cv.logit("b ~ w", frame.assign(b=frame.w > 1.5).repartition(npartitions=2))
    unsteady = frame.map_partitions(lambda part: part.assign(x=np.random.default_rng().normal(size=len(part))))
    with pytest.raises(cv.DataError, match="has changed"):
        cv.logit("ill ~ x", unsteady)


def test_a_worker_stops_in_the_middle_of_a_fit(client, data, tmp_path):
    def stop_on_the_third_visit(part, folder=str(tmp_path)):
        if len(part) and part.index[0] == 1500:
            with Path(folder, "visits").open("a") as visits:
                print(os.getpid(), file=visits)
            if len(Path(folder, "visits").read_text().split()) == 3:
                os._exit(1)
        return part

    frame = dd.from_pandas(data, npartitions=6).map_partitions(stop_on_the_third_visit, meta=data.iloc[:0])
    same_fit(cv.logit("ill ~ x + g", frame), cv.logit("ill ~ x + g", data), 1e-8)
    visits = (tmp_path / "visits").read_text().split()
    assert len(visits) > 3
    assert visits[2] not in visits[3:]


def test_selections_of_one_frame_of_files_are_paired(rng, tmp_path):
    wide = pd.DataFrame(rng.normal(size=(600, 10))).add_prefix("c")
    with dask.config.set(scheduler="synchronous"):
        dd.from_pandas(wide, npartitions=10).to_parquet(tmp_path)
        files, names = dd.read_parquet(tmp_path), ["c1", "c2", "c3", "c4", "c5"]
        streamed = cv.ols(files[names], files.c0, weights=files.c9.abs())
    same_fit(streamed, cv.ols(wide[names], wide.c0, weights=wide.c9.abs()))
