"""From a formula and the data's levels to a specification."""

import math
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from covary._core import MAX_PREDICTORS, DataError
from covary.inputs.formula import Block, Formula, Variable, code_terms
from covary.inputs.kinds import Factor
from covary.inputs.options import listing
from covary.inputs.recipe import Recipe
from covary.inputs.specification import Group, Rows, Specification, codes_in_use
from covary.inputs.tables import Table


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


def specify(request: Request, refuse_missing: bool = False) -> tuple[Specification, Rows]:
    formula, _, weights, binary, cluster, exclusions, excluded = request
    coder = _Coder(request)
    recipe = coder.recipe
    groups = coder.predictors()
    predictor_steps = len(recipe.steps)
    response, event = coder.outcome(binary.event) if binary else (coder.numeric_response(), None)
    columns = [column for _, group in groups for column in group]
    names = ("Intercept",) * formula.intercept + tuple(name for name, _ in columns)
    if not names:
        raise DataError("The model has no terms. Add a predictor, or keep the intercept.")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(f"Two terms would both be named `{repeated}`. Rename the column.")
    weights_step = -1 if weights is None else recipe.input(weights, purpose="a weight")
    for name in exclusions:
        recipe.input(name)
    cluster_step = None if cluster is None else recipe.input(cluster, ())
    specification = Specification(
        formula.text,
        tuple(recipe.steps),
        predictor_steps,
        tuple(recipe.inputs),
        tuple(step for _, step in columns),
        response,
        weights_step,
        formula.intercept,
        names,
        tuple(
            _group(formula, term, name, len(group)) for term, (name, group) in zip(formula.terms, groups, strict=True)
        ),
        formula.response.name,
        event,
        tuple(coder.baselines.items()),
        formula.by_position,
        next((k for k, item in enumerate(recipe.inputs) if item.step == cluster_step), -1),
        excluded,
    )
    design = specification.design(recipe.columns, refuse_missing)
    return specification, Rows(design, [[column.view for column in recipe.columns]], recipe.columns, request)


def _group(formula: Formula, term: tuple[int, ...], name: str, columns: int) -> Group:
    sources = {source for index in term for source in formula.variables[index].expression.columns()}
    return Group(name, columns, term, tuple(sorted(sources)))


class _Coder:
    def __init__(self, request: Request) -> None:
        formula, table = request.formula, request.table
        self.formula, self.table, self.recipe = formula, table, Recipe(table)
        self.baselines: dict[str, Any] = {}
        self._numeric: dict[Variable, list[tuple[str, int]]] = {}
        for variable in (formula.response, *formula.variables):
            for name in variable.expression.columns():
                table.require(name)
        used = sorted({index for term in formula.terms for index in term})
        self.levels = self._find_levels([*(formula.variables[index] for index in used), formula.response], request)
        self.factors = frozenset(index for index in used if formula.variables[index] in self.levels)

    def _is_factor(self, variable: Variable) -> bool:
        operation, name = variable.expression[:2]
        return operation == "C" or (operation == "input" and isinstance(self.table.column(name), Factor))

    def _find_levels(self, variables: list[Variable], request: Request) -> dict[Variable, tuple[Any, ...]]:
        """The levels that have complete rows, the baseline first."""
        factors = [variable for variable in variables if self._is_factor(variable)]
        if not factors:
            return {}
        names = [variable.expression.columns()[0] for variable in factors]
        columns = [self.table.column(name, categorical=True) for name in names]
        mentioned = [name for variable in variables for name in variable.expression.columns()]
        mentioned += [*request.exclusions, *([] if request.cluster is None else [request.cluster])]
        others, weights = [name for name in dict.fromkeys(mentioned) if name not in names], request.weights
        names += others
        columns += [self.table.column(name) for name in others]
        if weights is not None:
            names.append(weights)
            columns.append(self.table.numbers(weights, "a weight"))
        in_use = codes_in_use(names, columns, len(factors), -1 if weights is None else len(columns) - 1)
        found = {}
        for variable, column, used in zip(factors, columns, in_use, strict=False):
            assert isinstance(column, Factor)
            levels = [column.labels[code] for code in column.order if used[code]]
            if (reference := variable.expression.value) is not None:
                levels.insert(0, levels.pop(_position(reference, levels, "reference", variable.name)))
            found[variable] = tuple(levels)
        return found

    def predictors(self) -> list[tuple[str, list[tuple[str, int]]]]:
        """Each term's name, with the name and step of each of its columns."""
        formula = self.formula
        if len(formula.terms) > MAX_PREDICTORS:
            raise DataError(f"The model has {len(formula.terms):,} terms, and the limit is {MAX_PREDICTORS:,}.")
        coded = code_terms(formula.terms, formula.intercept, self.factors)
        self._check_size([block for blocks in coded for block in blocks])
        return [
            (
                ":".join(formula.variables[index].name for index in term),
                [column for block in blocks for column in self._block(block)],
            )
            for term, blocks in zip(formula.terms, coded, strict=True)
        ]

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

    def _block(self, block: Block) -> list[tuple[str, int]]:
        columns = []
        for backwards in product(*reversed([self._columns(*part) for part in block])):  # the first varies fastest
            (name, step), *rest = reversed(backwards)
            for next_name, next_step in rest:
                name = f"{name}:{next_name}"
                step = self.recipe.add("multiply", name, step, next_step)
            columns.append((name, step))
        return columns

    def _columns(self, index: int, reduced: bool) -> list[tuple[str, int]]:
        variable, recipe = self.formula.variables[index], self.recipe
        if index not in self.factors:
            if variable not in self._numeric:
                expression = variable.expression
                if not expression.columns():
                    raise DataError(f"The term `{variable.name}` uses no column.")
                is_polynomial = expression.operation == "poly"
                self._numeric[variable] = (
                    recipe.polynomial(expression) if is_polynomial else [(variable.name, recipe.lower(expression))]
                )
            return self._numeric[variable]
        levels = self.levels[variable]
        codes = recipe.input(variable.expression.columns()[0], levels)
        if reduced and levels:
            self.baselines[variable.name] = levels[0]
        names = [f"{variable.name}[{'T.' * reduced}{level}]" for level in levels]
        return [(names[k], recipe.add("equals", names[k], codes, value=k)) for k in range(reduced, len(levels))]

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


def _position(level: Any, levels: Any, role: str, name: str) -> int:
    if np.ndim(level) or level not in levels:
        raise DataError(
            f"The {role} {level!r} is not a level of `{name}` in the rows used: those are {listing(levels)}."
        )
    return int(levels.index(level))
