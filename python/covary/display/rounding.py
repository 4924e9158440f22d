"""Numbers as a paper gives them: to the digits that their uncertainty supports."""

import math

from covary.display.numbers import percent

MOST_DIGITS = 10
LANDMARKS = {"linear": (0,), "slope": (0, 1), "ratio": (1,), "correlation": (-1, 0, 1)}


def rounded(estimate: float, low: float, high: float, scale: str = "linear") -> tuple[str, str, str]:
    """An estimate and its limits, to the place of the second digit of the margin.

    A "correlation" needs only the first, but has at least two decimals. A "ratio" keeps at least three digits of each
    figure. A limit is not rounded onto a landmark of its scale, which would hide the side that it lies on.
    """
    values = float(estimate), float(low), float(high)
    margin = min((gap for gap in (values[0] - values[1], values[2] - values[0]) if 0 < gap < math.inf), default=0)
    if margin <= abs(estimate) * 10.0**-MOST_DIGITS:
        places = 2 if scale == "correlation" else 2 - _size(estimate)
    else:
        places = max(2, -_size(margin)) if scale == "correlation" else 1 - _size(margin)
    own = [places] * 3
    if scale == "ratio":
        own = [max(places, 2 - _size(value)) if high < 2 * values[1] else 2 - _size(value) for value in values]
    hidden = [
        -_size(value - mark) - kept
        for value, kept in zip(values[1:], own[1:], strict=True)
        for mark in LANDMARKS[scale]
        if round(value, kept) == mark != value
    ]
    extra = max((more for more in hidden if more <= 3), default=0)
    first, second, third = (_to_places(value, kept + extra) for value, kept in zip(values, own, strict=True))
    return first, second, third


def interval(estimate: float, low: float, high: float, level: float, scale: str = "linear", unit: str = "") -> str:
    """Such as "95% CI 1.2 to 3.4"."""
    if math.isnan(low) or math.isnan(high):
        return "no interval"
    _, first, last = rounded(estimate, low, high, scale)
    return f"{percent(level)} CI {first}{unit} to {last}{unit}"


def significant(value: float, digits: int = 3) -> str:
    return _to_places(value, max(digits - 1 - _size(value), 0) if abs(value) < 1e9 else digits - 1 - _size(value))


def share(value: float) -> str:
    """R-squared and its like: two decimals, or up to six to tell it from 0 or 1."""
    return _to_places(value, next((places for places in range(2, 7) if round(value, places) not in (0, 1)), 2))


def reported_p(value: float, level: float = 0.95) -> str:
    """With as many decimals as keep it on its own side of the significance level."""
    alpha = round(1 - level, 12)
    if math.isnan(value):
        return "p undefined"
    if value < min(0.001, alpha):
        return f"p < {min(0.001, alpha):g}"
    if value > 0.99:
        return "p > 0.99"
    fewest = 2 if value >= 0.1 else max(3, -_size(value))
    places = next((k for k in range(fewest, 9) if (round(value, k) - alpha) * (value - alpha) > 0), fewest)
    return f"p = {value:.{places}f}"


def _size(value: float) -> int:
    return math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else 0


def _to_places(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    value = round(float(value), places) + 0.0  # the sum has no negative zero
    if value == 0:
        return f"{0:.{places if 0 < places < 7 else 0}f}"
    if -6 < _size(value) < 12:
        return f"{value:,.{max(places, 0)}f}"
    return f"{value:.{min(max(_size(value) + places, 0), MOST_DIGITS)}e}"
