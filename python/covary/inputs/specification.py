"""A model's columns as plain data: enough to compute them from the fitted rows, or from new ones."""

from dataclasses import dataclass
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


@dataclass(slots=True)
class Rows:
    """What the core needs for a pass."""

    design: _core.Design
    source: Source
    owners: Any = None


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
    groups: tuple[tuple[str, int], ...]  # each formula term, and how many columns it has
    response_name: str
    event: Any
    baselines: tuple[tuple[str, Any], ...]
    by_position: bool  # whether new rows may come as a bare array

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


def codes_in_use(names: list[str], columns: list[Column], weights: int = -1) -> list[list[bool]]:
    """For each factor among the columns, which of its codes occur in a complete row."""
    design = _core.Design([Step("input", name) for name in names], [], weights=weights)
    counts = [len(column.labels) if isinstance(column, Factor) else 0 for column in columns]
    return _core.levels_in_use(design, [[column.view for column in columns]], counts)


def _with_codes(steps: tuple[Step, ...], inputs: Any, columns: list[Column]) -> list[Step]:
    """Points each indicator at its level's code in these columns."""
    codes = {}
    for item, column in zip(inputs, columns, strict=False):
        if isinstance(column, Factor):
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
        if (unit := UNITS.get(numbers.dtype.kind, fitted.unit)) != fitted.unit:
            raise DataError(f"`{name}` counts {unit} here, but {fitted.unit or 'plain numbers'} in the fitted data.")
        return numbers
    factor = table.column(name, categorical=True)
    assert isinstance(factor, Factor)
    known = set(fitted.levels)
    if not known.issuperset(factor.labels):
        (used,) = codes_in_use([name], [factor])
        if unseen := [
            label for label, occurs in zip(factor.labels, used, strict=True) if occurs and label not in known
        ]:
            raise DataError(
                f"`{name}` has a level that the fit never saw: {listing(unseen)}. "
                f"The fitted levels are {listing(fitted.levels)}."
            )
    return factor
