"""Text in blocks of whole records, and the fields of a block.

polars splits a regular block. It pads short rows, and refuses stray quotes and aligned columns, so any other block goes
to Python's `csv`, which is slower but tells each record's line and length.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covary.files.header import VALUE

FIRST_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23
LAST_BYTES = 1 << 15  # at least this much is kept for the last block, where totals and notes are looked for
LONGEST_RECORD = 1 << 26
QUOTE, CR, LF = b'"\r\n'

Positions = NDArray[np.intp]


class BadRecord(Exception):
    """`why` follows "Line 3 of file ". The line is counted from 0, within the block at `offset`."""

    def __init__(self, offset: int, line: int, why: str) -> None:
        self.offset, self.line, self.why = offset, line, why


class Block(NamedTuple):
    """`text` starts with a header of its own, the numbers of the columns, which tells polars their count."""

    text: bytes
    delimiter: str
    width: int
    offset: int  # of its first record in the file
    is_first: bool
    is_last: bool


def blocks(read: Callable[[int], bytes], offset: int, delimiter: str, width: int) -> Iterator[Block]:
    header = delimiter.join(map(str, range(width))).encode() + b"\n"
    rest = b""
    is_first = True
    while more := read((FIRST_BYTES if is_first else BLOCK_BYTES) + LAST_BYTES):
        limit = len(more) - LAST_BYTES if len(more) >= FIRST_BYTES + LAST_BYTES else 0
        if cut := _line_end(more, limit):
            text = b"".join([header, rest, memoryview(more)[:cut]])
            block = Block(text, delimiter, width, offset, is_first, False)
            end = _last_record_end(block)
            rest = text[end:] + more[cut:]
            if end > len(header):
                yield block._replace(text=text[:end])
                offset += end - len(header)
                is_first = False
        else:
            rest += more
        if len(rest) > LONGEST_RECORD:
            why = f"does not end within {LONGEST_RECORD >> 20} MB. Look for a quote that is not closed"
            raise BadRecord(offset, 0, why)
    yield Block(header + rest + b"\n", delimiter, width, offset, is_first, True)


def _line_end(text: bytes, limit: int) -> int:
    return text.rfind(b"\n", 0, limit) + 1 or text.rfind(b"\r", 0, max(0, limit - 1)) + 1


def _last_record_end(block: Block) -> int:
    """Moves a cut at a line end back out of any quoted field."""
    end = len(block.text)
    if QUOTE not in block.text:
        return end
    if (quotes := _paired_quotes(block)) is None:
        lines = max((stop for _, stop, _ in records(block)), default=0)
        return sum(map(len, block.text.splitlines(keepends=True)[: lines + 1]))
    while (before := int(quotes.searchsorted(end))) % 2:
        end = _line_end(block.text, int(quotes[before - 1]) + 1)
    return end


def _paired_quotes(block: Block) -> Positions | None:
    """Their positions, if each opens or closes a field. An odd number before a byte then puts it inside one."""
    text = np.frombuffer(block.text, np.uint8)
    quotes = np.flatnonzero(text == QUOTE)
    beside = text.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return None if beside.tobytes().translate(None, f'{block.delimiter}"\r\n'.encode()) else quotes


def record_ends(block: Block) -> Positions | None:
    """Where each record ends, the header first. None unless all are empty or have the block's width."""
    text = np.frombuffer(block.text, np.uint8)
    marks = np.flatnonzero((text == ord(block.delimiter)) | (text == LF))
    if QUOTE in block.text:
        if (quotes := _paired_quotes(block)) is None or len(quotes) % 2:
            return None
        before = marks.searchsorted(quotes)
        enclosed = before[1::2] - before[::2]
        if enclosed.max() >= block.width and block.text.count(b"\n") * block.width != len(marks) - enclosed.sum():
            return None  # a field of several lines is long enough to have swallowed a row
        marks = marks[np.bincount(before, minlength=len(marks) + 1).cumsum()[:-1] % 2 == 0]
    lasts = np.flatnonzero(text[marks] == LF)
    ends = marks[lasts]
    is_empty = np.diff(ends) == 1 + (text[ends[1:] - 1] == CR)
    is_whole = np.diff(lasts) == block.width
    return ends if ends[-1] == len(text) - 1 and (is_whole | is_empty).all() else None


def split(
    block: Block, types: Mapping[int, Any], missing: Mapping[int, str] | None = None, decimal_comma: bool = False
) -> pl.DataFrame | None:
    """The columns at these positions, named by them. None if the block is not regular, or a cell not of its type."""
    if block.width == 1 or (block.delimiter == " " and (b"  " in block.text or b"\n " in block.text)):
        return None
    try:
        frame = pl.read_csv(
            block.text,
            separator=block.delimiter,
            schema={str(position): types.get(position, pl.String) for position in range(block.width)},
            columns=sorted(types),
            null_values={str(position): word for position, word in missing.items()} if missing else None,
            decimal_comma=decimal_comma,
        )
    except pl.exceptions.PolarsError:
        return None
    # polars refuses a long row only when it reads every column, and a short one leaves a null in the last.
    is_certain = len(types) == block.width and QUOTE not in block.text and not frame[:, -1].null_count()
    return frame if is_certain or ((ends := record_ends(block)) is not None and len(ends) == len(frame) + 1) else None


def has_blank_row(block: Block, frame: pl.DataFrame) -> bool:
    """Of a block that has been split. A row with no values in these columns may have some in the others."""
    if not all(column.null_count() for column in frame):
        return False
    rows = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
    if not len(rows) or (ends := record_ends(block)) is None:
        return len(rows) > 0
    blanks = f'{block.delimiter}" \t\r\n'.encode()
    return any(not block.text[ends[row] : ends[row + 1]].strip(blanks) for row in rows)


def field_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    if delimiter == " ":
        lines = (line.rstrip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def records(block: Block) -> Iterator[tuple[int, int, list[str]]]:
    """Each record with the lines that it starts at and ends before, counted from 0. An empty line has no fields."""
    lines = [line.decode() for line in block.text.splitlines(keepends=True)[1:]]
    reader = field_reader(lines, block.delimiter, strict=True)
    while (start := reader.line_num) < len(lines):
        try:
            fields = next(reader)
        except csv.Error as error:
            is_one_line = reader.line_num == start + 1
            if "end of data" in str(error) and not block.is_last:
                return
            if "field limit" in str(error) and is_one_line:
                why = f"has a field of more than {csv.field_size_limit():,} characters"
                raise BadRecord(block.offset, start, why) from None
            if "expected after" not in str(error) or not is_one_line:
                raise BadRecord(block.offset, start, "opens a quote that is not closed where its field ends") from None
            # Text after a closing quote, within one line, is kept as spreadsheets keep it.
            fields = next(field_reader([lines[start]], block.delimiter, strict=False))
        if reader.line_num > start + 1 and _are_rows(lines[start : reader.line_num], block):
            why = (
                "opens a quote that closes in a later row, and would swallow the rows between. If these are ditto "
                "marks, write out the values that they stand for"
            )
            raise BadRecord(block.offset, start, why)
        yield start, reader.line_num, fields


def _are_rows(lines: list[str], block: Block) -> bool:
    """Whether the first and last lines of a record would each be a row but for the quotes, as between ditto marks."""
    rows = [line.split(block.delimiter) for line in (lines[0], lines[-1])]
    if any(len(row) < block.width for row in rows):
        return False
    has_dittos = all('"' in map(str.strip, row) for row in rows)
    return has_dittos or any(all(VALUE.fullmatch(cell.strip()) for cell in pair) for pair in zip(*rows, strict=False))
