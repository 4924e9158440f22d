import math

import numpy as np
import pytest
from scipy import stats

import covary as cv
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
