"""What a fit may ask of its data, whether that is a table in memory or a stream of batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeVar

from covary.data.codebook import Codebook
from covary.data.kinds import Batch, Column, Factor, Numbers, View
from covary.errors import DataError
from covary.options import listing

T = TypeVar("T")


class Mergeable(Protocol):
    def merged(self: T, other: T, /) -> T: ...


State = TypeVar("State", bound=Mergeable)


class Data(ABC):
    """Named columns of the same rows. The defaults here are those of data in memory."""

    is_streamed: ClassVar[bool] = False
    library: str  # the frame library in which to return results, or "" for the default

    @abstractmethod
    def column(self, name: str) -> Column:
        """The column as numbers or as a factor, whichever it holds."""

    @abstractmethod
    def factor(self, name: str) -> Factor:
        """The column as a factor. Each distinct number is a level."""

    def columns(self, names: Sequence[str]) -> list[Column]:
        return [self.column(name) for name in names]

    def numbers(self, name: str, purpose: str) -> Numbers:
        column = self.column(name)
        if isinstance(column, Factor):
            levels = listing((column.labels[code] for code in column.order), 4)
            kind = f"categorical ({levels})" if levels else "categorical"
            raise DataError(f"`{name}` is {kind}, but {purpose} needs numbers.", column=name)
        return column

    @abstractmethod
    def native_type(self, name: str) -> Any:
        """A column's type in its own frame library, if it has one."""

    @abstractmethod
    def row_count(self) -> int: ...

    @abstractmethod
    def with_column(self, name: str, column: Column) -> tuple["Data", str]:
        """The same data with one more column; and that column's name, changed if this one was taken."""

    @property
    def is_in_memory(self) -> bool:
        return True

    @property
    def is_repeatable(self) -> bool:
        """Whether another pass can be made."""
        return True

    def load_if_short(self) -> bool:
        """Reads a short stream into memory. Returns whether the rows are now best fitted as a table."""
        return True

    def in_memory(self, names: Sequence[str]) -> "Data":
        """A table that has at least these columns."""
        return self

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """One pass, over at least these columns."""
        yield dict(zip(names, self.columns(names), strict=True))

    def fold(self, reduce: Callable[["Data"], State]) -> State:
        """Reduces each batch, as a table, to a state, and merges the states."""
        return reduce(self)

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        """Calls a reduction of the core, with a source of these views between its other arguments."""
        return function(*before, [views], *after)

    def note_found(self, kinds: Mapping[str, str], levels: Mapping[str, Codebook]) -> None:  # noqa: B027
        """Records the kinds of column and the levels that a pass found, which a design needs before it reads a row."""

    def draw_sample(self) -> None:  # noqa: B027
        """Makes sure of a sample of the rows for an iterative fit to start from, if they are not in memory."""
