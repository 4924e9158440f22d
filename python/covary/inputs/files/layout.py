"""The encoding, delimiter and header of a text file, from its first lines."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, repeat
from typing import Any, NamedTuple

from covary.extras import require
from covary.inputs.files.chunks import LONGEST_RECORD
from covary.inputs.files.header import HEAD_ROWS, VALUE, filled, find_header, header_at
from covary.inputs.files.options import File

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
DELIMITERS = "\t;|, "  # a tie goes to the one less likely to be part of a value
HEAD_BYTES = 1 << 20
FEWEST_LINES = 8
WIDTH_ROWS = 200


class Merit(NamedTuple):
    named: int
    is_marked: bool  # split by something other than spaces
    is_split: bool
    agreeing: float  # the share of rows that have the header's width


class Layout(NamedTuple):
    merit: Merit
    delimiter: str
    names: list[str]
    lines: int  # down to the end of the header
    width: int  # of the rows
    lacks_a_name: bool  # whether the header is one field short of every row


def detect_encoding(stream: Any) -> str:
    start = stream.read(HEAD_BYTES)
    if b"\0" not in start[:8]:
        with suppress(UnicodeError):  # for ASCII, chardet would say Windows-1252, which garbles any later UTF-8
            _ = start.isascii() or codecs.getincrementaldecoder("utf-8")().decode(start, len(start) < HEAD_BYTES)
            return "utf-8"
    found = require("chardet", "files").detect(start, include_encodings=ENCODINGS, max_bytes=len(start))
    return (found["encoding"] or "utf-8").lower().removesuffix("-sig")  # the mark goes with the header


def first_lines(stream: Any, file: File) -> list[bytes]:
    head, more, skipped = b"", bytes(stream.read(HEAD_BYTES // 8)), file.header or 0
    while True:
        head += more
        lines = head.splitlines(keepends=True)
        has_enough = len(lines) > skipped + (HEAD_ROWS if len(head) < HEAD_BYTES else FEWEST_LINES)
        more = stream.read(1 if has_enough else len(head))
        if not more or has_enough or len(head) > LONGEST_RECORD:
            return lines[: -1 if more else None][: HEAD_ROWS + skipped]


def find_layout(lines: list[bytes], file: File, wanted: Sequence[str]) -> Layout | None:
    """The delimiter that finds the wanted names, or failing that gives the most rows the header's width."""
    whole = b"".join(lines)
    marks, has_quotes = file.delimiter or [mark for mark in DELIMITERS if ord(mark) in whole], b'"' in whole
    layouts = [own for mark in marks if (own := _layout(lines, has_quotes, mark, file, wanted))]
    # A tab stands in for the delimiter of a single column, which cannot beat several that have a wanted name.
    is_settled = any(own.merit.is_split and (own.merit.named or not wanted) for own in layouts)
    if not (file.delimiter or "\t" in marks or is_settled) and (own := _layout(lines, has_quotes, "\t", file, wanted)):
        layouts.insert(0, own)
    return max(layouts, key=lambda layout: layout.merit, default=None)


def _decoded(line: bytes) -> str:
    return line.decode(errors="replace").lstrip("\ufeff")  # bytes are checked where they are used


class _Unquoted(Sequence[list[str]]):
    """Lines that are split when they are looked at, which most never are."""

    def __init__(self, lines: list[bytes], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, row: Any) -> Any:
        return _decoded(self._lines[row]).split(self._delimiter)

    def __reversed__(self) -> Iterator[list[str]]:
        return map(str.split, map(_decoded, reversed(self._lines)), repeat(self._delimiter))

    def have_one_width(self, start: int, stop: int) -> bool:
        return len(set(map(bytes.count, self._lines[start:stop], repeat(ord(self._delimiter))))) == 1


def _records(encoded: list[bytes], has_quotes: bool, delimiter: str) -> tuple[Sequence[list[str]], Sequence[int]]:
    """The fields of each, perhaps with spaces around them, and the number of lines down to its end."""
    if not has_quotes and delimiter != " ":
        return _Unquoted(encoded, delimiter), range(1, len(encoded) + 1)
    lines = (_decoded(line).rstrip() + "\n" for line in encoded) if delimiter == " " else map(_decoded, encoded)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # which the full read reports with its line
        for fields in reader:
            rows.append(fields)
            ends.append(reader.line_num)
    return rows, ends


def _lacks_a_name(rows: Sequence[list[str]]) -> bool:
    """Whether the first row is one field short of all the rest, and not for their trailing delimiters."""
    return (
        len(rows) > 1
        and len(rows[1]) == len(rows[0]) + 1
        and any(VALUE.fullmatch(cell.strip()) for cell in rows[1])
        and all(len(row) == len(rows[0]) + 1 for row in islice(rows, 1, None) if filled(row))
        and any(row[-1].strip() for row in islice(rows, 1, None) if row)
    )


def _are_numbered_by_r(lines: list[bytes], rows: Sequence[list[str]]) -> bool:
    """Whether each row starts with a quoted number of its own, as from R's write.table. With anything else there, or
    between commas, the further field could as well be the last."""
    filled_rows = [row for row in rows if filled(row)]
    return (
        all(re.match(rb'"\d+"', line) for line in lines if line.strip())
        and all(row[-1].strip() for row in filled_rows)
        and len({row[0] for row in filled_rows}) == len(filled_rows)
    )


def _layout(lines: list[bytes], has_quotes: bool, delimiter: str, file: File, wanted: Sequence[str]) -> Layout | None:
    skipped = (file.header or 1) - 1
    rows, ends = _records(lines := lines[skipped:], has_quotes, delimiter)
    if lacks_a_name := _lacks_a_name(rows):
        rows = [["", *rows[0]], *islice(rows, 1, None)]
    if (header := header_at(rows, 0, wanted) if file.header else find_header(rows, wanted)) is None:
        return None
    names, lacks_a_name = rows[header.row], lacks_a_name and header.row == 0
    needed = max((position + 1 for position, name in enumerate(names) if name.strip()), default=1)
    below = header.row + 1, header.row + WIDTH_ROWS
    is_even = isinstance(rows, _Unquoted) and rows.have_one_width(*below)
    widths = Counter(map(len, islice(filter(filled, islice(rows, *below)), 1 if is_even else None)))
    width = max(needed, widths.most_common(1)[0][0]) if widths else needed
    agreeing = widths[width] / max(1, widths.total()) if width <= len(names) else 0
    has_row_names = lacks_a_name and delimiter != "," and _are_numbered_by_r(lines[ends[0] :], rows[1:])
    is_split = filled(names) > 1 or has_row_names
    is_ragged_prose = delimiter == " " and (agreeing < 0.9 or width < len(names))
    is_unsplit = not is_split and not header.named and any(mark in "".join(names) for mark in ",;|")
    if lacks_a_name and not has_row_names:
        names, is_ragged_prose = names[1:], is_ragged_prose or (delimiter == " " and not is_split)
        agreeing = 0
    if not file.delimiter and (is_ragged_prose or is_unsplit):
        return None
    merit = Merit(header.named, is_split and delimiter != " ", is_split, agreeing)
    return Layout(merit, delimiter, names, skipped + ends[header.row], width, lacks_a_name)
