"""Long runs: memory stays flat, and counts pass 32 bits."""

import gc
import pickle
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

import covary as cv
from oracles import close
from workload import CALLS, in_new_process, megabytes, sample

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]


def growth(work, rounds):
    """Resident megabytes and Python objects gained, once a tenth as many rounds have filled every cache."""
    sizes = []
    for count in (rounds // 10, rounds):
        for number in range(count):
            work(number)
        gc.collect()
        sizes.append(np.array([megabytes("VmRSS"), sys.getallocatedblocks()]))
    gained = sizes[1] - sizes[0]
    print(f"{rounds:,} rounds: {gained[0]:.2f} MB, {gained[1]:.0f} objects")
    return gained


def fit_a_million_times():
    data = sample(60)

    def five_fits(_):
        X, x, y = data.X.copy(), data.x.copy(), data.y.copy()  # new each time, so that a kept reference shows
        return cv.ols(X, y).coef, cv.correlate(x, y), cv.line(x, y), cv.logit(x, data.ill), cv.ols(x, y).residuals

    assert (growth(five_fits, 200_000) < [2, 1000]).all()  # the smallest leak, in one of the five, is 6 MB


def repeat_every_call():
    def every_call(number):
        data = sample(60)
        for call in CALLS.values():
            call(data)
        assert repr(pickle.loads(pickle.dumps(cv.ols("y ~ x + g", pa.table(data.table)))))
        with suppress(cv.DataError):
            cv.ols("y ~ log(-x)", data.table)

    assert (growth(every_call, 1000) < [4, 900]).all()


@pytest.mark.parametrize("soak", [fit_a_million_times, repeat_every_call])
def test_memory_stays_flat(soak):
    print(in_new_process(soak))


def test_more_rows_than_32_bits_can_count():
    data, batches = sample(2**20), 2**12 + 1
    moments, squares = cv.Moments(), cv.LeastSquares()
    for _ in range(batches):
        moments.update(data.x, data.y)
        squares.update(data.x, data.y)
    once, rows = cv.ols(data.x, data.y), batches * 2**20
    fit, r = cv.LeastSquares.from_bytes(squares.to_bytes()).result(), pickle.loads(pickle.dumps(moments)).correlation()
    assert (fit.n, fit.df_residual, r.n, r.df) == (rows, rows - 2, rows, rows - 2)
    assert fit.predict([8, 12]) == close(once.predict([8, 12]))  # the intercept itself is a difference near 0
    assert fit.std_error == close(once.std_error * np.sqrt(once.df_residual / (rows - 2)))
    assert r.estimate**2 == close(once.r_squared)
