"""Under a cap on address space, a model past a limit is refused and any other answers or raises MemoryError."""

import sys
from contextlib import contextmanager
from threading import Thread
from unittest import mock

import numpy as np
import pytest

import covary as cv
from workload import CALLS, bits, in_new_process, megabytes, sample

resource = pytest.importorskip("resource")
pytestmark = [pytest.mark.whole_process, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]


@contextmanager
def room_for(spare_megabytes):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (int((megabytes("VmSize") + spare_megabytes) * 2**20), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def refuse_what_is_past_a_limit():
    rng, rows = np.random.default_rng(1), 100_000
    names = [f"a{k}" for k in range(40)]
    x = rng.normal(size=rows)
    table = dict.fromkeys(["x", *names], x) | {"y": -x, "id": np.arange(rows).astype(str), "g": (x > 0).astype(str)}
    table |= {f"g{k}": table["g"] for k in range(40)}
    wide = np.broadcast_to(1.0, (3, 10**8))
    formulas = {
        "y ~ " + "*".join(names): "more than 20,000 terms",
        f"y ~ ({'+'.join(names)})^40": "more than 20,000 terms",
        "y ~ " + ":".join(f"g{k}" for k in range(40)): "at most 8 categorical",
        "y ~ " + ":".join(f"poly({name}, 20)" for name in names): "limit is 5,000",
        "y ~ " + "/".join(f"({'+'.join(names)})" for _ in range(40)): "more than 100 variables",
        "y ~ " + "+".join(f"a{k}" for k in range(19_000)): "19,000 variables",
        "y ~ " + "+".join("." * 50_000): "over 20,000 columns",
        "y ~ id * x": "`id` alone has 100,000 levels",
        "y ~ id:C(x)": "limit is 5,000",
        "y ~ " + "(" * 50_000 + "x" + ")" * 50_000: "nested brackets",
        "y ~ " + "log(" * 30_000 + "x" + ")" * 30_000: "limit is 10,000",
        "y ~ " + "log(" * 1500 + "x" + ")" * 1500: "Cannot use",
        "y ~ " + "x + " * 10**6 + "x": "limit is 200,000",
        "y ~ poly(x, 1000000000)": "from 1 to 20",
    }
    cv.ols("y ~ x * g", table)  # imports are not what is capped
    with room_for(100):
        for formula, message in formulas.items():
            with pytest.raises(cv.DataError, match=message):
                cv.ols(formula, table)
        for call in (
            lambda: cv.ols(wide, x[:3]),
            lambda: cv.logit(wide, x[:3] > 0),
            lambda: cv.correlation_matrix(wide),
        ):
            with pytest.raises(cv.DataError, match="limit"):
                call()


def test_refusals_come_before_any_large_allocation():
    in_new_process(refuse_what_is_past_a_limit)


def refuse_too_many_ranks():
    x = np.zeros(2**31, np.int8)  # never written, so it takes no memory
    x[0] = 1
    cv.correlate(x[:9], x[:9])
    with room_for(100):
        for method in ("spearman", "kendall"):
            with pytest.raises(cv.DataError, match="Ranks are limited"):
                cv.correlate(x, x, method=method)


@pytest.mark.slow
def test_too_many_rows_to_rank():
    in_new_process(refuse_too_many_ranks)


def run_out_of_memory(rows, step):
    """Raises the cap in steps until the call fits, so that it fails at one allocation after another."""
    data, failures = sample(rows), 0
    for name in CALLS:
        cv.set_threads(2)
        with mock.patch.object(Thread, "start", autospec=True, side_effect=Thread.start) as start:
            expected, spare = bits(name, data), 0.25
        # Python itself can hang if memory runs out as one of its threads starts, so such calls get just one.
        cv.set_threads(1 if start.called else 2)
        while True:
            try:
                with room_for(spare):
                    answer = bits(name, data)
                break
            except MemoryError:
                spare, failures = spare * step, failures + 1
        assert answer == expected, name
    assert failures > len(CALLS)


# glibc must return what is freed, or the cap would not bind. OpenBLAS ends the process if it cannot start a thread.
TIGHT = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}


def test_running_out_is_a_memory_error():
    in_new_process(run_out_of_memory, 70_000, 1.6, **TIGHT)
