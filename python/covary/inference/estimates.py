"""One estimate, one test, and the Wald table."""

from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from covary.data.kinds import Floats
from covary.inference.distributions import ratio, t_p_value, t_quantile

Columns: TypeAlias = dict[str, Floats]  # keyed by the fields of an Estimate, with an entry per term


@dataclass(frozen=True, slots=True)
class Estimate:
    """One term of a result. Every figure is NaN if the term is aliased."""

    term: str
    estimate: float
    std_error: float
    statistic: float
    df: float
    p_value: float
    conf_low: float
    conf_high: float


COLUMN_NAMES = tuple(field.name for field in fields(Estimate) if field.name != "term")


@dataclass(frozen=True, slots=True)
class OddsEstimate(Estimate):
    odds_ratio: float


@dataclass(frozen=True, slots=True)
class Test:
    __test__ = False  # not for pytest to collect

    statistic: float
    df: float
    p_value: float


@dataclass(frozen=True, slots=True)
class FTest(Test):
    df_residual: float


def row_of(table: Columns, position: int | tuple[int, int], term: str = "") -> Estimate:
    return Estimate(term, *(float(table[name][position]) for name in COLUMN_NAMES))


def wald_table(estimate: Floats, std_error: Floats, df: Any, level: float, with_p_value: bool = True) -> Columns:
    statistic = ratio(estimate, std_error)
    margin = t_quantile(level, df) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "df": np.where(np.isnan(estimate), np.nan, df),
        "p_value": t_p_value(statistic, df) if with_p_value else statistic * np.nan,
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


def testable(std_error: Floats) -> Floats:
    """A regression's standard error is 0 where it is only rounding, and then gives no test or interval."""
    return np.where(std_error == 0, np.nan, std_error)


def without_tests(table: Columns, is_exact: Any) -> Columns:
    """Where the scatter is only rounding, the standard error is 0, and there is no test or interval."""
    if not np.any(is_exact):
        return table
    untested = {
        name: np.where(is_exact, np.nan, table[name]) for name in ("statistic", "p_value", "conf_low", "conf_high")
    }
    return table | untested | {"std_error": np.where(is_exact, 0.0, table["std_error"])}


def coefficient_table(estimate: Floats, std_error: Floats, df: Any, level: float) -> Columns:
    return wald_table(estimate, testable(std_error), df, level) | {"std_error": std_error}
