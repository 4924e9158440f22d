import io
import os
import pickle
import signal
import sys
import threading

import numpy as np
import pytest
from scipy import stats

import covary as cv
from covary import _core
from covary.display import progress
from covary.inference.lines import NAMES
from oracles import close


def counts_of(seed, rows, reps):
    """Each row's count in each draw, read from the resampled means of its indicator."""
    design = _core.Design([("input", name, -1, -1, 0.0) for name in "xy"], [0], 1)
    means = [_core.bootstrap_moments(design, [[unit, unit]]).draw(seed, 0, reps)[:, 0] for unit in np.eye(rows)]
    return np.rint(np.array(means).T * rows).astype(int)


FITS = {
    **{
        method: lambda d, method=method: cv.correlate("w", "y", d, method=method)
        for method in ("pearson", "spearman", "kendall")
    },
    "partial": lambda d: cv.correlate("x", "y", d, given=["z", "h"]),
    "partial spearman": lambda d: cv.correlate("x", "y", d, given=["z", "w"], method="spearman"),
    **{method: lambda d, method=method: cv.line("x", "assay", d, method=method) for method in NAMES},
    "error ratio": lambda d: cv.line("x", "assay", d, method="deming", error_ratio=3, log=True),
    "robust": lambda d: cv.line("x", "assay", d, robust=True),
    "origin": lambda d: cv.line("x", "assay", d, intercept=False),
    "curve": lambda d: cv.exponential("x", "assay", d, base=2),
    "linear": lambda d: cv.ols("y ~ x * h + I(2 * x) + time", d, weights="w"),
    "no intercept": lambda d: cv.ols("y ~ 0 + h + x", d),
    "outlier": lambda d: cv.ols("y ~ wild", d),
    "logit": lambda d: cv.logit("ill ~ z", d.assign(w=d.w / 3), weights="w"),
    "firth": lambda d: cv.logit("ill ~ z + h", d, firth=True, interval="wald"),
    "methods": lambda d: cv.compare_methods("x", "assay", d, differences="percent"),
}


@pytest.mark.parametrize("name", FITS)
def test_a_draw_is_the_fit_of_its_rows(frame, name):
    data = frame.assign(
        assay=frame.x * 1.2 + 0.2 * frame.z + 1, time=1.7e9 + frame.index, wild=frame.z.mask(frame.index == 0, 1e9)
    )
    data = data.reindex([*range(5), -1, *range(5, 60)])  # a row to drop
    boot = FITS[name](data).bootstrap(reps=8, seed=3)
    assert boot.n_failed == 0
    for draw, counts in zip(boot.draws, counts_of(3, 60, 8), strict=True):
        assert np.ravel(draw) == close(
            FITS[name](data.loc[np.repeat(range(60), counts)]).tidy().estimate.to_numpy(), 1e-7
        )


@pytest.mark.parametrize(("rows", "columns"), [(30, 1), (50, 3), (300, 3), (300, 40), (300, 100)])
def test_draws_solved_side_by_side_are_those_fitted_alone(rng, rows, columns):
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    for draw, counts in zip(cv.ols(X, y).bootstrap(41, seed=3).draws, counts_of(3, rows, 41), strict=True):
        assert draw == close(cv.ols(X, y, weights=counts).coef, 1e-9, 1e-11)


def test_clusters_are_drawn_whole(frame):
    frame["site"] = frame.index // 9
    boot = cv.ols("y ~ x", frame, cluster="site").bootstrap(reps=5, seed=2)
    for draw, counts in zip(boot.draws, counts_of(2, 10, 5), strict=True):
        assert draw == close(cv.ols("y ~ x", frame, weights=counts[frame.site]).coef)
    assert "clusters" in str(boot)


def test_counted_individuals_are_drawn_one_by_one():
    fit = cv.logit([1, 1, 0, 0], [1, 0, 1, 0], weights=[300, 100, 200, 400], weight_kind="frequency")
    for method in ("percentile", "bca"):
        row = fit.bootstrap(reps=4000, seed=1, method=method)["x0"]
        assert (row.std_error, row.conf_low) == close((fit["x0"].std_error, fit["x0"].conf_low), 0.04)


def test_counts_are_multinomial():
    counts = counts_of(1, 7, 20_000)
    assert (counts.sum(axis=1) == 7).all()
    assert np.cov(counts.T) == close(np.eye(7) - 1 / 7, floor=0.03)


@pytest.mark.parametrize("n", [1500, 20_000, 2_200_000])
def test_large_samples_have_the_sandwichs_spread(rng, n):
    x = np.sort(rng.normal(size=n))
    y = x + rng.normal(size=n) * (1 + np.abs(x))
    fit, reps = cv.ols(x, y, se="HC0"), 60 if n > 10**6 else 2000
    assert fit.bootstrap(reps, seed=1)["x0"].std_error == close(fit["x0"].std_error, 2.5 / reps**0.5)


def test_intervals_match_scipys_on_the_same_draws(rng):
    x = rng.exponential(size=40)
    y = x + rng.exponential(size=40)
    for method in ("percentile", "bca"):
        boot = cv.correlate(x, y).bootstrap(reps=2000, seed=1, level=0.9, method=method)
        earlier = type("Earlier", (), {"bootstrap_distribution": boot.draws})
        statistic = lambda a, b: np.corrcoef(a, b)[0, 1]  # noqa: E731
        want = stats.bootstrap(
            (x, y), statistic, paired=True, n_resamples=0, bootstrap_result=earlier, confidence_level=0.9, method=method
        )
        assert (boot.conf_low, boot.conf_high, boot.std_error) == close(
            (*want.confidence_interval, want.standard_error)
        )


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_intervals_cover(rng, method):
    hits = []
    for seed in range(400):
        x, e = rng.normal(size=(2, 100))
        rows = (
            cv.correlate(x, 0.6 * x + 0.8 * e).bootstrap(800, seed=seed, level=0.9, method=method)["correlation"],
            cv.ols(x, 0.6 * x + e * np.abs(x)).bootstrap(800, seed=seed, level=0.9, method=method)["x0"],
        )
        hits.append([row.conf_low < 0.6 < row.conf_high for row in rows])
    assert np.mean(hits, axis=0) == close([0.9, 0.9], floor=0.05)


def test_failed_draws_are_counted_then_refused(frame):
    def boot(rare):
        return cv.ols("y ~ g", frame.assign(g=np.where(frame.index < rare, "rare", "usual"))).bootstrap(2000, seed=1)

    some = boot(3)
    assert some.n_failed == close(2000 * (1 - 3 / 90) ** 90, 0.25)
    assert (len(some.draws), "could not be fitted" in str(some)) == (2000 - some.n_failed, True)
    with pytest.raises(cv.DataError, match="too many"):
        boot(1)
    assert cv.correlate([0, 0, 1, 1, 0, 1], range(6)).bootstrap(2000, seed=1).n_failed == close(2000 / 32, 0.3)


def test_passing_bablok_gains_its_verdicts(rng):
    true = rng.uniform(40, 300, 60)
    comparison = cv.compare_methods(
        true + rng.normal(size=60), true + 6 + rng.normal(size=60), decision_levels=[70, 250], allowable_bias="5%"
    )
    table = comparison.bootstrap(500, seed=1).bias_at
    assert list(table.verdict) == ["not acceptable", "acceptable"]
    assert list(table.estimate) == list(comparison.bias_at.estimate)


def test_seeds_and_threads(frame):
    fit = cv.ols("y ~ x + z", frame)
    first = fit.bootstrap(5000)
    assert first.seed != fit.bootstrap(2).seed
    try:
        for threads in (1, 5):
            cv.set_threads(threads)
            assert np.array_equal(fit.bootstrap(5000, seed=first.seed).draws, first.draws)
    finally:
        cv.set_threads(None)
    restored = pickle.loads(pickle.dumps(first))
    assert (restored.to_dict(), str(restored)) == (first.to_dict(), str(first))


def test_ctrl_c_stops_a_run_between_turns(rng, monkeypatch):
    fit, reached = cv.ols(*rng.normal(size=(2, 200_000))), []
    monkeypatch.setattr(progress.Progress, "reach", lambda self, done: reached.append(done))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            fit.bootstrap(100_000)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert max(reached, default=0) < 100_000


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_in_a_terminal(frame, monkeypatch, is_terminal):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: is_terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    cv.correlate("x", "y", frame).bootstrap(5000)
    assert ("bootstrap" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize("options", [{"reps": 0}, {"reps": 1e4}, {"seed": -1}, {"method": "basic"}, {"level": 95}])
def test_bad_options(frame, options):
    with pytest.raises(cv.DataError, match=next(iter(options))):
        cv.correlate("x", "y", frame).bootstrap(**options)


def test_dependent_or_changed_rows_are_refused(rng):
    x, y = rng.normal(size=(2, 30))
    with pytest.raises(cv.DataError, match="HAC"):
        cv.ols(x, y, lags=1).bootstrap()
    fits = [cv.ols(x, y), cv.line(x, y), cv.correlate(x, y)]
    y[0] += 1
    for fit in fits:
        with pytest.raises(cv.DataError, match="changed"):
            fit.bootstrap()
