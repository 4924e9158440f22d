"""The keys of `by=`, and a model's rows split by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.base import Data
from covary.data.batches import copied, kind_of, row_count
from covary.data.codebook import Codebook
from covary.data.kinds import Batch, Column, Factor, Source, View, as_factor, plain_labels, values_of, view_of
from covary.data.tables import Table
from covary.errors import ChangedDataError, DataError
from covary.fitting.rows import Rows
from covary.formula.request import Request
from covary.formula.specification import Specification
from covary.lazy import lazy
from covary.sources.opening import open_data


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
            [labels[code] for code in codes]
            for labels, codes in zip(self.labels, self.codes.astype(np.intp).tolist(), strict=True)
        ]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


@dataclass(frozen=True)
class Split:
    """The groups of a table in memory. Some may have no rows."""

    codes: View  # of each row's group
    keys: Keys
    factors: list[Factor]

    @classmethod
    def of(cls, table: Data, names: Sequence[str]) -> "Split":
        if len(set(names)) < len(names) or not names:
            raise DataError("`by` must give one or more keys, each once.", option="by")
        factors = [table.factor(name) for name in names]
        row_count(dict(zip(names, factors, strict=True)))
        view = factors[0].view
        codes = np.arange(len(factors[0].labels))[None]
        for factor in factors[1:]:
            count = len(factor.labels)
            paired, values = _core.encode_pairs(view, factor.view, count)
            view = view_of(paired, null_value=-1)
            codes = np.vstack([codes[:, values // count], values % count])
        kinds = tuple(kind_of(table.column(name)) for name in names)
        labels = tuple(
            plain_labels(factor.labels) if kind == "categories" else factor.labels
            for factor, kind in zip(factors, kinds, strict=True)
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
    def of(
        cls, specification: Specification, columns: Sequence[Column], split: Split, refuse_missing: bool
    ) -> "SplitRows":
        design = specification.grouped_design(columns, ", ".join(split.keys.names), split.groups, refuse_missing)
        return cls(design, [[*(column.view for column in columns), split.codes]], split)

    def reduce(self) -> _core.GroupedLeastSquares:
        return _core.GroupedLeastSquares.of(self.design, self.source)

    def checksum(self) -> int:
        return _core.checksum_of_groups(self.design, self.source)


@dataclass(frozen=True)
class FittedGroups:
    """Gives each group's rows again, as they were fitted. All rows are checked once, and then only the group's."""

    whole: Rows
    grouped: SplitRows
    checksum: int

    @lazy
    def _checksums(self) -> NDArray[np.uint64]:
        if self.grouped.checksum() != self.checksum:
            raise ChangedDataError(_core.CHANGED_ROWS)
        split = self.grouped.split
        return split.rows.checksums(self.grouped.source, np.arange(split.groups))

    def table_of(self, group: int) -> Data:
        """A copy of its rows."""
        data = self.whole.data
        groups = self.grouped.split.rows
        if self._checksums[group] != groups.checksums(self.grouped.source, np.array([group]))[0]:
            raise ChangedDataError(_core.CHANGED_ROWS)
        rows = groups.rows_of(group)
        table = Table(copied({name: data.column(name) for name in self.whole.request.columns()}, rows), data.library)
        # Numbers that were fitted as a factor keep the codes that they had then, which are what was checked.
        for item, column in zip(self.whole.specification.inputs, self.whole.columns, strict=True):
            if isinstance(column, Factor) and column is not data.column(item.name):
                table.set_factor(item.name, replace(column, view=_core.take_rows(column.view, rows)))
        return table


@dataclass
class GroupBook:
    """The groups of rows that come in batches, numbered as they first appear."""

    groups: Codebook  # of labels, or of tuples of them
    orders: tuple[Codebook, ...]  # each key's declared order
    rows: int

    @classmethod
    def of(cls, split: Split) -> "GroupBook":
        orders = tuple(Codebook.of(factor, []) for factor in split.factors)
        return cls(Codebook(split.keys.of_groups()), orders, len(split.codes))

    def merge(self, other: "GroupBook") -> NDArray[np.int32]:
        """Returns the number here of each of the other's groups."""
        for mine, theirs in zip(self.orders, other.orders, strict=True):
            mine.merge(theirs)
        self.rows += other.rows
        return self.groups.merge(other.groups)

    def sorted_keys(self, names: tuple[str, ...], kinds: tuple[str, ...]) -> tuple[Keys, NDArray[np.intp]]:
        """With the order of the groups."""
        labels = self.groups.labels
        columns = [labels] if len(names) == 1 else [[group[k] for group in labels] for k in range(len(names))]
        codes = np.array([order.add(column) for order, column in zip(self.orders, columns, strict=True)], np.intp)
        keys = Keys(names, kinds, tuple(order.labels for order in self.orders), codes)
        return keys, _in_order(keys, [order.order() for order in self.orders])


def streamed_group(request: Request, stream: Data, key: Any) -> Data:
    """A copy of one group's rows, from a pass over a stream."""
    labels = key if len(request.by) > 1 else (key,)
    names = request.columns()

    def rows_in_group(batch: Batch) -> Batch:
        is_in_group = np.ones(row_count(batch), bool)
        for name, label in zip(request.by, labels, strict=True):
            is_in_group &= values_of(Codebook([label]).look_up(as_factor(batch[name], name))) == 0
        return copied(batch, np.flatnonzero(is_in_group))

    table = open_data(list(map(rows_in_group, stream.batches(names)))).select(names).in_memory(names)
    table.library = stream.library
    return table
