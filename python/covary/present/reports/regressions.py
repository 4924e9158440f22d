"""Sentences for linear and logistic fits. A coefficient is put in words only where those words are true of it."""

import math
from collections.abc import Iterator

import numpy as np

from covary.display.numbers import counted
from covary.display.rounding import reported_p, share, significant
from covary.display.tables import FIRST_FEW
from covary.formula.specification import Term
from covary.inference.influence import EXACT_FIT
from covary.present.reports.wording import (
    MOST_WORDED,
    Wording,
    data_sentences,
    further,
    is_clear,
    joined,
    response_words,
    stated,
    word,
)
from covary.present.views import LeastSquaresView, LogisticView, RegressionView

FEWEST_EVENTS_PER_TERM = 10


class _Terms:
    """Words each term of the formula."""

    def __init__(self, fit: RegressionView) -> None:
        self.fit = fit
        self.specification = fit.specification
        self.names = fit.terms
        self.baselines = dict(self.specification.baselines)
        self.main = {term.variables[0]: term for term in self.specification.formula_terms if len(term.variables) == 1}
        self.runs = dict(zip(self.specification.formula_terms, fit.positions, strict=True))
        is_estimated = ~np.isnan(fit.table["estimate"])
        self.is_estimated = {term: is_estimated[run.start : run.stop] for term, run in self.runs.items()}
        # An estimate that robust errors leave without a test is no finding. The closing sentences name it.
        self.is_worded = fit.table["std_error"] > 0 if fit.untested else is_estimated
        self.family = fit.family
        response = response_words(fit.specification, fit.family)
        self.outcome = f"the {fit.family.ratio_of} of {response}" if fit.family.has_ratios else f"mean {response}"

    def sentences(self) -> Iterator[str]:
        fit = self.fit
        room = MOST_WORDED
        if not self.specification.formula_terms:
            verb = "were" if self.family.ratio_of.endswith("s") else "was"
            yield f"Overall, {self.outcome} {verb} {self._stated(0, tested=False)}."
        for term, run in self.runs.items():
            positions = (run.start + np.flatnonzero(self.is_worded[run.start : run.stop])).tolist()
            if len(positions) > MOST_WORDED:
                positions = positions[:FIRST_FEW]
            if positions := positions[:room]:
                room -= len(positions)
                yield self._term(term, positions)
        worded = MOST_WORDED - room
        yield further(fit.df_model - worded, "coefficient")

    def _stated(self, position: int, tested: bool = True, as_ratio: bool = True) -> str:
        scale = "ratio" if self.family.has_ratios and as_ratio else "linear"
        return stated(self.fit.row(position), self.fit.level, scale, tested=tested)

    def _is_contrast(self, term: Term, position: int) -> bool:
        return term.name in self.baselines and self.names[position].startswith(f"{term.name}[T.")

    def _at_zero(self, term: Term) -> str:
        return f"{term.sources[0]} = {self.baselines[term.name]}" if term.name in self.baselines else f"{term.name} = 0"

    def _term(self, term: Term, positions: list[int]) -> str:
        where = self._condition(term)
        first = positions[0]
        if where is not None and self._is_contrast(term, first):
            levels = joined(f"{self._stated(k)} for {self.names[k][len(term.name) + 3 : -1]}" for k in positions)
            measure = "differed by a factor of" if self.family.has_ratios else "differed by"
            return f"Compared with {self._at_zero(term)}{where}, {self.outcome} {measure} {levels}."
        if where is not None and self.names[first] == term.name:
            return self._slope(term.name, first, where)
        scale = f"On the scale of log {self.family.ratio_of}, the" if self.family.has_ratios else "The"
        is_interaction = len(term.variables) > 1 and self.main.keys() >= set(term.variables)
        kind = "interaction coefficient" if is_interaction else "coefficient"
        return (
            f"{scale} {kind} was {joined(f'{self._stated(k, as_ratio=False)} for {self.names[k]}' for k in positions)}."
        )

    def _slope(self, name: str, position: int, where: str) -> str:
        row = self.fit.row(position)
        is_dated = any(item.name == name and item.unit for item in self.specification.inputs)
        step = "1 day" if is_dated else "1"
        measure = f"{_with_article(self.family.ratio_of)} ratio of" if self.family.has_ratios else "a difference of"
        if not is_clear(row.p_value, self.fit.level):
            finding = "No test could be made" if math.isnan(row.p_value) else "There was no clear evidence"
            return (
                f"{finding} of an association between {name} and {self.outcome}{where}: an increase of {step} went "
                f"with {measure} {self._stated(position)}."
            )
        if self.family.has_ratios:
            change = f"{self._stated(position)} times {self.outcome}"
        else:
            change = f"a difference in {self.outcome} of {self._stated(position)}"
        return f"Each increase of {step} in {name} was associated with {change}{where}."

    def _condition(self, term: Term) -> str | None:
        """Where a main effect's coefficients apply, given its interactions. None if they have no plain reading, as
        when the column also enters through a power, or an interaction is aliased."""
        if len(term.variables) > 1:
            return None
        partners: dict[str, str] = {}
        for other in self.specification.formula_terms:
            if other is term or set(other.sources).isdisjoint(term.sources):
                continue
            if term.variables[0] not in other.variables or not self.is_estimated[other].all():
                return None
            for variable in set(other.variables) - set(term.variables):
                partner = self.main.get(variable)
                if partner is None or (partner.columns > 1 and partner.name not in self.baselines):
                    return None
                partners[partner.name] = self._at_zero(partner)
        return f" where {joined(partners.values())}" if partners else ""


def _with_article(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"


def _opening(fit: RegressionView, method: str, size: str) -> list[str]:
    specification = fit.specification
    names = [term.name for term in specification.formula_terms]
    weights = f", weighted {specification.weighting}" if specification.weights >= 0 else ""
    terms = joined(names) or "a constant"
    if names and not specification.intercept:
        terms += ", with no intercept,"
    return [
        f"{method} of {response_words(specification, fit.family)} on {terms} was fitted{weights} ({size}).",
        "Each estimate is adjusted for the other terms." if len(names) > 1 else "",
        *_Terms(fit).sentences(),
    ]


def _closing(fit: RegressionView) -> list[str]:
    names = fit.terms
    aliased = [names[k] for k in np.flatnonzero(np.isnan(fit.table["estimate"]))]
    lost = f"No estimate was possible for {joined(aliased, FIRST_FEW)}, being constant or determined by other terms."
    untested = [f"No test was possible for {joined(terms, FIRST_FEW)}, since {why}." for terms, why in fit.untested]
    return [lost if aliased else "", *untested, *fit.covariance_notes, *data_sentences(fit)]


@word.register
def _linear(fit: LeastSquaresView) -> Wording:
    specification = fit.specification
    cautions = []
    has_precisions = specification.weights >= 0 and specification.weight_kind in (None, "precision")
    sentences = _opening(fit, "A least-squares regression", f"n = {fit.n:,}")
    if fit.df_residual == 0:
        cautions.append("There are no more rows than terms, so there are no standard errors or tests.")
    elif math.isnan(fit.r_squared):
        cautions.append(f"{specification.response_name} is constant, so there are no tests.")
    elif fit.is_exact:
        cautions.append(EXACT_FIT)
    elif fit.df_model:
        f = fit.f_test()
        test = ""
        if not math.isnan(f.statistic):
            test = f"; F({fit.df_model}, {fit.df}) = {significant(f.statistic)}, {reported_p(f.p_value, fit.level)}"
        sentences.append(
            f"{'R-squared' if specification.intercept else 'The uncentred R-squared'} was {share(fit.r_squared)} "
            f"(adjusted {share(fit.adj_r_squared)}{test}), and the residual "
            f"standard deviation {significant(fit.sigma)}{' at a weight of 1' if has_precisions else ''}."
        )
    method = (
        f"{'Weighted' if specification.weights >= 0 else 'Ordinary'} least squares, with {fit.se} standard errors. "
        f"Intervals and two-sided tests use the t distribution on {fit.df:,} degrees of freedom."
    )
    return Wording(sentences + _closing(fit), method, cautions)


@word.register
def _logistic(fit: LogisticView) -> Wording:
    name = "A Firth-penalised logistic regression" if fit.firth else "A logistic regression"
    size = f"n = {fit.trials:,.10g}, with {counted(fit.events, 'event')}"
    if fit.has_sampling_weights:
        size = f"n = {fit.n:,}, of which a weighted {100 * fit.events / fit.trials:.3g}% were events"
    sentences = _opening(fit, name, size)
    if fit.df_model:
        auc = fit.auc()
        area = "" if auc is None else f", and the area under the ROC curve {share(auc)}"
        sentences.append(f"McFadden's R-squared was {share(fit.mcfadden_r_squared)}{area}.")
    cautions = []
    rarer = fit.rarer_cases
    if not fit.firth and rarer < FEWEST_EVENTS_PER_TERM * fit.df_model:
        cautions.append(
            f"The rarer outcome has only {counted(rarer, 'case')} for {counted(fit.df_model, 'coefficient')}, so odds "
            "ratios may be exaggerated. `firth=True` reduces that bias."
        )
    tests = "penalised likelihood ratio" if fit.firth else "likelihood ratio"
    method = (
        f"Logistic regression by {'Firth-penalised' if fit.firth else 'maximum'} likelihood, with {fit.se} standard "
        f"errors, {'profile likelihood' if fit.interval == 'profile' else 'Wald'} intervals and two-sided "
        f"{tests if fit.has_ratio_tests else 'Wald'} tests."
    )
    return Wording(sentences + _closing(fit), method, cautions)
