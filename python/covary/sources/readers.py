"""From each kind of source that is not a table in memory to a sequence of tables."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from typing import Any, TypeAlias

from covary.data.columns import as_column, library_of
from covary.data.kinds import values_of
from covary.data.tables import Table, column_keys
from covary.errors import DataError
from covary.files import MissingFileError, is_file, open_files

# A table, the name of its file or "", and perhaps a function that says where one of its rows is in the file.
Part: TypeAlias = tuple[Any, str, Callable[[int], str] | None]

BATCH_VALUES = 2**20  # in a batch, where we may choose


@dataclass(frozen=True)
class Reader:
    names: tuple[str, ...]
    read: Callable[[Sequence[str]], Iterator[Part]]  # a pass over these columns, or more
    library: str = ""
    rows: int | None = None
    is_steady: bool = True  # False for the user's own code, which may refill a batch or be bound to its thread
    types: Any = None  # a table with no rows, where the source declares its columns
    require_same_names: Callable[[], None] = lambda: None  # for parts whose other columns `read` does not show
    non_numeric: Callable[[], Collection[str]] = tuple  # columns known to hold no numbers, where `types` is None


def package_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0].lstrip("_")


def is_query(data: Any) -> bool:
    """Whether this is certainly a source of batches, and neither a table nor a column or array."""
    if library_of(data) == "polars":
        return hasattr(type(data), "collect_batches") or hasattr(type(data), "sink_parquet")
    if package_of(data) == "duckdb" or _is_arrow_files(data) or is_file(data):
        return True
    return callable(data) or (hasattr(type(data), "__arrow_c_stream__") and not hasattr(data, "__len__"))


def is_stream(data: Any) -> bool:
    """For an argument that must be a table, or a source of tables."""
    if data is None or is_query(data):
        return data is not None
    if column_keys(data) is not None or hasattr(data, "__array__") or isinstance(data, bytes | Set):
        return False
    if isinstance(data, list | tuple):
        return bool(data) and column_keys(data[0]) is not None
    return hasattr(type(data), "__arrow_c_stream__") or isinstance(data, Iterable)


def is_repeatable(data: Any) -> bool:
    """Found without reading a row."""
    if hasattr(type(data), "__arrow_c_stream__") and not hasattr(data, "__len__"):
        return package_of(data) == "duckdb" or library_of(data) == "polars"
    return not isinstance(data, Iterator)


def reader_of(data: Any, wanted: Sequence[str], labels: Collection[str]) -> Reader:
    """`wanted` names the columns that the user asked for, and `labels` those among them that are categories."""
    if is_file(data):
        files = open_files(data, wanted, labels)
        return Reader(
            files.names,
            files.read,
            rows=files.rows,
            require_same_names=files.require_same_names,
            non_numeric=files.non_numeric,
        )
    if callable(data):
        return _from_function(data, wanted, labels)
    if not is_stream(data):
        return _from_batches([data])
    if library_of(data) == "polars":
        return _from_lazy_frame(data)
    if package_of(data) == "duckdb":
        return _from_duckdb(data)
    if _is_arrow_files(data):
        return _from_arrow_files(data, wanted)
    return _from_arrow_stream(data) if hasattr(type(data), "__arrow_c_stream__") else _from_batches(data)


def _is_arrow_files(data: Any) -> bool:
    return package_of(data) == "pyarrow" and any(
        hasattr(data, name) for name in ("scanner", "projected_schema", "schema_arrow")
    )


def _from_arrow_files(source: Any, wanted: Sequence[str]) -> Reader:
    """A Dataset, a Scanner or a ParquetFile."""
    from covary.files.opened import Opened

    opened = Opened(source, wanted)
    return Reader(
        opened.names, lambda names: _parts(opened.read(names, _batch_rows(names))), "pyarrow", types=opened.types
    )


def _parts(tables: Iterable[Any]) -> Iterator[Part]:
    return ((table, "", None) for table in tables)


def _batch_rows(columns: Sequence[str]) -> int:
    return max(8192, BATCH_VALUES // max(4, len(columns)))


def _from_function(make: Callable[[], Any], wanted: Sequence[str], labels: Collection[str]) -> Reader:
    def call() -> Reader:
        if (made := make()) is None or callable(made):
            raise DataError("A function given as the data must return the batches, such as an iterator of frames.")
        return reader_of(made, wanted, labels)

    unread = [call()]  # the first call gives the names, and also serves the first pass
    return replace(unread[0], read=lambda columns: (unread.pop() if unread else call()).read(columns), rows=None)


def _from_batches(batches: Iterable[Any]) -> Reader:
    rest = iter(batches)
    first = next(rest, None)
    if isinstance(first, str | PathLike):
        raise DataError("Pass the paths as a list, as in `sorted(folder.glob(...))`, or as a pattern.")
    if first is not None and column_keys(first) is None:
        raise DataError(
            f"Each batch must be a table, such as a frame or a dict of columns, not a {type(first).__name__}."
        )
    if first is None:
        raise DataError("The source gave no batches. If it is an iterator that was read before, make it anew.")
    unread = [chain([first], rest)]
    return Reader(
        Table(first).names, lambda _: _parts(unread.pop() if unread else batches), library_of(first), is_steady=False
    )


def _from_lazy_frame(frame: Any) -> Reader:
    pl = sys.modules["polars"]

    if not hasattr(frame, "collect_batches"):
        raise DataError("Reading a LazyFrame in batches needs polars 1.34 or later. Upgrade it, or call `.collect()`.")

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:  # polars names the file
            raise MissingFileError(f"The LazyFrame reads a file that is not there. {error}") from error

    with reading():
        schema = frame.collect_schema()
    names = tuple(schema.names())

    def read(columns: Sequence[str]) -> Iterator[Part]:
        chosen = frame.select(pl.nth([names.index(name) for name in columns]))  # a name could be read as a pattern
        with reading():
            yield from _parts(chosen.collect_batches(chunk_size=_batch_rows(columns)))

    return Reader(names, read, "polars", types=pl.DataFrame(schema=schema))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _from_duckdb(relation: Any) -> Reader:
    if not hasattr(relation, "columns"):
        raise DataError('Pass a DuckDB relation, as `connection.sql("select ...")` gives, not a connection.')

    def read(columns: Sequence[str]) -> Iterator[Part]:
        """DuckDB 1.5 ends a stream with no error when another query starts, so a row is added to mark the true end."""
        mark = "end" + "'" * max(map(len, columns))
        rows = relation.project(", ".join([*map(_quoted, columns), f"false as {_quoted(mark)}"]))
        marked = rows.union(rows.limit(0).aggregate("null, " * len(columns) + "count(*) = 0"))
        has_ended = False
        for table, _, _ in _from_arrow_stream(marked).read([*columns, mark]):
            is_mark = values_of(as_column(table.pop(mark), mark).view) == 1
            cut = int(is_mark.argmax()) if is_mark.any() else len(is_mark)
            has_ended = has_ended or cut < len(is_mark)
            for first, end in ((0, cut), (cut + 1, len(is_mark))):
                if first < end:
                    yield {name: values[first:end] for name, values in table.items()}, "", None
        if not has_ended:
            raise DataError(
                "The DuckDB relation stopped before its last row, as it does when another query runs on its "
                "connection. Give that query a connection of its own, from `connection.cursor()`."
            )

    import nanoarrow
    from nanoarrow.c_array_stream import CArrayStream

    with nanoarrow.c_array_stream(relation.limit(0)) as empty:  # its types need no query left open
        types = {own.name: nanoarrow.Array(CArrayStream.from_c_arrays([], own)) for own in empty.get_schema().children}
    return Reader(tuple(relation.columns), read, types=types)


def _from_arrow_stream(source: Any) -> Reader:
    import nanoarrow

    unread = [nanoarrow.c_array_stream(source)]
    schema = unread[0].get_schema()
    if schema.format != "+s":
        raise DataError("The Arrow stream holds one column, not a table.")
    names = [child.name for child in schema.children]

    def read(columns: Sequence[str]) -> Iterator[Part]:
        stream = unread.pop() if unread else nanoarrow.c_array_stream(source)
        places = {name: names.index(name) for name in columns}

        def table(batch: Any) -> dict[str, Any]:
            if batch.view().null_count:
                raise DataError("The Arrow stream has whole rows that are null. Make their values null instead.")
            rows = slice(batch.offset, batch.offset + len(batch))
            return {name: batch.child(place)[rows] for name, place in places.items()}

        with stream:
            yield from _parts(map(table, stream))

    return Reader(tuple(names), read, "pyarrow" if library_of(source) == "pyarrow" else "")
