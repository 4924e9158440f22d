"""From a request to its specification and rows.

Coding takes far longer than a small fit. It mostly depends on the columns' types and labels alone, so it is done on
no rows and remembered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from covary._core import Design
from covary.data.kinds import PLAIN, Factor, Numbers
from covary.data.tables import Table
from covary.errors import DataError
from covary.formula.coding import MANY_LEVELS, Coder, Request
from covary.formula.levels import Census
from covary.formula.specification import Rows, Specification
from covary.formula.steps import learned_variables

NO_TABLE = Table()


def specify(request: Request, refuse_missing: bool = False) -> tuple[Specification, Rows]:
    return _remembered(request, refuse_missing) or Coder(request).specify(refuse_missing)


def _remembered(request: Request, refuse_missing: bool) -> tuple[Specification, Rows] | None:
    """None where the coding, or the message that refuses it, needs the rows."""
    table, event = request.table, request.binary.event if request.binary else None
    if request.learned or type(event) not in (NoneType, str):  # 1 would be taken for True
        return None
    if (model := _model_of(request._replace(table=NO_TABLE, learned=None))) is None:
        return None
    columns = table.columns(model.names)
    dtypes = tuple([own.dtype if type(own) is Numbers else None for own in columns])
    factors: tuple[_Labels, ...] = ()
    if (census := _census_of(model, dtypes)).factors:
        labels = {name: table.factor(name).labels for name in census.factors}
        if table.stream or not all(
            len(own) <= MANY_LEVELS and PLAIN.issuperset(map(type, own)) for own in labels.values()
        ):
            return None
        levels = census.levels(table)
        factors = tuple(_Labels(name, tuple(own), levels[name], repr(own)) for name, own in labels.items())
    try:
        specification, design, places = _coded(model, dtypes, factors, refuse_missing)
    except DataError:
        return None
    inputs = [table.factor(model.names[place]) if is_coded else columns[place] for place, is_coded in places]
    return specification, Rows.of(design, inputs, table, request)


@dataclass(frozen=True, eq=False)  # so that it is quick to hash
class _Model:
    request: Request
    names: list[str]

    def on_no_rows(self, dtypes: tuple[Any, ...], factors: Sequence["_Labels"] = ()) -> Request:
        empty = np.empty(0)
        columns = [Factor(empty, (), None) if own is None else Numbers(empty, own) for own in dtypes]
        table = Table(dict(zip(self.names, columns, strict=True)))
        for own in factors:
            table.set_factor(own.name, Factor(empty, own.labels, None))
        return self.request._replace(table=table)


class _Labels(NamedTuple):
    name: str
    labels: tuple[Any, ...]
    levels: tuple[Any, ...]
    text: str  # tells 1 from 1.0 and True


@lru_cache(maxsize=64)
def _model_of(request: Request) -> _Model | None:
    """None if it takes constants from the rows."""
    return None if learned_variables(request.variables()) else _Model(request, request._replace(by=()).columns())


@lru_cache(maxsize=64)
def _census_of(model: _Model, dtypes: tuple[Any, ...]) -> Census:
    return Coder(model.on_no_rows(dtypes)).census


@lru_cache(maxsize=64)
def _coded(
    model: _Model, dtypes: tuple[Any, ...], factors: tuple[_Labels, ...], refuse_missing: bool
) -> tuple[Specification, Design, list[tuple[int, bool]]]:
    """With each input's place among the model's columns, and whether it is read as a factor."""
    coder = Coder(model.on_no_rows(dtypes, factors), {own.name: own.levels for own in factors})
    specification, rows = coder.specify(refuse_missing)
    places = {name: place for place, name in enumerate(model.names)}
    return specification, rows.design, [(places[own.name], own.levels is not None) for own in specification.inputs]
