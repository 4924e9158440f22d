"""Correlation and least squares in a window that ends at each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import TICKS_PER_DAY, Floats, Numbers, values_of
from covary.display.frames import Coded, frame
from covary.display.numbers import counted, number
from covary.display.plain import plain
from covary.display.tables import Grid, Summary
from covary.errors import DataError
from covary.fitting.windows import choose_window, rolling_pair, rolling_regression, times_argument
from covary.formula.specification import Specification
from covary.inference.distributions import ratio, t_p_value, t_quantile
from covary.inference.estimates import COLUMN_NAMES, Estimate, coefficient_table, row_of, testable
from covary.inference.figures import adjusted_r_squared
from covary.lazy import lazy
from covary.models.result import Shown, Stored, coding_notes, read_only
from covary.options import check_flag, check_level, refuses_missing, suggestion
from covary.present.views import RollingView

WindowSize: TypeAlias = int | float | str | timedelta | np.timedelta64 | None
ROWS, R_SQUARED, SIGMA, ESTIMATES = range(4)  # the core's columns


@dataclass(frozen=True, eq=False)
class RollingEstimate:
    """One term of a rolling fit, with an entry per row. Tests and intervals are worked out when first asked for."""

    term: str
    estimate: Floats
    std_error: Floats
    df: Floats
    level: float

    @lazy
    def statistic(self) -> Floats:
        return read_only(ratio(self.estimate, testable(self.std_error)))

    @lazy
    def p_value(self) -> Floats:
        return read_only(t_p_value(self.statistic, self.df))

    @lazy
    def conf_low(self) -> Floats:
        return read_only(self.estimate - self._margin)

    @lazy
    def conf_high(self) -> Floats:
        return read_only(self.estimate + self._margin)

    @lazy
    def _margin(self) -> Floats:
        margin: Floats = t_quantile(self.level, self.df) * testable(self.std_error)
        return margin


@dataclass(frozen=True, eq=False, repr=False)
class RollingFit(Stored, Shown):
    """The result of `rolling_ols`. Row i of each array is the fit of the window that ends at row i.

    It is NaN where the window has too few rows, and for a term that is aliased in the window.
    """

    _specification: Specification
    _library: str
    level: float
    window: str  # in words
    min_rows: int
    _figures: Floats
    _rows: Numbers | None  # a copy of the times, which is not stored

    @property
    def formula(self) -> str:
        return self._specification.description

    @property
    def terms(self) -> list[str]:
        """The names of the columns of `coef`."""
        return list(self._specification.terms)

    @lazy
    def times(self) -> NDArray[Any] | None:
        """Where each window ends on `on`, with dates to the microsecond. None without a span, and once stored."""
        if self._rows is None:
            return None
        values = values_of(self._rows.view)
        kind = self._rows.dtype.kind
        return read_only(np.rint(values * TICKS_PER_DAY["us"]).astype(f"{kind}8[us]") if kind in "Mm" else values)

    @property
    def coef(self) -> Floats:
        """A row per row and a column per term, as in `std_error`, `statistic`, `p_value` and the limits."""
        return self._figures[:, ESTIMATES : ESTIMATES + len(self._specification.terms)]

    @property
    def std_error(self) -> Floats:
        return self._figures[:, ESTIMATES + len(self._specification.terms) :]

    @lazy
    def statistic(self) -> Floats:
        return self._by_term("statistic")

    @lazy
    def p_value(self) -> Floats:
        return self._by_term("p_value")

    @lazy
    def conf_low(self) -> Floats:
        return self._by_term("conf_low")

    @lazy
    def conf_high(self) -> Floats:
        return self._by_term("conf_high")

    @property
    def r_squared(self) -> Floats:
        """Uncentred when there is no intercept."""
        return self._figures[:, R_SQUARED]

    @lazy
    def adj_r_squared(self) -> Floats:
        df_model = self._rank - self._specification.intercept
        return read_only(adjusted_r_squared(self.r_squared, df_model, self.df_residual))

    @property
    def sigma(self) -> Floats:
        """The residual standard deviation."""
        return self._figures[:, SIGMA]

    @lazy
    def n(self) -> NDArray[np.int64]:
        """The rows of each window that have no missing value and a positive weight."""
        return read_only(self._figures[:, ROWS].astype(np.int64))

    @lazy
    def df_residual(self) -> Floats:
        return read_only(np.where(self._rank > 0, self._figures[:, ROWS] - self._rank, np.nan))

    @lazy
    def _rank(self) -> Any:
        return np.count_nonzero(~np.isnan(self.coef), axis=1)

    @lazy
    def _estimates(self) -> dict[str, RollingEstimate]:
        return {}

    def __getitem__(self, term: str) -> RollingEstimate:
        if term not in self._estimates:
            if term not in self.terms:
                raise KeyError(f"There is no term `{term}`. {suggestion(term, self.terms, 'terms')}")
            column = self.terms.index(term)
            estimate = self.coef[:, column]
            df = read_only(np.where(np.isnan(estimate), np.nan, self.df_residual))
            self._estimates[term] = RollingEstimate(term, estimate, self.std_error[:, column], df, self.level)
        return self._estimates[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self.terms)

    def _by_term(self, name: str) -> Floats:
        return read_only(np.array([getattr(self[term], name) for term in self]).T)

    def _window_figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("n", "df_residual", "r_squared", "adj_r_squared", "sigma")}

    def tidy(self) -> Any:
        """A frame with a row per window and term. `row` is the position of the window's last row."""
        rows, terms = self.coef.shape
        keys = {"row": np.repeat(np.arange(rows), terms), "term": Coded(self.terms, np.tile(np.arange(terms), rows))}
        return frame(keys | {name: self._by_term(name).flatten() for name in COLUMN_NAMES}, self._library)

    def glance(self) -> Any:
        """A frame with a row per window, of its figures."""
        figures = {name: values.copy() for name, values in self._window_figures().items()}
        return frame({"row": np.arange(len(self._figures))} | figures, self._library)

    def to_dict(self) -> dict[str, Any]:
        """The figures, and under `terms` each estimate, as lists that `json.dumps` takes."""
        terms = {term: {name: getattr(self[term], name) for name in COLUMN_NAMES} for term in self}
        options = {"window": self.window, "min_rows": self.min_rows, "level": self.level}
        return dict(plain(options | self._window_figures() | {"terms": terms}))

    def _view(self) -> RollingView:
        return RollingView(
            summary=self._summary,
            specification=self._specification,
            level=self.level,
            window=self.window,
            min_rows=self.min_rows,
            coef=self.coef,
            n=lambda: self.n,
            times=lambda: self.times,
            cautions=self._exact_notes,
            path=self.__getitem__,
            estimate=self._estimate_at,
        )

    def _estimate_at(self, window: int, position: int) -> Estimate:
        """Without the tests of every other window."""
        cell = [window], position
        table = coefficient_table(self.coef[cell], self.std_error[cell], float(self.df_residual[window]), self.level)
        return row_of(table, 0, self.terms[position])

    def _summary(self) -> Summary:
        fitted = np.flatnonzero(self._rank)
        tables = [Grid(self.terms, self._ranges(fitted[-1]))] if fitted.size else []
        return Summary(f"Rolling least squares: {self.formula}", tables, self._notes(fitted))

    def _ranges(self, last: int) -> dict[str, list[str]]:
        seen = [column[~np.isnan(column)] for column in self.coef.T]
        latest = list(zip(self.coef[last], self.std_error[last], strict=True))
        return {
            name: [number(measure(values)) if values.size else "aliased" for values in seen]
            for name, measure in (("lowest", np.min), ("median", np.median), ("highest", np.max))
        } | {
            "latest": ["aliased" if np.isnan(value) else number(value, beside=error) for value, error in latest],
            "std. error": ["" if np.isnan(value) else number(error, 3) for value, error in latest],
        }

    def _notes(self, fitted: NDArray[np.intp]) -> list[str]:
        specification = self._specification
        windows = len(self._figures)
        notes = [f"Each window holds {self.window}; {len(fitted):,} of {windows:,} were fitted."]
        if len(fitted) < windows:
            reason = "" if specification.intercept and specification.weights < 0 else ", or nothing to fit"
            notes[0] += f" The rest have fewer than {counted(self.min_rows, 'complete row')}{reason}."
        if fitted.size:
            last = fitted[-1]
            notes.append(
                f"The latest ends at row {last:,}: {counted(self.n[last], 'row')}, "
                f"R-squared {number(self.r_squared[last])}, residual SD {number(self.sigma[last])}."
            )
        for term, count in zip(self.terms, len(fitted) - np.count_nonzero(~np.isnan(self.coef), axis=0), strict=True):
            if count:
                notes.append(f"{term} is aliased in {counted(count, 'window')}.")
        if count := int(np.count_nonzero(self.df_residual == 0)):
            notes.append(f"Standard errors are undefined in {counted(count, 'window')} with no more rows than terms.")
        if count := int(np.count_nonzero(np.isnan(self.r_squared[fitted]))):
            notes.append(
                f"R-squared is undefined in {counted(count, 'window')} where {specification.response_name} is constant."
            )
        return notes + self._exact_notes() + coding_notes(specification)

    def _exact_notes(self) -> list[str]:
        count = int(np.count_nonzero(self.sigma == 0))
        note = (
            f"The fit is exact but for rounding in {counted(count, 'window')}, where there are no tests or intervals."
        )
        return [note] if count else []


def rolling_correlation(
    x: Any,
    y: Any,
    data: Any = None,
    *,
    window: WindowSize,
    on: Any = None,
    min_rows: int | None = None,
    missing: Literal["drop", "raise"] = "drop",
) -> Floats:
    """Pearson's r of two columns, or of two names in `data`, in the window that ends at each row.

    `window` is a number of rows; "expanding", for every row so far; or a span of the sorted column `on`, such as
    "30d". The value is NaN where a column is constant, or the window has fewer than `min_rows` complete rows: by
    default all of a number of rows, and otherwise 2.

    >>> rolling_correlation([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], window=3).round(2).tolist()
    [nan, nan, 0.5, 0.65, 0.65]
    """
    on = times_argument(on, data, x, y)
    rows = rolling_pair(x, y, data, on, refuses_missing(missing))
    chosen = choose_window(window, on, min_rows, 2, rows, data, x, y)
    return _core.rolling_correlation(rows.design, rows.source, chosen.rows, chosen.min_rows, chosen.clock)


def rolling_ols(
    formula: Any,
    data: Any = None,
    *,
    window: WindowSize,
    on: Any = None,
    min_rows: int | None = None,
    weights: Any = None,
    intercept: bool = True,
    level: float = 0.95,
    missing: Literal["drop", "raise"] = "drop",
) -> RollingFit:
    """Least squares, from a formula and a table or from X and y, in the window that ends at each row.

    `window`, `on` and `min_rows` are as in `rolling_correlation`, but a span or an expanding window needs by default
    as many rows as there are terms. The other options are those of `ols`.

    >>> fit = rolling_ols([1, 2, 3, 4, 5], [1, 3, 2, 5, 9], window=3)
    >>> fit.terms, fit["x0"].estimate.round(2).tolist()
    (['Intercept', 'x0'], [nan, nan, 0.5, 1.0, 3.5])
    """
    level = check_level(level)
    intercept = check_flag("intercept", intercept)
    on = times_argument(on, formula, data)
    rows = rolling_regression(formula, data, weights, on, intercept, refuses_missing(missing))
    specification = rows.specification
    if len(specification.predictors) > _core.MAX_ROLLING_PREDICTORS:
        raise DataError(
            f"The model has {len(specification.predictors):,} predictors, and the limit for a rolling fit is "
            f"{_core.MAX_ROLLING_PREDICTORS}. Use fewer, or call `ols` on the windows that you need."
        )
    chosen = choose_window(window, on, min_rows, len(specification.terms), rows, formula, data)
    figures = _core.rolling_least_squares(rows.design, rows.source, chosen.rows, chosen.min_rows, chosen.clock)
    times = None if chosen.times is None else Numbers(values_of(chosen.times.view), chosen.times.dtype)
    return RollingFit(
        specification, rows.library, level, chosen.description, chosen.min_rows, read_only(figures), times
    )
