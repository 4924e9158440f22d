"""Numbers as people like to read them."""

import math

SMALLEST_P = 1e-300


def number(value: float, digits: int = 4, beside: float = math.nan) -> str:
    """`digits` significant digits, or as many more as it takes to show a standard error `beside` it to two."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    if 0 < beside < math.inf:
        digits = min(max(digits, size - math.floor(math.log10(beside)) + 2), 10)
    if -5 < size < 10:
        return f"{value:.{max(0, digits - 1 - size)}f}"
    return f"{value:.{digits - 1}e}"


def p_value(value: float) -> str:
    if value < SMALLEST_P:
        return f"< {SMALLEST_P}"
    return f"{value:.1e}" if value < 1e-4 else number(value, 2 if value < 0.01 else 3)


def p_clause(value: float) -> str:
    return f"p {p_value(value)}" if value < SMALLEST_P else f"p = {p_value(value)}"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def count_range(low: float, high: float) -> str:
    return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"
