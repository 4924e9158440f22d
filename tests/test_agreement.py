import math

import numpy as np
import pytest
from scipy import stats

import covary as cv
from oracles import close


@pytest.fixture
def readings(rng):
    true = rng.uniform(40, 300, 80)
    return true + rng.normal(0, 2, 80), true + rng.normal(0, 2, 80)


@pytest.mark.parametrize("differences", ["absolute", "percent"])
def test_limits_of_agreement_and_concordance(readings, differences):
    x, y = readings[0], 1.1 * readings[1]
    result = cv.compare_methods(x, y, differences=differences, multiplier=2)
    d = y - x if differences == "absolute" else 200 * (y - x) / (x + y)
    sd, t = d.std(ddof=1), stats.t.ppf(0.975, 79)
    assert (result.sd, result["bias"].conf_low) == close((sd, stats.ttest_1samp(d, 0).confidence_interval().low))
    assert result["upper_limit"].conf_high == close(d.mean() + 2 * sd + t * sd * math.sqrt(1 / 80 + 2 / 79))
    r, u = np.corrcoef(x, y)[0, 1], (y.mean() - x.mean()) / math.sqrt(x.std() * y.std())
    c = 2 * r * x.std() * y.std() / (x.var() + y.var() + (y.mean() - x.mean()) ** 2)
    variance = (1 - r**2) * c**2 / (1 - c**2) / r**2 + (2 * c**3 * (1 - c) * u**2 / r - c**4 * u**4 / 2 / r**2) / (
        1 - c**2
    ) ** 2
    low = math.tanh(math.atanh(c) - stats.norm.ppf(0.975) * math.sqrt(variance / 78))
    assert (result["concordance"].estimate, result["concordance"].conf_low) == close((c, low))


@pytest.mark.parametrize("method", ["passing_bablok", "deming", "weighted_deming", "ols", "sma"])
def test_a_high_correlation_does_not_hide_a_bias(readings, method):
    x, y = readings
    assert cv.correlate(x, y + 50).estimate > 0.999
    high, steep, fair = (cv.compare_methods(x, values, method=method, level=0.99) for values in (y + 50, 1.1 * y, y))
    assert [(r.constant_bias, r.proportional_bias, r.biased) for r in (high, steep, fair)] == [
        (True, False, True),
        (False, True, True),
        (False, False, False),
    ]
    assert "is biased: there is constant bias" in high.report()
    assert "no evidence of constant or proportional bias" in fair.report()


def test_verdicts(readings):
    x, y = readings[0], 1.05 * readings[1]
    band = cv.ols(x, y).predict_interval([60, 100, 250])
    result = cv.compare_methods(x, y, method="ols", decision_levels=[60, 100, 250], allowable_bias=5)
    assert list(result.bias_at.conf_low) == close(list(band.conf_low - [60, 100, 250]))
    assert list(result.bias_at.verdict) == ["acceptable", "inconclusive", "not acceptable"]
    assert "At 250 the bias was" in result.report()
    for options in (
        {"allowable_bias": "8%"},
        {"allowable_bias": 8, "differences": "percent"},
        {"allowable_bias": [8, "8%"]},
    ):
        table = cv.compare_methods(x, y, method="deming", decision_levels=[100, 250], **options).bias_at
        assert (list(table.allowable), set(table.verdict)) == ([8, 20], {"acceptable"})


def test_identical_readings_agree(readings):
    x = readings[0].round(1)
    result = cv.compare_methods(x, x.copy())
    assert (result.biased, result["concordance"].estimate, result.sd) == (False, 1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allowable_bias": 3}, "give those too"),
        ({"allowable_bias": "five", "decision_levels": 1}, "a number or a percentage"),
        ({"allowable_bias": [1, 2], "decision_levels": [1]}, "one for each"),
        ({"differences": "percent"}, "percent difference.* row 0"),
    ],
)
def test_errors(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.compare_methods([0, 1, 2, 4], [0, 2, 3, 4], **options)


@pytest.mark.parametrize("method", ["passing_bablok", "ranged_ma"])
@pytest.mark.parametrize("centre", [0, -2, -20])
def test_equal_methods_that_read_below_zero_seldom_show_constant_bias(rng, method, centre):
    true = rng.normal(centre, 3, (300, 1, 50))
    samples = true + rng.normal(0, 0.5, (300, 2, 50))
    assert 5 <= sum(cv.compare_methods(x, y, method=method).constant_bias for x, y in samples) <= 30
    assert all(cv.compare_methods(x, y + 1, method=method).constant_bias for x, y in samples[:20] - centre)


@pytest.mark.parametrize("method", ["passing_bablok", "deming", "sma"])
@pytest.mark.parametrize("differences", ["absolute", "percent"])
def test_rounding_is_not_bias(method, differences):
    x = np.r_[-30:0, 1:31] / 10
    assert not cv.compare_methods(x, np.nextafter(x, 9), method=method, differences=differences).biased


@pytest.mark.parametrize("method", ["passing_bablok", "deming", "ranged_ma"])
def test_two_clocks_in_nanoseconds_keep_their_digits(rng, method):
    start, x = 1_700_000_000_000_000_000, rng.integers(0, 900, 60)
    y = x + rng.integers(2, 12, 60)
    far, near = (
        cv.compare_methods(origin + x, origin + y, method=method, decision_levels=origin + 512) for origin in (start, 0)
    )
    for got, want in ((far, near), (far.bootstrap(50, seed=1), near.bootstrap(50, seed=1))):
        for term in far.terms[1:]:
            assert (got[term].estimate, got[term].conf_low) == close((want[term].estimate, want[term].conf_low), 1e-9)
    assert far.biased
    assert far.bias_at.estimate[0] == close(near.bias_at.estimate[0], floor=2)
    percent = cv.compare_methods(start + x, start + y, method=method, differences="percent")
    assert percent["bias"].estimate == close(100 * np.mean(y - x) / start)
