"""From the arguments of a regression to a specification and its rows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from covary import _core
from covary.data.columns import is_plain
from covary.data.kinds import Floats, Numbers, view_of
from covary.data.tables import Table, column_keys, column_name, is_frame, name_of, split_matrix
from covary.errors import DataError
from covary.fitting.plans import specify
from covary.formula.coding import Binary, Request
from covary.formula.parsing import main_effects, mentioned_variables, parse_formula, uses_every_column
from covary.formula.specification import Rows, Specification
from covary.formula.steps import learn_constants, learned_variables
from covary.sources.distributed import DaskStream, is_dask
from covary.sources.opening import StreamTable, table_for
from covary.sources.readers import is_query, is_stream

MOST_KEYS = 32
Problem: TypeAlias = tuple[Specification, Rows, str]  # the last is the library of the frames to return
_main_effects = lru_cache(maxsize=64)(main_effects)


def array_problem(
    x: Any,
    y: Any,
    weights: Any,
    weight_kind: str | None,
    intercept: bool,
    refuse_missing: bool,
    binary: Binary | None = None,
) -> Problem | None:
    """From X, y and any weights that the core reads as they are; otherwise None."""
    weighted = weights is not None
    if not (is_plain(x) and is_plain(y) and y.ndim == 1 and 1 <= x.ndim <= 2):
        return None
    if (weighted and not (is_plain(weights) and weights.ndim == 1)) or (binary and binary.event is not None):
        return None
    width, outcome = x.shape[1] if x.ndim == 2 else 1, y.dtype.char if binary else ""
    specification, design = array_regression(width, weighted, weight_kind, intercept, refuse_missing, outcome)
    return specification, Rows(design, [[x, y, weights] if weighted else [x, y]]), ""


def regression_problem(
    model: Any,
    data: Any,
    weights: Any,
    weight_kind: str | None,
    cluster: Any,
    intercept: bool,
    refuse_missing: bool,
    binary: Binary | None = None,
) -> Problem:
    """From a formula and a table, or from X and y."""
    if cluster is None and (
        problem := array_problem(model, data, weights, weight_kind, intercept, refuse_missing, binary)
    ):
        return problem
    again = "a logistic fit takes" if binary else ""
    request = regression_request(model, data, weights, cluster, intercept, binary, weight_kind=weight_kind, again=again)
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
    weight_kind: str | None = None,
    again: str = "",
    by: Any = None,
    absorbs: bool = False,
    on: str | None = None,
) -> Request:
    """`again` says what needs a second pass, if anything does. `on` names a rolling fit's times, which are read too."""
    has_names = not isinstance(model, (np.ndarray, list, tuple))
    labels = [] if not has_names else [cluster] if by is None else [cluster, *keys_of(by)]
    roles = named(weights, on, *labels)
    if isinstance(model, str):
        if data is None:
            raise DataError('A formula needs the data that holds its columns, as in ("y ~ x", df).')
        table = table_for(data)
        if table.stream:
            if again:
                table.stream.require_repeatable(again)
            if on is not None:
                table.stream.hold()
                table.want(on)
            want_formula(table, model, weights, labels)
        dotted = tuple([name for name in table.names if name not in roles]) if "." in model else ()
        formula = parse_formula(model, dotted, intercept)
        for name in formula.mentioned:
            table.require(name)
    else:
        if data is None or isinstance(data, str):
            raise DataError('Pass predictors and a response, as in (X, y), or a formula and data, as in ("y ~ x", df).')
        table, names = table_of(model, "X", again)
        response = table.add(name_of(data, "y"), data)
        formula = _main_effects(response, tuple([name for name in names if name not in roles]), intercept)
    weights = None if weights is None else column_name(table, weights, "weights")
    cluster = None if cluster is None else column_name(table, cluster, "cluster", is_label=True)
    keys = () if by is None else key_names(table, by, has_names)
    request = Request(formula, table, weights, binary, cluster, absorbs=absorbs, by=keys, weight_kind=weight_kind)
    if not table.stream:
        return request
    table.use(request.columns() if on is None else [*request.columns(), on])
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


def named(*roles: Any) -> list[str]:
    """The weights, labels and times that were given by name. `.` leaves those out."""
    return [role for role in roles if isinstance(role, str)]


def want_formula(table: Table, text: str, weights: Any, labels: Sequence[Any] = ()) -> None:
    """Tells a stream which names were given."""
    if not table.stream:
        return
    variables = mentioned_variables(text)
    if learned := learned_variables(variables):
        table.stream.require_repeatable(f"`{learned[0].name}` takes")
    for _, expression in variables:
        for name in expression.columns():
            table.want(name, expression.operation == "C")
    for name in named(weights, *labels):
        table.want(name, name is not weights)
    if uses_every_column(text):
        table.stream.use_every_column()


def table_of(values: Any, argument: str, again: str = "") -> tuple[Table, list[str]]:
    """A table, and the names of its columns, from a table, a source or an array."""
    if is_plain(values):
        return _table_of_array(values, argument)
    if is_frame(values):
        return (table := Table(values)), list(table.names)
    if isinstance(values, Iterator) and not is_query(values):  # of batches, or of an array's rows
        first = list(islice(values, 1))
        values = chain(first, values) if is_stream(first) else [*first, *values]
    if is_dask(values) and not (hasattr(values, "columns") and values.ndim == 2):
        arrays = StreamTable(DaskStream(None))
        return arrays, arrays.add_array(values)
    is_batches = isinstance(values, Iterator) or (isinstance(values, list | tuple) and is_stream(values))
    if not (column_keys(values) is not None or is_batches or is_dask(values) or is_query(values)):
        return _table_of_array(values, argument)
    table = table_for(values)
    if table.stream:
        if again:
            table.stream.require_repeatable(again)
        for name in table.names:
            table.want(name)
        if argument == "X":
            table.stream.use_every_column()
    return table, list(table.names)


def _table_of_array(values: Any, argument: str) -> tuple[Table, list[str]]:
    table, columns = Table(), split_matrix(values, argument)
    return table, [table.add(name_of(column, f"x{j}"), column) for j, column in enumerate(columns)]


@lru_cache(maxsize=64)
def array_regression(
    width: int, weighted: bool, weight_kind: str | None, intercept: bool, refuse_missing: bool, outcome: str
) -> tuple[Specification, _core.Design]:
    """For plain arrays these depend on the shape alone, so they are worked out once, on no rows."""
    columns = np.empty((0, width)), np.empty(0, outcome or float), np.empty(0) if weighted else None
    request = regression_request(columns[0], columns[1], columns[2], None, intercept, Binary(None) if outcome else None)
    specification, rows = specify(request._replace(weight_kind=weight_kind), refuse_missing)
    return specification, rows.design


def request_of(specification: Specification, rows: Rows) -> Request:
    """What a regression was asked for."""
    if isinstance(rows.request, Request):
        return rows.request
    x, y, weights = [*rows.source[0], None][:3]
    binary = None if specification.event is None else Binary(None)
    return regression_request(
        x, y, weights, None, specification.intercept, binary, weight_kind=specification.weight_kind
    )


def excluding(specification: Specification, rows: Rows, positions: Any, weights: Floats) -> Request:
    """The request for a regression without some of its rows. They become missing, so the rest keep their places.
    `weights` are NaN in the rows that were not used."""
    chosen = np.array([positions] if np.isscalar(positions) else list(positions)).ravel()
    if chosen.size and chosen.dtype.kind not in "iu":
        raise DataError("Give the rows to leave out as whole-number positions. For a mask, use `np.flatnonzero(mask)`.")
    if (outside := chosen[(chosen >= len(weights)) | (chosen < -len(weights))]).size:
        raise DataError(f"There is no row {outside[0]}: positions run from 0 to {len(weights) - 1}.")
    mask = np.zeros(len(weights), bool)
    mask[chosen.astype(int)] = True
    request = request_of(specification, rows)
    table = request.table.extended()
    name = table.add("rows left out", Numbers(view_of(mask, mask), mask.dtype))
    excluded = request.excluded + int(np.count_nonzero(weights[mask] >= 0))
    return request._replace(table=table, exclusions=(*request.exclusions, name), excluded=excluded)
