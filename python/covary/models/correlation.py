"""Pearson's and Spearman's correlation."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from covary import _core
from covary.inference.correlation import (
    MAX_EXACT_SPEARMAN,
    exact_spearman_p_value,
    fisher_interval,
    standard_error,
    t_statistic,
)
from covary.inference.distributions import ALTERNATIVES, t_p_value
from covary.inference.estimates import Columns
from covary.inputs.options import check_choice, check_level, refuses_missing
from covary.inputs.problems import pair_problem
from covary.models.result import Result, lazy

METHODS = ("pearson", "spearman")
STRENGTHS = ("little if any", "low", "moderate", "high", "very high")
STRENGTH_STEPS = (0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Result):
    """The result of `correlate`. Its one term is `correlation`."""

    method: str
    alternative: str
    _state: tuple[Any, ...]  # the estimate, n and rows dropped; for ranks also the statistic and whether any tie

    _figure_names = (
        *("x", "y", "method", "alternative", "n", "n_dropped", "estimate", "statistic", "df", "p_value"),
        *("conf_low", "conf_high", "strength"),
    )

    @property
    def terms(self) -> list[str]:
        return ["correlation"]

    @property
    def x(self) -> str:
        return self._specification.terms[-1]

    @property
    def y(self) -> str:
        return self._specification.response_name

    @property
    def estimate(self) -> float:
        return float(self._state[0])

    @property
    def n(self) -> int:
        return int(self._state[1])

    @property
    def n_dropped(self) -> int:
        return int(self._state[2])

    @property
    def df(self) -> int:
        return self.n - 2

    @property
    def std_error(self) -> float:
        """sqrt((1 - r^2) / df), the divisor in the t test."""
        return standard_error(self.estimate, self.df)

    @property
    def statistic(self) -> float:
        """t for Pearson; S = (n^3 - n)(1 - rho) / 6 for Spearman."""
        return t_statistic(self.estimate, self.df) if self.method == "pearson" else float(self._state[3])

    @property
    def _is_exact(self) -> bool:
        return self.method == "spearman" and self.n <= MAX_EXACT_SPEARMAN and not self._state[4]

    @lazy
    def p_value(self) -> float:
        if self._is_exact:
            return exact_spearman_p_value(self.statistic, self.n, self.alternative)
        return float(t_p_value(t_statistic(self.estimate, self.df), self.df, self.alternative))

    @lazy
    def _interval(self) -> tuple[float, float]:
        if self.df < 2:
            return math.nan, math.nan
        inflation = 1 if self.method == "pearson" else 1 + self.estimate**2 / 2  # Bonett and Wright (2000)
        return fisher_interval(self.estimate, inflation / (self.df - 1), self.level, self.alternative)

    @property
    def conf_low(self) -> float:
        return self._interval[0]

    @property
    def conf_high(self) -> float:
        return self._interval[1]

    @property
    def strength(self) -> str:
        """A rule of thumb: little if any, then low from |r| = 0.3, moderate 0.5, high 0.7 and very high 0.9."""
        return STRENGTHS[bisect_right(STRENGTH_STEPS, round(abs(self.estimate), 12))]

    def _tabulate(self) -> Columns:
        names = ("estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high")
        return {name: np.array([getattr(self, name)], float) for name in names}

    def _describe(self) -> tuple[str, str, list[str]]:
        sides = {"less": "one-sided, for a negative correlation", "greater": "one-sided, for a positive correlation"}
        basis = "exact" if self._is_exact else f"from t on {self.df:,} df"
        notes = [f"Strength: {self.strength}. The p-value is {basis}, and {sides.get(self.alternative, 'two-sided')}."]
        if self.df < 2:
            notes.append("The interval is undefined: it needs one more row.")
        title = f"{self.method.title()} correlation of {self.x} and {self.y}"
        return title, "t" if self.method == "pearson" else "S", notes


def correlate(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    method: Literal["pearson", "spearman"] = "pearson",
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> Correlation:
    """The correlation of two columns, or of two names in `data`, with its test and interval.

    >>> r = correlate([1, 2, 3, 4, 5], [1, 3, 2, 5, 4])
    >>> round(r.estimate, 2), round(r.p_value, 3), r.strength
    (0.8, 0.104, 'high')
    """
    check_choice("method", method, METHODS)
    check_choice("alternative", alternative, ALTERNATIVES)
    level = check_level(level)
    specification, rows, library = pair_problem(x, y, data, "a correlation", refuses_missing(missing))
    state = (_core.pearson if method == "pearson" else _core.spearman)(rows.design, rows.source)
    return Correlation(specification, rows, library, level, method, alternative, state)
