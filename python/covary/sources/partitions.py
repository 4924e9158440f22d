"""Dask collections as one list of partitions, each a table of the columns in use."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covary.errors import DataError


class DaskColumns(NamedTuple):
    """A DataFrame, Series or array, with a name for each of its columns."""

    names: tuple[str, ...]
    collection: Any

    def only(self, wanted: Collection[str]) -> "DaskColumns":
        """A DataFrame is cut down to these columns. An array is read whole."""
        frame = self.collection
        if not (hasattr(frame, "columns") and frame.ndim == 2):
            return self
        names = tuple(name for name in self.names if name in wanted)
        return DaskColumns(names, frame[[key for key in frame.columns if str(key) in wanted]])

    def made_up_rows(self) -> dict[str, Any]:
        """Of the declared types."""
        from dask.dataframe.utils import make_meta, meta_nonempty

        if _is_array(self.collection):
            return _as_table([self.names], np.ones((1, len(self.names)), self.collection.dtype))
        return _as_table([self.names], meta_nonempty(make_meta(self.collection)))


def partitions_of(columns: Sequence[DaskColumns]) -> list[Any]:
    """A delayed table for each."""
    from dask import config, delayed

    names, collections = zip(*columns, strict=True)
    # Dask's tuning joins partitions by the share of the columns in use, which differs between X and y.
    with config.set({"optimization.tune.active": False} if len(collections) > 1 else {}):
        tasks = [collection.to_delayed() for collection in _aligned(collections)]
    blocks = [list(getattr(grid, "flat", grid)) for grid in tasks]
    if len(counts := sorted(set(map(len, blocks)))) > 1:
        raise DataError(
            f"The Dask columns have {counts[0]} and {counts[-1]} partitions, so their rows cannot be paired. "
            "Put them in one DataFrame."
        )
    return [delayed(partial(_as_table, names))(*same_rows) for same_rows in zip(*blocks, strict=True)]


def _is_array(collection: Any) -> bool:
    return hasattr(collection, "chunks")


def _aligned(collections: Sequence[Any]) -> list[Any]:
    """Cuts arrays into whole rows, and where their lengths are known, into the same ones."""
    known = [item for item in collections if _is_array(item) and not np.isnan(item.shape[0])]
    if len(lengths := sorted({item.shape[0] for item in known})) > 1:
        raise DataError(f"The Dask arrays have {lengths[0]:,} and {lengths[-1]:,} rows. They must be the same length.")

    def align(array: Any) -> Any:
        rows = {0: known[0].chunks[0]} if any(array is other for other in known) else {}
        return array.rechunk(rows | ({1: -1} if array.ndim == 2 else {}))

    return [align(item) if _is_array(item) else item for item in collections]


def _as_table(names: Sequence[Sequence[str]], *blocks: Any) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for block_names, block in zip(names, blocks, strict=True):
        by_position = getattr(block, "iloc", block)
        table |= {name: by_position[:, j] if block.ndim == 2 else block for j, name in enumerate(block_names)}
    return table
