"""Tests and intervals for correlation coefficients, one at a time or as arrays."""

import math
from collections import Counter
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from covary._core import MOST_EXACT_SPEARMAN_ROWS
from covary.data.kinds import Floats
from covary.inference.distributions import ALTERNATIVES, ratio, t_p_value, t_quantile
from covary.inference.estimates import Columns

METHODS = ("pearson", "spearman", "kendall")
SYMBOLS = {"pearson": "r", "spearman": "rho", "kendall": "tau"}
MOST_EXACT_ROWS = {"pearson": 0, "spearman": MOST_EXACT_SPEARMAN_ROWS, "kendall": 49}
ADJUSTMENTS = {"holm": "Holm's method", "bh": "the Benjamini-Hochberg method"}

ONE_ORDERING = np.array([1 / math.factorial(n) for n in range(180)])  # 1 / n!, up to where it underflows to 0


def least_p_value(n: Any, from_ties: Any, alternative: str = "two-sided") -> Any:
    """No test by ranks can give less than the share of orderings that are most extreme: one a side, or more with
    ties. An approximation by t or z can fall below that."""
    sides = 2 if alternative == "two-sided" else 1
    places = np.fmin(n, len(ONE_ORDERING) - 1).astype(np.intp)
    return np.fmax(sides * ONE_ORDERING[places], from_ties)


def t_statistic(r: Any, df: Any) -> Any:
    return ratio(r, ((1 - r) * (1 + r) / df) ** 0.5)


class Coefficients(NamedTuple):
    """Each figure is a number, or an array of them."""

    method: str
    estimate: Any
    n: Any
    df: Any  # less than n - 2 in a partial correlation
    score: Any = math.nan  # Kendall's z
    has_ties: Any = True
    least_p: Any = (0.0, 0.0, 0.0)  # the least p-value that the ties allow, for each of ALTERNATIVES

    def is_exact(self) -> Any:
        return (self.n <= MOST_EXACT_ROWS[self.method]) & (self.has_ties == 0) & (self.df == self.n - 2)

    def statistic(self) -> Any:
        """t for Pearson's or a partial correlation, and S for Spearman's. For Kendall's it is z, or the number of
        concordant pairs where the test is exact."""
        r = self.estimate
        n = self.n * 1.0
        if self.method == "kendall":
            return np.where(self.is_exact(), np.rint((1 + r) * n * (n - 1) / 4), self.score)
        if self.method == "pearson" or np.any(self.df < n - 2):
            return t_statistic(r, self.df)
        s = (n**3 - n) * (1 - r) / 6
        return np.where(self.has_ties, s, np.rint(s))

    def distribution_p_value(self, alternative: str) -> Any:
        """From t, or for Kendall's tau the normal distribution."""
        if self.method == "kendall":
            return t_p_value(self.score, math.inf, alternative)
        return t_p_value(t_statistic(self.estimate, self.df), self.df, alternative)

    def p_value(self, alternative: str) -> Any:
        p = self.distribution_p_value(alternative)
        if self.method == "pearson":
            return p
        p = np.maximum(p, least_p_value(self.n, self.least_p[ALTERNATIVES.index(alternative)], alternative))
        if not np.any(exact := self.is_exact()):
            return p
        p = np.array(p)
        statistic = self.statistic()
        n = np.asarray(self.n)
        for size in np.unique(n[exact]):
            chosen = exact & (n == size) & ~np.isnan(statistic)
            less, greater = _exact_tails(self.method, int(size))[:, statistic[chosen].astype(int)]
            p[chosen] = {"less": less, "greater": greater}.get(
                alternative, np.minimum(1, 2 * np.minimum(less, greater))
            )
        return p

    def z_variance(self) -> Any:
        """The variance of atanh(estimate): Fisher's for r, Bonett and Wright's for rho, and Fieller, Hartley and
        Pearson's for tau. NaN on too few rows."""
        numerator = {"pearson": 1, "spearman": 1 + self.estimate**2 / 2, "kendall": 0.437}[self.method]
        room = self.df - (2 if self.method == "kendall" else 1)
        return numerator / np.where(room > 0, room, np.nan)

    def half_step(self) -> Any:
        """Half of what one exchange of neighbours takes from a perfect rank correlation. Ranks can agree perfectly
        where the values do not, so the interval of such a correlation starts from that far inside it."""
        if self.method == "pearson":
            return 0.0
        n = self.n * 1.0
        return ratio(2, n * (n - 1)) if self.method == "kendall" else ratio(6, n**3 - n)

    def table(self, alternative: str, level: float) -> Columns:
        """A one-sided interval ends at -1 or 1."""
        r = self.estimate
        spread = np.sqrt(self.z_variance())
        margin = t_quantile(level, math.inf, 2 if alternative == "two-sided" else 1) * spread
        largest = 1 - self.half_step()
        with np.errstate(divide="ignore", invalid="ignore"):
            z_low = np.arctanh(np.minimum(r, largest))
            z_high = np.arctanh(np.maximum(r, -largest))
        is_kendall = self.method == "kendall"
        unexplained = (1 - r) * (1 + r)
        table = {
            "estimate": r,
            "std_error": unexplained * spread if is_kendall else np.sqrt(unexplained / self.df),
            "statistic": self.statistic(),
            "df": np.where(np.isnan(r), np.nan, math.inf if is_kendall else self.df),
            "p_value": self.p_value(alternative),
            "conf_low": np.tanh(z_low - margin) if alternative != "less" else 0 * margin - 1,
            "conf_high": np.tanh(z_high + margin) if alternative != "greater" else 0 * margin + 1,
        }
        return {name: np.array(values, float, ndmin=1) for name, values in table.items()}


@cache
def _exact_tails(method: str, n: int) -> Floats:
    """For each value of the statistic, the chance of a correlation as low, and of one as high."""
    counts = _orderings_by_concordance(n) if method == "kendall" else _orderings_by_squared_differences(n)
    at_most = list(accumulate(counts))
    at_least = list(accumulate(reversed(counts)))[::-1]
    tails = (at_most, at_least) if method == "kendall" else (at_least, at_most)
    return np.array([[count / at_most[-1] for count in tail] for tail in tails])


def _orderings_by_concordance(n: int) -> list[int]:
    """Inserting the k-th value adds from 0 to k - 1 concordant pairs."""
    counts = [1]
    for k in range(2, n + 1):
        sums = [0] * k + list(accumulate(counts + [0] * (k - 1)))
        counts = [later - earlier for later, earlier in zip(sums[k:], sums, strict=False)]
    return counts


def _orderings_by_squared_differences(n: int) -> list[int]:
    """Fills the positions in turn; the state is the set of ranks used so far."""
    ways: list[Counter[int]] = [Counter() for _ in range(1 << n)]
    ways[0][0] = 1
    for used, counts in enumerate(ways):
        for rank in range(n):
            if not used >> rank & 1:
                following = ways[used | 1 << rank]
                square = (rank - used.bit_count()) ** 2
                for s, count in counts.items():
                    following[s + square] += count
    return [ways[-1][s] for s in range(max(ways[-1]) + 1)]


def adjusted(p_values: Floats, method: str) -> Floats:
    """For multiple testing. A NaN is not counted as a test."""
    count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:count]
    result = np.full(len(p_values), np.nan)
    ordered = p_values[order]
    place = np.arange(count)
    if method == "holm":
        result[order] = np.maximum.accumulate(ordered * (count - place))
    else:
        result[order] = np.minimum.accumulate((ordered * count / (place + 1))[::-1])[::-1]
    return result.clip(max=1)
