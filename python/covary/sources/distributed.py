"""Dask collections. Each partition is reduced where it is, and only states travel, merged in a tree.

A task keeps nothing between passes, so Dask can run it again on another worker when one is lost.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from covary import _core, storage
from covary.data.batches import Batch, Fingerprint, blank, conformed, is_blank, kind_of, require_kind
from covary.data.codebook import Codebook
from covary.data.kinds import Column, View, as_factor
from covary.errors import ChangedDataError, DataError
from covary.sources.readers import Part, Reader, package_of
from covary.sources.streams import CHANGED, State, Stream
from covary.sources.views import StreamedColumn

FAN_IN = 8
T = TypeVar("T")


def is_dask(data: Any) -> bool:
    return package_of(data) in ("dask", "dask_expr")


class DaskStream(Stream):
    """What is no reduction, such as ranks or residuals, reads the partitions here, one at a time."""

    def __init__(self, frame: Any) -> None:
        super().__init__([])
        self._collections: list[tuple[list[str], Any]] = []
        self._listed: set[str] = set()  # the columns whose codebooks are complete
        self._delayed: list[Any] | None = None
        if frame is not None:
            if not hasattr(frame, "columns"):
                raise DataError("The data must be a Dask DataFrame. Pass Dask arrays as (X, y), or as the columns.")
            self._collections.append(([str(key) for key in frame.columns], frame))

    def add(self, names: list[str], collection: Any) -> list[str]:
        """Adds a Series, or the columns of an array. Returns their names, changed if those were taken."""
        if not hasattr(collection, "ndim") or (collection.shape[1] if collection.ndim == 2 else 1) != len(names):
            raise DataError(f"`{names[0]}` must be one column of a Dask DataFrame or array.")
        taken = {name for own, _ in self._collections for name in own}
        names = [_untaken(name, taken) for name in names]
        self._collections.append((names, collection))
        self.wanted |= dict.fromkeys(names, False)
        self._opened = None
        return names

    def _open(self) -> Reader:
        return Reader(tuple(name for names, _ in self._collections for name in names), self._read_here)

    def _read_here(self, _: Sequence[str]) -> Iterator[Part]:
        return ((partition.compute(), "", None) for partition in self._partitions())

    def _in_use(self) -> list[tuple[list[str], Any]]:
        """Each collection that is needed, cut down to the columns that are."""
        used, kept = set(self.in_use()), []
        for names, collection in self._collections:
            if hasattr(collection, "columns") and collection.ndim == 2:
                collection = collection[[key for key in collection.columns if str(key) in used]]
                names = [name for name in names if name in used]
            if used.intersection(names):
                kept.append((names, collection))
        return kept

    def _partitions(self) -> list[Any]:
        from dask import config, delayed

        if self._delayed is None:
            names, collections = zip(*self._in_use(), strict=True)
            # Dask's tuning joins partitions by the share of the columns in use, which differs between X and y.
            with config.set({"optimization.tune.active": False} if len(collections) > 1 else {}):
                tasks = [item.to_delayed() for item in _aligned(collections)]
            blocks = [list(getattr(own, "flat", own)) for own in tasks]
            if len(counts := sorted({len(own) for own in blocks})) > 1:
                raise DataError(
                    f"The Dask columns have {counts[0]} and {counts[-1]} partitions, so their rows cannot be paired. "
                    "Put them in one DataFrame."
                )
            self._delayed = [delayed(partial(_as_table, names))(*own) for own in zip(*blocks, strict=True)]
        return self._delayed

    def example(self, name: str) -> Column:
        if name not in self._kinds:
            from dask.dataframe.utils import meta_nonempty
            from numpy import ones

            names, collection = next(own for own in self._in_use() if name in own[0])
            is_array = hasattr(collection, "chunks")
            made_up = ones((1, len(names)), collection.dtype) if is_array else meta_nonempty(collection._meta)
            if (table := _as_table([names], made_up))[name].dtype != object:
                conformed(table, [name], self._kinds)
            else:  # only its values can tell
                first, *others = sorted(self._tree(partial(_kind_in, name), _merge_kinds, {})) or ["numbers"]
                require_kind(name, first, others[0] if others else first)
                self._kinds[name] = blank(first)
        return self._kinds[name]

    def draw_sample(self) -> None:
        """Rows do not travel, so there is none."""

    def hold_if_short(self) -> bool:
        return False

    def fold(self, state_of: Callable[[Batch], State], extras: Batch) -> State | None:
        if extras or self.held is not None:
            return super().fold(state_of, extras)
        return self._tree(state_of, _merge_states)

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        own = [view for view in views if isinstance(view, StreamedColumn)]
        if len(own) < len(views) or self.holds_all or self.held is not None:
            return super().run(function, before, views, after)
        if unlisted := [view.name for view in own if view.is_coded and view.name not in self._listed]:
            for name, labels in zip(unlisted, self._tree(partial(_labels_of, unlisted), _merge_labels), strict=True):
                self.codebooks[name].merge(labels)
            self._listed.update(unlisted)
        columns = [(view.name, self.codebooks[view.name] if view.is_coded else None) for view in own]
        call = _Replay(function.__name__, storage.flatten(tuple(before)), storage.flatten(tuple(after)), columns, ())
        while True:
            try:
                return function(*before, [_core.Relay(call.totals, [])], *after)
            except _core.PassState:
                call = call.after_pass(self._tree(call.reduce, call.merge))

    def _tree(self, reduce: Callable[[Batch], T], merge: Callable[[list[T]], T], kinds: Batch | None = None) -> T:
        from dask import delayed

        kinds = {name: self.example(name) for name in self.in_use()} if kinds is None else kinds
        # The job goes into the graph once, as bytes that Dask does not search for tasks.
        job = delayed(_Job(self.in_use(), kinds, reduce, merge), name=f"covary-job-{uuid.uuid4().hex}", traverse=False)
        tasks = [delayed(_reduce_partition)(job, part, number) for number, part in enumerate(self._partitions())]
        while len(tasks) > 1:
            tasks = [delayed(_merge_partitions)(job, *tasks[k : k + FAN_IN]) for k in range(0, len(tasks), FAN_IN)]
        state: T
        state, mark = tasks[0].compute()
        self._finish(mark, in_any_order=True)
        return state


def _untaken(name: str, taken: set[str]) -> str:
    return _untaken(name + "'", taken) if name in taken else name


def _aligned(collections: Sequence[Any]) -> list[Any]:
    """Cuts arrays into whole rows, and where their lengths are known, into the same ones."""
    known = [item for item in collections if hasattr(item, "chunks") and item.shape[0] == item.shape[0]]
    if len(lengths := sorted({item.shape[0] for item in known})) > 1:
        raise DataError(f"The Dask arrays have {lengths[0]:,} and {lengths[-1]:,} rows. They must be the same length.")

    def align(item: Any) -> Any:
        rows = {0: known[0].chunks[0]} if any(item is other for other in known) else {}
        return item.rechunk(rows | ({1: -1} if item.ndim == 2 else {})) if hasattr(item, "chunks") else item

    return [align(item) for item in collections]


def _as_table(names: Sequence[list[str]], *blocks: Any) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for own, block in zip(names, blocks, strict=True):
        by_position = getattr(block, "iloc", block)
        table |= {name: by_position[:, j] if block.ndim == 2 else block for j, name in enumerate(own)}
    return table


@dataclass(frozen=True)
class _Replay:
    """A call of the core, and the totals of its passes so far. See `Relay` in the core."""

    function: str
    before: Any
    after: Any
    columns: list[tuple[str, Codebook | None]]
    totals: tuple[bytes, ...]

    def after_pass(self, total: bytes) -> "_Replay":
        return _Replay(self.function, self.before, self.after, self.columns, (*self.totals, total))

    def reduce(self, batch: Batch) -> bytes:
        def view(name: str, codebook: Codebook | None) -> View:
            return batch[name].view if codebook is None else codebook.look_up(as_factor(batch[name], name))

        return self._next_state([_core.Relay(self.totals, []), [view(*column) for column in self.columns]])

    def merge(self, states: list[bytes]) -> bytes:
        return self._next_state([_core.Relay(self.totals, states)])

    def _next_state(self, source: list[Any]) -> bytes:
        before, after = (storage.restore(storage.FORMAT, own) for own in (self.before, self.after))
        try:
            getattr(_core, self.function)(*before, source, *after)
        except _core.PassState as state:
            return bytes(state.args[0])
        raise RuntimeError("The processes of this fit disagree. Install the same covary on each.")


class _Job(Generic[T]):
    def __init__(
        self, names: list[str], kinds: dict[str, Column], reduce: Callable[[Batch], T], merge: Callable[[list[T]], T]
    ) -> None:
        self.names, self.kinds, self.reduce, self.merge = names, kinds, reduce, merge


def _reduce_partition(job: _Job[T], table: Any, number: int) -> tuple[T, Fingerprint]:
    try:
        batch = conformed(table, job.names, dict(job.kinds))
        mark = Fingerprint.of(batch)
        return job.reduce(batch), mark
    except ChangedDataError:
        raise ChangedDataError(CHANGED) from None
    except DataError as error:
        raise error.within(f"partition {number}") from None


def _merge_partitions(job: _Job[T], *parts: tuple[T, Fingerprint]) -> tuple[T, Fingerprint]:
    states, marks = zip(*parts, strict=True)
    return job.merge(list(states)), reduce(Fingerprint.then, marks)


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
        for total, own in zip(totals, part, strict=True):
            total.merge(own)
    return totals
