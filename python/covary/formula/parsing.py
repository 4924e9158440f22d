"""From formula text to terms. formulaic does the term algebra, but it would run any Python it was shown, so it sees
only stand-in names: `v0`, `v1`, .... A plain sum of columns has no algebra to do, and is spared the half second that
importing formulaic takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from covary._core import MAX_PREDICTORS
from covary.errors import DataError
from covary.formula.calls import parse_expression
from covary.formula.expressions import Variable, column_variable
from covary.formula.lowering import learning_variables
from covary.lazy import lazy

MAX_LENGTH = 200_000
MAX_NESTING = 50
MAX_TERMS = 20_000
MAX_VARIABLES_IN_TERM = 100
MOST_SHOWN = 6  # columns, in the text of a formula that was not written out
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]*")
STAND_INS_FOR_DOT = ("\0", "\1")


@dataclass(frozen=True)
class Formula:
    text: str
    response: Variable
    variables: tuple[Variable, ...]  # all that the right side mentions
    terms: tuple[tuple[int, ...], ...]  # each a product of variables
    intercept: bool
    by_position: bool = False  # whether it was made from the columns of an X

    @lazy
    def variables_in_use(self) -> list[Variable]:
        """Those that are in a term, then the response."""
        used = sorted({index for term in self.terms for index in term})
        return [*(self.variables[index] for index in used), self.response]

    @lazy
    def learning_variables(self) -> list[Variable]:
        """Those in use that take constants from the data."""
        return learning_variables(self.variables_in_use)

    @lazy
    def columns(self) -> list[str]:
        """Those in use."""
        return _columns_of(self.variables_in_use)

    @lazy
    def mentioned_columns(self) -> list[str]:
        """With those that it takes out again."""
        return _columns_of([*self.variables, self.response])


class Outline(NamedTuple):
    """What a formula's text says before the data's columns are known."""

    variables: list[Variable]  # those that are written out
    has_dot: bool


def _columns_of(variables: Sequence[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.expression.columns()))


def main_effects(response: str, names: Sequence[str], intercept: bool = True) -> Formula:
    shown = list(names) if len(names) <= MOST_SHOWN else [*names[:2], "...", names[-1]]
    right = " + ".join(shown if intercept else ["0", *shown]) or "1"
    variables = tuple(map(column_variable, names))
    terms = tuple((j,) for j in range(len(names)))
    return Formula(f"{response} ~ {right}", column_variable(response), variables, terms, intercept, by_position=True)


def parse_formula(text: str, columns: tuple[str, ...], intercept: bool) -> Formula:
    """`columns` are those that `.` may stand for."""
    if len(text) > MAX_LENGTH:
        raise DataError(f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    formula = _parse(text, columns if "." in text else ())
    return formula if intercept else replace(formula, intercept=False)


def outline_of(text: str) -> Outline:
    formula = parse_formula(text, STAND_INS_FOR_DOT, True)
    written = [variable for variable in formula.variables if variable.name not in STAND_INS_FOR_DOT]
    return Outline([formula.response, *written], has_dot=len(written) < len(formula.variables))


@lru_cache(maxsize=256)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    return _plain_sum(text, columns) or _any_formula(text, columns)


def _plain_sum(text: str, columns: tuple[str, ...]) -> Formula | None:
    """None unless the formula is a sum of distinct columns."""
    left, _, right = text.partition("~")
    response = left.strip()
    words = [word.strip() for word in right.split("+")]
    others = [name for name in columns if name != response]
    if others and words.count(".") == 1:
        place = words.index(".")
        names = [*words[:place], *others, *words[place + 1 :]]
        del words[place]
    else:
        names = words
    is_distinct = len({response, *names}) == len(names) + 1
    if not (is_distinct and len(names) <= MAX_PREDICTORS and all(map(PLAIN_NAME.fullmatch, [response, *words]))):
        return None
    return replace(main_effects(response, names), text=" ".join(text.split()), by_position=False)


def _any_formula(text: str, columns: tuple[str, ...]) -> Formula:
    import_module("formulaic")  # whole and first: threads that enter by its submodules can deadlock
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos.tokenize import tokenize

    try:
        tokens = list(tokenize(text))
        if len(tokens) < 3 or not tokens[1].token.startswith("~") or tokens[0].kind.value not in ("name", "python"):
            raise _refusal(text, "it needs one response, then `~`, then the predictors, as in `y ~ x + g`")
        response = _variable(tokens[0])
        others = [column_variable(name) for name in columns if name not in response.expression.columns()]
        variables, right = _with_stand_ins(text, tokens[2:], others)
        terms, intercept = _expand(text, tokens[1].token[1:] + right)
    except FormulaicError as error:
        reason = re.sub(r"`v\d+`", "a name", str(error).partition("\n")[0].rstrip("."))
        raise _refusal(text, reason[:1].lower() + reason[1:]) from None
    if any(len(term) == 1 and variables[term[0]].expression == response.expression for term in terms):
        raise _refusal(text, f"`{response.name}` is both the response and a predictor")
    return Formula(" ".join(text.split()), response, variables, terms, intercept)


def _refusal(text: str, reason: str) -> DataError:
    return DataError(f"Cannot read the formula `{text if len(text) <= 80 else text[:77] + '...'}`: {reason}.")


def _variable(token: Any) -> Variable:
    return column_variable(token.token) if token.kind.value == "name" else Variable(*parse_expression(token.token))


def _with_stand_ins(text: str, tokens: list[Any], others: list[Variable]) -> tuple[tuple[Variable, ...], str]:
    numbers: dict[Variable, int] = {}
    parts = []
    depth = 0
    dotted = 0

    def stand_in(variable: Variable) -> str:
        return f"v{numbers.setdefault(variable, len(numbers))}"

    for token in tokens:
        kind = token.kind.value
        word = token.token
        depth += (word == "(") - (word == ")") if kind == "context" else 0
        dotted += len(others) * (kind not in ("name", "python") and word == ".")
        if depth > MAX_NESTING or dotted > MAX_TERMS:
            raise _refusal(text, f"it has over {MAX_NESTING} nested brackets or `.` is over {MAX_TERMS:,} columns")
        if kind in ("name", "python"):
            parts.append(stand_in(_variable(token)))
        elif word == ".":
            if not others:
                raise _refusal(text, "the data has no other columns for `.` to stand for")
            parts.append(f"({'+'.join(map(stand_in, others))})")
        elif word == "in":
            parts.append("%in%")
        elif re.fullmatch(r"[-+*/:^()]+|[0-9]{1,2}", word):
            parts.append(word)
        else:
            raise _refusal(
                text, f"`{word}` has no meaning there. Put arithmetic inside I(...), and odd names in backticks"
            )
    # Expanding takes time in the square of this, and only `-` could take a variable out again.
    if len(numbers) > MAX_PREDICTORS and not any("-" in part for part in parts):
        raise _refusal(text, f"it has {len(numbers):,} variables, and the limit is {MAX_PREDICTORS:,}")
    return tuple(numbers), " ".join(parts)


def _expand(text: str, right: str) -> tuple[tuple[tuple[int, ...], ...], bool]:
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser()
    nodes: list[Any] = [parser.get_ast(right)]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    if _work_to_expand(text, nodes) > MAX_TERMS:
        raise _refusal(text, f"it expands to more than {MAX_TERMS:,} terms")
    if _longest_product(nodes) > MAX_VARIABLES_IN_TERM:
        raise _refusal(text, f"one term crosses more than {MAX_VARIABLES_IN_TERM} variables")
    try:
        products = [[factor.expr for factor in term.factors] for term in parser.get_terms(right).root]
    except TypeError:
        raise _refusal(text, "a term is nested within no terms") from None
    if any(len(product) > 1 and not all(name[0] == "v" for name in product) for product in products):
        raise _refusal(text, "a number cannot be part of an interaction. Put arithmetic inside I(...)")
    terms = [tuple(int(name[1:]) for name in product) for product in products if product != ["1"]]
    return tuple(sorted(terms, key=len)), ["1"] in products


def _longest_product(nodes: list[Any]) -> int:
    """The most variables in one term, but for powers. `nodes` are the tree's, parents first."""
    sizes: dict[int, tuple[int, int]] = {}  # in all, and in the longest term
    for node in reversed(nodes):
        totals, longest = zip(*[sizes[id(argument)] for argument in getattr(node, "args", ())] or [(1, 1)], strict=True)
        symbol = node.operator.symbol if len(totals) == 2 else ""
        parts = {"*": longest, ":": longest, "/": (totals[0], longest[-1]), "in": (longest[0], totals[-1])}
        sizes[id(node)] = sum(totals), sum(parts[symbol]) if symbol in parts else max(longest)
    return sizes[id(nodes[0])][1]


def _work_to_expand(text: str, nodes: list[Any]) -> int:
    """The most products that any one operator will form, found without forming them."""
    counts: dict[int, int] = {}
    for node in reversed(nodes):
        sizes = [counts[id(argument)] for argument in getattr(node, "args", ())]
        count = sum(sizes) or 1
        if len(sizes) == 2 and (symbol := node.operator.symbol) in ("*", ":"):
            count = sizes[0] * sizes[1] + (count if symbol == "*" else 0)
        elif len(sizes) == 2 and symbol in ("^", "**"):
            if not (power := getattr(node.args[1], "token", "")).isdigit() or not int(power):
                raise _refusal(text, "the power of a sum of terms must be a positive whole number")
            if sizes[0] == 1:
                raise _refusal(
                    text, "outside a call `^` crosses terms, and changes nothing in one. For a power write I(x^2)"
                )
            count = sizes[0] ** int(power)
        if count > MAX_TERMS:
            return count
        counts[id(node)] = count
    return counts[id(nodes[0])]
