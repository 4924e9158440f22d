"""Sentences for a rolling fit."""

import numpy as np

from covary.display.numbers import count_range, counted
from covary.display.rounding import significant
from covary.inference.estimates import COLUMN_NAMES, Estimate, wald_table
from covary.models.rolling import RollingFit
from covary.present.reports.wording import MOST_WORDED, Wording, stated, word


@word.register
def _rolling(fit: RollingFit) -> Wording:
    specification, is_estimated = fit._specification, ~np.isnan(fit.coef)
    counts = fit.n[is_estimated.any(axis=1)]
    sizes = f" (n = {count_range(counts.min(), counts.max())} in each)" if counts.size else ""
    weights = f", weighted by {specification.weights_name}," if specification.weights >= 0 else ""
    sentences = [
        f"The least-squares regression {fit.formula} was refitted{weights} at each row on {fit.window}, which gave "
        f"estimates for {len(counts):,} of {counted(len(fit.coef), 'window')}{sizes}."
    ]
    first = int(specification.intercept and len(fit.terms) > 1)
    for k, term in list(enumerate(fit.terms))[first:][:MOST_WORDED]:
        if (rows := np.flatnonzero(is_estimated[:, k])).size:
            values, last = fit.coef[rows, k], rows[-1:]
            table = wald_table(fit.coef[last, k], fit.std_error[last, k], float(fit.df_residual[last[0]]), fit.level)
            latest = Estimate(term, *(float(table[name][0]) for name in COLUMN_NAMES))
            sentences.append(
                f"The coefficient of {term} ranged from {significant(values.min())} to {significant(values.max())} "
                f"(median {significant(np.median(values))}); its latest estimate was {stated(latest, fit.level)}."
            )
        elif counts.size:
            sentences.append(f"No window gave an estimate for {term}.")
    if (rest := len(fit.terms) - first - MOST_WORDED) > 0:
        sentences.append(f"The model had {counted(rest, 'further coefficient')}.")
    method = "Least squares in the window that ends at each row, with classical standard errors and t intervals."
    caution = (
        "Neighbouring windows share rows, so their estimates are not independent, and each interval holds for its own "
        "window only. The intervals do not allow for serial dependence within a window."
    )
    return Wording(sentences, method, [caution])
