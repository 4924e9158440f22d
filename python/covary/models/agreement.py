"""A laboratory's comparison of a candidate method with a reference."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from covary import _core
from covary.data.kinds import Floats, Source, values_of
from covary.display.frames import frame
from covary.display.numbers import number, p_clause
from covary.display.plain import plain
from covary.errors import DataError
from covary.fitting.pairs import Pair, pair_rows
from covary.formula.specification import Specification, Step
from covary.inference.agreement import (
    accuracy_of,
    bias_columns,
    concordance,
    decision_sentences,
    limits_of_agreement,
    mean_and_deviation,
)
from covary.inference.estimates import Columns, wald_table, without_tests
from covary.inference.lines import NAMES, ROUNDING
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.line import Line, Method, fit_line, line_options
from covary.models.result import ModelResult
from covary.options import check_choice, check_level, check_number, refuses_missing
from covary.present.views import MethodComparisonView
from covary.sources.plan import ALL_ROWS

LINE_ROUNDING = 1e-12  # a slope between close readings keeps fewer digits than they have


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(ModelResult, Bootstraps):
    """The result of `compare_methods`."""

    line: Line
    differences: str
    multiplier: float
    _absolute: _core.Moments  # of the differences, as y
    _chosen: _core.Moments  # the same, on the scale of `differences`
    _decision_levels: tuple[float, ...]
    _allowed: tuple[float, ...]  # at each level, in the data's units; empty if none was given

    _figure_names = (
        "method",
        "differences",
        "multiplier",
        "n",
        "n_dropped",
        "sd",
        "constant_bias",
        "proportional_bias",
        "biased",
    )

    @property
    def terms(self) -> list[str]:
        return ["intercept", "slope", "bias", "lower_limit", "upper_limit", "concordance"]

    @property
    def method(self) -> str:
        return self.line.method

    @property
    def n(self) -> int:
        return self.line.n

    @property
    def n_dropped(self) -> int:
        return self.line.n_dropped

    @property
    def sd(self) -> float:
        """The standard deviation of the differences."""
        return mean_and_deviation(self._chosen)[1]

    @property
    def constant_bias(self) -> bool:
        """Whether the intercept's interval excludes 0."""
        return self._excludes("intercept", 0, LINE_ROUNDING * (abs(self._pair.x_axis.origin) + self._reading_size))

    @property
    def proportional_bias(self) -> bool:
        """Whether the slope's interval excludes 1."""
        return self._excludes("slope", 1, LINE_ROUNDING)

    @property
    def biased(self) -> bool:
        """Whether there is constant or proportional bias, or the mean difference's interval excludes 0."""
        return self.constant_bias or self.proportional_bias or self._excludes("bias", 0, self._difference_rounding)

    @property
    def _difference_rounding(self) -> float:
        return ROUNDING * (100 if self.differences == "percent" else self._reading_size)

    @property
    def bias_at(self) -> Any:
        """A frame with a row per `decision_level`: the bias as `estimate`, with `std_error`, `conf_low`, `conf_high`
        and `percent`; and given an allowable bias, `allowable` and the `verdict`."""
        return frame(self._bias_table(), self._library)

    def to_dict(self) -> dict[str, Any]:
        """Also has each term at the top level, and `bias_at`."""
        whole = super().to_dict()
        return whole | dict(whole["terms"]) | {"bias_at": plain(self._bias_table())}

    def _bootstrap_plan(self) -> BootstrapPlan:
        line = self.line._bootstrap_plan()
        readings = Readings.of(self.line)
        levels = np.array(self._decision_levels)
        designs = self._fitted_rows().design, readings.design(self.differences)
        samplers = line.samplers + [_core.bootstrap_moments(design, readings.source) for design in designs]

        def combine(lines: Floats, pair: Floats, differences: Floats) -> Floats:
            x_mean, y_mean, x_sd, y_sd, r = pair.T
            bias = readings.origin(self.differences) + differences[:, 1]
            reach = self.multiplier * differences[:, 3]
            gap = readings.origin("absolute") + (y_mean - x_mean)
            with np.errstate(divide="ignore", invalid="ignore"):  # a constant draw
                agreement = r * accuracy_of(x_sd, y_sd, gap * math.sqrt(self.n / (self.n - 1)))
            return np.column_stack(
                [lines, bias, bias - reach, bias + reach, agreement, lines[:, :1] + (lines[:, 1:] - 1) * levels]
            )

        terms = self.terms + [f"bias_at[{level:g}]" for level in levels]
        estimates = [*self._table["estimate"], *self._bias_table()["estimate"]]
        decisions = self._decision_levels, self._allowed
        return BootstrapPlan(
            f"the method comparison {self._specification.description}",
            terms,
            estimates,
            samplers,
            combine,
            "samples",
            decisions,
        )

    @property
    def _pair(self) -> _core.Moments:
        return self.line._state.moments

    @property
    def _reading_size(self) -> float:
        """The root mean square of the reference values, from their origin."""
        pair = self._pair
        axis = self._pair.x_axis
        return math.hypot(axis.shift + pair.x_mean / axis.scale, math.sqrt(pair.sxx / pair.n) / axis.scale)

    def _excludes(self, term: str, value: float, rounding: float) -> bool:
        """Rounded data often put a limit on the value itself, which its own rounding must not move off it.
        An exact figure has no limits, and stands for them itself."""
        found = self[term]
        low, high = (found.estimate, found.estimate) if found.std_error == 0 else (found.conf_low, found.conf_high)
        return not low - rounding <= value <= high + rounding

    def _conclusion(self) -> str:
        constant = "constant bias (the intercept's interval excludes 0)" if self.constant_bias else ""
        proportional = "proportional bias (the slope's interval excludes 1)" if self.proportional_bias else ""
        if constant and proportional:
            return f"The candidate is biased: there is {constant} and {proportional}."
        if constant or proportional:
            other = "proportional" if constant else "constant"
            return f"The candidate is biased: there is {constant or proportional}, but no evidence of {other} bias."
        if self.biased:
            return "The candidate is biased on average, but the line cannot tell whether by a constant or a proportion."
        return "There is no evidence of constant or proportional bias: the intervals hold 0 and 1."

    def _cautions(self) -> list[str]:
        exact = "The readings lie on the line exactly, so its intervals and tests mean nothing."
        return [*self.line.cautions.values(), *([exact] if self.line._inference.is_exact else [])]

    def _bias_table(self) -> dict[str, Any]:
        levels = np.array(self._decision_levels)
        line = self.line
        errors = line._inference.height_error(levels)
        table = wald_table(line.intercept + (line.slope - 1) * levels, errors, line.df, self.level)
        return bias_columns(levels, table, np.array(self._allowed))

    def _decisions(self) -> list[str]:
        table = self._bias_table()
        lacking = [
            "Passing-Bablok has no formula for the interval of a bias, so take its intervals and verdicts from "
            "`bootstrap()`."
        ]
        return decision_sentences(table, self.level) + lacking * bool(np.isnan(table["conf_low"]).any())

    @lazy
    def _agreement(self) -> list[Columns]:
        limits = limits_of_agreement(self._chosen, self.multiplier, self.level)
        return [
            without_tests(limits, self.sd <= self._difference_rounding),
            concordance(self._pair, self._absolute, self.level),
        ]

    def _tabulate(self) -> Columns:
        parts = [self.line._table, *self._agreement]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _view(self) -> MethodComparisonView:
        return MethodComparisonView(
            **vars(super()._view()),
            line=self.line._view(),
            differences=self.differences,
            multiplier=self.multiplier,
            conclusion=self._conclusion(),
            decisions=self._decisions(),
            has_allowance=bool(self._allowed),
            cautions=self._cautions(),
            bias=self._bias_table(),
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        scale = "in percent of each pair's mean" if self.differences == "percent" else "in the data's units"
        notes = [
            self._conclusion(),
            f"Differences are {scale}, with SD {number(self.sd)}; the limits are {self.multiplier:g} SD from the bias.",
            *(
                [f"Cusum test of linearity: {p_clause(self.line.cusum.p_value)}."]
                if self.method == "passing_bablok"
                else []
            ),
            *self._decisions(),
            *self._cautions(),
        ]
        names = f"{self._specification.response_name} against {self._specification.terms[-1]}"
        return f"Method comparison of {names} ({NAMES[self.method]})", "statistic", notes


def difference_design(
    specification: Specification, differences: str, x_origin: float = 0, y_origin: float = 0
) -> _core.Design:
    """x as the predictor, and the difference as the response. A percentage puts back any origins taken from them."""
    x = specification.predictors[0]
    y = specification.response
    steps = list(specification.steps)

    def add(operation: str, name: str, left: int = -1, right: int = -1, value: float = 0) -> int:
        steps.append(Step(operation, name, left, right, value))
        return len(steps) - 1

    def restored(step: int, origin: float) -> int:
        return add("add", steps[step].name, step, add("constant", "its origin", value=origin)) if origin else step

    response = add("subtract", "the difference", y, x)
    if differences == "percent":
        total = restored(add("add", "the sum of the pair", x, y), x_origin + y_origin)
        share = add("divide", "the percent difference", restored(response, y_origin - x_origin), total)
        response = add("multiply", "the percent difference", share, add("constant", "200", value=200))
    return _core.Design(steps, [x], response)


class Readings(NamedTuple):
    """The pair less its origins, so that 64-bit integers are subtracted from each other before they are rounded."""

    specification: Specification
    source: Source
    x_origin: float
    y_origin: float

    @classmethod
    def of(cls, line: Line) -> "Readings":
        source = line._fitted_rows().source
        pair = line._state.moments
        origins = pair.x_axis.origin, pair.y_axis.origin
        if any(origins):
            source = [[values_of(view, origin=origin) for view, origin in zip(source[0], origins, strict=False)]]
        return cls(line._specification, source, *origins)

    def origin(self, differences: str) -> float:
        """What the design's response lacks."""
        return self.y_origin - self.x_origin if differences == "absolute" else 0.0

    def design(self, differences: str) -> _core.Design:
        return difference_design(self.specification, differences, self.x_origin, self.y_origin)

    def moments(self, differences: str) -> _core.Moments:
        moments = _core.moments(self.design(differences), self.source)
        moments.y_axis.origin += self.origin(differences)
        return moments


def _allowances(allowable: Any, levels: tuple[float, ...], differences: str) -> tuple[float, ...]:
    if allowable is None:
        return ()
    if not levels:
        raise DataError(
            "`allowable_bias` is judged at each of the `decision_levels`, so give those too.", option="allowable_bias"
        )
    given = list(allowable) if np.ndim(allowable) else [allowable] * len(levels)
    if len(given) != len(levels):
        raise DataError(
            f"There are {len(levels)} decision levels but {len(given)} allowable biases. Give one, or one for each."
        )

    def in_units(value: Any, level: float) -> float:
        is_percent = differences == "percent"
        if isinstance(value, str):
            if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", value)):
                raise DataError(
                    f'`allowable_bias` must be a number or a percentage such as "5%", not {value!r}.',
                    option="allowable_bias",
                )
            value = float(found[1])
            is_percent = True
        return check_number("allowable_bias", value, positive=True) * (abs(level) / 100 if is_percent else 1)

    return tuple(map(in_units, given, levels))


def compare_methods(
    reference: Any,
    candidate: Any,
    data: Any = None,
    *,
    method: Method = "passing_bablok",
    error_ratio: float = 1,
    differences: Literal["absolute", "percent"] = "absolute",
    multiplier: float = 1.96,
    decision_levels: Any = None,
    allowable_bias: Any = None,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> MethodComparison:
    """Compares two measurements of the same samples: the line, Bland-Altman limits, concordance, and the bias at each
    decision level.

    `allowable_bias` is a number on the scale of `differences`, or a percentage such as "5%", or one for each level.
    """
    options = line_options(method, error_ratio=error_ratio)
    level = check_level(level)
    check_choice("differences", differences, ("absolute", "percent"))
    multiplier = check_number("multiplier", multiplier, positive=True)
    listed = [] if decision_levels is None else list(decision_levels) if np.ndim(decision_levels) else [decision_levels]
    levels = tuple(check_number("decision_levels", value) for value in listed)
    allowed = _allowances(allowable_bias, levels, differences)
    rows = pair_rows(Pair("a method comparison"), reference, candidate, data, refuses_missing(missing), ALL_ROWS)
    line = fit_line(rows, level, options)
    readings = Readings.of(line)
    absolute = readings.moments("absolute")
    chosen = absolute if differences == "absolute" else readings.moments(differences)
    return MethodComparison(
        rows.specification, rows, rows.library, level, line, differences, multiplier, absolute, chosen, levels, allowed
    )
