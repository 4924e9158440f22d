"""How well two methods agree: Bland and Altman's limits, Lin's concordance, and verdicts on bias."""

import math

import numpy as np

from covary import _core
from covary.inference.distributions import t_quantile
from covary.inference.estimates import Columns, wald_table
from covary.inputs.kinds import Floats


def mean_and_deviation(moments: _core.Moments) -> tuple[float, float]:
    """Of the y column."""
    return moments.y_axis.value_of(moments.y_mean), math.sqrt(
        max(moments.syy, 0) / (moments.n - 1)
    ) / moments.y_axis.scale


def limits_of_agreement(differences: _core.Moments, multiplier: float, level: float) -> Columns:
    """Rows for the bias and its two limits."""
    (bias, sd), n = mean_and_deviation(differences), differences.n
    limit_error = sd * math.sqrt(1 / n + multiplier**2 / (2 * (n - 1)))
    estimates = bias + np.array([0, -multiplier * sd, multiplier * sd])
    return wald_table(estimates, np.array([sd / math.sqrt(n), limit_error, limit_error]), n - 1, level)


def concordance(pair: _core.Moments, differences: _core.Moments, level: float) -> Columns:
    """One row. The limits are on Fisher's z scale, with Lin's corrected variance of 2000."""
    n, r = pair.n, pair.summary()[0]
    x_spread, y_spread = math.sqrt(pair.sxx / n) / pair.x_axis.scale, math.sqrt(pair.syy / n) / pair.y_axis.scale
    unit, (bias, sd) = math.sqrt(x_spread) * math.sqrt(y_spread), mean_and_deviation(differences)
    shift = (bias / unit) ** 2
    accuracy = 2 / (x_spread / y_spread + y_spread / x_spread + shift)
    value, lack = r * accuracy, ((sd / unit) ** 2 * (n - 1) / n + shift) * accuracy / 2  # the second is 1 - value
    room = lack * (2 - lack)
    variance = (
        (1 - r * r) * accuracy**2 * room + 2 * value**2 * accuracy * lack * shift - (value * accuracy * shift) ** 2 / 2
    ) / (n - 2)
    error = math.sqrt(max(variance, 0))
    table = wald_table(np.array([value]), np.array([error]), math.inf, level)
    if room > 0:
        z, margin = math.log((2 - lack) / lack) / 2, t_quantile(level, math.inf) * error / room
        table |= wald_table(np.array([z]), np.array([error / room]), math.inf, level)
        table |= {"estimate": np.array([value]), "std_error": np.array([error])}
        table |= {"conf_low": np.tanh([z - margin]), "conf_high": np.tanh([z + margin])}
    return table


def verdicts(low: Floats, high: Floats, allowed: Floats) -> list[str]:
    """Acceptable when the whole interval is within the allowable bias, and not when it is wholly beyond."""
    within, beyond = (low >= -allowed) & (high <= allowed), (low > allowed) | (high < -allowed)
    return list(map(str, np.where(within, "acceptable", np.where(beyond, "not acceptable", "inconclusive"))))
