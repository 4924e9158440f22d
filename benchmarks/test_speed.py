"""The speed table, whose jobs have goals, and the sweep, where no job should lose.

Each contestant of a job is one test, and each job is one of pytest-benchmark's groups.
"""

import time

import numpy as np
import pytest

import correlation_jobs
import large_jobs
import line_jobs
import regression_jobs
import resampling_jobs
import rolling_jobs
import sweep_jobs
from jobs import AbsentPeerError
from r_session import clock_without_pipe
from report import Timing

PARTS = {
    "speed": [correlation_jobs, regression_jobs, line_jobs, resampling_jobs, large_jobs, rolling_jobs],
    "sweep": [sweep_jobs],
}
REPEATS = {"speed": {"max_time": 0.4, "min_rounds": 3}, "sweep": {"max_time": 0.04, "min_rounds": 1}}


def entries():
    for part, modules in PARTS.items():
        for job in (job for module in modules for job in module.JOBS):
            for contestant in job.contestants:
                timer = clock_without_pipe if contestant.startswith("R ") else time.perf_counter
                options = pytest.mark.benchmark(group=job.name, timer=timer, **REPEATS[part])
                marks = [getattr(pytest.mark, part), options]
                if job.quick:
                    marks.append(pytest.mark.quick)
                yield pytest.param(part, job, contestant, id=f"{job.name}: {contestant}", marks=marks)


class Contest:
    """The data and answers of one job at a time, since the data may be large."""

    job = None

    def enter(self, job):
        if job is not self.job:
            self.job = self.data = None  # frees the last job's data before the next is made
            self.answers = {}
            self.data = job.make_data()
            self.job = job

    def prepare(self, contestant):
        return self.job.contestants[contestant](self.data)

    def error_of(self, answer):
        """How far an answer is from covary's first, relative to the largest number in that."""
        if "covary" not in self.answers:  # its test was not selected
            self.answers["covary"] = self.prepare("covary")()
        ours = np.ravel(self.answers["covary"])
        return float(np.max(np.abs(np.ravel(answer) - ours)) / np.max(np.abs(ours)))


@pytest.fixture(scope="module")
def contest():
    return Contest()


def wait_for_idle_threads():
    """BLAS and OpenMP threads spin for a while after a call, which would slow the next contestant."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


@pytest.mark.parametrize(("part", "job", "contestant"), list(entries()))
def test_job(benchmark, findings, contest, part, job, contestant):
    """A peer must agree with covary, and covary's last answer with its first."""
    contest.enter(job)
    try:
        call = contest.prepare(contestant)
    except AbsentPeerError:
        findings.absent.add(contestant)
        pytest.skip(f"{contestant} is not installed")
    wait_for_idle_threads()
    # The warm-up comes before pytest-benchmark's calibration, so that compiling does not cut the number of rounds.
    contest.answers[contestant] = call()

    error = contest.error_of(benchmark(call))

    benchmark.extra_info["relative_error"] = error
    if benchmark.enabled:
        timing = getattr(findings, part).setdefault(job.name, Timing(job))
        timing.seconds[contestant] = benchmark.stats["median"]
        timing.errors[contestant] = error
    if not job.judge or contestant in ("covary", job.judge):
        assert error <= job.tolerance
