"""Cuts CSV text into chunks of whole records, and splits a chunk into fields.

Arrow parses a regular chunk. One with stray quotes or rows of odd length goes to Python's `csv`, which is slower but
tells the line of each record.
"""

import csv
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

FIRST_BYTES = 1 << 18
CHUNK_BYTES = 1 << 23
LAST_BYTES = 1 << 15  # at least this much is kept for the last chunk, where totals and notes are looked for
LONGEST_RECORD = 1 << 26


class BadRecord(Exception):
    """`why` follows "Line 3 of file "."""

    def __init__(self, offset: int, line: int, why: str) -> None:
        self.offset, self.line, self.why = offset, line, why


class Chunk(NamedTuple):
    data: bytearray  # which the next chunk overwrites
    size: int  # of the whole records that `data` starts with
    offset: int  # in the text
    is_regular: bool
    is_first: bool
    is_last: bool

    def has(self, part: bytes) -> bool:
        return self.data.find(part, 0, self.size) >= 0

    def text(self) -> bytes:
        return bytes(memoryview(self.data)[: self.size])


def chunks(stream: Any, offset: int, delimiter: str, likely_size: int) -> Iterator[Chunk]:
    data, held, target, is_first = bytearray(), 0, FIRST_BYTES, True
    while True:
        room, at_end = target + LAST_BYTES, False
        while held < room and not at_end:
            if held == len(data):  # clearing all the room would cost a small file more than reading it
                data = data.ljust(min(room, max(4 * held, likely_size + 1)), b"\0")
            held += (more := stream.readinto(memoryview(data)[held:]))
            at_end = not more
        is_last = at_end and held <= FIRST_BYTES + LAST_BYTES
        size = held if is_last else _line_end(data, min(target, held - LAST_BYTES))
        size, is_regular = _whole_records(data, size, delimiter, offset, is_last)
        if not size and at_end and not is_last:
            is_last = True
            size, is_regular = _whole_records(data, held, delimiter, offset, True)
        if size or is_last:
            yield Chunk(data, size, offset, is_regular, is_first, is_last)
            if is_last:
                return
            data[: held - size] = data[size:held]
            held, offset, target, is_first = held - size, offset + size, max(target, CHUNK_BYTES), False
        elif (target := 2 * target) > LONGEST_RECORD:
            raise BadRecord(
                offset, 0, f"does not end within {LONGEST_RECORD >> 20} MB. Look for a quote that is not closed"
            )


def _line_end(data: bytearray, limit: int) -> int:
    return data.rfind(b"\n", 0, limit) + 1 or data.rfind(b"\r", 0, max(0, limit - 1)) + 1


def _whole_records(data: bytearray, size: int, delimiter: str, offset: int, is_last: bool) -> tuple[int, bool]:
    """Moves a cut back out of any quoted field. Also says whether it is regular."""
    is_regular = delimiter != " " or data.find(b"  ", 0, size) < 0
    if data.find(b'"', 0, size) < 0:
        return size, is_regular
    text = np.frombuffer(data, np.uint8, size)
    quotes = np.flatnonzero(text == ord('"'))
    borders = np.zeros(256, bool)
    borders[list(f'{delimiter}"\r\n'.encode())] = True
    beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    if borders[text.take(beside, mode="clip")].all() and not (is_last and len(quotes) % 2):
        # Every quote opens or closes a field, so an odd number of them before the cut puts it inside one.
        while (before := int(quotes.searchsorted(size))) % 2:
            size = _line_end(data, int(quotes[before - 1]) + 1)
        return size, is_regular
    if not is_last:
        lines = data[:size].splitlines(keepends=True)
        ends = [end for _, end, _ in records(bytes(data[:size]), delimiter, offset, is_whole=False)]
        size = sum(map(len, lines[: ends[-1]])) if ends else 0
    return size, False


def records(data: bytes, delimiter: str, offset: int, is_whole: bool = True) -> Iterator[tuple[int, int, list[str]]]:
    """Each record with the lines that it starts at and ends before, counted from 0. An empty line has no fields."""
    lines = data.splitlines(keepends=True)
    decoded: Iterator[str] = map(bytes.decode, lines)
    if delimiter == " ":
        decoded = (line.rstrip() + "\n" for line in decoded)
    reader, start = csv.reader(decoded, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    while start < len(lines):
        try:
            fields = next(reader)
        except csv.Error as error:
            if "end of data" in str(error) and not is_whole:
                return
            if "field limit" in str(error) and reader.line_num == start + 1:
                raise BadRecord(
                    offset, start, f"has a field of more than {csv.field_size_limit():,} characters"
                ) from None
            if "expected after" not in str(error) or reader.line_num > start + 1:
                raise BadRecord(offset, start, "opens a quote that is not closed where its field ends") from None
            # Text after a closing quote, within one line, is kept as spreadsheets keep it.
            (fields,) = csv.reader([lines[start].decode()], delimiter=delimiter, skipinitialspace=True)
        yield start, reader.line_num, fields
        start = reader.line_num
