import pickle
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import covary as cv
from oracles import close

SIX = {"x": [1, 2, 2, 4, 7, 9], "z": [3, 1, 4, 1, 5, 9], "y": [2, 1, 5, 5, 4, 8], "w": [1, 2, 1, 3, 1, 2]}


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
def test_small_correlations_count_every_ordering(method):
    every = np.array([cv.correlate(SIX["x"], y, method=method).estimate for y in permutations(SIX["y"])]).round(12)
    for alternative, counted in [
        ("two-sided", abs(every) >= every[0]),
        ("less", every <= every[0]),
        ("greater", every >= every[0]),
    ]:
        test = cv.correlate("x", "y", SIX, method=method).permutation_test(reps=720, alternative=alternative)
        assert (test.exact, test.p_value, test.monte_carlo_error) == (True, counted.mean(), 0)
        assert np.sort(test.draws) == close(np.sort(every), floor=1e-11)


@pytest.mark.parametrize(("term", "reduced"), [("x", "y ~ z"), ("z", "y ~ x"), (None, "y ~ 1")])
def test_regressions_shuffle_the_reduced_models_residuals(term, reduced):
    def statistic(y):
        fit = cv.ols("y ~ x + z", SIX | {"y": y}, weights="w")
        return fit[term].statistic if term else fit.f_statistic

    small, root = cv.ols(reduced, SIX, weights="w"), np.sqrt(SIX["w"])
    every = [statistic(small.fitted + np.array(order) / root) for order in permutations(small.residuals * root)]
    test = cv.ols("y ~ x + z", SIX, weights="w").permutation_test(term=term)
    assert test.statistic == close(every[0])
    assert np.sort(test.draws) == close(np.sort(every), 1e-8, 1e-10)


def test_the_same_hypothesis_gets_the_same_p_value(frame):
    def p(result, **options):
        return result.permutation_test(2000, seed=4, **options).p_value

    assert p(cv.correlate("w", "y", frame)) == p(cv.line("w", "y", frame)) == p(cv.ols("y ~ w", frame))
    assert p(cv.correlate("w", "y", frame, given="z")) == p(cv.ols("y ~ z + w", frame), term="w")
    assert p(cv.correlate("w", "y", frame, method="kendall")) == p(cv.line("w", "y", frame, method="theil_sen"))
    assert p(cv.correlate("w", "ill", frame, alternative="less")) == p(cv.logit("ill ~ w", frame), alternative="less")
    fit = cv.ols("y ~ g + z", frame)
    assert fit.permutation_test(99, term="g").statistic == close(fit.anova().statistic[0])


def test_a_table_of_counts_gives_fishers_exact_test():
    test = cv.logit([1, 1, 0, 0], [1, 0, 1, 0], weights=[8, 3, 4, 9]).permutation_test(
        50_000, seed=1, alternative="greater"
    )
    assert test.p_value == close(
        stats.fisher_exact([[8, 3], [4, 9]], "greater").pvalue, floor=3 * test.monte_carlo_error
    )


def test_a_sampled_p_value_is_never_zero(frame):
    test = cv.correlate("z", "y", frame).permutation_test(999)
    assert (test.exact, test.p_value, len(test.draws)) == (False, 0.001, 999)
    assert np.array_equal(cv.correlate("z", "y", frame).permutation_test(999, seed=test.seed).draws, test.draws)
    restored = pickle.loads(pickle.dumps(test))
    assert (restored.to_dict(), str(restored)) == (test.to_dict(), str(test))


@pytest.mark.parametrize("n", [9, 1021, 20_000])
def test_shuffles_are_uniform(n):
    draws = cv.correlate(range(n), range(n)).permutation_test(4000, seed=1).draws * np.sqrt(n - 1)
    assert (draws.mean(), draws.var()) == close((0, 1), floor=0.06)


def test_tests_hold_their_size_beside_a_correlated_real_term(rng):
    p_values = []
    for seed in range(1000):
        real, noise = rng.normal(size=(2, 25))
        data = {
            "real": real,
            "null": real + 0.5 * noise,
            "y": 3 * real + rng.exponential(size=25),
            "ill": np.arange(25) % 2,
        }
        p_values.append(
            [
                cv.ols("y ~ real + null", data).permutation_test(199, seed=seed, term="null").p_value,
                cv.correlate("null", "y", data, given="real")
                .permutation_test(199, seed=seed, alternative="greater")
                .p_value,
                cv.logit("ill ~ real + null", data).permutation_test(199, seed=seed).p_value,
            ]
        )
    assert np.mean(np.array(p_values) <= 0.05, axis=0) == close([0.05] * 3, floor=0.02)


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (lambda d: cv.ols("y ~ x", d, cluster="g"), {}, "exchangeable"),
        (lambda d: cv.ols("y ~ x", d, lags=1), {}, "exchangeable"),
        (lambda d: cv.logit("ill ~ x + z", d), {"term": "x"}, "not exchangeable"),
        (lambda d: cv.logit("ill ~ x", d, weights="x"), {}, "whole numbers"),
        (lambda d: cv.logit("ill ~ 0 + x", d), {}, "intercept"),
        (lambda d: cv.ols("y ~ x + z", d), {"alternative": "less"}, "no direction"),
        (lambda d: cv.ols("y ~ x", d), {"term": "Intercept"}, "not a predictor"),
        (lambda d: cv.ols("y ~ 1", d), {}, "no predictor"),
        (lambda d: cv.ols("y ~ x + I(-x)", d), {"term": "I(-x)"}, "aliased"),
        (lambda d: cv.line("x", "y", d), {"term": "intercept"}, "only term"),
    ],
)
def test_refusals(frame, fit, options, message):
    with pytest.raises(cv.DataError, match=message):
        fit(frame).permutation_test(**options)
