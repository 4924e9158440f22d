"""Least squares in one pass, when the levels are not known in advance.

A batch is fitted with an indicator for every level it has, the baseline too, and columns are matched between states by
what they mean. The final model's columns are some of these, so the baseline can be chosen last.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from covary import _core, storage
from covary._core import MAX_PREDICTORS
from covary.data.batches import blank, is_blank, kind_of, require_kind, row_count
from covary.data.codebook import Codebook
from covary.data.kinds import Factor
from covary.data.tables import Table
from covary.errors import DataError
from covary.formula.coding import MANY_LEVELS, Coder, Key, Request
from covary.formula.specification import Rows, Specification
from covary.sources.opening import StreamTable

NO_PLACES = np.empty(0, np.intp)
State = TypeVar("State", _core.LeastSquares, _core.GroupedLeastSquares)


class HasColumns(Protocol):
    @property
    def kinds(self) -> Mapping[str, str]: ...
    @property
    def levels(self) -> Mapping[str, Codebook]: ...
    @property
    def keys(self) -> tuple[Key, ...]: ...


@dataclass(frozen=True)
class Reduction:
    """A merge may change this one's `state`, and add levels to its absorbed factor; if it fails, it counts no row."""

    state: _core.LeastSquares = field(default_factory=_core.LeastSquares)
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the data's columns
    levels: Mapping[str, Codebook] = field(default_factory=dict)  # by column
    keys: tuple[Key, ...] = ()  # of the state's predictors
    absorbable: Mapping[str, str] = field(default_factory=dict)  # the column of each factor that is a term by itself
    absorbed: str | None = None  # the one of them whose levels are the state's

    @classmethod
    def of(cls, request: Request, refuse_missing: bool = False) -> "Reduction":
        """Of all the rows of a table; or of a stream, once the request has learned its constants."""
        table = request.table
        if isinstance(table, StreamTable):
            return table.fold(partial(cls._of_batch, request._replace(table=Table()), refuse_missing))
        return cls._of_batch(request, refuse_missing, table)

    @classmethod
    def _of_batch(cls, request: Request, refuse_missing: bool, table: Table) -> "Reduction":
        request, state = request._replace(table=table), _core.LeastSquares()
        columns = {name: table.column(name) for name in request.columns()}
        if gaps := [name for name, column in columns.items() if is_blank(column)]:
            state.rows.dropped = row_count(columns)
            if refuse_missing and state.rows.dropped:
                raise DataError(
                    f'`{gaps[0]}` is missing in row 0 (counting from 0). Pass missing="drop" to leave such rows out.',
                    row=0,
                    column=gaps[0],
                    option="missing",
                )
            return cls(state)
        coder = Coder(request)
        levels = coder.census.codebooks(table)
        specification, inputs = (
            coder.overcoded({name: own.labels for name, own in levels.items()}),
            coder.recipe.columns,
        )
        state.update(specification.design(inputs, refuse_missing), [[column.view for column in inputs]])
        if state.rows.used == 0:
            return cls(state)
        kinds = {name: kind_of(column) for name, column in columns.items()}
        return cls(state, kinds, levels, tuple(coder.keys), coder.absorbable(), coder.absorbed)

    def merged(self, other: "Reduction") -> "Reduction":
        if other.state.rows.used == 0:
            self.state.merge(other.state, NO_PLACES)
            return self
        if self.state.rows.used == 0:
            return other.copy().merged(self)
        _require_kinds(self, other)
        absorbed = self._factor_to_absorb(other)
        mine, theirs = self._absorbing(absorbed), other._absorbing(absorbed)
        name, places = None if absorbed is None else mine.absorbable[absorbed], NO_PLACES
        _, levels, keys = merged_columns(mine, theirs, name)
        if name is not None:
            places = levels[name].merge(theirs.levels[name])[: theirs.state.level_means.columns].astype(np.intp)
        state = mine._with_columns(keys)
        state.merge(theirs._with_columns(keys), places)
        return replace(mine, state=state, levels=levels, keys=keys)

    def copy(self) -> "Reduction":
        """Without any level that a failed merge left behind."""
        state, levels = copy(self.state), {name: own.copy() for name, own in self.levels.items()}
        if self.absorbed is not None:
            own, kept = levels[self.absorbable[self.absorbed]], np.flatnonzero(state.level_means.array()[0] > 0)
            if len(kept) < len(own.labels):
                state = state.with_levels(kept)
                levels[self.absorbable[self.absorbed]] = Codebook([own.labels[k] for k in kept], own.declared)
        return replace(self, state=state, levels=levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (
            storage.flatten(self.state),
            self.kinds,
            self.levels,
            self.keys,
            self.absorbable,
            self.absorbed,
        )

    def finish(self, request: Request, refuse_missing: bool = False) -> tuple[Specification, Rows, _core.LeastSquares]:
        """The model that these rows settle, and its state. The request's table may be empty, as `empty_table` is."""
        if self.state.rows.used == 0:
            _core.require_rows(self.state.rows)
        mine = self.copy()
        if isinstance(request.table, StreamTable):
            request.table.stream.know_kinds(mine.kinds)
            for name, codebook in mine.levels.items():
                request.table.list_levels(name, codebook)
        coder = Coder(request, {name: own.levels() for name, own in mine.levels.items()}, mine.absorbed)
        specification, rows = coder.specify(refuse_missing)
        state = mine._with_columns(tuple(coder.keys))
        if specification.absorbed is not None:
            item = specification.inputs[specification.absorbed.input]
            state = state.with_levels(mine.levels[item.name].add(item.levels or ()))
        state.rows.checksum = 0
        return specification, rows, state

    def empty_table(self) -> Table:
        """With these columns and levels, and no rows."""
        return table_of_kinds(self.kinds, self.levels)

    def _with_columns(self, keys: tuple[Key, ...]) -> _core.LeastSquares:
        return with_columns(self.state, self.keys, keys)

    def _factor_to_absorb(self, other: "Reduction") -> str | None:
        """The one with the most levels; but a change is costly, so it takes twice as many as the present one has."""

        def claim(variable: str) -> int:
            name = self.absorbable[variable]
            count = max(len(self.levels[name].labels), len(other.levels[name].labels))
            return 2 * count if variable == self.absorbed else count

        best = max(self.absorbable, key=claim, default=None)
        return best if best is not None and claim(best) > MANY_LEVELS else None

    def _absorbing(self, variable: str | None) -> "Reduction":
        if variable == self.absorbed:
            return self
        mine = self.copy()

        def indicators(of: str) -> tuple[Key, ...]:
            return tuple(((of, label),) for label in mine.levels[mine.absorbable[of]].labels)

        if mine.absorbed is not None:
            keys = mine.keys + indicators(mine.absorbed)
            if len(keys) > MAX_PREDICTORS:
                raise DataError(_too_wide(len(keys), mine))
            mine = replace(mine, state=mine.state.with_indicators(), keys=keys, absorbed=None)
        if variable is None:
            return mine
        own = indicators(variable)
        rest = tuple(key for key in mine.keys if key[0][0] != variable)
        return replace(mine, state=mine._with_columns(own + rest).with_absorbed(len(own)), keys=rest, absorbed=variable)


def _require_kinds(mine: HasColumns, theirs: HasColumns) -> None:
    for name in mine.kinds.keys() & theirs.kinds.keys():
        require_kind(name, mine.kinds[name], theirs.kinds[name])


def merged_columns(
    mine: HasColumns, theirs: HasColumns, shared: str | None = None
) -> tuple[dict[str, str], dict[str, Codebook], tuple[Key, ...]]:
    """The kinds, levels and predictors of both. The codebook of the column `shared` is left to the caller."""
    _require_kinds(mine, theirs)
    keys = tuple(dict.fromkeys(mine.keys + theirs.keys))
    if len(keys) > MAX_PREDICTORS:
        raise DataError(_too_wide(len(keys), theirs))
    levels = {name: own if name == shared else own.copy() for name, own in mine.levels.items()}
    for name in theirs.levels.keys() - {shared}:
        levels.setdefault(name, Codebook()).merge(theirs.levels[name])
    return {**mine.kinds, **theirs.kinds}, levels, keys


def with_columns(state: State, keys: tuple[Key, ...], wanted: tuple[Key, ...]) -> State:
    """A predictor that the state lacks is 0 in all its rows."""
    if wanted == keys:
        return state
    places = {key: k for k, key in enumerate(keys)}
    return state.with_predictors(np.array([places.get(key, -1) for key in wanted], np.intp))


def table_of_kinds(kinds: Mapping[str, str], levels: Mapping[str, Codebook]) -> Table:
    columns = {name: blank(kind) for name, kind in kinds.items()}
    table = Table(columns)
    for name, own in levels.items():
        table.set_factor(name, Factor(columns[name].view, own.labels, None))
    return table


def _rebuilt(state: Any, *rest: Any) -> Reduction:
    return Reduction(storage.restore(storage.FORMAT, state), *rest)


def _too_wide(columns: int, reduction: HasColumns) -> str:
    names = ", ".join(f"`{name}`" for name in reduction.levels)
    return (
        f"With these levels of {names} the model would have {columns:,} columns, and the limit is {MAX_PREDICTORS:,}. "
        "Only one factor, which is in no interaction, can have more. Leave out any that is an identifier."
    )
