"""The sweep's data. Each sample differs from the base case in its size and in at most one other way."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import special

from jobs import with_ones

KINDS = ["sorted", "tied", "skewed", "collinear", "high R²"]  # and, for logit, "rare events"
ARRAYS = {
    "C order": lambda values: values,
    "Fortran order": np.asfortranarray,
    "float32": lambda values: values.astype(np.float32),
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
    "5% missing": lambda values: np.where(
        np.random.default_rng(1).random(len(values)) < 0.05, np.nan, values.T
    ).T.copy(),
}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}


def predictors(rng, rows, columns, kind):
    X = rng.standard_normal((rows, columns))
    if kind == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif kind == "tied":
        X = X.round()
    elif kind == "skewed":
        X = np.exp(2 * X) / 20
    elif kind == "collinear":
        X[:, -1] = X[:, 0] + 1e-4 * X[:, -1]
    return X


@dataclass(frozen=True)
class Sample:
    rows: int
    columns: int = 3
    kind: str = "normal"
    layout: str = "C order"

    @cached_property
    def _values(self):
        rng = np.random.default_rng(9)
        X = predictors(rng, self.rows, self.columns, self.kind)
        signal = X @ np.linspace(1, 0.5, self.columns) / np.sqrt(self.columns)
        y = 1 + signal + (1e-6 if self.kind == "high R²" else 1) * rng.standard_normal(self.rows)
        y = np.sort(y) if self.kind == "sorted" else y.round() if self.kind == "tied" else y
        link = {"rare events": signal - 7, "high R²": 20 * signal}.get(self.kind, signal - 0.5)
        return X, y, (rng.random(self.rows) < special.expit(link)).astype(float)

    @cached_property
    def arrays(self):
        X, y, event = self._values
        arrange = ARRAYS.get(self.layout, ARRAYS["C order"])
        return {"X": arrange(X), "x": arrange(X[:, 0].copy()), "y": arrange(y), "event": arrange(event)}

    @cached_property
    def names(self):
        return [f"x{j}" for j in range(self.columns)]

    @cached_property
    def table(self):
        X, y, event = self._values
        return dict(zip(self.names, np.ascontiguousarray(X.T), strict=True)) | {"y": y, "event": event}

    @cached_property
    def frame(self):
        return FRAMES[self.layout](self.table)

    @cached_property
    def positive(self):
        """Two assays of the same samples."""
        true = 100 * np.exp(0.3 * self.arrays["x"])
        return true, true * np.exp(0.03 * self.arrays["y"])

    def labels(self, count):
        return np.random.default_rng(10).permutation(self.rows) % count

    def pair(self):
        """covary's arguments for a function of two variables."""
        return ("x0", "y", self.frame) if self.layout in FRAMES else (self.arrays["x"], self.arrays["y"])

    def design(self, response):
        """covary's arguments for a regression."""
        if self.layout in FRAMES:
            return f"{response} ~ {' + '.join(self.names)}", self.frame
        return self.arrays["X"], self.arrays[response]

    def matrix(self):
        return (self.frame, self.names) if self.layout in FRAMES else (self.arrays["X"],)

    def reader(self, first, second, ones=False, order="F"):
        """What gives a NumPy peer two arrays. Leaving a frame and dropping rows are timed, as they are for covary;
        any other layout is first made the best one."""
        finish = with_ones if ones else partial(np.asarray, order=order)
        if self.layout in FRAMES:
            frame = self.frame
            names = self.names
            if first == "x":
                return lambda: (frame["x0"].to_numpy(), frame[second].to_numpy())
            stack = lambda: np.array([*[np.ones(self.rows)] * ones, *(frame[name].to_numpy() for name in names)]).T  # noqa: E731
            return lambda: (stack(), frame[second].to_numpy())
        a = finish(self.arrays[first])
        b = np.ascontiguousarray(self.arrays[second])
        if self.layout == "5% missing":
            return lambda: (a.T.compress(kept := ~np.isnan(b), axis=-1).T, b[kept])
        return lambda: (a, b)

    def in_polars(self):
        X, x, y, event = self.arrays.values()
        columns = {name: np.ascontiguousarray(X[:, j]) for j, name in enumerate(self.names)}
        return pl.DataFrame(columns | {"x": x.copy(), "y": y.copy(), "event": event.copy()}, nan_to_null=True)


@lru_cache(maxsize=2)
def shared(sample):
    """The one object that holds this sample's values while its jobs run."""
    return Sample(sample.rows, sample.columns, sample.kind, sample.layout)
