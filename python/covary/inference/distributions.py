"""Tail areas and quantiles. SciPy is imported on first use, since most of a small fit's time would go on it."""

import math
from typing import Any

import numpy as np

ALTERNATIVES = ("two-sided", "less", "greater")


def t_p_value(statistic: Any, df: Any, alternative: str = "two-sided") -> Any:
    """With infinite `df`, the normal distribution."""
    from scipy import special

    lower = -abs(statistic) if alternative == "two-sided" else statistic if alternative == "less" else -statistic
    tail = special.ndtr(lower) if type(df) is float and df == math.inf else special.stdtr(df, lower)
    return 2 * tail if alternative == "two-sided" else tail


def t_quantile(level: float, df: float, sides: int = 2) -> float:
    from scipy import special

    tail = (1 - level) / sides
    return -float(special.ndtri(tail) if df == math.inf else special.stdtrit(df, tail))


def f_p_value(statistic: float, df_model: float, df: float) -> float:
    from scipy import special

    return float(special.fdtrc(df_model, df, statistic))


def chi_squared_p_value(statistic: Any, df: Any) -> Any:
    from scipy import special

    return special.chdtrc(df, statistic)


def exp(values: Any) -> Any:
    """Overflows to infinity quietly."""
    with np.errstate(over="ignore"):
        return np.exp(values)


def ratio(numerator: Any, denominator: Any) -> Any:
    """Division that gives infinity or NaN quietly."""
    if type(denominator) is float and denominator:
        return numerator / denominator
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.divide(numerator, denominator)
