"""Sentences for the fits of `by=`: each of a few groups, or the spread over many."""

import numpy as np
from numpy.typing import NDArray

from covary.display.numbers import count_range, counted
from covary.display.rounding import significant
from covary.inference.distributions import exp
from covary.inference.estimates import row_of
from covary.present.reports.lines import fitted_by
from covary.present.reports.wording import (
    MOST_WORDED,
    Wording,
    dropped_for,
    further,
    joined,
    left_out,
    plain_name,
    stated,
    untested,
    word,
)
from covary.present.views import GroupedView, GroupView

MOST_TERMS = 6


def main_terms(fits: GroupedView) -> range:
    """The positions of all but the intercept."""
    terms = fits.terms
    return range(int(len(terms) > 1 and terms[0] in ("Intercept", "intercept")), len(terms))


def scale_of(fits: GroupedView) -> str:
    if fits.family is not None and fits.family.has_ratios:
        return "ratio"
    return "correlation" if fits.is_correlation else "linear"


def group_names(fits: GroupedView) -> list[str]:
    keys = fits.keys(np.arange(fits.group_count))
    return [" / ".join(map(str, key)) if len(fits.by) > 1 else str(key) for key in keys]


def measure_of(fits: GroupedView, position: int) -> str:
    term = fits.terms[position]
    if not fits.fault_count:  # otherwise a group may lack the baseline, and have another
        term = plain_name(term, fits.specification)
    if fits.family is None:
        return term
    if quantity := fits.family.ratio_of:
        return f"baseline {quantity}" if term == "Intercept" else f"{quantity} ratio for {term}"
    return f"coefficient of {term}"


def _subject(fits: GroupedView) -> str:
    """Such as "The least-squares regression y ~ x was fitted"."""
    description = fits.specification.description
    if fits.is_correlation:
        return f"The {fits.title} was computed"
    if fits.family is None:
        return f"The line {description} was fitted by {fitted_by(fits.method, fits.robust)}"
    name = f"Firth-penalised {fits.family.regression}" if fits.firth else fits.family.regression
    return f"The {name} {description} was fitted"


def _stated(fits: GroupedView, place: int, position: int) -> str:
    return stated(row_of(fits.table, (place, position)), fits.level, scale_of(fits))


def _spread(fits: GroupedView, position: int, places: NDArray[np.intp]) -> str:
    estimates = fits.table["estimate"][places, position]
    alpha = 1 - fits.level
    quartiles = np.quantile(estimates, [0.25, 0.5, 0.75])
    low, median, high = map(significant, exp(quartiles) if scale_of(fits) == "ratio" else quartiles)
    p_values = fits.table["p_value"][places, position]
    clear = estimates[p_values < alpha]
    return (
        f"had a median of {median} over {counted(len(places), 'group')} (quartiles {low} and {high}). At "
        f"p < {alpha:.10g} the association was positive in {np.count_nonzero(clear > 0):,} and negative in "
        f"{np.count_nonzero(clear < 0):,}{untested(p_values)}"
    )


def _method(fits: GroupedView) -> str:
    errors = "" if fits.family is None else f", with {fits.method} standard errors"
    sides = "two-sided" if fits.alternative == "two-sided" else "one-sided"
    return f"{fits.title}, fitted to the rows of each group alone{errors}. Tests are {sides}."


def _coding(fits: GroupedView) -> list[str]:
    specification = fits.specification
    sentences = [f"{item.name} was counted in {item.unit}." for item in specification.inputs if item.unit]
    if specification.event is not None:
        sentences.append(f"The event was {specification.response_name} = {specification.event}.")
    if baselines := joined(f"{name} = {level}" for name, level in specification.baselines):
        sentences.append(f"The baseline was {baselines}, or in a group that lacks it the first level.")
    if specification.weights >= 0:
        sentences.append(f"Rows were weighted by {specification.weights_name}.")
    if fits.alternative != "two-sided":
        sentences.append("The tests are one-sided.")
    return [*sentences, *fits.notes]


@word.register
def _grouped(fits: GroupedView) -> Wording:
    sizes = fits.sizes
    terms = main_terms(fits)
    sentences = [
        f"{_subject(fits)} separately in {counted(fits.group_count, 'group')} of {joined(fits.by)} "
        f"(n = {fits.n:,}; {count_range(sizes.min(), sizes.max())} in each)."
    ]
    names = group_names(fits) if fits.group_count <= MOST_WORDED else []
    for k in terms[:MOST_TERMS]:
        if not len(places := np.flatnonzero(~np.isnan(fits.table["estimate"][:, k]))):
            finding = "could not be estimated in any group"
        elif names:
            finding = f"was {joined(f'{_stated(fits, place, k)} for {names[place]}' for place in places.tolist())}"
        else:
            finding = _spread(fits, k, places)
        sentences.append(f"The {measure_of(fits, k)} {finding}.")
    sentences += [
        further(len(terms) - MOST_TERMS, "coefficient"),
        *_coding(fits),
        left_out(fits.n_dropped, dropped_for(fits.specification)),
        "The groups were not tested against each other, their p-values are not adjusted for their number, and the "
        "assumptions were not checked.",
    ]
    cautions = []
    if fits.fault_count:
        reasons = " ".join(fits.fault_notes())
        cautions.append(f"The fit is missing or in doubt in {counted(fits.fault_count, 'group')}. {reasons}")
    return Wording(sentences, _method(fits), cautions)


@word.register
def _one_group(group: GroupView) -> Wording:
    fits = group.fits
    place = group.place
    opening = _subject(fits) if group.is_fitted else "There was no fit"
    sentences = [f"{opening} in the group {group.key} (n = {group.n:,})."]
    if group.is_fitted:
        shown = [k for k in main_terms(fits)[:MOST_WORDED] if not np.isnan(fits.table["estimate"][place, k])]
        sentences += [*(f"The {measure_of(fits, k)} was {_stated(fits, place, k)}." for k in shown), *_coding(fits)]
    return Wording(sentences, _method(fits), [group.fault] if group.fault else [])
