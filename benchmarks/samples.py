"""Seeded data for the jobs."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special


def pair(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(10, 2, rows)
    return x, 0.6 * x + rng.normal(size=rows)


def linear(rows, columns, collinear=0.0):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, columns))
    if collinear:
        X[:, -1] = X[:, 0] + collinear * X[:, -1]
    return X, 1 + X @ rng.normal(size=columns) + rng.normal(size=rows)


def binary(rows, columns):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, columns))
    link = X @ rng.normal(size=columns) / np.sqrt(columns) - 0.5
    return X, (rng.random(rows) < special.expit(link)).astype(float)


def grouped(rows):
    rng = np.random.default_rng(4)
    a = rng.normal(size=rows)
    b = rng.normal(size=rows)
    g = rng.integers(5, size=rows)
    labels = np.array(["north", "south", "east", "west", "central"])[g]
    return pd.DataFrame({"y": a * (1 + g) + b + g + rng.normal(size=rows), "a": a, "b": b, "g": labels})


def matrix(rows, columns, missing=0.0):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    X[rng.random(X.shape) < missing] = np.nan
    return (X,)


def assays(rows, decimals=None):
    rng = np.random.default_rng(6)
    true = rng.uniform(40, 300, rows)
    x = true * rng.normal(1, 0.03, rows)
    y = true * rng.normal(1.05, 0.03, rows)
    return (x, y) if decimals is None else (x.round(decimals), y.round(decimals))


def table(rows, columns):
    X, y = linear(rows, columns)
    return {f"x{j}": np.ascontiguousarray(X[:, j]) for j in range(columns)} | {"y": y}


def stores(rows, columns, levels):
    values = table(rows, columns)
    store = np.random.default_rng(7).integers(levels, size=rows)
    return values | {"y": values["y"] + np.sin(store), "store": store}


def parquet_file(rows, folder):
    import pyarrow as pa
    import pyarrow.parquet

    pyarrow.parquet.write_table(pa.table(table(rows, 10)), path := Path(folder, "rows.parquet"))
    return path


def csv_file(rows, folder):
    import polars as pl

    pl.DataFrame(table(rows, 5)).write_csv(path := Path(folder, "rows.csv"))
    return path


def hive_folder(rows, folder):
    """600 Parquet files, by day and shop."""
    import pyarrow as pa
    import pyarrow.parquet

    file = np.arange(rows) * 600 // rows
    columns = stores(rows, 3, 5000) | {"day": file // 20, "shop": file % 20}
    pyarrow.parquet.write_to_dataset(pa.table(columns), folder, partition_cols=["day", "shop"])
    return Path(folder)
