"""The correlation of two columns: Pearson's, Spearman's or Kendall's, and partial correlation."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.data.kinds import Floats
from covary.display.numbers import counted, number
from covary.errors import DataError
from covary.fitting.pairs import CORRELATION, pair_request, pair_rows, partial_request, ranked
from covary.fitting.plans import model_rows
from covary.fitting.rows import Rows
from covary.formula.parsing import main_effects
from covary.formula.request import Request
from covary.inference.correlation import METHODS, SYMBOLS, Coefficients
from covary.inference.covariance import CLASSICAL
from covary.inference.distributions import ALTERNATIVES
from covary.inference.estimates import Columns
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.checks import Checks, run_checks
from covary.models.group_fitting import GroupMethod, fit_groups
from covary.models.grouped import GroupedFit
from covary.models.ols import LinearFit, fit_linear, fit_request
from covary.models.permutation import PermutationPlan, Permutes, require_term
from covary.models.result import ModelResult, require_unchanged
from covary.options import check_choice, check_level, listing, refuses_missing
from covary.present.views import CorrelationView
from covary.sources.plan import ALL_ROWS, ONE_PASS

if TYPE_CHECKING:
    from typing_extensions import Unpack

STRENGTHS = ("little if any", "low", "moderate", "high", "very high")
STRENGTH_STEPS = (0.3, 0.5, 0.7, 0.9)
REDUCTIONS = {"pearson": _core.pearson, "spearman": _core.spearman, "kendall": _core.kendall}


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(ModelResult, Bootstraps, Permutes):
    """The result of `correlate`. Its one term is `correlation`."""

    method: str
    alternative: str
    _state: tuple[Any, ...]  # the estimate, n and rows dropped; for ranks also the rest of a `Coefficients`
    _controls: int = 0  # degrees of freedom taken by the given columns

    _figure_names = (
        *("x", "y", "method", "alternative", "n", "n_dropped", "estimate", "statistic", "df", "p_value"),
        *("conf_low", "conf_high", "strength"),
    )

    @property
    def terms(self) -> list[str]:
        return ["correlation"]

    @property
    def x(self) -> str:
        return self._specification.formula_terms[-1].name

    @property
    def y(self) -> str:
        return self._specification.response_name

    @property
    def given(self) -> list[str]:
        return [term.name for term in self._specification.formula_terms[:-1]]

    @property
    def estimate(self) -> float:
        return float(self._state[0])

    @property
    def n(self) -> int:
        return int(self._state[1])

    @property
    def n_dropped(self) -> int:
        return int(self._state[2])

    @property
    def df(self) -> float:
        """Infinite for Kendall's tau, whose test uses the normal distribution."""
        return math.inf if self.method == "kendall" else self._coefficient.df

    @property
    def _coefficient(self) -> Coefficients:
        estimate, n = self._state[:2]
        return Coefficients(self.method, estimate, n, n - 2 - self._controls, *self._state[3:])

    @property
    def statistic(self) -> float:
        """t for Pearson and partial correlations; S for Spearman; for Kendall, z or the concordant pairs."""
        return float(self._coefficient.statistic())

    @lazy
    def p_value(self) -> float:
        return float(self._coefficient.p_value(self.alternative))

    @property
    def std_error(self) -> float:
        return float(self._table["std_error"][0])

    @property
    def conf_low(self) -> float:
        return float(self._table["conf_low"][0])

    @property
    def conf_high(self) -> float:
        return float(self._table["conf_high"][0])

    @property
    def strength(self) -> str:
        """A rule of thumb: little if any, then low from |r| = 0.3, moderate 0.5, high 0.7 and very high 0.9."""
        return STRENGTHS[bisect_right(STRENGTH_STEPS, round(abs(self.estimate), 12))]

    def check(self, reference_range: Any = None) -> Checks:
        """As for `ols`, on the regression of y on x (and any given columns); for a rank method, of their ranks."""
        rows = self._unchanged_rows()
        fit = self._regress(rows)

        def effect_of_row(row: int) -> str:
            try:
                estimate = _partial_state(fit.without([row]))[0]
            except DataError:
                return "without it there is no correlation to compute"
            return f"without it r is {number(estimate, 3)} instead of {number(self.estimate, 3)}"

        kind = "pearson" if self.method == "pearson" else "ranks"
        subject = fit._subject()._replace(kind=kind, effect_of_row=effect_of_row, table=rows.data)
        return run_checks(subject, reference_range)

    def _unchanged_rows(self) -> Rows:
        """Their request is the regression of y on any given columns and x, and their data has values, not ranks."""
        rows = self._fitted_rows()
        if rows.is_streamed:
            return rows
        if self.given:
            require_unchanged(_partial_state(self._regress(rows)), self._state[:3])
        else:
            require_unchanged(REDUCTIONS[self.method](rows.design, rows.source), self._state)
        return rows

    def _correlated(self, rows: Rows) -> Data:
        """The values, or for a rank method their ranks."""
        return rows.data if self.method == "pearson" else ranked(rows.request, rows.data)[0]

    def _regress(self, rows: Rows) -> LinearFit:
        return fit_request(rows.request, self._correlated(rows), False)

    def _resampled_rows(self) -> Rows:
        rows = self._unchanged_rows()
        return rows if self.method == "pearson" else model_rows(rows.request, self._correlated(rows))

    def _bootstrap_plan(self) -> BootstrapPlan:
        rows = self._resampled_rows()
        if self.method != "pearson":
            sampler = _core.bootstrap_ranks(rows.design, rows.source, self.method == "kendall")
        elif self.given:
            model = _core.fit_least_squares(rows.design, rows.source).model
            sampler = _core.bootstrap_regression(model, rows.design, rows.source, False)
        else:
            sampler = _core.bootstrap_moments(rows.design, rows.source)
        return BootstrapPlan(
            f"the {self._title}", self.terms, [self.estimate], [sampler], lambda outputs: outputs[:, -1:]
        )

    def _permutation_plan(self, term: str | None) -> PermutationPlan:
        require_term(term, "correlation")
        rows = self._resampled_rows()
        symbol = SYMBOLS[self.method]
        if self.given:
            model = _core.fit_least_squares(rows.design, rows.source).model
            sampler = _core.permute_regression(model, rows.design, rows.source, model.kept[-1:])
        else:
            sampler = _core.permute_pair(rows.design, rows.source, self.method == "kendall")
        return PermutationPlan(f"the {self._title}", "correlation", self.estimate, sampler, symbol)

    @property
    def _title(self) -> str:
        return _title(self.method, self.x, self.y, self.given)

    def _tabulate(self) -> Columns:
        return self._coefficient.table(self.alternative, self.level)

    def _view(self) -> CorrelationView:
        return CorrelationView(
            **vars(super()._view()),
            method=self.method,
            alternative=self.alternative,
            x=self.x,
            y=self.y,
            given=self.given,
            strength=self.strength,
            data=lambda: self._unchanged_rows().data,
            adjusted=self._adjusted_pair,
        )

    def _adjusted_pair(self) -> tuple[Floats, Floats]:
        """What the given columns leave of x and of y: the values that a partial correlation correlates."""
        data = self._correlated(self._unchanged_rows())

        def adjusted(name: str, other: str) -> Floats:
            request = Request(main_effects(name, self.given), exclusions=(other,))
            residuals = fit_linear(model_rows(request, data)).residuals
            return residuals[~np.isnan(residuals)]

        return adjusted(self.x, self.y), adjusted(self.y, self.x)

    def _describe(self) -> tuple[str, str, list[str]]:
        sides = {"less": "one-sided, for a negative correlation", "greater": "one-sided, for a positive correlation"}
        is_exact = self._coefficient.is_exact()
        if self.method == "kendall":
            statistic = "concordant pairs" if is_exact else "z"
            basis = "from the normal distribution"
        else:
            statistic = "t" if self.method == "pearson" or self._controls else "S"
            basis = f"from t on {self.df:,} df"
        if self.p_value > self._coefficient.distribution_p_value(self.alternative):
            basis = "the least that any ordering of these ranks allows"
        side = sides.get(self.alternative, "two-sided")
        notes = [f"Strength: {self.strength}. The p-value is {'exact' if is_exact else basis}, and {side}."]
        if math.isnan(self.conf_low):
            notes.append("The interval is undefined: there are too few rows.")
        return self._title, statistic, notes


def _partial_state(fit: LinearFit) -> tuple[float, int, int]:
    """The correlation of the response with the last predictor, given the others."""
    if fit.df_residual < 1:
        fewest = len(fit.terms) + 1
        raise DataError(f"There are {counted(fit.n, 'complete row')}, but this correlation needs at least {fewest}.")
    if math.isnan(estimate := fit._state.partial_correlation()):
        name = fit.terms[-1] if math.isnan(fit.coef[-1]) else fit._specification.response_name
        given = listing(term.name for term in fit._specification.formula_terms[:-1])
        raise DataError(
            f"`{name}` is constant or follows exactly from {given}, so nothing is left to correlate.", column=name
        )
    return estimate, fit.n, fit.n_dropped


def _plain(rows: Rows, level: float, method: str, alternative: str) -> Correlation:
    state = rows.run(_core.pearson) if method == "pearson" else REDUCTIONS[method](rows.design, rows.source)
    return Correlation(rows.specification, rows, rows.library, level, method, alternative, state)


def _partial(
    request: Request, data: Data, refuse_missing: bool, level: float, method: str, alternative: str
) -> Correlation:
    state: tuple[Any, ...]
    if method == "spearman":
        ranks, ties = ranked(request, data, refuse_missing)
        fit = fit_request(request, ranks, refuse_missing)
        least_p = _core.least_partial_p(ties[request.formula.variables[-1].name], ties[request.formula.response.name])
        state = *_partial_state(fit), 0.0, True, least_p  # it has no score, and its test is never exact
    else:
        fit = fit_request(request, data, refuse_missing)
        state = _partial_state(fit)
    rows = replace(fit._fitted_rows(), origin=data)
    return Correlation(rows.specification, rows, rows.library, level, method, alternative, state, fit.rank - 2)


def _group_method(request: Request, data: Data, level: float, method: str, alternative: str) -> GroupMethod:
    *given, x = (variable.name for variable in request.formula.variables)
    is_ranked = method != "pearson"
    for name in given if is_ranked else ():
        data.numbers(name, "a rank correlation")

    def from_rows(groups: _core.GroupedRows, rows: Rows) -> Any:
        if not given:
            return groups.correlations(rows.design, rows.source, method)
        if is_ranked:
            return groups.rank_regressions(rows.design, rows.source)
        return groups.regressions(rows.design, rows.source, CLASSICAL.for_groups())

    def alone(request: Request, table: Data, _: Any) -> Correlation:
        if given:
            return _partial(request, table, False, level, method, alternative)
        return _plain(model_rows(request, table), level, method, alternative)

    from_states = _core.GroupedLeastSquares.regressions if given else _core.GroupedLeastSquares.correlations
    return GroupMethod(
        title=_title(method, x, request.formula.response.name, given),
        kind="partial correlation" if given else "correlation",
        options={"method": method, "alternative": alternative},
        from_states=None if is_ranked else from_states,
        from_rows=from_rows,
        alone=alone,
        terms=("correlation",),
    )


def _title(method: str, x: str, y: str, given: list[str]) -> str:
    return f"{method.title()} correlation of {x} and {y}" + (f", given {', '.join(given)}" if given else "")


class _Options(TypedDict, total=False):
    method: Literal["pearson", "spearman", "kendall"]
    given: Any
    alternative: Literal["two-sided", "less", "greater"]
    level: float
    missing: Literal["drop", "raise"]


@overload
def correlate(x: Any, y: Any, data: Any = None, *, by: None = None, **options: "Unpack[_Options]") -> Correlation: ...
@overload
def correlate(x: Any, y: Any, data: Any = None, *, by: Any, **options: "Unpack[_Options]") -> GroupedFit: ...
def correlate(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    given: Any = None,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    by: Any = None,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> Correlation | GroupedFit:
    """The correlation of two columns, or of two names in `data`, with its test and interval.

    With `given`, a list of names or columns, it is the partial correlation: what is left once those are allowed for.
    The result is a `Correlation`; with `by`, a key or a list of keys, it is a `GroupedFit` of one per group.

    >>> r = correlate([1, 2, 3, 4, 5], [1, 3, 2, 5, 4])
    >>> round(r.estimate, 2), round(r.p_value, 3), r.strength
    (0.8, 0.104, 'high')
    """
    check_choice("method", method, METHODS)
    check_choice("alternative", alternative, ALTERNATIVES)
    level = check_level(level)
    refuse_missing = refuses_missing(missing)
    needs = ONE_PASS if method == "pearson" else ALL_ROWS
    if given is None or (isinstance(given, list | tuple) and not given):
        if by is None:
            return _plain(pair_rows(CORRELATION, x, y, data, refuse_missing, needs), level, method, alternative)
        request, found = pair_request(CORRELATION, x, y, data, needs, by=by)
    else:
        if method == "kendall":
            raise DataError(
                'A partial Kendall correlation has no accepted test. Use `method="spearman"` with `given`.',
                option="method",
            )
        request, found = partial_request(x, y, given, data, by, needs)
        if by is None:
            return _partial(request, found, refuse_missing, level, method, alternative)
    return fit_groups(request, found, _group_method(request, found, level, method, alternative), refuse_missing, level)
