"""What stands inside a formula's calls, read as arithmetic on columns. Nothing is ever evaluated as Python."""

import ast
import re
from typing import Any

from covary.errors import DataError
from covary.formula.expressions import Expression
from covary.formula.transforms import TRANSFORMS

MAX_LENGTH = 10_000
MAX_DEPTH = 200

OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
WORD = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
      | (?P<number>(?:\d[\d_]*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
      | `(?P<quoted>[^`]*)`
      | (?P<name>[\w.]+)""",
    re.VERBOSE,
)


def parse_expression(source: str) -> tuple[str, Expression]:
    """The term's name, spaced as formulaic would, and its meaning."""
    if len(source) > MAX_LENGTH:
        raise DataError(f"A term in the formula has {len(source):,} characters, and the limit is {MAX_LENGTH:,}.")
    return _Parser(source).parse()


class _Parser:
    """Python's grammar gives the tree. Names and strings stand in it as `_0`, `_1`, ..., so that keywords,
    dots and backticks are ordinary names; `^` stands as `**`, so that it binds as in R."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.words: list[re.Match[str]] = []
        masked = WORD.sub(self._mask, source).strip()
        self.power = "^" if "^" in masked else "**"
        self.masked = masked.replace("^", "**")

    def _mask(self, word: re.Match[str]) -> str:
        if word["number"]:
            return word[0]
        self.words.append(word)
        return f" _{len(self.words) - 1} "

    def parse(self) -> tuple[str, Expression]:
        try:
            tree = ast.parse(self.masked, mode="eval").body
            expression = self._expression(tree, 0)
            return self._text(tree), expression
        except DataError:
            raise
        except (SyntaxError, ValueError, OverflowError) as error:
            raise self._refusal("it is not arithmetic on columns") from error
        except (RecursionError, MemoryError) as error:
            raise self._refusal("it is nested too deeply") from error

    def _refusal(self, reason: str) -> DataError:
        shown = self.source if len(self.source) <= 80 else self.source[:77] + "..."
        return DataError(
            f"Cannot use `{shown}` in a formula: {reason}. A formula holds columns, numbers, + - * / ^ and the "
            f"functions {', '.join(TRANSFORMS)}. Compute anything else as a column first."
        )

    def _word(self, identifier: str) -> re.Match[str]:
        return self.words[int(identifier[1:])]

    def _text(self, node: ast.AST) -> str:
        def unmask(found: re.Match[str]) -> str:
            word = self._word(found[0])
            if word["string"]:
                return repr(ast.literal_eval(word[0]))
            return word["quoted"] if (word["quoted"] or "").isidentifier() else word[0]

        return re.sub(r"\b_\d+", unmask, ast.unparse(node).replace("**", self.power))

    def _expression(self, node: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise self._refusal(f"it has more than {MAX_DEPTH} operations one inside another")
        match node:
            case ast.Name(identifier) if not (word := self._word(identifier))["string"]:
                return Expression("input", word["name"] or word["quoted"])
            case ast.Constant(int() | float() as value):
                return Expression("constant", repr(value), value=float(value))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._expression(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                operands = (self._expression(operand, depth + 1),)
                return Expression("negate", self._text(node), operands)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                both = (self._expression(left, depth + 1), self._expression(right, depth + 1))
                return Expression(OPERATORS[type(operator)], self._text(node), both)
            case ast.Call(ast.Name(identifier)):
                return self._call(re.sub(r"^(np|numpy)\.", "", self._word(identifier)[0]), node, depth)
        raise self._refusal("it is not arithmetic on columns")

    def _call(self, function: str, call: ast.Call, depth: int) -> Expression:
        if function not in TRANSFORMS:
            raise self._refusal(f"`{function}` is not a known function")
        transform = TRANSFORMS[function]
        names = transform.options
        given = [*zip(names, call.args[1:], strict=False)]
        given += [(self._word(keyword.arg)[0] if keyword.arg else "", keyword.value) for keyword in call.keywords]
        if not 1 <= len(call.args) <= 1 + len(names) or any(name not in names for name, _ in given):
            raise self._refusal(f"`{function}` takes {' and '.join(['one value', *(f'`{n}=`' for n in names)])}")
        options = {name: self._literal(value) for name, value in given}
        operand = self._expression(call.args[0], depth + 1)
        if function == "I":
            return operand
        if transform.has_several_columns and depth > 0:
            raise self._refusal(f"`{function}` makes several columns, so it cannot stand inside another call")
        expression = Expression(function, self._text(call), (operand,), transform.settle(options))
        if fault := transform.fault(expression):
            raise self._refusal(fault)
        return expression

    def _literal(self, node: ast.expr) -> Any:
        text = self._text(node)
        try:
            value = ast.literal_eval({"TRUE": "True", "FALSE": "False"}.get(text, text))
        except (SyntaxError, ValueError, TypeError):
            value = None
        if not isinstance(value, str | int | float):
            raise self._refusal(f"`{text}` is not a number, quoted text, True or False")
        return value
