import numpy as np
import pytest

import covary as cv
from oracles import close


@pytest.mark.parametrize("base", [None, np.e, 10, 0.5])
def test_curves_are_straight_lines_of_logarithms(rng, base):
    x = rng.uniform(1, 9, 50)
    y = 3 * x**1.5 * np.exp(rng.normal(0, 0.2, 50))
    fit = cv.power_law(x, y) if base is None else cv.exponential(x, y, base=base)
    logs = cv.ols(np.log(x) if base is None else x * np.log(base), np.log(y))
    assert [fit["a"].estimate, fit["a"].conf_low] == close(np.exp([logs.coef[0], logs["Intercept"].conf_low]))
    assert (fit["b"].conf_low, fit["b"].statistic, fit.r_squared) == close(
        (logs["x0"].conf_low, logs["x0"].statistic, logs.r_squared)
    )
    assert fit.predict([4]) == close([fit.a * (4**fit.b if base is None else base ** (4 * fit.b))])
    assert fit.fitted + fit.residuals == close(y)
    band = logs.predict_interval(np.log([4]) if base is None else [4 * np.log(base)], kind="prediction")
    assert fit.predict_interval([4], kind="prediction").conf_high[0] == close(np.exp(band.conf_high[0]))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 0], [1, 2, 4], "`x` is 0"),
        ([1, 2, 3], [1, -2, 4], "`y` is -2"),
        ([2, 2, 2], [1, 2, 4], "`x` is constant"),
        ([1, 2], [1, 2], "at least 3"),
    ],
)
def test_errors(x, y, message):
    with pytest.raises(cv.DataError, match=message):
        cv.power_law(x, y)
