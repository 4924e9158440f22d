"""What covary costs its host: the time to import it, and the longest that Ctrl-C can go unanswered."""

import signal
import statistics
import subprocess
import sys
import time

import numpy as np
import pytest

import covary as cv
from samples import binary, linear

pytestmark = pytest.mark.embedding


def test_import_time(capsys):
    code = "import numpy, time; start = time.perf_counter(); import covary; print(time.perf_counter() - start)"
    seconds = statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9))
    with capsys.disabled():
        print(f"\nimport covary, after NumPy: {1000 * seconds:.0f} ms")
    assert seconds < 0.03


def longest_deaf_spell(call):
    """A timer's signal is always pending, so its handler runs whenever Ctrl-C's could."""
    times = [time.perf_counter()]
    previous = signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    times.append(time.perf_counter())
    return np.diff(times).max(), times[-1] - times[0]


LONG_CALLS = {
    "Spearman, 5e7": (linear, 5 * 10**7, 1, lambda X, y: cv.correlate(X[:, 0], y, method="spearman")),
    "Kendall, 2e7": (linear, 2 * 10**7, 1, lambda X, y: cv.correlate(X[:, 0], y, method="kendall")),
    "Theil-Sen, 2e6": (linear, 2 * 10**6, 1, lambda X, y: cv.line(X[:, 0], y, method="theil_sen")),
    "robust SMA, 2e7": (linear, 2 * 10**7, 1, lambda X, y: cv.line(X[:, 0], y, robust=True)),
    "OLS with its covariance, 10,000 x 3,000": (linear, 10_000, 3000, lambda X, y: cv.ols(X, y).cov),
    "correlation matrix, 5,000 x 5,000": (linear, 5000, 5000, lambda X, _: cv.correlation_matrix(X)),
    "Firth logit, 2e5 x 10": (binary, 200_000, 10, lambda X, y: cv.logit(X, y, firth=True)),
    "bootstrap of OLS, 2e6 x 10": (linear, 2 * 10**6, 10, lambda X, y: cv.ols(X, y).bootstrap(100, seed=1)),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_is_heard(name, capsys):
    make, rows, columns, call = LONG_CALLS[name]
    data = make(rows, columns)
    longest, total = longest_deaf_spell(lambda: call(*data))
    with capsys.disabled():
        print(f"\n{name}: Ctrl-C waits at most {1000 * longest:.0f} ms, of {total:.1f} s")
    assert longest < 0.5
