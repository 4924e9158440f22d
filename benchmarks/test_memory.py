"""Peak resident memory beyond the data, each in a fresh process. Linux only, as it resets the peak."""

import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import covary as cv
from samples import assays, binary, csv_file, linear, parquet_file

pytestmark = [pytest.mark.memory, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]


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


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.quick] * ("float64" in name)) for name in JOBS])
def test_memory(memory, name):
    make_data, call, limit = JOBS[name]
    memory[name] = in_fresh_process(peak_beyond_data, make_data, call)
    assert memory[name] < limit


def peak_of_fit(path):
    rows = cv.ols("y ~ .", path).n
    return rows, resident_megabytes("VmHWM")


def peak_of_generated(rows):
    """The batches come from a pool of a few, so that making them takes no time. Each gets its own offset in y."""
    X, y = linear(10**6, 3)
    batches = ({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y + k % 2} for k in range(rows // 10**6))
    start = time.perf_counter()
    fit = cv.ols("y ~ a + b + c", batches)
    assert fit.coef[1:] == pytest.approx(cv.ols(X, y).coef[1:], rel=1e-10)
    return fit.n, resident_megabytes("VmHWM"), time.perf_counter() - start


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def test_parquet_in_flat_memory(memory, tmp_path):
    """The larger table is ten links to the file of the smaller, which spares 8 GB of disk."""
    path = parquet_file(10**7, tmp_path)
    for k in range(1, 10):
        path.with_stem(f"copy-{k}").hardlink_to(path)
    few, small = in_fresh_process(peak_of_fit, path)
    many, large = in_fresh_process(peak_of_fit, str(tmp_path / "*.parquet"))
    memory["whole process: ols from Parquet, 1e7 x 11"] = small
    memory["whole process: the same, 1e8 x 11"] = large
    assert (few, many) == (10**7, 10**8)
    assert large < min(400, 1.15 * small)


def test_csv_in_flat_memory(memory, tmp_path):
    """The larger file is the rows of the smaller, ten times over."""
    path = csv_file(3 * 10**6, tmp_path)
    few, small = in_fresh_process(peak_of_fit, path)
    rows = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        file.writelines([rows] * 9)
    many, large = in_fresh_process(peak_of_fit, path)
    path.unlink()
    memory["whole process: ols from CSV, 3e6 x 6"] = small
    memory["whole process: the same, 3e7 x 6"] = large
    assert (few, many) == (3 * 10**6, 3 * 10**7)
    assert large < min(400, 1.15 * small)


def test_a_billion_rows_in_one_pass(memory):
    rows, megabytes, seconds = in_fresh_process(peak_of_generated, 10**9)
    memory[f"whole process: ols on 1e9 x 3 generated rows, in one pass of {seconds:.1f} s"] = megabytes
    assert rows == 10**9
    assert megabytes < 400
