"""Sentences for a correlation, and for a matrix of them."""

import numpy as np

from covary.display.numbers import count_range, counted
from covary.display.rounding import interval, reported_p, rounded
from covary.inference.correlation import ADJUSTMENTS, SYMBOLS
from covary.models.correlation import Correlation
from covary.models.matrix import CorrelationMatrix
from covary.present.reports.wording import Wording, data_sentences, is_clear, joined, stated, word

DIRECTIONS = {"two-sided": "", "greater": "positive ", "less": "negative "}
METHODS = {
    "pearson": "Pearson's product-moment correlation, with an interval on Fisher's z scale.",
    "spearman": "Spearman's rank correlation, in which ties share their mean rank, with an interval on Fisher's z "
    "scale.",
    "kendall": "Kendall's rank correlation (tau-b), with an interval on Fisher's z scale.",
}
MOST_PAIRS = 5


@word.register
def _correlation(result: Correlation) -> Wording:
    figures, level = (result.estimate, result.conf_low, result.conf_high), result.level
    direction, pair = DIRECTIONS[result.alternative], f"{result.x} and {result.y}"
    evidence = (
        f"{result.method.title()}'s {'partial ' * bool(result.given)}{SYMBOLS[result.method]} = "
        f"{rounded(*figures, 'correlation')[0]}, {interval(*figures, level, 'correlation')}, "
        f"{'one-sided ' * bool(direction)}{reported_p(result.p_value, level)}, n = {result.n:,}"
    )
    given = f", allowing for {joined(result.given)}" if result.given else ""
    if is_clear(result.p_value, level):
        strength = "very low" if result.strength == "little if any" else result.strength
        finding = f"a {strength} {'positive' if result.estimate > 0 else 'negative'} correlation"
    else:
        finding = f"no clear evidence of a {direction}correlation"
    method = METHODS[result.method] + " The words for its strength are a rule of thumb."
    if result.given:
        method += " The given columns were first removed from both variables by least squares."
    return Wording([f"There was {finding} between {pair}{given} ({evidence}).", *data_sentences(result)], method)


@word.register
def _matrix(result: CorrelationMatrix) -> Wording:
    figures, (first, second), table = result._figures(), result._pairs, result._table
    low, high, pairs = figures["n_min"], figures["n_max"], figures["pairs"]
    names, sizes = result.columns, np.nan_to_num(np.abs(table["estimate"]), nan=-1)
    strongest = np.argpartition(-sizes, min(MOST_PAIRS, pairs) - 1)[:MOST_PAIRS]
    worded = [
        f"{names[first[k]]} with {names[second[k]]}, {SYMBOLS[result.method]} = "
        f"{stated(result._estimate_at(k), result.level, 'correlation')}"
        for k in sorted(strongest, key=lambda k: (-sizes[k], k))
        if sizes[k] >= 0
    ]
    clear = np.count_nonzero(table["p_value"] < 1 - result.level)
    adjustment = f"adjusted by {ADJUSTMENTS[result.adjust]}" if result.adjust else "not adjusted"
    sentences = [
        f"{result.method.title()} correlations were computed among {joined(names)} (n = {count_range(low, high)}).",
        f"{clear:,} of {counted(pairs, 'pair')} had p < {1 - result.level:.10g}, {adjustment} for the number of tests.",
        f"{'The strongest were' if pairs > MOST_PAIRS else 'In order of strength'}: {'; '.join(worded)}."
        * bool(worded),
    ]
    rows = "both its columns" if result.missing == "pairwise" else "all the columns"
    method = f"{METHODS[result.method]} Each pair uses the rows in which {rows} are present. Tests are two-sided."
    return Wording(sentences, method, result._reasons())
