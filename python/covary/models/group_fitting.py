"""How `by=` fits its groups: from a state per group in one pass, or from a copy of each group's rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.base import Data
from covary.data.kinds import Floats
from covary.display.numbers import counted
from covary.errors import DataError, NoRowsError
from covary.fitting.groups import FittedGroups, Keys, Split, SplitRows, streamed_group
from covary.fitting.plans import model_rows
from covary.fitting.reduction import reduce_rows
from covary.fitting.rows import Rows
from covary.formula.request import Request
from covary.formula.specification import Specification
from covary.inference.grouped import NAMES, GroupSums
from covary.models.grouped import OK, GroupedFit, GroupRows
from covary.models.result import Result, read_only
from covary.options import listing

# A few small groups each get the ordinary fit, last digits and all. For a wide model, that is also the quicker.
FEWEST_VALUES = 20_000
FEWEST_GROUPS = 20
MOST_PREDICTORS = 12


class Fitted(NamedTuple):
    """As the core gives it."""

    figures: Floats  # a column per group
    faults: NDArray[np.intp]  # the place of each group's among the messages, or 0
    messages: list[str]
    doubtful: NDArray[np.intp]  # the groups that a state could not vouch for


class GroupMethod(NamedTuple):
    """What an entry point asks for. Each of the first two ways to fit gives the parts of a `Fitted`."""

    title: str
    kind: str
    options: dict[str, Any]  # of GroupSums
    from_states: Callable[[_core.GroupedLeastSquares, _core.Design], Any] | None  # None if the fit needs the rows
    from_rows: Callable[[_core.GroupedRows, Rows], Any]
    alone: Callable[[Request, Data, Specification], Result]  # the fit of one group, given the model of them all
    terms: tuple[str, ...] | None = None  # if not those of the formula


class _Outcome(NamedTuple):
    specification: Specification
    fitted: Fitted
    keys: Keys
    sequence: NDArray[np.intp]  # of the groups
    rows: int
    table_of: Callable[[int, Any], Data] | None  # the rows of a group, given its number and its key


def fit_groups(request: Request, data: Data, method: GroupMethod, refuse_missing: bool, level: float) -> GroupedFit:
    request = request.with_constants(data)
    if data.is_streamed and method.from_states:
        outcome = _from_stream(request, data, method, refuse_missing)
    else:
        outcome = _from_table(request, data.in_memory(request.columns()), method, refuse_missing)
    specification = outcome.specification
    fitted = outcome.fitted
    table_of = outcome.table_of
    used, dropped = fitted.figures[:2]
    groups = outcome.sequence[(used + dropped)[outcome.sequence] > 0]
    if len(groups) == 0:
        raise NoRowsError(f"There are no groups to fit: no row has a value of {listing(request.by)}.")
    names = ("n", "n_dropped", *NAMES[method.kind])
    values = fitted.figures.T.take(groups, axis=0)
    sums = GroupSums(method.kind, names, values, len(specification.terms), specification.intercept, **method.options)
    status, reasons = _statuses(sums, specification, fitted.faults[groups], [OK, *fitted.messages[1:]])

    def fit_alone(place: int, key: Any) -> Result:
        assert table_of is not None
        table = table_of(int(groups[place]), key)
        return method.alone(request._replace(by=(), is_one_group=True), table, specification)

    learning = request.formula.learning_variables
    keys = outcome.keys.chosen(groups)
    return GroupedFit(
        method.title,
        specification,
        data.library,
        level,
        method.terms or specification.terms,
        keys._replace(labels=tuple(map(tuple, keys.labels))),
        sums._replace(values=read_only(values)),
        status,
        tuple(reasons),
        outcome.rows,
        tuple(f"`{variable.name}` takes its constants from all the groups together." for variable in learning),
        GroupRows(fit_alone if table_of else None, [data.native_type(name) for name in request.by]),
    )


def _from_stream(request: Request, stream: Data, method: GroupMethod, refuse_missing: bool) -> _Outcome:
    reduction = reduce_rows(request, stream, refuse_missing)
    assert method.from_states is not None
    assert reduction.groups is not None
    rows, states = reduction.finish(request, reduction.empty_table(), refuse_missing=False)
    fitted = Fitted(*method.from_states(states, rows.design))
    keys, sequence = reduction.groups.sorted_keys(request.by, tuple(reduction.kinds[name] for name in request.by))
    table_of = (lambda _, key: streamed_group(request, stream, key)) if stream.is_repeatable else None
    return _Outcome(rows.specification, fitted, keys, sequence, reduction.groups.rows, table_of)


def _from_table(request: Request, table: Data, method: GroupMethod, refuse_missing: bool) -> _Outcome:
    split = Split.of(table, request.by)
    rows = model_rows(request, table)
    count = len(split.codes)
    if (model_count := len(rows.source[0][0])) != count:
        raise DataError(f"`{request.by[0]}` has {count:,} rows, but the model's columns have {model_count:,}.")
    grouped = SplitRows.of(rows.specification, rows.columns, split, refuse_missing)
    width = len(rows.specification.predictors)
    is_large = count * (width + 1) > FEWEST_VALUES or split.groups > FEWEST_GROUPS
    if method.from_states and is_large and width <= MOST_PREDICTORS:
        states = grouped.reduce()
        checksum = states.checksum
        fitted = Fitted(*method.from_states(states, rows.design))
        if len(fitted.doubtful):
            fitted = _with_refits(fitted, Fitted(*method.from_rows(split.rows_of(fitted.doubtful), rows)))
    else:
        checksum = grouped.checksum()  # first, since the fit of a group would only record a refusal as its fault
        fitted = Fitted(*method.from_rows(split.rows, rows))
    groups = FittedGroups(rows, grouped, checksum)
    return _Outcome(
        rows.specification, fitted, split.keys, split.order(), count, lambda group, _: groups.table_of(group)
    )


def _with_refits(fitted: Fitted, refitted: Fitted) -> Fitted:
    """Puts the fits of the doubtful groups' rows in their places."""
    fitted.figures[:, fitted.doubtful] = refitted.figures
    fitted.faults[fitted.doubtful] = np.where(refitted.faults > 0, refitted.faults + len(fitted.messages), 0)
    return fitted._replace(messages=fitted.messages + refitted.messages, doubtful=refitted.doubtful)


def _statuses(
    sums: GroupSums, specification: Specification, codes: NDArray[np.intp], reasons: list[str]
) -> tuple[NDArray[np.intp], list[str]]:
    """Adds the reasons that the core does not count as faults, and blanks the groups that they leave with no fit."""

    def mark(where: NDArray[np.bool_], reason: str, is_blank: bool) -> None:
        if (where := where & (codes == 0)).any():
            codes[where] = len(reasons)
            reasons.append(reason)
            if is_blank:
                sums.values[where, 2:] = np.nan

    if "rank" not in sums.names:
        return codes, reasons
    is_full = sums.cases() <= sums.figure("rank")
    is_short = sums.figure("rank") < sums.terms
    if sums.kind == "partial correlation":
        mark(is_full, f"There are too few complete rows: this correlation needs at least {sums.terms + 1}.", True)
        mark(
            np.isnan(sums.figure("partial_correlation")),
            "One of the pair is constant, or follows from the given columns.",
            True,
        )
        return codes, reasons
    if not np.count_nonzero(is_full | is_short):
        return codes, reasons
    mark(is_full & is_short, f"There are too few complete rows for {counted(sums.terms, 'term')}.", True)
    if sums.kind == "ols":
        mark(is_full, "Standard errors and tests are undefined: there are no more rows than terms.", False)
    if len(short := np.flatnonzero(is_short & (codes == 0))):
        packed = np.packbits(np.isnan(sums.block(0)[short]), axis=1)
        patterns, which = np.unique(np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)
        codes[short] = len(reasons) + which
        for pattern in patterns:
            aliased = (specification.terms[k] for k in np.flatnonzero(np.unpackbits(np.frombuffer(pattern, np.uint8))))
            reasons.append(
                f"Aliased, as absent, constant or a combination of other terms in this group: {listing(aliased)}."
            )
    return codes, reasons
