"""The parts that all reports are made of."""

import math
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from covary.data.kinds import Floats
from covary.display.numbers import counted
from covary.display.rounding import interval, reported_p, rounded, significant
from covary.errors import DataError
from covary.family import Family
from covary.formula.specification import Specification
from covary.inference.distributions import exp
from covary.inference.estimates import Estimate, Test
from covary.present.views import ChecksView, ModelView, View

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

    def paragraphs(self, checks: ChecksView | None, unchecked: str) -> list[str]:
        """The findings, then each caution."""
        cautions = dict.fromkeys([*self.cautions, *(checks.cautions if checks else ())])
        return [" ".join(filter(None, [*self.sentences, unchecked])), *(f"Caution: {each}" for each in cautions)]


@singledispatch
def word(view: View) -> Wording:
    raise TypeError(f"A {type(view).__name__} has no report.")


def examine(view: View) -> tuple[ChecksView | None, str]:
    """The checks of a result that has them, or a sentence on why they were not run."""
    if not isinstance(view, ModelView) or view.check is None:
        return None, ""
    if not view.has_rows:
        return None, "The assumptions were not checked, as this result does not hold its rows."
    terms = len(view.specification.predictors) + 1  # an absorbed factor has no columns
    if view.n > MOST_CHECKED_ROWS or terms > MOST_CHECKED_TERMS or view.rows_used * terms**2 > MOST_CHECKED_WORK:
        return None, "The assumptions were not checked: for a fit this large, that is left to `check()`."
    try:
        return view.check(), ""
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


def evidence(p_value: float, level: float) -> str:
    """What a test gave, to go before "of" or "that". A test that could not be made is no evidence either way."""
    if math.isnan(p_value):
        return "no test"
    return "evidence" if is_clear(p_value, level) else "no clear evidence"


def untested(p_values: Floats) -> str:
    """To follow a count of clear results, which would otherwise pass a NaN off as not significant."""
    count = np.count_nonzero(np.isnan(p_values))
    return f"; {count:,} could not be tested" if count else ""


def sided_p(p_value: float, level: float, alternative: str) -> str:
    words = reported_p(p_value, level)
    return words if alternative == "two-sided" else f"one-sided {words}"


def further(count: int, noun: str) -> str:
    """On the estimates that a report has no room for."""
    return f"The model had {counted(count, f'further {noun}')}." if count > 0 else ""


def dropped_for(specification: Specification) -> str:
    return "for a missing value or a weight of zero" if specification.weights >= 0 else "for a missing value"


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
            sources = (each.sources[0] for each in specification.formula_terms if each.name == factor)
            name = next(sources, factor)
            return f"{name}: {term[len(factor) + 3 : -1]} vs {baseline}"
    return term


def response_words(specification: Specification, family: Family) -> str:
    """Such as "mass", or for an event "sex = male"."""
    name = specification.response_name
    return f"{name} = {specification.event}" if family.has_events else name


def left_out(count: int, why: str) -> str:
    return f"{counted(count, 'row')} {'was' if count == 1 else 'were'} left out {why}." if count else ""


def data_sentences(view: ModelView) -> list[str]:
    """The rows left out, and what else the reader should know of the data."""
    specification = view.specification
    excluded = specification.excluded
    sentences = [left_out(view.n_dropped - excluded, dropped_for(specification)), left_out(excluded, "by choice")]
    for item in specification.inputs:
        if item.unit:
            sentences.append(f"{item.name} was counted in {item.unit}.")
        if item.levels is not None and len(item.levels) == 1:
            sentences.append(f"{item.name} had only one level in these rows.")
    return sentences
