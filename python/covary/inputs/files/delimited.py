"""CSV and its kin: text with a delimiter between fields."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from covary._core import DataError
from covary.inputs.files.arrow import as_cells, pa, pc
from covary.inputs.files.cells import BadCell, trim
from covary.inputs.files.chunks import CHUNK_BYTES, BadRecord, Chunk, chunks, records
from covary.inputs.files.fields import Splitter
from covary.inputs.files.grid import Grid, Text
from covary.inputs.files.header import filled
from covary.inputs.files.layout import detect_encoding, find_layout, first_lines
from covary.inputs.files.options import File, option
from covary.inputs.files.part import Locate, Names
from covary.inputs.files.paths import Entry
from covary.inputs.files.totals import Sums
from covary.inputs.files.written import Written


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
        self._lacks_a_name = layout.lacks_a_name
        self._splitter = Splitter(file, self.delimiter, len(self.header.spelled), self._width)

    @contextmanager
    def _text(self) -> Iterator[Any]:
        """The file as a stream of UTF-8."""
        with self._entry.reading(), self._entry.open() as stream:
            try:
                is_utf8 = self._encoding == "utf-8"
                yield (
                    stream if is_utf8 else pa.transcoding_input_stream(pa.input_stream(stream), self._encoding, "utf-8")
                )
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
        return chunks(stream, self._start, self.delimiter, os.path.getsize(self._entry.path))

    def _grids(self) -> Iterator[Grid]:
        with self._text() as stream:
            yield from map(self._grid, self._chunks(stream))

    def cells(self, column: str) -> Iterator[Text]:
        position = self.position(column)
        with self._text() as stream:
            for chunk in self._chunks(stream):
                if self._is_inner(chunk) and (fields := self._splitter.split(chunk, texts=[position])):
                    yield pc.unique(fields.texts[position]), None
                else:
                    yield self._data_rows(self._grid(chunk)).column(position)

    def read(self, columns: Sequence[str]) -> Iterator[tuple[list[Any], int, Locate]]:
        sums = Sums()
        with self._text() as stream:
            for chunk in self._chunks(stream):
                if columns and self._is_inner(chunk) and (arrays := self._read_alone(chunk, columns)):
                    sums.add(arrays)
                    yield arrays, len(arrays[0]), partial(self._place, chunk.offset, chunk.size)
                else:
                    yield self._convert(self._grid(chunk), columns, sums)

    def _is_inner(self, chunk: Chunk) -> bool:
        """Whether the columns that are not in use can go unread."""
        return not (chunk.is_first or chunk.is_last or self.file.totals == "drop")

    def _read_alone(self, chunk: Chunk, columns: Sequence[str]) -> list[Any] | None:
        """None if the chunk needs a look at every column."""
        readers = {self.position(column): self.reader(column) for column in columns}
        numbers = [position for position, reader in readers.items() if reader.takes_plain]
        fields = self._splitter.split(chunk, numbers, readers.keys() - numbers, self._splitter.missing)
        if fields is None or self._splitter.may_have_blank_row(chunk, fields):
            return None
        if any(readers[position].kind and position not in fields.plain for position in numbers):
            return None
        found = {position: readers[position].read_plain(plain) for position, plain in fields.plain.items()}
        if rest := [position for position in numbers if found.get(position) is None]:
            fields.texts.update(self._splitter.as_text(chunk, rest))
        try:
            found |= {position: readers[position].read(cells) for position, cells in fields.texts.items()}
        except BadCell:
            return None
        return [found[self.position(column)] for column in columns]

    def _grid(self, chunk: Chunk) -> Grid:
        named, locate = len(self.header.spelled), partial(self._place, chunk.offset, chunk.size)
        if fields := self._splitter.split(chunk, range(named)):
            texts = cache(partial(self._splitter.as_text, chunk, range(named)))

            def from_fields(positions: Sequence[int]) -> Text:
                return trim(pa.concat_arrays([texts()[position] for position in positions])), None

            return Grid(fields.rows, named, fields.plain, from_fields, locate, {}, chunk.is_first, chunk.is_last)
        rows, faults = list[list[str]](), dict[int, str]()
        for line, _, row in records(chunk.text(), self.delimiter, chunk.offset):
            if filled(row[named:]):
                raise BadRecord(chunk.offset, line, self._ragged(row))
            if len(row) != self._width:  # as an empty row, a note or a total may be
                faults[len(rows)], row = self._ragged(row), (row + [""] * self._width)[: self._width]
            rows.append(row)

        def from_rows(positions: Sequence[int]) -> Text:
            return trim(as_cells(chain.from_iterable(map(itemgetter(own), rows) for own in positions))), None

        return Grid(len(rows), named, {}, from_rows, locate, faults, chunk.is_first, chunk.is_last)

    def _ragged(self, fields: list[str]) -> str:
        named = len(self.header.spelled)
        expected = f"the header has {named}" if len(fields) != named else f"the other rows have {self._width}"
        shown = self.delimiter.join(fields)
        advice = (
            f"A value that holds a {self.delimiter!r} must be in quotes, and every column needs a name"
            if len(fields) > named
            else "Complete the line or delete it"
        )
        if self._lacks_a_name:
            advice += ". If the rows start with their names, as in R's write.table, write them with `row.names = FALSE`"
        return f"has {len(fields)} field{'s' * (len(fields) != 1)} where {expected}: {shown[:60]!r}. {advice}"

    def _place(self, offset: int, size: int, row: int) -> str:
        """Lines are counted only when a message needs one, by reading again."""
        with self._text() as stream:
            first = _count_lines(stream, offset)
            text = stream.read(size).decode(errors="replace").encode()
            starts = (start for start, _, _ in records(text, self.delimiter, offset))
            return f"line {first + next(islice(starts, row, None), 0)}"


def _count_lines(stream: Any, size: int) -> int:
    """The number of the line that starts after `size` bytes."""
    line, last = 1, b""
    while size and (data := stream.read(min(size, CHUNK_BYTES))):
        line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
        size, last = size - len(data), data[-1:]
    return line
