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
    """`why` completes the message "Line 3 of file ...". The line is counted from 0, within the block at `offset`."""

    def __init__(self, offset: int, line: int, why: str) -> None:
        self.offset = offset
        self.line = line
        self.why = why


class Block(NamedTuple):
    text: bytes
    delimiter: str
    width: int
    offset: int  # in the file
    is_first: bool
    is_last: bool


def blocks(read: Callable[[int], bytes], offset: int, delimiter: str, width: int) -> Iterator[Block]:
    """Cuts the text into blocks of whole records. Nothing is copied if `read` stops at the end of a record."""
    rest = b""
    is_first = True
    for piece, is_last in _pieces(read):
        text = (rest + piece).lstrip(b"\r\n")  # polars takes the width from the first line
        offset += len(rest) + len(piece) - len(text)
        block = Block(text, delimiter, width, offset=offset, is_first=is_first, is_last=is_last)
        end = len(text) if is_last else _last_record_end(block)
        if end or is_last:
            yield block._replace(text=text[:end])
            offset += end
            is_first = False
        if len(rest := text[end:]) > LONGEST_RECORD:
            why = f"does not end within {LONGEST_RECORD >> 20} MB. Look for a quote that is not closed"
            raise BadRecord(offset, 0, why)


def _pieces(read: Callable[[int], bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each piece of the text, and whether it is the last. The first and last are kept short, because all their
    columns are parsed."""
    text = read(FIRST_BYTES)
    while len(more := read(BLOCK_BYTES)) >= LAST_BYTES:
        yield text, False
        text = more
    text += more
    if len(text) > 2 * FIRST_BYTES:
        yield text[:-LAST_BYTES], False
        text = text[-LAST_BYTES:]
    yield text if text.endswith(b"\n") else text + b"\n", True


def _line_end(text: bytes, limit: int) -> int:
    return text.rfind(b"\n", 0, limit) + 1 or text.rfind(b"\r", 0, max(0, limit - 1)) + 1


def _last_record_end(block: Block) -> int:
    """The last line end that is in no quoted field."""
    end = _line_end(block.text, len(block.text))
    if QUOTE not in block.text:
        return end
    if (quotes := _paired_quotes(block)) is None:
        lines = max((record.stop for record in records(block._replace(text=block.text[:end]))), default=0)
        return sum(map(len, block.text.splitlines(keepends=True)[:lines]))
    while (before := int(quotes.searchsorted(end))) % 2:
        end = _line_end(block.text, int(quotes[before - 1]) + 1)
    return end


def _paired_quotes(block: Block) -> Positions | None:
    """The positions of the quotes, or None unless each opens or closes a field. A byte is then inside a quoted field
    if an odd number of quotes come before it."""
    text = np.frombuffer(block.text, np.uint8)
    quotes = np.flatnonzero(text == QUOTE)
    beside = text.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return None if beside.tobytes().translate(None, f'{block.delimiter}"\r\n'.encode()) else quotes


def record_ends(block: Block) -> Positions | None:
    """-1, then the position of each record's end. None unless every record is empty or has the block's width."""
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
    ends = np.append(-1, marks[lasts])
    is_empty = np.diff(ends) == 1 + (text[ends[1:] - 1] == CR)
    is_whole = np.diff(lasts, prepend=-1) == block.width
    return ends if ends[-1] == len(text) - 1 and (is_whole | is_empty).all() else None


def split(
    block: Block, types: Mapping[int, Any], missing: Mapping[int, str] | None = None, decimal_comma: bool = False
) -> pl.DataFrame | None:
    """The columns at these positions, named by them. None if the block is not regular, or a cell not of its type."""
    if block.width == 1 or (block.delimiter == " " and (b"  " in block.text or b"\n " in b"\n" + block.text)):
        return None
    has_quotes = QUOTE in block.text
    try:
        frame = pl.read_csv(
            block.text,
            has_header=False,
            separator=block.delimiter,
            quote_char='"' if has_quotes else None,
            schema={str(position): types.get(position, pl.String) for position in range(block.width)},
            columns=sorted({*types, block.width - 1}) if len(types) < block.width else None,
            null_values={str(position): word for position, word in missing.items()} if missing else None,
            decimal_comma=decimal_comma,
        )
    except (pl.exceptions.PolarsError, OSError):  # the latter if the text starts as compressed data does
        return None
    if has_quotes or frame.to_series(-1).null_count():  # a short row leaves a null in the last column
        is_regular = (ends := record_ends(block)) is not None and len(ends) == len(frame) + 1
    elif frame.width < block.width:  # polars refuses a long row only when it reads every column
        marks = np.count_nonzero(np.frombuffer(block.text, np.uint8) == ord(block.delimiter))
        is_regular = int(marks) == len(frame) * (block.width - 1)
    else:
        is_regular = True
    if not is_regular:
        return None
    return frame if block.width - 1 in types else pl.DataFrame(frame.get_columns()[:-1])


def has_blank_row(block: Block, frame: pl.DataFrame) -> bool:
    """Whether a row is blank in every column of the block, and not only in those that `frame` holds."""
    if not all(column.null_count() for column in frame):
        return False
    rows = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
    if not len(rows) or (ends := record_ends(block)) is None:
        return len(rows) > 0
    blanks = f'{block.delimiter}" \t\r\n'.encode()
    return any(not block.text[ends[row] + 1 : ends[row + 1]].strip(blanks) for row in rows)


def field_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    if delimiter == " ":
        lines = (line.rstrip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class Record(NamedTuple):
    start: int  # its first line in the block, counted from 0
    stop: int  # the line after its last
    fields: list[str]  # none for an empty line


def records(block: Block) -> Iterator[Record]:
    lines = [line.decode() for line in block.text.splitlines(keepends=True)]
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
        yield Record(start, reader.line_num, fields)


def _are_rows(lines: list[str], block: Block) -> bool:
    """Whether the first and last lines of a record would each be a row but for the quotes, as between ditto marks."""
    rows = [line.split(block.delimiter) for line in (lines[0], lines[-1])]
    if any(len(row) < block.width for row in rows):
        return False
    has_dittos = all('"' in map(str.strip, row) for row in rows)
    return has_dittos or any(all(VALUE.fullmatch(cell.strip()) for cell in pair) for pair in zip(*rows, strict=False))
