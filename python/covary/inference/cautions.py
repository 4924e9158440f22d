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

MOST_CODES = 8


def nonlinear(reset: Finding, squares: Mapping[str, Finding], least_size: float, advice: str) -> str | None:
    found = [(name, finding) for name, finding in [*squares.items(), ("", reset)] if finding.size >= least_size]
    found = [(name, finding) for name, finding in found if finding.test.p_value < 0.005 / max(1, len(squares))]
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
    df, usual = n - rank, max(0.5, fdtri(rank, max(1, n - rank), 0.5))
    if (distance := worst.cooks_distance) > usual * (1 if t_p_value(worst.student_residual, df - 1) < 0.01 else 5):
        measure = "leverage 1" if math.isinf(distance) else f"Cook's distance {number(distance, 2)}"
    else:
        worst = rows.most_extreme
        is_unlikely = n * t_p_value(worst.student_residual, df - 1) < 0.001
        if not (is_unlikely and (abs(worst.dffits) > 1 or abs(worst.student_residual) > math.sqrt(0.1 * df))):
            return None
        measure = f"studentised residual {number(worst.student_residual, 2)}"
    row = worst.row
    return (
        f"Row {row} (counting from 0) is an influential point ({measure}): {effect_of_row(row)}. Check it for a "
        "mistake, and if it is sound, report the result with and without it."
    )


def heteroscedastic(finding: Finding, advice: str) -> str | None:
    if not (finding.test.p_value < 0.02 and finding.size > 0.2):
        return None
    return (
        f"The scatter is not constant: the residual variance typically differs from its average by {finding.size:.0%} "
        f"across the predictors (Breusch-Pagan {p_clause(finding.test.p_value)}), so intervals and p-values "
        f"may be off. {advice}"
    )


def non_normal(finding: Finding, residuals: Floats) -> str | None:
    """The residuals are centred."""
    if not (finding.test.p_value < 0.005 and finding.size > 0.02):
        return None
    squares, n = residuals**2, len(residuals)
    variance = float(squares.mean())
    skewness, kurtosis = squares @ residuals / n / variance**1.5, squares @ squares / n / variance**2
    shape = (
        f"skewed to the {'right' if skewness > 0 else 'left'}"
        if abs(skewness) > 0.5
        else "heavy-tailed"
        if kurtosis > 3
        else "light-tailed"
    )
    harm = "intervals and p-values are only approximate"
    if n >= 100:
        harm = "prediction intervals are unreliable, though the estimates' own are little affected with this many rows"
    return (
        f"The residuals are not normal but {shape} (Shapiro-Wilk W = {finding.test.statistic:.2f}, "
        f"{p_clause(finding.test.p_value)}), so {harm}. "
        "Try transforming the response, for example by its logarithm, or use a rank method."
    )


def autocorrelation(finding: Finding, advice: str) -> str | None:
    if not (finding.test.p_value < 0.002 and finding.size > 0.15):
        return None
    return (
        f"Successive rows are not independent: neighbouring residuals have a correlation of {finding.size:.2f} "
        f"(Durbin-Watson {finding.test.statistic:.2f}), so standard errors may be too small, by a factor of up to "
        f"{math.sqrt((1 + finding.size) / (1 - finding.size)):.1f}. {advice} A missed curve or group in sorted "
        "rows looks the same."
    )


def restricted_range(name: str, values: Floats, reference: tuple[float, float]) -> str | None:
    low, high = float(values.min()), float(values.max())
    covered = max(0, min(high, reference[1]) - max(low, reference[0])) / (reference[1] - reference[0])
    if covered >= 0.6:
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
        3 <= len(levels) <= min(MOST_CODES, len(values) / 3)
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
    if high := [name for name, factor in inflation.items() if factor > 10]:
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
