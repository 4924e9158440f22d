"""From the arguments of an entry point to a specification and its rows."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from covary import _core
from covary._core import DataError
from covary.inputs.coding import Binary, specify
from covary.inputs.columns import is_plain
from covary.inputs.expressions import Expression
from covary.inputs.formula import Formula, Variable, column_variable, parse_formula
from covary.inputs.options import listing
from covary.inputs.specification import Rows, Specification
from covary.inputs.tables import Table, column_keys, name_of, split_matrix

FLOAT = np.dtype(float)
Problem: TypeAlias = tuple[Specification, Rows, str]  # the last is the library of the frames to return


def regression_problem(
    model: Any, data: Any, weights: Any, intercept: bool, refuse_missing: bool, binary: Binary | None = None
) -> Problem:
    """From a formula and a table, or from X and y."""
    if is_plain(model) and is_plain(data) and data.ndim == 1 and 1 <= model.ndim <= 2:
        weighted = weights is not None
        if (not weighted or (is_plain(weights) and weights.ndim == 1)) and (binary is None or binary.event is None):
            width = model.shape[1] if model.ndim == 2 else 1
            outcome = data.dtype.char if binary else ""
            specification, design = _array_regression(width, weighted, intercept, refuse_missing, outcome)
            return specification, Rows(design, [[model, data, weights] if weighted else [model, data]]), ""
    if isinstance(model, str):
        if data is None:
            raise DataError('A formula needs the data that holds its columns, as in ("y ~ x", df).')
        table = Table(data)
        others = tuple(name for name in table.names if not (isinstance(weights, str) and name == weights))
        formula = parse_formula(model, others, intercept)
    else:
        table, formula = _main_effects(model, data, weights, intercept)
    if weights is not None and not isinstance(weights, str):
        weights = table.add(name_of(weights, "weights"), weights)
    return *specify(formula, table, weights, binary, refuse_missing), table.library


def _main_effects(x: Any, y: Any, weights: Any, intercept: bool) -> tuple[Table, Formula]:
    if y is None or isinstance(y, str):
        raise DataError('Pass predictors and a response, as in (X, y), or a formula and data, as in ("y ~ x", df).')
    if column_keys(x) is None:
        table, columns = Table(), split_matrix(x, "X")
        names = [table.add(name_of(column, f"x{j}"), column) for j, column in enumerate(columns)]
    else:
        table = Table(x)
        names = [name for name in table.names if not (isinstance(weights, str) and name == weights)]
    response = table.add(name_of(y, "y"), y)
    shown = names if len(names) <= 6 else [*names[:2], "...", names[-1]]
    text = f"{response} ~ {' + '.join(['0'] * (not intercept) + shown) or '1'}"
    terms = tuple((j,) for j in range(len(names)))
    return table, Formula(text, column_variable(response), tuple(map(column_variable, names)), terms, intercept, True)


@lru_cache(maxsize=64)
def _array_regression(
    width: int, weighted: bool, intercept: bool, refuse_missing: bool, outcome: str
) -> tuple[Specification, _core.Design]:
    """For plain arrays these depend on the shape alone, so they are worked out once, on no rows."""
    if width > _core.MAX_PREDICTORS:
        raise DataError(f"`X` has {width:,} columns, and the limit is {_core.MAX_PREDICTORS:,}. Is it transposed?")
    table, formula = _main_effects(np.empty((0, width)), np.empty(0, outcome or float), None, intercept)
    weights = table.add("weights", np.empty(0)) if weighted else None
    specification, rows = specify(formula, table, weights, Binary(None) if outcome else None, refuse_missing)
    return specification, rows.design


def pair_problem(
    x: Any, y: Any, data: Any, purpose: str, refuse_missing: bool, log: bool = False, intercept: bool = True
) -> Problem:
    """From two columns, or two names and a table."""
    if data is None and is_plain(x) and is_plain(y) and x.ndim == y.ndim == 1:
        specification, design = _specify_pair("x", "y", FLOAT, FLOAT, log, intercept, refuse_missing)
        return specification, Rows(design, [[x, y]]), ""
    table = Table(data)
    names = [column_name(table, values, default, data is not None) for values, default in ((x, "x"), (y, "y"))]
    columns = [table.numbers(name, purpose) for name in dict.fromkeys(names)]
    dtypes = columns[0].dtype, columns[-1].dtype
    specification, design = _specify_pair(*names, *dtypes, log, intercept, refuse_missing)
    return specification, Rows(design, [[column.view for column in columns]], columns), table.library


def column_name(table: Table, values: Any, default: str, has_data: bool) -> str:
    """The name in `table` of an argument that is either a name or a column."""
    if not isinstance(values, str):
        return table.add(name_of(values, default), values)
    if not has_data:
        raise DataError(f"`{default}` is the name {values!r}, so pass the table that holds it as `data=`.")
    return values


@lru_cache(maxsize=256)
def _specify_pair(
    x: str, y: str, x_dtype: np.dtype[Any], y_dtype: np.dtype[Any], log: bool, intercept: bool, refuse_missing: bool
) -> tuple[Specification, _core.Design]:
    """These depend on the names and types alone, so they are worked out once, on no rows."""
    variables = [column_variable(x), column_variable(y)]
    if log:
        names = [f"log10({variable.name})" for variable in variables]
        variables = [
            Variable(n, Expression("log10", n, (v.expression,))) for n, v in zip(names, variables, strict=True)
        ]
    formula = Formula(f"{variables[1].name} ~ {variables[0].name}", variables[1], (variables[0],), ((0,),), intercept)
    table = Table({x: np.empty(0, x_dtype), y: np.empty(0, y_dtype)})
    specification, rows = specify(formula, table, None, None, refuse_missing)
    return specification, rows.design


def prediction_rows(specification: Specification, new: Any) -> tuple[Rows, str]:
    """New rows for a fitted model, by name from a table or by position from an array; and their library."""
    names = [item.name for item in specification.predictor_inputs()]
    if column_keys(new) is not None:
        table = Table(new)
        return specification.new_rows(table, names), table.library
    distinct = list(dict.fromkeys(names))
    columns = split_matrix([new] if np.isscalar(new) else new, "new")
    if len(distinct) > 1 and not specification.by_position:
        raise DataError(f"Pass the new rows as a frame or dict with the columns {listing(distinct)}.")
    if distinct and len(columns) != len(distinct):
        raise DataError(f"The model has {len(distinct)} predictors, but the new rows have {len(columns)} columns.")
    table = Table(dict(zip(distinct or ["new"], columns, strict=False)))
    return specification.new_rows(table, names), table.library
