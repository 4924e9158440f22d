"""Splits a regular chunk of text into columns, in the core."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.inputs.files.arrow import Cells, text_of
from covary.inputs.files.chunks import Chunk
from covary.inputs.files.numbers import Plain
from covary.inputs.files.options import File
from covary.inputs.files.totals import SUMMARY
from covary.inputs.files.values import missing_words


class Fields(NamedTuple):
    rows: int
    may_have_blank_row: bool
    plain: dict[int, Plain]  # by position, of those asked for as numbers
    texts: dict[int, tuple[bytes, NDArray[np.int32]]]  # the bytes and sizes of each column's cells

    def cells(self, *positions: int) -> Cells:
        """Of these columns, one after another."""
        data, sizes = zip(*(self.texts[position] for position in positions), strict=True)
        return text_of(b"".join(data), np.concatenate(sizes))


class Splitter:
    """A record has `width` fields, of which any beyond the `named` ones are empty."""

    def __init__(self, file: File, delimiter: str, named: int, width: int) -> None:
        self._delimiter, self._width, self._unnamed = delimiter, width, range(named, width)
        anywhere, among_numbers = missing_words(tuple(file.missing_values), tuple(file.not_missing))
        labels = {word for word in file.missing_values if re.fullmatch(SUMMARY, word, re.IGNORECASE)}
        self._missing = [word for word in anywhere - labels if word.lower() in among_numbers and word.isprintable()]

    def split(self, chunk: Chunk, numbers: Collection[int] = (), texts: Collection[int] = ()) -> Fields | None:
        """None unless the chunk is regular."""
        text, positions = memoryview(chunk.data)[: chunk.size], [*numbers, *self._unnamed]
        found = chunk.is_regular and _core.split_fields(
            text, self._delimiter, self._width, self._missing, positions, list(texts)
        )
        if not found:
            return None
        rows, may_have_blank_row, converted, written = found
        if any(own is None or len(Plain(*own).empty_rows) < rows for own in converted[len(numbers) :]):
            return None
        plain = {position: Plain(*own) for position, own in zip(numbers, converted, strict=False) if own}
        return Fields(rows, may_have_blank_row, plain, dict(zip(texts, written, strict=True)))

    def as_text(self, chunk: Chunk, positions: Collection[int]) -> Fields:
        """Of a chunk that has been split before."""
        fields = self.split(chunk, texts=positions)
        assert fields is not None
        return fields
