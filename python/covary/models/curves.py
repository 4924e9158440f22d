"""Power laws and exponentials, fitted by least squares on logarithms."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from covary.data.kinds import Floats
from covary.display.frames import frame
from covary.display.numbers import number
from covary.errors import DataError
from covary.fitting.pairs import Pair, pair_request
from covary.inference.distributions import exp
from covary.inference.estimates import Columns
from covary.inference.influence import EXACT_FIT, is_exact
from covary.lazy import lazy
from covary.models.bootstrap import BootstrapPlan, Bootstraps
from covary.models.checks import Checks, run_checks
from covary.models.ols import LinearFit, fit_request
from covary.models.result import ModelResult, read_only
from covary.options import check_level, check_number, refuses_missing
from covary.present.views import CurveView


@dataclass(frozen=True, eq=False, repr=False)
class Curve(ModelResult, Bootstraps):
    """The result of `power_law` or `exponential`. Its terms are `a` and `b`. Predictions are medians: they are
    taken back from logarithms with no correction for bias."""

    form: str
    base: float
    log_fit: LinearFit  # of natural logarithms

    _figure_names = ("form", "n", "n_dropped", "df", "a", "b", "r_squared")

    @property
    def terms(self) -> list[str]:
        return ["a", "b"]

    @property
    def n(self) -> int:
        return self.log_fit.n

    @property
    def n_dropped(self) -> int:
        return self.log_fit.n_dropped

    @property
    def df(self) -> int:
        return self.log_fit.df

    @property
    def a(self) -> float:
        return float(exp(self.log_fit.coef[0]))

    @property
    def b(self) -> float:
        return float(self.log_fit.coef[1]) / math.log(self.base)

    @property
    def r_squared(self) -> float:
        """On the log scale."""
        return self.log_fit.r_squared

    @lazy
    def fitted(self) -> Floats:
        """A value per input row, in the original units; NaN where the row was dropped."""
        return read_only(exp(self.log_fit.fitted))

    @lazy
    def residuals(self) -> Floats:
        """y less `fitted`. Those of the logarithms are `log_fit.residuals`."""
        return read_only(self.fitted * np.expm1(self.log_fit.residuals))

    def predict(self, new: Any) -> Floats:
        """The curve's y at each x, in the original units."""
        return np.asarray(exp(self.log_fit.predict(new)))

    def predict_interval(
        self, new: Any, *, kind: Literal["confidence", "prediction"] = "confidence", level: float | None = None
    ) -> Any:
        """As for `ols`, in the original units."""
        logs, library = self.log_fit._interval_columns(new, kind, level)
        columns = {name: exp(values) for name, values in logs.items() if name != "std_error"}
        return frame(logs | columns | {"std_error": columns["estimate"] * logs["std_error"]}, library)

    def check(self, reference_range: Any = None) -> Checks:
        """As for `ols`, on the logarithms."""
        return run_checks(self.log_fit._subject()._replace(kind="line"), reference_range)

    def _bootstrap_plan(self) -> BootstrapPlan:
        def combine(lines: Floats) -> Floats:
            return np.column_stack([exp(lines[:, 0]), lines[:, 1] / math.log(self.base)])

        return self.log_fit._bootstrap_plan()._replace(terms=self.terms, estimates=[self.a, self.b], combine=combine)

    def _tabulate(self) -> Columns:
        table = {name: column.copy() for name, column in self.log_fit._table.items()}
        per_base = 1 / math.log(self.base)
        for name in ("estimate", "conf_low", "conf_high"):
            table[name][:] = exp(table[name][0]), table[name][1] * per_base
        table["std_error"][:] = self.a * float(table["std_error"][0]), abs(per_base) * table["std_error"][1]
        if per_base < 0:
            table["conf_low"][1], table["conf_high"][1] = table["conf_high"][1], table["conf_low"][1]
            table["statistic"][1] *= -1
        return table

    @property
    def _equation(self) -> str:
        x = self._specification.inputs[0].name
        y = self._specification.inputs[-1].name
        if self.form == "power":
            return f"{y} = a {x}^b"
        return f"{y} = a exp(b {x})" if self.base == math.e else f"{y} = a {self.base:g}^(b {x})"

    def _view(self) -> CurveView:
        return CurveView(
            **vars(super()._view()),
            form=self.form,
            base=self.base,
            equation=self._equation,
            r_squared=self.r_squared,
            is_exact=is_exact(self.log_fit._state),
            log_formula=self.log_fit.formula,
            log_intercept=self.log_fit["Intercept"],
            model=self,
            data=lambda: self.log_fit._unchanged_rows().data,
        )

    def _describe(self) -> tuple[str, str, list[str]]:
        x = self._specification.inputs[0].name
        notes = [
            f"Fitted on logarithms, where R-squared is {number(self.r_squared)} on {self.df:,} df. "
            "The tests are of a = 1 and b = 0."
        ]
        if is_exact(self.log_fit._state):
            notes.append(EXACT_FIT)
        if not 0 < self.a < math.inf:
            notes.append(
                f"a, the value where {x} is {int(self.form == 'power')}, is too far from the data "
                "to hold in a number. Predictions are sound."
            )
        return f"{'Power law' if self.form == 'power' else 'Exponential'}: {self._equation}", "t", notes


def _fit_curve(form: str, x: Any, y: Any, data: Any, base: float, level: float, missing: str) -> Curve:
    level = check_level(level)
    pair = Pair("a curve", x_function="log" if form == "power" else None, y_function="log")
    request, found = pair_request(pair, x, y, data)
    x = request.formula.variables[0].column
    y = request.formula.response.column
    fit = fit_request(request, found, refuses_missing(missing), level)
    if fit.n < 3:
        raise DataError(f"`{x}` and `{y}` have {fit.n} complete rows, but a curve needs at least 3.")
    if fit.rank < 2 or math.isnan(fit.r_squared):
        raise DataError(
            f"`{x if fit.rank < 2 else y}` is constant in the rows used, so there is no curve to fit.",
            column=x if fit.rank < 2 else y,
        )
    return Curve(fit._specification, fit._rows, fit._library, level, form, base, fit)


def power_law(
    x: Any, y: Any, data: Any = None, *, level: float = 0.95, missing: Literal["drop", "raise"] = "drop"
) -> Curve:
    """y = a x^b, for positive x and y.

    >>> round(power_law([1, 2, 4, 8], [3.1, 11.9, 48.5, 190])["b"].estimate, 2)
    1.98
    """
    return _fit_curve("power", x, y, data, math.e, level, missing)


def exponential(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    base: float = math.e,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> Curve:
    """y = a base^(b x), for positive y."""
    if (base := check_number("base", base, positive=True)) == 1:
        raise DataError("`base` cannot be 1, whose powers are all 1.", option="base")
    return _fit_curve("exponential", x, y, data, base, level, missing)
