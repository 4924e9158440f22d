import tracemalloc

import numpy as np
import pytest
from scipy import optimize, stats

import covary as cv
from oracles import close


def scores(method, x, y, slope):
    return y - slope * x, y + slope * x if method == "sma" else x + slope * y


@pytest.mark.parametrize("method", ["sma", "ma"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_comparison_follows_its_definitions(penguins, method, sign):
    data = penguins.assign(x=penguins.bill_depth_mm, y=sign * penguins.bill_length_mm)
    result = cv.compare_lines("x", "y", "species", data=data, method=method, level=0.9)
    groups = [(rows.x.to_numpy(), rows.y.to_numpy()) for _, rows in data.dropna(subset="x").groupby("species")]
    n, b = np.array([len(x) for x, _ in groups]), result["common_slope"].estimate

    def deviance(slope, weights):
        return -weights @ [np.log(1 - np.corrcoef(*scores(method, x, y, slope))[0, 1] ** 2) for x, y in groups]

    assert b == close(optimize.minimize_scalar(deviance, (0.9 * b, b), args=(n,)).x, 1e-6)
    assert result.slope_test.statistic == close(deviance(b, n - 2.5))
    for limit in (result["common_slope"].conf_low, result["common_slope"].conf_high):
        assert deviance(limit, n - 2.5) - result.slope_test.statistic == close(stats.chi2.ppf(0.9, 1))
    means, variances = (np.array([f(scores(method, x, y, b), axis=1) for x, y in groups]) for f in (np.mean, np.var))
    spread = variances[:, 0] / variances[:, 1] + variances[:, 1] / variances[:, 0]
    slope_variance = (
        4 * b**2 / ((n - 2) @ (spread + 2)) if method == "sma" else (1 + b**2) ** 2 / ((n - 2) @ (spread - 2))
    )
    contrasts = np.diff(np.eye(3), axis=0)
    for k, test in enumerate([result.elevation_test, result.shift_test]):
        levers = np.array([group[k * (method == "ma")].mean() for group in groups])
        cov = contrasts @ (np.diag(variances[:, k] / (n - 2)) + slope_variance * np.outer(levers, levers)) @ contrasts.T
        assert test.statistic == close(contrasts @ means[:, k] @ np.linalg.solve(cov, contrasts @ means[:, k]))
    assert list(result.elevations.values()) == close(means[:, 0])
    assert (result.n, result.n_dropped, result.groups["Gentoo"].slope) == close(
        (342, 2, cv.line(*groups[2], method=method).slope)
    )


def test_pairs_are_compared_alone_and_adjusted(penguins):
    def compare(data):
        return cv.compare_lines("flipper_length_mm", "body_mass_g", "species", data, log=True)

    table = compare(penguins).pairwise().set_index(["test", "first", "second"])
    want = compare(penguins[penguins.species != "Chinstrap"]).elevation_test.p_value
    assert table.p_unadjusted["elevation", "Adelie", "Gentoo"] == close(want)
    assert table.p_value["slope"].min() == close(3 * table.p_unadjusted["slope"].min())


def test_different_slopes_void_the_other_tests(rng):
    x, group = rng.normal(size=200), np.arange(200) % 2
    result = cv.compare_lines(x, x * (1 + group) + rng.normal(0, 0.3, 200), group)
    assert "lose their meaning" in " ".join(str(result).split())
    assert result.groups[1] is result.groups["1"]


@pytest.mark.parametrize(
    ("x", "group", "message"),
    [
        ([1, 2, 3, 4, 5, 7], "aaaabb", "group `b` of `group`: .* at least 3"),
        ([1, 2, 3, 4, 4, 4], "aaabbb", "group `b` of `group`: .*constant"),
        ([1, 2, 3, 4, 5, 7], "aaaaaa", "1 group"),
        ([1, 2, 3, 4, 0, 7], "aaabbb", "row 4 "),
    ],
)
def test_errors(x, group, message):
    with pytest.raises(cv.DataError, match=message):
        cv.compare_lines(x, [1, 3, 4, 3, 5, 9], list(group), log=True)


@pytest.mark.parametrize("method", ["sma", "ma"])
def test_long_integers_keep_their_digits(rng, method):
    group = np.arange(90) % 3
    x = rng.integers(0, 300, 90) + 20 * group
    y = 2 * x + rng.integers(0, 90, 90) + 10 * group
    far, near = (cv.compare_lines(start + x, start + y, group, method=method) for start in (2**60, 0))
    for name in ("slope_test", "elevation_test", "shift_test"):
        assert getattr(far, name).statistic == close(getattr(near, name).statistic, 1e-6)


@pytest.mark.parametrize("method", ["sma", "ma"])
def test_many_groups_find_the_best_slope_in_little_memory(rng, method):
    x = rng.normal(size=(1500, 4))
    y = x + rng.normal(0, 0.3, x.shape)
    result = cv.compare_lines(x.ravel(), y.ravel(), np.repeat(np.arange(1500), 4), method=method)
    tracemalloc.start()
    try:
        best = result["common_slope"].estimate
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1500**2 * 8

    def deviance(slope):
        a, b = (own - own.mean(axis=1, keepdims=True) for own in scores(method, x, y, slope))
        return -np.log(1 - np.sum(a * b, axis=1) ** 2 / np.sum(a * a, axis=1) / np.sum(b * b, axis=1)).sum()

    assert deviance(best) <= min(deviance(line.slope) for line in result.groups.values() if 0.5 < line.slope < 2) + 1e-9


def test_a_groups_line_is_that_of_its_rows_alone(rng):
    x, group = 2**60 + rng.integers(0, 100, 40), np.array(["a", "b", "empty", None] * 10)
    y = np.where(group == "empty", np.nan, x - 2**60 + rng.normal(size=40))
    y[0] = np.nan
    result, alone = cv.compare_lines(x, y, group), cv.line(x[::4], y[::4])
    assert (list(result.groups), result.n, result.n_dropped) == (["a", "b"], 19, 21)
    assert (result.groups["a"].slope, result.groups["a"].n_dropped) == close((alone.slope, 1))
