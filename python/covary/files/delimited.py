"""CSV and its kin: text with a delimiter between fields."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, chain, islice, takewhile
from typing import Any

import chardet
import numpy as np
import polars as pl
import pyarrow as pa

from covary.display.numbers import counted
from covary.errors import DataError
from covary.files.blocks import LONGEST_RECORD, BadRecord, Block, blocks, has_blank_row, records, split
from covary.files.cells import BadCell, as_cells, trim
from covary.files.grid import Grid, Text
from covary.files.header import HEAD_ROWS, filled
from covary.files.layout import find_layout
from covary.files.options import Options, last_line, lines_above, option
from covary.files.part import Batch, Names
from covary.files.paths import Entry
from covary.files.threads import mapped
from covary.files.totals import Sums
from covary.files.untyped import MOST_SHOWN, UntypedFile

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
HEAD_BYTES = 1 << 20
FEWEST_LINES = 8
BLOCKS_AT_ONCE = 2  # polars parses one on its own threads while the next is read


class Delimited(UntypedFile):
    def __init__(self, entry: Entry, file: Options, wanted: Sequence[str]) -> None:
        super().__init__(entry.name, file)
        self._entry = entry
        self._encoding = file.encoding or self._detect_encoding()
        lines, start = self._head()
        text = [line.encode("latin-1").decode(errors="replace").lstrip("\ufeff") for line in lines]
        if not start and not "".join(text).strip():
            raise DataError(f"{self.name} is empty.")
        if (layout := find_layout(text, file, wanted)) is None:
            raise self._no_header()
        if any("\ufffd" in name or "\0" in name for name in layout.names):
            raise self._undecodable("".join(lines).encode("latin-1"))
        self.delimiter = layout.delimiter
        self.header = Names([name.strip() for name in layout.names[: layout.width]])
        self.header_line = lines_above(file) + layout.lines - sum(name.count("\n") for name in layout.names)
        self._layout = layout
        self._start = start + sum(map(len, lines[: layout.lines]))
        self._end = sys.maxsize
        if last_line(file):
            with self._lines() as all_lines:
                self._end = sum(map(len, islice(all_lines, last_line(file))))

    def _detect_encoding(self) -> str:
        with self._entry.reading(), self._entry.open() as stream:
            found = chardet.detect(stream.read(HEAD_BYTES), include_encodings=ENCODINGS, max_bytes=HEAD_BYTES)
        return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"]).lower().removesuffix("-sig")

    def _head(self) -> tuple[list[str], int]:
        """The lines in which to look for the header, and the offset of the first."""
        with self._lines() as lines:
            within = islice(lines, last_line(self.file))
            start = sum(map(len, islice(within, lines_above(self.file))))
            head = []
            size = 0
            for line in islice(within, HEAD_ROWS):
                head.append(line)
                size += len(line)
                if size > HEAD_BYTES and len(head) > FEWEST_LINES:
                    break
        return head, start

    @contextmanager
    def _text(self) -> Iterator[Any]:
        """The file as a stream of UTF-8."""
        with self._entry.reading(), self._entry.open() as stream:
            try:
                if self._encoding == "utf-8":
                    yield stream
                else:
                    yield pa.transcoding_input_stream(pa.input_stream(stream), self._encoding, "utf-8")
            except UnicodeError as error:
                raise self._undecodable(getattr(error, "object", b"")) from error
            except BadRecord as error:
                raise DataError(
                    f"Line {self._line_at(error.offset) + error.line} of {self.name} {error.why}."
                ) from None

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        """The lines, decoded as Latin-1 to give a character for each byte of UTF-8, so that lengths are offsets."""
        with self._text() as stream, io.TextIOWrapper(stream, "latin-1", newline="") as text:
            yield iter(partial(text.readline, LONGEST_RECORD), "")

    def _line_at(self, offset: int) -> int:
        """Lines are counted only when a message needs one, by reading again."""
        with self._lines() as lines:
            return 1 + sum(1 for _ in takewhile(lambda end: end <= offset, accumulate(map(len, lines))))

    def _undecodable(self, text: bytes) -> DataError:
        """The advice is an encoding in which these bytes are text, as they always are in Latin-1."""
        others = [encoding for encoding in ("utf-8", "cp1252") if "\ufffd" not in text.decode(encoding, "replace")]
        advised = (
            "utf-16"
            if b"\0" in text[:2]
            else next((encoding for encoding in others if encoding != self._encoding), "latin-1")
        )
        return DataError(
            f"{self.name} is not {self._encoding} text throughout. If it is text, name its encoding, as in "
            f"{option('encoding', advised)}.",
            option="encoding",
        )

    def _blocks(self, stream: Any) -> Iterator[Block]:
        left = self._end - len(stream.read(self._start))

        def read(size: int) -> bytes:
            nonlocal left
            if isinstance(stream, io.BufferedReader):  # a plain file, where it is cheap to find the line's end first
                start = stream.tell()
                stream.seek(size, io.SEEK_CUR)
                size += len(stream.readline(io.DEFAULT_BUFFER_SIZE))
                stream.seek(start)
            more: bytes = stream.read(min(size, left))
            left -= len(more)
            return more

        return blocks(read, self._start, self.delimiter, self._layout.width)

    def _grids(self) -> Iterator[Grid]:
        with self._text() as stream:
            yield from map(self._grid, self._blocks(stream))

    def cells(self, column: str) -> Iterator[Text]:
        position = self.position(column)
        with self._text() as stream:
            for block in self._blocks(stream):
                if (frame := self._split_inner(block, {position: pl.String})) is None:
                    yield self._data_rows(self._grid(block)).column(position)
                else:
                    yield frame.to_series(), None

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        sums = Sums()
        with self._text() as stream:
            remaining = self._blocks(stream)
            first = next(remaining)  # which settles the columns' types, for the others to be parsed as
            rest = mapped(partial(self._parse, columns), remaining, BLOCKS_AT_ONCE)
            for block, frame in chain([(first, None)], rest):
                if frame is not None and (arrays := self._read_alone(frame, columns)):
                    sums.add(arrays)
                    rows = len(frame)
                else:
                    arrays, rows, _ = self._convert(self._grid(block), columns, sums)
                yield Batch(arrays, rows, partial(self._locate, block.offset))

    def _parse(self, columns: Sequence[str], block: Block) -> pl.DataFrame | None:
        """Lets polars parse the numbers if it would agree with each column's reader. Otherwise they stay text."""
        readers = {self.position(column): self.reader(column) for column in columns}
        marks = {reader.numbers.mark for reader in readers.values()} - {None}
        # With a decimal comma, polars would take the point in 1.234 for a decimal mark too.
        if "," not in marks or (marks == {","} and self.delimiter != "," and b"." not in block.text):
            types = {position: reader.parsed_type() for position, reader in readers.items()}
            missing = {
                position: reader.usual_missing
                for position, reader in readers.items()
                if reader.usual_missing and types[position] != pl.String
            }
            if (frame := self._split_inner(block, types, missing, "," in marks)) is not None:
                return frame
        return self._split_inner(block, dict.fromkeys(readers, pl.String))

    def _split_inner(self, block: Block, types: dict[int, Any], *settings: Any) -> pl.DataFrame | None:
        """Parses only these columns. None if the block may hold rows that are not data, which takes all to tell."""
        if block.is_first or block.is_last or self.file.totals == "drop" or not types:
            return None
        unnamed = range(len(self.header.spelled), block.width)
        if (frame := split(block, types | dict.fromkeys(unnamed, pl.String), *settings)) is None:
            return None
        texts = [position for position, kind in types.items() if kind == pl.String]
        repeats_header = any((frame[str(position)] == self.header.spelled[position]).any() for position in texts)
        if repeats_header or any(frame[str(position)].count() for position in unnamed) or has_blank_row(block, frame):
            return None
        return frame

    def _read_alone(self, frame: pl.DataFrame, columns: Sequence[str]) -> list[Any] | None:
        with suppress(BadCell):  # which may be in a row that is not data
            return [self.reader(column).read(frame[str(self.position(column))]) for column in columns]
        return None

    def _grid(self, block: Block) -> Grid:
        named = len(self.header.spelled)
        faults = {}
        frame = split(block, dict.fromkeys(range(block.width), pl.String))
        if frame is not None and not any(column.count() for column in frame.get_columns()[named:]):
            cells = pl.concat(frame.get_columns()[:named], rechunk=True)
        else:
            rows = [record.fields for record in records(block)]
            for number, row in enumerate(rows):
                if (len(row) != block.width and filled(row)) or filled(row[named:]):  # as a note or a total may be
                    faults[number] = self._ragged(row)
            cells = as_cells(row[position] if position < len(row) else "" for position in range(named) for row in rows)

        def line(row: int) -> int:
            return self._line_at(block.offset) + next(islice(records(block), row, None)).start

        numbers = np.arange(len(cells) // named)
        return Grid(
            cells=trim(cells),
            stored=None,
            width=named,
            rows=numbers,
            line=line,
            faults=faults,
            is_first=block.is_first,
            is_last=block.is_last,
        )

    def _ragged(self, fields: list[str]) -> str:
        named = len(self.header.spelled)
        expected = f"the header has {named}" if len(fields) != named else f"the other rows have {self._layout.width}"
        advice = (
            f"A value that holds a {self.delimiter!r} must be in quotes, and every column needs a name"
            if len(fields) > named
            else "Complete the line or delete it"
        )
        if self._layout.lacks_a_name:
            advice += ". If the rows start with their names, as in R's write.table, write them with `row.names = FALSE`"
        shown = self.delimiter.join(fields)[:MOST_SHOWN]
        return f"has {counted(len(fields), 'field')} where {expected}: {shown!r}. {advice}"

    def _locate(self, offset: int, row: int) -> str:
        """Reads the block again, so that nothing of it need be kept."""
        with self._text() as stream:
            block = next(block for block in self._blocks(stream) if block.offset >= offset or block.is_last)
            return self._data_rows(self._grid(block)).locate(row)
