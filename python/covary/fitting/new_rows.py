"""The rows that a fitted model predicts from."""

from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.data.columns import is_plain
from covary.data.kinds import UNITS, Column, Floats, Source, View, values_of
from covary.data.tables import Table, column_keys, split_matrix
from covary.errors import DataError
from covary.formula.levels import CompleteRows, codes_in_use, levels_in_use
from covary.formula.specification import Input, Specification
from covary.options import listing
from covary.sources.kinds import is_dask, is_repeatable
from covary.sources.opening import is_source, open_data, open_matrix
from covary.sources.plan import Needs


class NewRows(NamedTuple):
    design: _core.Design
    source: Source
    library: str


def prediction_rows(specification: Specification, new: Any) -> NewRows:
    """New rows for a fitted model, by name from a table or by position from an array."""
    if specification.by_position and is_plain(new) and new.ndim == 2:
        width, design = specification.matrix_design
        if design and new.shape[1] == width:
            return NewRows(design, [[new]], "")
    inputs = specification.predictor_inputs()
    data = _source_of(inputs, new) if is_source(new) else _table_of(inputs, new, specification.by_position)
    columns = [_column_like(item, data, specification) for item in inputs]
    views: list[View] = [column.view for column in columns] or [np.broadcast_to(0.0, data.row_count())]
    return NewRows(specification.prediction_design(columns), [views], data.library)


def _table_of(inputs: list[Input], new: Any, by_position: bool) -> Table:
    if column_keys(new) is not None:
        return Table(new)
    names = list(dict.fromkeys(item.name for item in inputs))
    index: Any = getattr(new, "index", None)
    if getattr(index, "inferred_type", "") == "string" and any(name in index for name in names):  # one row of a frame
        return Table({name: [value] for name, value in new.items()})
    columns = split_matrix(new if hasattr(new, "__len__") and not isinstance(new, str) else [new], "new")
    if len(names) > 1 and not by_position:
        raise DataError(f"Pass the new rows as a frame or dict with the columns {listing(names)}.")
    if names and len(columns) != len(names):
        raise DataError(f"The model has {len(names)} predictors, but the new rows have {len(columns)} columns.")
    return Table(dict(zip(names or ["new"], columns, strict=False)))


def _source_of(inputs: list[Input], new: Any) -> Data:
    """It is read more than once: for its length and its levels, and then for the predictions."""
    names = [item.name for item in inputs]
    factors = [item.name for item in inputs if item.levels is not None]
    if is_dask(new):
        catalog, _ = open_matrix(new, "new")
    else:
        catalog = open_data(new, names, factors, Needs(all_rows=not is_repeatable(new)))
    data = catalog.select(names)
    levels_in_use(CompleteRows(factors), data)
    return data


def _column_like(fitted: Input, data: Data, specification: Specification) -> Column:
    """The new rows' column for an input, which must have its unit or its levels."""
    name = fitted.name
    if fitted.levels is None:
        numbers = data.numbers(name, "the fitted model")
        if (unit := UNITS.get(numbers.dtype.kind, "")) != fitted.unit:
            raise DataError(
                f"`{name}` counts {unit or 'plain numbers'} here, "
                f"but {fitted.unit or 'plain numbers'} in the fitted data.",
                column=name,
            )
        return numbers
    factor = data.factor(name)
    if (is_new := specification.is_new_level(fitted, factor.labels)).any():
        (is_used,) = codes_in_use([name], [factor], 1)
        if unseen := [factor.labels[code] for code in np.flatnonzero(is_new & is_used).tolist()]:
            raise DataError(
                f"`{name}` has a level that the fit never saw: {listing(unseen)}. "
                f"The fitted levels are {listing(fitted.levels)}.",
                column=name,
            )
    return factor


def prediction_weights(specification: Specification, new: Any, weights: Any, count: int) -> Floats | float:
    """The inverse variance of each of `count` new rows, beside that of a fitted row of weight 1."""
    if weights is None:
        if specification.weights < 0 or specification.weight_kind in ("frequency", "sampling"):
            return 1.0
        weights = specification.weights_name
    name = weights if isinstance(weights, str) else "weights"
    if isinstance(weights, str):
        if name not in map(str, column_keys(new) or ()):
            raise DataError(
                f"The limits for a new case depend on its weight, and the new rows are not a table with the column "
                f"`{name}`. Add that, or pass `weights=`, on the scale of the fit's own.",
                column=name,
                option="weights",
            )
        table = Table(new)
    else:
        table = Table({name: [weights] if np.ndim(weights) == 0 else weights})
    values = values_of(table.numbers(name, "a weight").view)
    if len(values) != count and np.ndim(weights) > 0:
        raise DataError(f"There are {len(values):,} weights for {count:,} new rows. Give one for each, or one number.")
    if len(bad := np.flatnonzero((values <= 0) | np.isinf(values))):
        raise DataError(
            f"`{name}` is {values[bad[0]]:g} in new row {bad[0]} (counting from 0), but the weight of a new case must "
            "be positive and finite.",
            row=int(bad[0]),
            column=name,
            option="weights",
        )
    return values
