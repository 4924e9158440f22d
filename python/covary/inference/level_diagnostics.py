"""The regressions behind `check()` for a fit with an absorbed factor. They absorb it too."""

import math
from dataclasses import replace

import numpy as np

from covary import _core
from covary.data.kinds import Floats, Numbers
from covary.fitting.rows import Rows
from covary.formula.specification import Input, Specification, Step


def sums_with(specification: Specification, rows: Rows, extras: list[Floats], is_weighted: bool) -> _core.LeastSquares:
    """Of the model's predictors and then these columns, the last of which is the response."""
    added = range(len(specification.steps), len(specification.steps) + len(extras))
    own = replace(
        specification,
        steps=(*specification.steps, *[Step("input", "a check's column")] * len(extras)),
        inputs=(*specification.inputs, *(Input(step, "") for step in added)),
        predictors=(*specification.predictors, *added[:-1]),
        response=added[-1],
        weights=specification.weights if is_weighted else -1,
    )
    columns = [*rows.columns, *(Numbers(values, values.dtype) for values in extras)]
    return _core.reduce_least_squares(own.design(columns), [[column.view for column in columns]])


def varying(model: _core.LinearModel) -> list[int]:
    """The model columns that are not aliased within levels."""
    return sorted(set(range(1, len(model.coefficients))) - set(model.levels.aliased))


def within_basis(model: _core.LinearModel, within: Floats) -> Floats:
    return np.asarray(np.linalg.qr(within[:, varying(model)])[0])


def inflation_factors(
    model: _core.LinearModel, sums: _core.LeastSquares, groups: list[list[int]], factor: int
) -> list[float]:
    """Generalised VIFs, where group number `factor` is the absorbed one: each is a ratio of determinants."""
    known, whole, within = set(varying(model)), sums.r.array()[1:], sums.within.array()
    groups = [[j for j in group if j in known] for group in groups]
    every = [j for group in groups for j in group]

    def inflation(own: list[int]) -> float:
        others = [j for j in every if j not in own]
        alone = log_volume(whole[:, own]) + log_volume(within[:, others])
        return math.exp(alone - log_volume(within[:, every])) if own else math.nan

    return [inflation(every if k == factor else group) for k, group in enumerate(groups)]


def log_volume(columns: Floats) -> float:
    """log det(A'A)."""
    return float(2 * np.log(np.abs(np.diag(np.linalg.qr(columns, mode="r")))).sum()) if columns.size else 0.0
