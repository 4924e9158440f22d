"""Tests of a fit's assumptions, each with the size of what it found. The core reduces the rows to a triangle."""

import math
from typing import NamedTuple

import numpy as np

from covary import _core
from covary.inference.distributions import chi_squared_p_value, f_p_value, ratio, t_p_value
from covary.inference.estimates import FTest, Test
from covary.inference.influence import State
from covary.inputs.kinds import Floats
from covary.inputs.specification import Rows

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


def breusch_pagan(state: State, rows: Rows) -> Finding:
    """Koenker's n R^2. The size is the standard deviation of the fitted variance, over its mean."""
    r, root, n = (
        _core.variance_triangle(state.model, rows.design, rows.source, state.rows),
        state.model.root.array(),
        state.rows.used,
    )
    df, explained, left = _split(np.eye(len(r), 1), r[:, :-1] @ root, r[:, -1])
    if df == 0 or left <= 1e-20 * r[0, -1] ** 2:
        return Finding(UNDEFINED, 0)
    statistic = n * explained / (explained + left)
    beyond_chance = max(0, explained - df * left / max(1, n - 1 - df))
    return Finding(
        Test(statistic, df, float(chi_squared_p_value(statistic, df))), math.sqrt(beyond_chance) / abs(r[0, -1])
    )


def curvature(state: State, rows: Rows, columns: list[int]) -> tuple[Finding, list[Finding]]:
    """RESET, and the test of adding the square of each listed model column. For a logistic fit they are score tests.
    The size is the share of the deviance that the added terms explain."""
    model = state.model
    r, root = _core.curvature_triangle(model, rows.design, rows.source, state.rows, columns), model.root.array()
    known, extras = np.linalg.qr(r[:, : len(root)] @ root)[0], r[:, len(root) :]

    def test(added: Floats) -> Finding:
        df, explained, left = _split(known, added, extras[:, -1])
        df_residual = state.rows.used - root.shape[1] - df
        if df == 0 or (df_residual < 1 and not model.is_logistic):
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


def durbin_watson(residuals: Floats) -> Finding:
    """The p-value is the large-sample one for positive dependence. The size is the lag-1 correlation."""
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
        factors.append(math.exp(_log_volume(r[:, own]) + _log_volume(inverse[own].T)) if group else math.nan)
    return factors


def _log_volume(columns: Floats) -> float:
    """log det(A'A)."""
    return float(2 * np.log(np.abs(np.diag(np.linalg.qr(columns, mode="r")))).sum())
