"""A model's columns as plain data: enough to compute them from the fitted rows, or from new ones."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary._core import DataError
from covary.inputs.kinds import UNITS, Column, Factor, Numbers, Source
from covary.inputs.options import listing
from covary.inputs.tables import Table


class Step(NamedTuple):
    operation: str
    name: str
    left: int = -1
    right: int = -1
    value: float = 0.0  # in `equals` on a factor, the position of the level


class Input(NamedTuple):
    step: int
    name: str
    levels: tuple[Any, ...] | None = None  # None for numbers
    unit: str = ""


class Group(NamedTuple):
    """One term of the formula."""

    name: str
    columns: int  # how many it has
    variables: tuple[int, ...]  # those it is a product of
    sources: tuple[str, ...]  # the data's columns that it uses


@dataclass(slots=True)
class Rows:
    """What the core needs for a pass."""

    design: _core.Design
    source: Source
    owners: Any = None
    request: Any = None  # what it was made from, for a refit; None for plain arrays


@dataclass(frozen=True)
class Specification:
    description: str
    steps: tuple[Step, ...]  # those of the predictors come first
    predictor_steps: int
    inputs: tuple[Input, ...]
    predictors: tuple[int, ...]
    response: int
    weights: int
    intercept: bool
    terms: tuple[str, ...]
    groups: tuple[Group, ...]
    response_name: str
    event: Any
    baselines: tuple[tuple[str, Any], ...]
    by_position: bool  # whether new rows may come as a bare array
    cluster: int  # its place among the inputs, or -1
    excluded: int  # how many rows were left out on request

    def model_columns(self) -> list[range]:
        """Those of each group; the constant is column 0."""
        ends = list(accumulate((group.columns for group in self.groups), initial=1))
        return [range(first, end) for first, end in pairwise(ends)]

    def predictor_inputs(self) -> list[Input]:
        return [item for item in self.inputs if item.step < self.predictor_steps]

    def design(self, columns: list[Column], refuse_missing: bool = False) -> _core.Design:
        steps = _with_codes(self.steps, self.inputs, columns)
        return _core.Design(steps, self.predictors, self.response, self.weights, self.intercept, refuse_missing)

    def new_rows(self, table: Table, names: list[str]) -> Rows:
        """The predictors alone, from the columns of `table` that stand for the inputs."""
        inputs = self.predictor_inputs()
        columns = [_new_column(table, name, item) for name, item in zip(names, inputs, strict=True)]
        steps = _with_codes(self.steps[: self.predictor_steps], inputs, columns)
        if not columns:  # an intercept alone still needs to know how many rows there are
            steps.append(Step("input", "rows"))
            columns.append(Numbers(np.broadcast_to(0.0, table.row_count()), np.dtype(float)))
        design = _core.Design(steps, self.predictors, intercept=self.intercept)
        return Rows(design, [[column.view for column in columns]], columns)


def codes_in_use(names: list[str], columns: list[Column], factors: int, weights: int = -1) -> list[list[bool]]:
    """For each of the first columns, which are factors, which of its codes occur in a complete row."""
    design = _core.Design([Step("input", name) for name in names], [], weights=weights)
    counts = [
        len(column.labels) if isinstance(column, Factor) and k < factors else 0 for k, column in enumerate(columns)
    ]
    return _core.levels_in_use(design, [[column.view for column in columns]], counts)


def _with_codes(steps: tuple[Step, ...], inputs: Any, columns: list[Column]) -> list[Step]:
    """Points each indicator at its level's code in these columns."""
    codes = {}
    for item, column in zip(inputs, columns, strict=False):
        if isinstance(column, Factor) and item.levels:
            code_of = {label: code for code, label in enumerate(column.labels)}
            codes[item.step] = [code_of.get(level, -1) for level in item.levels]
    return [
        step._replace(value=codes[step.left][int(step.value)])
        if step.operation == "equals" and step.left in codes
        else step
        for step in steps
    ]


def _new_column(table: Table, name: str, fitted: Input) -> Column:
    if fitted.levels is None:
        numbers = table.numbers(name, "the fitted model")
        if (unit := UNITS.get(numbers.dtype.kind, "")) != fitted.unit:
            raise DataError(
                f"`{name}` counts {unit or 'plain numbers'} here, "
                f"but {fitted.unit or 'plain numbers'} in the fitted data."
            )
        return numbers
    factor = table.column(name, categorical=True)
    assert isinstance(factor, Factor)
    known = set(fitted.levels)
    if not known.issuperset(factor.labels):
        (used,) = codes_in_use([name], [factor], 1)
        if unseen := [
            label for label, occurs in zip(factor.labels, used, strict=True) if occurs and label not in known
        ]:
            raise DataError(
                f"`{name}` has a level that the fit never saw: {listing(unseen)}. "
                f"The fitted levels are {listing(fitted.levels)}."
            )
    return factor
