"""The parts that all reports are made of."""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

from covary._core import DataError
from covary.display.numbers import counted
from covary.display.rounding import interval, reported_p, rounded, significant
from covary.inference.estimates import Estimate, Test
from covary.models.checks import TITLES, Checks
from covary.models.result import ModelResult, Result

MOST_WORDED = 12  # estimates in one report

# A report runs checks unasked only while they are cheap. They hold several values for each row, and take time in
# proportion to the rows times the square of the terms.
MOST_CHECKED_ROWS = 2_000_000
MOST_CHECKED_TERMS = 300
MOST_CHECKED_WORK = 2e9


class Wording(NamedTuple):
    sentences: Sequence[str]  # any may be empty
    method: str
    cautions: Sequence[str] = ()

    def paragraphs(self, checks: Checks | None, unchecked: str) -> list[str]:
        """The findings, then each caution."""
        cautions = dict.fromkeys([*self.cautions, *(checks.cautions.values() if checks else ())])
        return [" ".join(filter(None, [*self.sentences, unchecked])), *(f"Caution: {each}" for each in cautions)]


@singledispatch
def word(result: Any) -> Wording:
    raise TypeError(f"A {type(result).__name__} has no report.")


def examine(result: Any) -> tuple[Checks | None, str]:
    """The checks of a result that has them, or a sentence on why they were not run."""
    if not (isinstance(result, ModelResult) and hasattr(result, "check")):
        return None, ""
    if not result._has_rows():
        return None, "The assumptions were not checked, as this result does not hold its rows."
    terms = len(result._specification.terms)
    if result.n > MOST_CHECKED_ROWS or terms > MOST_CHECKED_TERMS or result.n * terms**2 > MOST_CHECKED_WORK:
        return None, "The assumptions were not checked: for a fit this large, that is left to `check()`."
    try:
        return result.check(), ""
    except DataError as error:
        return None, f"The assumptions were not checked. {error}"


def estimate_at(result: Result, position: int) -> Estimate:
    """Needs no index of the terms, of which there may be a million."""
    return result._estimate_type("", **{name: float(column[position]) for name, column in result._table.items()})


def stated(row: Estimate, level: float, scale: str = "linear", *, unit: str = "", tested: bool = True) -> str:
    """Such as "2.3 (95% CI 1.2 to 3.4, p = 0.002)". On the "ratio" scale the row holds logarithms."""
    figures = row.estimate, row.conf_low, row.conf_high
    if scale == "ratio":
        figures = _exp(row.estimate), _exp(row.conf_low), _exp(row.conf_high)
    test = f", {reported_p(row.p_value, level)}" if tested and not math.isnan(row.p_value) else ""
    return f"{rounded(*figures, scale)[0]}{unit} ({interval(*figures, level, scale, unit)}{test})"


def _exp(value: float) -> float:
    return math.inf if value > 709 else math.exp(value)


def is_clear(p_value: float, level: float) -> bool:
    return p_value < 1 - level


def chi_squared(test: Test, level: float) -> str:
    return f"chi-squared = {significant(test.statistic)} on {test.df:,g} df, {reported_p(test.p_value, level)}"


def joined(items: Iterable[Any], most: int = MOST_WORDED) -> str:
    words = list(map(str, items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def data_sentences(result: ModelResult) -> list[str]:
    """The rows left out, and what else the reader should know of the data."""
    specification, sentences = result._specification, []
    reason = "a missing value" + " or a weight of zero" * (specification.weights >= 0)
    excluded = specification.excluded
    for count, why in ((result.n_dropped - excluded, f"for {reason}"), (excluded, "by choice")):
        if count:
            sentences.append(f"{counted(count, 'row')} {'was' if count == 1 else 'were'} left out {why}.")
    for item in specification.inputs:
        if item.unit:
            sentences.append(f"{item.name} was counted in {item.unit}.")
        if item.levels is not None and len(item.levels) == 1:
            sentences.append(f"{item.name} had only one level in these rows.")
    return sentences


@word.register
def _checks(checks: Checks) -> Wording:
    tests = []
    for name, title in TITLES.items():
        if not math.isnan((test := checks[name]).statistic):
            figure = (
                f"statistic {significant(test.statistic)}" if math.isnan(test.p_value) else reported_p(test.p_value)
            )
            tests.append(f"{title.removesuffix(')')}, {figure})")
    inflation = [factor for factor in checks.vif.values() if not math.isnan(factor)]
    sentences = [
        f"The fit of {checks._description} (n = {checks.n:,}) was checked{f' for {joined(tests)}' if tests else ''}.",
        f"The largest variance inflation factor was {significant(max(inflation))}." if inflation else "",
        *checks.notes,
        "" if checks.cautions or not tests else "No departure was both clear and large enough to matter.",
    ]
    method = (
        "The tests are made on the residuals of the fit. A caution is raised only where a departure is both "
        "statistically clear and large enough to matter, so a small p-value alone may raise none."
    )
    return Wording(sentences, method, list(checks.cautions.values()))
