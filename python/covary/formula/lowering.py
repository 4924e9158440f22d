"""From expressions to steps, with the constants that their functions have learned."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from covary.data.base import Data
from covary.errors import DataError
from covary.formula.expressions import Expression, Variable
from covary.formula.steps import Steps
from covary.formula.transforms import TRANSFORMS, Constants, power

Learned: TypeAlias = Mapping[Expression, Constants]


def column_names(variable: Variable) -> list[str]:
    """Of a variable that is no factor."""
    call = variable.expression
    return TRANSFORMS[call.operation].column_names(call) if has_several_columns(call) else [variable.name]


def has_several_columns(expression: Expression) -> bool:
    return expression.operation in TRANSFORMS and TRANSFORMS[expression.operation].has_several_columns


def lower(expression: Expression, steps: Steps, learned: Learned, purpose: str = "arithmetic") -> int:
    """The step of an expression that has one column."""
    if has_several_columns(expression):
        raise DataError(f"`{expression.text}` makes several columns, so it can only be a predictor.")
    return lower_columns(expression, steps, learned, purpose)[0]


def lower_columns(expression: Expression, steps: Steps, learned: Learned, purpose: str = "arithmetic") -> list[int]:
    operation, text, operands, value = expression
    if operation == "input":
        return [steps.numbers(text, purpose)]
    if operation == "constant":
        return [steps.constant(value)]
    first = lower(operands[0], steps, learned, f"`{text}`")
    if operation in TRANSFORMS:
        return TRANSFORMS[operation].lower(expression, first, steps, learned.get(expression, ()))
    if operation == "power" and operands[1].operation == "constant":
        return [power(text, first, operands[1].value, steps)]
    others = [lower(operand, steps, learned, f"`{text}`") for operand in operands[1:]]
    return [steps.add(operation, text, first, *others)]


def learning_variables(variables: Iterable[Variable]) -> list[Variable]:
    """Those that take constants from the data."""
    return [variable for variable in variables if any(_learning_calls(variable.expression))]


def learn_constants(variables: Iterable[Variable], data: Data) -> Learned:
    learned: dict[Expression, Constants] = {}
    for variable in variables:
        for call in _learning_calls(variable.expression):
            if call not in learned:
                steps = Steps(data)
                x = lower(call.operands[0], steps, learned, f"`{call.text}`")
                learned[call] = TRANSFORMS[call.operation].learn(call, x, steps)
    return learned


def _learning_calls(expression: Expression) -> Iterator[Expression]:
    """The inner ones first."""
    for operand in expression.operands:
        yield from _learning_calls(operand)
    if expression.operation in TRANSFORMS and TRANSFORMS[expression.operation].learns(expression):
        yield expression
