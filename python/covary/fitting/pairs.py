"""From the arguments of a correlation or a line to its request and data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.data.base import Data
from covary.data.columns import is_plain
from covary.data.kinds import Numbers, view_of
from covary.data.tables import Table, column_keys, split_matrix
from covary.errors import DataError
from covary.fitting.keys import key_names, keys_of
from covary.fitting.plans import PLANS, keep_plan, model_rows
from covary.fitting.rows import Rows
from covary.formula.expressions import column_variable, transformed
from covary.formula.parsing import Formula, main_effects
from covary.formula.request import Request
from covary.formula.specification import Step
from covary.sources.opening import column_name, open_data
from covary.sources.plan import ONE_PASS, Needs


class Pair(NamedTuple):
    """How y is regressed on x."""

    purpose: str  # for the error if either holds no numbers
    x_function: str | None = None
    y_function: str | None = None
    intercept: bool = True

    def formula(self, x: str, y: str) -> Formula:
        predictor = transformed(self.x_function, x) if self.x_function else column_variable(x)
        response = transformed(self.y_function, y) if self.y_function else column_variable(y)
        return Formula(f"{response.name} ~ {predictor.name}", response, (predictor,), ((0,),), self.intercept)


CORRELATION = Pair("a correlation")


def line_pair(log: bool, intercept: bool = True) -> Pair:
    function = "log10" if log else None
    return Pair("a line", function, function, intercept)


def pair_rows(pair: Pair, x: Any, y: Any, data: Any, refuse_missing: bool, needs: Needs = ONE_PASS) -> Rows:
    """From two columns, or two names and a table or source."""
    if data is None and is_plain(x) and is_plain(y) and x.ndim == y.ndim == 1:
        key = pair, refuse_missing
        plan = PLANS.get(key) or keep_plan(key, model_rows(*pair_request(pair, x, y, None), refuse_missing))
        return Rows(*plan, [[x, y]])
    request, found = pair_request(pair, x, y, data, needs)
    if not found.is_streamed:  # the result need not keep the other columns of a frame in memory
        found = Table({name: found.column(name) for name in request.columns()}, found.library)
    return model_rows(request, found, refuse_missing)


def pair_request(
    pair: Pair, x: Any, y: Any, data: Any, needs: Needs = ONE_PASS, *, by: Any = None, others: Sequence[str] = ()
) -> tuple[Request, Data]:
    """`others` name more columns to be read."""
    catalog = open_data(data, [x, y, *others], keys_of(by), needs)
    has_data = data is not None
    x = column_name(catalog, x, "x", has_data)
    y = column_name(catalog, y, "y", has_data)
    request = Request(pair.formula(x, y), by=key_names(catalog, by, has_data))
    found = catalog.select([*request.columns(), *others])
    for name in (x, y):
        found.numbers(name, pair.purpose)
    return request, found


def partial_request(x: Any, y: Any, given: Any, data: Any, by: Any, needs: Needs) -> tuple[Request, Data]:
    """The regression of y on the given columns and then x."""
    keys = column_keys(given)
    controls = [] if keys is not None else _controls(given)
    catalog = open_data(data, [x, y, *controls], keys_of(by), needs)
    has_data = data is not None
    x = column_name(catalog, x, "x", has_data)
    y = column_name(catalog, y, "y", has_data)
    if keys is not None:
        names = [catalog.add(str(key), given[key]) for key in keys]
    else:
        names = list(dict.fromkeys(column_name(catalog, one, f"given{k}", has_data) for k, one in enumerate(controls)))
    request = Request(main_effects(y, [*names, x]), by=key_names(catalog, by, has_data or keys is not None))
    found = catalog.select(request.columns())
    for name in (x, y):
        found.numbers(name, "a correlation")
        if name in names:
            raise DataError(f"`{name}` is one of the pair, so it cannot also be given.", option="given")
    return request, found


def _controls(given: Any) -> list[Any]:
    """Each is a name or a column."""
    if isinstance(given, str):
        return [given]
    is_listed = isinstance(given, list | tuple) and all(isinstance(item, str) or np.ndim(item) for item in given)
    return list(given) if is_listed else split_matrix(given, "given")


def ranked(request: Request, data: Data, refuse_missing: bool = False) -> tuple[Table, dict[str, _core.TiePattern]]:
    """Each column of a formula without transforms, as its ranks among the complete rows; and the ties of each."""
    names = request.formula.columns
    views = [data.numbers(name, "a rank correlation").view for name in names]
    design = _core.Design([Step("input", name) for name in names], [], refuse_missing=refuse_missing)
    ranks, ties = _core.complete_ranks(design, [views])
    columns = [Numbers(view_of(row, null_value=_core.NO_RANK), row.dtype) for row in ranks]
    return Table(dict(zip(names, columns, strict=True)), data.library), dict(zip(names, ties, strict=True))
