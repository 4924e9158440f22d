"""Least squares that takes its rows a batch at a time, and can be merged and saved."""

import threading
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from covary import _core, storage
from covary import accumulator_format as stored
from covary.data.base import Data
from covary.data.kinds import Floats
from covary.data.tables import Table, name_of, require_no_others, unused_name
from covary.errors import DataError
from covary.family import GAUSSIAN
from covary.fitting.reduction import Reduction, reduce_rows
from covary.fitting.regressions import array_rows, open_for_formula
from covary.formula.coding import absorbable_factors
from covary.formula.levels import CompleteRows
from covary.formula.lowering import learning_variables
from covary.formula.parsing import Formula, main_effects, outline_of, parse_formula
from covary.formula.request import Request
from covary.inference.covariance import CLASSICAL
from covary.models.ols import LinearFit, finish_linear
from covary.options import check_flag, check_level, check_weight_kind, listing, refuses_missing
from covary.sources.opening import Catalog, column_name, names_among, open_matrix
from covary.sources.plan import Needs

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
        options = [] if self.weights is None else [f"weights `{self.weights}`"]
        options += [] if self.intercept else ["no intercept"]
        options += [f"{self.weight_kind} weights"] if self.weight_kind else []
        return f"`{text}`" + (f" with {' and '.join(options)}" if options else "")

    def _options(self) -> tuple[Any, ...]:
        return self.weights, self.weight_kind, self.intercept, self.formula is None

    def _meaning_beside(self, other: "_Model") -> Formula:
        """Its formula, however that was spaced. Columns that no batch has settled are taken to be the other's."""
        settled = self if self.columns is not None else replace(self, columns=other.columns, response=other.response)
        if settled.columns is None:
            settled = replace(settled, columns=("",))
        return replace(settled.parsed(), text="")

    def shared_with(self, other: "_Model") -> "_Model":
        """Raises unless they are the same model."""
        alike = self._options() == other._options()
        if alike and self != other:
            alike = self._meaning_beside(other) == other._meaning_beside(self)
        if not alike:
            raise DataError(
                f"These are different models, which cannot be merged: {self.described()}, and {other.described()}."
            )
        return self if self.columns is not None else replace(self, columns=other.columns, response=other.response)


class _Total(NamedTuple):
    """All that an accumulator has taken in. It is replaced as one."""

    model: _Model
    reduction: Reduction[_core.LeastSquares]
    is_weighted: bool  # whether any row has a weight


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
        if formula is not None and (learned := learning_variables(outline_of(formula).variables)):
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
        self._now = _Total(model, Reduction(_core.LeastSquares()), is_weighted=weights is not None)
        self._direct_designs: tuple[_core.Design, ...] = ()  # of the last arrays whose columns were the state's
        self._library = ""
        self._lock = threading.Lock()

    @property
    def n(self) -> int:
        """Rows used so far."""
        with self._lock:
            return self._now.reduction.state.rows.used

    @property
    def n_dropped(self) -> int:
        with self._lock:
            return self._now.reduction.state.rows.dropped

    def __repr__(self) -> str:
        return f"<LeastSquares of {self._now.model.described()}, {self.n:,} rows>"

    def update(self, data: Any, y: Any = None, weights: Any = None) -> "LeastSquares":
        """Adds the rows of a table or any source; or of X and y. If it fails, none is added."""
        model = self._now.model
        rows = array_rows(data, y, weights, model.weight_kind, model.intercept, self._refuse_missing, GAUSSIAN)
        if rows is not None and rows.design in self._direct_designs and data.size <= MOST_LOCKED_VALUES:
            with self._lock:
                self._now.reduction.state.update(rows.design, rows.source)
            return self
        model, request, found = self._request(data, y, weights)
        self._add(model, reduce_rows(request, found, self._refuse_missing), request.weights is not None)
        total = self._now.reduction
        has_plain_columns = total.predictors == tuple(((name, None),) for name in model.columns or ())
        if rows is not None and has_plain_columns and set(total.kinds.values()) == {"numbers"}:
            self._direct_designs = (rows.design, *self._direct_designs[:1])
        return self

    def merge(self, other: "LeastSquares") -> "LeastSquares":
        """Adds the rows of another accumulator of the same model, which is left as it is."""
        if not isinstance(other, LeastSquares):
            raise DataError(f"A LeastSquares can be merged only with another, not with a {type(other).__name__}.")
        self._add(*other._snapshot())
        return self

    def result(self, *, level: float = 0.95) -> LinearFit:
        """The fit of the rows so far, as from `ols`. It has no rows of its own, so no residuals or robust errors."""
        return self._result(check_level(level), self._now.model.weight_kind)

    def _result(self, level: float, weight_kind: str | None) -> LinearFit:
        model, reduction, is_weighted = self._snapshot()
        _core.require_rows(reduction.state.rows)
        table = reduction.empty_table()
        formula = model.parsed()
        weights = model.weights or (unused_name("weights", formula.columns) if is_weighted else None)
        if weights is not None and weights not in table.names:
            table.add(weights, np.empty(0))
        request = Request(formula, weights=weights, weight_kind=weight_kind if weights else None, absorbs=True)
        rows, sums = reduction.finish(request, table, refuse_missing=False)
        fit = finish_linear(rows, level, CLASSICAL, _core.solve_least_squares(sums, rows.design), sums)
        fit = replace(fit, _rows=None, _library=self._library)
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
            model = replace(accumulator._now.model, columns=names, response=own["response"])

            def absorbable(reduction: Reduction[_core.LeastSquares]) -> dict[str, str]:
                request = Request(model.parsed(), weights=model.weights, absorbs=True)
                table = reduction.empty_table()
                stored.check(
                    names is not None and set(CompleteRows.of(request, table).factors) == set(reduction.levels)
                )
                return absorbable_factors(request, table)

            reduction = stored.reduction_from(header, values, absorbable)
            accumulator._now = _Total(model, reduction, bool(header["weighted"]))
            return accumulator

        return stored.unpack("LeastSquares", data, build)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.restore_accumulator, ("LeastSquares", self.to_bytes())

    def _snapshot(self) -> _Total:
        with self._lock:
            return self._now._replace(reduction=self._now.reduction.copy())

    def _add(self, model: _Model, reduction: Reduction[_core.LeastSquares], is_weighted: bool) -> None:
        with self._lock:
            mine, total, was_weighted = self._now
            self._now = _Total(mine.shared_with(model), total.merged(reduction), was_weighted or is_weighted)

    def _request(self, data: Any, y: Any, weights: Any) -> tuple[_Model, Request, Data]:
        model = self._now.model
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
            model, catalog = _with_columns_of(model, data, y, weights)
        else:
            if data is None:
                raise DataError("A batch must be a table, not None.")
            catalog = open_for_formula(model.formula, data, [weights])
            roles = names_among(weights)
            if model.columns is None:
                has_dot = outline_of(model.formula).has_dot
                model = replace(model, columns=tuple(name for name in catalog.names if has_dot and name not in roles))
            elif model.columns:
                require_no_others(catalog.names, [*model.columns, *roles])
        request = Request(
            model.parsed(),
            weights=None if weights is None else column_name(catalog, weights, "weights"),
            weight_kind=model.weight_kind,
            absorbs=True,
        )
        found = catalog.select(request.columns())
        self._library = found.library or self._library
        return model, request, found


def _with_columns_of(model: _Model, x: Any, y: Any, weights: Any) -> tuple[_Model, Catalog]:
    """The model's columns are those of its first X. Later tables are matched by name, and arrays by position."""
    catalog, names = open_matrix(x, "X", [weights], needs=Needs(every_column=True))
    names = [name for name in names if name not in names_among(weights)]
    if model.columns is None:
        return replace(model, columns=tuple(names), response=catalog.add(name_of(y, "y"), y)), catalog
    if len(names) != len(model.columns) or (catalog.names and set(names) != set(model.columns)):
        raise DataError(
            f"X has the {len(names)} columns {listing(names)}, but earlier it had the {len(model.columns)} columns "
            f"{listing(model.columns)}."
        )
    if not catalog.names:
        catalog = Table(dict(zip(model.columns, catalog.select(names).columns(names), strict=True)))
    catalog.add(model.response, y)
    return model, catalog
