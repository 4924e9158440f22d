"""Arithmetic on columns, as a tree."""

from typing import Any, NamedTuple


class Expression(NamedTuple):
    operation: str  # "input", "constant", an operator or a function
    text: str  # for an input, the column's name
    operands: tuple["Expression", ...] = ()
    value: Any = None  # a constant's value, or a function's options

    def columns(self) -> list[str]:
        if self.operation == "input":
            return [self.text]
        return [name for operand in self.operands for name in operand.columns()]


class Variable(NamedTuple):
    """What a formula's operators combine: a column, or a call on columns."""

    name: str
    expression: Expression

    @property
    def column(self) -> str:
        """The first that it uses, which for a factor is the only one."""
        return self.expression.columns()[0]


def column_variable(name: str) -> Variable:
    return Variable(name, Expression("input", name))


def transformed(function: str, name: str) -> Variable:
    text = f"{function}({name})"
    return Variable(text, Expression(function, text, (Expression("input", name),)))
