"""How `by=` fits its groups: from a state per group in one pass, or from a copy of each group's rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import Floats, Source
from covary.display.numbers import counted
from covary.errors import DataError
from covary.fitting.groups import FittedGroups, GroupedReduction, Keys, Split, SplitRows, in_memory, streamed_group
from covary.fitting.plans import specify
from covary.fitting.reduction import with_columns
from covary.formula.coding import Request
from covary.formula.specification import Specification
from covary.formula.steps import learn_constants, learned_variables
from covary.inference.grouped import NAMES, GroupSums
from covary.models.grouped import OK, GroupedFit, GroupRows
from covary.models.result import Result, read_only
from covary.options import listing

# A few small groups each get the ordinary fit, last digits and all. For a wide model, that is also the quicker.
FEWEST_VALUES = 20_000
FEWEST_GROUPS = 20
MOST_PREDICTORS = 12

# A column of figures per group; its fault's code; the faults; and the groups that a state could not vouch for.
Fitted = tuple[Floats, NDArray[np.intp], list[str], NDArray[np.intp]]


class GroupPlan(NamedTuple):
    """What an entry point asks for."""

    title: str
    kind: str
    options: dict[str, Any]  # of GroupSums
    from_states: Callable[[_core.GroupedLeastSquares, _core.Design], Fitted] | None  # None if the fit needs the rows
    from_rows: Callable[[_core.GroupedRows, _core.Design, Source, Specification], Fitted]
    alone: Callable[[Request, Specification], Result]  # the fit of one group's rows
    terms: tuple[str, ...] | None = None  # if not those of the formula


class _Outcome(NamedTuple):
    specification: Specification
    fitted: Fitted
    keys: Keys
    sequence: NDArray[np.intp]  # of the groups
    rows: int
    table_of: Callable[[int, Any], Any] | None  # the rows of a group, given its number and its key


def fit_groups(request: Request, plan: GroupPlan, refuse_missing: bool, level: float) -> GroupedFit:
    original, learned = request.table, learned_variables(request.variables())
    if learned and request.learned is None:  # so that a group fitted alone gets the same constants
        request = request._replace(learned=learn_constants(learned, request.table))
    if request.table.stream and plan.from_states:
        outcome = _from_stream(request, plan, refuse_missing)
    else:
        outcome = _from_table(request := in_memory(request), plan, refuse_missing)
    specification, (figures, faults, messages, _) = outcome.specification, outcome.fitted
    groups = outcome.sequence[(figures[0] + figures[1])[outcome.sequence] > 0]
    if len(groups) == 0:
        raise DataError(f"There are no groups to fit: no row has a value of {listing(request.by)}.")
    names, terms = ("n", "n_dropped", *NAMES[plan.kind]), len(specification.terms)
    values = figures.T.take(groups, axis=0)
    sums = GroupSums(plan.kind, names, values, terms, specification.intercept, **plan.options)
    status, reasons = _statuses(sums, specification, faults[groups], [OK, *messages[1:]])
    table_of = outcome.table_of

    def fit_alone(place: int, key: Any) -> Result:
        assert table_of is not None
        return plan.alone(
            request._replace(table=table_of(int(groups[place]), key), by=(), is_one_group=True), specification
        )

    notes = [f"`{own.name}` takes its constants from all the groups together." for own in learned]
    keys = outcome.keys.chosen(groups)
    return GroupedFit(
        plan.title,
        specification,
        request.table.library,
        level,
        plan.terms or specification.terms,
        keys._replace(labels=tuple(map(tuple, keys.labels))),
        sums._replace(values=read_only(values)),
        status,
        tuple(reasons),
        outcome.rows,
        tuple(notes),
        GroupRows(fit_alone if table_of else None, [original.native_type(name) for name in request.by]),
    )


def _from_stream(request: Request, plan: GroupPlan, refuse_missing: bool) -> _Outcome:
    assert plan.from_states is not None
    reduction = GroupedReduction.of(request, refuse_missing)
    coder = reduction.coder(request)
    specification, _ = coder.specify()
    state = with_columns(reduction.state, reduction.keys, tuple(coder.keys))
    fitted = plan.from_states(state, specification.design([]))
    stream = request.table.stream
    table_of = (lambda _, key: streamed_group(request, key)) if stream and stream.is_repeatable else None
    return _Outcome(specification, fitted, *reduction.sorted_keys(request.by), reduction.rows, table_of)


def _from_table(request: Request, plan: GroupPlan, refuse_missing: bool) -> _Outcome:
    split = Split.of(request.table, request.by)
    specification, rows = specify(request)
    count, width = len(split.codes), len(specification.predictors)
    if len(rows.source[0][0]) != count:
        raise DataError(
            f"`{request.by[0]}` has {count:,} rows, but the model's columns have {len(rows.source[0][0]):,}."
        )
    grouped = SplitRows.of(specification, rows.owners, split, refuse_missing)
    is_large = count * (width + 1) > FEWEST_VALUES or split.groups > FEWEST_GROUPS
    if plan.from_states and is_large and width <= MOST_PREDICTORS:
        state = grouped.reduce()
        checksum, fitted = state.checksum, plan.from_states(state, rows.design)
        if len(doubtful := fitted[3]):
            fitted = _with_refits(
                fitted, plan.from_rows(split.rows_of(doubtful), rows.design, rows.source, specification)
            )
    else:
        checksum = grouped.checksum()  # first, since a group's own fit would only record a refusal as its fault
        fitted = plan.from_rows(split.rows, rows.design, rows.source, specification)
    groups = FittedGroups(request, specification, grouped, checksum)
    return _Outcome(specification, fitted, split.keys, split.order(), count, lambda group, _: groups.table_of(group))


def _with_refits(fitted: Fitted, refitted: Fitted) -> Fitted:
    """Puts the fits of the doubtful groups' rows in their places."""
    figures, faults, messages, doubtful = fitted
    own_figures, own_faults, own_messages, none = refitted
    figures[:, doubtful] = own_figures
    faults[doubtful] = np.where(own_faults > 0, own_faults + len(messages), 0)
    return figures, faults, messages + own_messages, none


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
    is_full, is_short = sums.cases() <= sums.figure("rank"), sums.figure("rank") < sums.terms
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
