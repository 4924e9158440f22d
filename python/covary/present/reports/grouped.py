"""Sentences for the fits of `by=`: each of a few groups, or the spread over many."""

import numpy as np
from numpy.typing import NDArray

from covary.display.numbers import count_range, counted
from covary.display.rounding import significant
from covary.inference.distributions import exp
from covary.inference.estimates import COLUMN_NAMES, Estimate
from covary.models.grouped import OK, GroupedFit, GroupSummary
from covary.present.reports.lines import fitted_by
from covary.present.reports.wording import MOST_WORDED, Wording, joined, left_out, plain_name, stated, word

MOST_TERMS = 6


def main_terms(fits: GroupedFit) -> range:
    """The positions of all but the intercept."""
    terms = fits._terms
    return range(int(len(terms) > 1 and terms[0] in ("Intercept", "intercept")), len(terms))


def scale_of(fits: GroupedFit) -> str:
    return {"logit": "ratio", "ols": "linear", "line": "linear"}.get(fits._sums.kind, "correlation")


def group_names(fits: GroupedFit) -> list[str]:
    return [" / ".join(map(str, key)) if len(fits.by) > 1 else str(key) for key in fits.groups]


def measure_of(fits: GroupedFit, position: int) -> str:
    term, kind = fits._terms[position], fits._sums.kind
    if not fits._status.any():  # otherwise a group may lack the baseline, and have another
        term = plain_name(term, fits._specification)
    if kind == "logit":
        return "baseline odds" if term == "Intercept" else f"odds ratio for {term}"
    return f"coefficient of {term}" if kind == "ols" else term


def _subject(fits: GroupedFit) -> str:
    """Such as "The least-squares regression y ~ x was fitted"."""
    kind, specification = fits._sums.kind, fits._specification
    if kind.endswith("correlation"):
        return f"The {fits._title} was computed"
    if kind == "line":
        is_robust = fits._title.partition(":")[0].endswith("robust")
        return f"The line {specification.description} was fitted by {fitted_by(fits._sums.method, is_robust)}"
    name = "least-squares" if kind == "ols" else "Firth-penalised " * fits._sums.is_firth + "logistic"
    return f"The {name} regression {specification.description} was fitted"


def _stated(fits: GroupedFit, place: int, position: int) -> str:
    row = Estimate("", *(float(fits._table[name][place, position]) for name in COLUMN_NAMES))
    return stated(row, fits.level, scale_of(fits))


def _spread(fits: GroupedFit, position: int, places: NDArray[np.intp]) -> str:
    estimates, alpha = fits.estimate[places, position], 1 - fits.level
    quartiles = np.quantile(estimates, [0.25, 0.5, 0.75])
    low, median, high = map(significant, exp(quartiles) if scale_of(fits) == "ratio" else quartiles)
    clear = estimates[fits._table["p_value"][places, position] < alpha]
    return (
        f"had a median of {median} over {counted(len(places), 'group')} (quartiles {low} and {high}). At "
        f"p < {alpha:.10g} the association was positive in {np.count_nonzero(clear > 0):,} and negative in "
        f"{np.count_nonzero(clear < 0):,}"
    )


def _method(fits: GroupedFit) -> str:
    sums = fits._sums
    errors = f", with {sums.method} standard errors" if sums.kind in ("ols", "logit") else ""
    sides = "two-sided" if sums.alternative == "two-sided" else "one-sided"
    return f"{fits._title}, fitted to the rows of each group alone{errors}. Tests are {sides}."


def _coding(fits: GroupedFit) -> list[str]:
    specification = fits._specification
    sentences = [f"{item.name} was counted in {item.unit}." for item in specification.inputs if item.unit]
    if specification.event is not None:
        sentences.append(f"The event was {specification.response_name} = {specification.event}.")
    if baselines := joined(f"{name} = {level}" for name, level in specification.baselines):
        sentences.append(f"The baseline was {baselines}, or in a group that lacks it the first level.")
    if specification.weights >= 0:
        sentences.append(f"Rows were weighted by {specification.weights_name}.")
    return [*sentences, *["The tests are one-sided."] * (fits._sums.alternative != "two-sided"), *fits._notes]


@word.register
def _grouped(fits: GroupedFit) -> Wording:
    sizes, terms = fits._sums.figure("n"), main_terms(fits)
    sentences = [
        f"{_subject(fits)} separately in {counted(len(fits), 'group')} of {joined(fits.by)} "
        f"(n = {fits.n:,}; {count_range(sizes.min(), sizes.max())} in each)."
    ]
    names = group_names(fits) if len(fits) <= MOST_WORDED else []
    for k in terms[:MOST_TERMS]:
        if not len(places := np.flatnonzero(~np.isnan(fits.estimate[:, k]))):
            finding = "could not be estimated in any group"
        elif names:
            finding = f"was {joined(f'{_stated(fits, place, k)} for {names[place]}' for place in places.tolist())}"
        else:
            finding = _spread(fits, k, places)
        sentences.append(f"The {measure_of(fits, k)} {finding}.")
    sentences += [
        f"The model had {counted(len(terms) - MOST_TERMS, 'further coefficient')}." * (len(terms) > MOST_TERMS),
        *_coding(fits),
        left_out(fits.n_dropped, "for a missing value" + " or a weight of zero" * (fits._specification.weights >= 0)),
        "The groups were not tested against each other, their p-values are not adjusted for their number, and the "
        "assumptions were not checked.",
    ]
    faults = int(np.count_nonzero(fits._status))
    caution = f"The fit is missing or in doubt in {counted(faults, 'group')}. {' '.join(fits._fault_notes())}"
    return Wording(sentences, _method(fits), [caution] * bool(faults))


@word.register
def _one_group(group: GroupSummary) -> Wording:
    fits, place = group._fits, group._place
    opening = _subject(fits) if fits._is_fitted(place) else "There was no fit"
    sentences = [f"{opening} in the group {group._key} (n = {group._figures()['n']:,})."]
    if fits._is_fitted(place):
        shown = [k for k in main_terms(fits)[:MOST_WORDED] if not np.isnan(fits.estimate[place, k])]
        sentences += [*(f"The {measure_of(fits, k)} was {_stated(fits, place, k)}." for k in shown), *_coding(fits)]
    return Wording(sentences, _method(fits), [group.status] * (group.status != OK))
