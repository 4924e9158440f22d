"""Dask collections. Each partition is reduced where it is, and only states travel, merged in a tree.

A task keeps nothing between passes, so Dask can run it again on another worker when one is lost.
"""

import uuid
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from covary import _core, storage
from covary.data.base import Data, State
from covary.data.batches import Fingerprint, blank, conformed, is_blank, kind_of, require_kind
from covary.data.codebook import Codebook
from covary.data.kinds import Batch, Column, View, as_factor
from covary.data.tables import Table
from covary.errors import ChangedDataError, DataError
from covary.lazy import lazy
from covary.sources.partitions import DaskColumns, partitions_of
from covary.sources.passes import CHANGED
from covary.sources.plan import ReadPlan
from covary.sources.reader import Parts, Reader, parts_of
from covary.sources.streams import Stream
from covary.sources.views import StreamedColumn

FAN_IN = 8
T = TypeVar("T")


class DaskStream(Stream):
    """What is no reduction, such as ranks or residuals, reads the partitions here, one at a time."""

    def __init__(self, collections: Sequence[DaskColumns], plan: ReadPlan, beside: Table) -> None:
        names = tuple(name for columns in collections for name in columns.names)
        super().__init__(Reader(names, self._read_here), plan, beside)
        wanted = set(plan.columns)
        self._collections = [columns.only(wanted) for columns in collections if wanted.intersection(columns.names)]
        self._listed: set[str] = set()  # the columns whose codebooks are complete

    def load_if_short(self) -> bool:
        return False

    def draw_sample(self) -> None:
        """Rows do not travel, so there is none."""

    def fold(self, reduce: Callable[[Data], State]) -> State:
        if self._names_beside or self._is_read_here:
            return super().fold(reduce)
        return self._pass(partial(_reduce_table, reduce), _merge_states)

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        streamed = [view for view in views if isinstance(view, StreamedColumn)]
        if len(streamed) < len(views) or self._is_read_here:
            return super().run(function, before, views, after)
        self._list_levels([view.name for view in streamed if view.codebook and view.name not in self._listed])
        columns = [(view.name, view.codebook) for view in streamed]
        call = _Replay(function.__name__, storage.flatten(tuple(before)), storage.flatten(tuple(after)), columns, ())
        while True:
            try:
                return function(*before, [_core.Replay(call.totals, [])], *after)
            except _core.PassState:
                call = call.after_pass(self._pass(call.reduce, call.merge))

    @property
    def _is_read_here(self) -> bool:
        return self._plan.needs.all_rows or self.is_in_memory

    @lazy
    def _partitions(self) -> list[Any]:
        return partitions_of(self._collections)

    def _read_here(self, _: Sequence[str]) -> Parts:
        return parts_of(partition.compute() for partition in self._partitions)

    def _example(self, name: str) -> Column:
        kinds = self._scan.kinds
        if name not in kinds:
            table = next(columns for columns in self._collections if name in columns.names).made_up_rows()
            if table[name].dtype != object:
                conformed(table, [name], kinds)
            else:  # only its values can tell
                found, _ = self._tree(_Job(self._plan.columns, {}, partial(_kind_in, name), _merge_kinds))
                first, *others = sorted(found) or ["numbers"]
                require_kind(name, first, others[0] if others else first)
                kinds[name] = blank(first)
        return kinds[name]

    def _list_levels(self, names: list[str]) -> None:
        """The workers must agree on the codes, so a pass finds every label first."""
        if names:
            codebooks = self._pass(partial(_labels_of, names), _merge_labels)
            self.note_found({}, dict(zip(names, codebooks, strict=True)))
            self._listed.update(names)

    def _pass(self, reduce: Callable[[Batch], T], merge: Callable[[list[T]], T]) -> T:
        kinds = {name: self._example(name) for name in self._plan.columns}
        state, fingerprint = self._tree(_Job(self._plan.columns, kinds, reduce, merge))
        self._passes.require_same_rows(fingerprint, in_any_order=True)
        return state

    def _tree(self, job: "_Job[T]") -> tuple[T, Fingerprint]:
        from dask import delayed

        # The job goes into the graph once, as bytes that Dask does not search for tasks.
        shared = delayed(job, name=f"covary-job-{uuid.uuid4().hex}", traverse=False)
        tasks = [delayed(_reduce_partition)(shared, part, number) for number, part in enumerate(self._partitions)]
        while len(tasks) > 1:
            tasks = [delayed(_merge_partitions)(shared, *tasks[k : k + FAN_IN]) for k in range(0, len(tasks), FAN_IN)]
        outcome: tuple[T, Fingerprint] = tasks[0].compute()
        return outcome


@dataclass(frozen=True)
class _Replay:
    """A call of the core, and the totals of its passes so far. See `Replay` in the core."""

    function: str
    before: Any
    after: Any
    columns: list[tuple[str, Codebook | None]]
    totals: tuple[bytes, ...]

    def after_pass(self, total: bytes) -> "_Replay":
        return replace(self, totals=(*self.totals, total))

    def reduce(self, batch: Batch) -> bytes:
        def view(name: str, codebook: Codebook | None) -> View:
            return batch[name].view if codebook is None else codebook.look_up(as_factor(batch[name], name))

        return self._next_state([_core.Replay(self.totals, []), [view(*column) for column in self.columns]])

    def merge(self, states: list[bytes]) -> bytes:
        return self._next_state([_core.Replay(self.totals, states)])

    def _next_state(self, source: list[Any]) -> bytes:
        before = storage.restore(storage.FORMAT, self.before)
        after = storage.restore(storage.FORMAT, self.after)
        try:
            getattr(_core, self.function)(*before, source, *after)
        except _core.PassState as state:
            return bytes(state.args[0])
        raise RuntimeError("The processes of this fit disagree. Install the same covary on each.")


class _Job(Generic[T]):
    """Not a dataclass, whose fields Dask would search for tasks."""

    def __init__(
        self, names: Sequence[str], kinds: Batch, reduce: Callable[[Batch], T], merge: Callable[[list[T]], T]
    ) -> None:
        self.names = names
        self.kinds = kinds
        self.reduce = reduce
        self.merge = merge


def _reduce_partition(job: _Job[T], table: Any, number: int) -> tuple[T, Fingerprint]:
    try:
        batch = conformed(table, job.names, dict(job.kinds))
        fingerprint = Fingerprint.of(batch)
        return job.reduce(batch), fingerprint
    except ChangedDataError:
        raise ChangedDataError(CHANGED) from None
    except DataError as error:
        raise error.within(f"partition {number}") from None


def _merge_partitions(job: _Job[T], *parts: tuple[T, Fingerprint]) -> tuple[T, Fingerprint]:
    states, fingerprints = zip(*parts, strict=True)
    return job.merge(list(states)), reduce(Fingerprint.then, fingerprints)


def _reduce_table(reduce: Callable[[Data], State], batch: Batch) -> State:
    return reduce(Table(batch))


def _kind_in(name: str, batch: Batch) -> set[str]:
    return set() if is_blank(batch[name]) else {kind_of(batch[name])}


def _merge_kinds(parts: list[set[str]]) -> set[str]:
    return set().union(*parts)


def _merge_states(states: list[State]) -> State:
    """Dask may use a task's result again, so the first is copied before it is changed."""
    return reduce(lambda total, state: total.merged(state), states[1:], deepcopy(states[0]))


def _labels_of(names: list[str], batch: Batch) -> list[Codebook]:
    factors = [as_factor(batch[name], name) for name in names]
    return [Codebook.of(factor, range(len(factor.labels))) for factor in factors]


def _merge_labels(parts: list[list[Codebook]]) -> list[Codebook]:
    totals = [Codebook() for _ in parts[0]]
    for part in parts:
        for total, codebook in zip(totals, part, strict=True):
            total.merge(codebook)
    return totals
