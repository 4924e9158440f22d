"""The delimiter and header of a text file, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from covary.files.blocks import field_reader
from covary.files.header import VALUE, filled, find_header
from covary.files.options import Options

DELIMITERS = "\t;|, "  # a tie goes to the one less likely to be part of a value
WIDTH_ROWS = 200
EVEN_SHARE = 0.9  # of rows that must have one width, for spaces to be dividing fields and not words


class Merit(NamedTuple):
    """How well a delimiter fits. Merits are compared field by field."""

    named: int  # how many of the wanted columns its header names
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


def find_layout(lines: list[str], file: Options, wanted: Sequence[str]) -> Layout | None:
    """The delimiter that finds the wanted names, or failing that gives the most rows the header's width."""
    whole = "".join(lines)
    marks = file.delimiter or [mark for mark in DELIMITERS if mark in whole]
    layouts = [layout for mark in marks if (layout := _layout(lines, mark, file, wanted))]
    # A tab stands in for the delimiter of a single column, which cannot beat several that have a wanted name.
    is_settled = any(layout.merit.is_split and (layout.merit.named or not wanted) for layout in layouts)
    if not (file.delimiter or "\t" in marks or is_settled) and (layout := _layout(lines, "\t", file, wanted)):
        layouts.insert(0, layout)
    return max(layouts, key=lambda layout: layout.merit, default=None)


def _records(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The fields of each record, and the number of lines down to its end."""
    reader = field_reader(lines, delimiter, strict=False)
    rows = []
    ends = []
    with suppress(csv.Error):  # which the full read reports with its line
        for fields in reader:
            rows.append(fields)
            ends.append(reader.line_num)
    if delimiter == " " and any(row[:1] == ["#"] for row in rows):
        # A comment sign is no field: numpy.savetxt puts one before the names. Other comments are passed over.
        width = median_low([len(row) for row in rows if row and row[0] != "#"] or [0])
        # Of several lines that could be the names, a header's last is.
        could_be_names = [row[:1] == ["#"] and len(row) == width + 1 for row in rows]
        first_data = next((k for k, row in enumerate(rows) if row and row[0] != "#"), len(rows))
        names = max((k for k in range(first_data) if could_be_names[k]), default=None)
        uncommented = [row[1:] if names is not None and row == rows[names] else row for row in rows]
        has_names = uncommented != rows
        rows = [[] if row[:1] == ["#"] and (has_names or len(row) != width) else row for row in uncommented]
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


def _are_numbered_by_r(lines: list[str], rows: Sequence[list[str]]) -> bool:
    """Whether each row starts with a quoted number of its own, as from R's write.table. With anything else there, or
    between commas, the further field could as well be the last."""
    filled_rows = [row for row in rows if filled(row)]
    return (
        all(re.match(r'"\d+"', line) for line in lines if line.strip())
        and all(row[-1].strip() for row in filled_rows)
        and len({row[0] for row in filled_rows}) == len(filled_rows)
    )


def _layout(lines: list[str], delimiter: str, file: Options, wanted: Sequence[str]) -> Layout | None:
    rows, ends = _records(lines, delimiter)
    if lacks_a_name := _lacks_a_name(rows):
        rows = [["", *rows[0]], *islice(rows, 1, None)]
    if (header := find_header(rows, wanted, bool(file.header))) is None:
        return None
    names = rows[header.row]
    names[0] = re.sub(r"^# (?=\S+$)", "", names[0])  # as from numpy.savetxt
    lacks_a_name = lacks_a_name and header.row == 0
    needed = max((position + 1 for position, name in enumerate(names) if name.strip()), default=1)
    below = list(filter(filled, rows[header.row + 1 : header.row + WIDTH_ROWS]))
    widths = Counter(len(row) for row in [row for row in below if any(map(VALUE.fullmatch, row))] or below)
    width = max(needed, widths.most_common(1)[0][0]) if widths else needed
    agreeing = widths[width] / max(1, widths.total()) if width <= len(names) else 0
    has_row_names = lacks_a_name and delimiter != "," and _are_numbered_by_r(lines[ends[0] :], rows[1:])
    is_split = filled(names) > 1 or has_row_names
    is_ragged_prose = delimiter == " " and (agreeing < EVEN_SHARE or width < len(names))
    is_unsplit = not is_split and not header.named and any(mark in "".join(names) for mark in ",;|")
    if lacks_a_name and not has_row_names:
        names = names[1:]
        is_ragged_prose = is_ragged_prose or (delimiter == " " and not is_split)
        agreeing = 0
    if not file.delimiter and (is_ragged_prose or is_unsplit):
        return None
    merit = Merit(header.named, is_split and delimiter != " ", is_split, agreeing)
    return Layout(merit, delimiter, names, lines=ends[header.row], width=width, lacks_a_name=lacks_a_name)
