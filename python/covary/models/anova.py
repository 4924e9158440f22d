"""The comparison of nested models."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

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
    df_residual, deviance = np.array([fit.df_residual for fit in fits]), np.array([fit.deviance for fit in fits])
    df, fall = (np.concatenate([[np.nan], own[:-1] - own[1:]]) for own in (df_residual, deviance))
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


def _require_nested(small: Regression, large: Regression) -> None:
    both = f"`{small.formula}` and `{large.formula}`"

    def used(fit: Regression, output: str) -> Floats:
        values = fit._per_row(output)
        return values if len(values) == fit._rows_used else values[~np.isnan(values)]

    if (small.n, small._rows_used) != (large.n, large._rows_used):
        raise DataError(
            f"{both} were fitted on different rows ({small.n:,} and {large.n:,}). "
            "Drop the rows that either lacks, and refit both."
        )
    response = used(large, "response")
    low, high = float(response.min()), float(response.max())
    size = high - low or 1.0
    if np.abs(used(small, "response") - response).max() > 1e-12 * size + 4 * math.ulp(max(-low, high)):
        raise DataError(f"{both} were fitted on different rows, or to different responses.")
    root: Any = 1 / size
    total = float(large._rows_used)  # of the weights, where the largest is 1
    if max(small._specification.weights, large._specification.weights) >= 0:
        if not np.array_equal(used(small, "weight"), weights := used(large, "weight")):
            raise DataError(f"{both} were fitted with different weights.")
        weights = weights / weights.max()
        root, total = np.sqrt(weights) / size, weights.sum()
    # The larger model's residuals are orthogonal to all it can fit, which must include the smaller model's fit.
    residuals = used(large, "residual") * root
    if isinstance(large, LinearFit):
        difference = used(small, "residual") * root - residuals
    else:
        difference = (used(small, "link") - used(large, "link")) * root
    left, moved = math.sqrt(residuals @ residuals), math.sqrt(difference @ difference)
    rounding = 1e-12 * (left + moved) * math.sqrt(total)
    if small.rank == large.rank or abs(residuals @ difference) > 1e-6 * left * (moved + 1e-3 * left) + rounding:
        raise DataError(f"{both} are not nested: neither is the other with terms removed. Compare their `aic` instead.")
