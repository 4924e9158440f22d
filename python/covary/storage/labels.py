"""Labels that JSON has no value for. Each is stored as {"label": its type's name here, "value": ...}."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from covary.storage.codecs import is_json_scalar
from covary.storage.container import DTYPES
from covary.storage.records import Opaque, UnknownError, require

TIME_UNITS = ("Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns")
NUMPY_TYPES = (*DTYPES, *(f"{kind}64[{unit}]" for kind in ("datetime", "timedelta") for unit in TIME_UNITS))


class NoFormError(Exception):
    """The label, or a part of it, would not come back as it is."""


class Form(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def write_label(label: Any) -> Any:
    try:
        return _write(label)
    except NoFormError:
        return Opaque(label)


def read_label(stored: Any) -> Any:
    if type(stored) is not dict:
        hash(stored)  # refuses a list or an array
        return stored
    if stored["label"] not in FORMS:
        raise UnknownError("the type of label", stored["label"])
    label = FORMS[stored["label"]].read(stored["value"])
    hash(label)  # refuses a signalling NaN
    return label


def _write(label: Any) -> Any:
    if is_json_scalar(label):
        return label
    name = _form_name(label)
    return {"label": name, "value": FORMS[name].write(label)}


def _form_name(label: Any) -> str:
    kind = type(label)
    if kind in NAMES:
        return NAMES[kind]
    if isinstance(label, np.generic) and label.dtype.name in NUMPY_TYPES:
        return "numpy"
    if kind.__name__ == "Interval" and kind.__module__.partition(".")[0] == "pandas":
        return "interval"
    raise NoFormError


def _write_each(*parts: Any) -> list[Any]:
    return [_write(part) for part in parts]


def _read_each(stored: Any) -> tuple[Any, ...]:
    require(type(stored) is list)
    return tuple(map(read_label, stored))


def _write_clock(label: datetime | time) -> str:
    if label.tzinfo is not None or label.fold:
        raise NoFormError
    return label.isoformat()


def _write_numpy(label: np.generic) -> list[str]:
    little_endian = np.array(label, label.dtype.newbyteorder("<"))
    return [label.dtype.name, little_endian.tobytes().hex()]


def _read_numpy(stored: Any) -> Any:
    dtype, digits = stored
    require(dtype in NUMPY_TYPES)
    (label,) = np.frombuffer(bytes.fromhex(digits), np.dtype(dtype).newbyteorder("<"))
    return label


def _read_fraction(stored: Any) -> Fraction:
    numerator, denominator = _read_each(stored)
    return Fraction(numerator, denominator)


def _read_interval(stored: Any) -> Any:
    import pandas as pd

    return pd.Interval(*_read_each(stored))


FORMS = {
    "integer": Form(hex, lambda text: int(text, 16)),
    "float": Form(repr, float),
    "bytes": Form(bytes.hex, bytes.fromhex),
    "tuple": Form(lambda label: _write_each(*label), _read_each),
    "complex": Form(lambda label: _write_each(label.real, label.imag), lambda parts: complex(*_read_each(parts))),
    "decimal": Form(str, Decimal),
    "fraction": Form(lambda label: _write_each(label.numerator, label.denominator), _read_fraction),
    "uuid": Form(str, UUID),
    "date": Form(date.isoformat, date.fromisoformat),
    "time": Form(_write_clock, time.fromisoformat),
    "datetime": Form(_write_clock, datetime.fromisoformat),
    "timedelta": Form(lambda label: [label.days, label.seconds, label.microseconds], lambda parts: timedelta(*parts)),
    "numpy": Form(_write_numpy, _read_numpy),
    "interval": Form(lambda label: _write_each(label.left, label.right, label.closed), _read_interval),
}
NAMES = {
    int: "integer",
    float: "float",
    bytes: "bytes",
    tuple: "tuple",
    complex: "complex",
    Decimal: "decimal",
    Fraction: "fraction",
    UUID: "uuid",
    date: "date",
    time: "time",
    datetime: "datetime",
    timedelta: "timedelta",
}
