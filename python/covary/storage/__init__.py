"""Results and accumulators as bytes, which every later release opens. docs/embedding.md describes the format.

An object becomes a tree of records by the table in `schema`, and the tree becomes bytes in `container`. Opening goes
the other way, and `format_1` turns what release 0.1.0 stored into the same tree.

Users' pickles name `restore` and `restore_accumulator` in this module, so neither may move.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from covary import _core
from covary.errors import DataError
from covary.storage import container, format_1
from covary.storage.container import FORMAT
from covary.storage.records import Tree, UnknownError, require
from covary.storage.schema import SCHEMA

__all__ = ["FORMAT", "for_pickle", "from_bytes", "open_as", "require", "restore", "restore_accumulator", "to_bytes"]

T = TypeVar("T")
# What reading a tree raises if it is not one that covary wrote.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, ArithmeticError)


def to_bytes(value: Any) -> bytes:
    data, _ = container.pack(SCHEMA.write(value))
    return data


def from_bytes(data: bytes) -> Any:
    """The result or accumulator whose `to_bytes()` gave `data`. It runs no code from them.

    Bytes that are damaged, or that need a later covary, raise a DataError.

    >>> import covary as cv
    >>> saved = cv.correlate([1, 2, 3, 4], [1, 3, 2, 4]).to_bytes()
    >>> round(cv.from_bytes(saved).estimate, 2)
    0.8
    """
    return _open(_tree_in(data))


def open_as(name: str, data: bytes, finish: Callable[[Any], T]) -> T:
    """What `finish` makes of the record in `data`, which must be the one called `name`."""
    tree = _tree_in(data)
    with _refusing_bad_contents():
        found = SCHEMA.record_of(tree).name
    if found != name:
        raise DataError(f"These bytes hold a saved {found}, not a {name}. Open them with `covary.from_bytes`.")
    with _refusing_bad_contents():
        return finish(SCHEMA.read(tree))


def for_pickle(value: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns: the bytes, and beside them any labels that the bytes hold only as text."""
    data, objects = container.pack(SCHEMA.write(value))
    return restore, (FORMAT, data, objects)


def restore(format_number: int, stored: Any, objects: Sequence[Any] = ()) -> Any:
    container.require_known_format(format_number)
    if format_number > 1:
        return _open(_tree_in(stored, objects))
    with _refusing_bad_contents():
        tree = format_1.migrate_result(stored)
    return _open(tree)


def restore_accumulator(name: str, data: bytes) -> Any:
    """Only the pickles of format 1 call this."""
    return open_as(name, data, lambda saved: saved._from_storage())


def _tree_in(data: bytes, objects: Sequence[Any] = ()) -> Tree:
    contents = container.unpack(data)
    with _refusing_bad_contents():
        if contents.format_number == 1:
            return format_1.migrate_accumulator(contents.header, contents.arrays)
        return contents.tree(objects)


def _open(tree: Tree) -> Any:
    with _refusing_bad_contents():
        return SCHEMA.read(tree)._from_storage()


@contextmanager
def _refusing_bad_contents() -> Iterator[None]:
    try:
        yield
    except UnknownError as error:
        raise DataError(
            f"The saved data has {error}, which covary {_core.VERSION} does not know. Upgrade covary."
        ) from None
    except MALFORMED as error:
        raise DataError("The saved data is corrupt: its parts do not agree.") from error
