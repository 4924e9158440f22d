"""Correlation and regression with R's answers, on a C++ core."""

from importlib import import_module
from typing import TYPE_CHECKING

from covary.runtime import join_threadpoolctl as _join_threadpoolctl

if TYPE_CHECKING:
    from covary.errors import ChangedDataError, ConvergenceError, DataError, NoRowsError, SeparationError
    from covary.files import File
    from covary.inference.estimates import Estimate, Test
    from covary.models.agreement import MethodComparison, compare_methods
    from covary.models.anova import anova
    from covary.models.bootstrap import Bootstrap
    from covary.models.checks import Checks
    from covary.models.correlation import Correlation, correlate
    from covary.models.curves import Curve, exponential, power_law
    from covary.models.grouped import GroupedFit
    from covary.models.least_squares_accumulator import LeastSquares
    from covary.models.line import Line, line
    from covary.models.line_groups import LineComparison, compare_lines
    from covary.models.logit import LogisticFit, logit
    from covary.models.matrix import CorrelationMatrix, correlation_matrix
    from covary.models.moments_accumulator import Moments
    from covary.models.ols import LinearFit, ols
    from covary.models.permutation import PermutationTest
    from covary.models.rolling import RollingFit, rolling_correlation, rolling_ols
    from covary.runtime import build_info, set_threads
    from covary.storage import from_bytes

# A module is loaded when one of its names is first used, so that importing covary costs next to nothing.
_NAMES = {
    "errors": "ChangedDataError ConvergenceError DataError NoRowsError SeparationError",
    "inference.estimates": "Estimate Test",
    "files": "File",
    "models.agreement": "MethodComparison compare_methods",
    "models.anova": "anova",
    "models.bootstrap": "Bootstrap",
    "models.checks": "Checks",
    "models.correlation": "Correlation correlate",
    "models.curves": "Curve exponential power_law",
    "models.grouped": "GroupedFit",
    "models.least_squares_accumulator": "LeastSquares",
    "models.line": "Line line",
    "models.line_groups": "LineComparison compare_lines",
    "models.logit": "LogisticFit logit",
    "models.matrix": "CorrelationMatrix correlation_matrix",
    "models.moments_accumulator": "Moments",
    "models.ols": "LinearFit ols",
    "models.permutation": "PermutationTest",
    "models.rolling": "RollingFit rolling_correlation rolling_ols",
    "runtime": "build_info set_threads",
    "storage": "from_bytes",
}
_HOMES = {name: f"covary.{module}" for module, names in _NAMES.items() for name in names.split()}

__version__: str
__all__ = [
    "Bootstrap",
    "ChangedDataError",
    "Checks",
    "ConvergenceError",
    "Correlation",
    "CorrelationMatrix",
    "Curve",
    "DataError",
    "Estimate",
    "File",
    "GroupedFit",
    "LeastSquares",
    "Line",
    "LineComparison",
    "LinearFit",
    "LogisticFit",
    "MethodComparison",
    "Moments",
    "NoRowsError",
    "PermutationTest",
    "RollingFit",
    "SeparationError",
    "Test",
    "anova",
    "build_info",
    "compare_lines",
    "compare_methods",
    "correlate",
    "correlation_matrix",
    "exponential",
    "from_bytes",
    "line",
    "logit",
    "ols",
    "power_law",
    "rolling_correlation",
    "rolling_ols",
    "set_threads",
]

_join_threadpoolctl()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("covary._core").VERSION
        if name not in _HOMES:
            raise AttributeError(f"module 'covary' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
