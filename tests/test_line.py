import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import covary as cv
from covary.inference.lines import NAMES, RANK_METHODS
from oracles import close


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("intercept", [True, False])
def test_sma_follows_its_definition(frame, sign, intercept):
    x, y, n = frame.z.to_numpy() + 1, sign * frame.y.to_numpy(), 90
    dx, dy, df = (x - x.mean(), y - y.mean(), n - 2) if intercept else (x, y, n - 1)

    def correlation(a, b):
        return a @ b / math.sqrt((a @ a) * (b @ b))

    r, t = correlation(dx, dy), stats.t.ppf(0.95, df)
    slope, spread = sign * math.sqrt((dy @ dy) / (dx @ dx)), t**2 * (1 - r**2) / df
    fit = cv.line(x, y, intercept=intercept, level=0.9)
    limits = sorted(slope * (math.sqrt(spread + 1) + side * math.sqrt(spread)) for side in (-1, 1))
    assert [fit.slope, fit["slope"].conf_low, fit["slope"].conf_high, fit.r_squared] == close([slope, *limits, r**2])
    assert fit.intercept == close(y.mean() - slope * x.mean() if intercept else 0)
    assert fit.predict([0, 2]) == close([fit.intercept, fit.intercept + 2 * slope])
    rho, test = correlation(dy - sign * dx, dy + sign * dx), fit.test(slope=sign)
    statistic = df * rho**2 / (1 - rho**2)
    assert (test.statistic, test.df, test.p_value) == close((statistic, df, stats.f.sf(statistic, 1, df)))
    assert fit.test(slope=limits[0]).p_value == close(0.1)
    if intercept:
        variance = np.sum((dy - slope * dx) ** 2) / df / n + x.mean() ** 2 * slope**2 * (1 - r**2) / df
        assert fit["intercept"].conf_high == close(fit.intercept + t * math.sqrt(variance))
        assert fit.test(intercept=fit["intercept"].conf_low).p_value == close(0.1)


@pytest.mark.parametrize(("offset", "noise", "intercept"), [(0, 1e-8, True), (1.7e9, 1, False)])
def test_the_slope_test_survives_a_correlation_near_one(rng, offset, noise, intercept):
    x = offset + np.arange(40)
    y = x + noise * rng.normal(size=40)
    want = cv.ols(x + y, y - x, intercept=intercept)["x0"].p_value
    assert cv.line(x, y, intercept=intercept).test(slope=1).p_value == close(want, 1e-5)
    x = rng.normal(size=40)
    assert cv.line(x, 3 * x, intercept=intercept).test(slope=3).p_value == 1


def test_log_fits_log10_and_predicts_original_units(penguins):
    fit = cv.line("flipper_length_mm", "body_mass_g", data=penguins, log=True)
    plain = cv.line(np.log10(penguins.flipper_length_mm), np.log10(penguins.body_mass_g))
    assert (fit.slope, fit.intercept, fit.n, fit.n_dropped) == close((plain.slope, plain.intercept, 342, 2))
    assert fit.predict([200, None]) == close([10**fit.intercept * 200**fit.slope, np.nan])
    assert fit.predict({"flipper_length_mm": [200]}) == close(fit.predict(200))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units(frame, scale):
    fit, want = cv.line(frame.z * scale, frame.y * scale), cv.line(frame.z, frame.y)
    assert (fit.slope, fit["intercept"].conf_low) == close((want.slope, want["intercept"].conf_low * scale))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3, 5], {"method": "rma"}, "`sma`.*`ranged_ma`"),
        ([1, 0, 3, 5], {"log": True}, "row 1 .*`x` is 0: a logarithm needs a positive value"),
        ([2, 2, 2, 2], {}, "`x` is constant"),
        ([1, 1, 3, 3], {}, "no sign"),
    ],
)
def test_errors(x, options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.line(x, [1, 2, 1, 2], **options)


def major_axis(x, y, weights=None):
    return np.divide(*np.linalg.eigh(np.cov(x, y, aweights=weights))[1][::-1, 1])


def deming(x, y, ratio, weighted):
    weights = np.ones(len(x))
    for _ in range(40 if weighted else 1):
        slope = major_axis(x, y * math.sqrt(ratio), weights) / math.sqrt(ratio)
        intercept = np.average(y - slope * x, weights=weights)
        gap = (y - intercept - slope * x) / (1 + ratio * slope**2)
        weights = (x + ratio * slope * gap + ratio * (y - gap)) ** -2.0
    return intercept, slope


def assays(rng, n, noise=0.05):
    true = np.exp(rng.uniform(1, 4, n))
    return true * rng.normal(1, noise, n), (1 + 1.2 * true) * rng.normal(1, noise, n)


@pytest.mark.parametrize(("method", "n"), [("deming", 300), ("weighted_deming", 25), ("weighted_deming", 700)])
def test_deming_errors_are_those_of_refitting_without_each_row(rng, method, n):
    x, y = assays(rng, n)
    fit, weighted = cv.line(x, y, method=method, error_ratio=0.4), method != "deming"
    refits = np.array([deming(np.delete(x, i), np.delete(y, i), 0.4, weighted) for i in range(n)])
    assert (fit.intercept, fit.slope) == close(deming(x, y, 0.4, weighted))
    assert list(fit.tidy().std_error) == close(refits.std(axis=0) * math.sqrt(n - 1), 1e-8)


def test_lines_from_the_sums(frame):
    x, y = frame.z, frame.y
    assert list(cv.line(x, y, method="ols").tidy().conf_low) == close(list(cv.ols(x, y).tidy().conf_low))
    assert cv.line(x, y, method="ma").slope == close(major_axis(x, y))
    assert cv.line(x, y, method="ranged_ma").slope == close(
        major_axis(x / np.ptp(x), y / np.ptp(y)) * np.ptp(y) / np.ptp(x)
    )
    assert cv.line(x * 1e100, y * 1e-100, method="ma").slope == close(cv.ols(x, y).coef[1] * 1e-200)
    assert cv.line(x * 1e-100, y * 1e100, method="ma").slope == close(1e200 / cv.ols(y, x).coef[1])


ALL = [{"method": method} for method in NAMES] + [{"method": "sma", "robust": True}, {"method": "ma", "robust": True}]
each_line = pytest.mark.parametrize("options", ALL, ids=lambda options: "-".join(map(str, options.values())))


@each_line
def test_tests_agree_with_intervals_and_rows_keep_their_places(rng, options):
    x, y = assays(rng, 200)
    y[5] = np.nan
    fit = cv.line(x, y, level=0.9, **options)
    for term in fit.terms:
        for limit in (fit[term].conf_low, fit[term].conf_high):
            assert fit.test(**{term: limit}).p_value == close(0.1, 0.03 if options["method"] in RANK_METHODS else 1e-8)
    assert fit.fitted == close(fit.intercept + fit.slope * x + 0 * y)
    assert fit.residuals == close(y - fit.predict(x), floor=1e-12)
    x[0] *= 2
    with pytest.raises(cv.DataError, match="changed"):
        fit.check()


@each_line
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_change_of_units_or_sign(rng, options, scale):
    x, y = assays(rng, 60)
    sign = 1 if options["method"] == "weighted_deming" else -1
    fit, moved = cv.line(x, y, **options), cv.line(x * scale, sign * y * scale, **options)
    for term, unit in (("slope", sign), ("intercept", sign * scale)):
        assert moved[term].estimate == close(fit[term].estimate * unit, 1e-9)
        limits = sorted([fit[term].conf_low * unit, fit[term].conf_high * unit])
        assert [moved[term].conf_low, moved[term].conf_high] == close(limits, 1e-9)


@pytest.mark.parametrize("options", [own for own in ALL if own["method"] != "weighted_deming"], ids=str)
@pytest.mark.parametrize("centre", [0, -100])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_intercepts_test_agrees_with_its_interval_where_x_is_negative(rng, options, centre, sign):
    x, y = assays(rng, 100)
    fit = cv.line(x - x.mean() + centre, sign * y, level=0.9, **options)
    row = fit["intercept"]
    assert [fit.test(intercept=limit).p_value for limit in (row.conf_low, row.conf_high)] == close([0.1, 0.1], 1e-8)
    assert fit.test(intercept=0).p_value == close(row.p_value, 1e-8)


def test_the_ranged_intercept_allows_for_the_error_of_the_means(rng):
    x, y = assays(rng, 40)
    fit = cv.line(x - x.mean(), y, method="ranged_ma")
    margin = stats.t.ppf(0.975, 38) * math.sqrt(fit.residuals @ fit.residuals / 38 / 40)
    assert (fit["intercept"].conf_low, fit["intercept"].conf_high) == close((y.mean() - margin, y.mean() + margin))


@pytest.mark.parametrize("options", [*ALL, {"method": "ranged_ma", "ranging": "relative"}], ids=str)
@pytest.mark.parametrize(("start", "dtype"), [(1_700_000_000_000_000_000, "i8"), (2**63 + 4096, "u8")])
def test_long_integers_keep_their_digits(rng, options, start, dtype):
    x = rng.permutation(80) * 7
    y = 2 * x + rng.integers(0, 60, 80)
    y[3] += 2000
    # So far from zero all rows have the same level, and the maxima are equal.
    is_by_level = options["method"] == "weighted_deming" or "ranging" in options
    same = {"method": "deming" if options["method"] == "weighted_deming" else "ma"} if is_by_level else options
    far_x, far_y = (np.array(start, dtype) + values.astype(dtype) for values in (x, y))
    far, near = cv.line(far_x, far_y, **options), cv.line(x, y, **same)
    assert (far.slope, far["slope"].std_error) == close((near.slope, near["slope"].std_error), 1e-8)
    assert far.intercept == close(float(Fraction(near.intercept) + start * (1 - Fraction(near.slope))), 1e-8)
    assert far.residuals == close(near.residuals, floor=1e-6)
    assert far.bootstrap(20, seed=1).draws[:, 1] == close(near.bootstrap(20, seed=1).draws[:, 1], 1e-8)
    assert far.check().cautions["outlier"] == near.check().cautions["outlier"]
    for groups in (2, 25):
        key = np.repeat(np.arange(groups), 80)
        fits = cv.line(np.tile(far_x, groups), np.tile(far_y, groups), by=key, **options)
        assert fits.estimate[:, 1] == close(np.full(groups, near.slope), 1e-8)
    if not is_by_level:
        assert cv.line(far_x, y, **options).predict(far_x[:5]) == close(near.predict(x[:5]), 1e-8)


@pytest.mark.parametrize("method", ["sma", "ma"])
def test_robust_lines_resist_outliers(rng, method):
    x, y = assays(rng, 100)
    clean = cv.line(x, y, method=method).slope
    y[:3] = 1e7
    assert cv.line(x, y, method=method, robust=True).slope == close(clean, 0.03)


def test_weak_data_is_reported_with_a_caution(rng):
    x, y = rng.normal(size=(2, 30))
    sma = cv.line(x, y)
    assert "uncorrelated" in sma.cautions
    assert "uncorrelated" in sma.check().cautions
    assert "no clear correlation" in str(sma)
    for fit in (cv.line(x, y, method="ma"), cv.line(x[:4], y[:4], method="theil_sen")):
        assert (fit["slope"].conf_low, fit["slope"].conf_high) == (-math.inf, math.inf)
        assert "unbounded" in str(fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "weighted_deming"}, "`x` has the value -1"),
        ({"method": "ranged_ma", "ranging": "relative"}, "`x` goes down to -1"),
        ({"method": "deming", "error_ratio": 0}, "positive"),
        ({"method": "deming", "robust": True}, "`sma` and `ma` only"),
        ({"method": "theil_sen", "intercept": False}, "through the origin"),
        ({"error_ratio": 2}, "applies to"),
        ({"robust": True}, "exactly on one line"),
    ],
)
def test_options_that_cannot_apply(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.line([-1, *range(1, 20)], [5, *range(1, 20)], **options)
