"""Sentences for bootstraps and permutation tests."""

import math

from covary.display.numbers import counted
from covary.display.rounding import reported_p, significant
from covary.inference.agreement import decision_sentences
from covary.models.bootstrap import Bootstrap
from covary.models.permutation import PermutationTest
from covary.present.reports.wording import MOST_WORDED, Wording, is_clear, joined, stated, word


@word.register
def _bootstrap(result: Bootstrap) -> Wording:
    terms, kind = result._terms, "BCa" if result.method == "bca" else "percentile"
    count = len(terms) - len(result._decisions[0])
    shown = [k for k in result._abridged()[0] if k < count and not math.isnan(result._estimates[k])][:MOST_WORDED]
    if terms == ("correlation",):
        estimates = stated(result._estimate_at(0), result.level, "correlation")
    else:
        estimates = joined(f"{stated(result._estimate_at(k), result.level)} for {terms[k]}" for k in shown)
    sentences = [
        f"A bootstrap of {result._title} (n = {result.n:,}) gave {kind} intervals from "
        f"{counted(result.reps, 'resample')} of the {result._units}, with seed {result.seed}.",
        f"The estimate was {estimates}.",
        f"The model had {counted(count - len(shown), 'further term')}." * (count > len(shown)),
        *decision_sentences(result._bias_table(), result.level),
    ]
    method = f"The {result._units} were drawn with replacement, and the fit repeated on each draw. " + (
        "The limits are quantiles of the draws, corrected for bias and, by the jackknife, for skew (BCa)."
        if result.method == "bca"
        else "The limits are quantiles of the draws."
    )
    return Wording(sentences, method, result._failures())


@word.register
def _permutation(result: PermutationTest) -> Wording:
    basis = f"all {counted(result.reps, 'ordering')}"
    if not result.exact:
        basis = f"{counted(result.reps, 'random ordering')} with seed {result.seed}"
    direction = {"two-sided": "an", "greater": "a positive", "less": "a negative"}[result.alternative]
    subject = "" if result.term in ("model", "correlation", "slope") else f" with {result.term}"
    sentence = (
        f"{'An exact' if result.exact else 'A'} permutation test of {result._title} (n = {result.n:,}; {basis}) gave "
        f"{'' if is_clear(result.p_value, result.level) else 'no clear '}evidence of {direction} association{subject} "
        f"({result._statistic_name} = {significant(result.statistic)}, "
        f"{'one-sided ' * (result.alternative != 'two-sided')}{reported_p(result.p_value, result.level)})."
    )
    method = "The p-value is the share of orderings, the observed one included, whose statistic is at least as extreme."
    cautions = []
    if abs(result.p_value - (1 - result.level)) < 2 * result.monte_carlo_error:
        cautions.append(
            f"The p-value is within its Monte Carlo error of {1 - result.level:.10g}, so another seed could change the "
            "conclusion. Raise `reps`."
        )
    return Wording([sentence, result._note], method, cautions)
