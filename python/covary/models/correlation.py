"""The correlation of two columns: Pearson's, Spearman's or Kendall's, and partial correlation."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from covary import _core
from covary.display.numbers import counted, number
from covary.errors import DataError
from covary.fitting.pairs import (
    grouped_pair_request,
    pair_problem,
    pair_request,
    partial_request,
    ranks_and_ties,
    with_ranks,
)
from covary.fitting.plans import specify
from covary.fitting.regressions import Problem
from covary.formula.coding import Request
from covary.formula.specification import Rows
from covary.inference.correlation import METHODS, SYMBOLS, Coefficients
from covary.inference.distributions import ALTERNATIVES
from covary.inference.estimates import Columns
from covary.inference.robust import CLASSICAL
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.checks import Checks, run_checks
from covary.models.group_fitting import Fitted, GroupPlan, fit_groups
from covary.models.grouped import GroupedFit
from covary.models.ols import LinearFit, fit_request
from covary.models.permutation import PermutationPlan, Permutes, require_term
from covary.models.result import ModelResult, require_unchanged
from covary.options import check_choice, check_level, listing, refuses_missing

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
        return self._specification.groups[-1].name

    @property
    def y(self) -> str:
        return self._specification.response_name

    @property
    def given(self) -> list[str]:
        return [group.name for group in self._specification.groups[:-1]]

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
        request, is_ranked = self._unchanged_request(), self.method != "pearson"
        fit = _regress(request, is_ranked, self._library)

        def effect_of_row(row: int) -> str:
            try:
                estimate = _partial_state(fit.without([row]))[0]
            except DataError:
                return "without it there is no correlation to compute"
            return f"without it r is {number(estimate, 3)} instead of {number(self.estimate, 3)}"

        kind = "ranks" if is_ranked else "pearson"
        subject = fit._subject()._replace(kind=kind, effect_of_row=effect_of_row, table=request.table)
        return run_checks(subject, reference_range)

    def _unchanged_request(self) -> Request:
        """The regression of y on x and any given columns."""
        rows = self._fitted_rows()
        is_partial, is_ranked = isinstance(rows.request, Request), self.method != "pearson"
        if is_partial and not rows.request.table.stream:  # a stream checks its own rows
            require_unchanged(_partial_state(_regress(rows.request, is_ranked, "")), self._state[:3])
        elif not is_partial and not rows.stream:
            require_unchanged(REDUCTIONS[self.method](rows.design, rows.source), self._state)
        request: Request = rows.request if is_partial else pair_request(self._specification, rows)
        return request

    def _resampled_rows(self) -> Rows:
        """The rows, or for a rank method their ranks."""
        request = self._unchanged_request()
        return self._fitted_rows() if self.method == "pearson" else specify(with_ranks(request))[1]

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
        rows, symbol = self._resampled_rows(), SYMBOLS[self.method]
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

    def _describe(self) -> tuple[str, str, list[str]]:
        sides = {"less": "one-sided, for a negative correlation", "greater": "one-sided, for a positive correlation"}
        is_exact = self._coefficient.is_exact()
        if self.method == "kendall":
            statistic, basis = "concordant pairs" if is_exact else "z", "from the normal distribution"
        else:
            statistic, basis = "t" if self.method == "pearson" or self._controls else "S", f"from t on {self.df:,} df"
        if self.p_value > self._coefficient.distribution_p_value(self.alternative):
            basis = "the least that any ordering of these ranks allows"
        side = sides.get(self.alternative, "two-sided")
        notes = [f"Strength: {self.strength}. The p-value is {'exact' if is_exact else basis}, and {side}."]
        if math.isnan(self.conf_low):
            notes.append("The interval is undefined: there are too few rows.")
        return self._title, statistic, notes


def _regress(request: Request, is_ranked: bool, library: str) -> LinearFit:
    request = with_ranks(request) if is_ranked else request
    request.table.library = request.table.library or library
    return fit_request(request, False)


def _partial_state(fit: LinearFit) -> tuple[float, int, int]:
    """The correlation of the response with the last predictor, given the others."""
    if fit.df_residual < 1:
        fewest = len(fit.terms) + 1
        raise DataError(f"There are {counted(fit.n, 'complete row')}, but this correlation needs at least {fewest}.")
    if math.isnan(estimate := fit._state.partial_correlation()):
        name = fit.terms[-1] if math.isnan(fit.coef[-1]) else fit._specification.response_name
        given = listing(group.name for group in fit._specification.groups[:-1])
        raise DataError(f"`{name}` is constant or follows exactly from {given}, so nothing is left to correlate.")
    return estimate, fit.n, fit.n_dropped


def _plain(problem: Problem, level: float, method: str, alternative: str) -> Correlation:
    rows = problem[1]
    state = rows.run(_core.pearson) if method == "pearson" else REDUCTIONS[method](rows.design, rows.source)
    return Correlation(*problem, level, method, alternative, state)


def _partial(request: Request, refuse_missing: bool, level: float, method: str, alternative: str) -> Correlation:
    state: tuple[Any, ...]
    if method == "spearman":
        ranked, ties = ranks_and_ties(request, refuse_missing)
        fit = fit_request(ranked, refuse_missing)
        least_p = _core.least_partial_p(ties[request.formula.variables[-1].name], ties[request.formula.response.name])
        state = *_partial_state(fit), 0.0, True, least_p  # it has no score, and its test is never exact
    else:
        fit = fit_request(request, refuse_missing)
        state = _partial_state(fit)
    rows = fit._fitted_rows()
    rows.request = request  # the data's own values, not their ranks
    return Correlation(fit._specification, rows, request.table.library, level, method, alternative, state, fit.rank - 2)


def _group_plan(request: Request, level: float, method: str, alternative: str) -> GroupPlan:
    *given, x = (variable.name for variable in request.formula.variables)
    y, is_ranked, states = request.formula.response.name, method != "pearson", _core.GroupedLeastSquares
    for name in given if is_ranked else ():
        request.table.numbers(name, "a rank correlation")

    def from_rows(groups: _core.GroupedRows, design: _core.Design, source: Any, own: Any) -> Fitted:
        if not given:
            return groups.correlations(design, source, method)
        return (
            groups.rank_regressions(design, source)
            if is_ranked
            else groups.regressions(design, source, CLASSICAL.for_groups())
        )

    def alone(own: Request, _: Any) -> Correlation:
        if given:
            return _partial(own, False, level, method, alternative)
        specification, rows = specify(own)
        return _plain((specification, replace(rows, request=None), own.table.library), level, method, alternative)

    return GroupPlan(
        _title(method, x, y, given),
        "partial correlation" if given else "correlation",
        {"method": method, "alternative": alternative},
        None if is_ranked else states.regressions if given else states.correlations,
        from_rows,
        alone,
        ("correlation",),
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
    level, refuse_missing = check_level(level), refuses_missing(missing)
    is_partial = not (given is None or (isinstance(given, list | tuple) and not given))
    if not is_partial and by is None:
        problem = pair_problem(x, y, data, "a correlation", refuse_missing, one_pass=True)
        return _plain(problem, level, method, alternative)
    if is_partial and method == "kendall":
        raise DataError('A partial Kendall correlation has no accepted test. Use `method="spearman"` with `given`.')
    request = (
        partial_request(x, y, given, data, by) if is_partial else grouped_pair_request(x, y, data, by, "a correlation")
    )
    if by is None:
        return _partial(request, refuse_missing, level, method, alternative)
    return fit_groups(request, _group_plan(request, level, method, alternative), refuse_missing, level)
