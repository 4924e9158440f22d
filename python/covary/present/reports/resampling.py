"""Sentences for bootstraps and permutation tests."""

import math

from covary.display.numbers import counted
from covary.display.rounding import significant
from covary.inference.agreement import decision_sentences
from covary.present.reports.wording import MOST_WORDED, Wording, evidence, further, joined, sided_p, stated, word
from covary.present.views import BootstrapView, PermutationView


@word.register
def _bootstrap(view: BootstrapView) -> Wording:
    terms = view.terms
    kind = "BCa" if view.method == "bca" else "percentile"
    count = len(terms) - len(view.bias["estimate"])
    shown = [k for k in view.shown if k < count and not math.isnan(view.table["estimate"][k])][:MOST_WORDED]
    if terms == ["correlation"]:
        estimates = stated(view.row(0), view.level, "correlation")
    else:
        estimates = joined(f"{stated(view.row(k), view.level)} for {terms[k]}" for k in shown)
    sentences = [
        f"A bootstrap of {view.subject} (n = {view.n:,}) gave {kind} intervals from "
        f"{counted(view.reps, 'resample')} of the {view.units}, with seed {view.seed}.",
        f"The estimate was {estimates}.",
        further(count - len(shown), "term"),
        *decision_sentences(view.bias, view.level),
    ]
    method = f"The {view.units} were drawn with replacement, and the fit repeated on each draw. " + (
        "The limits are quantiles of the draws, corrected for bias and, by the jackknife, for skew (BCa)."
        if view.method == "bca"
        else "The limits are quantiles of the draws."
    )
    return Wording(sentences, method, view.cautions)


@word.register
def _permutation(view: PermutationView) -> Wording:
    basis = f"all {counted(len(view.draws), 'ordering')}"
    if not view.exact:
        basis = f"{counted(len(view.draws), 'random ordering')} with seed {view.seed}"
    direction = {"two-sided": "an", "greater": "a positive", "less": "a negative"}[view.alternative]
    subject = "" if view.term in ("model", "correlation", "slope") else f" with {view.term}"
    sentence = (
        f"{'An exact' if view.exact else 'A'} permutation test of {view.subject} (n = {view.n:,}; {basis}) gave "
        f"{evidence(view.p_value, view.level)} of {direction} association{subject} "
        f"({view.statistic_name} = {significant(view.statistic)}, "
        f"{sided_p(view.p_value, view.level, view.alternative)})."
    )
    method = "The p-value is the share of orderings, the observed one included, whose statistic is at least as extreme."
    cautions = []
    if abs(view.p_value - (1 - view.level)) < 2 * view.monte_carlo_error:
        cautions.append(
            f"The p-value is within its Monte Carlo error of {1 - view.level:.10g}, so another seed could change the "
            "conclusion. Raise `reps`."
        )
    return Wording([sentence, view.note], method, cautions)
