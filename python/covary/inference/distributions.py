"""Tail areas and quantiles. SciPy is imported on first use, since most of a small fit's time would go on it."""

import math
from typing import Any

import numpy as np

from covary import _core

FEWEST_FOR_THREADS = 10_000
MOST_TABLE_GROWTH = 10  # a table of quantiles by df may be this many times as long as the array of df
ALTERNATIVES = ("two-sided", "less", "greater")


def t_p_value(statistic: Any, df: Any, alternative: str = "two-sided") -> Any:
    """With infinite `df`, the normal distribution."""
    from scipy import special

    lower = -abs(statistic) if alternative == "two-sided" else statistic if alternative == "less" else -statistic
    tail = special.ndtr(lower) if type(df) is float and df == math.inf else _on_threads(special.stdtr, df, lower)
    return 2 * tail if alternative == "two-sided" else tail


def t_quantile(level: float, df: Any, sides: int = 2) -> Any:
    """`df` may be an array of whole numbers and NaN."""
    from scipy import special

    tail = (1 - level) / sides
    if not isinstance(df, np.ndarray):
        return -float(special.ndtri(tail) if df == math.inf else special.stdtrit(df, tail))
    whole = np.nan_to_num(df).astype(np.intp).clip(0)
    if whole.max(initial=0) > MOST_TABLE_GROWTH * whole.size:
        return -special.stdtrit(df, tail)
    quantiles = np.bincount(whole.ravel()).astype(float)  # a quantile is slow to find, and few are distinct
    distinct = np.flatnonzero(quantiles)
    quantiles[distinct] = -_on_threads(special.stdtrit, distinct, tail)
    return quantiles[whole]


def f_p_value(statistic: Any, df_model: Any, df: Any) -> Any:
    from scipy import special

    p_value = _on_threads(special.fdtrc, df_model, df, statistic)
    return p_value if isinstance(p_value, np.ndarray) else float(p_value)


def _on_threads(function: Any, *arguments: Any) -> Any:
    """SciPy's special functions take a fifth of a microsecond a value, without the GIL."""
    if (
        all(getattr(argument, "size", 1) < FEWEST_FOR_THREADS for argument in arguments)
        or (count := _core.thread_count()) == 1
    ):
        return function(*arguments)
    from concurrent.futures import ThreadPoolExecutor

    values = np.empty(np.broadcast_shapes(*map(np.shape, arguments)))
    inputs = [np.broadcast_to(argument, values.shape) for argument in arguments]
    parts = [np.array_split(array, count) for array in (*inputs, values)]  # the last argument of a ufunc is its output
    try:
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(function, *parts))
    except RuntimeError:  # the system has no thread to give
        return function(*arguments)
    return values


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
