"""Ctrl-C stops a call that would take minutes. benchmarks/test_embedding.py measures how soon."""

import signal
import sys
import time
from contextlib import contextmanager
from itertools import repeat

import numpy as np
import pytest

import covary as cv
from workload import bits, in_new_process, sample

pytestmark = [pytest.mark.whole_process, pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")]


@contextmanager
def ctrl_c():
    """Pressed once the process has worked for a moment, however busy the machine is."""
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, 0.15)
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        yield
    assert time.process_time() - start < 15  # so it was stopped, and did not just finish


def endless(columns=()):
    """A hundred billion rows that take no memory."""
    return np.broadcast_to(1.0, (10**11, *columns))


def interrupt_every_kind_of_call(threads):
    cv.set_threads(threads)
    data = sample(70_000)
    x, X, wide = endless(), endless([3]), np.random.default_rng(1).normal(size=(20_000, 400))
    expected = bits("formula", data)
    calls = {
        "pearson": lambda: cv.correlate(x, x),
        "line": lambda: cv.line(x, x),
        "ols": lambda: cv.ols(X, x),
        "formula": lambda: cv.ols("y ~ exp(x)", {"x": x, "y": x}),
        "logit": lambda: cv.logit(X, x),
        "matrix": lambda: cv.correlation_matrix(X),
        "kendall matrix": lambda: cv.correlation_matrix(wide, method="kendall"),
        "stream": lambda: cv.ols("y ~ x", repeat(data.table)),
        "bootstrap": lambda: cv.line(data.x, data.y, method="theil_sen").bootstrap(10**6),
        "permutation": lambda: cv.correlate(data.x, data.y).permutation_test(10**7),
    }
    for name, call in calls.items():
        print(name, time.process_time(), flush=True)
        with ctrl_c():
            call()
        assert bits("formula", data) == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_call_and_the_next_one_works(threads):
    in_new_process(interrupt_every_kind_of_call, threads)


def interrupt_updates():
    data = sample(100)
    squares, moments, by_formula = cv.LeastSquares(), cv.Moments(), cv.LeastSquares("y ~ x")
    updates = [
        (squares, (data.X, data.y), (endless([4]), endless())),
        (moments, (data.x, data.y), (endless(), endless())),
        (by_formula, (data.table,), ({"x": endless(), "y": endless()},)),
    ]
    for accumulator, rows, endless_rows in updates:
        accumulator.update(*rows)
        before = accumulator.to_bytes()
        with ctrl_c():
            accumulator.update(*endless_rows)
        assert accumulator.to_bytes() == before
        accumulator.update(*rows)
    assert squares.result().n == moments.correlation().n == by_formula.result().n == 200


def test_ctrl_c_leaves_an_accumulator_as_it_was():
    in_new_process(interrupt_updates)
