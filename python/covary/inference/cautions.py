"""When a finding deserves a caution, and its sentence: what is wrong, how much it matters, and what to do.

On large data every test is significant, and on small data every effect looks large, so a caution needs both.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from covary.data.kinds import Floats
from covary.display.numbers import number, p_clause
from covary.inference.diagnostics import Finding
from covary.inference.distributions import t_p_value
from covary.inference.influence import Examined
from covary.options import listing

# A caution needs a p-value below its _P and a size above its _SIZE. diagnostics.py defines each test's size.
CURVATURE_P = 0.005  # shared among the predictors; the least size depends on the family
VARIANCE_P = 0.02
VARIANCE_SIZE = 0.2
NORMALITY_P = 0.005
NORMALITY_SIZE = 0.02
DEPENDENCE_P = 0.002
DEPENDENCE_SIZE = 0.15

LEAST_COOKS_DISTANCE = 0.5  # or the median of its F distribution, if that is more
LARGE_RESIDUAL_P = 0.01
ORDINARY_RESIDUAL_FACTOR = 5  # a row whose residual is not large needs this many times that distance
OUTLIER_P = 0.001  # after Bonferroni's correction
OUTLIER_SHARE = 0.1  # an outlier matters if its squared studentised residual is this share of the degrees of freedom

LEAST_SKEWNESS = 0.5
NORMAL_KURTOSIS = 3
LARGE_SAMPLE = 100  # rows, from which estimates are near normal even if the residuals are not
LEAST_COVERAGE = 0.6  # of a reference range
MOST_INFLATION = 10
FEWEST_CODES = 3
MOST_CODES = 8
ROWS_PER_CODE = 3


def nonlinear(reset: Finding, squares: Mapping[str, Finding], least_size: float, advice: str) -> str | None:
    found = [(name, finding) for name, finding in [*squares.items(), ("", reset)] if finding.size >= least_size]
    found = [(name, finding) for name, finding in found if finding.test.p_value < CURVATURE_P / max(1, len(squares))]
    if not found:
        return None
    name, (test, size) = max(found, key=lambda item: (bool(item[0]), item[1].size))
    return (
        f"The relation{f' with `{name}`' if name else ''} is curved: allowing a curve would explain {size:.0%} of the "
        f"variation that is now unexplained ({p_clause(test.p_value)}), so one slope misdescribes it. {advice}"
    )


def outlier(rows: Examined, n: int, rank: int, effect_of_row: Callable[[int], str]) -> str | None:
    from scipy.special import fdtri

    worst = rows.most_influential
    df = n - rank
    limit = max(LEAST_COOKS_DISTANCE, fdtri(rank, max(1, df), 0.5))
    has_large_residual = t_p_value(worst.student_residual, df - 1) < LARGE_RESIDUAL_P
    if not has_large_residual:
        limit *= ORDINARY_RESIDUAL_FACTOR
    if (distance := worst.cooks_distance) > limit:
        measure = "leverage 1" if math.isinf(distance) else f"Cook's distance {number(distance, 2)}"
    else:
        worst = rows.most_extreme
        is_unlikely = n * t_p_value(worst.student_residual, df - 1) < OUTLIER_P
        matters = abs(worst.dffits) > 1 or abs(worst.student_residual) > math.sqrt(OUTLIER_SHARE * df)
        if not (is_unlikely and matters):
            return None
        measure = f"studentised residual {number(worst.student_residual, 2)}"
    row = worst.row
    return (
        f"Row {row} (counting from 0) is an influential point ({measure}): {effect_of_row(row)}. Check it for a "
        "mistake, and if it is sound, report the result with and without it."
    )


def heteroscedastic(finding: Finding, advice: str) -> str | None:
    if not (finding.test.p_value < VARIANCE_P and finding.size > VARIANCE_SIZE):
        return None
    return (
        f"The scatter is not constant: the residual variance typically differs from its average by {finding.size:.0%} "
        f"across the predictors (Breusch-Pagan {p_clause(finding.test.p_value)}), so intervals and p-values "
        f"may be off. {advice}"
    )


def non_normal(finding: Finding, residuals: Floats) -> str | None:
    """The residuals are centred."""
    if not (finding.test.p_value < NORMALITY_P and finding.size > NORMALITY_SIZE):
        return None
    n = len(residuals)
    squares = residuals**2
    variance = float(squares.mean())
    skewness = squares @ residuals / n / variance**1.5
    kurtosis = squares @ squares / n / variance**2
    if abs(skewness) > LEAST_SKEWNESS:
        shape = "skewed to the right" if skewness > 0 else "skewed to the left"
    else:
        shape = "heavy-tailed" if kurtosis > NORMAL_KURTOSIS else "light-tailed"
    harm = "intervals and p-values are only approximate"
    if n >= LARGE_SAMPLE:
        harm = "prediction intervals are unreliable, though the estimates' own are little affected with this many rows"
    return (
        f"The residuals are not normal but {shape} (Shapiro-Wilk W = {finding.test.statistic:.2f}, "
        f"{p_clause(finding.test.p_value)}), so {harm}. "
        "Try transforming the response, for example by its logarithm, or use a rank method."
    )


def autocorrelation(finding: Finding, advice: str) -> str | None:
    if not (finding.test.p_value < DEPENDENCE_P and finding.size > DEPENDENCE_SIZE):
        return None
    return (
        f"Successive rows are not independent: neighbouring residuals have a correlation of {finding.size:.2f} "
        f"(Durbin-Watson {finding.test.statistic:.2f}), so standard errors may be too small, by a factor of up to "
        f"{math.sqrt((1 + finding.size) / (1 - finding.size)):.1f}. {advice} A missed curve or group in sorted "
        "rows looks the same."
    )


def restricted_range(name: str, values: Floats, reference: tuple[float, float]) -> str | None:
    low = float(values.min())
    high = float(values.max())
    covered = max(0, min(high, reference[1]) - max(low, reference[0])) / (reference[1] - reference[0])
    if covered >= LEAST_COVERAGE:
        return None
    return (
        f"`{name}` runs from {number(low)} to {number(high)}, which covers only {covered:.0%} of the range of interest "
        f"({reference[0]:g} to {reference[1]:g}). A narrow range weakens the correlation, and says nothing of the "
        "relation outside it. Collect data across the whole range."
    )


def are_codes(values: Floats) -> bool:
    """Whether the values are just 0, 1, 2, ... or 1, 2, 3, ..., each several times over."""
    levels = np.unique(values)
    return (
        FEWEST_CODES <= len(levels) <= min(MOST_CODES, len(values) / ROWS_PER_CODE)
        and levels[0] in (0, 1)
        and bool(np.all(np.diff(levels) == 1))
    )


def categorical(name: str, values: Floats, advice: str) -> str:
    return (
        f"`{name}` takes only the whole numbers {values.min():g} to {values.max():g}, so it may be a categorical "
        "variable treated as a number. That assumes its steps are ordered and equal, and means nothing if they are "
        f"labels. {advice}"
    )


def collinear(inflation: Mapping[str, float], aliased: list[str]) -> str | None:
    """`inflation` is per degree of freedom."""
    if high := [name for name, factor in inflation.items() if factor > MOST_INFLATION]:
        worst = max(inflation[name] for name in high)
        return (
            f"The predictors are collinear: {listing(high)} can largely be told from the others (variance inflation "
            f"up to {number(worst, 3)}), which widens an interval up to {number(math.sqrt(worst), 2)} times. "
            "Predictions are unharmed, but single coefficients are unstable. Drop or combine some of them."
        )
    if aliased:
        return (
            f"The predictors are exactly collinear, so there is no estimate for {listing(aliased)}, whose effect other "
            "terms absorb. Drop the repeated information, or merge levels that have empty cells."
        )
    return None
