"""A straight line through two variables that may both carry error."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from covary import _core
from covary.data.kinds import Floats, values_of
from covary.display.numbers import number, p_clause
from covary.errors import DataError
from covary.fitting.new_rows import NewRows, prediction_rows
from covary.fitting.pairs import line_pair, pair_request, pair_rows
from covary.fitting.plans import model_rows
from covary.fitting.rows import Rows
from covary.formula.request import Request
from covary.inference.distributions import f_p_value, ratio, t_quantile
from covary.inference.estimates import Columns, Test
from covary.inference.lines import JACKKNIFE_METHODS, NAMES, RANK_METHODS, LineInference
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.checks import Checks, run_checks
from covary.models.group_fitting import GroupMethod, fit_groups
from covary.models.grouped import GroupedFit
from covary.models.ols import fit_linear
from covary.models.permutation import PermutationPlan, Permutes, require_term
from covary.models.result import ModelResult, read_only, require_unchanged
from covary.options import check_choice, check_flag, check_level, check_number, refuses_missing
from covary.present.views import LineView
from covary.sources.plan import ALL_ROWS, ONE_PASS, Needs

if TYPE_CHECKING:
    from typing_extensions import Unpack

Method = Literal["sma", "ma", "ranged_ma", "ols", "deming", "weighted_deming", "passing_bablok", "theil_sen"]


class LineOptions(NamedTuple):
    method: str
    robust: bool = False
    error_ratio: float = 1.0
    ranging: str = "interval"

    def fit(self, rows: Rows, level: float) -> _core.LineFit:
        return rows.run(_core.fit_line, *self.for_core(level))

    def needs(self, is_grouped: bool) -> Needs:
        if self.method == "deming":
            return Needs(second_pass_for="the jackknife of a Deming line", all_rows=is_grouped)
        return ALL_ROWS if self.holds_rows else ONE_PASS

    def for_core(self, level: float) -> tuple[str, bool, float, bool, float]:
        quantile = t_quantile(level, math.inf) if self.method in RANK_METHODS else 0.0
        return self.method, self.robust, self.error_ratio, self.ranging == "relative", quantile

    @property
    def title(self) -> str:
        return f"{NAMES[self.method]}, robust" if self.robust else NAMES[self.method]

    @property
    def holds_rows(self) -> bool:
        """Whether the line needs more than sums."""
        return self.robust or self.method not in ("sma", "ma", "ols", "deming")


@dataclass(frozen=True, eq=False, repr=False)
class Line(ModelResult, Bootstraps, Permutes):
    """The result of `line`. With `log=True` the slope and intercept are those of the log10 values."""

    _options: LineOptions
    _state: _core.LineFit

    _figure_names = ("method", "robust", "log", "n", "n_dropped", "df", "slope", "intercept", "r_squared")

    @property
    def _inference(self) -> LineInference:
        return LineInference(self._state, self.method, self._specification.intercept)

    @property
    def method(self) -> str:
        return self._options.method

    @property
    def robust(self) -> bool:
        return self._options.robust

    @property
    def log(self) -> bool:
        return self._specification.is_logged

    @property
    def terms(self) -> list[str]:
        return ["intercept", "slope"] if self._specification.intercept else ["slope"]

    @property
    def n(self) -> int:
        return self._state.moments.n

    @property
    def n_dropped(self) -> int:
        return self._state.moments.dropped

    @property
    def df(self) -> int:
        return self._inference.df

    @property
    def slope(self) -> float:
        return self._state.slope

    @property
    def intercept(self) -> float:
        """0 for a line through the origin."""
        return self._state.intercept

    @property
    def r_squared(self) -> float:
        """Robust or weighted where the line is, and uncentred for a line through the origin."""
        return self._state.correlation**2

    @property
    def cusum(self) -> Test:
        """Passing and Bablok's test of linearity; a small p-value means that the points curve."""
        from scipy.special import kolmogorov

        if self.method != "passing_bablok":
            raise AttributeError('The cusum test belongs to `method="passing_bablok"`. For other lines, use `check()`.')
        return Test(self._state.cusum, math.nan, float(kolmogorov(self._state.cusum)))

    @property
    def cautions(self) -> dict[str, str]:
        """What the fit itself shows to be doubtful; `check()` looks further."""
        slope = self["slope"]
        cautions = {}
        if self.method in ("sma", "passing_bablok") and slope.p_value > 1 - self.level:
            cautions["uncorrelated"] = (
                f"There is no clear correlation ({p_clause(slope.p_value)}). This slope is far from 0 even for "
                "uncorrelated variables, so neither it nor its interval is evidence of a relation, and its sign is "
                "uncertain."
            )
        if math.isinf(slope.conf_high - slope.conf_low):
            cautions["unbounded"] = (
                "The interval of the slope is unbounded: the rows are too few, or too weakly related, to rule out a "
                "vertical line. Add data over a wider range."
            )
        if self.method == "passing_bablok" and math.isnan(self._state.intercept_score):
            cautions["outdated"] = (
                "This line was stored by covary 0.1.0, whose interval for the intercept is too narrow where x is not "
                "all positive. Fit it again."
            )
        # The first test is of the size of the gap between the two sides, since rounding alone makes a small one.
        is_gap_large = self._state.cusum > 0.15 * math.sqrt(self.n / 4) and not self._inference.is_exact
        if is_gap_large and self.cusum.p_value < 1 - self.level:
            cautions["nonlinear"] = (
                f"The points curve about the line (cusum test, {p_clause(self.cusum.p_value)}), so it may misdescribe "
                "them. Plot them, and fit a narrower range or logarithms."
            )
        return cautions

    def test(self, *, slope: float | None = None, intercept: float | None = None) -> Test:
        """Tests that the slope, or the intercept, has this value, in agreement with its interval.

        The statistic is F on 1 and `df`; for tests by ranks it is a normal score, and `df` is infinite.
        """
        if (slope is None) == (intercept is None):
            raise DataError("Give one number to test, as `slope=` or `intercept=`.")
        value = check_number("intercept", intercept) if slope is None else check_number("slope", slope)
        if slope is None and not self._specification.intercept:
            raise DataError("This line was fitted through the origin, so it has no intercept to test.")
        if slope == 0 and self.method == "sma":
            raise DataError(
                "A standardised major axis cannot have a slope of 0. Use `correlate` to test for a relation."
            )
        is_by_ranks = self.method == "passing_bablok" or (self.method == "theil_sen" and slope is not None)
        if self._inference.is_exactly(slope=slope, intercept=intercept):
            return Test(0.0, math.inf if is_by_ranks else self.df, 1.0)
        if is_by_ranks:
            rows = self._unchanged_rows()
            score = _core.rank_line_score(rows.design, rows.source, self.method, value, slope is None)
            if math.isnan(score):  # the intercept's limits are a multiple of its standard error
                score = (
                    0.0
                    if value == self.intercept
                    else float(ratio(self.intercept - value, self["intercept"].std_error))
                )
            return Test(score, math.inf, self._inference.rank_p_value(score, slope == 0))
        statistic = (
            self._inference.intercept_statistic(value) if slope is None else self._inference.slope_statistic(value)
        )
        return Test(statistic, self.df, f_p_value(statistic, 1, self.df))

    def predict(self, new: Any) -> Floats:
        """The line's y at each x, from and to the original units."""
        return self._heights(prediction_rows(self._specification, new))

    @lazy
    def fitted(self) -> Floats:
        """A value per input row, in the original units; NaN where the row was dropped."""
        return read_only(self._heights(self._unchanged_rows()))

    @lazy
    def residuals(self) -> Floats:
        """y less `fitted`. With `log=True`, log10(y / fitted) gives those of the logarithms."""
        rows = self._unchanged_rows()
        if self.log:
            return read_only(values_of(rows.source[0][-1]) - self.fitted)
        return read_only(self._state.model.evaluate(rows.design, rows.source, "residual", None))

    def check(self, reference_range: Any = None) -> Checks:
        """As for `ols`, on the least-squares fit of the same variables; with this line's own `cautions`."""
        subject = fit_linear(self._unchanged_rows())._subject()
        return run_checks(
            subject._replace(kind="line", effect_of_row=self._effect_of_row), reference_range, self.cautions
        )

    def _bootstrap_plan(self) -> BootstrapPlan:
        rows = self._unchanged_rows()
        (method, robust, error_ratio, ranging) = self._options
        sampler = _core.bootstrap_line(rows.design, rows.source, method, robust, error_ratio, ranging == "relative")
        first = 2 - len(self.terms)
        title = f"the {method} line {self._specification.description}"
        return BootstrapPlan(
            title,
            self.terms,
            [self.intercept, self.slope][first:],
            [sampler],
            lambda lines: lines[:, first:],
            is_exact=self._inference.is_exact,
        )

    def _permutation_plan(self, term: str | None) -> PermutationPlan:
        require_term(term, "slope")
        rows = self._unchanged_rows()
        by_ranks = self.method in RANK_METHODS or self.robust
        sampler = _core.permute_pair(rows.design, rows.source, by_ranks)
        title = f"the {self.method} line {self._specification.description}"
        return PermutationPlan(
            title, "slope", self.slope, sampler, "tau" if by_ranks else "r", note="A line is tested by its correlation."
        )

    def _heights(self, rows: Rows | NewRows) -> Floats:
        heights = self._state.model.evaluate(rows.design, rows.source, "link", None)
        return np.power(10.0, heights, out=heights) if self.log else heights

    def _unchanged_rows(self) -> Rows:
        rows = self._fitted_rows()
        if rows.is_streamed:
            return rows
        now = _core.moments(rows.design, rows.source)
        then = self._state.moments
        require_unchanged(
            *(
                (m.summary(), m.x_axis.value_of(m.x_mean), m.y_axis.value_of(m.y_mean), m.sxx / m.syy)
                for m in (now, then)
            )
        )
        return rows

    def _effect_of_row(self, row: int) -> str:
        fitted = self._fitted_rows()
        table = fitted.data.in_memory(fitted.request.columns())
        views = [table.column(item.name).view for item in self._specification.inputs]
        others = np.delete(np.arange(len(views[0])), row)
        rows = Rows(
            fitted.request, fitted.specification, fitted.design, [[_core.take_rows(view, others) for view in views]]
        )
        try:
            slope = self._options.fit(rows, self.level).slope
        except DataError:
            return "without it no line can be fitted"
        return f"without it the slope is {number(slope)} instead of {number(self.slope)}"

    def _tabulate(self) -> Columns:
        table: Columns = self._inference.table(self.level)
        return table

    def _view(self) -> LineView:
        return LineView(
            **vars(super()._view()),
            method=self.method,
            robust=self.robust,
            log=self.log,
            error_ratio=self._options.error_ratio,
            slope=self.slope,
            intercept=self.intercept,
            df=self.df,
            r_squared=self.r_squared,
            is_exact=self._inference.is_exact,
            cautions=list(self.cautions.values()),
            height_error=self._inference.height_error,
            data=lambda: self._unchanged_rows().data,
            least_squares=lambda: fit_line(self._fitted_rows(), self.level, LineOptions("ols"))._view(),
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        notes = [f"R-squared {number(self.r_squared)} on {self.df:,} df."]
        if self.method in JACKKNIFE_METHODS:
            notes.append(
                f"Error variance of x over that of y: {self._options.error_ratio:g}. Standard errors are by the "
                "jackknife."
            )
            if math.isnan(self._state.slope_error):
                notes[-1] += " That needs the rows, so from an accumulator they are undefined."
        elif self.method != "ols":
            notes[0] += (
                " The slope's test is of "
                f"{'the rank correlation' if self.method in RANK_METHODS else 'the correlation'}."
            )
        if self.method == "passing_bablok":
            notes.append(f"Cusum test of linearity: {p_clause(self.cusum.p_value)}.")
        if not self._specification.intercept:
            notes.append("The line passes through the origin, so R-squared is uncentred.")
        if self._inference.is_exact:
            notes.append("The points lie on the line exactly, so the standard errors and tests mean nothing.")
        title = f"{self._options.title}: {self._specification.description}"
        return title, "statistic" if self.method in RANK_METHODS else "t", notes + list(self.cautions.values())


def line_options(method: str, robust: bool = False, error_ratio: float = 1, ranging: str = "interval") -> LineOptions:
    if str(method).lower() == "rma":
        raise DataError(
            "`rma` is ambiguous: it can mean the reduced (standardised) major axis, which is `sma` here, "
            "or the ranged major axis, `ranged_ma`.",
            option="method",
        )
    check_choice("method", method, NAMES)
    check_choice("ranging", ranging, ("interval", "relative"))
    error_ratio = check_number("error_ratio", error_ratio, positive=True)
    if error_ratio != 1 and method not in JACKKNIFE_METHODS:
        raise DataError(
            f"`error_ratio` applies to `deming` and `weighted_deming`, not to `{method}`.", option="error_ratio"
        )
    if ranging != "interval" and method != "ranged_ma":
        raise DataError(f"`ranging` applies to `ranged_ma`, not to `{method}`.", option="ranging")
    return LineOptions(method, check_flag("robust", robust), error_ratio, ranging)


def fit_line(rows: Rows, level: float, options: LineOptions) -> Line:
    return Line(rows.specification, rows, rows.library, level, options, options.fit(rows, level))


def _group_method(request: Request, level: float, options: LineOptions) -> GroupMethod:
    for_core = options.for_core(level)
    needs_rows = options.needs(is_grouped=True).all_rows
    return GroupMethod(
        title=f"{options.title}: {request.formula.text}",
        kind="line",
        options={"method": options.method},
        from_states=None if needs_rows else lambda states, design: states.lines(design, for_core),
        from_rows=lambda groups, rows: groups.lines(rows.design, rows.source, for_core),
        alone=lambda request, table, _: fit_line(model_rows(request, table), level, options),
        terms=("intercept", "slope") if request.formula.intercept else ("slope",),
    )


class _Options(TypedDict, total=False):
    method: Method
    log: bool
    intercept: bool
    robust: bool
    error_ratio: float
    ranging: Literal["interval", "relative"]
    level: float
    missing: Literal["drop", "raise"]


@overload
def line(x: Any, y: Any, data: Any = None, *, by: None = None, **options: "Unpack[_Options]") -> Line: ...
@overload
def line(x: Any, y: Any, data: Any = None, *, by: Any, **options: "Unpack[_Options]") -> GroupedFit: ...
def line(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    method: Method = "sma",
    log: bool = False,
    intercept: bool = True,
    robust: bool = False,
    error_ratio: float = 1,
    ranging: Literal["interval", "relative"] = "interval",
    by: Any = None,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> Line | GroupedFit:
    """A line through two columns, or two names in `data`: by default the standardised major axis.

    `log` takes log10 of both. `robust` gives SMA and MA Huber's weights. `error_ratio`, for Deming regression, is the
    error variance of x over that of y. `ranging` divides the variables of a ranged MA by their range or maximum.
    The result is a `Line`; with `by`, a key or a list of keys, it is a `GroupedFit` of one per group.

    >>> fit = line([1, 2, 3, 4, 5], [2, 6, 4, 10, 8])
    >>> fit.slope, round(fit.test(slope=1).p_value, 3)
    (2.0, 0.119)
    """
    options = line_options(method, robust, error_ratio, ranging)
    pair = line_pair(check_flag("log", log), check_flag("intercept", intercept))
    level = check_level(level)
    refuse_missing = refuses_missing(missing)
    needs = options.needs(is_grouped=by is not None)
    if by is None:
        return fit_line(pair_rows(pair, x, y, data, refuse_missing, needs), level, options)
    request, found = pair_request(pair, x, y, data, needs, by=by)
    return fit_groups(request, found, _group_method(request, level, options), refuse_missing, level)
