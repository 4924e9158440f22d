"""Ordinary and weighted least squares."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.display.frames import frame
from covary.display.numbers import number, p_clause
from covary.errors import DataError
from covary.family import GAUSSIAN
from covary.fitting.empty_columns import naming_empty_columns
from covary.fitting.new_rows import prediction_rows, prediction_weights
from covary.fitting.plans import model_rows
from covary.fitting.reduction import reduce_rows
from covary.fitting.regressions import array_rows, regression_request
from covary.fitting.rows import Rows
from covary.formula.request import Request
from covary.inference.anova import WaldTests
from covary.inference.covariance import CLASSICAL, LINEAR_KINDS, CovarianceType, choose_covariance
from covary.inference.distributions import f_p_value, t_quantile
from covary.inference.estimates import Columns, Test
from covary.inference.figures import LinearSums
from covary.inference.influence import EXACT_FIT, is_exact
from covary.lazy import lazy
from covary.models.group_fitting import GroupMethod, fit_groups
from covary.models.grouped import GroupedFit
from covary.models.regression import NESTED, Regression
from covary.models.result import quickly_made
from covary.options import check_choice, check_flag, check_level, check_weight_kind, refuses_missing
from covary.present.views import LeastSquaresView
from covary.sources.plan import ONE_PASS, Needs

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_ROBUST_F_WORK = 2e10  # rows times terms squared: about half a second


@quickly_made
@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Regression):
    """The result of `ols`."""

    _state: _core.LeastSquaresFit
    _sums: _core.LeastSquares | None = None  # where a factor was absorbed that has few enough levels for indicators
    _stored_f: float | None = None  # where it needs the rows

    _figure_names = (
        *("n", "n_dropped", "df", "df_model", "df_residual", "r_squared", "adj_r_squared", "sigma", "deviance"),
        *("log_likelihood", "aic", "bic", "f_statistic", "f_p_value"),
    )

    @property
    def df(self) -> int:
        """The residual degrees of freedom, or with cluster errors the number of clusters less one."""
        return self._covariance.clusters - 1 if self._covariance.clusters else self.df_residual

    @property
    def r_squared(self) -> float:
        """Uncentred when there is no intercept."""
        return float(self._squares.r_squared())

    @property
    def adj_r_squared(self) -> float:
        return float(self._squares.adj_r_squared())

    @property
    def sigma(self) -> float:
        """The residual standard deviation."""
        return float(self._squares.sigma())

    @property
    def deviance(self) -> float:
        """The weighted residual sum of squares."""
        return float(self._squares.deviance())

    @property
    def log_likelihood(self) -> float:
        return float(self._squares.log_likelihood())

    @lazy
    def _squares(self) -> LinearSums:
        state = self._state
        sums = state.explained, state.residual, state.residual_norm(), state.log_weights
        return LinearSums(self.n, self.rank, self._specification.intercept, *sums)

    @lazy
    def f_statistic(self) -> float:
        """The Wald test, under the chosen errors, of all terms but the intercept."""
        if self._stored_f is not None:
            return self._stored_f
        if self.se != "classical":
            return WaldTests(self._dense._state.model).overall() if self._has_f else math.nan
        return float(self._squares.f_statistic())

    def _for_storage(self) -> "LinearFit":
        needs_rows = self._specification.absorbed is not None and self.se != "classical" and self._has_f
        return replace(self, _stored_f=self.f_statistic) if needs_rows else self

    @property
    def _has_f(self) -> bool:
        """Under robust errors F needs the covariance of every pair of levels, which is too slow to print for many."""
        is_quick = (
            self._rows is not None and self._rows_used * len(self._specification.terms) ** 2 <= MOST_ROBUST_F_WORK
        )
        return self._specification.absorbed is None or self.se == "classical" or (is_quick and self._sums is not None)

    @lazy
    def _expanded(self) -> "LinearFit":
        absorbed = self._specification.absorbed
        rows = self._rows
        sums = self._sums
        assert absorbed is not None
        if sums is None:
            factor = self._specification.inputs[absorbed.input]
            raise DataError(
                f"This needs a column for each of the {len(factor.levels or ()):,} levels of `{factor.name}`, and the "
                f"limit is {_core.MAX_PREDICTORS:,}. Coefficients, standard errors, predictions, residuals, "
                "`influence()`, `check()` and `anova(small, large)` have no such limit."
            )
        specification = self._specification.with_indicators()
        others = len(self._specification.predictors)
        levels = range(others + absorbed.has_baseline, others + sums.level_means.columns)
        sums = sums.with_indicators().with_predictors(
            np.array([*range(absorbed.place), *levels, *range(absorbed.place, others)])
        )
        sums.rows.checksum = 0
        design = specification.design(rows.columns if rows else [])
        state = _core.solve_least_squares(sums, design)
        if rows is None and self._covariance.kind == "classical":
            return LinearFit(specification, None, self._library, self.level, state, CLASSICAL)
        rows = replace(self._unchanged_rows(), specification=specification, design=design)
        return finish_linear(rows, self.level, self._covariance, state)

    @property
    def _dense(self) -> "LinearFit":
        return self if self._specification.absorbed is None else self._expanded

    @property
    def f_p_value(self) -> float:
        return float(f_p_value(self.f_statistic, self.df_model, self.df))

    def predict_interval(
        self,
        new: Any,
        *,
        kind: Literal["confidence", "prediction"] = "confidence",
        level: float | None = None,
        weights: Any = None,
    ) -> Any:
        """A frame of `estimate`, `std_error` (of the mean), `conf_low` and `conf_high` for each row of `new`.

        The limits are for the mean, or with `kind="prediction"` for one new case. Where weights are inverse variances,
        that takes the new rows' `weights`: a number, a column or its name, by default that of the fit.
        """
        return frame(*self._interval_columns(new, kind, level, weights))

    def _interval_columns(self, new: Any, kind: str, level: float | None, weights: Any = None) -> tuple[Columns, str]:
        check_choice("kind", kind, ("confidence", "prediction"))
        quantile = t_quantile(self._level(level), self.df)
        rows = prediction_rows(self._specification, new)
        estimate = self._evaluate(rows, "link")
        error = self._link_errors(rows)
        if kind == "prediction":
            scatter = self.sigma / np.sqrt(prediction_weights(self._specification, new, weights, len(estimate)))
            margin = quantile * np.hypot(error, scatter)
        elif weights is None:
            margin = quantile * error
        else:
            raise DataError(
                '`weights` bear only on the scatter of a new case, so they go with `kind="prediction"`.',
                option="weights",
            )
        columns = {
            "estimate": estimate,
            "std_error": error,
            "conf_low": estimate - margin,
            "conf_high": np.add(estimate, margin, out=margin),
        }
        return columns | self._prediction_notes(len(estimate)), rows.library or self._library

    def anova(self, type: Literal[1, 2] = 2) -> Any:
        """A frame with a row per term: `df`, `sum_sq`, F as `statistic`, `p_value`, and the model's `df_residual` and
        `deviance`. Type 1 tests each term after those before it; type 2 after all that do not contain it.

        With robust errors, F is the Wald test under them.
        """
        tests = WaldTests(self._dense._state.model)
        terms = tests.terms(self._specification, type)
        df = np.array([len(tested) for _, tested in terms], int)
        statistic = np.array([tests.term_statistic(*columns, type) for columns in terms])
        sum_sq = np.array([tests.sum_of_squares(tests.space(*columns)) for columns in terms])
        p_value = f_p_value(statistic, df, self.df)
        return self._anova_frame(df=df, sum_sq=sum_sq, statistic=statistic, p_value=p_value)

    def _refit(self, rows: Rows) -> "LinearFit":
        return fit_linear(rows, self.level, self._covariance)

    def _view(self) -> LeastSquaresView:
        return LeastSquaresView(
            **vars(super()._view()),
            r_squared=self.r_squared,
            adj_r_squared=self.adj_r_squared,
            sigma=self.sigma,
            is_exact=is_exact(self._state),
            f_test=lambda: Test(self.f_statistic, self.df_model, self.f_p_value),
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        centring = "" if self._specification.intercept else "uncentred; "
        notes = [
            f"R-squared {number(self.r_squared)} ({centring}adjusted {number(self.adj_r_squared)}), "
            f"residual SD {number(self.sigma)} on {self.df_residual:,} df.",
            f"F = {number(self.f_statistic)} on {self.df_model:,} and {self.df:,} df, {p_clause(self.f_p_value)}."
            if self.df_model
            else "F is undefined: there are no predictors to test.",
            f"Log likelihood {self.log_likelihood:.1f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
        ]
        if self.df_residual == 0:
            notes.append("Standard errors and tests are undefined: there are no more rows than terms.")
        elif math.isnan(self.r_squared):
            notes.append(f"R-squared and the tests are undefined: {self._specification.response_name} is constant.")
        elif is_exact(self._state):
            notes.append(EXACT_FIT)
        elif not self._has_f and self._stored_f is None:
            notes.append("F is not computed: under robust errors it needs the covariance of every pair of levels.")
        elif self.se != "classical" and self.df_model and math.isnan(self.f_statistic):
            notes.append(f"F is undefined: {NESTED if self._has_nested_terms else self._covariance.singular_reason}.")
        return f"Least squares: {self.formula}", "t", notes


def finish_linear(
    rows: Rows,
    level: float,
    covariance: CovarianceType,
    state: _core.LeastSquaresFit,
    sums: _core.LeastSquares | None = None,
) -> LinearFit:
    specification = rows.specification
    if covariance.is_robust:
        covariance = covariance.apply(state, rows)
    can_expand = specification.absorbed is not None and len(specification.terms) <= _core.MAX_PREDICTORS
    return LinearFit(specification, rows, rows.library, level, state, covariance, sums if can_expand else None, None)


def fit_linear(rows: Rows, level: float = 0.95, covariance: CovarianceType = CLASSICAL) -> LinearFit:
    if rows.specification.absorbed is None:
        return finish_linear(rows, level, covariance, _core.fit_least_squares(rows.design, rows.source))
    sums = _core.reduce_least_squares(rows.design, rows.source)
    return finish_linear(rows, level, covariance, _core.solve_and_refine(sums, rows.design, rows.source), sums)


def fit_request(
    request: Request, data: Data, refuse_missing: bool, level: float = 0.95, covariance: CovarianceType = CLASSICAL
) -> LinearFit:
    """A long stream's levels are found in the same pass as its sums."""
    request = request.with_constants(data)
    if data.load_if_short():
        return fit_linear(model_rows(request, data, refuse_missing), level, covariance)
    rows, sums = reduce_rows(request, data, refuse_missing).finish(request, data, refuse_missing)
    if data.is_repeatable:
        state = rows.run(_core.solve_and_refine, before=(sums,))
    else:
        state = _core.solve_least_squares(sums, rows.design)
    return finish_linear(rows, level, covariance, state, sums)


def _group_method(request: Request, level: float, covariance: CovarianceType) -> GroupMethod:
    return GroupMethod(
        title=f"Least squares: {request.formula.text}",
        kind="ols",
        options={"method": covariance.kind},
        from_states=None if covariance.is_robust else _core.GroupedLeastSquares.regressions,
        from_rows=lambda groups, rows: groups.regressions(rows.design, rows.source, covariance.for_groups()),
        alone=lambda request, table, _: fit_request(request, table, False, level, covariance),
    )


def _needs(covariance: CovarianceType, is_grouped: bool) -> Needs:
    return Needs(second_pass_for="robust errors", all_rows=is_grouped) if covariance.is_robust else ONE_PASS


class _Options(TypedDict, total=False):
    weights: Any
    weight_kind: Literal["precision", "frequency", "sampling"] | None
    intercept: bool
    se: Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"] | None
    cluster: Any
    lags: int | None
    level: float
    missing: Literal["drop", "raise"]


@overload
def ols(formula: Any, data: Any = None, *, by: None = None, **options: "Unpack[_Options]") -> LinearFit: ...
@overload
def ols(formula: Any, data: Any = None, *, by: Any, **options: "Unpack[_Options]") -> GroupedFit: ...
def ols(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    weight_kind: Literal["precision", "frequency", "sampling"] | None = None,
    intercept: bool = True,
    se: Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"] | None = None,
    cluster: Any = None,
    lags: int | None = None,
    by: Any = None,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> LinearFit | GroupedFit:
    """Least squares, from a formula and a table or from X and y.

    `weights`, a column or its name, are inverse variances, unless `weight_kind` says that they are frequencies or
    sampling weights. The intercept comes first among the terms.
    `se` chooses robust standard errors; `cluster`, a column or its name, and `lags` each imply theirs.
    The result is a `LinearFit`; with `by`, a key or a list of keys, it is a `GroupedFit` of one per group.

    >>> fit = ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 6, 10]})
    >>> fit.terms, round(fit["x"].estimate, 2), round(fit.r_squared, 3)
    (['Intercept', 'x'], 2.2, 0.931)
    """
    check_weight_kind(weight_kind, weights is not None)
    level = check_level(level)
    covariance = choose_covariance(se, cluster, lags, LINEAR_KINDS, weight_kind)
    intercept = check_flag("intercept", intercept)
    refuse_missing = refuses_missing(missing)
    if by is None and cluster is None:
        rows = array_rows(formula, data, weights, weight_kind, intercept, refuse_missing, GAUSSIAN)
        if rows is not None:
            return fit_linear(rows, level, covariance)
    request, found = regression_request(
        formula,
        data,
        _needs(covariance, is_grouped=by is not None),
        intercept=intercept,
        weights=weights,
        weight_kind=weight_kind,
        cluster=cluster,
        by=by,
        absorbs=by is None and covariance.kind != "HAC",
    )
    if by is not None:
        return fit_groups(request, found, _group_method(request, level, covariance), refuse_missing, level)
    with naming_empty_columns(request, found):
        return fit_request(request, found, refuse_missing, level, covariance)
