"""What every format offers: one file's names and batches."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from covary.errors import DataError
from covary.options import suggestion

Locate: TypeAlias = Callable[[int], str]  # says where a batch's row is in its file


class Batch(NamedTuple):
    arrays: list[Any]  # NumPy's or Arrow's, one for each column
    rows: int
    locate: Locate


class Names:
    """A header. A name matches exactly or, failing that, whatever its letter case, spaces and underscores."""

    def __init__(self, spelled: Sequence[str]) -> None:
        self.spelled = spelled
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(spelled):
            self._folded.setdefault(fold(name), []).append(position)

    def find(self, name: str) -> list[int]:
        if len(near := self._folded.get(fold(name), [])) < 2:
            return near
        return (
            [position for position in near if self.spelled[position] == name]
            or [position for position in near if self.spelled[position].strip() == name.strip()]
            or near
        )


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """The form in which names are compared: without letter case, a byte order mark or a leading comment sign."""
    plain = unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().removeprefix("#")
    name = plain or name.strip("\ufeff")
    return " ".join((re.sub(r"(?<=[^\s_])_(?=[^\s_])", " ", name) if "_" in name else name).split())


class Part(ABC):
    name: str
    header: Names
    rows: int | None = None
    index: Collection[str] = ()  # columns that label the rows, and are read only by name

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        """At least one batch."""

    @abstractmethod
    def non_numeric(self, columns: Sequence[str]) -> list[str]:
        """The columns that hold neither numbers nor anything that counts as numbers, such as dates."""

    def position(self, column: str) -> int:
        found = self.header.find(column)
        if len(found) > 1:
            raise DataError(
                f"{self.name} has more than one column named `{column}`. Rename all but one.", column=column
            )
        if not found:
            known = [name for name in self.header.spelled if name]
            raise DataError(
                f"{self.name} has no column `{column}`. {suggestion(column, known, 'columns')}", column=column
            )
        return found[0]
