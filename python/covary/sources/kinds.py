"""Tells the kinds of source apart, and opens each."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

from covary.data.columns import library_of
from covary.data.tables import Table, column_keys
from covary.errors import DataError, NoRowsError
from covary.files import is_file, open_files
from covary.sources.queries import from_duckdb, from_lazy_frame
from covary.sources.reader import Part, Parts, Reader, batch_rows, from_arrow_stream, parts_of


def package_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0].lstrip("_")


def is_dask(data: Any) -> bool:
    return package_of(data) in ("dask", "dask_expr")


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
            lambda names: (Part(*part) for part in files.read(names)),
            rows=files.rows,
            require_same_names=files.require_same_names,
            non_numeric=files.non_numeric,
        )
    if callable(data):
        return _from_function(data, wanted, labels)
    if not is_stream(data):
        return _from_batches([data])
    if library_of(data) == "polars":
        return from_lazy_frame(data)
    if package_of(data) == "duckdb":
        return from_duckdb(data)
    if _is_arrow_files(data):
        return _from_arrow_files(data, wanted)
    return from_arrow_stream(data) if hasattr(type(data), "__arrow_c_stream__") else _from_batches(data)


def _is_arrow_files(data: Any) -> bool:
    return package_of(data) == "pyarrow" and any(
        hasattr(data, name) for name in ("scanner", "projected_schema", "schema_arrow")
    )


def _from_arrow_files(source: Any, wanted: Sequence[str]) -> Reader:
    """A Dataset, a Scanner or a ParquetFile."""
    from covary.files.opened import Opened

    opened = Opened(source, wanted)
    return Reader(
        opened.names, lambda names: parts_of(opened.read(names, batch_rows(names))), "pyarrow", types=opened.types
    )


def _from_function(make: Callable[[], Any], wanted: Sequence[str], labels: Collection[str]) -> Reader:
    def call() -> Reader:
        if (made := make()) is None or callable(made):
            raise DataError("A function given as the data must return the batches, such as an iterator of frames.")
        if is_dask(made):
            raise DataError(
                "Pass the Dask collection itself, not a function that returns it. It is computed anew anyway."
            )
        return reader_of(made, wanted, labels)

    unread = [call()]  # the first call gives the names, and also serves the first pass

    def read(columns: Sequence[str]) -> Parts:
        return (unread.pop() if unread else call()).read(columns)

    return replace(unread[0], read=read, rows=None, is_repeatable=True)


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
        raise NoRowsError("The source gave no batches. If it is an iterator that was read before, make it anew.")
    unread = [chain([first], rest)]
    return Reader(
        Table(first).names,
        lambda _: parts_of(unread.pop() if unread else batches),
        library_of(first),
        is_repeatable=is_repeatable(batches),
        is_steady=False,
    )
