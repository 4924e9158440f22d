"""Tests of a fit's assumptions, each with the size of what it found. The core reduces the rows to a triangle."""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.family import family_of
from covary.fitting.rows import Rows
from covary.inference.distributions import chi_squared_p_value, f_p_value, ratio, t_p_value
from covary.inference.estimates import FTest, Test
from covary.inference.influence import State

UNDEFINED = FTest(math.nan, math.nan, math.nan, math.nan)
MOST_SQUARES = 50  # predictors that are each tested for a curve
LEAST_SINGULAR_VALUE = 1e-7  # of added columns of length 1; below it a direction is aliased
LEAST_VARIANCE_SHARE = 1e-20  # of their squared mean; below it the squared residuals differ only by rounding
MOST_RESIDUAL = 1e140  # whose squares can still be summed


class Finding(NamedTuple):
    test: Test
    size: float


class _AddedTerms(NamedTuple):
    """What some columns add to a regression: their rank, and the sums of squares that they explain and leave."""

    df: int
    explained: float
    unexplained: float


def _add_terms(basis: Floats, added: Floats, response: Floats) -> _AddedTerms:
    """Adds columns to the regression of `response` on an orthonormal `basis`."""
    lengths = np.linalg.norm(added, axis=0)
    added = added[:, lengths > 0] / lengths[lengths > 0]
    residuals = response - basis @ (basis.T @ response)
    for _ in range(2):  # the second projection removes the rounding of the first
        added = added - basis @ (basis.T @ added)
    directions, singular_values, _ = np.linalg.svd(added, full_matrices=False)
    directions = directions[:, singular_values > LEAST_SINGULAR_VALUE]
    effects = directions.T @ residuals
    unexplained = float(np.sum((residuals - directions @ effects) ** 2))
    return _AddedTerms(directions.shape[1], float(effects @ effects), unexplained)


def breusch_pagan(state: State, rows: Rows) -> Finding:
    """Koenker's n R^2. The size is the standard deviation of the fitted variance, over its mean."""
    model = state.model
    sums = _core.variance_sums(model, rows.design, rows.source, state.rows)
    r = sums.r.array()
    constant = np.eye(len(r), 1)
    predictors = _add_terms(constant, r[:, :-1] @ model.root.array(), r[:, -1])
    df = predictors.df + sums.level_df
    explained = predictors.explained + sums.between_levels
    unexplained = predictors.unexplained
    if df == 0 or unexplained <= LEAST_VARIANCE_SHARE * sums.squares_of_mean:
        return Finding(UNDEFINED, 0)
    statistic = model.cases * explained / (explained + unexplained)
    beyond_chance = max(0, explained - df * unexplained / max(1, model.cases - 1 - df))
    test = Test(statistic, df, float(chi_squared_p_value(statistic, df)))
    return Finding(test, math.sqrt(beyond_chance / sums.squares_of_mean))


def curvature(state: State, rows: Rows, columns: list[int]) -> tuple[Finding, list[Finding]]:
    """RESET, and the test of adding the square of each listed model column. For a logistic fit they are score tests.
    The size is the share of the deviance that the added terms explain."""
    model = state.model
    r = _core.curvature_triangle(model, rows.design, rows.source, state.rows, columns)
    root = model.root.array()
    basis = np.linalg.qr(r[:, : len(root)] @ root)[0]
    powers, squares, residuals = np.split(r[:, len(root) :], [2, -1], axis=1)

    def test(added: Floats) -> Finding:
        df, explained, unexplained = _add_terms(basis, added, residuals[:, 0])
        df_residual = int(model.cases) - model.rank() - df
        if df == 0 or (df_residual < 1 and family_of(model).estimates_dispersion):
            return Finding(UNDEFINED, 0)
        if isinstance(state, _core.LogisticFit):
            score = explained / model.dispersion_root**2
            score_test = FTest(score, df, float(chi_squared_p_value(score, df)), math.inf)
            return Finding(score_test, min(1, score / state.deviance))
        statistic = float(ratio(explained / df, unexplained / df_residual))
        f_test = FTest(statistic, df, f_p_value(statistic, df, df_residual), df_residual)
        return Finding(f_test, explained / (explained + unexplained))

    return test(powers), [test(squares[:, [k]]) for k in range(len(columns))]


def durbin_watson(residuals: Floats) -> Finding:
    """The p-value is the large-sample one for positive dependence. The size is the lag-1 correlation."""
    # A logistic residual grows as the exponential of its link.
    if not max(residuals.max(), -residuals.min()) < MOST_RESIDUAL:
        return Finding(UNDEFINED, 0)
    steps = np.diff(residuals)
    total = float(residuals @ residuals)
    correlation = float(residuals[1:] @ residuals[:-1]) / total
    p_value = float(t_p_value(correlation * math.sqrt(len(residuals)), math.inf, "greater"))
    return Finding(Test(float(steps @ steps) / total, math.nan, p_value), correlation)


def inflation_factors(model: _core.LinearModel, terms: list[list[int]]) -> list[float]:
    """Fox and Monette's generalised VIF of each term, given as its model columns, in the model of these terms alone."""
    place = {j: k for k, j in enumerate(model.kept)}
    terms = [[place[j] for j in term if j in place] for term in terms]
    if not (order := [k for term in terms for k in term]):
        return [math.nan] * len(terms)
    whole = np.linalg.inv(model.root.array()[model.kept])  # a triangle, so this is plain back-substitution
    r = np.asarray(np.linalg.qr(whole[model.has_intercept :, order], mode="r"))
    inverse = np.asarray(np.linalg.inv(r), float)
    return [
        math.exp(_log_gram(r[:, first:end]) + _log_gram(inverse[first:end].T)) if end > first else math.nan
        for first, end in pairwise(accumulate(map(len, terms), initial=0))
    ]


def inflation_factors_with_levels(
    model: _core.LinearModel, sums: _core.LeastSquares, terms: list[list[int]], absorbed: int
) -> list[float]:
    """The same, where `terms[absorbed]` is an absorbed factor. Each VIF is a ratio of determinants, from the triangles
    of the columns about their overall means and about their level's means."""
    varying = set(range(1, len(model.coefficients))) - set(model.levels.aliased)
    centred = sums.r.array()[1:]
    within = sums.within.array()
    terms = [[j for j in term if j in varying] for term in terms]
    every = [j for term in terms for j in term]

    def inflation(columns: list[int]) -> float:
        others = [j for j in every if j not in columns]
        apart = _log_gram(centred[:, columns]) + _log_gram(within[:, others])
        return math.exp(apart - _log_gram(within[:, every])) if columns else math.nan

    # The VIF is symmetric in a term and the rest, so the factor's is that of all the other columns together.
    return [inflation(every if k == absorbed else term) for k, term in enumerate(terms)]


def _log_gram(columns: Floats) -> float:
    """log det(A'A)."""
    return float(2 * np.log(np.abs(np.diag(np.linalg.qr(columns, mode="r")))).sum()) if columns.size else 0.0
