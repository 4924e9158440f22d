"""What sentences, plots and the page may know of a result.

Each kind of result builds one kind of view, and reports and plots are chosen by the view's type. A field is a function
where it needs the rows or is slow, so that only those who use it pay for it. Such a function raises `DataError` if the
rows are gone or have changed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from covary.data.base import Data
from covary.data.kinds import Floats
from covary.display.tables import Summary
from covary.family import Family
from covary.formula.specification import Specification
from covary.inference.estimates import Columns, Estimate, Test, row_of
from covary.inference.influence import Influence


class Predicts(Protocol):
    def predict(self, new: Any) -> Floats: ...

    def predict_interval(self, new: Any, *, kind: Any) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class View:
    summary: Callable[[], Summary]  # the title, tables and notes, as a page shows them


class Residuals(NamedTuple):
    """Of the regression that was checked, in the rows that it used."""

    specification: Specification
    family: Family
    rank: int
    is_of_ranks: bool
    influence: Influence
    per_row: Callable[[str], Floats]  # "mean", "residual" or "weight"


@dataclass(frozen=True, eq=False, repr=False)
class ChecksView(View):
    description: str
    n: int
    tests: Mapping[str, Test]  # by title
    vif: Mapping[str, float]
    notes: Sequence[str]
    cautions: Sequence[str]
    residuals: Callable[[], Residuals]


@dataclass(frozen=True, eq=False, repr=False)
class TermsView(View):
    """A result that has an estimate for each of its terms."""

    level: float
    terms: list[str]
    table: Columns
    shown: Sequence[int]  # the positions of the terms worth showing: a factor of many levels has only its first few

    def row(self, position: int) -> Estimate:
        return row_of(self.table, position, self.terms[position])

    def __getitem__(self, term: str) -> Estimate:
        return self.row(self.terms.index(term))


@dataclass(frozen=True, eq=False, repr=False)
class ModelView(TermsView):
    """One model, fitted to some rows."""

    specification: Specification
    n: int  # rows used, or the sum of their frequencies
    rows_used: int
    n_dropped: int
    has_rows: bool  # whether they can be read again
    check: Callable[[], ChecksView] | None  # None if this kind of result has no checks


@dataclass(frozen=True, eq=False, repr=False)
class RegressionView(ModelView):
    family: Family
    se: str
    df: float
    df_model: int
    df_residual: int
    positions: Sequence[range]  # of the coefficients of each formula term
    untested: Sequence[tuple[Sequence[str], str]]  # terms that robust errors leave without a test, and why
    covariance_notes: Sequence[str]
    model: Predicts
    data: Callable[[], Data]
    per_row: Callable[[str], Floats]  # "response" or "weight", with NaN where the row was dropped


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquaresView(RegressionView):
    r_squared: float
    adj_r_squared: float
    sigma: float
    is_exact: bool
    f_test: Callable[[], Test]


@dataclass(frozen=True, eq=False, repr=False)
class LogisticView(RegressionView):
    events: float
    trials: float
    rarer_cases: float  # of the outcome that has fewer
    has_sampling_weights: bool
    firth: bool
    interval: str
    has_ratio_tests: bool
    mcfadden_r_squared: float
    auc: Callable[[], float | None]  # None if it is not known


@dataclass(frozen=True, eq=False, repr=False)
class CurveView(ModelView):
    form: str
    base: float
    equation: str
    r_squared: float
    is_exact: bool
    log_formula: str
    log_intercept: Estimate
    model: Predicts
    data: Callable[[], Data]


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationView(ModelView):
    method: str
    alternative: str
    x: str
    y: str
    given: Sequence[str]
    strength: str
    data: Callable[[], Data]
    adjusted: Callable[[], tuple[Floats, Floats]]  # what the given columns leave of x and of y, or of their ranks


@dataclass(frozen=True, eq=False, repr=False)
class LineView(ModelView):
    method: str
    robust: bool
    log: bool
    error_ratio: float
    slope: float
    intercept: float
    df: int
    r_squared: float
    is_exact: bool
    cautions: Sequence[str]
    height_error: Callable[[Floats], Floats]  # the standard error of the line at each x
    data: Callable[[], Data]
    least_squares: Callable[[], "LineView"]  # of the same rows


@dataclass(frozen=True, eq=False, repr=False)
class LineComparisonView(ModelView):
    group: str
    labels: Sequence[Any]
    line: Callable[[int], LineView]  # of the group at a position among the labels
    slope_test: Test
    elevation_test: Test
    shift_test: Test
    cautions: Mapping[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparisonView(ModelView):
    line: LineView
    differences: str
    multiplier: float
    conclusion: str
    decisions: Sequence[str]
    has_allowance: bool
    cautions: Sequence[str]
    bias: Mapping[str, Any]  # the columns of `bias_at`


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapView(TermsView):
    subject: str
    method: str
    units: str  # what was drawn, such as "rows"
    n: int
    reps: int
    seed: int
    draws: Floats  # a column per term
    cautions: Sequence[str]
    bias: dict[str, Any]  # the columns of `bias_at`, whose decision levels are the last terms


@dataclass(frozen=True, eq=False, repr=False)
class PermutationView(View):
    subject: str
    level: float
    term: str
    statistic_name: str
    statistic: float
    p_value: float
    monte_carlo_error: float
    alternative: str
    exact: bool
    n: int
    seed: int
    draws: Floats
    note: str


@dataclass(frozen=True, eq=False, repr=False)
class MatrixView(View):
    level: float
    method: str
    missing: str
    adjust: str | None
    columns: Sequence[str]
    estimate: Floats
    fewest_rows: int
    most_rows: int
    pairs: tuple[NDArray[Any], ...]  # the first column of each pair, and the second
    table: Callable[[], Columns]  # an entry per pair
    cautions: Callable[[], Sequence[str]]


class TermPath(Protocol):
    """One term of a rolling fit, with an entry per window."""

    @property
    def estimate(self) -> Floats: ...

    @property
    def conf_low(self) -> Floats: ...

    @property
    def conf_high(self) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class RollingView(View):
    specification: Specification
    level: float
    window: str  # in words
    min_rows: int
    coef: Floats  # a row per window and a column per term
    n: Callable[[], NDArray[Any]]
    times: Callable[[], NDArray[Any] | None]
    cautions: Callable[[], Sequence[str]]
    path: Callable[[str], TermPath]
    estimate: Callable[[int, int], Estimate]  # from the positions of a window and a term


@dataclass(frozen=True, eq=False, repr=False)
class GroupedView(View):
    title: str
    specification: Specification
    level: float
    family: Family | None  # None unless the fits are regressions
    is_correlation: bool
    method: str  # of a correlation or line; for a regression, the kind of standard error
    alternative: str
    robust: bool
    firth: bool
    terms: list[str]
    table: Columns  # a row per group and an entry per term
    by: Sequence[str]
    sizes: Floats  # the rows of each group
    n: int
    n_dropped: int
    notes: Sequence[str]
    fault_count: int  # of groups whose fit is missing or in doubt
    fault_notes: Callable[[], Sequence[str]]
    keys: Callable[[NDArray[Any]], Sequence[Any]]  # of the groups at these positions
    is_dated: bool  # whether the one key holds dates

    @property
    def group_count(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True, eq=False, repr=False)
class GroupView(View):
    """One group of a grouped fit, without its rows."""

    fits: GroupedView
    place: int
    key: Any
    n: int
    is_fitted: bool
    fault: str  # empty if there is none
