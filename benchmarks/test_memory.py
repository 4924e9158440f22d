"""Peak resident memory beyond the data, each in a fresh process. Linux only, as it resets the peak."""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import covary as cv
from samples import assays, binary, linear


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1000


def peak_beyond_data(make_data, call):
    data = make_data()
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    call(*data)
    return resident_megabytes("VmHWM") - before


def as_type(make_data, dtype):
    return [values.astype(dtype) for values in make_data(6 * 10**6, 10)]


JOBS = {
    f"{fit.__name__}, 6e6 x 10, {dtype}": (partial(as_type, make_data, dtype), fit, 30)
    for fit, make_data in [(cv.ols, linear), (cv.logit, binary)]
    for dtype in ("float64", "float32")
}


def diagnose(method, X, y):
    return getattr(cv.ols(X, y), method)()


def warmed_up(method, rows):
    diagnose(method, *linear(100, 10))  # imports are not the job's memory
    return linear(rows, 10)


JOBS |= {
    f"{method}(), {millions}e6 x 10": (
        partial(warmed_up, method, millions * 10**6),
        partial(diagnose, method),
        160 * millions,
    )
    for method in ("influence", "check")
    for millions in (1, 4)
}
JOBS["Passing-Bablok, 2e5, rounded"] = partial(assays, 200_000, 1), partial(cv.line, method="passing_bablok"), 200


def resample(X, y):
    cv.ols(X, y).bootstrap(2000, seed=1)


JOBS["OLS bootstrap, 1e5 x 10, 2,000 draws"] = partial(linear, 10**5, 10), resample, 50


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("name", JOBS)
def test_memory(memory, name):
    make_data, call, limit = JOBS[name]
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        memory[name] = process.submit(peak_beyond_data, make_data, call).result()
    assert memory[name] < limit
