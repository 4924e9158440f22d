"""Tests and intervals for a correlation coefficient."""

import math
from collections import Counter
from functools import cache

from covary.inference.distributions import t_quantile

MAX_EXACT_SPEARMAN = 9


def standard_error(r: float, df: float) -> float:
    return math.sqrt((1 - r) * (1 + r) / df)


def t_statistic(r: float, df: float) -> float:
    return r / standard_error(r, df) if abs(r) < 1 else r * math.inf


def fisher_interval(r: float, variance: float, level: float, alternative: str) -> tuple[float, float]:
    """Normal limits for atanh(r), which has this variance. A one-sided interval ends at -1 or 1."""
    z = math.atanh(r) if abs(r) < 1 else r * math.inf
    margin = t_quantile(level, math.inf, 2 if alternative == "two-sided" else 1) * math.sqrt(variance)
    return (
        -1.0 if alternative == "less" else math.tanh(z - margin),
        1.0 if alternative == "greater" else math.tanh(z + margin),
    )


def exact_spearman_p_value(statistic: float, n: int, alternative: str) -> float:
    """From the distribution of S, the sum of squared rank differences, over all orderings."""
    counts = _orderings_by_statistic(n)
    greater = sum(count for s, count in counts.items() if s <= statistic) / math.factorial(n)
    less = sum(count for s, count in counts.items() if s >= statistic) / math.factorial(n)
    return {"greater": greater, "less": less}.get(alternative, min(1.0, 2 * min(less, greater)))


@cache
def _orderings_by_statistic(n: int) -> Counter[int]:
    """Fills the positions in turn; the state is the set of ranks used so far."""
    ways: list[Counter[int]] = [Counter() for _ in range(1 << n)]
    ways[0][0] = 1
    for used, counts in enumerate(ways):
        for rank in range(n):
            if not used >> rank & 1:
                following, square = ways[used | 1 << rank], (rank - used.bit_count()) ** 2
                for s, count in counts.items():
                    following[s + square] += count
    return ways[-1]
