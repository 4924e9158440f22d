"""How well two methods agree: Bland and Altman's limits, Lin's concordance, and verdicts on bias."""

import math
from typing import Any

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.display.numbers import number, percent
from covary.inference.distributions import t_quantile
from covary.inference.estimates import Columns, wald_table


def mean_and_deviation(moments: _core.Moments) -> tuple[float, float]:
    """Of the y column."""
    return moments.y_axis.value_of(moments.y_mean), math.sqrt(
        max(moments.syy, 0) / (moments.n - 1)
    ) / moments.y_axis.scale


def limits_of_agreement(differences: _core.Moments, multiplier: float, level: float) -> Columns:
    """Rows for the bias and its two limits."""
    (bias, sd) = mean_and_deviation(differences)
    n = differences.n
    limit_error = sd * math.sqrt(1 / n + multiplier**2 / (2 * (n - 1)))
    estimates = bias + np.array([0, -multiplier * sd, multiplier * sd])
    return wald_table(estimates, np.array([sd / math.sqrt(n), limit_error, limit_error]), n - 1, level)


def accuracy_of(x_spread: Any, y_spread: Any, bias: Any) -> Any:
    """Lin's factor that takes r to the concordance. The spreads are over n."""
    return 2 / (x_spread / y_spread + y_spread / x_spread + (bias / x_spread) * (bias / y_spread))


def concordance(pair: _core.Moments, differences: _core.Moments, level: float) -> Columns:
    """One row. The limits are on Fisher's z scale, with Lin's corrected variance of 2000."""
    n = pair.n
    r = pair.summary()[0]
    x_spread = math.sqrt(pair.sxx / n) / pair.x_axis.scale
    y_spread = math.sqrt(pair.syy / n) / pair.y_axis.scale
    unit = math.sqrt(x_spread) * math.sqrt(y_spread)
    (bias, sd) = mean_and_deviation(differences)
    shift = (bias / unit) ** 2
    accuracy = accuracy_of(x_spread, y_spread, bias)
    value = r * accuracy
    lack = ((sd / unit) ** 2 * (n - 1) / n + shift) * accuracy / 2  # 1 - value, without cancelling
    room = lack * (2 - lack)
    variance = (
        (1 - r * r) * accuracy**2 * room + 2 * value**2 * accuracy * lack * shift - (value * accuracy * shift) ** 2 / 2
    ) / (n - 2)
    error = math.sqrt(max(variance, 0))
    table = wald_table(np.array([value]), np.array([error]), math.inf, level)
    if room > 0:
        z = math.log((2 - lack) / lack) / 2
        margin = t_quantile(level, math.inf) * error / room
        table |= wald_table(np.array([z]), np.array([error / room]), math.inf, level)
        table |= {"estimate": np.array([value]), "std_error": np.array([error])}
        table |= {"conf_low": np.tanh([z - margin]), "conf_high": np.tanh([z + margin])}
    return table


def verdicts(low: Floats, high: Floats, allowed: Floats) -> list[str]:
    """Acceptable when the whole interval is within the allowable bias, and not when it is wholly beyond."""
    within = (low >= -allowed) & (high <= allowed)
    beyond = (low > allowed) | (high < -allowed)
    return list(map(str, np.where(within, "acceptable", np.where(beyond, "not acceptable", "inconclusive"))))


def bias_columns(levels: Floats, figures: Columns, allowed: Floats) -> dict[str, Any]:
    table: dict[str, Any] = {"decision_level": levels}
    table |= {name: figures[name] for name in ("estimate", "std_error", "conf_low", "conf_high")}
    table["percent"] = 100 * figures["estimate"] / np.where(levels == 0, np.nan, levels)
    if len(allowed):
        table |= {"allowable": allowed, "verdict": verdicts(figures["conf_low"], figures["conf_high"], allowed)}
    return table


def decision_sentences(table: dict[str, Any], level: float) -> list[str]:
    sentences = []
    for k, at in enumerate(table["decision_level"]):
        estimate, low, high = (number(table[name][k], 3) for name in ("estimate", "conf_low", "conf_high"))
        interval = "" if math.isnan(table["conf_low"][k]) else f" ({percent(level)} CI {low} to {high})"
        verdict = (
            f", which against an allowable {table['allowable'][k]:.4g} is {table['verdict'][k]}"
            if "verdict" in table and interval
            else ""
        )
        sentences.append(f"At {at:g} the bias was {estimate}{interval}{verdict}.")
    return sentences
