"""Least squares in one pass, plain or by group, when the levels are not known in advance.

A batch is fitted with an indicator for every level it has, the baseline too, and columns are matched between states by
what they mean. The final model's columns are some of these, so the baseline can be chosen last.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from covary import _core, storage
from covary._core import MAX_PREDICTORS
from covary.data.base import Data
from covary.data.batches import blank, is_blank, kind_of, require_kind, row_count
from covary.data.codebook import Codebook
from covary.data.kinds import Column, Factor, Numbers
from covary.data.tables import Table
from covary.errors import DataError, NoRowsError
from covary.fitting.groups import GroupBook, Split, SplitRows
from covary.fitting.plans import coded_rows
from covary.fitting.rows import Rows
from covary.formula import coding
from covary.formula.coding import Meaning
from covary.formula.levels import CompleteRows, codebooks_in_use
from covary.formula.parsing import main_effects
from covary.formula.request import Request

NO_PLACES = np.empty(0, np.intp)
State = TypeVar("State", _core.LeastSquares, _core.GroupedLeastSquares)


@dataclass(frozen=True)
class Reduction(Generic[State]):
    """A merge may change this one's `state`, and add to its groups or to the levels of its absorbed factor.
    If it fails, it counts no row."""

    state: State
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the data's columns
    levels: Mapping[str, Codebook] = field(default_factory=dict)  # by column
    predictors: tuple[Meaning, ...] = ()  # of the state
    absorbable: Mapping[str, str] = field(default_factory=dict)  # the column of each factor that is a term by itself
    absorbed: str | None = None  # the one of them whose levels are the state's
    groups: GroupBook | None = None  # where there is a state for each

    def merged(self: "Reduction[Any]", other: "Reduction[Any]") -> "Reduction[Any]":
        if self.groups is None and other.state.rows.used == 0:
            self.state.merge(other.state, NO_PLACES)
            return self
        if self.groups is None and self.state.rows.used == 0:
            return other.copy().merged(self)
        for name in self.kinds.keys() & other.kinds.keys():
            require_kind(name, self.kinds[name], other.kinds[name])
        absorbed = _factor_to_absorb(self, other)
        return _absorbing(self, absorbed)._merged_alike(_absorbing(other, absorbed))

    def _merged_alike(self: "Reduction[Any]", other: "Reduction[Any]") -> "Reduction[Any]":
        """For two that absorb the same factor, or none."""
        predictors = tuple(dict.fromkeys(self.predictors + other.predictors))
        _require_room(predictors, other)
        absorbed_column = None if self.absorbed is None else self.absorbable[self.absorbed]
        levels = {name: found if name == absorbed_column else found.copy() for name, found in self.levels.items()}
        codes = {name: levels.setdefault(name, Codebook()).merge(found) for name, found in other.levels.items()}
        places: Any = NO_PLACES
        if self.groups and other.groups:
            places = self.groups.merge(other.groups)
        elif absorbed_column is not None:
            places = codes[absorbed_column][: other.state.level_means.columns].astype(np.intp)
        state = self.state_with(predictors)
        if self.groups is None or len(places):
            state.merge(other.state_with(predictors), places)
        return replace(self, state=state, kinds={**self.kinds, **other.kinds}, levels=levels, predictors=predictors)

    def state_with(self, predictors: tuple[Meaning, ...]) -> State:
        """A predictor that the state lacks is 0 in all its rows."""
        if predictors == self.predictors:
            return self.state
        places = {meaning: k for k, meaning in enumerate(self.predictors)}
        return self.state.with_predictors(np.array([places.get(meaning, -1) for meaning in predictors], np.intp))

    def copy(self: "Reduction[_core.LeastSquares]") -> "Reduction[_core.LeastSquares]":
        """Without any level that a failed merge left behind."""
        state = copy(self.state)
        levels = {name: codebook.copy() for name, codebook in self.levels.items()}
        if self.absorbed is not None:
            name = self.absorbable[self.absorbed]
            kept = np.flatnonzero(state.level_means.array()[0] > 0)
            if len(kept) < len(levels[name].labels):
                state = state.with_levels(kept)
                levels[name] = Codebook([levels[name].labels[k] for k in kept], levels[name].declared)
        return replace(self, state=state, levels=levels)

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask. The core's states cannot be pickled as they are."""
        return _unpickled, (vars(self) | {"state": storage.flatten(self.state)},)

    def empty_table(self) -> Table:
        """With these columns and levels, and no rows."""
        table = Table({name: blank(kind) for name, kind in self.kinds.items()})
        for name, codebook in self.levels.items():
            table.set_factor(name, Factor(np.empty(0), codebook.labels, None))
        return table

    def finish(self: "Reduction[Any]", request: Request, data: Data, refuse_missing: bool) -> tuple[Rows, Any]:
        """The model that these rows settle, and its state. The data may be `empty_table()`."""
        if self.groups is None:
            _core.require_rows(self.state.rows)
        elif not self.kinds.keys() >= set(request.columns()):
            raise NoRowsError("No rows are left to fit: every batch has a column with no values.")
        final = self if self.groups else self.copy()
        data.note_found(final.kinds, final.levels)
        levels = {name: codebook.levels() for name, codebook in final.levels.items()}
        coded = coding.code_model(request, data, levels, final.absorbed)
        state = final.state_with(coded.predictors)
        if absorbed := coded.specification.absorbed:
            factor = coded.specification.inputs[absorbed.input]
            state = state.with_levels(final.levels[factor.name].add(factor.levels or ()))
        if self.groups is None:
            state.rows.checksum = 0  # it was of other columns
        return coded_rows(request, data, coded, refuse_missing), state


def reduce_rows(request: Request, data: Data, refuse_missing: bool) -> Reduction[Any]:
    """The request must have learned its constants. With `by`, the state is a `GroupedLeastSquares`."""
    return data.fold(partial(_reduce_batch, request, refuse_missing))


def _reduce_batch(request: Request, refuse_missing: bool, table: Data) -> Reduction[Any]:
    split = Split.of(table, request.by) if request.by else None
    columns = {name: table.column(name) for name in request.columns()}
    rows = row_count(columns)
    kinds = {name: kind_of(column) for name, column in columns.items() if not is_blank(column)}
    if gaps := [name for name in columns if name not in kinds]:
        # The kind of an empty column is unknown, so the model cannot be coded. One of that column alone drops each row.
        kinds = {name: kinds[name] for name in request.by if name in kinds}
        request = Request(main_effects(gaps[0], []))
        table = Table({gaps[0]: blank("numbers", rows)})
    elif request.cluster is not None and _holds_integers(columns[request.cluster]):
        # This pass needs only to know where the cluster is missing, and coding it would take longer than the rest.
        request = request._replace(cluster=None, exclusions=(*request.exclusions, request.cluster))
    codebooks = codebooks_in_use(CompleteRows.of(request, table), table)
    levels = {name: codebook.labels for name, codebook in codebooks.items()}
    absorbed = coding.factor_to_absorb(request, table, levels)
    specification, inputs, predictors = coding.code_every_level(request, table, levels, absorbed)
    if split is not None:
        states = SplitRows.of(specification, inputs, split, refuse_missing).reduce()
        return Reduction(states, kinds, codebooks, predictors, groups=GroupBook.of(split))
    state = _core.LeastSquares()
    state.update(specification.design(inputs, refuse_missing), [[column.view for column in inputs]])
    if state.rows.used == 0:
        return Reduction(state)
    return Reduction(state, kinds, codebooks, predictors, coding.absorbable_factors(request, table), absorbed)


def _holds_integers(column: Column) -> bool:
    return isinstance(column, Numbers) and column.dtype.kind in "iu"


def _factor_to_absorb(mine: Reduction[Any], theirs: Reduction[Any]) -> str | None:
    """The one with the most levels; but a change is costly, so it takes twice as many as the present one has."""

    def claim(variable: str) -> int:
        name = mine.absorbable[variable]
        count = max(len(mine.levels[name].labels), len(theirs.levels[name].labels))
        return 2 * count if variable == mine.absorbed else count

    best = max(mine.absorbable, key=claim, default=None)
    return best if best is not None and claim(best) > coding.MANY_LEVELS else None


def _absorbing(reduction: Reduction[Any], variable: str | None) -> Reduction[Any]:
    """The same rows with this factor absorbed, and indicators for any other."""
    if variable == reduction.absorbed:
        return reduction
    reduction = reduction.copy()

    def indicators(factor: str) -> tuple[Meaning, ...]:
        return tuple(((factor, label),) for label in reduction.levels[reduction.absorbable[factor]].labels)

    if reduction.absorbed is not None:
        predictors = reduction.predictors + indicators(reduction.absorbed)
        _require_room(predictors, reduction)
        reduction = replace(reduction, state=reduction.state.with_indicators(), predictors=predictors, absorbed=None)
    if variable is None:
        return reduction
    levels = indicators(variable)
    others = tuple(meaning for meaning in reduction.predictors if meaning[0][0] != variable)
    state = reduction.state_with(levels + others).with_absorbed(len(levels))
    return replace(reduction, state=state, predictors=others, absorbed=variable)


def _require_room(predictors: tuple[Meaning, ...], reduction: Reduction[Any]) -> None:
    if len(predictors) > MAX_PREDICTORS:
        names = ", ".join(f"`{name}`" for name in reduction.levels)
        raise DataError(
            f"With these levels of {names} the model would have {len(predictors):,} columns, and the limit is "
            f"{MAX_PREDICTORS:,}. Only one factor, which is in no interaction, can have more. Leave out any that is an "
            "identifier."
        )


def _unpickled(fields: dict[str, Any]) -> Reduction[Any]:
    return Reduction(**fields | {"state": storage.restore(storage.FORMAT, fields["state"])})
