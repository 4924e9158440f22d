"""The sums of two columns that come a batch at a time, and can be merged and saved."""

import math
import threading
from copy import copy
from typing import Any, Literal, NamedTuple

from covary import _core, storage
from covary.data.batches import DTYPES, blank, kind_of, require_kind
from covary.data.kinds import Column
from covary.data.tables import Table, name_of
from covary.errors import DataError
from covary.fitting.pairs import Pair, pair_rows
from covary.fitting.plans import model_rows
from covary.formula.request import Request
from covary.inference.distributions import ALTERNATIVES
from covary.models.correlation import Correlation
from covary.models.line import Line, line_options
from covary.options import check_choice, check_flag, check_level, refuses_missing

PAIR = Pair("an accumulator of moments")
UNNAMED = ("", "numbers"), ("", "numbers")
FIGURES = ("x_mean", "y_mean", "sxx", "sxy", "syy", "residual")


class SavedMoments(NamedTuple):
    """What is stored of an accumulator."""

    columns: tuple[tuple[str, str], tuple[str, str]]
    missing: Literal["drop", "raise"]
    sums: _core.Moments

    def _from_storage(self) -> "Moments":
        return Moments._of_saved(self)


class Moments:
    """The means and centred sums of two columns that come in batches. Threads may share one.

    >>> total = Moments().update([1, 2, 3], [1, 3, 2]).update([4, 5], [5, 4])
    >>> round(total.correlation().estimate, 2), round(total.line(method="sma").slope, 2)
    (0.8, 1.0)
    """

    def __init__(self, *, missing: Literal["drop", "raise"] = "drop") -> None:
        self._missing = missing
        self._refuse_missing = refuses_missing(missing)
        self._state = _core.Moments()
        self._columns = UNNAMED  # the name and kind of each
        self._lock = threading.Lock()

    @property
    def n(self) -> int:
        """Rows used so far."""
        return self._state.n

    @property
    def n_dropped(self) -> int:
        return self._state.dropped

    def __repr__(self) -> str:
        return f"<Moments of `{self._columns[0][0] or 'x'}` and `{self._columns[1][0] or 'y'}`, {self.n:,} rows>"

    def update(self, x: Any, y: Any, data: Any = None) -> "Moments":
        """Adds two columns, or two names in a table or any source. If it fails, no row is added."""
        rows = pair_rows(PAIR, x, y, data, self._refuse_missing)
        columns = (_described(x, rows.columns[0]), _described(y, rows.columns[-1])) if rows.columns else UNNAMED
        self._add(rows.run(_core.moments_with_residual), columns)
        return self

    def merge(self, other: "Moments") -> "Moments":
        """Adds the rows of another accumulator of the same two columns, which is left as it is."""
        if not isinstance(other, Moments):
            raise DataError(f"A Moments can be merged only with another, not with a {type(other).__name__}.")
        self._add(*other._snapshot())
        return self

    def correlation(
        self, *, alternative: Literal["two-sided", "less", "greater"] = "two-sided", level: float = 0.95
    ) -> Correlation:
        """Pearson's correlation of the rows so far."""
        check_choice("alternative", alternative, ALTERNATIVES)
        state, specification, design = self._sums(intercept=True)
        _core.require_variation(state, design, 3)
        return Correlation(specification, None, "", check_level(level), "pearson", alternative, state.summary())

    def line(
        self,
        method: Literal["sma", "ma", "ols", "deming"] = "sma",
        *,
        intercept: bool = True,
        error_ratio: float = 1,
        level: float = 0.95,
    ) -> Line:
        """A line that follows from the sums. Deming's has no standard errors, as its jackknife needs the rows."""
        options = line_options(method, error_ratio=error_ratio)
        if options.holds_rows:
            raise DataError(f"The `{method}` line needs the rows, which an accumulator does not keep. Use `line`.")
        state, specification, design = self._sums(check_flag("intercept", intercept))
        fit = _core.line_of_moments(design, state, method, options.error_ratio)
        return Line(specification, None, "", check_level(level), options, fit)

    def to_bytes(self) -> bytes:
        """A versioned, checksummed form that is the same on every platform. Pickles use it too."""
        return storage.to_bytes(self._for_storage())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Moments":
        return storage.open_as("Moments", data, cls._of_saved)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.for_pickle(self._for_storage())

    def _for_storage(self) -> SavedMoments:
        state, columns = self._snapshot()
        if state.n == 0:
            for name in FIGURES:
                setattr(state, name, 0.0)
        return SavedMoments(columns, self._missing, state)

    @classmethod
    def _of_saved(cls, saved: SavedMoments) -> "Moments":
        sums = saved.sums
        figures = [getattr(sums, name) for name in FIGURES]
        for axis in (sums.x_axis, sums.y_axis):
            figures += [axis.origin, axis.shift]
            storage.require(axis.inner_origin == 0)
        storage.require(all(map(math.isfinite, figures)))
        storage.require(sums.residual >= 0)
        storage.require(all(kind in DTYPES for _, kind in saved.columns))
        accumulator = cls(missing=saved.missing)
        accumulator._state = sums
        accumulator._columns = saved.columns
        return accumulator

    def _snapshot(self) -> tuple[_core.Moments, Any]:
        with self._lock:
            return copy(self._state), self._columns

    def _add(self, state: _core.Moments, columns: Any) -> None:
        with self._lock:
            if columns != self._columns and state.n:
                self._columns = _shared_columns(self._columns, columns) if self._state.n else columns
            self._state.merge(state)

    def _sums(self, intercept: bool) -> tuple[_core.Moments, Any, _core.Design]:
        state, ((x, x_kind), (y, y_kind)) = self._snapshot()
        x = x or "x"
        y = y or "y"
        request = Request(PAIR._replace(intercept=intercept).formula(x, y))
        rows = model_rows(request, Table({x: blank(x_kind), y: blank(y_kind)}))
        return state, rows.specification, rows.design


def _described(argument: Any, column: Column) -> tuple[str, str]:
    """Its name, if it has one, and its kind."""
    return argument if isinstance(argument, str) else name_of(argument, ""), kind_of(column)


def _shared_columns(mine: Any, theirs: Any) -> Any:
    """Unnamed columns go with any names."""
    for (name, earlier), (other, now) in zip(mine, theirs, strict=True):
        if name and other and name != other:
            raise DataError(
                f"These are the moments of different columns, `{name}` and `{other}`, so they cannot be merged."
            )
        require_kind(name or other or "a column", earlier, now)
    return tuple((name or other, kind) for (name, kind), (other, _) in zip(mine, theirs, strict=True))
