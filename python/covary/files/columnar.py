"""Parquet and Arrow IPC files, whose columns come typed.

pyarrow reads them. polars would hold a whole row group, lose the order of pandas' categories and clip Spark's dates.
"""

import os
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from covary import _core
from covary.files.part import Batch, Locate, Names, Part
from covary.files.paths import Entry
from covary.files.saved_types import index_names, kind_of_type, restorers

BATCH_VALUES = 1 << 21
FEWEST_ROWS = 1 << 10
SMALL_BYTES = 1 << 20  # a file this small is taken from the disk in one read
BUFFER_BYTES = 1 << 16
NUMERIC = ("numbers", "dates", "durations", "values of type null", "values of type extension<arrow.bool8>")


def batch_rows(columns: Sequence[str]) -> int:
    return max(FEWEST_ROWS, BATCH_VALUES // max(4, len(columns)))


def may_use_threads() -> bool:
    """pyarrow's pool belongs to the whole process, so it is used only if it is within covary's limit."""
    return bool(1 < pa.cpu_count() <= _core.thread_count())


class Columnar(Part):
    _restorers: dict[str, Any]

    def __init__(self, entry: Entry, previous: Part | None) -> None:
        self.name = entry.name
        self._entry = entry
        with entry.reading():
            self.schema: Any = self._describe()
            if isinstance(previous, Columnar) and self.schema.equals(previous.schema, check_metadata=True):
                self.schema = previous.schema
                self.header = previous.header
                self.index = previous.index
                self._restorers = previous._restorers
            else:
                self.header = Names(self.schema.names)
                self.index = index_names(self.schema)
                self._restorers = restorers(self.schema)

    @abstractmethod
    def _describe(self) -> Any:
        """The Arrow schema."""

    @abstractmethod
    def _batches(self, names: list[str], rows: int) -> Iterator[Any]: ...

    def _open(self) -> Any:
        return pa.OSFile(os.fsencode(self._entry.path))

    def _fields(self, columns: Sequence[str]) -> list[Any]:
        return [self.schema.field(self.position(column)) for column in columns]

    def _restored(self, name: str, values: Any) -> Any:
        return self._restorers[name](values) if name in self._restorers else values

    def non_numeric(self, columns: Sequence[str]) -> list[str]:
        examples = [self._restored(field.name, pa.nulls(0, field.type)) for field in self._fields(columns)]
        return [
            column
            for column, example in zip(columns, examples, strict=True)
            if kind_of_type(example.type) not in NUMERIC
        ]

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        fields = self._fields(columns)
        names = [field.name for field in fields]
        start = 0
        with self._entry.reading():
            for batch in self._batches(names, batch_rows(columns)):
                arrays = [self._restored(name, batch.column(name)) for name in names]
                yield Batch(arrays, len(batch), partial(_row, start))
                start += len(batch)
        if not start:
            yield Batch([self._restored(field.name, pa.nulls(0, field.type)) for field in fields], 0, partial(_row, 0))


def _row(start: int, row: int) -> str:
    return f"row {start + row:,}"


class Parquet(Columnar):
    rows: int

    def _file(self, stream: Any, **settings: Any) -> Any:
        # In nanoseconds, Spark's timestamps would wrap around after 2262.
        return pq.ParquetFile(
            stream, pre_buffer=False, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **settings
        )

    def _describe(self) -> Any:
        with self._open() as stream:
            file = self._file(stream)
            self.rows = file.metadata.num_rows
            return file.schema_arrow

    def _batches(self, names: list[str], rows: int) -> Iterator[Any]:
        categories = [name for name in names if name in self._restorers]  # whose order is that of their dictionary
        with self._open() as stream:
            # Without a buffer size, each column of a row group would be held whole.
            file = self._file(stream, buffer_size=BUFFER_BYTES, read_dictionary=categories)
            yield from file.iter_batches(rows, columns=names, use_threads=may_use_threads())

    def whole(self, names: list[str]) -> Any:
        with self._entry.reading(), self._open() as stream:
            source = pa.BufferReader(stream.read_buffer()) if stream.size() <= SMALL_BYTES else stream
            return self._file(source).read(names, use_threads=False)


def runs(parts: Sequence[Part], columns: Sequence[str]) -> Iterator[range]:
    """Ranges of the files to read together. Short Parquet files with the same columns share a batch."""
    first = rows = 0
    for number, part in enumerate(parts):
        rows += part.rows or 0
        if number > first and not (columns and rows <= batch_rows(columns) and _are_alike(parts[first], part, columns)):
            yield range(first, number)
            first = number
            rows = part.rows or 0
    yield range(first, len(parts))


def _are_alike(first: Part, other: Part, columns: Sequence[str]) -> bool:
    """Whether two files can share a batch. Not if a column is categorical, since each file orders the categories."""
    if not (isinstance(first, Parquet) and isinstance(other, Parquet)):
        return False
    noted = first._restorers | other._restorers
    if noted and any(field.name in noted for field in first._fields(columns)):
        return False
    return first.schema is other.schema or first._fields(columns) == other._fields(columns)


class RunBatch(NamedTuple):
    """Rows from a run of one or more files."""

    arrays: list[Any]
    counts: list[int]  # of the rows from each file
    name: str  # of the file, or of the files' directory
    locate: Locate


def joined(parts: Sequence[Any], columns: Sequence[str]) -> RunBatch:
    """A run of short Parquet files as one batch."""
    names = [field.name for field in parts[0]._fields(columns)]
    tables = [part.whole(names) for part in parts]
    table = pa.concat_tables(tables)
    counts = list(map(len, tables))
    starts = list(accumulate(counts, initial=0))
    paths = [part._entry.path for part in parts]
    directory = os.path.commonpath([os.path.dirname(min(paths)), os.path.dirname(max(paths))])

    def locate(row: int) -> str:
        place = bisect_right(starts, row) - 1
        return f"{_row(-starts[place], row)} of {os.path.relpath(paths[place], directory)}"

    return RunBatch([table[name].combine_chunks() for name in names], counts, directory, locate)


class Ipc(Columnar):
    def _open(self) -> Any:
        return super()._open() if self._entry.format == "arrow" else self._entry.open()

    def _reader(self, stream: Any, positions: list[int]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=positions, use_threads=may_use_threads())
        return (pa.ipc.open_file if self._entry.format == "arrow" else pa.ipc.open_stream)(stream, options=options)

    def _describe(self) -> Any:
        with self._open() as stream:
            return self._reader(stream, []).schema

    def _batches(self, names: list[str], rows: int) -> Iterator[Any]:
        with self._open() as stream:
            reader = self._reader(stream, sorted(map(self.position, names)) or [0])
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches)) if self._entry.format == "arrow" else reader
            ):
                batch.validate(full=True)  # the file's offsets and codes are about to be used as they are
                for start in range(0, len(batch), rows):
                    yield batch.slice(start, rows)
