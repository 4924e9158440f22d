"""A job builds its data, and gives every contestant the layout it likes best.

Each contestant returns the same few numbers, so that the answers can be compared.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

import numpy as np
import polars as pl

SLOW = 0.4  # seconds: a call that takes longer, once warm, is timed just once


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
    make_warm_up: Callable | None = None  # a little data, on which imports and compilation can happen
    series: tuple = ()  # the feature and its rows, for jobs that show growth
    quick: bool = False  # whether `--quick` runs it


@dataclass
class Timing:
    job: Job
    seconds: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)  # how far each peer's answer is from covary's
    absent: list = field(default_factory=list)

    @property
    def peers(self):
        return sorted(self.errors, key=self.seconds.get)

    @property
    def ratio(self):
        return self.seconds[self.peers[0]] / self.seconds["covary"]


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def median_time(call, budget, slow=np.inf):
    """The answer, and the median of the calls that fit the budget. The first call counts only if it is slow."""
    answer, first = timed(call)
    times, end = [first] if first > slow else [], time.perf_counter() + budget
    while not times or (first <= slow and time.perf_counter() < end):
        times.append(timed(call)[1])
    return answer, statistics.median(times)


def wait_for_idle_threads():
    """BLAS and OpenMP threads spin for a while after a call, which would slow the next contestant."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def measure(job, budget):
    data, timing, answers = job.make_data(), Timing(job), {}
    for name, prepare in job.contestants.items():
        try:
            call = prepare(data)
            if job.make_warm_up and not name.startswith("R "):
                prepare(job.make_warm_up())()
        except AbsentPeerError:
            timing.absent.append(name)
            continue
        wait_for_idle_threads()
        slow = SLOW if job.make_warm_up else np.inf if name == "covary" else 4 * SLOW
        answers[name], timing.seconds[name] = median_time(call, budget, slow)
    ours = answers.pop("covary")
    for name, answer in answers.items():
        timing.errors[name] = np.max(np.abs(np.ravel(answer) - np.ravel(ours))) / np.max(np.abs(ours))
    return timing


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
