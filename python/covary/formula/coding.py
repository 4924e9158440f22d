"""From a formula and the data's levels to a specification."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, product
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covary._core import MAX_PREDICTORS
from covary.data.kinds import Factor, plain_labels
from covary.data.tables import Table
from covary.errors import DataError
from covary.formula.levels import Census
from covary.formula.parsing import Block, Formula, Variable, code_terms
from covary.formula.specification import Absorbed, Group, Rows, Specification
from covary.formula.steps import Recipe
from covary.options import listing

MANY_LEVELS = 50  # past this, a factor is absorbed where it can be
Levels: TypeAlias = Mapping[str, Sequence[Any]]
Key: TypeAlias = tuple[tuple[str, Any], ...]  # what a column means: each of its variables, with a level or a degree


class _Column(NamedTuple):
    name: str
    step: int
    key: Key


class Binary(NamedTuple):
    """Asks for the response as the indicator of an event; None chooses it."""

    event: Any


class Request(NamedTuple):
    """A model, and the table that holds its columns. Names are those of the table's columns."""

    formula: Formula
    table: Table
    weights: str | None = None
    binary: Binary | None = None
    cluster: str | None = None
    exclusions: tuple[str, ...] = ()  # columns that are missing in the rows to leave out
    excluded: int = 0
    absorbs: bool = False  # whether a factor with many levels may go without indicators
    learned: dict[Any, Any] | None = None  # the constants of `center`, `scale` and `poly`, if they are known
    by: tuple[str, ...] = ()
    is_one_group: bool = False  # of several, so it need not have the level that the formula names as a baseline
    weight_kind: str | None = None

    def variables(self) -> list[Variable]:
        """Those that are in a term, then the response."""
        formula = self.formula
        used = sorted({index for term in formula.terms for index in term})
        return [*(formula.variables[index] for index in used), formula.response]

    def columns(self) -> list[str]:
        """All that a row must have."""
        roles = [name for name in (self.cluster, self.weights) if name is not None]
        own = [name for variable in self.variables() for name in variable.expression.columns()]
        return list(dict.fromkeys([*own, *self.exclusions, *roles, *self.by]))


def _group(formula: Formula, term: tuple[int, ...], name: str, columns: int) -> Group:
    sources = {source for index in term for source in formula.variables[index].expression.columns()}
    return Group(name, columns, term, tuple(sorted(sources)))


class Coder:
    """Codes one model, once. Given `levels`, by column, it takes no census, and absorbs the variable it is told."""

    def __init__(self, request: Request, levels: Levels | None = None, absorbed: str | None = None) -> None:
        self.request, self.formula, self.table = request, request.formula, request.table
        self.recipe, self.absorbed = Recipe(self.table, request.learned), absorbed
        self.keys: list[Key] = []  # of the predictors
        self.baselines: dict[str, Any] = {}
        self.levels: dict[Variable, tuple[Any, ...]] = {}
        self._given = levels
        self._numeric: dict[Variable, list[_Column]] = {}
        self._factor_variables = [variable for variable in request.variables() if self._is_factor(variable)]
        used = {index for term in self.formula.terms for index in term}
        self.factors = frozenset(index for index in used if self.formula.variables[index] in self._factor_variables)

    @property
    def census(self) -> Census:
        factors = list(dict.fromkeys(variable.expression.columns()[0] for variable in self._factor_variables))
        others = [name for name in self.request.columns() if name not in factors]
        return Census(factors, others, self.request.weights)

    def absorbable(self) -> dict[str, str]:
        """The column of each factor that is a term by itself, and in no other."""
        if not self.request.absorbs:
            return {}
        variables = self.formula.variables
        uses = Counter(
            variables[index].expression.columns()[0]
            for term in self.formula.terms
            for index in term
            if index in self.factors
        )
        alone = [variables[term[0]] for term in self.formula.terms if len(term) == 1 and term[0] in self.factors]
        return {own.name: name for own in alone if uses[name := own.expression.columns()[0]] == 1}

    def specify(self, refuse_missing: bool = False) -> tuple[Specification, Rows]:
        levels = self._given
        if levels is None:
            self._choose_absorbed(levels := self.census.levels(self.table) if self._factor_variables else {})
        for variable in self._factor_variables:
            own = levels[variable.expression.columns()[0]]
            if (reference := variable.expression.value) is not None and (
                reference in own or not self.request.is_one_group
            ):
                place = _position(reference, own, "reference", variable.name)
                own = (own[place], *own[:place], *own[place + 1 :])
            self.levels[variable] = tuple(own)
        specification = self._specification(is_overcoded=False)
        design = specification.design(self.recipe.columns, refuse_missing)
        return specification, Rows.of(design, self.recipe.columns, self.table, self.request)

    def overcoded(self, levels: Levels) -> Specification:
        """With a column for each level, the baseline too."""
        self._choose_absorbed(levels)
        self.levels = {own: tuple(levels[own.expression.columns()[0]]) for own in self._factor_variables}
        return self._specification(is_overcoded=True)

    def _choose_absorbed(self, levels: Levels) -> None:
        counts = {variable: len(levels[name]) for variable, name in self.absorbable().items()} if levels else {}
        if counts and max(counts.values()) > MANY_LEVELS:
            self.absorbed = max(counts, key=counts.__getitem__)

    def _specification(self, is_overcoded: bool) -> Specification:
        request, formula, recipe = self.request, self.formula, self.recipe
        terms, predictors, absorbed = self._predictors(is_overcoded)
        predictor_steps, binary = len(recipe.steps), request.binary
        response, event = self.outcome(binary.event) if binary else (self.numeric_response(), None)
        names = ("Intercept",) * formula.intercept + tuple(chain.from_iterable(own for _, own in terms))
        if not names and not is_overcoded:
            raise DataError("The model has no terms. Add a predictor, or keep the intercept.")
        if len(set(names)) < len(names):
            repeated = next(name for name, times in Counter(names).items() if times > 1)
            raise DataError(f"Two terms would both be named `{repeated}`. Rename the column.")
        weights = -1 if request.weights is None else recipe.input(request.weights, purpose="a weight")
        for name in request.exclusions:
            recipe.input(name)
        cluster = None if request.cluster is None else recipe.input(request.cluster, ())
        return Specification(
            formula.text,
            tuple(recipe.steps),
            predictor_steps,
            tuple(recipe.inputs),
            tuple(predictors),
            response,
            weights,
            formula.intercept,
            names,
            tuple(
                _group(formula, term, name, len(own)) for term, (name, own) in zip(formula.terms, terms, strict=True)
            ),
            formula.response.name,
            event,
            tuple(self.baselines.items()),
            formula.by_position,
            next((k for k, item in enumerate(recipe.inputs) if item.step == cluster), -1),
            request.excluded,
            absorbed,
            request.weight_kind,
        )

    def _is_factor(self, variable: Variable) -> bool:
        operation, name = variable.expression[:2]
        return operation == "C" or (operation == "input" and isinstance(self.table.column(name), Factor))

    def _predictors(self, is_overcoded: bool) -> tuple[list[tuple[str, list[str]]], list[int], Absorbed | None]:
        """Each term's name with those of its coefficients; the step of each column; and any absorbed factor."""
        formula = self.formula
        if len(formula.terms) > MAX_PREDICTORS:
            raise DataError(f"The model has {len(formula.terms):,} terms, and the limit is {MAX_PREDICTORS:,}.")
        coded = code_terms(formula.terms, formula.intercept, self.factors)
        if is_overcoded:
            coded = _without_baselines(coded)
        names = [":".join(formula.variables[index].name for index in term) for term in formula.terms]
        is_absorbed = [
            name == self.absorbed and term[0] in self.factors for name, term in zip(names, formula.terms, strict=True)
        ]
        self._check_size(
            [block for blocks, skip in zip(coded, is_absorbed, strict=True) if not skip for block in blocks]
        )
        terms, steps, absorbed = [], list[int](), None
        for name, blocks, skip in zip(names, coded, is_absorbed, strict=True):
            if skip:
                index, reduced = blocks[-1][0]
                variable = formula.variables[index]
                codes = self._codes(variable, reduced)
                absorbed = Absorbed([item.step for item in self.recipe.inputs].index(codes), len(steps), reduced)
                terms.append((name, [] if is_overcoded else self._level_names(variable, reduced)))
            else:
                columns = [column for block in blocks for column in self._block(block)]
                terms.append((name, [column.name for column in columns]))
                steps += [column.step for column in columns]
                self.keys += [column.key for column in columns]
        return terms, steps, absorbed

    def _check_size(self, blocks: list[Block]) -> None:
        def width(index: int, reduced: bool) -> int:
            variable = self.formula.variables[index]
            if index in self.factors:
                return max(0, len(self.levels[variable]) - reduced)
            return int(variable.expression.value[0]) if variable.expression.operation == "poly" else 1

        if (total := sum(math.prod(width(*part) for part in block) for block in blocks)) > MAX_PREDICTORS:
            widest = max((index for block in blocks for index, _ in block), key=lambda index: width(index, False))
            raise DataError(
                f"The model would have {total:,} columns, and the limit is {MAX_PREDICTORS:,}. "
                f"`{self.formula.variables[widest].name}` alone has {width(widest, False):,} levels or columns: "
                "if it is an identifier leave it out, and if it holds numbers as text convert it."
            )

    def _block(self, block: Block) -> list[_Column]:
        if len(block) == 1:
            return self._columns(*block[0])
        columns = []
        for backwards in product(*reversed([self._columns(*part) for part in block])):  # the first varies fastest
            (name, step, key), *rest = reversed(backwards)
            for other in rest:
                name, key = f"{name}:{other.name}", key + other.key
                step = self.recipe.add("interact", name, step, other.step)
            columns.append(_Column(name, step, tuple(sorted(key, key=itemgetter(0)))))
        return columns

    def _columns(self, index: int, reduced: bool) -> list[_Column]:
        variable, recipe = self.formula.variables[index], self.recipe
        if index not in self.factors:
            if variable not in self._numeric:
                name, expression = variable
                if not expression.columns():
                    raise DataError(f"The term `{name}` uses no column.")
                if expression.operation == "poly":
                    own = [_Column(*column, ((name, k),)) for k, column in enumerate(recipe.polynomial(expression))]
                else:
                    own = [_Column(name, recipe.lower(expression), ((name, None),))]
                self._numeric[variable] = own
            return self._numeric[variable]
        codes, levels = self._codes(variable, reduced), plain_labels(self.levels[variable])
        return [
            _Column(name, recipe.add("equals", name, codes, value=k), ((variable.name, levels[k]),))
            for k, name in enumerate(self._level_names(variable, reduced), reduced)
        ]

    def _codes(self, variable: Variable, reduced: bool) -> int:
        levels = self.levels[variable]
        if reduced and levels:
            self.baselines[variable.name] = levels[0]
        return self.recipe.input(variable.expression.columns()[0], levels)

    def _level_names(self, variable: Variable, reduced: bool) -> list[str]:
        start = f"{variable.name}[{'T.' * reduced}"
        return [f"{start}{level}]" for level in self.levels[variable][reduced:]]

    def numeric_response(self) -> int:
        response = self.formula.response
        if response.expression.operation == "C" or not response.expression.columns():
            raise DataError(f"The response `{response.name}` must be a column of numbers.")
        return self.recipe.lower(response.expression, "the response of least squares (for two classes, see `logit`)")

    def outcome(self, event: Any) -> tuple[int, Any]:
        """The step that is 1 for an event and 0 otherwise, and the event."""
        response, recipe = self.formula.response, self.recipe
        if (levels := self.levels.get(response)) is None:
            step = self.numeric_response()
            dtype = self.table.numbers(response.expression.columns()[0], "an outcome").dtype
            if event is None:
                return step, True if dtype.kind == "b" else 1
            if not isinstance(event, Real | np.bool_):
                raise DataError(f"`{response.name}` holds numbers, so the event cannot be {event!r}.")
            stored = dtype.type(event) if dtype.kind == "f" and response.expression.operation == "input" else event
            return recipe.add("equals", response.name, step, value=float(stored)), event
        if event is None and len(levels) > 2:
            raise DataError(
                f"The outcome `{response.name}` has {len(levels)} classes ({listing(levels)}), and logistic "
                "regression needs two. Keep the rows of two, or set one against the rest with `event=`."
            )
        codes = recipe.input(response.expression.columns()[0], levels or (None,))
        position = max(0, len(levels) - 1) if event is None else _position(event, levels, "event", response.name)
        return recipe.add("equals", response.name, codes, value=position), levels[position] if levels else None


def _without_baselines(coded: Sequence[Sequence[Block]]) -> tuple[tuple[Block, ...], ...]:
    """Every level gets a column, and each product of variables appears once."""
    seen: set[frozenset[int]] = set()

    def is_new(block: Block) -> bool:
        before = len(seen)
        seen.add(frozenset(index for index, _ in block))
        return len(seen) > before

    return tuple(tuple(tuple((index, False) for index, _ in block) for block in own if is_new(block)) for own in coded)


def _position(level: Any, levels: Any, role: str, name: str) -> int:
    if np.ndim(level) or level not in levels:
        raise DataError(
            f"The {role} {level!r} is not a level of `{name}` in the rows used: those are {listing(levels)}."
        )
    return int(levels.index(level))
