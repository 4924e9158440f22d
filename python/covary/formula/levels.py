"""Which levels of a model's factors are in use: those that have a complete row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.base import Data
from covary.data.codebook import Codebook
from covary.data.kinds import Column, Factor
from covary.formula.request import Request
from covary.formula.specification import Step

Levels: TypeAlias = Mapping[str, Sequence[Any]]  # of each column, in their order


class CompleteRows(NamedTuple):
    """Those where none of these columns is missing, and the weight is not zero."""

    factors: Sequence[str]
    others: Sequence[str] = ()
    weights: str | None = None

    @classmethod
    def of(cls, request: Request, data: Data) -> "CompleteRows":
        factors = dict.fromkeys(variable.column for variable in request.factors(data))
        others = [name for name in request.columns() if name not in factors] if factors else []
        return cls(list(factors), others, request.weights)


def levels_in_use(rows: CompleteRows, data: Data) -> dict[str, tuple[Any, ...]]:
    if not rows.factors:
        return {}
    if not data.is_streamed:
        return {name: data.factor(name).levels(is_used) for name, is_used in _used_codes(rows, data).items()}
    codebooks = data.fold(partial(_Found.in_batch, rows)).codebooks
    data.note_found({}, codebooks)
    return {name: codebook.levels() for name, codebook in codebooks.items()}


def codebooks_in_use(rows: CompleteRows, table: Data) -> dict[str, Codebook]:
    """For rows in memory, whose levels are to be merged with those of other rows."""
    used = _used_codes(rows, table) if rows.factors else {}
    return {name: Codebook.of(table.factor(name), np.flatnonzero(is_used).tolist()) for name, is_used in used.items()}


def codes_in_use(names: list[str], columns: list[Column], factors: int, weights: int = -1) -> list[NDArray[np.bool_]]:
    """For each of the first columns, which are factors, which of its codes occur in a complete row."""
    counts = [len(column.labels) if isinstance(column, Factor) else 0 for column in columns[:factors]]
    counts += [0] * (len(columns) - factors)
    design = _core.Design([Step("input", name) for name in names], [], weights=weights)
    return _core.levels_in_use(design, [[column.view for column in columns]], counts)


def _used_codes(rows: CompleteRows, table: Data) -> dict[str, NDArray[np.bool_]]:
    names = [*rows.factors, *rows.others]
    columns = [*map(table.factor, rows.factors), *map(table.column, rows.others)]
    weights = -1
    if rows.weights is not None:
        weights = len(columns)
        names.append(rows.weights)
        columns.append(table.numbers(rows.weights, "a weight"))
    return dict(zip(rows.factors, codes_in_use(names, columns, len(rows.factors), weights), strict=False))


@dataclass
class _Found:
    codebooks: dict[str, Codebook]

    @classmethod
    def in_batch(cls, rows: CompleteRows, table: Data) -> "_Found":
        return cls(codebooks_in_use(rows, table))

    def merged(self, other: "_Found") -> "_Found":
        for name, codebook in self.codebooks.items():
            codebook.merge(other.codebooks[name])
        return self
