"""A model's columns as plain data: enough to compute them from the fitted rows, or from new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import Column, Factor, plain_labels
from covary.lazy import lazy


class Step(NamedTuple):
    operation: str
    name: str
    left: int = -1
    right: int = -1
    value: float = 0.0  # in `equals` on a factor, the position of the level; in a factor's input, its count of levels


class Input(NamedTuple):
    step: int
    name: str
    levels: tuple[Any, ...] | None = None  # None for numbers
    unit: str = ""


class Term(NamedTuple):
    """One term of the formula, which may have several coefficients."""

    name: str
    columns: int  # how many it has
    variables: tuple[int, ...]  # those it is a product of
    sources: tuple[str, ...]  # the data's columns that it uses


class Absorbed(NamedTuple):
    """A factor whose levels have terms, but no columns in the design."""

    input: int
    place: int  # how many predictors come before it
    has_baseline: bool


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
    terms: tuple[str, ...]  # the names of the coefficients
    formula_terms: tuple[Term, ...]
    response_name: str
    event: Any
    baselines: tuple[tuple[str, Any], ...]
    by_position: bool  # whether new rows may come as a bare array
    cluster: int  # its place among the inputs, or -1
    excluded: int  # how many rows were left out on request
    absorbed: Absorbed | None = None
    weight_kind: str | None = None  # as it was given

    @property
    def weights_name(self) -> str:
        return self.steps[self.weights].name

    @property
    def weighting(self) -> str:
        """How the rows were weighted, such as "by the frequencies n"."""
        kinds = {"frequency": "the frequencies ", "sampling": "the sampling weights "}
        return f"by {kinds.get(self.weight_kind or '', '')}{self.weights_name}"

    @property
    def is_logged(self) -> bool:
        """Whether a line is fitted to the common logarithms."""
        return self.steps[self.response].operation == "log10"

    def level_terms(self) -> range:
        """The places among the terms of the absorbed factor's levels."""
        first = self.intercept + (self.absorbed.place if self.absorbed else 0)
        return range(first, first + len(self.terms) - self.intercept - len(self.predictors))

    def term_of(self, column: int) -> str:
        """The name of a model column."""
        place = column - (not self.intercept)
        levels = self.level_terms()
        return self.terms[place if place < levels.start else place + len(levels)]

    def with_indicators(self) -> "Specification":
        """The same model with a column for each absorbed level, for passes over the fitted rows."""
        assert self.absorbed is not None
        (codes, place, has_baseline) = self.absorbed
        first = len(self.steps)
        steps = [
            Step("equals", self.terms[term], self.inputs[codes].step, value=level)
            for level, term in enumerate(self.level_terms(), has_baseline)
        ]
        predictors = (*self.predictors[:place], *range(first, first + len(steps)), *self.predictors[place:])
        return replace(self, steps=(*self.steps, *steps), predictors=predictors, absorbed=None)

    def model_columns(self) -> list[range]:
        """Those of each formula term; the constant is column 0."""
        ends = accumulate((term.columns for term in self.formula_terms), initial=1)
        return [range(first, end) for first, end in pairwise(ends)]

    def absorbed_term(self) -> int | None:
        """Its place among the formula terms."""
        if self.absorbed is None:
            return None
        sources = (self.inputs[self.absorbed.input].name,)
        first = self.absorbed.place + 1
        found = [
            (term.sources, columns.start, len(columns))
            for term, columns in zip(self.formula_terms, self.model_columns(), strict=True)
        ]
        return found.index((sources, first, len(self.level_terms())))

    def design_columns(self) -> list[range]:
        """As `model_columns`, but as the core numbers them: an absorbed factor has none."""
        columns = self.model_columns()
        if (factor := self.absorbed_term()) is None:
            return columns
        skipped = len(self.level_terms())
        later = [range(term.start - skipped, term.stop - skipped) for term in columns[factor + 1 :]]
        return [*columns[:factor], range(0), *later]

    def predictor_inputs(self) -> list[Input]:
        return [item for item in self.inputs if item.step < self.predictor_steps]

    @lazy
    def matrix_design(self) -> tuple[int, _core.Design | None]:
        """The number of inputs to the predictors; and if all are plain numbers, the design for new rows of them."""
        inputs = self.predictor_inputs()
        if not inputs or any(item.levels is not None or item.unit for item in inputs):
            return len(inputs), None
        return len(inputs), _core.Design(self.steps[: self.predictor_steps], self.predictors, intercept=self.intercept)

    def design(self, columns: Sequence[Column], refuse_missing: bool = False) -> _core.Design:
        return self._design(self.coded_steps(columns), refuse_missing, absorbed=self._absorbed_factor(columns))

    def grouped_design(self, columns: Sequence[Column], key: str, groups: int, refuse_missing: bool) -> _core.Design:
        """It takes one more input than `design`: the code of each row's group."""
        steps = [*self.coded_steps(columns), Step("input", key)]
        return self._design(steps, refuse_missing, groups=_core.GroupKey(step=len(steps) - 1, count=groups))

    def _design(self, steps: list[Step], refuse_missing: bool, **coded: Any) -> _core.Design:
        return _core.Design(
            steps,
            self.predictors,
            response=self.response,
            weights=self.weights,
            cluster=self.inputs[self.cluster].step if self.cluster >= 0 else -1,
            intercept=self.intercept,
            refuse_missing=refuse_missing,
            weight_kind=self.weight_kind or "precision",
            **coded,
        )

    def coded_steps(self, columns: Sequence[Column]) -> list[Step]:
        """The steps, with each indicator pointed at its level's code in these columns."""
        indicated = {step.left for step in self.steps if step.operation == "equals"}
        codes = {
            item.step: _places(item.levels, _numbered(column.labels)).tolist()
            for item, column in zip(self.inputs, columns, strict=False)
            if item.step in indicated and isinstance(column, Factor) and item.levels
        }
        return [
            step._replace(value=codes[step.left][int(step.value)])
            if step.operation == "equals" and step.left in codes
            else step
            for step in self.steps
        ]

    @lazy
    def _level_places(self) -> dict[int, dict[Any, int]]:
        """By the step of each factor. Kept, so that predicting a few rows does not take time for every level."""
        return {item.step: _numbered(item.levels) for item in self.inputs if item.levels is not None}

    def _absorbed_factor(self, columns: Sequence[Column]) -> _core.AbsorbedFactor | None:
        if self.absorbed is None:
            return None
        item = self.inputs[self.absorbed.input]
        column = columns[self.absorbed.input]
        assert item.levels is not None
        assert isinstance(column, Factor)
        is_in_order = len(column.labels) == len(item.levels) and tuple(column.labels) == item.levels
        codes = np.empty(0, np.int32) if is_in_order else _places(column.labels, self._level_places[item.step])
        return _core.AbsorbedFactor(
            step=item.step,
            level_count=len(item.levels),
            level_of_code=codes,
            place=self.absorbed.place,
            has_baseline=self.absorbed.has_baseline,
        )

    def prediction_design(self, columns: Sequence[Column]) -> _core.Design:
        """The predictors alone, from columns that stand for their inputs. With none, one column counts the rows."""
        steps = self.coded_steps(columns)[: self.predictor_steps] if columns else [Step("input", "rows")]
        return _core.Design(steps, self.predictors, intercept=self.intercept, absorbed=self._absorbed_factor(columns))

    def is_new_level(self, factor: Input, labels: Sequence[Any]) -> NDArray[np.bool_]:
        return _places(labels, self._level_places[factor.step]) < 0


def _numbered(labels: Sequence[Any]) -> dict[Any, int]:
    return dict(zip(plain_labels(labels), count()))


def _places(labels: Sequence[Any], places: dict[Any, int]) -> NDArray[np.int32]:
    """-1 for a label that has no place."""
    return np.fromiter(map(places.get, plain_labels(labels), repeat(-1)), np.int32, len(labels))
