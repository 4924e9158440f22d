"""The parts that all reports are made of."""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

from covary.display.numbers import counted
from covary.display.rounding import interval, reported_p, rounded, significant
from covary.errors import DataError
from covary.formula.specification import Specification
from covary.inference.distributions import exp
from covary.inference.estimates import Estimate, Test
from covary.models.checks import Checks
from covary.models.result import ModelResult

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
    terms = len(result._specification.predictors) + 1  # an absorbed factor has no columns
    if result.n > MOST_CHECKED_ROWS or terms > MOST_CHECKED_TERMS or result._rows_used * terms**2 > MOST_CHECKED_WORK:
        return None, "The assumptions were not checked: for a fit this large, that is left to `check()`."
    try:
        return result.check(), ""
    except DataError as error:
        return None, f"The assumptions were not checked. {error}"


def stated(row: Estimate, level: float, scale: str = "linear", *, unit: str = "", tested: bool = True) -> str:
    """Such as "2.3 (95% CI 1.2 to 3.4, p = 0.002)". On the "ratio" scale the row holds logarithms."""
    figures = row.estimate, row.conf_low, row.conf_high
    if scale == "ratio":
        figures = tuple(exp(figures).tolist())
    test = f", {reported_p(row.p_value, level)}" if tested and not math.isnan(row.p_value) else ""
    return f"{rounded(*figures, scale)[0]}{unit} ({interval(*figures, level, scale, unit)}{test})"


def is_clear(p_value: float, level: float) -> bool:
    return p_value < 1 - level


def chi_squared(test: Test, level: float) -> str:
    return f"chi-squared = {significant(test.statistic)} on {test.df:,g} df, {reported_p(test.p_value, level)}"


def joined(items: Iterable[Any], most: int = MOST_WORDED) -> str:
    words = list(map(str, items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def plain_name(term: str, specification: Specification) -> str:
    """Such as "sex: male vs female" for `sex[T.male]`."""
    for factor, baseline in specification.baselines:
        if term.startswith(f"{factor}[T.") and "]:" not in term:
            name = next((group.sources[0] for group in specification.formula_terms if group.name == factor), factor)
            return f"{name}: {term[len(factor) + 3 : -1]} vs {baseline}"
    return term


def left_out(count: int, why: str) -> str:
    return f"{counted(count, 'row')} {'was' if count == 1 else 'were'} left out {why}." if count else ""


def data_sentences(result: ModelResult) -> list[str]:
    """The rows left out, and what else the reader should know of the data."""
    specification = result._specification
    reason = "a missing value" + " or a weight of zero" * (specification.weights >= 0)
    excluded = specification.excluded
    sentences = [left_out(result.n_dropped - excluded, f"for {reason}"), left_out(excluded, "by choice")]
    for item in specification.inputs:
        if item.unit:
            sentences.append(f"{item.name} was counted in {item.unit}.")
        if item.levels is not None and len(item.levels) == 1:
            sentences.append(f"{item.name} had only one level in these rows.")
    return sentences
