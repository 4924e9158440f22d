import time
from functools import lru_cache

import numpy as np
import pytest

import correlation_jobs
import large_jobs
import line_jobs
import regression_jobs
import resampling_jobs
import rolling_jobs

JOBS = [
    job
    for own in (correlation_jobs, regression_jobs, line_jobs, resampling_jobs, large_jobs, rolling_jobs)
    for job in own.JOBS
]


@lru_cache(maxsize=1)
def prepared(position):
    job = JOBS[position]
    data = job.make_data()
    return data, job.contestants["covary"](data)()


@pytest.mark.parametrize(
    ("position", "contestant"),
    [pytest.param(i, name, id=f"{job.name}-{name}") for i, job in enumerate(JOBS) for name in job.contestants],
)
@pytest.mark.benchmark(min_rounds=3, max_time=1.0)
def test_speed(benchmark, timings, position, contestant):
    job, (data, expected) = JOBS[position], prepared(position)
    call = job.contestants[contestant](data)
    time.sleep(0.5)  # the last contestant's threads may still be spinning
    answer = benchmark(call)
    error = np.max(np.abs(np.ravel(answer) - expected)) / np.max(np.abs(expected))
    timings.setdefault(job.name, (job, {}))[1][contestant] = benchmark.stats.stats.median, error
    if job.judge in ("", contestant):
        assert error <= job.tolerance
