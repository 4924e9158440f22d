"""The encoding, delimiter and header of a text file, from its first lines."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from covary.extras import require
from covary.inputs.files.chunks import LONGEST_RECORD
from covary.inputs.files.header import HEAD_ROWS, filled, find_header, header_at
from covary.inputs.files.options import File

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
DELIMITERS = "\t;|, "  # a tie goes to the one less likely to be part of a value
HEAD_BYTES = 1 << 20
FEWEST_LINES = 8


class Layout(NamedTuple):
    merit: tuple[Any, ...]
    delimiter: str
    names: list[str]
    lines: int  # down to the end of the header
    width: int  # of the rows


def detect_encoding(stream: Any) -> str:
    start = stream.read(HEAD_BYTES)
    if start.isascii() and b"\0" not in start[:8]:  # chardet would say Windows-1252, which garbles any later UTF-8
        return "utf-8"
    found = require("chardet", "files").detect(start, include_encodings=ENCODINGS, max_bytes=len(start))
    return (found["encoding"] or "utf-8").lower().removesuffix("-sig")  # the mark goes with the header


def first_lines(stream: Any, file: File) -> list[bytes]:
    head, more = b"", bytes(stream.read(HEAD_BYTES))
    while True:
        head += more
        lines, more = head.splitlines(keepends=True), stream.read(len(head))
        if not more or len(lines) > FEWEST_LINES + (file.header or 0) or len(head) > LONGEST_RECORD:
            return lines[: -1 if more else None][: HEAD_ROWS + (file.header or 0)]


def find_layout(lines: list[bytes], file: File, wanted: Sequence[str]) -> Layout | None:
    """The delimiter that finds the wanted names, or failing that gives the most rows the header's width."""
    text = [line.decode(errors="replace").lstrip("\ufeff") for line in lines]  # bytes are checked where they are used
    # A tab stands in for the delimiter of a single column.
    marks = file.delimiter or [mark for mark in DELIMITERS if mark == "\t" or any(mark in line for line in text)]
    layouts = (_layout(text, mark, file, wanted) for mark in marks)
    return max(filter(None, layouts), key=lambda layout: layout.merit, default=None)


def _layout(lines: list[str], delimiter: str, file: File, wanted: Sequence[str]) -> Layout | None:
    lines = [line.rstrip() + "\n" for line in lines] if delimiter == " " else lines
    skipped = (file.header or 1) - 1
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # which the full read reports with its line
        for fields in reader:
            rows.append(fields)
            ends.append(skipped + reader.line_num)
    if (header := header_at(rows, 0, wanted) if file.header else find_header(rows, wanted)) is None:
        return None
    names = rows[header.row]
    needed = max((position + 1 for position, name in enumerate(names) if name.strip()), default=1)
    widths = Counter(len(fields) for fields in rows[header.row + 1 : header.row + 200] if filled(fields))
    width = max(needed, widths.most_common(1)[0][0]) if widths else needed
    agreeing = widths[width] / max(1, widths.total()) if width <= len(names) else 0
    is_split = filled(names) > 1
    is_ragged_prose = delimiter == " " and (agreeing < 0.9 or width < len(names))
    is_unsplit = not is_split and not header.named and any(mark in "".join(names) for mark in ",;|")
    if not file.delimiter and (is_ragged_prose or is_unsplit):
        return None
    merit = (header.named, is_split and delimiter != " ", is_split, agreeing)
    return Layout(merit, delimiter, names, ends[header.row], width)
