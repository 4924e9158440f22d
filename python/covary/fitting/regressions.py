"""From the arguments of a regression to its request and data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covary.data.base import Data
from covary.data.columns import is_plain
from covary.data.kinds import Floats, Numbers, view_of
from covary.data.tables import Table, name_of
from covary.errors import DataError
from covary.family import GAUSSIAN, Family
from covary.fitting.keys import key_names, keys_of
from covary.fitting.plans import PLANS, keep_plan, model_rows
from covary.fitting.rows import Rows
from covary.formula.lowering import learning_variables
from covary.formula.parsing import main_effects, outline_of, parse_formula
from covary.formula.request import Request
from covary.sources.opening import Catalog, column_name, is_table, names_among, open_data, open_matrix
from covary.sources.plan import ONE_PASS, Needs


def array_rows(
    x: Any, y: Any, weights: Any, weight_kind: str | None, intercept: bool, refuse_missing: bool, family: Family
) -> Rows | None:
    """From X, y and any weights that the core reads as they are; otherwise None. The plan follows from their shapes."""
    if not (is_plain(x) and is_plain(y) and y.ndim == 1 and 1 <= x.ndim <= 2):
        return None
    is_weighted = weights is not None
    if is_weighted and not (is_plain(weights) and weights.ndim == 1):
        return None
    key = family, x.shape[1:], y.dtype.char, is_weighted, weight_kind, intercept, refuse_missing
    if (plan := PLANS.get(key)) is None:
        asked = regression_request(x, y, weights=weights, weight_kind=weight_kind, intercept=intercept, family=family)
        plan = keep_plan(key, model_rows(*asked, refuse_missing))
    return Rows(*plan, [[x, y, weights] if is_weighted else [x, y]])


def regression_request(
    model: Any,
    data: Any,
    needs: Needs = ONE_PASS,
    *,
    family: Family = GAUSSIAN,
    event: Any = None,
    intercept: bool = True,
    weights: Any = None,
    weight_kind: str | None = None,
    cluster: Any = None,
    by: Any = None,
    times: str | None = None,
    absorbs: bool = False,
) -> tuple[Request, Data]:
    """From a formula and a table or source, or from X and y. `times` names those of a rolling fit, to be read too."""
    has_names = not isinstance(model, np.ndarray | list | tuple)
    labels = [cluster, *keys_of(by)] if has_names else []
    roles = names_among(weights, times, *labels)  # these are predictors only where a formula names them
    if isinstance(model, str):
        if data is None:
            raise DataError('A formula needs the data that holds its columns, as in ("y ~ x", df).')
        catalog = open_for_formula(model, data, [weights, times], labels, needs)
        others = tuple([name for name in catalog.names if name not in roles]) if "." in model else ()
        formula = parse_formula(model, others, intercept)
        for name in formula.mentioned_columns:
            catalog.require(name)
    else:
        if data is None or isinstance(data, str):
            raise DataError('Pass predictors and a response, as in (X, y), or a formula and data, as in ("y ~ x", df).')
        catalog, names = open_matrix(model, "X", [weights, times], labels, needs._replace(every_column=True))
        response = catalog.add(name_of(data, "y"), data)
        formula = main_effects(response, [name for name in names if name not in roles], intercept)
    request = Request(
        formula,
        family,
        event,
        weights=None if weights is None else column_name(catalog, weights, "weights"),
        weight_kind=weight_kind,
        cluster=None if cluster is None else column_name(catalog, cluster, "cluster"),
        by=key_names(catalog, by, has_names),
        absorbs=absorbs,
    )
    return request, catalog.select([*request.columns(), *names_among(times)])


def open_for_formula(
    text: str, data: Any, columns: Sequence[Any], labels: Sequence[Any] = (), needs: Needs = ONE_PASS
) -> Catalog:
    """As `open_data`, with the columns that the formula names and the passes that it takes."""
    if is_table(data):
        return Table(data)
    variables, has_dot = outline_of(text)
    named = [name for variable in variables for name in variable.expression.columns()]
    factors = [variable.column for variable in variables if variable.expression.operation == "C"]
    if learning := learning_variables(variables):
        needs = needs._replace(second_pass_for=needs.second_pass_for or f"`{learning[0].name}`")
    return open_data(data, [*named, *columns], [*factors, *labels], needs._replace(every_column=has_dot))


def rows_without(rows: Rows, positions: Any, weights: Floats) -> Rows:
    """The rows at these positions become missing, so the rest keep their places. `weights` are NaN in the rows that
    were not used."""
    chosen = np.array([positions] if np.isscalar(positions) else list(positions)).ravel()
    if chosen.size and chosen.dtype.kind not in "iu":
        raise DataError("Give the rows to leave out as whole-number positions. For a mask, use `np.flatnonzero(mask)`.")
    if (outside := chosen[(chosen >= len(weights)) | (chosen < -len(weights))]).size:
        raise DataError(f"There is no row {outside[0]}: positions run from 0 to {len(weights) - 1}.")
    mask = np.zeros(len(weights), bool)
    mask[chosen.astype(int)] = True
    data, name = rows.data.with_column("rows left out", Numbers(view_of(mask, mask), mask.dtype))
    request = rows.request
    excluded = request.excluded + int(np.count_nonzero(weights[mask] >= 0))
    return model_rows(request._replace(exclusions=(*request.exclusions, name), excluded=excluded), data)
