"""How much each row matters to a fit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import Floats
from covary.errors import DataError
from covary.fitting.rows import Rows
from covary.formula.specification import Specification

EXACT_FIT = "The fit is exact but for rounding, so there are no tests or intervals."

State = _core.LeastSquaresFit | _core.LogisticFit


class Influence(NamedTuple):
    """An entry per row used."""

    row: NDArray[np.intp]
    leverage: Floats
    std_residual: Floats
    student_residual: Floats
    cooks_distance: Floats
    dffits: Floats
    dfbetas: Floats  # a row per term that is not aliased


class Case(NamedTuple):
    """The influence of one row or, where its weight stands for several cases, of one of them."""

    row: int
    leverage: float
    student_residual: float
    cooks_distance: float  # infinite at leverage 1
    dffits: float


class Examined(NamedTuple):
    """What the checks need of the rows, in a fraction of the memory of all their measures."""

    residuals: Floats  # Pearson's, of the rows used
    is_used: NDArray[np.bool_]
    most_influential: Case
    most_extreme: Case


def is_exact(state: State) -> bool:
    """Whether the residuals are only rounding."""
    return isinstance(state, _core.LeastSquaresFit) and state.residual == 0


def measure_influence(state: State, rows: Rows, dfbetas: bool) -> Influence:
    table = _core.influence(state.model, rows.design, rows.source, state.rows, dfbetas)
    if state.rows.dropped:
        positions = np.flatnonzero(~np.isnan(table[0]))
        for measure in table:  # in place, as a second table would double the memory
            measure[: len(positions)] = measure[positions]
        table = table[:, : len(positions)]
    else:
        positions = np.arange(table.shape[1])
    return Influence._make([positions, *table[:5], table[5:]])


def examine_rows(state: State, rows: Rows) -> Examined:
    residuals, is_used, *cases = _core.examine_rows(state.model, rows.design, rows.source, state.rows)
    return Examined(residuals[is_used] if state.rows.dropped else residuals, is_used, *map(Case._make, cases))


def influence_table(state: State, specification: Specification, rows: Rows) -> dict[str, Any]:
    if is_exact(state):
        raise DataError("The fit is exact: it has no residual variance to measure influence against.")
    measures = measure_influence(state, rows, dfbetas=True)
    table: dict[str, Any] = measures._asdict()
    del table["dfbetas"]
    for j, values in zip(state.model.kept, measures.dfbetas, strict=True):
        table[f"dfbetas_{specification.term_of(j)}"] = values
    if (undefined := np.isnan(measures.student_residual)).any():
        notes = np.full(len(undefined), "", object)
        notes[undefined] = "without this row there is no residual variance"
        notes[measures.leverage == 1] = "leverage 1: this row alone decides a coefficient"
        table["note"] = notes
    return table
