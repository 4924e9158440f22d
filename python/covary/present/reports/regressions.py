"""Sentences for linear and logistic fits. A coefficient is put in words only where those words are true of it."""

import math
from collections.abc import Iterator

import numpy as np

from covary.display.numbers import counted
from covary.display.rounding import reported_p, share, significant
from covary.formula.specification import Term
from covary.inference.influence import is_exact
from covary.models.logit import LogisticFit
from covary.models.ols import LinearFit
from covary.models.regression import Regression
from covary.models.result import FIRST_FEW, weighting
from covary.present.reports.wording import MOST_WORDED, Wording, data_sentences, is_clear, joined, stated, word

FEWEST_EVENTS_PER_TERM = 10


class _Terms:
    """Words each term of the formula."""

    def __init__(self, fit: Regression) -> None:
        self.fit, self.specification, self.names = fit, fit._specification, fit.terms
        self.baselines = dict(self.specification.baselines)
        self.main = {
            group.variables[0]: group for group in self.specification.formula_terms if len(group.variables) == 1
        }
        self.runs = {group: run for group, (_, run) in zip(self.specification.formula_terms, fit._runs(), strict=True)}
        self.is_estimated = {group: ~np.isnan(fit.coef[run.start : run.stop]) for group, run in self.runs.items()}
        # An estimate that robust errors leave without a test is no finding. The closing sentences name it.
        self.is_worded = fit.std_error > 0 if fit._untested() else ~np.isnan(fit.coef)
        self.is_logistic, response = isinstance(fit, LogisticFit), self.specification.response_name
        self.outcome = (
            f"the odds of {response} = {self.specification.event}" if self.is_logistic else f"mean {response}"
        )

    def sentences(self) -> Iterator[str]:
        fit, room = self.fit, MOST_WORDED
        if not self.specification.formula_terms:
            verb = "were" if self.is_logistic else "was"
            yield f"Overall, {self.outcome} {verb} {self._stated(0, tested=False)}."
        for group, run in self.runs.items():
            positions = (run.start + np.flatnonzero(self.is_worded[run.start : run.stop])).tolist()
            if positions := positions[: room if len(positions) <= MOST_WORDED else min(room, FIRST_FEW)]:
                room -= len(positions)
                yield self._term(group, positions)
        if (rest := fit.df_model - (MOST_WORDED - room)) > 0:
            yield f"The model had {counted(rest, 'further coefficient')}."

    def _stated(self, position: int, tested: bool = True, as_odds: bool = True) -> str:
        scale = "ratio" if self.is_logistic and as_odds else "linear"
        return stated(self.fit._estimate_at(position), self.fit.level, scale, tested=tested)

    def _is_contrast(self, group: Term, position: int) -> bool:
        return group.name in self.baselines and self.names[position].startswith(f"{group.name}[T.")

    def _at_zero(self, group: Term) -> str:
        return (
            f"{group.sources[0]} = {self.baselines[group.name]}"
            if group.name in self.baselines
            else f"{group.name} = 0"
        )

    def _term(self, group: Term, positions: list[int]) -> str:
        where, first = self._condition(group), positions[0]
        if where is not None and self._is_contrast(group, first):
            levels = joined(f"{self._stated(k)} for {self.names[k][len(group.name) + 3 : -1]}" for k in positions)
            measure = "differed by a factor of" if self.is_logistic else "differed by"
            return f"Compared with {self._at_zero(group)}{where}, {self.outcome} {measure} {levels}."
        if where is not None and self.names[first] == group.name:
            return self._slope(group.name, first, where)
        scale = "On the scale of log odds, the" if self.is_logistic else "The"
        is_interaction = len(group.variables) > 1 and self.main.keys() >= set(group.variables)
        kind = "interaction coefficient" if is_interaction else "coefficient"
        return (
            f"{scale} {kind} was {joined(f'{self._stated(k, as_odds=False)} for {self.names[k]}' for k in positions)}."
        )

    def _slope(self, name: str, position: int, where: str) -> str:
        row = self.fit._estimate_at(position)
        is_dated = any(item.name == name and item.unit for item in self.specification.inputs)
        step = "1 day" if is_dated else "1"
        measure = "an odds ratio of" if self.is_logistic else "a difference of"
        if not is_clear(row.p_value, self.fit.level):
            finding = "No test could be made" if math.isnan(row.p_value) else "There was no clear evidence"
            return (
                f"{finding} of an association between {name} and {self.outcome}{where}: an increase of {step} went "
                f"with {measure} {self._stated(position)}."
            )
        if self.is_logistic:
            change = f"{self._stated(position)} times {self.outcome}"
        else:
            change = f"a difference in {self.outcome} of {self._stated(position)}"
        return f"Each increase of {step} in {name} was associated with {change}{where}."

    def _condition(self, group: Term) -> str | None:
        """Where a main effect's coefficients apply, given its interactions. None if they have no plain reading, as
        when the column also enters through a power, or an interaction is aliased."""
        if len(group.variables) > 1:
            return None
        partners: dict[str, str] = {}
        for other in self.specification.formula_terms:
            if other is group or set(other.sources).isdisjoint(group.sources):
                continue
            if group.variables[0] not in other.variables or not self.is_estimated[other].all():
                return None
            for variable in set(other.variables) - set(group.variables):
                partner = self.main.get(variable)
                if partner is None or (partner.columns > 1 and partner.name not in self.baselines):
                    return None
                partners[partner.name] = self._at_zero(partner)
        return f" where {joined(partners.values())}" if partners else ""


def _opening(fit: Regression, response: str, method: str, size: str) -> list[str]:
    specification = fit._specification
    names = [group.name for group in specification.formula_terms]
    weights = f", weighted {weighting(specification)}" if specification.weights >= 0 else ""
    terms = joined(names) + ", with no intercept," * (not specification.intercept) if names else "a constant"
    return [
        f"{method} of {response} on {terms} was fitted{weights} ({size}).",
        "Each estimate is adjusted for the other terms." * (len(names) > 1),
        *_Terms(fit).sentences(),
    ]


def _closing(fit: Regression) -> list[str]:
    names = fit.terms
    aliased = [names[k] for k in np.flatnonzero(np.isnan(fit.coef))]
    lost = f"No estimate was possible for {joined(aliased, FIRST_FEW)}, being constant or determined by other terms."
    untested = [f"No test was possible for {joined(terms, FIRST_FEW)}, since {why}." for terms, why in fit._untested()]
    return [lost * bool(aliased), *untested, *fit._covariance.notes(fit._specification), *data_sentences(fit)]


@word.register
def _linear(fit: LinearFit) -> Wording:
    specification, cautions = fit._specification, []
    has_precisions = specification.weights >= 0 and fit.weight_kind in (None, "precision")
    sentences = _opening(fit, specification.response_name, "A least-squares regression", f"n = {fit.n:,}")
    if fit.df_residual == 0:
        cautions.append("There are no more rows than terms, so there are no standard errors or tests.")
    elif math.isnan(fit.r_squared):
        cautions.append(f"{specification.response_name} is constant, so there are no tests.")
    elif is_exact(fit._state):
        cautions.append("The fit is exact but for rounding, so there are no tests or intervals.")
    elif fit.df_model:
        test = f"; F({fit.df_model}, {fit.df}) = {significant(fit.f_statistic)}, {reported_p(fit.f_p_value, fit.level)}"
        sentences.append(
            f"{'R-squared' if specification.intercept else 'The uncentred R-squared'} was {share(fit.r_squared)} "
            f"(adjusted {share(fit.adj_r_squared)}{test * (not math.isnan(fit.f_statistic))}), and the residual "
            f"standard deviation {significant(fit.sigma)}{' at a weight of 1' if has_precisions else ''}."
        )
    method = (
        f"{'Weighted' if specification.weights >= 0 else 'Ordinary'} least squares, with {fit.se} standard errors. "
        f"Intervals and two-sided tests use the t distribution on {fit.df:,} degrees of freedom."
    )
    return Wording(sentences + _closing(fit), method, cautions)


@word.register
def _logistic(fit: LogisticFit) -> Wording:
    state, name = fit._state, f"A {'Firth-penalised ' * fit.firth}logistic regression"
    size = f"n = {state.trials:,.10g}, with {counted(state.events, 'event')}"
    if fit._has_sampling_weights:
        size = f"n = {fit.n:,}, of which a weighted {100 * state.events / state.trials:.3g}% were events"
    sentences = _opening(fit, f"{fit._specification.response_name} = {fit.event}", name, size)
    if fit.df_model:
        auc = fit._auc_if_known()
        area = "" if auc is None else f", and the area under the ROC curve {share(auc)}"
        sentences.append(f"McFadden's R-squared was {share(fit.mcfadden_r_squared)}{area}.")
    cautions, rarer = [], fit._rarer_cases
    if not fit.firth and rarer < FEWEST_EVENTS_PER_TERM * fit.df_model:
        cautions.append(
            f"The rarer outcome has only {counted(rarer, 'case')} for {counted(fit.df_model, 'coefficient')}, so odds "
            "ratios may be exaggerated. `firth=True` reduces that bias."
        )
    tests = "penalised likelihood ratio" if fit.firth else "likelihood ratio"
    method = (
        f"Logistic regression by {'Firth-penalised' if fit.firth else 'maximum'} likelihood, with {fit.se} standard "
        f"errors, {'profile likelihood' if fit.interval == 'profile' else 'Wald'} intervals and two-sided "
        f"{tests if fit._has_ratio_tests else 'Wald'} tests."
    )
    return Wording(sentences + _closing(fit), method, cautions)
