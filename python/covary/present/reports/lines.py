"""Sentences for lines, curves and comparisons of lines or methods."""

import math
from dataclasses import replace

from covary.display.numbers import counted
from covary.display.rounding import reported_p, share
from covary.inference.lines import JACKKNIFE_METHODS, NAMES, RANK_METHODS
from covary.models.agreement import MethodComparison
from covary.models.curves import Curve
from covary.models.line import Line
from covary.models.line_groups import LineComparison
from covary.present.reports.wording import (
    MOST_WORDED,
    Wording,
    chi_squared,
    data_sentences,
    is_clear,
    joined,
    stated,
    word,
)

FITTED_BY = {
    "sma": "standardised major axis regression",
    "ma": "major axis regression",
    "ranged_ma": "ranged major axis regression",
    "ols": "least squares",
    "weighted_deming": "weighted Deming regression",
    "theil_sen": "the Theil-Sen method",
}
METHODS = {
    "sma": "The slope is the ratio of the two standard deviations, with the sign of the correlation.",
    "ma": "The line minimises the squared perpendicular distances of the points.",
    "ranged_ma": "The line is the major axis of the ranged variables, taken back to their own units.",
    "ols": "The line minimises the squared vertical distances of the points.",
    "deming": "The line allows for error of constant variance in both variables.",
    "weighted_deming": "The line allows for error in both variables that is proportional to their level.",
    "passing_bablok": "The slope is a shifted median of the slopes between pairs of points; intervals are from ranks.",
    "theil_sen": "The slope is the median of the slopes between pairs of points; its interval is from ranks.",
}


def fitted_by(method: str, is_robust: bool = False) -> str:
    return "robust " * is_robust + FITTED_BY.get(method, NAMES[method])


def _method(line: Line) -> str:
    parts = [f"{NAMES[line.method]}.", METHODS[line.method]]
    if line.method in JACKKNIFE_METHODS:
        parts.append(
            f"The error variance of x over that of y was taken as {line._options.error_ratio:g}. Standard errors are "
            "by the jackknife."
        )
    parts += ["Outlying points are given less weight, by Huber's method."] * line.robust
    return " ".join(parts + ["Both variables were taken as base-10 logarithms."] * line.log)


def _names(line: Line) -> tuple[str, str]:
    return line._specification.terms[-1], line._specification.response_name


@word.register
def _line(line: Line) -> Wording:
    (x, y), slope, level = _names(line), line["slope"], line.level
    has_intercept = line._specification.intercept
    intercept = f", and the intercept {stated(line['intercept'], level, tested=False)}" if has_intercept else ""
    finding = "There was no clear evidence of an association"
    if is_clear(slope.p_value, level):
        finding = f"The association was {'positive' if slope.statistic > 0 else 'negative'}"
    sentences = [
        f"A line{' through the origin' * (not has_intercept)} was fitted to {y} against {x} by "
        f"{fitted_by(line.method, line.robust)} "
        f"(n = {line.n:,}).",
        f"The slope was {stated(slope, level, tested=False)}{intercept}.",
        f"{finding} ({'uncentred ' * (not has_intercept)}R-squared = {share(line.r_squared)}, "
        f"{'by ranks ' * (line.method in RANK_METHODS)}{reported_p(slope.p_value, level)}).",
    ]
    exact = ["The points lie on the line exactly, so the intervals and tests mean nothing."]
    cautions = [*line.cautions.values(), *exact * (line._inference.is_exact)]
    return Wording(sentences + data_sentences(line), _method(line), cautions)


@word.register
def _curve(curve: Curve) -> Wording:
    b, is_power = curve["b"], curve.form == "power"
    x, y = curve._specification.inputs[0].name, curve._specification.inputs[-1].name
    step = math.log(2) if is_power else math.log(curve.base)
    low, high = sorted([b.conf_low * step, b.conf_high * step])
    factor = stated(
        replace(b, estimate=b.estimate * step, conf_low=low, conf_high=high), curve.level, "ratio", tested=False
    )
    change = f"doubling of {x}" if is_power else f"increase of 1 in {x}"
    a = curve.log_fit["Intercept"]
    sentences = [
        f"The {'power law' if is_power else 'exponential'} {curve._equation} was fitted by least squares on "
        f"logarithms (n = {curve.n:,}, R-squared = {share(curve.r_squared)} on that scale).",
        f"It gave b = {stated(b, curve.level)}"
        + (f" and a = {stated(a, curve.level, 'ratio', tested=False)}." if 0 < curve.a < math.inf else "."),
        f"Each {change} was associated with {factor} times the median {y}."
        if is_clear(b.p_value, curve.level)
        else f"There was no clear evidence of an association between {x} and {y}.",
    ]
    method = (
        f"Least squares of {curve.log_fit.formula}, with t intervals. The curve is taken back from logarithms with no "
        "correction, so it gives medians."
    )
    return Wording(sentences + data_sentences(curve), method)


@word.register
def _line_comparison(result: LineComparison) -> Wording:
    lines, level = result._lines, result.level
    x, y = _names(first := lines[0][1])
    sentences = [
        f"Lines of {y} against {x} were fitted by {fitted_by(result.method)} in {counted(len(lines), 'group')} of "
        f"{result.group} (n = {result.n:,})."
    ]
    if len(lines) <= MOST_WORDED:
        slopes = (f"{stated(line['slope'], level, tested=False)} for {label}" for label, line in lines)
        sentences.append(f"The slope was {joined(slopes)}.")
    if is_clear(result.slope_test.p_value, level):
        sentences.append(f"The slopes differed ({chi_squared(result.slope_test, level)}).")
    else:
        elevation, shift = (
            f"{'' if is_clear(test.p_value, level) else 'no clear '}evidence of {what} ({chi_squared(test, level)})"
            for test, what in (
                (result.elevation_test, "a difference in elevation"),
                (result.shift_test, "a shift along the line"),
            )
        )
        sentences += [
            f"There was no clear evidence that the slopes differed ({chi_squared(result.slope_test, level)}), and the "
            f"common slope was {stated(result['common_slope'], level)}.",
            f"At that slope there was {elevation}, and {shift}.",
        ]
    method = (
        f"{_method(first)} The common slope is tested by a likelihood ratio, and elevation and shift by Wald tests."
    )
    return Wording(sentences + data_sentences(result), method, list(result.cautions.values()))


@word.register
def _method_comparison(result: MethodComparison) -> Wording:
    (reference, candidate), unit = _names(result.line), "%" if result.differences == "percent" else ""

    def worded(term: str, unit: str = "", scale: str = "linear") -> str:
        return stated(result[term], result.level, scale, unit=unit, tested=False)

    sentences = [
        f"The candidate ({candidate}) was compared with the reference ({reference}) on {result.n:,} samples, by "
        f"{fitted_by(result.method)}.",
        f"The slope was {worded('slope', scale='slope')}, and the intercept {worded('intercept')}.",
        result._conclusion(),
        f"The mean difference ({candidate} minus {reference}) was {worded('bias', unit)}, and the limits of agreement "
        f"({result.multiplier:g} SD) were {worded('lower_limit', unit)} and {worded('upper_limit', unit)}.",
        f"Lin's concordance was {worded('concordance', scale='correlation')}.",
        *result._decisions(),
    ]
    method = (
        f"{_method(result.line)} The limits of agreement are Bland and Altman's: the mean difference plus and minus "
        f"{result.multiplier:g} standard deviations, "
        f"{'in percent of the mean of each pair' if unit else 'in the units of the data'}."
    )
    if result._allowed:
        method += (
            " A bias is acceptable when its whole interval is within the allowance, not acceptable when it is wholly "
            "beyond, and otherwise inconclusive."
        )
    return Wording(sentences + data_sentences(result), method, result._cautions())
