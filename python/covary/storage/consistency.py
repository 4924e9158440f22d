"""What must hold between the fields of a record that has just been opened. Each function is named for its record.

The core indexes by a state's sizes without checking them, so every size and index is checked here first. A figure
that is merely wrong cannot be told from a right one: it is the checksum that guards against those.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.storage.codecs import INTEGER_LIMIT
from covary.storage.records import require

ROLLING_FIGURES = 3  # before the estimates: the rows, R squared and sigma
RANK_FIGURES = 3  # of a group's rank correlation: the least p-value for each alternative
PROFILE_BLOCKS = 3  # of a group's logit: the two limits and the likelihood ratio of each term


def correlation(result: Any) -> None:
    n = result._state[1]
    require(n >= 2 + result._controls)
    require(result._specification.predictors)
    require(not abs(result._state[0]) > 1)


def correlation_matrix(result: Any) -> None:
    count = len(result._columns)
    square = (count, count)
    require(count >= 2)
    require(result.estimate.shape == result._n.shape == square)
    require(result._score.size == result._is_untied.size)
    for optional in (result._score, result._is_untied, result._least_p):
        require(optional is None or optional.size == 0 or optional.shape == square)


def pair(result: Any) -> None:
    require(len(result._specification.predictors) == 1)


def line_comparison(result: Any) -> None:
    pair(result)
    require(len(dict(result._lines)) == len(result._lines) >= 2)


def method_comparison(result: Any) -> None:
    pair(result)
    require(result._absolute.n >= 2 and result._chosen.n >= 2)
    require(len(result._allowed) in (0, len(result._decision_levels)))


def curve(result: Any) -> None:
    pair(result)
    require(len(result.log_fit._specification.terms) == 2)
    require(result.base > 0 and result.base != 1)


def linear_fit(result: Any) -> None:
    _regression(result)
    if result._sums is not None:
        model = result._state.model
        require(len(result._sums.axes) == len(model.axes))
        require(result._sums.level_means.columns == model.levels.means.columns)


def logistic_fit(result: Any) -> None:
    _regression(result)
    require(result._profile is not None or result.interval == "wald")
    for figures in result._profile or ():
        require(len(figures) == len(result._specification.terms))


def _regression(result: Any) -> None:
    """The specification must describe the model's columns."""
    described = result._specification
    model = result._state.model
    require(len(model.coefficients) == len(described.predictors) + 1)
    require(model.has_intercept == described.intercept)
    require(result._covariance.kind != "cluster" or described.cluster >= 0)
    factor = described.absorbed
    if factor is None:
        require(model.levels.means.columns == 0)
    else:
        require(model.levels.means.columns == len(described.inputs[factor.input].levels))
        require((model.levels.place, model.levels.has_baseline) == (factor.place, factor.has_baseline))


def grouped_fit(result: Any) -> None:
    groups = result._keys.codes.shape[1]
    sums = result._sums
    require(result._status.shape == (groups,))
    require(len(sums.values) == groups)
    _require_codes(result._status, len(result._reasons))
    require(sums.terms == len(result._specification.terms))
    require(sums.has_intercept == result._specification.intercept)
    require(len(result._terms) == (1 if sums.kind.endswith("correlation") else sums.terms))


def group_keys(keys: Any) -> None:
    require(keys.codes.ndim == 2)
    require(0 < len(keys.names) == len(keys.kinds) == len(keys.labels) == len(keys.codes))
    for codes, labels in zip(keys.codes, keys.labels, strict=True):
        _require_codes(codes, len(labels))


def group_sums(sums: Any) -> None:
    require(sums.values.ndim == 2)
    figures = {"logit": _core.LOGISTIC_FIGURES, "correlation": _core.CORRELATION_FIGURES, "line": _core.LINE_FIGURES}
    require({"n", "n_dropped", *figures.get(sums.kind, _core.LINEAR_FIGURES)} <= set(sums.names))
    require(sums.method or not sums.kind.endswith("correlation"))
    for name in ("n", "n_dropped"):
        counts = sums.figure(name)
        require(((counts >= 0) & (counts < INTEGER_LIMIT)).all())
    blocks = 0 if sums.kind in ("correlation", "line") else 2  # the estimates and their errors
    optional = PROFILE_BLOCKS * sums.terms if sums.kind == "logit" else RANK_FIGURES
    beyond_blocks = sums.values.shape[1] - len(sums.names) - blocks * sums.terms
    require(beyond_blocks == optional or (beyond_blocks == 0 and sums.interval == "wald"))


def rolling_fit(result: Any) -> None:
    require(result._figures.ndim == 2)
    require(result._figures.shape[1] == ROLLING_FIGURES + 2 * len(result._specification.terms))


def bootstrap(result: Any) -> None:
    terms = len(result._terms)
    require(terms > 0 and result.reps > 0)
    require(result._estimates.shape == (terms,))
    require(result._draws.shape[1:] == (terms,))
    require(0 < len(result._draws) <= result.reps)  # a draw that failed is left out
    require(result._acceleration is None or result._acceleration.shape == (terms,))
    levels, allowed = result._decisions
    require(len(allowed) in (0, len(levels)))


def permutation_test(result: Any) -> None:
    require(result.draws.ndim == 1 and result.draws.size > 0)
    require(not result.p_value < 0 and not result.p_value > 1)


def checks(result: Any) -> None:
    require({"breusch_pagan", "durbin_watson", "shapiro_wilk", "reset"} <= set(dict(result._tests)))


def specification(described: Any) -> None:
    steps = described.steps
    inputs = described.inputs
    require(described.predictor_steps <= len(steps))
    require(all(step < described.predictor_steps for step in described.predictors))
    require(0 <= described.response < len(steps))
    require(-1 <= described.weights < len(steps))
    require(described.cluster < len(inputs))
    require([item.step for item in inputs] == [k for k, step in enumerate(steps) if step.operation == "input"])
    levels_by_step = {item.step: item.levels for item in inputs if item.levels is not None}
    for step in steps:
        if step.operation == "equals" and step.left in levels_by_step:
            require(step.value in range(len(levels_by_step[step.left])))
    level_terms = 0
    if described.absorbed is not None:
        factor = inputs[described.absorbed.input]
        require(factor.step < described.predictor_steps and factor.step not in described.predictors)
        require(described.absorbed.place <= len(described.predictors))
        level_terms = len(factor.levels) - described.absorbed.has_baseline
    require(len(described.terms) == described.intercept + len(described.predictors) + level_terms)
    require(sum(term.columns for term in described.formula_terms) + described.intercept == len(described.terms))
    _core.Design(steps, described.predictors)  # refuses a step that comes before its operands


def axis(value: Any) -> None:
    mantissa, _ = math.frexp(value.scale)
    require(mantissa == 0.5)  # the scale is a power of two


def least_squares_state(state: Any) -> None:
    fit_state(state)
    require(not state.residual < 0 and not state.explained < 0)


def fit_state(state: Any) -> None:
    model = state.model
    size = len(model.coefficients)
    kept = model.kept
    require(size >= 1 and len(model.axes) == size + 1)
    _require_increasing(kept, range(0 if model.has_intercept else 1, size))
    require(_shape(model.root) == (size, len(kept)))
    require(_is_empty(model.sandwich) or model.sandwich.rows == len(kept))
    aliased = size - len(kept) - (not model.has_intercept)
    require(_has_columns(model.aliases, size, aliased))
    require(all(column < size for column in model.nested))
    _require_cofactors(model.cofactors, size)
    if model.levels.means.columns > 0:
        _level_effects(model.levels, size)
    require(state.rows.used > 0 and model.rank() <= model.cases < math.inf)
    require(model.unit_weight > 0)


def _level_effects(effects: Any, size: int) -> None:
    """`size` is the model's count of coefficients."""
    count = effects.means.columns
    require(effects.means.rows == size + 1)
    require(effects.place < size)
    _require_increasing(effects.pinned, range(count))
    _require_increasing(effects.aliased, range(size))
    require(_has_columns(effects.aliases, size, len(effects.aliased)))
    require(_is_empty(effects.covariances) or _shape(effects.covariances) == (size + 1, count))


def line_state(state: Any) -> None:
    """A line's model gives heights, but no errors."""
    model = state.model
    require(state.moments.n >= 2)
    require((len(model.axes), len(model.coefficients)) in ((0, 0), (3, 2)))
    require(not model.kept and not model.cofactors and not model.nested)
    require(all(map(_is_empty, (model.root, model.sandwich, model.aliases, model.levels.means))))


def least_squares_sums(sums: Any) -> None:
    width = len(sums.axes)
    require(2 <= width == len(sums.precision) == sums.r.rows)
    require(sums.rows.used > 0)
    require(all(0 <= precision.stored < math.inf for precision in sums.precision))
    constant = sums.axes[0]
    require(constant.origin == constant.shift == constant.inner_origin == 0)
    origins = [(axis.origin, axis.shift, axis.inner_origin) for axis in sums.axes]
    r = sums.r.array()
    for values in (r, sums.within.array(), sums.level_means.array(), origins, sums.log_weights):
        require(np.isfinite(values).all())  # the solver relies on it
    require(r[0, 0] != 0)
    _require_cofactors(sums.cofactors, width - 1)
    if sums.level_means.columns > 0:
        require(sums.level_means.rows == sums.within.rows == width)
    else:
        require(_is_empty(sums.within))


def _shape(matrix: _core.Matrix) -> tuple[int, int]:
    return matrix.rows, matrix.columns


def _is_empty(matrix: _core.Matrix) -> bool:
    return _shape(matrix) == (0, 0)


def _has_columns(matrix: _core.Matrix, length: int, count: int) -> bool:
    return matrix.columns == count and (count == 0 or matrix.rows == length)


def _require_increasing(indices: Sequence[int], allowed: range) -> None:
    require(all(index in allowed for index in indices))
    require(all(earlier < later for earlier, later in pairwise(indices)))


def _require_cofactors(cofactors: Iterable[_core.Cofactor], size: int) -> None:
    for cofactor in cofactors:
        require(0 < cofactor.column < size and cofactor.partner < size)
        require(cofactor.partner != cofactor.column)


def _require_codes(codes: NDArray[np.integer[Any]], count: int) -> None:
    require(codes.size == 0 or (codes.min() >= 0 and codes.max() < count))
