"""A straight line through two variables that both carry error."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from covary import _core
from covary._core import DataError
from covary.display.numbers import number
from covary.inference.distributions import f_p_value, ratio, t_p_value, t_quantile
from covary.inference.estimates import Columns, Test, wald_table
from covary.inputs.coding import specify
from covary.inputs.kinds import Floats, values_of
from covary.inputs.options import check_choice, check_flag, check_level, refuses_missing
from covary.inputs.problems import pair_problem, pair_request, prediction_rows
from covary.models.checks import Checks, run_checks
from covary.models.ols import fit_linear
from covary.models.result import ModelResult, lazy, require_unchanged

METHODS = ("sma",)


@dataclass(frozen=True, eq=False, repr=False)
class Line(ModelResult):
    """The result of `line`. With `log=True` the slope and intercept are those of the log10 values."""

    method: str
    log: bool
    _moments: _core.Moments
    _unexplained: float

    _figure_names = ("method", "log", "n", "n_dropped", "df", "slope", "intercept", "r_squared")

    @lazy
    def _line(self) -> _core.SmaLine:
        return _core.SmaLine(self._moments, self._specification.intercept, self._unexplained)

    @property
    def terms(self) -> list[str]:
        return ["intercept", "slope"] if self._specification.intercept else ["slope"]

    @property
    def n(self) -> int:
        return self._moments.n

    @property
    def n_dropped(self) -> int:
        return self._moments.dropped

    @property
    def df(self) -> int:
        return int(self._line.df)

    @property
    def slope(self) -> float:
        return self._line.slope

    @property
    def intercept(self) -> float:
        """0 for a line through the origin."""
        return self._line.intercept

    @property
    def r_squared(self) -> float:
        """Uncentred for a line through the origin."""
        return self._line.correlation**2

    def test(self, *, slope: float | None = None, intercept: float | None = None) -> Test:
        """Tests that the slope, or the intercept, has this value. The statistic is F on 1 and `df`."""
        value = intercept if slope is None else slope
        if (slope is None) == (intercept is None) or not isinstance(value, Real) or not math.isfinite(value):
            raise DataError("Give one finite number to test, as `slope=` or `intercept=`.")
        if slope is None:
            if not self._specification.intercept:
                raise DataError("This line was fitted through the origin, so it has no intercept to test.")
            statistic = float(ratio(self.intercept - value, self._line.intercept_error)) ** 2
        elif slope == 0:
            raise DataError(
                "A standardised major axis cannot have a slope of 0. Use `correlate` to test for a relation."
            )
        else:
            statistic = self._line.slope_statistic(slope)
        return Test(statistic, self.df, f_p_value(statistic, 1, self.df))

    def predict(self, new: Any) -> Floats:
        """The line's y at each x, from and to the original units."""
        rows, _ = prediction_rows(self._specification, new)
        heights = self._line.model().evaluate(rows.design, rows.source, "link", None)
        return np.power(10.0, heights, out=heights) if self.log else heights

    def check(self, reference_range: Any = None) -> Checks:
        """As for `ols`, on the least-squares fit of the same variables."""
        rows = self._fitted_rows()
        require_unchanged(_core.pearson(rows.design, rows.source), self._moments.summary())
        request = pair_request(self._specification, rows)
        subject = fit_linear((*specify(request), self._library))._subject()
        return run_checks(subject._replace(kind="line", effect_of_row=self._effect_of_row), reference_range)

    def _effect_of_row(self, row: int) -> str:
        columns = [values_of(view) for view in self._fitted_rows().source[0]]
        columns[0][row] = np.nan
        try:
            other = line(columns[0], columns[-1], log=self.log, intercept=self._specification.intercept)
        except DataError:
            return "without it no line can be fitted"
        return f"without it the slope is {number(other.slope)} instead of {number(self.slope)}"

    def _tabulate(self) -> Columns:
        fit, first = self._line, 2 - len(self.terms)
        estimates, errors = [fit.intercept, fit.slope], [fit.intercept_error, fit.slope_error]
        table = wald_table(np.array(estimates[first:]), np.array(errors[first:]), self.df, self.level)
        table["statistic"][-1] = statistic = ratio(fit.correlation, math.sqrt(self._unexplained / self.df))
        table["p_value"][-1] = t_p_value(statistic, self.df)
        table["conf_low"][-1], table["conf_high"][-1] = fit.slope_limits(t_quantile(self.level, self.df))
        return table

    def _describe(self) -> tuple[str, str, list[str]]:
        notes = [f"R-squared {number(self.r_squared)} on {self.df:,} df. The slope's t and p test for a correlation."]
        if not self._specification.intercept:
            notes.append("The line passes through the origin, so R-squared is uncentred.")
        if self["slope"].p_value > 1 - self.level:
            notes.append("There is no clear correlation, so the sign of the slope is uncertain despite its interval.")
        if self._unexplained < 1e-28:
            notes.append("The points lie on the line exactly, so the standard errors and tests mean nothing.")
        return f"Standardised major axis: {self._specification.description}", "t", notes


def line(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    method: Literal["sma"] = "sma",
    log: bool = False,
    intercept: bool = True,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> Line:
    """The standardised major axis of two columns, or of two names in `data`. `log` takes log10 of both.

    >>> fit = line([1, 2, 3, 4, 5], [2, 6, 4, 10, 8])
    >>> fit.slope, round(fit.test(slope=1).p_value, 3)
    (2.0, 0.119)
    """
    if str(method).lower() == "rma":
        raise DataError(
            "`rma` is ambiguous: it can mean the reduced (standardised) major axis, which is `sma` here, "
            "or the ranged major axis, `ranged_ma`."
        )
    check_choice("method", method, METHODS)
    log, intercept, level = check_flag("log", log), check_flag("intercept", intercept), check_level(level)
    specification, rows, library = pair_problem(x, y, data, "a line", refuses_missing(missing), log, intercept)
    return Line(specification, rows, library, level, method, log, *_core.fit_sma(rows.design, rows.source))
