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


@pytest.mark.parametrize(("offset", "is_cautioned"), [(0, True), (10, False)])
def test_passing_babloks_intercept_is_doubted_where_the_reference_is_not_positive(rng, offset, is_cautioned):
    x = offset + rng.normal(size=50)
    result = cv.compare_methods(x, x + rng.normal(0, 0.2, 50))
    assert {"unreliable" in text for text in (str(result), result.report(), result.line.report())} == {is_cautioned}
