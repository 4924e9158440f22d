"""The figures of a whole regression, from its sums. Each is a number, or an array with an entry per group."""

import math
from typing import Any, NamedTuple

import numpy as np

from covary.inference.distributions import chi_squared_p_value, exp, ratio
from covary.inference.estimates import Columns


class LinearSums(NamedTuple):
    n: Any
    rank: Any
    has_intercept: bool
    explained: Any
    residual: Any
    residual_norm: Any
    log_weights: Any

    def r_squared(self) -> Any:
        return ratio(self.explained, self.explained + self.residual)

    def adj_r_squared(self) -> Any:
        return adjusted_r_squared(self.r_squared(), self.rank - self.has_intercept, self.n - self.rank)

    def sigma(self) -> Any:
        return ratio(self.residual_norm, (self.n - self.rank) ** 0.5)

    def deviance(self) -> Any:
        with np.errstate(over="ignore"):
            return self.residual_norm * self.residual_norm

    def log_likelihood(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = math.log(2 * math.pi) - np.log(self.n) + 1 + 2 * np.log(self.residual_norm)
        return (self.log_weights - self.n * spread) / 2

    def f_statistic(self) -> Any:
        """The F test of the whole model, under classical errors."""
        scatter = np.where(self.residual > 0, self.residual, np.nan)  # an exact fit has no test
        return ratio(self.explained * (self.n - self.rank), scatter * (self.rank - self.has_intercept))


def adjusted_r_squared(r_squared: Any, df_model: Any, df_residual: Any) -> Any:
    return np.where(df_residual > 0, r_squared - ratio((1 - r_squared) * df_model, df_residual), np.nan)


def logistic_log_likelihood(deviance: Any, penalty: Any) -> Any:
    return (penalty - deviance) / 2


def mcfadden_r_squared(deviance: Any, null_deviance: Any) -> Any:
    return 1 - deviance / null_deviance


def aic(log_likelihood: Any, parameters: Any) -> Any:
    return 2 * parameters - 2 * log_likelihood


def bic(log_likelihood: Any, parameters: Any, n: Any) -> Any:
    return np.log(np.maximum(n, 1)) * parameters - 2 * log_likelihood


def has_likelihood_ratios(profile: Any) -> bool:
    return profile is not None and not np.isnan(profile[2]).all()


def with_odds(table: Columns, profile: Any, has_profile_limits: bool) -> Columns:
    """Completes a logistic fit's Wald table. `profile` is any lower limits, upper limits and likelihood ratios."""
    table = table | {"odds_ratio": exp(table["estimate"])}
    if has_profile_limits:
        table |= {"conf_low": np.array(profile[0]), "conf_high": np.array(profile[1])}
    if has_likelihood_ratios(profile):
        statistic = np.array(profile[2])
        df = np.where(np.isnan(statistic), np.nan, 1)
        table |= {"statistic": statistic, "df": df, "p_value": chi_squared_p_value(statistic, 1)}
    return table
