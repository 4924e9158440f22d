"""A job builds its data, and gives every contestant the layout it likes best.

Each contestant returns the same few numbers, so that the answers can be compared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import polars as pl
import pytest


@dataclass(frozen=True)
class Job:
    name: str
    goal: float  # the multiple of the fastest peer's speed
    make_data: Callable
    contestants: dict  # name -> function(data) that returns the call to time
    tolerance: float = 1e-7
    judge: str = ""  # if named, the only peer that must agree; the errors of the others are reported


def optional(module):
    try:
        return import_module(module)
    except ImportError:
        pytest.skip(f"{module} is not installed")


def on_pair(function):
    return lambda data: partial(function, *data)


def in_polars(*expressions):
    def prepare(data):
        frame = pl.DataFrame({"x": data[0], "y": data[1]})
        return lambda: frame.select(*expressions).row(0)

    return prepare


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])
