"""An open source, which yields tables; and the reader of any Arrow stream."""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from covary.data.columns import library_of
from covary.errors import DataError

BATCH_VALUES = 2**20  # in a batch, where we may choose
READ_AGAIN = "Pass a function that returns the batches anew, or a path, a LazyFrame or a table."


class Part(NamedTuple):
    table: Any
    file: str = ""
    locate: Callable[[int], str] | None = None  # says where one of its rows is in the file


Parts = Generator[Part, None, None]


@dataclass(frozen=True)
class Reader:
    """An open source: what is known of it without reading a row, and how to read it."""

    names: tuple[str, ...]
    read: Callable[[Sequence[str]], Parts]  # a pass over these columns, or more
    library: str = ""
    rows: int | None = None
    is_repeatable: bool = True
    is_steady: bool = True  # False for the user's code, which may refill a batch or be bound to its thread
    types: Any = None  # a table with no rows, where the source declares its columns
    require_same_names: Callable[[], None] = lambda: None  # for parts whose other columns `read` does not show
    non_numeric: Callable[[], Collection[str]] = tuple  # columns known to hold no numbers, where `types` is None


def refuse_second_pass(purpose: str) -> NoReturn:
    raise DataError(f"This source can be read only once, but more passes are needed for {purpose}. {READ_AGAIN}")


def parts_of(tables: Iterable[Any]) -> Parts:
    return (Part(table) for table in tables)


def batch_rows(columns: Sequence[str]) -> int:
    return max(8192, BATCH_VALUES // max(4, len(columns)))


def from_arrow_stream(source: Any) -> Reader:
    import nanoarrow

    unread = [nanoarrow.c_array_stream(source)]
    schema = unread[0].get_schema()
    if schema.format != "+s":
        raise DataError("The Arrow stream holds one column, not a table.")
    names = [child.name for child in schema.children]

    def read(columns: Sequence[str]) -> Parts:
        stream = unread.pop() if unread else nanoarrow.c_array_stream(source)
        places = {name: names.index(name) for name in columns}

        def table(batch: Any) -> dict[str, Any]:
            if batch.view().null_count:
                raise DataError("The Arrow stream has whole rows that are null. Make their values null instead.")
            rows = slice(batch.offset, batch.offset + len(batch))
            return {name: batch.child(place)[rows] for name, place in places.items()}

        with stream:
            yield from parts_of(map(table, stream))

    library = "pyarrow" if library_of(source) == "pyarrow" else ""
    return Reader(tuple(names), read, library, is_repeatable=hasattr(source, "__len__"))
