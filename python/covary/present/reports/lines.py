"""Sentences for lines, curves and comparisons of lines or methods."""

import math
from dataclasses import replace

from covary.display.numbers import counted
from covary.display.rounding import reported_p, share
from covary.inference.influence import EXACT_FIT
from covary.inference.lines import JACKKNIFE_METHODS, NAMES, RANK_METHODS
from covary.present.reports.wording import (
    MOST_WORDED,
    Wording,
    chi_squared,
    data_sentences,
    evidence,
    is_clear,
    joined,
    stated,
    word,
)
from covary.present.views import CurveView, LineComparisonView, LineView, MethodComparisonView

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
    name = FITTED_BY.get(method, NAMES[method])
    return f"robust {name}" if is_robust else name


def _method(line: LineView) -> str:
    parts = [f"{NAMES[line.method]}.", METHODS[line.method]]
    if line.method in JACKKNIFE_METHODS:
        parts.append(
            f"The error variance of x over that of y was taken as {line.error_ratio:g}. Standard errors are "
            "by the jackknife."
        )
    if line.robust:
        parts.append("Outlying points are given less weight, by Huber's method.")
    if line.log:
        parts.append("Both variables were taken as base-10 logarithms.")
    return " ".join(parts)


def _names(line: LineView) -> tuple[str, str]:
    return line.specification.terms[-1], line.specification.response_name


@word.register
def _line(line: LineView) -> Wording:
    x, y = _names(line)
    slope = line["slope"]
    level = line.level
    has_intercept = line.specification.intercept
    intercept = f", and the intercept {stated(line['intercept'], level, tested=False)}" if has_intercept else ""
    finding = f"There was {evidence(slope.p_value, level)} of an association"
    if is_clear(slope.p_value, level):
        finding = f"The association was {'positive' if slope.statistic > 0 else 'negative'}"
    subject = "A line" if has_intercept else "A line through the origin"
    r_squared = "R-squared" if has_intercept else "uncentred R-squared"
    basis = "by ranks " if line.method in RANK_METHODS else ""
    sentences = [
        f"{subject} was fitted to {y} against {x} by {fitted_by(line.method, line.robust)} (n = {line.n:,}).",
        f"The slope was {stated(slope, level, tested=False)}{intercept}.",
        f"{finding} ({r_squared} = {share(line.r_squared)}, {basis}{reported_p(slope.p_value, level)}).",
    ]
    cautions = list(line.cautions)
    if line.is_exact:
        cautions.append("The points lie on the line exactly, so the intervals and tests mean nothing.")
    return Wording(sentences + data_sentences(line), _method(line), cautions)


@word.register
def _curve(curve: CurveView) -> Wording:
    b = curve["b"]
    is_power = curve.form == "power"
    x = curve.specification.inputs[0].name
    y = curve.specification.inputs[-1].name
    step = math.log(2) if is_power else math.log(curve.base)
    low, high = sorted([b.conf_low * step, b.conf_high * step])
    factor = stated(
        replace(b, estimate=b.estimate * step, conf_low=low, conf_high=high), curve.level, "ratio", tested=False
    )
    change = f"doubling of {x}" if is_power else f"increase of 1 in {x}"
    a = curve.log_intercept
    sentences = [
        f"The {'power law' if is_power else 'exponential'} {curve.equation} was fitted by least squares on "
        f"logarithms (n = {curve.n:,}, R-squared = {share(curve.r_squared)} on that scale).",
        f"It gave b = {stated(b, curve.level)}"
        + (f" and a = {stated(a, curve.level, 'ratio', tested=False)}." if 0 < curve["a"].estimate < math.inf else "."),
    ]
    if is_clear(b.p_value, curve.level) or curve.is_exact:
        sentences.append(f"Each {change} was associated with {factor} times the median {y}.")
    else:
        sentences.append(f"There was {evidence(b.p_value, curve.level)} of an association between {x} and {y}.")
    method = (
        f"Least squares of {curve.log_formula}, with t intervals. The curve is taken back from logarithms with no "
        "correction, so it gives medians."
    )
    return Wording(sentences + data_sentences(curve), method, [EXACT_FIT] if curve.is_exact else [])


@word.register
def _line_comparison(view: LineComparisonView) -> Wording:
    labels = view.labels
    level = view.level
    first = view.line(0)
    x, y = _names(first)
    sentences = [
        f"Lines of {y} against {x} were fitted by {fitted_by(first.method)} in {counted(len(labels), 'group')} of "
        f"{view.group} (n = {view.n:,})."
    ]
    if len(labels) <= MOST_WORDED:
        slopes = (f"{stated(view.line(k)['slope'], level, tested=False)} for {label}" for k, label in enumerate(labels))
        sentences.append(f"The slope was {joined(slopes)}.")
    if is_clear(view.slope_test.p_value, level):
        sentences.append(f"The slopes differed ({chi_squared(view.slope_test, level)}).")
    else:
        elevation, shift = (
            f"{evidence(test.p_value, level)} of {what} ({chi_squared(test, level)})"
            for test, what in (
                (view.elevation_test, "a difference in elevation"),
                (view.shift_test, "a shift along the line"),
            )
        )
        sentences += [
            f"There was {evidence(view.slope_test.p_value, level)} that the slopes differed "
            f"({chi_squared(view.slope_test, level)}), and the common slope was {stated(view['common_slope'], level)}.",
            f"At that slope there was {elevation}, and {shift}.",
        ]
    method = (
        f"{_method(first)} The common slope is tested by a likelihood ratio, and elevation and shift by Wald tests."
    )
    return Wording(sentences + data_sentences(view), method, list(view.cautions.values()))


@word.register
def _method_comparison(view: MethodComparisonView) -> Wording:
    reference, candidate = _names(view.line)
    unit = "%" if view.differences == "percent" else ""

    def worded(term: str, unit: str = "", scale: str = "linear") -> str:
        return stated(view[term], view.level, scale, unit=unit, tested=False)

    sentences = [
        f"The candidate ({candidate}) was compared with the reference ({reference}) on {view.n:,} samples, by "
        f"{fitted_by(view.line.method)}.",
        f"The slope was {worded('slope', scale='slope')}, and the intercept {worded('intercept')}.",
        view.conclusion,
        f"The mean difference ({candidate} minus {reference}) was {worded('bias', unit)}, and the limits of agreement "
        f"({view.multiplier:g} SD) were {worded('lower_limit', unit)} and {worded('upper_limit', unit)}.",
        f"Lin's concordance was {worded('concordance', scale='correlation')}.",
        *view.decisions,
    ]
    method = (
        f"{_method(view.line)} The limits of agreement are Bland and Altman's: the mean difference plus and minus "
        f"{view.multiplier:g} standard deviations, "
        f"{'in percent of the mean of each pair' if unit else 'in the units of the data'}."
    )
    if view.has_allowance:
        method += (
            " A bias is acceptable when its whole interval is within the allowance, not acceptable when it is wholly "
            "beyond, and otherwise inconclusive."
        )
    return Wording(sentences + data_sentences(view), method, view.cautions)
