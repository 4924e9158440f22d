"""CSV and its kin: text with a delimiter between fields."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covary import _core
from covary._core import DataError
from covary.inputs.files.cells import BadCell, Cells, count, trim
from covary.inputs.files.chunks import CHUNK_BYTES, BadRecord, Chunk, chunks, records
from covary.inputs.files.grid import Grid
from covary.inputs.files.header import filled
from covary.inputs.files.layout import detect_encoding, find_layout, first_lines
from covary.inputs.files.options import File, option
from covary.inputs.files.part import Locate, Names
from covary.inputs.files.paths import Entry
from covary.inputs.files.totals import Sums
from covary.inputs.files.values import ColumnReader
from covary.inputs.files.written import Written

BLOCK_BYTES = 1 << 19  # what one of Arrow's threads parses at a time
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


class Delimited(Written):
    def __init__(self, entry: Entry, file: File, wanted: Sequence[str]) -> None:
        super().__init__(entry.name, file)
        self._entry = entry
        with entry.reading(), entry.open() as stream:
            self._encoding = file.encoding or detect_encoding(stream)
        with self._text() as stream:
            lines = first_lines(stream, file)
        if lines and not b"".join(lines).strip(b" \t\r\n\xef\xbb\xbf"):
            raise DataError(f"{self.name} is empty.")
        if (layout := find_layout(lines, file, wanted)) is None:
            raise self._no_header()
        if any("\ufffd" in name or "\0" in name for name in layout.names):
            raise self._undecodable()
        self.delimiter, self._width = layout.delimiter, layout.width
        self._start = sum(map(len, lines[: layout.lines]))
        self.header = Names([name.strip() for name in layout.names[: self._width]])

    @contextmanager
    def _text(self) -> Iterator[Any]:
        """The file as a stream of UTF-8."""
        with self._entry.reading(), self._entry.open() as stream:
            try:
                yield pa.transcoding_input_stream(pa.input_stream(stream), self._encoding, "utf-8")
            except UnicodeError as error:
                raise self._undecodable() from error
            except BadRecord as error:
                with self._text() as again:
                    line = _count_lines(again, error.offset) + error.line
                raise DataError(f"Line {line} of {self.name} {error.why}.") from None

    def _undecodable(self) -> DataError:
        return DataError(
            f"{self.name} is not {self._encoding} text throughout. If it is text, name its encoding, as in "
            f"{option('encoding', 'cp1252' if self._encoding == 'utf-8' else 'utf-8')}."
        )

    def _chunks(self, stream: Any) -> Iterator[Chunk]:
        stream.read(self._start)
        return chunks(stream, self._start, self.delimiter)

    def _grids(self) -> Iterator[Grid]:
        with self._text() as stream:
            yield from map(self._grid, self._chunks(stream))

    def cells(self, column: str) -> Iterator[tuple[Cells, Cells | None]]:
        position = self.position(column)
        with self._text() as stream:
            for chunk in self._chunks(stream):
                table = self._parse(chunk, {position: CODED_TEXT}) if self._is_plain(chunk) else None
                if table is None:
                    yield self._data_rows(self._grid(chunk)).column(position)
                else:
                    yield table[0].combine_chunks().dictionary, None

    def read(self, columns: Sequence[str]) -> Iterator[tuple[list[Any], int, Locate]]:
        sums = Sums()
        with self._text() as stream:
            for chunk in self._chunks(stream):
                arrays = self._typed(chunk, columns) if columns and self._is_plain(chunk) else None
                if arrays is None:
                    yield self._convert(self._grid(chunk), columns, sums)
                else:
                    sums.add(arrays)
                    yield arrays, len(arrays[0]), partial(self._place, chunk.offset, chunk.size, False)

    def _is_plain(self, chunk: Chunk) -> bool:
        """Whether the columns that are not in use can go unread."""
        return not (chunk.is_first or chunk.is_last or self.file.totals == "drop")

    def _typed(self, chunk: Chunk, columns: Sequence[str]) -> list[Cells] | None:
        """The fast way, in which Arrow converts numbers as it parses. None if the chunk needs a closer look."""
        readers = [self.reader(column) for column in columns]
        mark = "," if any(reader.numbers.mark == "," for reader in readers) else "."
        types = {
            self.position(column): _parsed_as(reader, mark) for column, reader in zip(columns, readers, strict=True)
        }
        table = self._parse(chunk, types, mark, set.intersection(*(reader.missing for reader in readers)))
        if table is None:
            return None
        arrays = []
        for column, reader in zip(columns, readers, strict=True):
            cells = table[str(self.position(column))]
            try:
                is_text = cells.type in (CODED_TEXT, pa.string())
                arrays.append(reader.read(cells.combine_chunks()) if is_text else reader.finish(cells))
            except BadCell:
                return None
        if all(values.null_count for values in arrays):
            text = pa.array([chunk.text()], pa.binary())
            blank = rf'[ \t"{re.escape(self.delimiter)}]+'
            if count(pc.match_substring_regex(text, rf"(^|[\r\n]){blank}[\r\n]")):
                return None
        return arrays

    def _parse(
        self, chunk: Chunk, types: dict[int, Any], mark: str = ".", missing: Any = ("",), keep_empty: bool = False
    ) -> Any:
        """Some columns of a regular chunk as a table, or None."""
        if not chunk.is_regular:
            return None
        unnamed = dict.fromkeys(range(len(self.header.spelled), self._width), pa.null())
        named = {str(position): kind for position, kind in (types | unnamed).items()}
        # Arrow's threads can outlive the call, and one that releases Python's memory during exit aborts the process.
        text = pa.allocate_buffer(chunk.size)
        memoryview(text).cast("B")[:] = memoryview(chunk.data)[: chunk.size]
        try:
            return pa.csv.read_csv(
                pa.BufferReader(text),
                pa.csv.ReadOptions(
                    column_names=list(map(str, range(self._width))),
                    use_threads=_core.thread_count() > 1,
                    block_size=max(BLOCK_BYTES, self._width << 10),
                ),
                pa.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=chunk.has_quotes, ignore_empty_lines=not keep_empty
                ),
                pa.csv.ConvertOptions(
                    column_types=named, include_columns=list(named), null_values=list(missing), decimal_point=mark
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _grid(self, chunk: Chunk) -> Grid:
        named, faults = len(self.header.spelled), dict[int, str]()
        table = self._parse(chunk, dict.fromkeys(range(named), pa.string()), keep_empty=True)
        if table is None:
            rows: list[list[str]] = []
            for line, _, fields in records(chunk.text(), self.delimiter, chunk.offset):
                if filled(fields[named:]):
                    raise BadRecord(chunk.offset, line, self._ragged(fields))
                if len(fields) != self._width:  # as an empty row, a note or a total may be
                    faults[len(rows)], fields = self._ragged(fields), (fields + [""] * self._width)[: self._width]
                rows.append(fields)
            by_row = pa.array(rows, pa.list_(pa.string(), self._width)).flatten()
            cells = by_row.take(np.arange(len(by_row)).reshape(-1, self._width).T[:named].ravel())
        else:
            cells = pa.concat_arrays([piece for column in table.columns[:named] for piece in column.chunks])
        locate = partial(self._place, chunk.offset, chunk.size, True)
        return Grid(trim(cells), named, locate, None, faults, chunk.is_first, chunk.is_last)

    def _ragged(self, fields: list[str]) -> str:
        named = len(self.header.spelled)
        expected = f"the header has {named}" if len(fields) != named else f"the other rows have {self._width}"
        shown = self.delimiter.join(fields)
        advice = (
            f"A value that holds a {self.delimiter!r} must be in quotes, and every column needs a name"
            if len(fields) > named
            else "Complete the line or delete it"
        )
        return f"has {len(fields)} field{'s' * (len(fields) != 1)} where {expected}: {shown[:60]!r}. {advice}"

    def _place(self, offset: int, size: int, counts_empty: bool, row: int) -> str:
        """Lines are counted only when a message needs one, by reading again."""
        with self._text() as stream:
            first = _count_lines(stream, offset)
            text = stream.read(size).decode(errors="replace").encode()
            starts = (start for start, _, fields in records(text, self.delimiter, offset) if fields or counts_empty)
            return f"line {first + next(islice(starts, row, None), 0)}"


def _count_lines(stream: Any, size: int) -> int:
    """The number of the line that starts after `size` bytes."""
    line, last = 1, b""
    while size and (data := stream.read(min(size, CHUNK_BYTES))):
        line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
        size, last = size - len(data), data[-1:]
    return line


def _parsed_as(reader: ColumnReader, mark: str) -> Any:
    numbers = reader.numbers
    if reader.kind in ("number", "whole") and numbers.is_plain:
        if numbers.mark is None or numbers.is_long or reader.kind == "whole":
            return pa.int64()  # so that the first fraction gets a closer look
        if numbers.mark == mark:
            return pa.float64()
    return CODED_TEXT if reader.kind == "text" else pa.string()
