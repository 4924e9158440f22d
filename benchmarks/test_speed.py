"""The speed table, whose jobs have goals, and the sweep, where no job should lose."""

import pytest

import correlation_jobs
import large_jobs
import line_jobs
import regression_jobs
import resampling_jobs
import rolling_jobs
import sweep_jobs
from harness import measure

PARTS = {
    "speed": [correlation_jobs, regression_jobs, line_jobs, resampling_jobs, large_jobs, rolling_jobs],
    "sweep": [sweep_jobs],
}
BUDGETS = {"speed": 0.4, "sweep": 0.04}  # seconds of repeats for each contestant


@pytest.mark.parametrize(
    ("part", "job"),
    [
        pytest.param(part, job, id=job.name, marks=[getattr(pytest.mark, part), *[pytest.mark.quick] * job.quick])
        for part, modules in PARTS.items()
        for module in modules
        for job in module.JOBS
    ],
)
def test_job(findings, part, job):
    timing = measure(job, BUDGETS[part])
    getattr(findings, part).append(timing)
    judged = {name: error for name, error in timing.errors.items() if job.judge in ("", name)}
    assert all(error <= job.tolerance for error in judged.values()), judged
