from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary._core_rolling import *  # noqa: F403

_Floats: TypeAlias = NDArray[np.float64]
_Codes: TypeAlias = NDArray[np.int32]
_Bytes: TypeAlias = NDArray[np.uint8]
_Source: TypeAlias = list[list[Column | NDArray[Any]]]

VERSION: str
COMPILER: str
MAX_PREDICTORS: int
NO_RANK: int
CHANGED_ROWS: str

class DataError(ValueError): ...

def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...

class Column:
    def __init__(self, dtype: np.dtype[Any] | None, divisor: float = 1.0, null_value: int | None = None) -> None: ...
    def append(
        self,
        values: NDArray[Any],
        rows: int,
        bit_offset: int = 0,
        validity: _Bytes | None = None,
        mask: NDArray[np.bool_] | None = None,
    ) -> None: ...
    @property
    def divisor(self) -> float: ...
    def __len__(self) -> int: ...

def load_values(source: _Source, most: int, /) -> _Floats: ...

class Design:
    def __init__(
        self,
        steps: Sequence[tuple[str, str, int, int, float]],
        predictors: Sequence[int],
        response: int = -1,
        weights: int = -1,
        intercept: bool = True,
        refuse_missing: bool = False,
    ) -> None: ...

def encode_text(
    chunks: Sequence[tuple[NDArray[Any], int, int, _Bytes | None, Sequence[_Bytes]]], /
) -> tuple[_Codes, list[bytes]]: ...
def encode_numbers(source: _Source, /) -> tuple[_Codes, NDArray[Any]]: ...
def encode_objects(values: NDArray[Any], /) -> tuple[_Codes, list[Any]]: ...
def levels_in_use(design: Design, source: _Source, level_counts: Sequence[int], /) -> list[list[bool]]: ...

class Axis:
    origin: float
    shift: float
    scale: float
    def value_of(self, working: float, /) -> float: ...

class Matrix:
    rows: int
    columns: int
    values: list[float]
    def array(self) -> _Floats: ...

class RowCount:
    used: int
    dropped: int

class LinearModel:
    axes: list[Axis]
    has_intercept: bool
    is_logistic: bool
    kept: list[int]
    coefficients: list[float]
    intercept: float
    root: Matrix
    dispersion_root: float
    aliases: Matrix
    sandwich: Matrix
    def evaluate(self, design: Design, source: _Source, output: str, fitted: RowCount | None, /) -> _Floats: ...

class _Fit:
    model: LinearModel
    rows: RowCount
    def estimates(self) -> _Floats: ...
    def standard_errors(self) -> _Floats: ...
    def covariance(self) -> _Floats: ...

class LeastSquaresFit(_Fit):
    explained: float
    residual: float
    log_weights: float
    def partial_correlation(self) -> float: ...
    def residual_norm(self) -> float: ...

class LogisticFit(_Fit):
    deviance: float
    null_deviance: float
    is_firth: bool
    penalty: float
    events: float
    trials: float

def fit_least_squares(design: Design, source: _Source, /) -> LeastSquaresFit: ...
def fit_logistic(design: Design, source: _Source, /) -> LogisticFit: ...
def fit_firth(design: Design, source: _Source, /) -> LogisticFit: ...
def allow_for_heteroscedasticity(
    model: LinearModel, design: Design, source: _Source, rows: RowCount, cases: float, variant: int, /
) -> None: ...
def allow_for_clusters(
    model: LinearModel, design: Design, source: _Source, rows: RowCount, cases: float, input: int, codes: int, /
) -> int: ...
def allow_for_autocorrelation(
    model: LinearModel, design: Design, source: _Source, rows: RowCount, cases: float, lags: int, /
) -> None: ...
def influence(model: LinearModel, design: Design, source: _Source, rows: RowCount, dfbetas: bool, /) -> _Floats: ...
def variance_triangle(model: LinearModel, design: Design, source: _Source, rows: RowCount, /) -> _Floats: ...
def curvature_triangle(
    model: LinearModel, design: Design, source: _Source, rows: RowCount, squared: Sequence[int], /
) -> _Floats: ...
def deviance_with(fit: LogisticFit, design: Design, source: _Source, columns: Sequence[int], /) -> float: ...
def profile_likelihood(
    fit: LogisticFit, design: Design, source: _Source, quantile: float, /
) -> tuple[list[float], list[float], list[float]]: ...
def area_under_curve(fit: LogisticFit, design: Design, source: _Source, /) -> float: ...

class Moments:
    n: int
    dropped: int
    x_axis: Axis
    y_axis: Axis
    x_mean: float
    y_mean: float
    sxx: float
    sxy: float
    syy: float
    def summary(self) -> tuple[float, int, int]: ...

class LineFit:
    moments: Moments
    model: LinearModel
    slope: float
    intercept: float
    x_centre: float
    y_centre: float
    x_size: float
    y_size: float
    correlation: float
    unexplained: float
    aspect: float
    slope_factor: float
    height_factor: float
    slope_error: float
    height_error: float
    error_correlation: float
    slope_low: float
    slope_high: float
    intercept_low: float
    intercept_high: float
    slope_score: float
    intercept_score: float
    cusum: float

def fit_line(
    design: Design,
    source: _Source,
    method: str,
    robust: bool,
    error_ratio: float,
    relative_ranging: bool,
    quantile: float,
    /,
) -> LineFit: ...
def rank_line_score(design: Design, source: _Source, method: str, value: float, is_intercept: bool, /) -> float: ...
def moments(design: Design, source: _Source, /) -> Moments: ...
def pearson(design: Design, source: _Source, /) -> tuple[float, int, int]: ...
def spearman(design: Design, source: _Source, /) -> tuple[float, int, int, float, bool]: ...
def kendall(design: Design, source: _Source, /) -> tuple[float, int, int, float, bool]: ...
def complete_ranks(design: Design, source: _Source, /) -> _Codes: ...
def correlation_matrix(
    source: _Source, names: Sequence[str], method: str, pairwise: bool, /
) -> tuple[_Floats, _Floats, _Floats, _Floats]: ...

class Bootstrap:
    def draw(self, seed: int, first: int, count: int, /) -> _Floats: ...
    def jackknife(self, first: int, count: int, /) -> _Floats: ...
    def jackknife_weights(self) -> list[float]: ...

class Permutations:
    def draw(self, seed: int | None, first: int, count: int, /) -> _Floats: ...
    def observed(self) -> float: ...
    def rows(self) -> int: ...

def bootstrap_moments(design: Design, source: _Source, /) -> Bootstrap: ...
def bootstrap_ranks(design: Design, source: _Source, is_kendall: bool, /) -> Bootstrap: ...
def bootstrap_line(
    design: Design, source: _Source, method: str, robust: bool, error_ratio: float, relative_ranging: bool, /
) -> Bootstrap: ...
def bootstrap_regression(
    model: LinearModel, design: Design, source: _Source, cluster_input: int, is_firth: bool, /
) -> Bootstrap: ...
def permute_pair(design: Design, source: _Source, is_kendall: bool, /) -> Permutations: ...
def permute_regression(
    model: LinearModel, design: Design, source: _Source, tested: Sequence[int], /
) -> Permutations: ...
