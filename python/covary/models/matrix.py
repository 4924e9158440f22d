"""The correlation of every pair of columns."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.base import Data
from covary.data.columns import is_plain
from covary.data.kinds import Floats, Source
from covary.data.tables import non_numeric
from covary.display.frames import Coded, frame
from covary.display.numbers import counted
from covary.display.plain import plain
from covary.display.tables import Grid, Summary
from covary.errors import DataError, NoRowsError
from covary.inference.correlation import ADJUSTMENTS, METHODS, Coefficients, adjusted
from covary.inference.estimates import Columns, Estimate
from covary.lazy import lazy
from covary.models.result import Result, read_only
from covary.options import check_choice, check_level, listing
from covary.present.views import MatrixView
from covary.sources.opening import open_matrix
from covary.sources.plan import ALL_ROWS, ONE_PASS, Needs

MOST_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationMatrix(Result):
    """The result of `correlation_matrix`. Its terms are the pairs: `m["a", "b"]` or `m["a:b"]`."""

    _library: str
    level: float
    method: str
    missing: str
    adjust: str | None
    _columns: tuple[str, ...]
    _skipped: tuple[str, ...]
    _row_count: int
    estimate: Floats
    _n: Floats
    _score: Floats  # empty unless pairs were ranked on their own
    _is_untied: Floats
    _least_p: Floats | None = None  # two-sided; empty unless such pairs have ties
    _rows: _core.ColumnTies | None = None  # what gives the other pairs' least p-values, when they are asked for

    _figure_names = ("method", "missing", "adjust")

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @lazy
    def n(self) -> NDArray[np.int64]:
        """The rows used for each pair."""
        return read_only(self._n.astype(np.int64))

    @lazy
    def p_value(self) -> Floats:
        """Two-sided, and adjusted if `adjust` was given. NaN on the diagonal."""
        return read_only(self._p_values(self._pairs, len(self._columns)))

    def _p_values(self, pairs: tuple[NDArray[np.intp], ...], columns: int) -> Floats:
        p_values = np.full((columns, columns), np.nan)
        p_values[pairs] = p_values.T[pairs] = self._adjusted(self._coefficients(pairs).p_value("two-sided"))
        return p_values

    @lazy
    def _pairs(self) -> tuple[NDArray[np.intp], ...]:
        places = np.arange(len(self._columns))
        return np.nonzero(places[:, None] < places)

    @property
    def terms(self) -> list[str]:
        return list(map(":".join, combinations(self._columns, 2)))

    def __getitem__(self, pair: str | tuple[str, str]) -> Estimate:
        """A pair of names is worked out alone, since there may be millions of others."""
        if not (isinstance(pair, tuple) and len(pair) == 2):
            first, _, second = str(pair).partition(":")
            if ":" in second or first == second or not {first, second}.issubset(self._columns):
                return super().__getitem__(str(pair))
            pair = first, second
        places = sorted({self._columns.index(name) for name in map(str, pair) if name in self._columns})
        if len(places) < 2:
            raise KeyError(f"There is no term `{pair[0]}:{pair[1]}`: name two of the columns {listing(self._columns)}.")
        table = self._coefficients(tuple(np.array(places)[:, None])).table("two-sided", self.level)
        figures = {name: float(column[0]) for name, column in table.items()}
        if self.adjust:
            figures["p_value"] = float(self.p_value[tuple(places)])
        return Estimate(":".join(self._columns[place] for place in places), **figures)

    def tidy(self) -> Any:
        """A frame with a row per pair, which also has its `x`, `y` and `n`."""
        names = self.columns
        (first, second) = self._pairs
        figures = {name: column.copy() for name, column in self._table.items()}
        pairs = {"x": Coded(names, first), "y": Coded(names, second), "n": self.n[first, second]}
        return frame({"term": self.terms} | figures | pairs, self._library)

    def to_dict(self) -> dict[str, Any]:
        """The options, the columns and the three matrices, as values that `json.dumps` takes."""
        matrices = {"columns": self.columns, "estimate": self.estimate, "n": self.n, "p_value": self.p_value}
        return dict(plain(self._figures() | matrices))

    def _figures(self) -> dict[str, Any]:
        counts = self.n[self._pairs]
        return super()._figures() | {"pairs": len(counts), "n_min": int(counts.min()), "n_max": int(counts.max())}

    def _coefficients(self, pairs: tuple[NDArray[np.intp], ...]) -> Coefficients:
        estimate = self.estimate[pairs]
        n = self._n[pairs]
        ranked = (self._score[pairs] + 0 * estimate, self._is_untied[pairs] == 0) if self._score.size else ()
        coefficients = Coefficients(self.method, estimate, n, np.where(n > 2, n - 2, np.nan), *ranked)
        return coefficients._replace(least_p=(self._least_p_of(pairs),))

    def _least_p_of(self, pairs: tuple[NDArray[np.intp], ...]) -> Any:
        known = 0.0 if self._least_p is None or not self._least_p.size else self._least_p[pairs]
        if self._rows is None:
            return known
        return np.maximum(known, self._rows.least_p(pairs[0], pairs[1], self.estimate[pairs], self._n[pairs]))

    def _for_storage(self) -> Any:
        if self._rows is None:
            return self
        least_p = np.zeros(self.estimate.shape)
        least_p[self._pairs] = self._least_p_of(self._pairs)
        return replace(self, _least_p=least_p)

    def _adjusted(self, p_values: Floats) -> Floats:
        return adjusted(p_values, self.adjust) if self.adjust else p_values

    def _tabulate(self) -> Columns:
        table = self._coefficients(self._pairs).table("two-sided", self.level)
        return table | {"p_value": self._adjusted(table["p_value"])}

    def _view(self) -> MatrixView:
        figures = self._figures()
        return MatrixView(
            summary=self._summary,
            level=self.level,
            method=self.method,
            missing=self.missing,
            adjust=self.adjust,
            columns=self.columns,
            estimate=self.estimate,
            fewest_rows=figures["n_min"],
            most_rows=figures["n_max"],
            pairs=self._pairs,
            table=lambda: self._table,
            cautions=self._reasons,
        )

    def _summary(self) -> Summary:
        names = self._columns[:MOST_PRINTED]
        figures = self._figures()
        p_values = self.p_value if self.adjust else self._p_values(np.triu_indices(len(names), 1), len(names))

        def cell(i: int, j: int) -> str:
            return (
                ""
                if j > i
                else f"{self.estimate[i, j]:.3f}{'*' if p_values[i, j] < 1 - self.level else ' '}".replace("nan", "NaN")
            )

        body = {name: [cell(i, j) for i in range(len(names))] for j, name in enumerate(names)}
        low = figures["n_min"]
        high = figures["n_max"]
        used = counted(low, "row") if low == high else f"{low:,} to {high:,} rows"
        adjustment = f"adjusted by {ADJUSTMENTS[self.adjust]}" if self.adjust else "not adjusted"
        notes = [
            f"* p < {1 - self.level:.10g}, {adjustment} for {counted(figures['pairs'], 'test')}.",
            f"{used} of {self._row_count:,} used for each pair ({self.missing} rows).",
        ]
        if len(self._columns) > MOST_PRINTED:
            notes.append(f"The first {MOST_PRINTED} of {len(self._columns):,} columns are shown.")
        if low < 5:
            notes.append("Intervals are undefined for pairs with too few rows.")
        if self._skipped:
            notes.append(f"Left out as non-numeric or categorical: {listing(self._skipped)}.")
        return Summary(f"{self.method.title()} correlations", [Grid(names, body)], notes + self._reasons())

    def _reasons(self) -> list[str]:
        undefined = np.isnan(self.estimate)
        reasons = []
        lost = np.diag(undefined)
        counts = np.diag(self._n)
        names = np.array(self._columns, object)
        if (constant := lost & (counts >= 3)).any():
            reasons.append(f"NaN for a constant column: {listing(names[constant])}.")
        if (empty := lost & (counts < 3)).any():
            reasons.append(f"NaN for a column with under 3 rows in use: {listing(names[empty])}.")
        if len(pairs := np.argwhere(np.triu(undefined & ~lost & ~lost[:, None]))):
            shown = listing(f"{names[i]}:{names[j]}" for i, j in pairs)
            reasons.append(f"NaN where a pair shares under 3 rows, or one column is constant in those: {shown}.")
        return reasons


class _Chosen(NamedTuple):
    source: Source
    names: list[str]
    skipped: list[str]  # as they hold no numbers
    library: str


def _read(data: Any, columns: Any, needs: Needs) -> _Chosen:
    if columns is None and is_plain(data) and data.ndim == 2 and data.shape[1] <= _core.MAX_PREDICTORS:
        return _Chosen([[data]], [f"x{j}" for j in range(data.shape[1])], [], "")
    chosen = [] if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))
    catalog, names = open_matrix(data, "data", chosen, needs=needs)
    if columns is None:
        unused = set(catalog.declared_non_numeric())  # so that a source need not read them
        candidates = [name for name in names if name not in unused]
        found = catalog.select(candidates)
        unused.update(non_numeric(found, candidates))
        skipped = [name for name in names if name in unused]
        names = [name for name in names if name not in unused]
        return _Chosen(_views(found, names), names, skipped, found.library)
    is_array = not catalog.names
    if is_array:  # its columns can be chosen by position
        chosen = [f"x{name}" if name.isdigit() else name for name in chosen]
    if len(set(chosen)) < len(chosen):
        raise DataError("`columns` names a column twice.", option="columns")
    is_labels = is_array and len(chosen) == len(names) and set(chosen).isdisjoint(names)
    found = catalog.select(names if is_labels else chosen)
    return _Chosen(_views(found, names if is_labels else chosen), chosen, [], found.library)


def _views(data: Data, names: list[str]) -> Source:
    if len(names) > _core.MAX_PREDICTORS:
        raise DataError(f"There are {len(names):,} columns, and the limit is {_core.MAX_PREDICTORS:,}.")
    data.columns(names)  # which is quicker than one at a time
    return [[data.numbers(name, "a correlation").view for name in names]]


def correlation_matrix(
    data: Any,
    columns: Any = None,
    *,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    missing: Literal["pairwise", "complete", "raise"] = "pairwise",
    adjust: Literal["holm", "bh"] | None = None,
    level: float = 0.95,
) -> CorrelationMatrix:
    """Every pair of `columns` of a table (by default all that hold numbers or dates) or of a 2-D array.

    Each pair uses the rows where both are present, or with `missing="complete"` those where all columns are.
    `adjust` corrects the p-values for the number of pairs, by Holm's or Benjamini and Hochberg's method.

    >>> m = correlation_matrix({"a": [1, 2, 3, 4, 5], "b": [1, 3, 2, 5, 4], "c": [5, 3, 4, 1, None]})
    >>> round(m["a", "b"].estimate, 2), m.n[0].tolist()
    (0.8, [5, 5, 4])
    """
    check_choice("method", method, METHODS)
    check_choice("missing", missing, ("pairwise", "complete", "raise"))
    adjustment = None if adjust is None else str(adjust).lower()
    if adjustment is not None:
        check_choice("adjust", adjustment, ADJUSTMENTS)
    level = check_level(level)
    source, names, skipped, library = _read(data, columns, ONE_PASS if method == "pearson" else ALL_ROWS)
    if len(names) < 2:
        raise DataError(f"A correlation matrix needs at least two numeric columns, but there are {len(names)}.")
    estimate, n, score, is_untied, least_p, ties = _core.correlation_matrix(
        source, names, method, missing != "complete"
    )
    counts = n.diagonal().tolist()
    rows = len(source[0][0])
    if missing == "raise" and min(counts) < rows:
        name = names[counts.index(min(counts))]
        raise DataError(
            f'`{name}` has missing values. Pass `missing="pairwise"` or `missing="complete"`.',
            column=name,
            option="missing",
        )
    if max(counts) < 3:
        kind = DataError if max(counts) else NoRowsError
        raise kind(f"A correlation needs at least 3 rows, but only {max(counts):g} can be used ({missing} rows).")
    matrices = estimate, np.broadcast_to(n, estimate.shape), score, is_untied, least_p, ties
    return CorrelationMatrix(library, level, method, missing, adjustment, tuple(names), tuple(skipped), rows, *matrices)
