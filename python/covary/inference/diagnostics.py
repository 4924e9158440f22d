"""Tests of a fit's assumptions, each with the size of what it found. The core reduces the rows to a triangle."""

import math
from typing import NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.family import family_of
from covary.fitting.rows import Rows
from covary.formula.specification import Specification
from covary.inference.distributions import chi_squared_p_value, f_p_value, ratio, t_p_value
from covary.inference.estimates import FTest, Test
from covary.inference.influence import State
from covary.inference.level_diagnostics import log_volume, sums_with, varying, within_basis

UNDEFINED = FTest(math.nan, math.nan, math.nan, math.nan)
MOST_SQUARES = 50


class Finding(NamedTuple):
    test: Test
    size: float


def _split(known: Floats, added: Floats, target: Floats) -> tuple[int, float, float]:
    """Beyond the orthonormal `known`: the rank of `added`, and the squares of `target` it explains and leaves."""
    sizes = np.linalg.norm(added, axis=0)
    added, target = added[:, sizes > 0] / sizes[sizes > 0], target - known @ (known.T @ target)
    for _ in range(2):  # the second projection removes the rounding of the first
        added = added - known @ (known.T @ added)
    basis, spreads, _ = np.linalg.svd(added, full_matrices=False)
    basis = basis[:, spreads > 1e-7]
    effects = basis.T @ target
    return basis.shape[1], float(effects @ effects), float(np.sum((target - basis @ effects) ** 2))


def breusch_pagan(state: State, specification: Specification, rows: Rows) -> Finding:
    """Koenker's n R^2. The size is the standard deviation of the fitted variance, over its mean."""
    model, n = state.model, state.model.cases
    if specification.absorbed is None:
        r = _core.variance_triangle(model, rows.design, rows.source, state.rows)
        df, explained, left = _split(np.eye(len(r), 1), r[:, :-1] @ model.root.array(), r[:, -1])
        mean = r[0, -1]
    else:
        residuals = model.evaluate(rows.design, rows.source, "residual", state.rows)
        if not (has_frequencies := specification.weight_kind == "frequency"):
            residuals *= np.sqrt(model.evaluate(rows.design, rows.source, "weight", state.rows))
        sums = sums_with(specification, rows, [(residuals / np.nanmax(np.abs(residuals))) ** 2], has_frequencies)
        r, within, axis = sums.r.array(), sums.within.array(), sums.axes[-1]
        _, _, left = _split(within_basis(model, within), within[:, :0], within[:, -1])
        df, explained = (
            sums.level_means.columns - 1 + len(varying(model)),
            max(0.0, float(r[1:, -1] @ r[1:, -1]) - left),
        )
        mean = r[0, -1] + r[0, 0] * axis.shift * axis.scale
    if df == 0 or left <= 1e-20 * mean**2:
        return Finding(UNDEFINED, 0)
    statistic = n * explained / (explained + left)
    beyond_chance = max(0, explained - df * left / max(1, n - 1 - df))
    return Finding(Test(statistic, df, float(chi_squared_p_value(statistic, df))), math.sqrt(beyond_chance) / abs(mean))


def curvature(
    state: State, specification: Specification, rows: Rows, columns: list[int]
) -> tuple[Finding, list[Finding]]:
    """RESET, and the test of adding the square of each listed model column. For a logistic fit they are score tests.
    The size is the share of the deviance that the added terms explain."""
    model = state.model
    if specification.absorbed is None:
        r, root = _core.curvature_triangle(model, rows.design, rows.source, state.rows, columns), model.root.array()
        known, extras = np.linalg.qr(r[:, : len(root)] @ root)[0], r[:, len(root) :]
    else:
        r = sums_with(specification, rows, _curved_columns(state, rows, columns), is_weighted=True).within.array()
        r = np.where(np.linalg.norm(r, axis=0) > 1e-11 * math.sqrt(state.rows.used), r, 0)  # constant within levels
        known, extras = within_basis(model, r), r[:, len(model.coefficients) :]

    def test(added: Floats) -> Finding:
        df, explained, left = _split(known, added, extras[:, -1])
        df_residual = int(model.cases) - model.rank() - df
        if df == 0 or (df_residual < 1 and family_of(model).estimates_dispersion):
            return Finding(UNDEFINED, 0)
        if isinstance(state, _core.LogisticFit):
            score = explained / model.dispersion_root**2
            return Finding(
                FTest(score, df, float(chi_squared_p_value(score, df)), math.inf), min(1, score / state.deviance)
            )
        statistic = float(ratio(explained / df, left / df_residual))
        return Finding(
            FTest(statistic, df, f_p_value(statistic, df, df_residual), df_residual), explained / (explained + left)
        )

    return test(extras[:, :2]), [test(extras[:, [2 + k]]) for k in range(len(columns))]


def _curved_columns(state: State, rows: Rows, columns: list[int]) -> list[Floats]:
    """The square and cube of the fitted values, the square of each listed model column, and the residuals."""

    def centred(model: _core.LinearModel) -> Floats:
        values = model.evaluate(rows.design, rows.source, "link", state.rows)
        values -= np.nanmean(values)
        return np.asarray(values / (np.nanmax(np.abs(values)) or 1))

    fitted, residuals = centred(state.model), state.model.evaluate(rows.design, rows.source, "residual", state.rows)
    return [fitted**2, fitted**3, *(centred(state.model.column_alone(j)) ** 2 for j in columns), residuals]


def durbin_watson(residuals: Floats) -> Finding:
    """The p-value is the large-sample one for positive dependence. The size is the lag-1 correlation."""
    if not max(residuals.max(), -residuals.min()) < 1e140:  # a logistic residual grows as the exponential of its link
        return Finding(UNDEFINED, 0)
    steps, total = np.diff(residuals), float(residuals @ residuals)
    correlation = float(residuals[1:] @ residuals[:-1]) / total
    p_value = float(t_p_value(correlation * math.sqrt(len(residuals)), math.inf, "greater"))
    return Finding(Test(float(steps @ steps) / total, math.nan, p_value), correlation)


def inflation_factors(model: _core.LinearModel, groups: list[list[int]]) -> list[float]:
    """Fox and Monette's generalised VIF of each group of model columns, in the model of these groups alone."""
    place = {j: k for k, j in enumerate(model.kept)}
    groups = [[place[j] for j in group if j in place] for group in groups]
    if not (order := [k for group in groups for k in group]):
        return [math.nan] * len(groups)
    whole = np.linalg.inv(model.root.array()[model.kept])  # a triangle, so this is plain back-substitution
    r = np.asarray(np.linalg.qr(whole[model.has_intercept :, order], mode="r"))
    inverse, factors, first = np.asarray(np.linalg.inv(r), float), [], 0
    for group in groups:
        own, first = slice(first, first + len(group)), first + len(group)
        factors.append(math.exp(log_volume(r[:, own]) + log_volume(inverse[own].T)) if group else math.nan)
    return factors
