"""The comparison of nested models."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.frames import frame
from covary.errors import DataError
from covary.inference.distributions import chi_squared_p_value, f_p_value, ratio
from covary.models.logit import LogisticFit
from covary.models.ols import LinearFit
from covary.models.regression import Regression


def anova(*fits: Regression) -> Any:
    """A frame with a row per model, each tested against the one before; for one model, its `anova()`.

    Linear fits get F tests, with the residual variance of the largest. Logistic fits get likelihood ratio tests.
    The models must be nested, and fitted to the same response, weights and rows.
    """
    if not fits or type(fits[0]) not in (LinearFit, LogisticFit) or len({type(fit) for fit in fits}) > 1:
        raise DataError("`anova` compares results of `ols`, or results of `logit`, as in `anova(small, large)`.")
    if len(fits) == 1:
        return fits[0].anova()
    if any(fit.se != "classical" or getattr(fit, "firth", False) for fit in fits):
        raise DataError(
            "Comparing deviances does not apply to robust errors or Firth fits. Use the larger fit's `.anova()`, "
            "which gives Wald tests, or compare classical fits."
        )
    for first, second in pairwise(fits):
        _require_nested(*sorted([first, second], key=lambda fit: fit.rank))
    df_residual = np.array([fit.df_residual for fit in fits])
    deviance = np.array([fit.deviance for fit in fits])
    df = _falls(df_residual)
    fall = _falls(deviance)
    table = {"model": [fit.formula for fit in fits], "df_residual": df_residual, "deviance": deviance, "df": df}
    gain = np.maximum(fall * np.sign(df), 0)
    if isinstance(largest := max(fits, key=lambda fit: fit.rank), LinearFit):
        if largest.df_residual == 0 or largest.deviance == 0:
            raise DataError(f"`{largest.formula}` fits exactly, which leaves no residual variance to test against.")
        statistic = ratio(gain / abs(df), largest.sigma**2)
        p_value = f_p_value(statistic, abs(df), largest.df_residual)
        table |= {"sum_sq": fall, "statistic": statistic, "p_value": p_value}
    else:
        table |= {"statistic": gain, "p_value": chi_squared_p_value(gain, abs(df))}
    return frame(table, fits[0]._library)


def _falls(values: Floats) -> Floats:
    """How much lower each value is than the one before; NaN for the first."""
    return np.concatenate([[np.nan], values[:-1] - values[1:]])


class _FitValues(NamedTuple):
    """As `FitValues` in the core."""

    response: Floats
    weight: Floats
    link: Floats


def _values_of(fit: Regression, is_weighted: bool) -> _FitValues:
    return _FitValues(
        response=fit._per_row("response"),
        weight=fit._per_row("weight") if is_weighted else np.empty(0),
        link=fit._per_row("residual" if fit._family.is_least_squares else "link"),
    )


def _require_nested(small: Regression, large: Regression) -> None:
    both = f"`{small.formula}` and `{large.formula}`"
    if (small.n, small._rows_used) != (large.n, large._rows_used):
        raise DataError(
            f"{both} were fitted on different rows ({small.n:,} and {large.n:,}). "
            "Drop the rows that either lacks, and refit both."
        )
    is_weighted = any(fit._specification.weights >= 0 for fit in (small, large))
    large_values = _values_of(large, is_weighted)
    residuals = large_values.link if large._family.is_least_squares else large._per_row("residual")
    relation = _core.compare_fits(_values_of(small, is_weighted), large_values, residuals, large._state.model)
    if relation == "different_responses":
        raise DataError(f"{both} were fitted on different rows, or to different responses.")
    if relation == "different_weights":
        raise DataError(f"{both} were fitted with different weights.")
    if relation == "not_nested" or small.rank == large.rank:
        raise DataError(f"{both} are not nested: neither is the other with terms removed. Compare their `aic` instead.")
