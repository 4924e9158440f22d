"""Which levels of a model's factors have complete rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covary.data.codebook import Codebook
from covary.data.kinds import Factor
from covary.data.tables import Table
from covary.formula.specification import codes_in_use
from covary.sources.opening import StreamTable


@dataclass(frozen=True)
class Census:
    """A row is complete where none of these columns is missing, and its weight is not zero."""

    factors: Sequence[str]
    others: Sequence[str]
    weights: str | None

    def levels(self, table: Table) -> dict[str, tuple[Any, ...]]:
        """In their order."""
        if not isinstance(table, StreamTable):
            return {name: factor.levels(used) for name, factor, used in self._count(table)}
        table.stream.require_repeatable("finding this model's levels and then fitting it takes")
        found = table.fold(partial(_Found.of, self)).codebooks
        for name, codebook in found.items():
            table.list_levels(name, codebook)
        return {name: codebook.levels() for name, codebook in found.items()}

    def codebooks(self, table: Table) -> dict[str, Codebook]:
        """For a table in memory."""
        return {name: Codebook.of(factor, np.flatnonzero(used).tolist()) for name, factor, used in self._count(table)}

    def _count(self, table: Table) -> list[tuple[str, Factor, Any]]:
        if not self.factors:
            return []
        factors = [table.factor(name) for name in self.factors]
        names, columns = [*self.factors, *self.others], [*factors, *map(table.column, self.others)]
        if self.weights is not None:
            names.append(self.weights)
            columns.append(table.numbers(self.weights, "a weight"))
        in_use = codes_in_use(names, columns, len(factors), -1 if self.weights is None else len(columns) - 1)
        return list(zip(self.factors, factors, in_use, strict=False))


@dataclass
class _Found:
    codebooks: dict[str, Codebook]

    @classmethod
    def of(cls, census: Census, table: Table) -> "_Found":
        return cls(census.codebooks(table))

    def merged(self, other: "_Found") -> "_Found":
        for name, codebook in self.codebooks.items():
            codebook.merge(other.codebooks[name])
        return self
