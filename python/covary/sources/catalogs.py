"""The columns that a source offers, before any is read."""

from collections.abc import Collection, Sequence
from typing import Any

from covary.data.base import Data
from covary.data.columns import library_of
from covary.data.tables import Table, missing_column, name_of, non_numeric, repeated_column, unused_name
from covary.errors import DataError
from covary.sources.distributed import DaskStream
from covary.sources.kinds import is_dask
from covary.sources.partitions import DaskColumns
from covary.sources.plan import Index, Needs, ReadPlan
from covary.sources.reader import Reader
from covary.sources.streams import Stream


class _SourceCatalog:
    def __init__(self, names: tuple[str, ...], needs: Needs) -> None:
        self.names = names
        self._needs = needs
        self._beside: dict[str, Any] = {}  # columns in memory

    def require(self, name: str) -> None:
        if name not in self._beside and (count := self.names.count(name)) != 1:
            raise repeated_column(name) if count else missing_column(name, self.names)

    def add(self, name: str, values: Any) -> str:
        name = unused_name(name, {*self.names, *self._beside})
        self._beside[name] = values
        return name

    def _table_beside(self) -> Table:
        return Table(self._beside, next(filter(None, map(library_of, self._beside.values())), ""))

    def _plan(self, names: Sequence[str]) -> ReadPlan:
        columns = tuple(name for name in dict.fromkeys(names) if name not in self._beside)
        for name in columns:
            self.require(name)
        if not self.names:
            raise DataError("The source's batches have no columns.")
        indexes = (
            Index(name, values.index)
            for name, values in self._beside.items()
            if library_of(values) == "pandas" and hasattr(values, "index")
        )
        return ReadPlan(columns or self.names[:1], self._needs, next(indexes, None))  # one column counts the rows


class StreamCatalog(_SourceCatalog):
    def __init__(self, reader: Reader, needs: Needs) -> None:
        super().__init__(reader.names, needs)
        self._reader = reader
        if needs.every_column:
            reader.require_same_names()

    def declared_non_numeric(self) -> Collection[str]:
        types = self._reader.types
        return self._reader.non_numeric() if types is None else non_numeric(Table(types), self.names)

    def select(self, names: Sequence[str]) -> Data:
        return Stream(self._reader, self._plan(names), self._table_beside())


class DaskCatalog(_SourceCatalog):
    """Of a DataFrame, and of any Series or arrays that are passed with it."""

    def __init__(self, frame: Any, needs: Needs) -> None:
        super().__init__((), needs)
        self._collections: list[DaskColumns] = []
        if frame is not None:
            if not hasattr(frame, "columns"):
                raise DataError("The data must be a Dask DataFrame. Pass Dask arrays as (X, y), or as the columns.")
            self.names = tuple(map(str, frame.columns))
            self._collections.append(DaskColumns(self.names, frame))

    def add(self, name: str, values: Any) -> str:
        return self._add_collection([name], values)[0] if is_dask(values) else super().add(name, values)

    def add_array(self, array: Any) -> list[str]:
        """Adds the columns of a Dask array, or a Series, and returns their names."""
        if array.ndim > 2:
            raise DataError(f"X must have a row per case and a column per predictor, but has shape {array.shape}.")
        names = [f"x{j}" for j in range(array.shape[1])] if array.ndim == 2 else [name_of(array, "x0")]
        return self._add_collection(names, array)

    def declared_non_numeric(self) -> Collection[str]:
        return ()

    def select(self, names: Sequence[str]) -> Data:
        return DaskStream(self._collections, self._plan(names), self._table_beside())

    def _add_collection(self, names: list[str], collection: Any) -> list[str]:
        if not hasattr(collection, "ndim") or (collection.shape[1] if collection.ndim == 2 else 1) != len(names):
            raise DataError(f"`{names[0]}` must be one column of a Dask DataFrame or array.", column=names[0])
        taken = {*self.names, *self._beside}
        names = [unused_name(name, taken) for name in names]
        self._collections.append(DaskColumns(tuple(names), collection))
        self.names += tuple(names)
        return names
