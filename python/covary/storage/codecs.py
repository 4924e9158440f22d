"""The types that a stored field may have."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covary import _core
from covary.storage.records import Codec, Schema, UnknownError, require

INTEGER_LIMIT = 2**62  # so that the core can add two counts
NOT_FINITE = ("nan", "inf", "-inf")


class Scalar(Codec):
    """A value that is the same in the tree. `convert` checks it, and turns NumPy's scalars into Python's."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self._convert = convert

    def write(self, value: Any, schema: Schema) -> Any:
        return self._convert(value)

    def read(self, stored: Any, schema: Schema) -> Any:
        return self._convert(stored)


def _flag(value: Any) -> bool:
    require(isinstance(value, bool | np.bool_))
    return bool(value)


def _integer(value: Any) -> int:
    require(type(value) is int or isinstance(value, np.integer))
    require(abs(int(value)) < INTEGER_LIMIT)
    return int(value)


def _count(value: Any) -> int:
    count = _integer(value)
    require(count >= 0)
    return count


def _text(value: Any) -> str:
    require(isinstance(value, str))
    return str.__str__(value)


def _name(value: Any) -> str:
    """Text that the core can take, which has no lone surrogate."""
    return _text(value).encode().decode()


def _level(value: Any) -> float:
    require(0 < value < 1)
    return float(value)


class Number(Codec):
    """An integer stays one. JSON has no NaN or infinity, so those are text."""

    def write(self, value: Any, schema: Schema) -> Any:
        if isinstance(value, int | np.integer):
            return int(value)
        number = float(value)
        return number if math.isfinite(number) else repr(number)

    def read(self, stored: Any, schema: Schema) -> Any:
        if isinstance(stored, str):
            require(stored in NOT_FINITE)
            return float(stored)
        number = float(stored)
        return stored if type(stored) is int else number


class Choice(Codec):
    """One of some names, to which a later release may add."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def write(self, value: Any, schema: Schema) -> Any:
        if value not in self.names:
            raise TypeError(f"{value!r} needs a place in `covary.storage.schema` before it can be stored.")
        return _text(value)

    def read(self, stored: Any, schema: Schema) -> Any:
        if _text(stored) not in self.names:
            raise UnknownError("the option", stored)
        return _text(stored)


class Maybe(Codec):
    def __init__(self, item: Codec) -> None:
        self._item = item

    def write(self, value: Any, schema: Schema) -> Any:
        return None if value is None else self._item.write(value, schema)

    def read(self, stored: Any, schema: Schema) -> Any:
        return None if stored is None else self._item.read(stored, schema)


class Many(Codec):
    """Any number of one type. It opens as a tuple."""

    def __init__(self, item: Codec) -> None:
        self._item = item

    def write(self, value: Any, schema: Schema) -> Any:
        if self._needs_no_conversion(value):
            return list(value)
        return [self._item.write(item, schema) for item in value]

    def read(self, stored: Any, schema: Schema) -> Any:
        require(isinstance(stored, list | tuple))
        if self._needs_no_conversion(stored):
            return tuple(stored)
        return tuple(self._item.read(item, schema) for item in stored)

    def _needs_no_conversion(self, items: Sequence[Any]) -> bool:
        """A factor may have millions of labels and terms, which are too many for a call each."""
        if self._item not in (TEXT, LABEL):
            return False
        types = set(map(type, items))
        if self._item is LABEL and types == {int}:
            return bool(min(items) > -INTEGER_LIMIT and max(items) < INTEGER_LIMIT)
        return types == {str}


class Row(Codec):
    """A tuple with a type for each place. With `fewest`, it may end after that many."""

    def __init__(self, *items: Codec, fewest: int | None = None) -> None:
        self._items = items
        self._fewest = len(items) if fewest is None else fewest

    def write(self, value: Any, schema: Schema) -> Any:
        return [codec.write(item, schema) for codec, item in self._paired(value)]

    def read(self, stored: Any, schema: Schema) -> Any:
        require(isinstance(stored, list | tuple))
        return tuple(codec.read(item, schema) for codec, item in self._paired(stored))

    def _paired(self, values: Sequence[Any]) -> list[tuple[Codec, Any]]:
        require(self._fewest <= len(values) <= len(self._items))
        return list(zip(self._items, values, strict=False))


class AtMostOne(Codec):
    """A list in the format, where today's code has one value, or else `absent`. A later release may list several."""

    def __init__(self, item: Codec, what: str, absent: Any = None) -> None:
        self._item = item
        self._what = what
        self._absent = absent

    def is_absent(self, value: Any) -> bool:
        return bool(value == self._absent)

    def write(self, value: Any, schema: Schema) -> Any:
        return [] if self.is_absent(value) else [self._item.write(value, schema)]

    def read(self, stored: Any, schema: Schema) -> Any:
        require(type(stored) is list)
        if len(stored) > 1:
            raise UnknownError("a model with several", self._what)
        return self._item.read(stored[0], schema) if stored else self._absent


class AtMostOneFactor(AtMostOne):
    """The core's model always has a `LevelEffects`, which is empty if no factor is absorbed."""

    def __init__(self, item: Codec) -> None:
        super().__init__(item, "absorbed factors", _core.LevelEffects())

    def is_absent(self, value: Any) -> bool:
        return bool(value.means.columns == 0)


class Part(Codec):
    """Another record, which has one of these names."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def write(self, value: Any, schema: Schema) -> Any:
        tree = schema.write(value)
        require(tree["record"] in self._names)
        return tree

    def read(self, stored: Any, schema: Schema) -> Any:
        require(schema.record_of(stored).name in self._names)
        return schema.read(stored)


class Array(Codec):
    """`kinds` are those of NumPy that its dtype may have."""

    def __init__(self, kinds: str) -> None:
        self._kinds = kinds

    def write(self, value: Any, schema: Schema) -> Any:
        return self.read(value, schema)

    def read(self, stored: Any, schema: Schema) -> Any:
        require(isinstance(stored, np.ndarray) and stored.dtype.kind in self._kinds)
        return stored


class Matrix(Codec):
    """One of the core's. With neither rows nor columns, it is None."""

    def write(self, value: Any, schema: Schema) -> Any:
        return value.array() if value.rows or value.columns else None

    def read(self, stored: Any, schema: Schema) -> Any:
        if stored is None:
            return _core.Matrix()
        require(FLOATS.read(stored, schema).ndim == 2)
        return _core.Matrix(stored)


class Triangle(Codec):
    """An upper triangular matrix of the core's, as the entries of each column down to the diagonal."""

    def write(self, value: Any, schema: Schema) -> Any:
        return value.array().T[np.tri(value.rows, dtype=bool)] if value.rows else None

    def read(self, stored: Any, schema: Schema) -> Any:
        if stored is None:
            return _core.Matrix()
        width = math.isqrt(2 * FLOATS.read(stored, schema).size)
        require(stored.shape == (width * (width + 1) // 2,))
        transposed = np.zeros((width, width))
        transposed[np.tri(width, dtype=bool)] = stored
        return _core.Matrix(transposed.T)


class Label(Codec):
    """A factor's level or a group's key, which may be of any type."""

    def write(self, value: Any, schema: Schema) -> Any:
        if is_json_scalar(value):
            return value
        from covary.storage.labels import write_label

        return write_label(value)

    def read(self, stored: Any, schema: Schema) -> Any:
        if type(stored) is not dict:
            hash(stored)  # refuses a list or an array
            return stored
        from covary.storage.labels import read_label

        return read_label(stored)


def is_json_scalar(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < INTEGER_LIMIT
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (str, bool)


FLAG = Scalar(_flag)
INTEGER = Scalar(_integer)
COUNT = Scalar(_count)
TEXT = Scalar(_text)
NAME = Scalar(_name)
LEVEL = Scalar(_level)
NUMBER = Number()
LABEL = Label()
FLOATS = Array("f")
CODES = Array("iu")
MATRIX = Matrix()
TRIANGLE = Triangle()
