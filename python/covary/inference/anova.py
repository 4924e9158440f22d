"""Tests of several coefficients at once.

They are made on the effects, the response in an orthonormal basis of the model's columns. A hypothesis is a
subspace there, and its sum of squares is a squared length: nothing is subtracted, and no covariance is inverted.
"""

import math
from itertools import compress
from typing import Any

import numpy as np

from covary import _core
from covary.data.kinds import Floats
from covary.errors import DataError
from covary.formula.specification import Specification

ALIAS_ROUNDING = 1e-9  # of the terms that add up to an aliased column
LEAST_PARENT = 1e-3  # of that rounding, for a column to have a part in it


class WaldTests:
    def __init__(self, model: _core.LinearModel) -> None:
        from scipy.linalg import solve_triangular

        self.model = model
        self.root = model.root.array()
        self.kept = model.kept
        self.effects = solve_triangular(self.root[self.kept], np.array(model.coefficients)[self.kept])
        self.sandwich = model.sandwich.array()
        self.parents: dict[int, set[int]] = {}  # the kept columns that each aliased one is a combination of
        self.columns = self._columns() if model.aliases.columns else np.empty((0, 0))

    def _columns(self) -> Floats:
        """Every model column in the basis of the effects, the aliased ones included."""
        kept = self.kept
        first = 0 if self.model.has_intercept else 1
        aliased = sorted(set(range(first, len(self.root))) - set(kept))
        triangle = np.linalg.inv(self.root[kept])
        lengths = np.linalg.norm(triangle, axis=0)
        columns = np.zeros((len(kept), len(self.root)))
        columns[:, kept] = triangle
        for gap, j in zip(self.model.aliases.array().T, aliased, strict=True):
            combination = -gap[kept] / gap[j]
            column = triangle @ combination
            noise = ALIAS_ROUNDING * np.linalg.norm(np.abs(triangle) @ np.abs(combination))
            columns[:, j] = np.where(np.abs(column) > noise, column, 0)
            self.parents[j] = set(compress(kept, lengths * np.abs(combination) > LEAST_PARENT * noise))
        return columns

    def nest(self, smaller: list[int], tested: list[int]) -> tuple[list[int], list[int]]:
        """Drops the columns that earlier ones span. One that is aliased in the whole model may be needed in a part."""
        for part in (smaller, smaller + tested):
            if not all(self.parents[j].issubset(part) for j in self.parents.keys() & part):
                return self._independent(smaller, tested)
        return [j for j in smaller if j not in self.parents], [j for j in tested if j not in self.parents]

    def _independent(self, smaller: list[int], tested: list[int]) -> tuple[list[int], list[int]]:
        basis = np.empty((len(self.effects), 0))
        independent = []
        for j in smaller + tested:
            rest = self.columns[:, j]
            for _ in range(2):
                rest = rest - basis @ (basis.T @ rest)
            if np.linalg.norm(rest) > 1e-9 * np.linalg.norm(self.columns[:, j]):
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
                independent.append(j)
        return [j for j in independent if j not in tested], [j for j in independent if j in tested]

    def space(self, smaller: list[int], tested: list[int]) -> Floats:
        """An orthonormal basis of what the `tested` model columns add to the `smaller` model."""
        if not tested:
            return np.empty((len(self.effects), 0))
        both = smaller + tested
        if both == self.kept[: len(both)]:  # the effects are in this order already
            return np.eye(len(self.effects), len(tested), -len(smaller))
        if self.parents.keys() & both:
            return np.linalg.qr(self.columns[:, both])[0][:, len(smaller) :]
        absent = sorted(set(self.kept) - set(both))  # usually far fewer
        return np.linalg.qr(self.root[absent + tested].T)[0][:, len(absent) :]

    def terms(self, specification: Specification, kind: Any) -> list[tuple[list[int], list[int]]]:
        """For each term: the model columns that it is tested after, and those that it adds."""
        if kind not in (1, 2):
            raise DataError(
                f"`type` must be 1 (each term after those before it) or 2 (after all others), not {kind!r}.",
                option="type",
            )
        variables = [set(term.variables) for term in specification.formula_terms]
        columns = specification.model_columns()
        terms = range(len(columns))
        constant = [0] if specification.intercept else []

        def after(term: int) -> list[int]:
            others = range(term) if kind == 1 else [k for k in terms if not variables[k] >= variables[term]]
            return constant + [j for other in others for j in columns[other]]

        return [self.nest(after(term), list(columns[term])) for term in terms]

    def sum_of_squares(self, space: Floats) -> float:
        length = (
            float(np.linalg.norm(self.effects @ space)) / self.model.axes[-1].scale / math.sqrt(self.model.unit_weight)
        )
        return length * length

    def statistic(self, space: Floats, given: Floats | None = None) -> float:
        """Wald's chi-squared over its degrees of freedom. NaN if there are none, or the covariance is singular.
        With a `given` space, it is that of both less that of the given one."""
        df = space.shape[1]
        if df == 0 or not self.model.dispersion_root > 0:
            return math.nan
        if not self.sandwich.size:
            effects = self.effects @ space
            return float(effects @ effects / df / self.model.dispersion_root**2)
        both = space if given is None else np.column_stack([given, space])
        root = np.asarray(np.linalg.qr(self.sandwich.T @ both, mode="r"), float).T
        if np.linalg.svd(root, compute_uv=False)[-1] <= self.model.least_robust_spread():
            return math.nan
        return float(np.mean(np.linalg.solve(root, self.effects @ both)[-df:] ** 2))

    def term_statistic(self, smaller: list[int], tested: list[int], kind: int) -> float:
        """As in car's Anova, type 2 tests a term with all that contain it, less the test of those alone. Under
        classical errors those are independent of it."""
        if set(tested) & set(self.model.nested):
            return math.nan
        space = self.space(smaller, tested)
        if kind == 1 or not self.sandwich.size or len(smaller) + len(tested) == len(self.kept):
            return self.statistic(space)
        containing = sorted(set(range(1, len(self.root))) - {*smaller, *tested})
        return self.statistic(space, self.space(*self.nest(smaller + tested, containing)))

    def overall(self) -> float:
        return (
            math.nan if self.model.nested else self.statistic(np.eye(len(self.effects))[:, self.model.has_intercept :])
        )


def with_reasons(table: dict[str, Any], reasons: list[str]) -> dict[str, Any]:
    """Adds a `note` column to a table of tests if any is undefined. `reasons` has what would be that of each."""
    is_undefined = np.isnan(table["p_value"])
    if not is_undefined.any():
        return table
    notes = np.where(is_undefined, [f"undefined: {reason}" for reason in reasons], "")
    return table | {"note": np.where(table["df"] == 0, "aliased", notes).tolist()}
