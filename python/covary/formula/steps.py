"""From expressions to the steps that the core runs on each tile."""

import math
from collections.abc import Iterable
from typing import Any

from covary import _core
from covary.data.kinds import UNITS, Column
from covary.data.tables import Table
from covary.errors import DataError
from covary.formula.expressions import Expression
from covary.formula.parsing import Variable
from covary.formula.specification import Input, Rows, Step


class Recipe:
    """Collects steps, each once. `center`, `scale` and `poly` take their constants from all the values present
    in their own columns, as in R, and become plain arithmetic."""

    def __init__(self, table: Table, learned: dict[Any, Any] | None = None) -> None:
        self.table = table
        self.steps: list[Step] = []
        self.inputs: list[Input] = []
        self.columns: list[Column] = []
        self._positions: dict[Any, int] = {}
        self._learned = {} if learned is None else learned

    def add(self, operation: str, name: str, left: int = -1, right: int = -1, value: float = 0.0) -> int:
        position = self._positions.setdefault((operation, left, right, value), len(self.steps))
        if position == len(self.steps):
            self.steps.append(Step(operation, name, left, right, value))
        return position

    def input(self, name: str, levels: tuple[Any, ...] | None = None, purpose: str = "arithmetic") -> int:
        position = self._positions.setdefault((name, levels), len(self.steps))
        if position == len(self.steps):
            column: Column
            if levels is None:
                column = self.table.numbers(name, purpose)
                unit = UNITS.get(column.dtype.kind, "")
            else:
                column, unit = self.table.column(name, categorical=True), ""
            self.steps.append(Step("input", name, value=len(levels or ())))
            self.inputs.append(Input(position, name, levels, unit))
            self.columns.append(column)
        return position

    def lower(self, expression: Expression, purpose: str = "arithmetic") -> int:
        operation, text, operands, value = expression
        if operation == "input":
            return self.input(text, purpose=purpose)
        if operation == "constant":
            return self.add("constant", text, value=value)
        if operation == "poly":
            raise DataError(f"`{text}` makes several columns, so it can only be a predictor.")
        steps = [self.lower(operand, f"`{text}`") for operand in operands]
        if operation == "power" and operands[1].value == 2:
            return self.add("multiply", text, steps[0], steps[0])
        if operation not in ("center", "scale"):
            return self.add(operation, text, *steps)
        mean, deviation, count = self._spread(operands[0], text)
        centred = self._with("subtract", text, steps[0], mean)
        if operation == "center":
            return centred
        if deviation == 0:
            raise DataError(f"Cannot compute `{text}`: `{operands[0].text}` is constant.")
        return self._with("divide", text, centred, deviation * math.sqrt(count / (count - 1)))

    def polynomial(self, expression: Expression) -> list[tuple[str, int]]:
        """The name and step of each column of `poly`."""
        text, (operand,), (degree, raw) = expression.text, expression.operands, expression.value
        if raw:
            powers = [Expression("constant", str(k), value=float(k)) for k in range(2, degree + 1)]
            parts = [operand, *(Expression("power", text, (operand, power)) for power in powers)]
            return [(f"{text}[{k}]", self.lower(part, f"`{text}`")) for k, part in enumerate(parts)]
        constants: list[float] = self._learned.setdefault((expression,), [])
        Recipe(self.table, self._learned)._orthonormal(expression, constants)
        size = math.sqrt(self._spread(operand, text)[2])
        steps = self._orthonormal(expression, constants)
        return [(f"{text}[{k}]", self._with("divide", f"{text}[{k}]", step, size)) for k, step in enumerate(steps, 1)]

    def _orthonormal(self, expression: Expression, constants: list[float]) -> list[int]:
        """Stieltjes's recurrence, b q[k+1] = (q[1] - a) q[k] - b' q[k-1], with each q of mean square 1.
        Measures the constants a, b, a, b, ... that the list does not hold yet."""
        text, (operand,), (degree, _) = expression.text, expression.operands, expression.value
        first = self.lower(operand, f"`{text}`")
        mean, deviation, _ = self._spread(operand, text)
        if deviation == 0:
            raise DataError(f"Cannot compute `{text}`: `{operand.text}` is constant.")
        first = self._with("divide", text, self._with("subtract", text, first, mean), deviation)
        steps, size = [self.add("constant", "1", value=1.0), first], 1.0
        for k in range(degree - 1):
            if len(constants) == 2 * k:
                sums = self._moments(steps[-1], self.add("multiply", text, first, steps[-1]))
                constants.append(sums.sxy / sums.x_axis.scale / sums.y_axis.scale / sums.n)
            raised = self.add("multiply", text, self._with("subtract", text, first, constants[2 * k]), steps[-1])
            following = self.add("subtract", text, raised, self._with("multiply", text, steps[-2], size))
            if len(constants) == 2 * k + 1:
                constants.append(_deviation(self._moments(following, following)))
            if (size := constants[2 * k + 1]) < 1e-7:
                raise DataError(f"`{text}` needs more than {degree} distinct values of `{operand.text}`.")
            steps.append(self._with("divide", text, following, size))
        return steps[1:]

    def _with(self, operation: str, name: str, step: int, constant: float) -> int:
        return self.add(operation, name, step, self.add("constant", repr(constant), value=constant))

    def _spread(self, expression: Expression, text: str) -> tuple[float, float, int]:
        """The mean, the root mean square about it, and the count."""
        if expression not in self._learned:
            scratch = Recipe(self.table, self._learned)
            step = scratch.lower(expression)
            sums = scratch._moments(step, step)
            if sums.n == 0:
                raise DataError(f"Cannot compute `{text}`: `{expression.text}` has no values.")
            self._learned[expression] = sums.x_axis.value_of(sums.x_mean), _deviation(sums), sums.n
        mean, deviation, count = self._learned[expression]
        return mean, deviation, count

    def _moments(self, x: int, y: int) -> _core.Moments:
        return Rows.of(_core.Design(self.steps, [x], y), self.columns, self.table).run(_core.moments)


def learned_variables(variables: Iterable[Variable]) -> list[Variable]:
    """Those that take constants from the data."""

    def learns(expression: Expression) -> bool:
        is_orthogonal = expression.operation == "poly" and not expression.value[1]
        return is_orthogonal or expression.operation in ("center", "scale") or any(map(learns, expression.operands))

    return [variable for variable in variables if learns(variable.expression)]


def learn_constants(variables: Iterable[Variable], table: Table) -> dict[Any, Any]:
    """For recipes that will each see only some of the table's rows."""
    learned: dict[Any, Any] = {}
    for _, expression in learned_variables(variables):
        recipe = Recipe(table, learned)
        (recipe.polynomial if expression.operation == "poly" else recipe.lower)(expression)
    return learned


def _deviation(sums: _core.Moments) -> float:
    return math.sqrt(max(sums.sxx, 0) / sums.n) / sums.x_axis.scale
