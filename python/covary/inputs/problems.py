"""From the arguments of an entry point to a specification and its rows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary._core import DataError
from covary.inputs.census import Census
from covary.inputs.coding import Binary, Request, specify
from covary.inputs.columns import is_plain
from covary.inputs.distributed import DaskStream, is_dask
from covary.inputs.formula import (
    Formula,
    column_variable,
    main_effects,
    mentioned_variables,
    parse_formula,
    transformed,
    uses_every_column,
)
from covary.inputs.kinds import Numbers, view_of
from covary.inputs.options import listing
from covary.inputs.readers import is_query, is_stream
from covary.inputs.recipe import learn_constants, learned_variables
from covary.inputs.sources import StreamTable, table_for
from covary.inputs.specification import Rows, Specification, Step
from covary.inputs.tables import Table, column_keys, column_name, name_of, split_matrix

MOST_KEYS = 32
FLOAT = np.dtype(float)
Problem: TypeAlias = tuple[Specification, Rows, str]  # the last is the library of the frames to return


def array_problem(
    x: Any, y: Any, weights: Any, intercept: bool, refuse_missing: bool, binary: Binary | None = None
) -> Problem | None:
    """From X, y and any weights that the core reads as they are; otherwise None."""
    weighted = weights is not None
    if not (is_plain(x) and is_plain(y) and y.ndim == 1 and 1 <= x.ndim <= 2):
        return None
    if (weighted and not (is_plain(weights) and weights.ndim == 1)) or (binary and binary.event is not None):
        return None
    width, outcome = x.shape[1] if x.ndim == 2 else 1, y.dtype.char if binary else ""
    specification, design = array_regression(width, weighted, intercept, refuse_missing, outcome)
    return specification, Rows(design, [[x, y, weights] if weighted else [x, y]]), ""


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
    if cluster is None and (problem := array_problem(model, data, weights, intercept, refuse_missing, binary)):
        return problem
    request = regression_request(
        model, data, weights, cluster, intercept, binary, again="a logistic fit takes" * bool(binary)
    )
    if stream := request.table.stream:
        stream.keeps_sample = binary is not None
        if not stream.is_repeatable:
            stream.hold()
    specification, rows = specify(request, refuse_missing)
    if stream and binary:
        stream.draw_sample()
    return specification, rows, request.table.library


def regression_request(
    model: Any,
    data: Any,
    weights: Any,
    cluster: Any,
    intercept: bool,
    binary: Binary | None = None,
    *,
    again: str = "",
    by: Any = None,
) -> Request:
    """`again` says what needs a second pass, if anything does."""
    has_names = isinstance(model, str) or not isinstance(model, np.ndarray | list | tuple)
    labels = [cluster, *keys_of(by)] if has_names else []
    if isinstance(model, str):
        if data is None:
            raise DataError('A formula needs the data that holds its columns, as in ("y ~ x", df).')
        table = table_for(data)
        if table.stream and again:
            table.stream.require_repeatable(again)
        roles = want_formula(table, model, weights, labels)
        formula = parse_formula(model, tuple(name for name in table.names if name not in roles), intercept)
        for variable in formula.variables:
            for name in variable.expression.columns():
                table.require(name)
    else:
        if data is None or isinstance(data, str):
            raise DataError('Pass predictors and a response, as in (X, y), or a formula and data, as in ("y ~ x", df).')
        table, names = table_of(model, "X", again)
        roles = [name for name in (weights, *labels) if isinstance(name, str)]
        response = table.add(name_of(data, "y"), data)
        formula = main_effects(response, [name for name in names if name not in roles], intercept)
    weights = None if weights is None else column_name(table, weights, "weights")
    cluster = None if cluster is None else column_name(table, cluster, "cluster", is_label=True)
    request = Request(formula, table, weights, binary, cluster, by=key_names(table, by, has_names))
    if not table.stream:
        return request
    table.use(request.columns())
    return request._replace(learned=learn_constants(request.variables(), table))


def keys_of(by: Any) -> list[Any]:
    """The keys in a `by` argument: a name or a column, or a list of those."""
    is_several = isinstance(by, list | tuple) and all(isinstance(key, str) or np.ndim(key) for key in by[:100])
    return [] if by is None else list(by) if is_several else [by]


def key_names(table: Table, by: Any, has_data: bool = True) -> tuple[str, ...]:
    keys = keys_of(by) if has_data or not isinstance(by, list | tuple) or not by or np.ndim(by[0]) else [by]
    if len(keys) > MOST_KEYS:
        raise DataError(
            f"`by` lists {len(keys):,} keys, and the limit is {MOST_KEYS}. Pass a column of labels as an array."
        )
    if by is not None and not keys:
        raise DataError("`by` must give one or more keys.")
    return tuple(
        column_name(table, key, f"by{k}" if len(keys) > 1 else "by", has_data, True) for k, key in enumerate(keys)
    )


def want_formula(table: Table, text: str, weights: Any, labels: Sequence[Any] = ()) -> list[str]:
    """Tells a stream which names were given. Returns those of the weights and labels, which `.` leaves out."""
    roles = [name for name in (weights, *labels) if isinstance(name, str)]
    if table.stream:
        variables = mentioned_variables(text)
        if learned := learned_variables(variables):
            table.stream.require_repeatable(f"`{learned[0].name}` takes")
        for _, expression in variables:
            for name in expression.columns():
                table.want(name, expression.operation == "C")
        for name in roles:
            table.want(name, name is not weights)
        if uses_every_column(text):
            table.stream.use_every_column()
    return roles


def table_of(values: Any, argument: str, again: str = "") -> tuple[Table, list[str]]:
    """A table, and the names of its columns, from a table, a source or an array."""
    if isinstance(values, Iterator) and not is_query(values):  # of batches, or of an array's rows
        first = list(islice(values, 1))
        values = chain(first, values) if is_stream(first) else [*first, *values]
    if is_dask(values) and not (hasattr(values, "columns") and values.ndim == 2):
        arrays = StreamTable(DaskStream(None))
        return arrays, arrays.add_array(values)
    is_batches = isinstance(values, Iterator) or (isinstance(values, list | tuple) and is_stream(values))
    if column_keys(values) is not None or is_batches or is_dask(values) or is_query(values):
        table = table_for(values)
        if table.stream and again:
            table.stream.require_repeatable(again)
        for name in table.names:
            table.want(name)
        if table.stream and argument == "X":
            table.stream.use_every_column()
        return table, list(table.names)
    table, columns = Table(), split_matrix(values, argument)
    return table, [table.add(name_of(column, f"x{j}"), column) for j, column in enumerate(columns)]


@lru_cache(maxsize=64)
def array_regression(
    width: int, weighted: bool, intercept: bool, refuse_missing: bool, outcome: str
) -> tuple[Specification, _core.Design]:
    """For plain arrays these depend on the shape alone, so they are worked out once, on no rows."""
    columns = np.empty((0, width)), np.empty(0, outcome or float), np.empty(0) if weighted else None
    request = regression_request(columns[0], columns[1], columns[2], None, intercept, Binary(None) if outcome else None)
    specification, rows = specify(request, refuse_missing)
    return specification, rows.design


def request_of(specification: Specification, rows: Rows) -> Request:
    """What a regression was asked for."""
    if isinstance(rows.request, Request):
        return rows.request
    x, y, weights = [*rows.source[0], None][:3]
    binary = None if specification.event is None else Binary(None)
    return regression_request(x, y, weights, None, specification.intercept, binary)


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
    x: Any,
    y: Any,
    data: Any,
    purpose: str,
    refuse_missing: bool,
    log: bool = False,
    intercept: bool = True,
    one_pass: bool = False,
    again: str = "",
) -> Problem:
    """From two columns, or two names and a table. A source that can be read only once is held in memory, unless the
    caller makes `one_pass`; or is refused, if `again` says why."""
    if data is None and is_plain(x) and is_plain(y) and x.ndim == y.ndim == 1:
        specification, design = specify_pair("x", "y", FLOAT, FLOAT, log, intercept, refuse_missing)
        return specification, Rows(design, [[x, y]]), ""
    table = table_for(data, x, y)
    x, y = column_name(table, x, "x", data is not None), column_name(table, y, "y", data is not None)
    if table.stream and again:
        table.stream.require_repeatable(again)
    if table.stream and not table.stream.is_repeatable and not one_pass:
        table.stream.hold()
    columns = [table.numbers(name, purpose) for name in dict.fromkeys([x, y])]
    specification, design = specify_pair(x, y, columns[0].dtype, columns[-1].dtype, log, intercept, refuse_missing)
    return specification, Rows.of(design, [*columns], table), table.library


def grouped_pair_request(
    x: Any, y: Any, data: Any, by: Any, purpose: str, log: bool = False, intercept: bool = True
) -> Request:
    table, has_data = table_for(data, x, y), data is not None
    x, y = column_name(table, x, "x", has_data), column_name(table, y, "y", has_data)
    request = Request(pair_formula(x, y, log, intercept), table, by=key_names(table, by, has_data))
    for name in (x, y):
        table.numbers(name, purpose)
    return request


def pair_formula(x: str, y: str, log: bool, intercept: bool) -> Formula:
    variables = [transformed("log10", name) if log else column_variable(name) for name in (x, y)]
    return Formula(f"{variables[1].name} ~ {variables[0].name}", variables[1], (variables[0],), ((0,),), intercept)


@lru_cache(maxsize=256)
def specify_pair(
    x: str, y: str, x_dtype: np.dtype[Any], y_dtype: np.dtype[Any], log: bool, intercept: bool, refuse_missing: bool
) -> tuple[Specification, _core.Design]:
    """These depend on the names and types alone, so they are worked out once, on no rows."""
    table = Table({x: np.empty(0, x_dtype), y: np.empty(0, y_dtype)})
    specification, rows = specify(Request(pair_formula(x, y, log, intercept), table), refuse_missing)
    return specification, rows.design


def pair_request(specification: Specification, rows: Rows) -> Request:
    """The regression of a pair's y on its x."""
    names = [item.name for item in specification.inputs]
    table = Table(dict(zip(names, rows.owners or rows.source[0], strict=True)))
    log = specification.is_logged
    return Request(pair_formula(names[0], names[-1], log, specification.intercept), table)


def partial_request(x: Any, y: Any, given: Any, data: Any, by: Any = None) -> Request:
    """The regression of y on the given columns and then x."""
    table, has_data = table_for(data, x, y), data is not None
    x, y = column_name(table, x, "x", has_data), column_name(table, y, "y", has_data)
    if isinstance(given, str):
        given = [given]
    elif (own := column_keys(given)) is not None:
        given = [table.add(str(key), given[key]) for key in own]
        has_data = True
    elif not isinstance(given, list | tuple) or not all(isinstance(item, str) or np.ndim(item) for item in given):
        given = split_matrix(given, "given")
    names = list(dict.fromkeys(column_name(table, item, f"given{k}", has_data) for k, item in enumerate(given)))
    keys = key_names(table, by, has_data)
    for name in (x, y):
        table.numbers(name, "a correlation")
        if name in names:
            raise DataError(f"`{name}` is one of the pair, so it cannot also be given.")
    return Request(main_effects(y, [*names, x]), table, by=keys)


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
    inputs = specification.predictor_inputs()
    is_matrix = specification.by_position and is_plain(new) and new.ndim == 2 and new.shape[1] == len(inputs) > 0
    if is_matrix and all(item.levels is None and not item.unit for item in inputs):
        steps = specification.steps[: specification.predictor_steps]
        return Rows(_core.Design(steps, specification.predictors, intercept=specification.intercept), [[new]]), ""
    names = [item.name for item in inputs]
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


def _new_rows_from_source(specification: Specification, source: Any) -> Table:
    """Reads it once, for its length and its levels."""
    inputs = specification.predictor_inputs()
    table = table_of(source, "new")[0] if is_dask(source) else table_for(source)
    for item in inputs:
        table.want(item.name, item.levels is not None)
    table.use(item.name for item in inputs)
    if not table.stream.is_repeatable:
        table.stream.hold()
    if factors := [item.name for item in inputs if item.levels is not None]:
        Census(factors, [], None).levels(table)
    return table
