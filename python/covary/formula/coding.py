"""From a request and its factors' levels to a specification. No row is read."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covary._core import MAX_PREDICTORS
from covary.data.base import Data
from covary.data.kinds import Column, plain_labels
from covary.errors import DataError
from covary.formula.contrasts import Block, code_terms, without_baselines
from covary.formula.expressions import Variable
from covary.formula.levels import Levels
from covary.formula.lowering import column_names, has_several_columns, lower, lower_columns
from covary.formula.request import Request
from covary.formula.specification import Absorbed, Specification, Term
from covary.formula.steps import Steps
from covary.options import listing

MANY_LEVELS = 50  # past this, a factor is absorbed where it can be

# What a model column is: each of its variables, with a level, the number of one of its columns, or None.
Meaning: TypeAlias = tuple[tuple[str, Any], ...]


class Coded(NamedTuple):
    specification: Specification
    columns: list[Column]  # of its inputs
    predictors: tuple[Meaning, ...]


def code_model(request: Request, data: Data, levels: Levels, absorbed: str | None) -> Coded:
    """The variable `absorbed` gets no columns."""
    ordered = {}
    for variable in request.factors(data):
        in_order = list(levels[variable.column])
        reference = variable.expression.value
        if reference is not None and (reference in in_order or not request.is_one_group):
            in_order.insert(0, in_order.pop(_position(reference, in_order, "reference", variable.name)))
        ordered[variable] = tuple(in_order)
    return _Coder(request, data, ordered, absorbed, has_baselines=True).code()


def code_every_level(request: Request, data: Data, levels: Levels, absorbed: str | None) -> Coded:
    """With a column for the baseline too, so that it can be chosen later."""
    by_variable = {variable: tuple(levels[variable.column]) for variable in request.factors(data)}
    return _Coder(request, data, by_variable, absorbed, has_baselines=False).code()


def absorbable_factors(request: Request, data: Data) -> dict[str, str]:
    """The column of each factor that is a term by itself, and in no other."""
    if not request.absorbs:
        return {}
    factors = request.factors(data)
    terms = [[request.formula.variables[index] for index in term] for term in request.formula.terms]
    uses = Counter(variable.column for term in terms for variable in term if variable in factors)
    alone = [term[0] for term in terms if len(term) == 1 and term[0] in factors]
    return {variable.name: variable.column for variable in alone if uses[variable.column] == 1}


def factor_to_absorb(request: Request, data: Data, levels: Levels) -> str | None:
    """The one with the most levels, if those are many."""
    if all(len(found) <= MANY_LEVELS for found in levels.values()):
        return None
    counts = {variable: len(levels[column]) for variable, column in absorbable_factors(request, data).items()}
    return max(counts, key=counts.__getitem__) if max(counts.values(), default=0) > MANY_LEVELS else None


class _ModelColumn(NamedTuple):
    name: str
    step: int
    meaning: Meaning


class _Coder:
    def __init__(
        self,
        request: Request,
        data: Data,
        levels: dict[Variable, tuple[Any, ...]],
        absorbed: str | None,
        has_baselines: bool,
    ) -> None:
        self.request = request
        self.formula = request.formula
        self.levels = levels
        self.variable_to_absorb = absorbed
        self.has_baselines = has_baselines
        self.learned = dict(request.constants)
        self.steps = Steps(data)
        self.names = ["Intercept"] if self.formula.intercept else []  # of the coefficients
        self.terms: list[Term] = []
        self.predictors: list[_ModelColumn] = []
        self.baselines: dict[str, Any] = {}
        self.absorbed: Absorbed | None = None
        self._numeric: dict[Variable, list[_ModelColumn]] = {}

    def code(self) -> Coded:
        request = self.request
        formula = self.formula
        steps = self.steps
        self._add_terms()
        predictor_steps = len(steps.steps)
        response, event = self._outcome() if request.family.has_events else (self._numeric_response(), None)
        self._check_names()
        weights = -1 if request.weights is None else steps.numbers(request.weights, "a weight")
        for name in request.exclusions:
            steps.numbers(name, "leaving rows out")
        cluster = -1 if request.cluster is None else steps.place_among_inputs(steps.codes(request.cluster, ()))
        specification = Specification(
            description=formula.text,
            steps=tuple(steps.steps),
            predictor_steps=predictor_steps,
            inputs=tuple(steps.inputs),
            predictors=tuple(column.step for column in self.predictors),
            response=response,
            weights=weights,
            intercept=formula.intercept,
            terms=tuple(self.names),
            formula_terms=tuple(self.terms),
            response_name=formula.response.name,
            event=event,
            baselines=tuple(self.baselines.items()),
            by_position=formula.by_position,
            cluster=cluster,
            excluded=request.excluded,
            absorbed=self.absorbed,
            weight_kind=request.weight_kind,
        )
        return Coded(specification, steps.columns, tuple(column.meaning for column in self.predictors))

    def _add_terms(self) -> None:
        formula = self.formula
        if len(formula.terms) > MAX_PREDICTORS:
            raise DataError(f"The model has {len(formula.terms):,} terms, and the limit is {MAX_PREDICTORS:,}.")
        factors = frozenset(
            index for term in formula.terms for index in term if formula.variables[index] in self.levels
        )
        coded = code_terms(formula.terms, formula.intercept, factors)
        terms = list(zip(formula.terms, coded if self.has_baselines else without_baselines(coded), strict=True))
        self._check_size([block for term, blocks in terms if not self._is_absorbed(term) for block in blocks])
        for term, blocks in terms:
            names = self._absorb(*blocks[-1][0]) if self._is_absorbed(term) else self._add_columns(blocks)
            variables = [formula.variables[index] for index in term]
            sources = sorted({name for variable in variables for name in variable.expression.columns()})
            self.terms.append(Term(":".join(variable.name for variable in variables), len(names), term, tuple(sources)))
            self.names += names

    def _is_absorbed(self, term: tuple[int, ...]) -> bool:
        variable = self.formula.variables[term[0]]
        return len(term) == 1 and variable.name == self.variable_to_absorb and variable in self.levels

    def _absorb(self, index: int, omits_baseline: bool) -> list[str]:
        """Returns the names of its coefficients."""
        variable = self.formula.variables[index]
        codes = self.steps.place_among_inputs(self._codes(variable, omits_baseline))
        self.absorbed = Absorbed(codes, len(self.predictors), omits_baseline)
        return self._level_names(variable, omits_baseline) if self.has_baselines else []

    def _add_columns(self, blocks: Sequence[Block]) -> list[str]:
        """Returns the names of their coefficients."""
        columns = [column for block in blocks for column in self._products(block)]
        self.predictors += columns
        return [column.name for column in columns]

    def _check_names(self) -> None:
        if not self.names and self.has_baselines:
            raise DataError("The model has no terms. Add a predictor, or keep the intercept.")
        if len(set(self.names)) < len(self.names):
            repeated = next(name for name, times in Counter(self.names).items() if times > 1)
            raise DataError(f"Two terms would both be named `{repeated}`. Rename the column.", column=repeated)

    def _check_size(self, blocks: list[Block]) -> None:
        def width(index: int, omits_baseline: bool = False) -> int:
            variable = self.formula.variables[index]
            if variable in self.levels:
                return max(0, len(self.levels[variable]) - omits_baseline)
            return len(column_names(variable))

        if (total := sum(math.prod(width(*part) for part in block) for block in blocks)) > MAX_PREDICTORS:
            widest = max((index for block in blocks for index, _ in block), key=width)
            raise DataError(
                f"The model would have {total:,} columns, and the limit is {MAX_PREDICTORS:,}. "
                f"`{self.formula.variables[widest].name}` alone has {width(widest):,} levels or columns: "
                "if it is an identifier leave it out, and if it holds numbers as text convert it."
            )

    def _products(self, block: Block) -> list[_ModelColumn]:
        """Of one column from each of its variables. The first varies fastest."""
        parts = [self._columns(*part) for part in block]
        if len(parts) == 1:
            return parts[0]
        columns = []
        for backwards in product(*reversed(parts)):
            (name, step, meaning), *rest = reversed(backwards)
            for other in rest:
                name += f":{other.name}"
                meaning += other.meaning
                step = self.steps.add("interact", name, step, other.step)
            columns.append(_ModelColumn(name, step, tuple(sorted(meaning, key=itemgetter(0)))))
        return columns

    def _columns(self, index: int, omits_baseline: bool) -> list[_ModelColumn]:
        variable = self.formula.variables[index]
        if variable in self.levels:
            return self._indicators(variable, omits_baseline)
        if variable not in self._numeric:
            self._numeric[variable] = self._numeric_columns(variable)
        return self._numeric[variable]

    def _numeric_columns(self, variable: Variable) -> list[_ModelColumn]:
        expression = variable.expression
        if not expression.columns():
            raise DataError(f"The term `{variable.name}` uses no column.")
        steps = lower_columns(expression, self.steps, self.learned)
        return [
            _ModelColumn(name, step, ((variable.name, k if has_several_columns(expression) else None),))
            for k, (name, step) in enumerate(zip(column_names(variable), steps, strict=True))
        ]

    def _indicators(self, variable: Variable, omits_baseline: bool) -> list[_ModelColumn]:
        codes = self._codes(variable, omits_baseline)
        labels = plain_labels(self.levels[variable])
        return [
            _ModelColumn(name, self.steps.add("equals", name, codes, value=k), ((variable.name, labels[k]),))
            for k, name in enumerate(self._level_names(variable, omits_baseline), int(omits_baseline))
        ]

    def _codes(self, variable: Variable, omits_baseline: bool) -> int:
        levels = self.levels[variable]
        if omits_baseline and levels:
            self.baselines[variable.name] = levels[0]
        return self.steps.codes(variable.column, levels)

    def _level_names(self, variable: Variable, omits_baseline: bool) -> list[str]:
        if omits_baseline:
            return [f"{variable.name}[T.{level}]" for level in self.levels[variable][1:]]
        return [f"{variable.name}[{level}]" for level in self.levels[variable]]

    def _numeric_response(self) -> int:
        name, expression = self.formula.response
        if expression.operation == "C" or not expression.columns():
            raise DataError(f"The response `{name}` must be a column of numbers.", column=name)
        purpose = "the response of least squares (for two classes, see `logit`)"
        return lower(expression, self.steps, self.learned, purpose)

    def _outcome(self) -> tuple[int, Any]:
        """The step that is 1 for an event and 0 otherwise, and the event."""
        response = self.formula.response
        event = self.request.event
        if response not in self.levels:
            return self._numeric_outcome()
        levels = self.levels[response]
        if event is None and len(levels) > 2:
            raise DataError(
                f"The outcome `{response.name}` has {len(levels)} classes ({listing(levels)}), and logistic "
                "regression needs two. Keep the rows of two, or set one against the rest with `event=`.",
                option="event",
            )
        codes = self.steps.codes(response.column, levels or (None,))
        position = max(0, len(levels) - 1) if event is None else _position(event, levels, "event", response.name)
        return self.steps.add("equals", response.name, codes, value=position), levels[position] if levels else None

    def _numeric_outcome(self) -> tuple[int, Any]:
        response = self.formula.response
        event = self.request.event
        step = self._numeric_response()
        dtype = self.steps.data.numbers(response.column, "an outcome").dtype
        if event is None:
            return step, True if dtype.kind == "b" else 1
        if not isinstance(event, Real | np.bool_):
            raise DataError(f"`{response.name}` holds numbers, so the event cannot be {event!r}.", option="event")
        stored = dtype.type(event) if dtype.kind == "f" and response.expression.operation == "input" else event
        return self.steps.add("equals", response.name, step, value=float(stored)), event


def _position(level: Any, levels: Sequence[Any], role: str, name: str) -> int:
    if np.ndim(level) or level not in levels:
        raise DataError(
            f"The {role} {level!r} is not a level of `{name}` in the rows used: those are {listing(levels)}.",
            column=name,
            option="event" if role == "event" else None,
        )
    return levels.index(level)
