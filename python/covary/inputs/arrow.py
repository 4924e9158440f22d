"""Views of anything that offers the Arrow C stream: polars and pyarrow columns, and Arrow-backed pandas."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary._core import DataError
from covary.inputs.kinds import DECIMAL, TICKS_PER_DAY, Column, Factor, Numbers, as_factor, as_text, sorted_factor

# Keys are format strings of the Arrow C data interface.
NUMBERS = dict(zip("cCsSiIlLefg", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"], strict=True))
TEXT = {"u": "i4", "U": "i8", "vu": "V16"}
TIME_UNITS = {"D": "D", "s": "s", "m": "ms", "u": "us", "n": "ns"}
DECIMALS = {32: "i4", 64: "i8", 128: "V16", 256: "V32"}
DICTIONARY_ORDERED = 1


def from_arrow(values: Any, name: str) -> Column:
    import nanoarrow

    stream = nanoarrow.c_array_stream(values)
    schema = stream.get_schema()
    if schema.dictionary is not None:
        return _dictionary(schema, list(stream), name)
    if schema.format == "n":
        return Numbers(np.broadcast_to(np.nan, len(values)), np.dtype(float))
    return _column(schema.format, stream, name)


def _column(form: str, chunks: Any, name: str) -> Column:
    if form in TEXT:
        return sorted_factor(*_text(form, chunks))
    stored, meaning, divisor = _number_format(form, name)
    column = _core.Column(stored, divisor)
    for chunk in chunks:
        if len(chunk):
            validity, (data,) = _buffers(chunk)
            values = data if stored is None else _entries(data, stored, chunk.offset, len(chunk))
            column.append(values, len(chunk), chunk.offset, validity)
    return Numbers(column, meaning)


def _number_format(form: str, name: str) -> tuple[np.dtype[Any] | None, np.dtype[Any], float]:
    """How values are stored (None for bits), what they mean, and what to divide them by."""
    if form in NUMBERS:
        return np.dtype(NUMBERS[form]), np.dtype(NUMBERS[form]), 1
    if form == "b":
        return None, np.dtype(bool), 1
    if form.startswith("d:"):
        _, scale, bits = [*map(int, form[2:].split(",")), 128][:3]
        return np.dtype(DECIMALS[bits]), DECIMAL, 10.0**scale
    if form[:2] in ("td", "ts", "tD"):
        unit = TIME_UNITS[form[2]]
        meaning = np.dtype(f"{'m' if form[1] == 'D' else 'M'}8[{unit}]")
        return np.dtype("i4" if form == "tdD" else "i8"), meaning, TICKS_PER_DAY[unit]
    raise DataError(
        f"`{name}` has a type (Arrow format {form!r}) that is not a number, a date or text. Convert it to one of those."
    )


def _buffers(chunk: Any) -> tuple[NDArray[np.uint8] | None, list[NDArray[np.uint8]]]:
    validity, *rest = (np.frombuffer(buffer, np.uint8) for buffer in chunk.view().buffers)
    return (validity if chunk.null_count != 0 and validity.size else None), rest


def _entries(data: NDArray[np.uint8], dtype: Any, offset: int, count: int) -> NDArray[Any]:
    return np.frombuffer(data, dtype, count, offset * np.dtype(dtype).itemsize)


def _text(form: str, chunks: Any) -> tuple[NDArray[np.int32], list[str]]:
    parts = []
    for chunk in chunks:
        if rows := len(chunk):
            validity, (entries, *data) = _buffers(chunk)
            parts.append((_entries(entries, TEXT[form], chunk.offset, rows), rows, chunk.offset, validity, data))
    codes, labels = _core.encode_text(parts)
    return codes, [as_text(label) for label in labels]


def _dictionary(schema: Any, chunks: list[Any], name: str) -> Factor:
    """Dictionaries may differ by chunk, repeat a value or hold a null, so their entries are coded together."""
    entries = as_factor(_column(schema.dictionary.format, [chunk.dictionary for chunk in chunks], name), name)
    recoding, _ = _core.encode_numbers([[entries.view]])
    # Both codings number the entries as they first appear, so `labels` serves for `recoding` too.
    if len(chunks) == 1 and len(entries.labels) == len(recoding):
        codes = _column(schema.format, chunks, name).view
    else:
        codes, start = _core.Column(np.dtype(np.int32), null_value=-1), 0
        for chunk in chunks:
            size = len(chunk.dictionary)
            if len(chunk):
                validity, (data,) = _buffers(chunk)
                indices = _entries(data, NUMBERS[schema.format], chunk.offset, len(chunk))
                own = np.append(recoding[start : start + size], np.int32(-1))
                codes.append(own.take(indices, mode="clip"), len(chunk), chunk.offset, validity)
            start += size
    order = range(len(entries.labels)) if schema.flags & DICTIONARY_ORDERED else entries.order
    return Factor(codes, entries.labels, order)
