"""Views of anything that offers the Arrow C stream: polars and pyarrow columns, and Arrow-backed pandas."""

import uuid
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import (
    DECIMAL,
    TICKS_PER_DAY,
    Column,
    Factor,
    Numbers,
    as_factor,
    as_text,
    sorted_factor,
    values_of,
)
from covary.errors import DataError

# Keys are format strings of the Arrow C data interface.
NUMBERS = dict(zip("cCsSiIlLefg", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"], strict=True))
TEXT = {"u": "i4", "U": "i8", "vu": "V16", "z": "i4", "Z": "i8", "vz": "V16"}
TIME_UNITS = {"D": "D", "s": "s", "m": "ms", "u": "us", "n": "ns"}
DECIMALS = {32: "i4", 64: "i8", 128: "V16", 256: "V32"}
INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
DICTIONARY_ORDERED = 1
UUID = "w:16"  # 16 fixed bytes: how a UUID arrives when its extension type has been lost
MOST_NANOSECONDS = 9.2e18  # just inside the range of an int64


class UnusableType(DataError):
    """A column that is not numbers, dates or categories, such as one of lists."""


def from_arrow(values: Any, name: str) -> Column:
    import nanoarrow

    stream = nanoarrow.c_array_stream(values)
    return _column(stream.get_schema(), list(stream), name)


def _column(schema: Any, chunks: list[Any], name: str) -> Column:
    metadata = dict(schema.metadata.items()) if schema.metadata else {}
    if extension := metadata.get(b"ARROW:extension:name"):
        return _extension(extension.decode(errors="replace"), schema.format, chunks, name)
    if schema.dictionary is not None:
        is_enum = any(key.startswith(b"_PL_ENUM_VALUES") for key in metadata)  # polars before 1.41 sets no flag
        return _dictionary(schema, chunks, name, is_enum or bool(schema.flags & DICTIONARY_ORDERED))
    if schema.format == UUID:
        return _uuids(chunks)
    if schema.format == "n":
        return Numbers(np.broadcast_to(np.nan, sum(map(len, chunks))), np.dtype(float))
    if schema.format in TEXT:
        return _text(schema.format, chunks)
    return _numbers(schema.format, chunks, name)


def _extension(extension: str, form: str, chunks: list[Any], name: str) -> Column:
    """An extension's stored values need not mean what they seem to: pandas stores a month as its ordinal."""
    if extension == "arrow.bool8":
        return _numbers(extension, chunks, name)
    if extension == "arrow.json":
        return _text(form, chunks)
    if extension == "arrow.uuid":
        return _uuids(chunks)
    raise UnusableType(
        f"`{name}` has the Arrow extension type {extension!r}. Convert it to numbers, dates or text.", column=name
    )


def _numbers(form: str, chunks: list[Any], name: str) -> Numbers:
    stored, meaning, divisor = _number_format(form, name)
    column = _core.Column(stored, divisor)
    for chunk in filter(len, chunks):
        validity, (values,) = _buffers(chunk)
        if form == "tin":
            values = _nanoseconds(_entries(values, INTERVAL, chunk), chunk, name)
        elif stored is not None:
            values = _entries(values, stored, chunk)
        if form == "arrow.bool8":
            values = values != 0
        elif meaning.kind == "M":
            _refuse_infinite_dates(values, chunk, name)
        column.append(values, len(chunk), chunk.offset, validity)
    return Numbers(column, meaning)


def _nanoseconds(intervals: NDArray[Any], chunk: Any, name: str) -> NDArray[Any]:
    """DuckDB gives the difference of two timestamps as an interval."""
    months, days, nanoseconds = (intervals[field] for field in ("months", "days", "nanoseconds"))
    if _any_present(months != 0, chunk):
        raise DataError(
            f"`{name}` holds intervals in months, which vary in length. Convert it to days or seconds.", column=name
        )
    if _any_present(np.abs(days * TICKS_PER_DAY["ns"] + nanoseconds) > MOST_NANOSECONDS, chunk):
        raise DataError(f"`{name}` holds an interval of over 290 years. Convert it to a number of days.", column=name)
    return np.asarray(days.astype(np.int64) * int(TICKS_PER_DAY["ns"]) + nanoseconds)


def _refuse_infinite_dates(ticks: NDArray[Any], chunk: Any, name: str) -> None:
    """Arrow has no infinite date, so DuckDB and PostgreSQL give the ends of the integer's range for one."""
    end = np.iinfo(ticks.dtype).max
    if (ticks.max() == end or ticks.min() <= -end) and _any_present((ticks == end) | (ticks <= -end), chunk):
        raise DataError(f"`{name}` holds an infinite date. Set those to null to leave their rows out.", column=name)


def _any_present(flags: NDArray[np.bool_], chunk: Any) -> bool:
    """Whether a flagged row is not null. A null's place in the buffer may hold anything."""
    validity, _ = _buffers(chunk)
    rows = np.flatnonzero(flags) + chunk.offset
    return bool(rows.size if validity is None else (validity[rows >> 3] >> (rows & 7) & 1).any())


class _NumberFormat(NamedTuple):
    stored: np.dtype[Any] | None  # None for bits
    meaning: np.dtype[Any]
    divisor: float  # takes stored values to numbers or days


def _number_format(form: str, name: str) -> _NumberFormat:
    if form in NUMBERS:
        return _NumberFormat(np.dtype(NUMBERS[form]), np.dtype(NUMBERS[form]), 1)
    if form in ("b", "arrow.bool8"):
        return _NumberFormat(None if form == "b" else np.dtype(bool), np.dtype(bool), 1)
    if form == "tin":
        return _NumberFormat(np.dtype("i8"), np.dtype("m8[ns]"), TICKS_PER_DAY["ns"])
    if form.startswith("d:"):
        _, scale, bits = [*map(int, form[2:].split(",")), 128][:3]
        return _NumberFormat(np.dtype(DECIMALS[bits]), DECIMAL, 10.0**scale)
    if form[:2] in ("td", "ts", "tD"):
        unit = TIME_UNITS[form[2]]
        meaning = np.dtype(f"{'m' if form[1] == 'D' else 'M'}8[{unit}]")
        return _NumberFormat(np.dtype("i4" if form == "tdD" else "i8"), meaning, TICKS_PER_DAY[unit])
    raise UnusableType(
        f"`{name}` has a type (Arrow format {form!r}) that is not a number, a date or text. "
        "Convert it to one of those.",
        column=name,
    )


def _buffers(chunk: Any) -> tuple[NDArray[np.uint8] | None, list[NDArray[np.uint8]]]:
    validity, *rest = (np.frombuffer(buffer, np.uint8) for buffer in chunk.view().buffers)
    return (validity if chunk.null_count != 0 and validity.size else None), rest


def _entries(data: NDArray[np.uint8], dtype: Any, chunk: Any) -> NDArray[Any]:
    return np.frombuffer(data, dtype, len(chunk), chunk.offset * np.dtype(dtype).itemsize)


def _text(form: str, chunks: list[Any]) -> Factor:
    parts = []
    for chunk in filter(len, chunks):
        validity, (entries, *data) = _buffers(chunk)
        parts.append((_entries(entries, TEXT[form], chunk), len(chunk), chunk.offset, validity, data))
    codes, labels = _core.encode_text(parts)
    return sorted_factor(codes, [as_text(label) for label in labels])


def _uuids(chunks: list[Any]) -> Factor:
    parts: list[Any] = []
    for chunk in filter(len, chunks):
        validity, (data,) = _buffers(chunk)
        parts.append((_entries(data, "S16", chunk), len(chunk), chunk.offset, validity, []))
    codes, labels = _core.encode_text(parts)
    return sorted_factor(codes, [str(uuid.UUID(bytes=label)) for label in labels])


def _dictionary(schema: Any, chunks: list[Any], name: str, is_ordered: bool) -> Factor:
    """Dictionaries may differ by chunk, repeat a value or hold a null, so their entries are coded together."""
    dictionaries = [chunk.dictionary for chunk in chunks]
    entries = as_factor(_column(schema.dictionary, dictionaries, name), name)
    recoding = np.nan_to_num(values_of(entries.view), nan=-1).astype(np.int32)
    recodings = [recoding[first:end] for first, end in pairwise(accumulate(map(len, dictionaries), initial=0))]
    in_order = np.arange(len(entries.labels))
    is_coded = all(np.array_equal(chunk_codes, in_order) for chunk_codes in recodings)
    stored = np.dtype(NUMBERS[schema.format.upper()])  # unsigned, so that a negative index is too large
    codes = _core.Column(np.dtype(NUMBERS[schema.format])) if is_coded else _core.Column(recoding.dtype, null_value=-1)
    for chunk, chunk_codes in zip(chunks, recodings, strict=True):
        if len(chunk):
            validity, (data,) = _buffers(chunk)
            indices = _entries(data, stored, chunk)
            if indices.max() >= len(chunk_codes) and _any_present(indices >= len(chunk_codes), chunk):
                raise DataError(f"`{name}` has a code that is not one of its levels.", column=name)
            if not is_coded:
                indices = np.append(chunk_codes, np.int32(-1)).take(indices.astype(np.intp), mode="clip")
            codes.append(indices, len(chunk), chunk.offset, validity)
    order = _declared_order(recodings, name) if is_ordered else entries.order
    return Factor(codes, entries.labels, order)


def _declared_order(recodings: list[NDArray[np.int32]], name: str) -> list[int]:
    """An order that agrees with that of each chunk, where a later chunk may add a level between two others."""
    distinct = {chunk_codes.tobytes(): chunk_codes for chunk_codes in recodings}.values()
    orders = [list(dict.fromkeys(chunk_codes[chunk_codes >= 0].tolist())) for chunk_codes in distinct]
    if len(orders) == 1:
        return orders[0]
    sorter: TopologicalSorter[int] = TopologicalSorter({code: () for order in orders for code in order})
    for order in orders:
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        raise DataError(
            f"The chunks of `{name}` declare its levels in different orders. Give them one.", column=name
        ) from None
