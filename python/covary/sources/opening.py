"""A table for whatever goes where a frame does: its columns are in memory, or stand for those of a stream."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from covary.data.batches import Batch
from covary.data.codebook import Codebook
from covary.data.columns import library_of
from covary.data.kinds import Column, Factor, Numbers
from covary.data.tables import Table, is_frame, name_of
from covary.errors import DataError
from covary.options import suggestion
from covary.sources.distributed import DaskStream, is_dask
from covary.sources.readers import is_stream
from covary.sources.streams import State, Stream
from covary.sources.views import StreamedColumn


def table_for(data: Any, *columns: Any) -> Table:
    """`columns` are any that will be added to it."""
    if type(data) is dict or is_frame(data):
        return Table(data)
    if is_dask(data) or (data is None and any(map(is_dask, columns))):
        return StreamTable(DaskStream(data))
    return StreamTable(Stream(data)) if is_stream(data) else Table(data)


class StreamTable(Table):
    """The source is opened when its names are first needed, so say what is wanted before that."""

    stream: Stream

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.stream = stream

    @property
    def names(self) -> tuple[str, ...]:
        self.library = self.library or self.stream.reader.library
        return self.stream.reader.names

    def want(self, name: str, is_label: bool = False) -> None:
        if name not in self._added:
            self.stream.wanted[name] = is_label or self.stream.wanted.get(name, False)

    def use(self, names: Iterable[str]) -> None:
        if self.stream.columns is None:
            own = [name for name in dict.fromkeys(names) if name not in self._added]
            for name in own:
                self.require(name)
            if not own and not self.names:
                raise DataError("The source's batches have no columns.")
            self.stream.columns = own or list(self.names[:1])

    def add(self, name: str, values: Any) -> str:
        while name in self.stream.wanted or name in self._added or (self.stream.columns and name in self.names):
            name += "'"
        if isinstance(self.stream, DaskStream) and is_dask(values):
            return self.stream.add([name], values)[0]
        if library_of(values) == "pandas" and (index := getattr(values, "index", None)) is not None:
            self.stream.index_beside = self.stream.index_beside or (name, index)
        self._added[name] = values
        return name

    def add_array(self, array: Any) -> list[str]:
        """Adds the columns of a Dask array, or a Series, and returns their names."""
        assert isinstance(self.stream, DaskStream)
        if array.ndim > 2:
            raise DataError(f"X must have a row per case and a column per predictor, but has shape {array.shape}.")
        names = [f"x{j}" for j in range(array.shape[1])] if array.ndim == 2 else [name_of(array, "x0")]
        return self.stream.add(names, array)

    def require(self, name: str) -> None:
        if name in self._added:
            return
        if (count := self.names.count(name)) == 0:
            raise DataError(f"The data has no column `{name}`. {suggestion(name, self.names, 'columns')}")
        if count > 1:
            raise DataError(f"The data has more than one column named `{name}`. Rename or drop all but one.")

    def column(self, name: str, *, categorical: bool = False) -> Column:
        if name in self._added:
            return super().column(name, categorical=categorical)
        if (name, categorical) not in self._columns:
            self.require(name)
            stream = self.stream
            if name not in stream.in_use():
                raise DataError(f"`{name}` is not among the columns that were read from the source.")
            if categorical or isinstance(example := stream.example(name), Factor):
                codebook = stream.codebooks.setdefault(name, Codebook())
                column: Column = Factor(StreamedColumn(stream, name, True), codebook.labels, codebook.order)
            else:
                column = Numbers(StreamedColumn(stream, name, False), example.dtype)
            self._columns[name, categorical] = column
        return self._columns[name, categorical]

    def native_type(self, name: str) -> Any:
        types = None if name in self._added else self.stream.reader.types
        return super().native_type(name) if types is None else Table(types).native_type(name)

    def row_count(self) -> int:
        return self.stream.row_count()

    def fold(self, reduce: Callable[[Table], State]) -> State:
        """Reduces each batch as a table, and merges the states."""
        total = self.stream.fold(partial(_on_table, reduce), self._extras())
        if total is None:
            raise DataError("The data has no rows.")
        return total

    def batches(self) -> Iterator[Batch]:
        return self.stream.batches_with(self._extras())

    def _extras(self) -> Batch:
        return {name: self.column(name) for name in self._added}

    def list_levels(self, name: str, levels: Codebook) -> None:
        """Gives these levels of a column their codes, as a design needs those before it reads a row."""
        if name not in self._added:
            self.stream.codebooks.setdefault(name, Codebook()).merge(levels)


def _on_table(reduce: Callable[[Table], State], batch: Batch) -> State:
    return reduce(Table(batch))
