"""From the arguments of an entry point to a specification and its rows."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary._core import DataError
from covary.inputs.coding import Binary, Request, specify
from covary.inputs.columns import is_plain
from covary.inputs.formula import Formula, column_variable, main_effects, parse_formula, transformed
from covary.inputs.kinds import Numbers, view_of
from covary.inputs.options import listing
from covary.inputs.specification import Rows, Specification, Step
from covary.inputs.tables import Table, column_keys, column_name, name_of, split_matrix

FLOAT = np.dtype(float)
Problem: TypeAlias = tuple[Specification, Rows, str]  # the last is the library of the frames to return


def regression_problem(
    model: Any,
    data: Any,
    weights: Any,
    cluster: Any,
    intercept: bool,
    refuse_missing: bool,
    binary: Binary | None = None,
) -> Problem:
    """From a formula and a table, or from X and y."""
    if cluster is None and is_plain(model) and is_plain(data) and data.ndim == 1 and 1 <= model.ndim <= 2:
        weighted = weights is not None
        if (not weighted or (is_plain(weights) and weights.ndim == 1)) and (binary is None or binary.event is None):
            width = model.shape[1] if model.ndim == 2 else 1
            outcome = data.dtype.char if binary else ""
            specification, design = _array_regression(width, weighted, intercept, refuse_missing, outcome)
            return specification, Rows(design, [[model, data, weights] if weighted else [model, data]]), ""
    request = _regression_request(model, data, weights, cluster, intercept, binary)
    return *specify(request, refuse_missing), request.table.library


def _regression_request(
    model: Any, data: Any, weights: Any, cluster: Any, intercept: bool, binary: Binary | None
) -> Request:
    roles = [name for name in (weights, cluster) if isinstance(name, str)]
    if isinstance(model, str):
        if data is None:
            raise DataError('A formula needs the data that holds its columns, as in ("y ~ x", df).')
        table = Table(data)
        formula = parse_formula(model, tuple(name for name in table.names if name not in roles), intercept)
    else:
        if data is None or isinstance(data, str):
            raise DataError('Pass predictors and a response, as in (X, y), or a formula and data, as in ("y ~ x", df).')
        table, names = table_of(model, "X")
        formula = main_effects(
            table.add(name_of(data, "y"), data), [name for name in names if name not in roles], intercept
        )
    weights = None if weights is None else column_name(table, weights, "weights")
    return Request(formula, table, weights, binary, None if cluster is None else column_name(table, cluster, "cluster"))


def table_of(values: Any, argument: str) -> tuple[Table, list[str]]:
    """A table, and the names of its columns, from a table or an array."""
    if column_keys(values) is not None:
        table = Table(values)
        return table, list(table.names)
    table, columns = Table(), split_matrix(values, argument)
    if len(columns) > _core.MAX_PREDICTORS:
        raise DataError(
            f"`{argument}` has {len(columns):,} columns, and the limit is {_core.MAX_PREDICTORS:,}. Is it transposed?"
        )
    return table, [table.add(name_of(column, f"x{j}"), column) for j, column in enumerate(columns)]


@lru_cache(maxsize=64)
def _array_regression(
    width: int, weighted: bool, intercept: bool, refuse_missing: bool, outcome: str
) -> tuple[Specification, _core.Design]:
    """For plain arrays these depend on the shape alone, so they are worked out once, on no rows."""
    columns = np.empty((0, width)), np.empty(0, outcome or float), np.empty(0) if weighted else None
    request = _regression_request(*columns, None, intercept, Binary(None) if outcome else None)
    specification, rows = specify(request, refuse_missing)
    return specification, rows.design


def request_of(specification: Specification, rows: Rows) -> Request:
    """What a regression was asked for."""
    if isinstance(rows.request, Request):
        return rows.request
    x, y, weights = [*rows.source[0], None][:3]
    binary = None if specification.event is None else Binary(None)
    return _regression_request(x, y, weights, None, specification.intercept, binary)


def excluding(specification: Specification, rows: Rows, positions: Any, is_used: NDArray[np.bool_]) -> Request:
    """The request for a regression without some of its rows. They become missing, so the rest keep their places."""
    chosen = np.ravel(positions if np.isscalar(positions) else list(positions))
    if chosen.size and chosen.dtype.kind not in "iu":
        raise DataError("Give the rows to leave out as whole-number positions. For a mask, use `np.flatnonzero(mask)`.")
    if (outside := chosen[(chosen >= len(is_used)) | (chosen < -len(is_used))]).size:
        raise DataError(f"There is no row {outside[0]}: positions run from 0 to {len(is_used) - 1}.")
    mask = np.zeros(len(is_used), bool)
    mask[chosen.astype(int)] = True
    request = request_of(specification, rows)
    table = request.table.extended()
    name = table.add("rows left out", Numbers(view_of(mask, mask), mask.dtype))
    excluded = request.excluded + int(np.count_nonzero(mask & is_used))
    return request._replace(table=table, exclusions=(*request.exclusions, name), excluded=excluded)


def pair_problem(
    x: Any, y: Any, data: Any, purpose: str, refuse_missing: bool, log: bool = False, intercept: bool = True
) -> Problem:
    """From two columns, or two names and a table."""
    if data is None and is_plain(x) and is_plain(y) and x.ndim == y.ndim == 1:
        specification, design = _specify_pair("x", "y", FLOAT, FLOAT, log, intercept, refuse_missing)
        return specification, Rows(design, [[x, y]]), ""
    table = Table(data)
    x, y = column_name(table, x, "x", data is not None), column_name(table, y, "y", data is not None)
    columns = [table.numbers(name, purpose) for name in dict.fromkeys([x, y])]
    specification, design = _specify_pair(x, y, columns[0].dtype, columns[-1].dtype, log, intercept, refuse_missing)
    return specification, Rows(design, [[column.view for column in columns]], columns), table.library


def _pair_formula(x: str, y: str, log: bool, intercept: bool) -> Formula:
    variables = [transformed("log10", name) if log else column_variable(name) for name in (x, y)]
    return Formula(f"{variables[1].name} ~ {variables[0].name}", variables[1], (variables[0],), ((0,),), intercept)


@lru_cache(maxsize=256)
def _specify_pair(
    x: str, y: str, x_dtype: np.dtype[Any], y_dtype: np.dtype[Any], log: bool, intercept: bool, refuse_missing: bool
) -> tuple[Specification, _core.Design]:
    """These depend on the names and types alone, so they are worked out once, on no rows."""
    table = Table({x: np.empty(0, x_dtype), y: np.empty(0, y_dtype)})
    specification, rows = specify(Request(_pair_formula(x, y, log, intercept), table), refuse_missing)
    return specification, rows.design


def pair_request(specification: Specification, rows: Rows) -> Request:
    """The regression of a pair's y on its x."""
    names = [item.name for item in specification.inputs]
    table = Table(dict(zip(names, rows.owners or rows.source[0], strict=True)))
    log = specification.steps[specification.response].operation == "log10"
    return Request(_pair_formula(names[0], names[-1], log, specification.intercept), table)


def partial_request(x: Any, y: Any, given: Any, data: Any) -> Request:
    """The regression of y on the given columns and then x."""
    table, has_data = Table(data), data is not None
    x, y = column_name(table, x, "x", has_data), column_name(table, y, "y", has_data)
    if isinstance(given, str):
        given = [given]
    elif (keys := column_keys(given)) is not None:
        given = [table.add(str(key), given[key]) for key in keys]
        has_data = True
    elif not isinstance(given, list | tuple) or not all(isinstance(item, str) or np.ndim(item) for item in given):
        given = split_matrix(given, "given")
    names = list(dict.fromkeys(column_name(table, item, f"given{k}", has_data) for k, item in enumerate(given)))
    for name in (x, y):
        table.numbers(name, "a correlation")
        if name in names:
            raise DataError(f"`{name}` is one of the pair, so it cannot also be given.")
    return Request(main_effects(y, [*names, x]), table)


def with_ranks(request: Request, refuse_missing: bool = False) -> Request:
    """Replaces each column of a request without transforms by its ranks among the complete rows."""
    names = list(dict.fromkeys(variable.name for variable in (*request.formula.variables, request.formula.response)))
    views = [request.table.numbers(name, "a rank correlation").view for name in names]
    design = _core.Design([Step("input", name) for name in names], [], refuse_missing=refuse_missing)
    ranks = [
        Numbers(view_of(row, null_value=_core.NO_RANK), row.dtype) for row in _core.complete_ranks(design, [views])
    ]
    return request._replace(table=Table(dict(zip(names, ranks, strict=True))))


def prediction_rows(specification: Specification, new: Any) -> tuple[Rows, str]:
    """New rows for a fitted model, by name from a table or by position from an array; and their library."""
    names = [item.name for item in specification.predictor_inputs()]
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
