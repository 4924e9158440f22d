"""The steps that the core runs on each tile of rows, to compute a model's columns from the data's."""

from typing import Any

from covary import _core
from covary.data.base import Data
from covary.data.kinds import UNITS, Column
from covary.formula.specification import Input, Step


class Steps:
    """Collects steps, each once. A step is known by its position."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.steps: list[Step] = []
        self.inputs: list[Input] = []
        self.columns: list[Column] = []  # of the inputs
        self._positions: dict[Any, int] = {}

    def add(self, operation: str, name: str, left: int = -1, right: int = -1, value: float = 0.0) -> int:
        position = self._positions.setdefault((operation, left, right, value), len(self.steps))
        if position == len(self.steps):
            self.steps.append(Step(operation, name, left, right, value))
        return position

    def constant(self, value: float) -> int:
        return self.add("constant", repr(value), value=value)

    def with_constant(self, operation: str, name: str, step: int, value: float) -> int:
        return self.add(operation, name, step, self.constant(value))

    def numbers(self, name: str, purpose: str) -> int:
        """Reads a column of numbers. `purpose` is for the error if it holds none."""
        column = self.data.numbers(name, purpose)
        return self._input(column, name, None, UNITS.get(column.dtype.kind, ""))

    def codes(self, name: str, levels: tuple[Any, ...]) -> int:
        """Reads a column as a factor."""
        return self._input(self.data.factor(name), name, levels, "")

    def place_among_inputs(self, step: int) -> int:
        return [item.step for item in self.inputs].index(step)

    def moments(self, x: int, y: int) -> _core.Moments:
        """Of two steps, by a pass over the rows that have all the inputs so far."""
        design = _core.Design(self.steps, [x], y)
        return self.data.run(_core.moments, (design,), [column.view for column in self.columns], ())

    def _input(self, column: Column, name: str, levels: tuple[Any, ...] | None, unit: str) -> int:
        position = self._positions.setdefault((name, levels), len(self.steps))
        if position == len(self.steps):
            self.steps.append(Step("input", name, value=len(levels or ())))
            self.inputs.append(Input(position, name, levels, unit))
            self.columns.append(column)
        return position
