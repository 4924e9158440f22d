"""A job builds its data, and gives every contestant the layout it likes best.

Each contestant returns the same few numbers, so that the answers can be compared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import polars as pl


class AbsentPeerError(Exception):
    """A peer is not installed, so the job goes on without it."""


@dataclass(frozen=True)
class Job:
    name: str
    goal: float  # the multiple of the fastest peer's speed
    make_data: Callable
    contestants: dict  # name -> function(data) that returns the call to time
    tolerance: float = 1e-7
    judge: str = ""  # if named, the only peer that must agree; the errors of the others are reported
    work: tuple = (0, 0)  # the bytes that must move and the operations that must be done, where that sets a floor
    series: tuple = ()  # the feature and its rows, for jobs that show growth
    quick: bool = False  # whether `--quick` runs it


def optional(module):
    try:
        return import_module(module)
    except ImportError as error:
        raise AbsentPeerError from error


def on_pair(function):
    return lambda data: partial(function, *data)


def in_polars(*expressions):
    def prepare(data):
        frame = pl.DataFrame({"x": data[0], "y": data[1]})
        return lambda: frame.select(*expressions).row(0)

    return prepare


def with_ones(X):
    """In Fortran order, which BLAS and LAPACK like best."""
    return np.asfortranarray(np.vstack([np.ones(len(X), X.dtype), X.T]).T)


def least_squares_work(rows, columns):
    """One read of X and y, and half of their cross-products."""
    return 8 * rows * (columns + 1), rows * (columns + 1) * (columns + 2)
