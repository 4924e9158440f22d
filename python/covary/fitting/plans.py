"""From a request and its data to the rows that the core reads, by way of a plan.

Making a plan takes far longer than a small fit. It depends on the columns' types and levels and not on their values,
so plans are kept, under a key that holds all that they depend on.
"""

from collections.abc import Hashable
from types import NoneType
from typing import NamedTuple

from covary import _core
from covary.data.base import Data
from covary.data.kinds import PLAIN, Numbers
from covary.fitting.rows import Rows
from covary.formula import coding
from covary.formula.levels import CompleteRows, Levels, levels_in_use
from covary.formula.request import Request
from covary.formula.specification import Specification

MOST_PLANS = 128


class Plan(NamedTuple):
    request: Request
    specification: Specification
    design: _core.Design


PLANS: dict[Hashable, Plan] = {}


def keep_plan(key: Hashable, rows: Rows) -> Plan:
    if len(PLANS) >= MOST_PLANS:
        PLANS.clear()
    plan = PLANS[key] = Plan(rows.request, rows.specification, rows.design)
    return plan


def model_rows(request: Request, data: Data, refuse_missing: bool = False) -> Rows:
    types = tuple([column.dtype if type(column) is Numbers else None for column in data.columns(request.columns())])
    request = request.with_constants(data)
    levels = levels_in_use(CompleteRows.of(request, data), data)
    labels = _labels(data, levels)
    is_reusable = labels is not None and type(request.event) in (NoneType, str)  # an event of 1 would pass for True
    key = request, refuse_missing, types, labels
    if is_reusable and (plan := PLANS.get(key)):
        inputs = plan.specification.inputs
        columns = [data.column(item.name) if item.levels is None else data.factor(item.name) for item in inputs]
        return Rows(*plan, [[column.view for column in columns]], columns, data)
    coded = coding.code_model(request, data, levels, coding.factor_to_absorb(request, data, levels))
    rows = coded_rows(request, data, coded, refuse_missing)
    if is_reusable:
        keep_plan(key, rows)
    return rows


def coded_rows(request: Request, data: Data, coded: coding.Coded, refuse_missing: bool) -> Rows:
    specification, columns, _ = coded
    design = specification.design(columns, refuse_missing)
    return Rows(request, specification, design, [[column.view for column in columns]], columns, data)


def _labels(data: Data, levels: Levels) -> str | None:
    """Each factor's labels and levels, as text, which tells 1 from 1.0 and True. None if they are many or unusual."""
    labels = [data.factor(name).labels for name in levels]
    if any(len(found) > coding.MANY_LEVELS or not PLAIN.issuperset(map(type, found)) for found in labels):
        return None
    return repr((labels, levels))
