"""Checks of keyword options and names."""

import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from covary.errors import DataError


def check_level(level: Any) -> float:
    if 0 < (level if type(level) is float else _as_float(level)) < 1:
        return float(level)
    raise DataError(f"`level` must be between 0 and 1, such as 0.95, not {level!r}.", option="level")


def check_number(option: str, value: Any, positive: bool = False) -> float:
    if not (0 if positive else -math.inf) < _as_float(value) < math.inf:
        raise DataError(
            f"`{option}` must be a {'positive' if positive else 'finite'} number, not {value!r}.", option=option
        )
    return float(value)


def _as_float(value: Any) -> float:
    """NaN for what is no number, or is too large to be a float."""
    try:
        return float(value) if isinstance(value, int | float | Real) else math.nan
    except OverflowError:
        return math.nan


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise DataError(f"`{option}` must be one of {listed}, not {value!r}.", option=option)


def check_flag(option: str, value: Any) -> bool:
    if value not in (True, False):
        raise DataError(f"`{option}` must be True or False, not {value!r}.", option=option)
    return bool(value)


def check_weight_kind(weight_kind: Any, has_weights: bool) -> None:
    if weight_kind is None:
        return
    check_choice("weight_kind", weight_kind, ("precision", "frequency", "sampling"))
    if not has_weights and weight_kind != "precision":
        raise DataError(
            f'`weight_kind="{weight_kind}"` says what the weights are, so it needs `weights=` too.',
            option="weight_kind",
        )


def refuses_missing(missing: str) -> bool:
    if missing == "drop":
        return False
    check_choice("missing", missing, ("drop", "raise"))
    return True


def listing(items: Iterable[Any], most: int = 10) -> str:
    shown = [f"`{item}`" for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: Any, known: Collection[str], what: str) -> str:
    """The nearest known name, or else a list of them."""
    from difflib import get_close_matches

    if not known:
        return f"There are no {what}."
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f"Did you mean `{by_folded[nearest[0]]}`?" if nearest else f"The {what} are {listing(known)}."
