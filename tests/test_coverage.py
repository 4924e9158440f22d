"""Every interval, on many samples from the model that it assumes, must hold the true value about 95% of the time."""

import math

import numpy as np
import pytest
from scipy import special

import covary as cv

pytestmark = pytest.mark.slow

LEVEL = 0.95
SLACK = 0.02  # what an approximate interval may lose, beyond the simulation's own error
MANY = 4000  # samples, where `by=` fits them in one call
FEW = 600
SPREAD = 3  # of x
CENTRES = {"positive": 15, "centred": 0, "partly negative": 3, "negative": -15}
each_centre = pytest.mark.parametrize("centre", CENTRES.values(), ids=CENTRES)
each_sign = pytest.mark.parametrize("sign", [1, -1], ids=["rising", "falling"])


def allowance(samples):
    return SLACK + 3 * math.sqrt(LEVEL * (1 - LEVEL) / samples)


def assert_covers(low, high, truth):
    """The limits have a row per sample and a column per true value."""
    truth = np.atleast_1d(truth)
    low, high = (np.reshape(limits, (-1, len(truth))) for limits in (low, high))
    coverage = np.mean((low <= truth) & (truth <= high), axis=0)
    assert coverage == pytest.approx(np.full(len(truth), LEVEL), abs=allowance(len(low)))


def assert_table_covers(table, truth):
    assert_covers(table["conf_low"], table["conf_high"], truth)


def assert_results_cover(results, truths):
    rows = [result[term] for result in results for term in truths]
    assert_covers([row.conf_low for row in rows], [row.conf_high for row in rows], list(truths.values()))


def assert_frames_cover(frames, truth):
    frames = list(frames)
    assert_covers([own["conf_low"] for own in frames], [own["conf_high"] for own in frames], truth)


def stacked(**columns):
    """From arrays with a row per sample to one table, whose key is `sample`."""
    samples, n = next(iter(columns.values())).shape
    return {name: values.ravel() for name, values in columns.items()} | {"sample": np.repeat(np.arange(samples), n)}


# Correlations

FROM_PEARSON = {
    "pearson": lambda r: r,
    "spearman": lambda r: 6 / math.pi * math.asin(r / 2),
    "kendall": lambda r: 2 / math.pi * math.asin(r),
}


def correlated(rng, r, shape):
    x, other = rng.normal(size=(2, *shape))
    return x, r * x + math.sqrt(1 - r * r) * other


@pytest.mark.parametrize("method", FROM_PEARSON)
@pytest.mark.parametrize("n", [15, 80])
@pytest.mark.parametrize(("r", "centre"), [(0, 0), (0.5, 15), (-0.85, -15)])
@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_correlation(rng, method, n, r, centre, alternative):
    x, y = correlated(rng, r, (MANY, n))
    fits = cv.correlate("x", "y", stacked(x=x + centre, y=y), method=method, alternative=alternative, by="sample")
    assert_table_covers(fits.tidy(), FROM_PEARSON[method](r))


@pytest.mark.parametrize("method", ["spearman", "kendall"])
@pytest.mark.parametrize(("r", "n"), [(0.9, 6), (-0.95, 8)])
def test_ranks_that_often_agree_perfectly(rng, method, r, n):
    """So few rows give so few values that the interval may cover more often than its level."""
    x, y = correlated(rng, r, (MANY, n))
    table, truth = cv.correlate("x", "y", stacked(x=x, y=y), method=method, by="sample").tidy(), FROM_PEARSON[method](r)
    assert np.mean((table["conf_low"] <= truth) & (truth <= table["conf_high"])) > LEVEL - allowance(MANY)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize(("r", "centre"), [(0, 0), (0.5, 15), (-0.7, -15)])
def test_partial_correlation(rng, method, r, centre):
    x, y = correlated(rng, r, (MANY, 40))
    z = rng.normal(size=x.shape)
    data = stacked(x=x + z + centre, y=y + z, z=z)
    xy, xz = FROM_PEARSON[method]((r + 1) / 2), FROM_PEARSON[method](math.sqrt(0.5))
    fits = cv.correlate("x", "y", data, given="z", method=method, by="sample")
    assert_table_covers(fits.tidy(), (xy - xz**2) / (1 - xz**2))


@pytest.mark.parametrize("method", FROM_PEARSON)
def test_correlation_matrix(rng, method):
    samples = rng.normal(size=(FEW, 40, 1)) * [1, 1, -1] + rng.normal([15, 0, -15], size=(FEW, 40, 3))
    r = FROM_PEARSON[method](0.5)
    matrices = (cv.correlation_matrix(sample, method=method) for sample in samples)
    assert_results_cover(matrices, {"x0:x1": r, "x0:x2": -r, "x1:x2": -r})


# Lines

INTERCEPT = 2
LINES = {
    **{method: {"method": method} for method in ("ols", "sma", "ma", "ranged_ma", "deming")},
    **{method: {"method": method} for method in ("passing_bablok", "theil_sen")},
    "robust sma": {"method": "sma", "robust": True},
    "robust ma": {"method": "ma", "robust": True},
}


def readings(rng, method, centre, slope, shape):
    """Points about a line, with errors in the ratio that the method assumes."""
    true = rng.normal(centre, SPREAD, shape)
    x_error = 0 if method in ("ols", "theil_sen") else 1
    y_error = 1 if method in ("ma", "deming") else abs(slope)
    return true + rng.normal(0, x_error, shape), INTERCEPT + slope * true + rng.normal(0, y_error, shape)


def proportional_readings(rng, slope, shape):
    true = np.exp(rng.uniform(2, 5, shape))
    return true * rng.normal(1, 0.04, shape), (INTERCEPT + slope * true) * rng.normal(1, 0.04, shape)


@pytest.mark.parametrize("options", LINES.values(), ids=LINES)
@pytest.mark.parametrize("n", [20, 80])
@each_centre
@each_sign
def test_line(rng, options, n, centre, sign):
    x, y = readings(rng, options["method"], centre, 1.5 * sign, (MANY, n))
    assert_table_covers(cv.line("x", "y", stacked(x=x, y=y), by="sample", **options).tidy(), [INTERCEPT, 1.5 * sign])


@pytest.mark.parametrize("method", ["ols", "sma", "ma"])
@each_centre
def test_line_through_the_origin(rng, method, centre):
    x, y = readings(rng, method, centre, -1.5, (MANY, 20))
    fits = cv.line("x", "y", stacked(x=x, y=y - INTERCEPT), method=method, intercept=False, by="sample")
    assert_table_covers(fits.tidy(), -1.5)


def test_line_with_errors_in_proportion(rng):
    x, y = proportional_readings(rng, 1.2, (MANY // 2, 40))
    fits = cv.line("x", "y", stacked(x=x, y=y), method="weighted_deming", by="sample")
    assert_table_covers(fits.tidy(), [INTERCEPT, 1.2])


@pytest.mark.parametrize("method", ["passing_bablok", "theil_sen"])
@pytest.mark.parametrize("start", [-0.5, -3])
@each_sign
def test_rank_line_of_skewed_x(rng, method, start, sign):
    true = sign * (start + rng.exponential(SPREAD, (MANY, 50)))
    x = true + rng.normal(0, 0.3 if method == "passing_bablok" else 0, true.shape)
    y = INTERCEPT + true + rng.normal(0, 0.3, true.shape)
    assert_table_covers(cv.line("x", "y", stacked(x=x, y=y), method=method, by="sample").tidy(), [INTERCEPT, 1])


@pytest.mark.parametrize("method", ["sma", "ma"])
@pytest.mark.parametrize(("centre", "slope", "groups", "n"), [(15, 1.5, 2, 15), (0, -1.5, 3, 30), (-15, 0.7, 8, 8)])
def test_common_slope(rng, method, centre, slope, groups, n):
    group = np.arange(groups * n) % groups
    samples = zip(*readings(rng, method, centre, slope, (FEW, groups * n)), strict=True)
    results = (cv.compare_lines(x + group, y - group, group, method=method) for x, y in samples)
    assert_results_cover(results, {"common_slope": slope, "slope[0]": slope})


# Method comparisons and curves


def agreement_truths(centre, slope):
    """Of `readings` whose errors both have a variance of 1."""
    bias = INTERCEPT + (slope - 1) * centre
    reach = 1.96 * math.sqrt(((slope - 1) * SPREAD) ** 2 + 2)
    concordance = 2 * slope * SPREAD**2 / ((1 + slope**2) * SPREAD**2 + 2 + bias**2)
    limits = {"bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach}
    return {"intercept": INTERCEPT, "slope": slope} | limits | {"concordance": concordance}


@pytest.mark.parametrize(("method", "slope"), [("passing_bablok", 1), ("deming", 1.2)])
@each_centre
def test_method_comparison(rng, method, slope, centre):
    samples = zip(*readings(rng, method, centre, slope, (FEW, 50)), strict=True)
    results = (cv.compare_methods(x, y, method=method) for x, y in samples)
    assert_results_cover(results, agreement_truths(centre, slope))


@pytest.mark.parametrize("sign", [1, -1])
def test_percent_differences(rng, sign):
    means, percents = sign * rng.uniform(10, 100, (FEW, 40)), rng.normal(3, 5, (FEW, 40))
    samples = zip(means * (1 - percents / 200), means * (1 + percents / 200), strict=True)
    results = (cv.compare_methods(x, y, method="deming", differences="percent") for x, y in samples)
    assert_results_cover(results, {"bias": 3, "lower_limit": 3 - 1.96 * 5, "upper_limit": 3 + 1.96 * 5})


@pytest.mark.parametrize("method", ["ols", "sma", "ma", "ranged_ma", "deming", "theil_sen"])
@pytest.mark.parametrize("centre", [15, 0, -15])
def test_bias_at_decision_levels(rng, method, centre):
    levels = centre + np.array([-5.0, 0, 3])
    samples = zip(*readings(rng, method, centre, 1.2, (FEW, 40)), strict=True)
    results = (cv.compare_methods(x, y, method=method, decision_levels=levels) for x, y in samples)
    assert_frames_cover((result.bias_at for result in results), INTERCEPT + 0.2 * levels)


def test_bias_at_decision_levels_with_errors_in_proportion(rng):
    levels = np.array([10.0, 40, 120])
    samples = zip(*proportional_readings(rng, 1.2, (FEW, 40)), strict=True)
    results = (cv.compare_methods(x, y, method="weighted_deming", decision_levels=levels) for x, y in samples)
    assert_frames_cover((result.bias_at for result in results), INTERCEPT + 0.2 * levels)


@pytest.mark.parametrize(("form", "centre"), [("power", 2), ("power", 0), *(("exponential", c) for c in (5, 0, -5))])
def test_curve(rng, form, centre):
    along = rng.normal(centre, 1, (FEW, 16))
    x = np.exp(along) if form == "power" else along
    median = 3 * np.exp(-0.7 * along)
    y = median * rng.lognormal(0, 0.3, x.shape)
    fit = cv.power_law if form == "power" else cv.exponential
    curves = [fit(x[k, 1:], y[k, 1:]) for k in range(FEW)]
    assert_results_cover(curves, {"a": 3, "b": -0.7})
    for kind, wanted in (("confidence", median), ("prediction", y)):
        frames = [curve.predict_interval(x[k, :1], kind=kind) for k, curve in enumerate(curves)]
        assert_covers(*([own[name][0] for own in frames] - wanted[:, 0] for name in ("conf_low", "conf_high")), 0)


# Regressions


def linear_sample(rng, se, centre, shape):
    """x, the errors that this kind of standard error allows for, and its options."""
    x, errors = rng.normal(size=(2, *shape))
    if se == "cluster":
        cluster = np.arange(shape[1]) // 4
        x, errors = (own + own[:, 4 * cluster] for own in (x, errors))
        return centre + x, errors, {"cluster": np.tile(cluster, shape[0])}
    if se == "HAC":
        x, errors = (own + 0.4 * np.roll(own, 1, axis=1) for own in (x, errors))
    if se.startswith("HC"):
        errors *= 1 + abs(x) / 2
    return centre + x, errors, {"se": se}


@pytest.mark.parametrize("se", ["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"])
@pytest.mark.parametrize("centre", [5, 0, -5])
def test_least_squares(rng, se, centre):
    x, errors, options = linear_sample(rng, se, centre, (MANY, 12 if se == "classical" else 200))
    fits = cv.ols("y ~ x", stacked(x=x, y=INTERCEPT - x + errors), by="sample", **options)
    assert_table_covers(fits.tidy(), [INTERCEPT, -1])


@pytest.mark.parametrize("centre", [5, 0, -5])
def test_weighted_and_rolling_least_squares(rng, centre):
    x, w = rng.normal(centre, 1, (MANY, 12)), rng.uniform(0.2, 5, (MANY, 12))
    data = stacked(x=x, w=w, y=INTERCEPT - x + rng.normal(0, w**-0.5))
    assert_table_covers(cv.ols("y ~ x", data, weights="w", by="sample").tidy(), [INTERCEPT, -1])
    windows = cv.rolling_ols("y ~ x", data, weights="w", window=12)
    assert_covers(windows.conf_low[11::12], windows.conf_high[11::12], [INTERCEPT, -1])


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("centre", [5, 0, -5])
def test_least_squares_predictions(rng, kind, centre):
    x = rng.normal(centre, 1, (FEW, 12))
    y = INTERCEPT - x + rng.normal(size=x.shape)
    frames = [cv.ols(x[k, 1:], y[k, 1:]).predict_interval(x[k, :1], kind=kind) for k in range(FEW)]
    wanted = y[:, 0] if kind == "prediction" else INTERCEPT - x[:, 0]
    assert_covers(*([own[name][0] for own in frames] - wanted for name in ("conf_low", "conf_high")), 0)


def binary_sample(rng, centre, shape):
    """The log odds are `centre` less x."""
    x = rng.normal(centre, 1, shape)
    return x, (rng.random(shape) < special.expit(centre - x)).astype(int)


LOGITS = {
    "wald": {},
    "profile": {"interval": "profile"},
    "firth": {"firth": True},
    "firth wald": {"firth": True, "interval": "wald"},
    "HC0": {"se": "HC0"},
    "HC1": {"se": "HC1"},
}


@pytest.mark.parametrize("options", LOGITS.values(), ids=LOGITS)
@pytest.mark.parametrize("centre", [5, 0, -5])
def test_logistic(rng, options, centre):
    x, y = binary_sample(rng, centre, (MANY // 2, 120))
    assert_table_covers(cv.logit("y ~ x", stacked(x=x, y=y), by="sample", **options).tidy(), [centre, -1])


@pytest.mark.parametrize("centre", [5, 0, -5])
def test_logistic_with_clusters(rng, centre):
    x, y = (np.repeat(own, 3, axis=1) for own in binary_sample(rng, centre, (MANY // 2, 120)))
    data = stacked(x=x, y=y, case=np.tile(np.arange(360) // 3, (len(x), 1)))
    assert_table_covers(cv.logit("y ~ x", data, cluster="case", by="sample").tidy(), [centre, -1])


@pytest.mark.parametrize("centre", [5, 0, -5])
def test_logistic_predictions_and_odds_ratios(rng, centre):
    fits = [cv.logit(x, y) for x, y in zip(*binary_sample(rng, centre, (FEW, 120)), strict=True)]
    assert_frames_cover((fit.predict_interval([centre, centre + 1.5]) for fit in fits), special.expit([0, -1.5]))
    assert_frames_cover((fit.odds_ratios(per={"x0": 2}).tail(1) for fit in fits), math.exp(-2))


# Bootstraps, whose intervals are only right for large samples

DRAWS = 400


def bootstraps(fits, method):
    return (fit.bootstrap(DRAWS, seed=seed, method=method) for seed, fit in enumerate(fits))


@pytest.mark.parametrize("method", FROM_PEARSON)
@pytest.mark.parametrize(("kind", "r", "centre"), [("percentile", 0.5, 0), ("bca", -0.5, -15)])
def test_bootstrap_of_a_correlation(rng, method, kind, r, centre):
    samples = zip(*correlated(rng, r, (FEW, 60)), strict=True)
    fits = (cv.correlate(x + centre, y, method=method) for x, y in samples)
    assert_results_cover(bootstraps(fits, kind), {"correlation": FROM_PEARSON[method](r)})


@pytest.mark.parametrize("method", ["ols", "sma", "ma", "deming"])
@pytest.mark.parametrize("kind", ["percentile", "bca"])
@pytest.mark.parametrize("centre", [15, 0, -15])
def test_bootstrap_of_a_line(rng, method, kind, centre):
    samples = zip(*readings(rng, method, centre, -1.5, (FEW, 100)), strict=True)
    fits = (cv.line(x, y, method=method) for x, y in samples)
    assert_results_cover(bootstraps(fits, kind), {"intercept": INTERCEPT, "slope": -1.5})


@pytest.mark.parametrize("options", [{"method": "weighted_deming"}, {"robust": True}], ids=["weighted", "robust"])
def test_bootstrap_of_a_reweighted_line(rng, options):
    shape = FEW // 3, 60
    x, y = readings(rng, "sma", -15, 1.2, shape) if "robust" in options else proportional_readings(rng, 1.2, shape)
    fits = (cv.line(*sample, **options) for sample in zip(x, y, strict=True))
    assert_results_cover(bootstraps(fits, "percentile"), {"intercept": INTERCEPT, "slope": 1.2})


@pytest.mark.parametrize(
    ("method", "centre"), [("passing_bablok", 0), ("theil_sen", -15), ("ranged_ma", 15), ("deming", -15)]
)
def test_bootstrap_of_a_method_comparison(rng, method, centre):
    samples = zip(*readings(rng, method, centre, 1, (FEW // 2, 100)), strict=True)
    fits = (cv.compare_methods(x, y, method=method, decision_levels=[centre + 3]) for x, y in samples)
    truths = agreement_truths(centre, 1) | {f"bias_at[{centre + 3}]": INTERCEPT}
    if method == "theil_sen":  # x has no error there
        truths = {term: truths[term] for term in truths if "limit" not in term and term != "concordance"}
    assert_results_cover(bootstraps(fits, "percentile"), truths)


@pytest.mark.parametrize(("kind", "centre"), [("percentile", 5), ("percentile", 0), ("bca", -5)])
def test_bootstrap_of_regressions(rng, kind, centre):
    x, errors, _ = linear_sample(rng, "HC3", centre, (FEW, 120))
    y = INTERCEPT - x + errors
    assert_results_cover(bootstraps(map(cv.ols, x, y), kind), {"Intercept": INTERCEPT, "x0": -1})
    curves = map(cv.exponential, x, np.exp(y))
    assert_results_cover(bootstraps(curves, kind), {"a": math.exp(INTERCEPT), "b": -1})
    fits = map(cv.logit, *binary_sample(rng, centre, (FEW // 2, 120)))
    assert_results_cover(bootstraps(fits, kind), {"Intercept": centre, "x0": -1})
