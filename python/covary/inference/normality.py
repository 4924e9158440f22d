"""The Shapiro-Wilk test, by Royston's approximations. SciPy's uses normal quantiles of only seven digits."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval

from covary.data.kinds import Floats
from covary.inference.estimates import Test

MOST_CALIBRATED_ROWS = 5000
MOST_SMALL_SAMPLE = 11  # Royston has one approximation up to here, and another beyond
TINY = 1e-300  # keeps a logarithm finite
END_CORRECTIONS = (
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def shapiro_wilk(ordered: Floats) -> Test:
    """Needs at least three values, sorted and centred, and not all equal."""
    from scipy.special import ndtr

    n = len(ordered)
    w = min(1.0, float(_weights(n) @ (ordered[::-1][: n // 2] - ordered[: n // 2])) ** 2 / float(ordered @ ordered))
    if n == 3:
        return Test(w, math.nan, max(0.0, 6 / math.pi * (math.asin(math.sqrt(w)) - math.pi / 3)))
    deficit = math.log(max(1 - w, TINY))
    if n <= MOST_SMALL_SAMPLE:
        deficit = -math.log(max(0.459 * n - 2.273 - deficit, TINY))
        mean = polyval(n, (0.544, -0.39978, 0.025054, -6.714e-4))
        log_sd = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        size = math.log(n)
        mean = polyval(size, (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_sd = polyval(size, (-0.4803, -0.082676, 0.0030302))
    return Test(w, math.nan, float(ndtr((mean - deficit) / math.exp(log_sd))))


def _weights(n: int) -> Floats:
    """The weights of the upper half of the ordered values, the largest first."""
    from scipy.special import ndtri

    if n == 3:
        return np.array([math.sqrt(0.5)])
    scores: Floats = np.arange(0.625, n // 2)
    scores /= n + 0.25
    ndtri(scores, out=scores)
    scores /= -math.sqrt(2 * (scores @ scores))
    ends = 2 if n > 5 else 1
    scores[:ends] += [polyval(n**-0.5, correction) for correction in END_CORRECTIONS[:ends]]
    scores[ends:] *= math.sqrt((0.5 - scores[:ends] @ scores[:ends]) / (scores[ends:] @ scores[ends:]))
    return scores
