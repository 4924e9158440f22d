"""The keys of `by=`, and a model's rows split by them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core, storage
from covary.data.batches import Batch, blank, copied, is_blank, kind_of, row_count
from covary.data.codebook import Codebook
from covary.data.kinds import Column, Factor, Source, Streamed, View, as_factor, plain_labels, values_of, view_of
from covary.data.tables import Table
from covary.errors import ChangedDataError, DataError
from covary.fitting.reduction import merged_columns, table_of_kinds, with_columns
from covary.formula.coding import Coder, Key, Request
from covary.formula.parsing import main_effects
from covary.formula.specification import Specification
from covary.lazy import lazy
from covary.sources.opening import StreamTable, table_for


class Keys(NamedTuple):
    """Which level of each key every group has."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    labels: tuple[Sequence[Any], ...]  # of each key, by code
    codes: NDArray[Any]  # a row per key and a column per group

    def chosen(self, groups: NDArray[np.intp]) -> "Keys":
        return Keys(self.names, self.kinds, self.labels, self.codes.take(groups, axis=1))

    def of_groups(self) -> list[Any]:
        """Each group's label, or with several keys a tuple of them."""
        columns = [
            [own[code] for code in codes]
            for own, codes in zip(self.labels, self.codes.astype(np.intp).tolist(), strict=True)
        ]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


@dataclass(frozen=True)
class Split:
    """The groups of a table in memory. Some may have no rows."""

    codes: View  # of each row's group
    keys: Keys
    factors: list[Factor]

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> "Split":
        if len(set(names)) < len(names) or not names:
            raise DataError("`by` must give one or more keys, each once.")
        factors = [table.factor(name) for name in names]
        row_count(dict(zip(names, factors, strict=True)))
        view, codes = factors[0].view, np.arange(len(factors[0].labels))[None]
        for factor in factors[1:]:
            count = len(factor.labels)
            paired, values = _core.encode_pairs(view, factor.view, count)
            view, codes = view_of(paired, null_value=-1), np.vstack([codes[:, values // count], values % count])
        kinds = tuple(kind_of(table.column(name)) for name in names)
        labels = tuple(
            plain_labels(own.labels) if kind == "categories" else own.labels
            for own, kind in zip(factors, kinds, strict=True)
        )
        return cls(view, Keys(tuple(names), kinds, labels, codes), factors)

    @property
    def groups(self) -> int:
        return int(self.keys.codes.shape[1])

    @lazy
    def rows(self) -> _core.GroupedRows:
        """The positions of each group's rows."""
        return _core.GroupedRows([[self.codes]], self.groups)

    def rows_of(self, groups: NDArray[np.intp]) -> _core.GroupedRows:
        """The same for only these groups, which are numbered anew."""
        return _core.GroupedRows([[self.codes]], self.groups, groups)

    def order(self) -> NDArray[np.intp]:
        return _in_order(self.keys, [factor.order for factor in self.factors])


def _in_order(keys: Keys, orders: Sequence[Sequence[int]]) -> NDArray[np.intp]:
    """The groups by the order of their first key's levels, then of their second's."""
    if len(orders) == 1:
        return np.arange(len(orders[0])) if isinstance(orders[0], range) else np.asarray(orders[0], np.intp)
    places = [np.argsort(np.asarray(order, np.intp))[codes] for order, codes in zip(orders, keys.codes, strict=True)]
    return np.lexsort(places[::-1])


@dataclass(frozen=True)
class SplitRows:
    """A model's rows in memory, with their groups."""

    design: _core.Design  # with a group key
    source: Source
    split: Split

    @classmethod
    def of(cls, specification: Specification, columns: list[Column], split: Split, refuse_missing: bool) -> "SplitRows":
        design = specification.grouped_design(columns, ", ".join(split.keys.names), split.groups, refuse_missing)
        return cls(design, [[*(column.view for column in columns), split.codes]], split)

    def reduce(self) -> _core.GroupedLeastSquares:
        return _core.GroupedLeastSquares.of(self.design, self.source)

    def checksum(self) -> int:
        return _core.checksum_of_groups(self.design, self.source)


@dataclass(frozen=True)
class FittedGroups:
    """Gives each group's rows again, as they were fitted. All rows are checked once, and after that only its own."""

    request: Request
    specification: Specification
    rows: SplitRows
    checksum: int

    @lazy
    def _checksums(self) -> NDArray[np.uint64]:
        if self.rows.checksum() != self.checksum:
            raise ChangedDataError(_core.CHANGED_ROWS)
        split = self.rows.split
        return split.rows.checksums(self.rows.source, np.arange(split.groups))

    def table_of(self, group: int) -> Table:
        """A copy of its rows."""
        whole, groups = self.request.table, self.rows.split.rows
        if self._checksums[group] != groups.checksums(self.rows.source, np.array([group]))[0]:
            raise ChangedDataError(_core.CHANGED_ROWS)
        rows = groups.rows_of(group)
        table = Table(copied({name: whole.column(name) for name in self.request.columns()}, rows))
        table.library = whole.library
        # Numbers that were fitted as a factor keep the codes that they had then, which are what was checked.
        factors = {item.name: whole.factor(item.name) for item in self.specification.inputs if item.levels is not None}
        for name, factor in factors.items():
            if factor is not whole.column(name):
                table.set_factor(name, replace(factor, view=_core.take_rows(factor.view, rows)))
        return table


@dataclass(frozen=True)
class GroupedReduction:
    """As a Reduction, with a state per group."""

    state: _core.GroupedLeastSquares
    kinds: Mapping[str, str]
    levels: Mapping[str, Codebook]
    keys: tuple[Key, ...]
    groups: Codebook  # of labels, or of tuples of them
    orders: tuple[Codebook, ...]  # each key's declared order
    rows: int

    @classmethod
    def of(cls, request: Request, refuse_missing: bool) -> "GroupedReduction":
        if not isinstance(request.table, StreamTable):
            return cls._of_batch(request, refuse_missing, request.table)
        return request.table.fold(partial(cls._of_batch, request._replace(table=Table()), refuse_missing))

    @classmethod
    def _of_batch(cls, request: Request, refuse_missing: bool, table: Table) -> "GroupedReduction":
        request, split = request._replace(table=table), Split.of(table, request.by)
        columns = {name: table.column(name) for name in request.columns()}
        if gaps := [name for name, column in columns.items() if is_blank(column)]:  # its rows count only as dropped
            nothing = Table({gaps[0]: blank("numbers", row_count(columns))})
            coder, kinds = Coder(Request(main_effects(gaps[0], []), nothing)), {}
        else:
            coder, kinds = Coder(request), {name: kind_of(column) for name, column in columns.items()}
        levels = coder.census.codebooks(table)
        specification = coder.overcoded({name: own.labels for name, own in levels.items()})
        state = SplitRows.of(specification, coder.recipe.columns, split, refuse_missing).reduce()
        groups = Codebook(split.keys.of_groups())
        orders = tuple(Codebook.of(factor, []) for factor in split.factors)
        kinds |= {name: kind_of(columns[name]) for name in request.by if name not in gaps}
        return cls(state, kinds, levels, tuple(coder.keys), groups, orders, row_count(columns))

    def merged(self, other: "GroupedReduction") -> "GroupedReduction":
        """This one is used up."""
        kinds, levels, keys = merged_columns(self, other)
        state = with_columns(self.state, self.keys, keys)
        if other.groups.labels:
            state.merge(with_columns(other.state, other.keys, keys), self.groups.merge(other.groups))
        for mine, theirs in zip(self.orders, other.orders, strict=True):
            mine.merge(theirs)
        return replace(self, state=state, kinds=kinds, levels=levels, keys=keys, rows=self.rows + other.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (storage.flatten(self.state), *list(vars(self).values())[1:])

    def coder(self, request: Request) -> Coder:
        """For the model that these rows settle."""
        if not self.kinds.keys() >= set(request.columns()):
            raise DataError("No rows are left to fit: every batch has a column with no values.")
        table = table_of_kinds(self.kinds, self.levels)
        return Coder(request._replace(table=table), {name: own.levels() for name, own in self.levels.items()})

    def sorted_keys(self, names: tuple[str, ...]) -> tuple[Keys, NDArray[np.intp]]:
        """With the order of the groups."""
        columns = (
            [self.groups.labels]
            if len(names) == 1
            else [[key[k] for key in self.groups.labels] for k in range(len(names))]
        )
        codes = np.array([own.add(labels) for own, labels in zip(self.orders, columns, strict=True)], np.intp)
        keys = Keys(names, tuple(self.kinds[name] for name in names), tuple(own.labels for own in self.orders), codes)
        return keys, _in_order(keys, [own.order() for own in self.orders])


def _rebuilt(state: Any, *rest: Any) -> GroupedReduction:
    return GroupedReduction(storage.restore(storage.FORMAT, state), *rest)


def in_memory(request: Request) -> Request:
    """With any stream's columns read, and held."""
    table = request.table
    if not table.stream:
        return request
    table.stream.hold()
    columns = {name: table.column(name) for name in request.columns()}
    held = Table({name: replace(own, view=_held(own.view)) for name, own in columns.items()})
    held.library = table.library
    return request._replace(table=held)


def _held(view: View) -> View:
    return view.reading([view]).held()[0] if isinstance(view, Streamed) else view


def streamed_group(request: Request, key: Any) -> Table:
    """A copy of one group's rows, from a pass over a stream."""
    assert isinstance(request.table, StreamTable)
    labels = key if len(request.by) > 1 else (key,)

    def own_rows(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            is_own = np.ones(row_count(batch), bool)
            for name, label in zip(request.by, labels, strict=True):
                is_own &= values_of(Codebook([label]).look_up(as_factor(batch[name], name))) == 0
            yield copied(batch, np.flatnonzero(is_own))

    table = table_for(list(own_rows(request.table.batches())))
    table.use(request.columns())
    table.library = request.table.library
    return in_memory(request._replace(table=table)).table
