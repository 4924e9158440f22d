"""Numbers as a paper gives them: to the digits that their uncertainty supports."""

import math

from covary.display.numbers import percent

MOST_DIGITS = 10
MOST_EXTRA_PLACES = 3  # to keep a limit off a landmark
SMALLEST_REPORTED_P = 0.001
LARGEST_REPORTED_P = 0.99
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
    decimals = [places] * 3
    if scale == "ratio":
        is_narrow = high < 2 * low
        decimals = [max(places, 2 - _size(value)) if is_narrow else 2 - _size(value) for value in values]
    # For each limit that would be rounded onto a landmark, the further places that tell the two apart.
    hidden = [
        -_size(value - mark) - kept
        for value, kept in zip(values[1:], decimals[1:], strict=True)
        for mark in LANDMARKS[scale]
        if round(value, kept) == mark != value
    ]
    extra = max((more for more in hidden if more <= MOST_EXTRA_PLACES), default=0)
    first, second, third = (_to_places(value, kept + extra) for value, kept in zip(values, decimals, strict=True))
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
    smallest = min(SMALLEST_REPORTED_P, alpha)
    if value < smallest:
        return f"p < {smallest:g}"
    if value > LARGEST_REPORTED_P:
        return f"p > {LARGEST_REPORTED_P}"
    fewest = 2 if value >= 0.1 else max(3, -_size(value))
    places = next((k for k in range(fewest, 9) if (round(value, k) - alpha) * (value - alpha) > 0), fewest)
    return f"p = {value:.{places}f}"


def _size(value: float) -> int:
    """The power of ten of the leading digit."""
    return math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else 0


def _to_places(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    value = round(float(value), places) + 0.0  # adding zero turns -0.0 into 0.0
    if value == 0:
        return f"{0:.{places if 0 < places < 7 else 0}f}"
    if -6 < _size(value) < 12:
        return f"{value:,.{max(places, 0)}f}"
    return f"{value:.{min(max(_size(value) + places, 0), MOST_DIGITS)}e}"
