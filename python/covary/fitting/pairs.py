"""From the arguments of a correlation or a line to a specification and its rows."""

from functools import lru_cache
from typing import Any

import numpy as np

from covary import _core
from covary.data.columns import is_plain
from covary.data.kinds import Numbers, view_of
from covary.data.tables import Table, column_keys, column_name, split_matrix
from covary.errors import DataError
from covary.fitting.plans import specify
from covary.fitting.regressions import Problem, key_names
from covary.formula.coding import Request
from covary.formula.parsing import Formula, column_variable, main_effects, transformed
from covary.formula.specification import Rows, Specification, Step
from covary.sources.opening import table_for

FLOAT = np.dtype(float)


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


def with_ranks(request: Request) -> Request:
    return ranks_and_ties(request, False)[0]


def ranks_and_ties(request: Request, refuse_missing: bool) -> tuple[Request, dict[str, _core.TiePattern]]:
    """Replaces each column of a request without transforms by its ranks among the complete rows."""
    names = list(dict.fromkeys(variable.name for variable in (*request.formula.variables, request.formula.response)))
    views = [request.table.numbers(name, "a rank correlation").view for name in names]
    design = _core.Design([Step("input", name) for name in names], [], refuse_missing=refuse_missing)
    ranks, ties = _core.complete_ranks(design, [views])
    columns = [Numbers(view_of(row, null_value=_core.NO_RANK), row.dtype) for row in ranks]
    return request._replace(table=Table(dict(zip(names, columns, strict=True)))), dict(zip(names, ties, strict=True))
