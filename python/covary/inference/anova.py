"""Tests of several coefficients at once.

They are made on the effects, the response in an orthonormal basis of the model's columns. A hypothesis is a
subspace there, and its sum of squares is a squared length: nothing is subtracted, and no covariance is inverted.
"""

import math
from typing import Any

import numpy as np

from covary import _core
from covary._core import DataError
from covary.inference.distributions import ratio
from covary.inputs.kinds import Floats
from covary.inputs.specification import Specification


class WaldTests:
    def __init__(self, model: _core.LinearModel) -> None:
        from scipy.linalg import solve_triangular

        self.model, self.root = model, model.root.array()
        self.effects = solve_triangular(self.root[model.kept], np.array(model.coefficients)[model.kept])
        self.sandwich = model.sandwich.array()

    def space(self, tested: list[int], absent: list[int]) -> Floats:
        """An orthonormal basis of what the `tested` model columns add to the model without the `absent` ones."""
        return (
            np.linalg.qr(self.root[absent + tested].T)[0][:, len(absent) :]
            if tested
            else np.empty((len(self.effects), 0))
        )

    def sum_of_squares(self, space: Floats) -> float:
        axes = self.model.axes
        length = float(np.linalg.norm(self.effects @ space)) / axes[-1].scale / math.sqrt(axes[0].scale)
        return length * length

    def statistic(self, space: Floats) -> float:
        """Wald's chi-squared over its degrees of freedom. NaN if there are none, or the covariance is singular."""
        effects, df = self.effects @ space, space.shape[1]
        if df == 0:
            return math.nan
        if not self.sandwich.size:
            return float(ratio(effects @ effects / df, self.model.dispersion_root**2))
        directions, spreads, _ = np.linalg.svd(space.T @ self.sandwich, full_matrices=False)
        if spreads[-1] <= 1e-10 * np.linalg.norm(self.sandwich):
            return math.nan
        return float(np.mean((effects @ directions / spreads) ** 2))

    def overall(self) -> float:
        return self.statistic(np.eye(len(self.effects))[:, self.model.has_intercept :])


def term_columns(
    model: _core.LinearModel, specification: Specification, kind: Any
) -> list[tuple[list[int], list[int]]]:
    """For each term: its model columns that are not aliased, and those left out while it is tested."""
    if kind not in (1, 2):
        raise DataError(f"`type` must be 1 (each term after those before it) or 2 (after all others), not {kind!r}.")
    kept, variables = set(model.kept), [set(group.variables) for group in specification.groups]
    own = [[j for j in columns if j in kept] for columns in specification.model_columns()]

    def is_absent(other: int, term: int) -> bool:
        return other > term if kind == 1 else variables[other] > variables[term]

    terms = range(len(own))
    return [(own[term], [j for other in terms if is_absent(other, term) for j in own[other]]) for term in terms]


def with_reasons(table: dict[str, Any]) -> dict[str, Any]:
    """Adds a `note` column to a table of tests if any is undefined."""
    if not (undefined := np.isnan(table["p_value"])).any():
        return table
    lacking = "undefined: too few rows or clusters, or no residual variance"
    return table | {"note": np.where(table["df"] == 0, "aliased", np.where(undefined, lacking, "")).tolist()}
