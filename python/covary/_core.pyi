from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Codes: TypeAlias = NDArray[np.int32]
_Bytes: TypeAlias = NDArray[np.uint8]
_Source: TypeAlias = list[list[Column | NDArray[Any]]]

VERSION: str
COMPILER: str
MAX_PREDICTORS: int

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

class RowCount:
    used: int
    dropped: int

class LinearModel:
    axes: list[Axis]
    has_intercept: bool
    kept: list[int]
    coefficients: list[float]
    intercept: float
    root: Matrix
    dispersion_root: float
    aliases: Matrix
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
    def residual_norm(self) -> float: ...

class LogisticFit(_Fit):
    deviance: float
    null_deviance: float
    events: float
    trials: float

def fit_least_squares(design: Design, source: _Source, /) -> LeastSquaresFit: ...
def fit_logistic(design: Design, source: _Source, /) -> LogisticFit: ...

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

class SmaLine:
    def __init__(self, moments: Moments, has_intercept: bool, /) -> None: ...
    @property
    def df(self) -> float: ...
    @property
    def correlation(self) -> float: ...
    @property
    def slope(self) -> float: ...
    @property
    def slope_error(self) -> float: ...
    @property
    def intercept(self) -> float: ...
    @property
    def intercept_error(self) -> float: ...
    def slope_limits(self, quantile: float, /) -> tuple[float, float]: ...
    def slope_statistic(self, slope: float, /) -> float: ...
    def model(self) -> LinearModel: ...

def moments(design: Design, source: _Source, /) -> Moments: ...
def pearson(design: Design, source: _Source, /) -> tuple[float, int, int]: ...
def spearman(design: Design, source: _Source, /) -> tuple[float, int, int, float, bool]: ...
def fit_sma(design: Design, source: _Source, /) -> Moments: ...
