"""`check()`: which tests apply to which fit, and their result."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import InitVar, asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.data.kinds import Floats, values_of
from covary.data.tables import Table
from covary.display.frames import frame
from covary.display.numbers import counted, number, p_value
from covary.display.plain import plain
from covary.display.tables import Grid, Summary
from covary.errors import DataError
from covary.family import family_of
from covary.fitting.rows import Rows
from covary.formula.specification import Specification
from covary.inference import cautions
from covary.inference.diagnostics import (
    MOST_SQUARES,
    UNDEFINED,
    Finding,
    breusch_pagan,
    curvature,
    durbin_watson,
    inflation_factors,
    inflation_factors_with_levels,
)
from covary.inference.estimates import Test
from covary.inference.influence import State, examine_rows, is_exact, measure_influence
from covary.inference.normality import MOST_CALIBRATED_ROWS, shapiro_wilk
from covary.models.result import Shown, Stored
from covary.options import listing, suggestion
from covary.present.views import ChecksView, Residuals

MOST_REPEATED = 20_000_000  # cases, where Shapiro-Wilk must repeat each row's residual by its frequency
LEAST_RESIDUAL_RANGE = 1e-9  # in residual standard deviations; below it the residuals are all equal
LEAST_RANK_CURVATURE = 0.05  # the share of the ranks' total variation that a curve must explain
SORTED_SHARE = 0.1  # of n p (1 - p); rows whose outcome changes no more often than this are sorted by it
ROWS_TO_SCREEN = 200  # that rule out most columns as category codes, before all their rows are read
MOST_CODE_CAUTIONS = 3
TITLES = {
    "breusch_pagan": "equal variance (Breusch-Pagan)",
    "durbin_watson": "independence (Durbin-Watson)",
    "shapiro_wilk": "normality (Shapiro-Wilk)",
    "reset": "linearity (RESET)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Checks(Stored, Shown):
    """The result of `check()`. Index it by `breusch_pagan`, `durbin_watson`, `shapiro_wilk` or `reset`."""

    n: int
    notes: tuple[str, ...]  # why a test is undefined or approximate
    _description: str
    _library: str
    _tests: tuple[tuple[str, Test], ...]
    _vif: tuple[tuple[str, float], ...]
    _cautions: tuple[tuple[str, str], ...]
    _subject: InitVar["Subject | None"] = None  # for plots; it holds the rows, so it is not stored

    def __post_init__(self, subject: "Subject | None") -> None:
        vars(self)["_subject"] = subject

    @property
    def cautions(self) -> dict[str, str]:
        """A plain sentence for each problem found, by name."""
        return dict(self._cautions)

    @property
    def vif(self) -> dict[str, float]:
        """The variance inflation factor of each term, where there are two or more; generalised for a factor."""
        return dict(self._vif)

    def __getitem__(self, name: str) -> Test:
        if name not in TITLES:
            raise KeyError(f"There is no test `{name}`. {suggestion(name, TITLES, 'tests')}")
        return dict(self._tests)[name]

    def tidy(self) -> Any:
        """A frame with a row per test."""
        figures = {key: [float(getattr(self[name], key)) for name in TITLES] for key in ("statistic", "df", "p_value")}
        return frame({"term": list(TITLES), **figures}, self._library)

    def glance(self) -> Any:
        return frame({"n": [self.n], "cautions": [", ".join(self.cautions)]}, self._library)

    def to_dict(self) -> dict[str, Any]:
        tests = {name: asdict(test) for name, test in self._tests}
        return dict(plain({"n": self.n, **tests, "vif": self.vif, "cautions": self.cautions, "notes": self.notes}))

    def _view(self) -> ChecksView:
        return ChecksView(
            summary=self._summary,
            description=self._description,
            n=self.n,
            tests={title: self[name] for name, title in TITLES.items()},
            vif=self.vif,
            notes=self.notes,
            cautions=list(self.cautions.values()),
            residuals=self._residuals,
        )

    def _residuals(self) -> Residuals:
        subject: Subject | None = vars(self)["_subject"]
        if subject is None:
            raise DataError(
                "These checks were stored without their rows, so there are no residuals to plot. Fit again."
            )
        state = subject.state
        rows = subject.rows
        if is_exact(state):
            raise DataError("The fit is exact, so there are no residuals to plot.")
        influence = measure_influence(state, rows, dfbetas=False)

        def per_row(output: str) -> Floats:
            values = state.model.evaluate(rows.design, rows.source, output, state.rows)
            return values[influence.row] if state.rows.dropped else values

        return Residuals(
            specification=subject.specification,
            family=family_of(state.model),
            rank=state.model.rank(),
            is_of_ranks=subject.kind == "ranks",
            influence=influence,
            per_row=per_row,
        )

    def _summary(self) -> Summary:
        shown = {name: self[name] for name in TITLES if not math.isnan(self[name].statistic)}
        figures = {
            "statistic": [number(test.statistic) for test in shown.values()],
            "df": ["" if math.isnan(test.df) else f"{test.df:g}" for test in shown.values()],
            "p": [p_value(test.p_value) for test in shown.values()],
        }
        grids = [
            Grid([TITLES[name] for name in shown], figures),
            Grid(list(self.vif), {"VIF": [number(value, 3) for value in self.vif.values()]}),
        ]
        return Summary(
            f"Checks of {self._description} ({counted(self.n, 'row')})",
            [grid for grid in grids if grid.labels],
            self.notes,
            [f"- {sentence}" for sentence in self.cautions.values()] or ["No cautions."],
        )


class Subject(NamedTuple):
    """A regression to check, for its own sake or on behalf of a correlation or line."""

    state: State
    specification: Specification
    rows: Rows
    library: str
    errors: str
    effect_of_row: Callable[[int], str]  # a clause that says how the estimate changes without that row
    kind: str = "regression"  # or "line", "pearson" or "ranks"
    table: Data | None = None  # of the data's own values, when the regression is on ranks


def run_checks(subject: Subject, reference_range: Any, known: Mapping[str, str] | None = None) -> Checks:
    """`known` are cautions that the fit already has."""
    return _Examination(subject).run(reference_range, known or {})


class _Examination:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.state = subject.state
        self.specification = subject.specification
        self.model = subject.state.model
        self.family = family_of(self.model)
        self.table = subject.table or subject.rows.data
        self.examined = examine_rows(subject.state, subject.rows)
        self.tests: dict[str, Test] = dict.fromkeys(TITLES, UNDEFINED)
        self.cautions: dict[str, str | None] = {}
        self.notes: list[str] = []
        self.is_regression = subject.kind == "regression"

    def run(self, reference_range: Any, known: Mapping[str, str]) -> Checks:
        ranges = self._reference_ranges(reference_range)
        if is_exact(self.state):
            self.notes.append("The tests are undefined: the fit is exact, so there are no residuals to examine.")
        else:
            self._curvature()
            dependence = durbin_watson(self.examined.residuals)  # before the test of normality sorts them
            if self.subject.kind == "ranks":
                self.notes.append("These are checks of the ranks, which need neither normality nor equal variance.")
            else:
                self.cautions["outlier"] = cautions.outlier(
                    self.examined, int(self.model.cases), self.model.rank(), self.subject.effect_of_row
                )
                if self.family.has_events:
                    self.notes.append(
                        "Breusch-Pagan and Shapiro-Wilk do not apply to a binary outcome. RESET is a score test."
                    )
                else:
                    self._variance()
                    self._normality()
            self._dependence(dependence)
        sentences = [cautions.restricted_range(name, self._values(name), limits) for name, limits in ranges.items()]
        self.cautions["restricted_range"] = " ".join(filter(None, sentences))
        self._codes()
        vif = self._collinearity()
        found = {name: sentence for name, sentence in self.cautions.items() if sentence}
        return Checks(
            n=int(self.model.cases),
            notes=tuple(self.notes),
            _description=self.specification.description,
            _library=self.subject.library,
            _tests=tuple(self.tests.items()),
            _vif=vif,
            _cautions=tuple({**known, **found}.items()),
            _subject=self.subject,
        )

    def _values(self, name: str, most: int | None = None) -> Floats:
        """A column's values in the rows used. With `most`, only that many rows are read."""
        values = values_of(self.table.column(name).view, most)
        return values[self.examined.is_used[:most]] if self.state.rows.dropped else values

    def _reference_ranges(self, given: Any) -> dict[str, tuple[float, float]]:
        if given is None:
            return {}
        names = [item.name for item in self.specification.predictor_inputs() if item.levels is None]
        if not isinstance(given, Mapping):
            if not names or (len(names) > 1 and self.is_regression):
                raise DataError(
                    f"Give `reference_range` as a dict, by the name of a numeric predictor: {listing(names)}.",
                    option="reference_range",
                )
            given = {names[-1]: given}
        ranges = {}
        for name, limits in given.items():
            if name not in names:
                raise DataError(
                    f"`{name}` is not a numeric predictor. {suggestion(name, names, 'numeric predictors')}",
                    column=name,
                    option="reference_range",
                )
            values = values_of(Table({name: limits}).numbers(name, "a reference range").view)
            if len(values) != 2 or not -math.inf < values[0] < values[1] < math.inf:
                raise DataError(f"A reference range must be (low, high), with low below high, not {limits!r}.")
            ranges[name] = float(values[0]), float(values[1])
        return ranges

    def _lone_predictors(self) -> dict[str, int]:
        """The model column of each term that is a single column, and the only use of its source."""
        terms = self.specification.formula_terms
        kept = set(self.model.kept)
        uses = Counter(term.sources for term in terms if len(term.variables) == 1)
        factors = {item.name for item in self.specification.inputs if item.levels is not None}
        return {
            term.name: columns[0]
            for term, columns in zip(terms, self.specification.design_columns(), strict=True)
            if len(term.variables) == len(columns) == uses[term.sources] == 1
            and columns[0] in kept
            and factors.isdisjoint(term.sources)
        }

    def _curvature(self) -> None:
        squared = dict(list(self._lone_predictors().items())[:MOST_SQUARES] if self.model.has_intercept else [])
        reset, squares = curvature(self.state, self.subject.rows, list(squared.values()))
        self.tests["reset"] = reset.test
        if reset.test is UNDEFINED:
            self.notes.append("RESET is undefined: there are too few rows or distinct fitted values to fit a curve.")
        advice = "Look at a scatter plot; then transform a variable, or fit a curve such as `poly(x, 2)` with `ols`."
        if self.is_regression:
            advice = "Transform the predictor, or add a curve such as `poly(x, 2)` or a missing interaction."
        least = self.family.least_curvature
        if self.subject.kind == "ranks":  # ranks bend slightly under any close monotone relation
            least = LEAST_RANK_CURVATURE * (
                1 + getattr(self.state, "explained", 0) / getattr(self.state, "residual", 1)
            )
        self.cautions["nonlinear"] = cautions.nonlinear(reset, dict(zip(squared, squares, strict=True)), least, advice)

    def _variance(self) -> None:
        finding = breusch_pagan(self.state, self.subject.rows)
        self.tests["breusch_pagan"] = finding.test
        if finding.test is UNDEFINED:
            self.notes.append("Breusch-Pagan is undefined: there are no predictors, or too few distinct residuals.")
        if self.subject.errors == "classical":
            advice = (
                'Refit with `se="HC3"`, or with weights.' if self.is_regression else "Try logarithms, or a rank method."
            )
            self.cautions["heteroscedastic"] = cautions.heteroscedastic(finding, advice)

    def _normality(self) -> None:
        residuals = self.examined.residuals
        if self.specification.weight_kind == "frequency":
            if self.model.cases > MOST_REPEATED:
                self.notes.append(
                    f"Shapiro-Wilk is not computed for frequencies that add up to over {MOST_REPEATED:,}."
                )
                return
            rows = self.subject.rows
            counts = self.model.evaluate(rows.design, rows.source, "weight", self.state.rows)[self.examined.is_used]
            residuals = residuals.repeat(counts.astype(np.intp))
        residuals.sort()
        residuals -= residuals.mean()
        if len(residuals) < 3 or residuals[-1] - residuals[0] < LEAST_RESIDUAL_RANGE:
            self.notes.append("Shapiro-Wilk is undefined: it needs at least 3 rows, with residuals that differ.")
            return
        self.tests["shapiro_wilk"] = test = shapiro_wilk(residuals)
        if len(residuals) > MOST_CALIBRATED_ROWS:
            self.notes.append(f"Beyond {MOST_CALIBRATED_ROWS:,} rows, the Shapiro-Wilk p-value is an extrapolation.")
        self.cautions["non_normal"] = cautions.non_normal(Finding(test, 1 - test.statistic), residuals)

    def _dependence(self, finding: Finding) -> None:
        if self.specification.weight_kind == "frequency":
            self.notes.append("Durbin-Watson does not apply: a table of frequencies has no order of cases.")
            return
        self.tests["durbin_watson"] = finding.test
        if finding.test is UNDEFINED:
            self.notes.append("Durbin-Watson is undefined: the fit gives one row's outcome no chance at all.")
        if self.family.has_events:
            is_event = self.examined.residuals > 0
            share = np.count_nonzero(is_event) / len(is_event)
            changes = np.count_nonzero(np.diff(is_event))
            if changes <= max(1, SORTED_SHARE * len(is_event) * share * (1 - share)):
                self.notes.append("The rows are sorted by outcome, so their order says nothing of dependence.")
                return
        if self.subject.errors not in ("cluster", "HAC"):
            options = '`se="HAC"`, or `se="cluster"` for groups' if self.family.is_least_squares else '`se="cluster"`'
            advice = f"Refit with {options}." if self.is_regression else f"Use `ols` with {options}."
            self.cautions["autocorrelation"] = cautions.autocorrelation(finding, advice)

    def _codes(self) -> None:
        if self.subject.kind == "ranks":
            return
        names = [*self._lone_predictors(), *([] if self.is_regression else [self.specification.response_name])]
        inputs = {item.name for item in self.specification.inputs}
        sentences = []
        for name in names:
            if name in inputs and len(np.unique(self._values(name, ROWS_TO_SCREEN))) <= cautions.MOST_CODES:
                advice = (
                    f"If so, write `C({name})`."
                    if self.is_regression
                    else "If so, use a rank method, or `ols` with a factor."
                )
                if cautions.are_codes(values := self._values(name)):
                    sentences.append(cautions.categorical(name, values, advice))
        self.cautions["categorical"] = " ".join(sentences[:MOST_CODE_CAUTIONS])

    def _collinearity(self) -> tuple[tuple[str, float], ...]:
        terms = self.specification.formula_terms
        columns = [list(term_columns) for term_columns in self.specification.design_columns()]
        # Powers and interactions overlap with their own variables by construction, which harms nothing. So the caution
        # leaves interactions out, and takes all the terms of one variable together.
        by_variable: dict[tuple[str, ...], list[int]] = {}
        for term, term_columns in zip(terms, columns, strict=True):
            if len(term.variables) == 1:
                by_variable.setdefault(term.sources, []).extend(term_columns)
        widths = {names: len(variable_columns) for names, variable_columns in by_variable.items()}
        absorbed_term = self.specification.absorbed_term()
        absorbed_variable = None
        if absorbed_term is not None:
            factor = terms[absorbed_term]
            widths[factor.sources] += factor.columns
            absorbed_variable = list(by_variable).index(factor.sources)

        per_df = {}
        if len(by_variable) > 1:
            factors = self._inflation(list(by_variable.values()), absorbed_variable)
            for names, vif in zip(by_variable, factors, strict=True):
                per_df[", ".join(names)] = vif ** (1 / max(1, widths[names]))
        aliased = [self.specification.terms[k] for k in np.flatnonzero(np.isnan(self.state.estimates()))]
        self.cautions["collinear"] = cautions.collinear(per_df, aliased)
        if len(terms) < 2:
            return ()
        if not self.model.has_intercept:
            self.notes.append("With no intercept, VIFs are uncentred: a large mean counts as collinearity.")
        if aliased:
            self.notes.append("VIFs are those of the model without its aliased terms.")
        return tuple(zip((term.name for term in terms), self._inflation(columns, absorbed_term), strict=True))

    def _inflation(self, terms: list[list[int]], absorbed: int | None) -> list[float]:
        """The VIF of each list of model columns. `absorbed` says which of them, if any, is the absorbed factor."""
        if absorbed is None:
            return inflation_factors(self.model, terms)
        return inflation_factors_with_levels(self.model, self._sums, terms, absorbed)

    @cached_property
    def _sums(self) -> _core.LeastSquares:
        return _core.reduce_least_squares(self.subject.rows.design, self.subject.rows.source)
