"""Other people's threads, forks and thread limits. ThreadSanitizer runs this file too."""

import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import covary as cv
from oracles import close
from workload import CALLS, bits, in_new_process, sample

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs affinity and fork")


@pytest.fixture(scope="module")
def data():
    return sample(70_000)


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    cv.set_threads(None)


def threads():
    return cv.build_info()["threads"]


def at_once(work, count=4):
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize("name", CALLS)
def test_calls_at_once_give_the_bits_of_one_thread(name, data):
    cv.set_threads(1)
    alone = bits(name, data)
    cv.set_threads(3)
    assert at_once(lambda _: bits(name, data), 2) == [alone] * 2


def test_threads_may_share_a_result(data):
    shared, own = (cv.ols("y ~ x * g", data.table) for _ in range(2))

    def read(fit):
        return fit.to_dict(), fit.residuals.tobytes(), fit.predict(data.table).tobytes(), repr(fit.check())

    assert at_once(lambda _: read(shared)) == [read(own)] * 4


def test_threads_may_update_merge_and_save_one_accumulator(data):
    squares, moments = cv.LeastSquares(), cv.Moments()

    def feed(_):
        for rows in (100, 6000, 70_000):
            for total in (squares, moments):
                total.update(data.x[:rows], data.y[:rows]).merge(type(total)()).to_bytes()

    at_once(feed)
    rows = np.r_[:100, :6000, :70_000]
    once = cv.ols(data.x[rows], data.y[rows])
    assert squares.n == moments.n == 4 * once.n
    assert [squares.result().coef[1], moments.line("ols").slope] == close([once.coef[1]] * 2)


@pytest.mark.whole_process
def test_calls_go_on_when_no_python_thread_can_start(data, monkeypatch, tmp_path):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    def answers():
        return bits("ols by", data), cv.ols("y ~ x", tmp_path / "data.csv").to_dict()

    (tmp_path / "data.csv").write_text("x,y\n1,2\n2,5\n3,6\n")
    cv.set_threads(2)
    expected = answers()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert answers() == expected


def race_to_load_the_modules():
    small, names = sample(200), list(CALLS)
    answers = at_once(lambda k: {name: bits(name, small) for name in names[3 * k :] + names[: 3 * k]}, 8)
    assert answers == [{name: bits(name, small) for name in names}] * 8


@pytest.mark.whole_process
def test_the_first_calls_may_come_from_many_threads():
    in_new_process(race_to_load_the_modules)


def fork_during_a_fit():
    cv.set_threads(3)
    large, names = sample(70_000), ["ols", "formula", "spearman", "logit", "bootstrap"]
    expected, is_done = [bits(name, large) for name in names], threading.Event()

    def keep_fitting():
        while not is_done.is_set():
            cv.ols(large.X, large.y)

    def child():
        assert [bits(name, large) for name in names] == expected

    threading.Thread(target=keep_fitting, daemon=True).start()
    for _ in range(4):
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(300)
        assert process.exitcode == 0
    is_done.set()


@on_linux
@pytest.mark.whole_process
def test_a_process_forked_during_a_threaded_fit_can_fit():
    in_new_process(fork_during_a_fit)


def exit_during_a_fit():
    large, has_fitted, is_reading = sample(70_000), threading.Event(), threading.Event()

    def keep_fitting():
        while cv.ols(large.X, large.y).n:
            has_fitted.set()

    def slow_batches():
        while True:
            yield large.table
            is_reading.set()
            time.sleep(1e-3)

    threading.Thread(target=cv.correlate, args=("x", "y", slow_batches()), daemon=True).start()
    is_reading.wait()
    for _ in range(3):
        threading.Thread(target=keep_fitting, daemon=True).start()
    has_fitted.wait()


@pytest.mark.whole_process
def test_python_may_exit_while_daemon_threads_fit():
    for _ in range(3):
        in_new_process(exit_during_a_fit)


@pytest.mark.parametrize("name", ["pearson", "spearman", "kendall", "matrix", "ols", "logit", "passing-bablok"])
def test_long_calls_release_the_gil(name, data):
    """With switching off, the watcher can run only while the GIL is given up. It notes which C function did so."""
    module, seen, is_done = None, set(), False

    def track(frame, event, function):
        nonlocal module
        module = getattr(function, "__module__", None) if event == "c_call" else None

    def watch():
        while not is_done:
            seen.add(module)
            time.sleep(1e-4)

    interval, watcher, deadline = sys.getswitchinterval(), threading.Thread(target=watch), time.monotonic() + 60
    sys.setswitchinterval(1000)
    watcher.start()
    try:
        sys.setprofile(track)
        while "covary._core" not in seen and time.monotonic() < deadline:
            CALLS[name](data)
    finally:
        sys.setprofile(None)
        is_done = True
        sys.setswitchinterval(interval)
        watcher.join()
    assert "covary._core" in seen


def limit_before_any_fit():
    with threadpool_limits(7):
        assert threads() == 7


@pytest.mark.whole_process
def test_threadpoolctl_reaches_covary_before_its_first_use():
    in_new_process(limit_before_any_fit)


def test_threadpoolctl_sets_and_restores_the_count():
    cv.set_threads(5)
    (info,) = [library for library in threadpool_info() if library["user_api"] == "covary"]
    assert (info["num_threads"], info["version"]) == (5, cv.__version__)
    with threadpool_limits(1, user_api="covary"):
        assert threads() == 1
    assert threads() == 5


@on_linux
def test_the_default_follows_affinity_even_after_a_limit_has_ended():
    allowed, default = os.sched_getaffinity(0), threads()
    with threadpool_limits(default + 1, user_api="covary"):
        pass
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert threads() == default
