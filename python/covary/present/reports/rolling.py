"""Sentences for a rolling fit."""

import numpy as np

from covary.display.numbers import count_range, counted
from covary.display.rounding import significant
from covary.present.reports.wording import MOST_WORDED, Wording, further, stated, word
from covary.present.views import RollingView


@word.register
def _rolling(fit: RollingView) -> Wording:
    specification = fit.specification
    is_estimated = ~np.isnan(fit.coef)
    counts = fit.n()[is_estimated.any(axis=1)]
    sizes = f" (n = {count_range(counts.min(), counts.max())} in each)" if counts.size else ""
    weights = f", weighted by {specification.weights_name}," if specification.weights >= 0 else ""
    sentences = [
        f"The least-squares regression {specification.description} was refitted{weights} at each row on "
        f"{fit.window}, which gave estimates for {len(counts):,} of {counted(len(fit.coef), 'window')}{sizes}."
    ]
    terms = specification.terms
    first = int(specification.intercept and len(terms) > 1)
    for k, term in list(enumerate(terms))[first:][:MOST_WORDED]:
        if (rows := np.flatnonzero(is_estimated[:, k])).size:
            values = fit.coef[rows, k]
            latest = fit.estimate(rows[-1], k)
            sentences.append(
                f"The coefficient of {term} ranged from {significant(values.min())} to {significant(values.max())} "
                f"(median {significant(np.median(values))}); its latest estimate was {stated(latest, fit.level)}."
            )
        elif counts.size:
            sentences.append(f"No window gave an estimate for {term}.")
    sentences.append(further(len(terms) - first - MOST_WORDED, "coefficient"))
    method = "Least squares in the window that ends at each row, with classical standard errors and t intervals."
    caution = (
        "Neighbouring windows share rows, so their estimates are not independent, and each interval holds for its own "
        "window only. The intervals do not allow for serial dependence within a window."
    )
    return Wording(sentences, method, [caution, *fit.cautions()])
