"""The rows that a fitted model predicts from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covary.data.columns import is_plain
from covary.data.kinds import Floats, values_of
from covary.data.tables import Table, column_keys, split_matrix
from covary.errors import DataError
from covary.fitting.regressions import table_of
from covary.formula.levels import Census
from covary.formula.specification import Rows, Specification
from covary.options import listing
from covary.sources.distributed import is_dask
from covary.sources.opening import table_for
from covary.sources.readers import is_query, is_stream


def prediction_rows(specification: Specification, new: Any) -> tuple[Rows, str]:
    """New rows for a fitted model, by name from a table or by position from an array; and their library."""
    if specification.by_position and is_plain(new) and new.ndim == 2:
        width, design = specification.matrix_design
        if design and new.shape[1] == width:
            return Rows(design, [[new]]), ""
    names = [item.name for item in specification.predictor_inputs()]
    if is_query(new) or is_dask(new) or isinstance(new, Iterator) or (isinstance(new, list) and is_stream(new)):
        table = _new_rows_from_source(specification, new)
        return specification.new_rows(table, names), table.library
    if column_keys(new) is not None:
        table = Table(new)
        return specification.new_rows(table, names), table.library
    distinct = list(dict.fromkeys(names))
    labels = getattr(new, "index", None)
    is_a_row = getattr(labels, "inferred_type", "") == "string" and any(name in labels for name in distinct)  # type: ignore[operator]
    if is_a_row:
        return prediction_rows(specification, {name: [value] for name, value in new.items()})
    columns = split_matrix(new if hasattr(new, "__len__") and not isinstance(new, str) else [new], "new")
    if len(distinct) > 1 and not specification.by_position:
        raise DataError(f"Pass the new rows as a frame or dict with the columns {listing(distinct)}.")
    if distinct and len(columns) != len(distinct):
        raise DataError(f"The model has {len(distinct)} predictors, but the new rows have {len(columns)} columns.")
    table = Table(dict(zip(distinct or ["new"], columns, strict=False)))
    return specification.new_rows(table, names), table.library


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
                f"`{name}`. Add that, or pass `weights=`, on the scale of the fit's own."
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
            "be positive and finite."
        )
    return values


def _new_rows_from_source(specification: Specification, source: Any) -> Table:
    """Reads it once, for its length and its levels."""
    inputs = specification.predictor_inputs()
    table = table_of(source, "new")[0] if is_dask(source) else table_for(source)
    for item in inputs:
        table.want(item.name, item.levels is not None)
    table.use(item.name for item in inputs)
    if table.stream and not table.stream.is_repeatable:
        table.stream.hold()
    if factors := [item.name for item in inputs if item.levels is not None]:
        Census(factors, [], None).levels(table)
    return table
