from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary._core import Design

_Clock: TypeAlias = tuple[list[Any], str, float, int]

MAX_ROLLING_PREDICTORS: int

def rolling_correlation(
    design: Design, source: list[Any], rows: int, min_rows: int, clock: _Clock | None, /
) -> NDArray[np.float64]: ...
def rolling_least_squares(
    design: Design, source: list[Any], rows: int, min_rows: int, clock: _Clock | None, /
) -> NDArray[np.float64]: ...
