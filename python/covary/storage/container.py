"""A tree of JSON values and arrays as bytes: a prefix, a JSON header, the arrays and a checksum."""

import json
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.errors import DataError
from covary.storage.records import Opaque, Tree, UnknownError, require

FORMAT = 2
MAGIC = b"\x89covary\n"
PREFIX = struct.Struct("<8sIQQ")  # the magic, the format, the header's length in bytes and the arrays' in words
CHECKSUM = struct.Struct("<I")
WORD = 8  # bytes. Every array starts at a multiple of it, so that it can be used where it lies.
DTYPES = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64")


def pack(tree: Tree) -> tuple[bytes, list[Any]]:
    """The bytes, and the value of each `Opaque` in the tree, of which the bytes have only the text."""
    writer = _Writer()
    text = json.dumps(tree, default=writer.refer_to, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    header = text.encode(errors="surrogatepass")  # JSON's escapes would join two lone surrogates into one character
    header += b" " * _padding(PREFIX.size + len(header))
    parts = [PREFIX.pack(MAGIC, FORMAT, len(header), writer.size // WORD), header, *writer.parts]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, CHECKSUM.pack(checksum)]), writer.objects


class Contents(NamedTuple):
    format_number: int
    header: bytes
    arrays: memoryview

    def tree(self, objects: Sequence[Any]) -> Tree:
        """With `objects`, they take the place of their texts. The arrays are read-only views of the bytes."""
        reader = _Reader(self.arrays, objects)
        tree: Tree = json.loads(self.header.decode(errors="surrogatepass"), object_hook=reader.resolve)
        return tree


def unpack(data: Any) -> Contents:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise DataError(f"A saved result or accumulator is bytes, not a {type(data).__name__}.")
    data = bytes(data)
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise DataError("These bytes are not a saved covary result or accumulator.")
    if len(data) < PREFIX.size:
        raise DataError(f"The saved data is truncated: it has only {len(data)} bytes.")
    _, format_number, header_size, words = PREFIX.unpack_from(data)
    require_known_format(format_number)
    arrays_start = PREFIX.size + header_size
    arrays_end = arrays_start + WORD * words
    size = arrays_end + CHECKSUM.size
    if len(data) != size:
        fault = "is truncated" if len(data) < size else "has bytes after its end"
        raise DataError(f"The saved data {fault}: it has {len(data):,} bytes, and should have {size:,}.")
    view = memoryview(data)
    if CHECKSUM.unpack_from(data, arrays_end) != (zlib.crc32(view[:arrays_end]),):
        raise DataError("The saved data is corrupt: its checksum does not match.")
    return Contents(format_number, data[PREFIX.size : arrays_start], view[arrays_start:arrays_end])


def require_known_format(number: int) -> None:
    if number < 1:
        raise DataError(f"The saved data is corrupt: there is no format {number}.")
    if number > FORMAT:
        raise DataError(
            f"This was saved in format {number}, and covary {_core.VERSION} reads formats up to {FORMAT}. "
            "Upgrade covary."
        )


def _padding(size: int) -> int:
    return -size % WORD


class _Writer:
    """Collects what JSON cannot hold."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.size = 0
        self.objects: list[Any] = []

    def refer_to(self, value: NDArray[Any] | Opaque) -> Tree:
        if isinstance(value, Opaque):
            self.objects.append(value.value)
            return {"object": len(self.objects) - 1, "text": str(value.value)}
        require(value.dtype.name in DTYPES)
        order: Any = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        reference = {"array": value.dtype.name, "shape": value.shape, "order": order, "offset": self.size}
        values = value.astype(value.dtype.newbyteorder("<"), copy=False).ravel(order)
        padding = bytes(_padding(values.nbytes))
        self.parts += [values.view(np.uint8).data, padding]
        self.size += values.nbytes + len(padding)
        return reference


class _Reader:
    """Follows the references that `_Writer` left in the header."""

    def __init__(self, arrays: memoryview, objects: Sequence[Any]) -> None:
        self._arrays = arrays
        self._offset = 0  # of the next array
        self._objects = objects

    def resolve(self, node: Tree) -> Any:
        if "record" in node:
            return node
        if "array" in node:
            return self._array(**node)
        if "object" in node:
            require(type(node["text"]) is str)
            return self._objects[node["object"]] if self._objects else node["text"]
        return node

    def _array(self, array: str, shape: list[int], order: Any, offset: int) -> NDArray[Any]:
        if array not in DTYPES:
            raise UnknownError("the type of array", array)
        require(order in ("C", "F"))
        require(len(shape) <= 2)
        require(all(type(size) is int and size >= 0 for size in shape))
        require(offset == self._offset)  # arrays that overlapped could make a few bytes fill the memory
        dtype = np.dtype(array)
        count = math.prod(shape)
        values = np.frombuffer(self._arrays, dtype.newbyteorder("<"), count, self._offset)
        self._offset += values.nbytes + _padding(values.nbytes)
        return np.require(values, dtype, "A").reshape(shape, order=order)
