"""Splits a regular chunk of text into columns, with Arrow's parser."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from covary import _core
from covary.inputs.files.arrow import Cells, as_cells, as_floats, as_mask, pa, pc, pcsv
from covary.inputs.files.cells import count
from covary.inputs.files.chunks import Chunk
from covary.inputs.files.numbers import Plain
from covary.inputs.files.options import File
from covary.inputs.files.values import missing_words

BLOCK_BYTES = 1 << 16  # the least that one of Arrow's threads parses at a time
SAMPLE_BYTES = 1 << 14
SAMPLE_ROWS = 200


class Fields(NamedTuple):
    rows: int
    plain: dict[int, Plain]  # by position, of those asked for as numbers
    texts: dict[int, Cells]


class Splitter:
    """A record has `width` fields, of which any beyond the `named` ones are empty."""

    def __init__(self, file: File, delimiter: str, named: int, width: int) -> None:
        self._delimiter, self._width, self._unnamed = delimiter, width, range(named, width)
        anywhere, among_numbers = missing_words(tuple(file.missing_values), tuple(file.not_missing))
        self.missing = [word for word in anywhere if word.lower() in among_numbers]

    def split(
        self, chunk: Chunk, numbers: Collection[int] = (), texts: Collection[int] = (), missing: Sequence[str] = ("",)
    ) -> Fields | None:
        """None unless the chunk is regular. A plain column counts the `missing` words as empty."""
        commas, points = (chunk.data.count(own, 0, min(chunk.size, SAMPLE_BYTES)) for own in b",.")
        mark = "," if self._delimiter != "," and commas > points else "."  # a column's reader may still reject it
        types = dict.fromkeys(texts, pa.string()) | dict.fromkeys(self._unnamed, pa.null())
        table = self._parse(chunk, [*numbers, *types], types, mark, missing) if chunk.is_regular else None
        if table is None or pa.binary() in table.schema.types:  # which is inferred for what is not UTF-8
            return None
        columns = dict(zip([*numbers, *texts], table.columns, strict=False))
        may_be_hexadecimal = pa.int64() in table.schema.types and _has_hexadecimal(chunk)
        plain = {position: own for position in numbers if (own := _plain(columns[position], mark, may_be_hexadecimal))}
        return Fields(table.num_rows, plain, {position: columns[position].combine_chunks() for position in texts})

    def as_text(self, chunk: Chunk, positions: Collection[int]) -> dict[int, Cells]:
        """Of columns that have been split before."""
        fields = self.split(chunk, texts=positions)
        assert fields is not None
        return fields.texts

    def may_have_blank_row(self, chunk: Chunk, fields: Fields) -> bool:
        if any(not len(own.empty_rows) for own in fields.plain.values()):
            return False
        blank = rf'[ \t"{re.escape(self._delimiter)}]'
        text = as_cells([chunk.text().decode(errors="replace")])
        return bool(count(pc.match_substring_regex(text, rf"(^|\n){blank}*[\r\n]|\r{blank}*\r|\r{blank}+\n")))

    def _parse(self, chunk: Chunk, positions: list[int], types: dict[int, Any], mark: str, missing: Any) -> Any:
        """Arrow infers the types that are not given."""
        # Arrow's threads can outlive the call, and one that releases Python's memory during exit aborts the process.
        text = pa.allocate_buffer(chunk.size)
        memoryview(text).cast("B")[:] = memoryview(chunk.data)[: chunk.size]
        has_quotes = chunk.has(b'"')
        names = list(map(str, range(self._width)))
        parsing = pcsv.ParseOptions(delimiter=self._delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False)
        converting = pcsv.ConvertOptions(
            column_types={names[position]: kind for position, kind in types.items()},
            include_columns=[names[position] for position in positions],
            null_values=missing,
            decimal_point=mark,
        )
        # Arrow refuses a record longer than a block, and loses the LF where a block ends inside a quoted CR LF.
        part, whole = max(BLOCK_BYTES, self._width << 10, chunk.size // 16), chunk.size + 1
        for block in [whole] if part >= whole or (has_quotes and chunk.has(b"\r")) else [part, whole]:
            use_threads = block < whole and _core.thread_count() > 1
            reading = pcsv.ReadOptions(column_names=names, use_threads=use_threads, block_size=block)
            with suppress(pa.ArrowInvalid):
                return pcsv.read_csv(pa.BufferReader(text), reading, parsing, converting)
        return None


def _has_hexadecimal(chunk: Chunk) -> bool:
    """Arrow would read it as an integer. One byte is far quicker to search for than two."""
    return any(chunk.has(letter) and chunk.has(b"0" + letter) for letter in (b"x", b"X"))


def _plain(column: Any, mark: str, may_be_hexadecimal: bool) -> Plain | None:
    if (kind := str(column.type)) not in ("double", "int64", "null"):
        return None
    values = as_floats(column := column.combine_chunks())
    empty_rows = np.flatnonzero(as_mask(column.is_null())) if column.null_count else np.empty(0, np.intp)
    if kind == "double":
        sizes = np.abs(values[:SAMPLE_ROWS])
        sizes = sizes[(sizes > 1e-3) & (sizes < 1e9)]  # the others may have been written with an exponent and no mark
        return Plain(values, empty_rows, mark, bool(((sizes < 1) | (sizes != sizes.round(3))).any()))
    if may_be_hexadecimal and kind == "int64":
        return None
    return None if (np.abs(values) >= 2**53).any() else Plain(values, empty_rows)
