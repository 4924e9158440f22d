"""A model together with its data: all that the core needs for a pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from covary import _core
from covary.data.base import Data
from covary.data.kinds import Column, Source
from covary.data.tables import Table, split_matrix
from covary.formula.request import Request
from covary.formula.specification import Specification

T = TypeVar("T")


@dataclass(slots=True)
class Rows:
    request: Request  # from which the model can be fitted again, to other rows
    specification: Specification
    design: _core.Design
    source: Source
    columns: Sequence[Column] = ()  # of the specification's inputs
    origin: Data | None = None  # None for plain arrays, which go to the core as they are

    @property
    def data(self) -> Data:
        if self.origin is not None:
            return self.origin
        columns = [column for array in self.source[0] for column in split_matrix(array, "X")]
        return Table({item.name: column for item, column in zip(self.specification.inputs, columns, strict=True)})

    @property
    def library(self) -> str:
        """That of the frames to return."""
        return "" if self.origin is None else self.origin.library

    @property
    def is_streamed(self) -> bool:
        """If so, each pass checks that its rows are those of the first."""
        return self.origin is not None and self.origin.is_streamed

    def run(self, function: Callable[..., T], *after: Any, before: tuple[Any, ...] = ()) -> T:
        """Calls a reduction of the core, `function(*before, design, source, *after)`, wherever the rows are."""
        if self.origin is None:
            return function(*before, self.design, self.source, *after)
        return self.origin.run(function, (*before, self.design), self.source[0], after)
