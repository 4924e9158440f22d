"""Readers of polars' and DuckDB's queries.

A query that aggregates is run once, into a temporary file. Its sums are added in an order that differs from run to
run, so two runs need not give the same rows to the last bit; and it is costly.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from covary.data.columns import as_column
from covary.data.kinds import values_of
from covary.data.tables import repeated_column
from covary.errors import DataError
from covary.files import MissingFileError
from covary.files.temporary import TemporaryFile
from covary.sources.reader import Part, Parts, Reader, batch_rows, from_arrow_stream, parts_of

# As each engine's plan shows them.
POLARS_AGGREGATES = re.compile(r"AGGREGATE|UNIQUE|\.(over|sum|mean|std|var)\(")
DUCKDB_AGGREGATES = re.compile(r"aggregate|group.by|window", re.IGNORECASE)
INEXACT_IN_PARQUET = ("interval", "hugeint", "uhugeint")  # DuckDB's types that are saved as text


def from_lazy_frame(frame: Any) -> Reader:
    pl = sys.modules["polars"]
    if not hasattr(frame, "collect_batches"):
        raise DataError("Reading a LazyFrame in batches needs polars 1.34 or later. Upgrade it, or call `.collect()`.")
    with _naming_missing_files():
        schema = frame.collect_schema()
        aggregates = POLARS_AGGREGATES.search(frame.explain(optimized=False))
    names = tuple(schema.names())
    saved: dict[tuple[str, ...], TemporaryFile] = {}

    def query(columns: tuple[str, ...]) -> Any:
        chosen = frame.select(pl.nth([names.index(name) for name in columns]))  # a name could be read as a pattern
        if not aggregates:
            return chosen
        if columns not in saved:
            file = TemporaryFile()
            chosen.sink_ipc(file.path, compression="uncompressed")
            saved[columns] = file
        return pl.scan_ipc(saved[columns].path, glob=False)

    def read(columns: Sequence[str]) -> Parts:
        with _naming_missing_files():
            yield from parts_of(query(tuple(columns)).collect_batches(chunk_size=batch_rows(columns)))

    return Reader(names, read, "polars", types=pl.DataFrame(schema=schema))


@contextmanager
def _naming_missing_files() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:  # polars names the file
        raise MissingFileError(f"The LazyFrame reads a file that is not there. {error}") from error


def from_duckdb(relation: Any) -> Reader:
    if not hasattr(relation, "columns"):
        raise DataError('Pass a DuckDB relation, as `connection.sql("select ...")` gives, not a connection.')
    aggregates = DUCKDB_AGGREGATES.search(relation.explain())
    saved: dict[tuple[str, ...], tuple[Any, TemporaryFile | None]] = {}

    def read(columns: Sequence[str]) -> Parts:
        key = tuple(columns)
        if key not in saved:
            _require_distinct(columns, relation.columns)
            chosen = relation.project(", ".join(map(_quoted, columns)))
            saved[key] = _run_once(chosen) if aggregates else (chosen, None)
        yield from _to_the_end(saved[key][0], columns)

    return Reader(tuple(relation.columns), read, types=_empty_columns(relation))


def _require_distinct(wanted: Sequence[str], names: Sequence[str]) -> None:
    """DuckDB ignores letter case."""
    counts = Counter(map(str.lower, names))
    for name in wanted:
        if counts[name.lower()] > 1:
            raise repeated_column(name)


def _run_once(relation: Any) -> tuple[Any, TemporaryFile | None]:
    """A relation that reads the same rows from a file, and that file."""
    duckdb = sys.modules["duckdb"]
    types = dict(zip(map(_quoted, relation.columns), relation.types, strict=True))
    stored = [f"{name}::varchar as {name}" if kind.id in INEXACT_IN_PARQUET else name for name, kind in types.items()]
    file = TemporaryFile()
    try:
        relation.project(", ".join(stored)).write_parquet(file.path, compression="uncompressed")
    except duckdb.PermissionException:  # the connection may not write files
        return relation, None
    restored = [f"{name}::{kind} as {name}" for name, kind in types.items()]
    return duckdb.cursor().read_parquet(file.path).project(", ".join(restored)), file


def _to_the_end(relation: Any, columns: Sequence[str]) -> Parts:
    """DuckDB 1.5 ends a stream with no error when another query starts, so a row is added to mark the true end."""
    mark = "end" + "'" * max(map(len, columns))
    rows = relation.project(f"*, false as {_quoted(mark)}")
    marked = rows.union(rows.limit(0).aggregate("null, " * len(columns) + "count(*) = 0"))
    has_ended = False
    for table, _, _ in from_arrow_stream(marked).read([*columns, mark]):
        is_mark = values_of(as_column(table.pop(mark), mark).view) == 1
        cut = int(is_mark.argmax()) if is_mark.any() else len(is_mark)
        has_ended = has_ended or cut < len(is_mark)
        for first, end in ((0, cut), (cut + 1, len(is_mark))):
            if first < end:
                yield Part({name: values[first:end] for name, values in table.items()})
    if not has_ended:
        raise DataError(
            "The DuckDB relation stopped before its last row, as it does when another query runs on its "
            "connection. Give that query a connection of its own, from `connection.cursor()`."
        )


def _empty_columns(relation: Any) -> dict[str, Any]:
    """They give the relation's types, and leave no query open."""
    import nanoarrow
    from nanoarrow.c_array_stream import CArrayStream

    with nanoarrow.c_array_stream(relation.limit(0)) as empty:
        fields = empty.get_schema().children
        return {field.name: nanoarrow.Array(CArrayStream.from_c_arrays([], field)) for field in fields}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
