"""Correlation and regression with R's answers, on a C++ core."""

from covary._core import VERSION, DataError
from covary.inference.estimates import Estimate, Test
from covary.models.agreement import MethodComparison, compare_methods
from covary.models.anova import anova
from covary.models.bootstrap import Bootstrap
from covary.models.checks import Checks
from covary.models.correlation import Correlation, correlate
from covary.models.curves import Curve, exponential, power_law
from covary.models.line import Line, line
from covary.models.line_groups import LineComparison, compare_lines
from covary.models.logit import LogisticFit, logit
from covary.models.matrix import CorrelationMatrix, correlation_matrix
from covary.models.ols import LinearFit, ols
from covary.models.permutation import PermutationTest
from covary.runtime import build_info, set_threads

__version__ = VERSION
__all__ = [
    "Bootstrap",
    "Checks",
    "Correlation",
    "CorrelationMatrix",
    "Curve",
    "DataError",
    "Estimate",
    "Line",
    "LineComparison",
    "LinearFit",
    "LogisticFit",
    "MethodComparison",
    "PermutationTest",
    "Test",
    "anova",
    "build_info",
    "compare_lines",
    "compare_methods",
    "correlate",
    "correlation_matrix",
    "exponential",
    "line",
    "logit",
    "ols",
    "power_law",
    "set_threads",
]
