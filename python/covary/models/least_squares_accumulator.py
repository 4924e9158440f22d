"""Least squares that takes its rows a batch at a time, and can be merged and saved."""

import threading
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from covary import _core, storage
from covary import accumulator_format as stored
from covary.data.columns import is_plain
from covary.data.kinds import Floats
from covary.data.tables import Table, column_name, name_of, require_no_others
from covary.errors import DataError
from covary.fitting.reduction import Reduction
from covary.fitting.regressions import array_regression, named, table_of, want_formula
from covary.formula.coding import Coder, Request
from covary.formula.parsing import Formula, main_effects, mentioned_variables, parse_formula, uses_every_column
from covary.formula.steps import learned_variables
from covary.inference.robust import CLASSICAL
from covary.models.ols import LinearFit, finish_linear
from covary.options import check_flag, check_level, check_weight_kind, listing, refuses_missing
from covary.sources.opening import table_for

MOST_LOCKED_VALUES = 20_000  # a larger batch is reduced outside the lock, beside other threads' batches


@dataclass(frozen=True)
class _Model:
    """What two least-squares accumulators must share to be merged."""

    formula: str | None
    weights: str | None
    intercept: bool
    missing: str
    columns: tuple[str, ...] | None = None  # those of X, or those that `.` stands for; settled by the first batch
    response: str = "y"  # the name of y
    weight_kind: str | None = None

    def parsed(self) -> Formula:
        if self.formula is None:
            return main_effects(self.response, list(self.columns or ()), self.intercept)
        return parse_formula(self.formula, self.columns or (), self.intercept)

    def described(self) -> str:
        text = self.formula or ("X and y" if self.columns is None else self.parsed().text)
        options = [f"weights `{self.weights}`"] * (self.weights is not None) + ["no intercept"] * (not self.intercept)
        options += [f"{self.weight_kind} weights"] if self.weight_kind else []
        return f"`{text}`" + (f" with {' and '.join(options)}" if options else "")

    def shared_with(self, other: "_Model") -> "_Model":
        """Raises unless they are the same model."""
        alike = (self.weights, self.weight_kind, self.intercept, self.formula is None) == (
            other.weights,
            other.weight_kind,
            other.intercept,
            other.formula is None,
        )
        if alike and self != other:
            mine, theirs = (
                own if own.columns is not None else replace(own, columns=rest.columns, response=rest.response)
                for own, rest in ((self, other), (other, self))
            )
            mine, theirs = (own if own.columns is not None else replace(own, columns=("",)) for own in (mine, theirs))
            alike = mine.parsed()[1:] == theirs.parsed()[1:]
        if not alike:
            raise DataError(
                f"These are different models, which cannot be merged: {self.described()}, and {other.described()}."
            )
        return self if self.columns is not None else replace(self, columns=other.columns, response=other.response)


class LeastSquares:
    """Least squares on rows that come in batches: tables for a formula, or else X and y. Threads may share one.

    >>> total = LeastSquares("y ~ x").update({"x": [1, 2], "y": [3, 5]})
    >>> other = LeastSquares("y ~ x").update({"x": [3, 4], "y": [6, 10]})
    >>> round(total.merge(other).result()["x"].estimate, 2)
    2.2
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        weights: str | None = None,
        weight_kind: Literal["precision", "frequency"] | None = None,
        intercept: bool = True,
        missing: Literal["drop", "raise"] = "drop",
    ) -> None:
        if not isinstance(formula, str | None) or not isinstance(weights, str | None):
            raise DataError(
                "`formula` must be text and `weights` a column's name. The rows and their weights go to `update`."
            )
        if formula is not None and (learned := learned_variables(mentioned_variables(formula))):
            raise DataError(
                f"`{learned[0].name}` needs all the rows before it can be computed for any, and an accumulator sees "
                "each only once. Use constants of your own, as in `I(x - 10)` or `poly(x, 2, raw=True)`."
            )
        check_weight_kind(weight_kind, has_weights=True)  # they may come with each batch
        if str(weight_kind) == "sampling":
            raise DataError("Sampling weights take robust errors, which need a second pass over the rows. Use `ols`.")
        self._refuse_missing = refuses_missing(missing)
        model = _Model(
            formula,
            weights,
            check_flag("intercept", intercept),
            missing,
            weight_kind=None if weight_kind == "precision" else weight_kind,
        )
        self._now = model, Reduction(), weights is not None  # replaced as one; the last is whether any row has a weight
        self._array_designs: dict[tuple[int, bool], _core.Design] = {}  # for arrays that can go straight to the state
        self._library = ""
        self._lock = threading.Lock()

    @property
    def n(self) -> int:
        """Rows used so far."""
        with self._lock:
            return self._now[1].state.rows.used

    @property
    def n_dropped(self) -> int:
        with self._lock:
            return self._now[1].state.rows.dropped

    def __repr__(self) -> str:
        return f"<LeastSquares of {self._now[0].described()}, {self.n:,} rows>"

    def update(self, data: Any, y: Any = None, weights: Any = None) -> "LeastSquares":
        """Adds the rows of a table or any source; or of X and y. If it fails, none is added."""
        is_arrays = is_plain(data) and is_plain(y) and y.ndim == 1 and 1 <= data.ndim <= 2
        if is_arrays := is_arrays and (weights is None or (is_plain(weights) and weights.ndim == 1)):
            shape = data.shape[1] if data.ndim == 2 else 1, weights is not None
            if (design := self._array_designs.get(shape)) and data.size <= MOST_LOCKED_VALUES:
                with self._lock:
                    self._now[1].state.update(design, [[data, y] if weights is None else [data, y, weights]])
                return self
        model, request = self._request(data, y, weights)
        self._add(model, Reduction.of(request, self._refuse_missing), request.weights is not None)
        keys, total = tuple(((name, None),) for name in model.columns or ()), self._now[1]
        if is_arrays and total.keys == keys and set(total.kinds.values()) == {"numbers"}:
            self._array_designs[shape] = array_regression(
                *shape, model.weight_kind, model.intercept, self._refuse_missing, ""
            )[1]
        return self

    def merge(self, other: "LeastSquares") -> "LeastSquares":
        """Adds the rows of another accumulator of the same model, which is left as it is."""
        if not isinstance(other, LeastSquares):
            raise DataError(f"A LeastSquares can be merged only with another, not with a {type(other).__name__}.")
        self._add(*other._snapshot())
        return self

    def result(self, *, level: float = 0.95) -> LinearFit:
        """The fit of the rows so far, as from `ols`. It has no rows of its own, so no residuals or robust errors."""
        return self._result(check_level(level), self._now[0].weight_kind)

    def _result(self, level: float, weight_kind: str | None) -> LinearFit:
        model, reduction, is_weighted = self._snapshot()
        _core.require_rows(reduction.state.rows)
        table = reduction.empty_table()
        weights = model.weights or (table.add("weights", np.empty(0)) if is_weighted else None)
        specification, rows, state = reduction.finish(
            Request(model.parsed(), table, weights, absorbs=True, weight_kind=weight_kind if weights else None)
        )
        solved = _core.solve_least_squares(state, rows.design)
        fit = finish_linear((specification, None, self._library), level, CLASSICAL, state, solved)
        if fit.df_residual < 0:
            raise DataError("The saved accumulator is corrupt: it counts fewer rows than its sums need.")
        return fit

    def to_bytes(self) -> bytes:
        """A versioned, checksummed form that is the same on every platform. Pickles use it too."""
        model, reduction, is_weighted = self._snapshot()
        header, numbers = stored.reduction_parts(reduction)
        return stored.pack("LeastSquares", {"model": asdict(model), "weighted": is_weighted} | header, numbers)

    @classmethod
    def from_bytes(cls, data: bytes) -> "LeastSquares":
        def build(header: dict[str, Any], values: Floats) -> "LeastSquares":
            own = header["model"]
            accumulator = cls(
                own["formula"],
                weights=own["weights"],
                weight_kind=own["weight_kind"],
                intercept=own["intercept"],
                missing=own["missing"],
            )
            names = None if own["columns"] is None else tuple(own["columns"])
            stored.check(all(isinstance(name, str) for name in (own["response"], *(names or ()))))
            model = replace(accumulator._now[0], columns=names, response=own["response"])

            def absorbable(reduction: Reduction) -> dict[str, str]:
                coder = Coder(Request(model.parsed(), reduction.empty_table(), model.weights, absorbs=True))
                stored.check(names is not None and set(coder.census.factors) == set(reduction.levels))
                return coder.absorbable()

            accumulator._now = model, stored.reduction_from(header, values, absorbable), bool(header["weighted"])
            return accumulator

        return stored.unpack("LeastSquares", data, build)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.restore_accumulator, ("LeastSquares", self.to_bytes())

    def _snapshot(self) -> tuple[_Model, Reduction, bool]:
        with self._lock:
            model, reduction, is_weighted = self._now
            return model, reduction.copy(), is_weighted

    def _add(self, model: _Model, reduction: Reduction, is_weighted: bool) -> None:
        with self._lock:
            mine, total, was_weighted = self._now
            self._now = mine.shared_with(model), total.merged(reduction), was_weighted or is_weighted

    def _request(self, data: Any, y: Any, weights: Any) -> tuple[_Model, Request]:
        model = self._now[0]
        if (model.formula is None) == (y is None):
            raise DataError(
                "This accumulator has a formula, so pass one table."
                if model.formula
                else "This accumulator has no formula, so pass X and y."
            )
        if weights is not None and model.weights is not None:
            raise DataError(f"The weights are already the column `{model.weights}`.")
        weights = model.weights if weights is None else weights
        if model.formula is None:
            model, table = _with_columns_of(model, data, y, weights)
        else:
            if data is None:
                raise DataError("A batch must be a table, not None.")
            table = table_for(data)
            want_formula(table, model.formula, weights)
            roles = named(weights)
            if model.columns is None:
                others = [name for name in table.names if name not in roles] if uses_every_column(model.formula) else []
                model = replace(model, columns=tuple(others))
            elif model.columns:
                require_no_others(table.names, [*model.columns, *roles])
        request = Request(
            model.parsed(),
            table,
            None if weights is None else column_name(table, weights, "weights"),
            absorbs=True,
            weight_kind=model.weight_kind,
        )
        table.use(request.columns())
        self._library = table.library or self._library
        return model, request


def _with_columns_of(model: _Model, x: Any, y: Any, weights: Any) -> tuple[_Model, Table]:
    """The model's columns are those of its first X. Later tables are matched by name, and arrays by position."""
    table, names = table_of(x, "X")
    names = [name for name in names if not (isinstance(weights, str) and name == weights)]
    if model.columns is None:
        return replace(model, columns=tuple(names), response=table.add(name_of(y, "y"), y)), table
    if len(names) != len(model.columns) or (table.names and set(names) != set(model.columns)):
        raise DataError(
            f"X has the {len(names)} columns {listing(names)}, but earlier it had the {len(model.columns)} columns "
            f"{listing(model.columns)}."
        )
    if not table.names:
        table = Table({name: table.column(own) for name, own in zip(model.columns, names, strict=True)})
    table.add(model.response, y)
    return model, table
