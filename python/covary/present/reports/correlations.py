"""Sentences for a correlation, and for a matrix of them."""

import numpy as np

from covary.display.numbers import count_range, counted
from covary.display.rounding import interval, rounded
from covary.inference.correlation import ADJUSTMENTS, SYMBOLS
from covary.inference.estimates import row_of
from covary.present.reports.wording import (
    Wording,
    data_sentences,
    evidence,
    is_clear,
    joined,
    sided_p,
    stated,
    untested,
    word,
)
from covary.present.views import CorrelationView, MatrixView

DIRECTIONS = {"two-sided": "", "greater": "positive ", "less": "negative "}
METHODS = {
    "pearson": "Pearson's product-moment correlation, with an interval on Fisher's z scale.",
    "spearman": "Spearman's rank correlation, in which ties share their mean rank, with an interval on Fisher's z "
    "scale.",
    "kendall": "Kendall's rank correlation (tau-b), with an interval on Fisher's z scale.",
}
MOST_PAIRS = 5


@word.register
def _correlation(view: CorrelationView) -> Wording:
    row = view["correlation"]
    figures = row.estimate, row.conf_low, row.conf_high
    level = view.level
    symbol = f"partial {SYMBOLS[view.method]}" if view.given else SYMBOLS[view.method]
    details = (
        f"{view.method.title()}'s {symbol} = "
        f"{rounded(*figures, 'correlation')[0]}, {interval(*figures, level, 'correlation')}, "
        f"{sided_p(row.p_value, level, view.alternative)}, n = {view.n:,}"
    )
    given = f", allowing for {joined(view.given)}" if view.given else ""
    if is_clear(row.p_value, level):
        strength = "very low" if view.strength == "little if any" else view.strength
        finding = f"a {strength} {'positive' if row.estimate > 0 else 'negative'} correlation"
    else:
        finding = f"{evidence(row.p_value, level)} of a {DIRECTIONS[view.alternative]}correlation"
    method = METHODS[view.method] + " The words for its strength are a rule of thumb."
    if view.given:
        method += " The given columns were first removed from both variables by least squares."
    sentence = f"There was {finding} between {view.x} and {view.y}{given} ({details})."
    return Wording([sentence, *data_sentences(view)], method)


@word.register
def _matrix(view: MatrixView) -> Wording:
    first, second = view.pairs
    pairs = len(first)
    table = view.table()
    counts = count_range(view.fewest_rows, view.most_rows)
    names = view.columns
    sizes = np.nan_to_num(np.abs(table["estimate"]), nan=-1)
    strongest = np.argpartition(-sizes, min(MOST_PAIRS, pairs) - 1)[:MOST_PAIRS]
    worded = [
        f"{names[first[k]]} with {names[second[k]]}, {SYMBOLS[view.method]} = "
        f"{stated(row_of(table, k), view.level, 'correlation')}"
        for k in sorted(strongest, key=lambda k: (-sizes[k], k))
        if sizes[k] >= 0
    ]
    clear = np.count_nonzero(table["p_value"] < 1 - view.level)
    adjustment = f"adjusted by {ADJUSTMENTS[view.adjust]}" if view.adjust else "not adjusted"
    sentences = [
        f"{view.method.title()} correlations were computed among {joined(names)} (n = {counts}).",
        f"{clear:,} of {counted(pairs, 'pair')} had p < {1 - view.level:.10g}, {adjustment} for the number of tests"
        f"{untested(table['p_value'])}.",
    ]
    if worded:
        sentences.append(
            f"{'The strongest were' if pairs > MOST_PAIRS else 'In order of strength'}: {'; '.join(worded)}."
        )
    rows = "both its columns" if view.missing == "pairwise" else "all the columns"
    method = f"{METHODS[view.method]} Each pair uses the rows in which {rows} are present. Tests are two-sided."
    return Wording(sentences, method, view.cautions())
