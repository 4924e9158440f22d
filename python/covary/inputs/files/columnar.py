"""Parquet and Arrow IPC files, whose columns come typed."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from covary import _core
from covary.inputs.files.arrow import as_view, pa, pq
from covary.inputs.files.part import Locate, Names, Part
from covary.inputs.files.paths import Entry

BATCH_VALUES = 1 << 21
SAMPLE_ROWS = 1 << 13
FEWEST_ROWS = 1 << 10
FEWEST_VALUES_FOR_THREADS = 1 << 17


class Columnar(Part):
    def __init__(self, entry: Entry) -> None:
        self.name, self._entry = entry.name, entry
        with entry.reading():
            self._schema = self._describe()
            self.header = Names(["" if name.startswith("__index_level_") else name for name in self._schema.names])

    @abstractmethod
    def _describe(self) -> Any:
        """The Arrow schema."""

    @abstractmethod
    def _batches(self, positions: list[int], rows: int) -> Iterator[Any]: ...

    def _open(self) -> Any:
        return pa.OSFile(os.fsencode(self._entry.path))

    def read(self, columns: Sequence[str]) -> Iterator[tuple[list[Any], int, Locate]]:
        fields = [self._schema.field(self.position(column)) for column in columns]
        positions = sorted({self.position(column) for column in columns})
        start = 0
        with self._entry.reading():
            for batch in self._batches(positions, max(FEWEST_ROWS, BATCH_VALUES // max(4, len(columns)))):
                yield [as_view(batch.column(field.name)) for field in fields], len(batch), partial(_row, start)
                start += len(batch)
        if not start:
            yield [pa.nulls(0, field.type) for field in fields], 0, partial(_row, 0)


def _row(start: int, row: int) -> str:
    return f"row {start + row:,}"


class Parquet(Columnar):
    def _describe(self) -> Any:
        with self._open() as stream:
            file = pq.ParquetFile(stream)
            self.rows = file.metadata.num_rows
            return file.schema_arrow

    def _batches(self, positions: list[int], rows: int) -> Iterator[Any]:
        fields = [self._schema.field(position) for position in positions]
        text = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        with self._open() as stream:
            # Without a buffer size, each column of a row group would be held whole.
            settings = {"buffer_size": 1 << 16, "pre_buffer": False, "page_checksum_verification": True}
            file = pq.ParquetFile(stream, **settings)
            if coded := _repetitive(file, text):
                file = pq.ParquetFile(stream, metadata=file.metadata, read_dictionary=coded, **settings)
            use_threads = _core.thread_count() > 1 and (self.rows or 0) * len(fields) >= FEWEST_VALUES_FOR_THREADS
            yield from file.iter_batches(rows, columns=[field.name for field in fields], use_threads=use_threads)


def _repetitive(file: Any, text: list[str]) -> list[str]:
    """The columns whose first rows repeat their values, and so are quicker to read as codes.

    The metadata could tell too, but pyarrow aborts the process when asked about a damaged column chunk.
    """
    sample = next(file.iter_batches(SAMPLE_ROWS, columns=text, use_threads=False), None) if text else None
    return [] if sample is None else [name for name in text if 4 * len(sample[name].unique()) < len(sample)]


class Ipc(Columnar):
    def _open(self) -> Any:
        return super()._open() if self._entry.format == "arrow" else self._entry.open()

    def _reader(self, stream: Any, positions: list[int]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=positions, use_threads=_core.thread_count() > 1)
        return (pa.ipc.open_file if self._entry.format == "arrow" else pa.ipc.open_stream)(stream, options=options)

    def _describe(self) -> Any:
        with self._open() as stream:
            return self._reader(stream, []).schema

    def _batches(self, positions: list[int], rows: int) -> Iterator[Any]:
        with self._open() as stream:
            reader = self._reader(stream, positions or [0])
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches)) if self._entry.format == "arrow" else reader
            ):
                batch.validate(full=True)  # the file's offsets and codes are about to be used as they are
                for start in range(0, len(batch), rows):
                    yield batch.slice(start, rows)
