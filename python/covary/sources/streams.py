"""Data whose rows are read in batches, perhaps beside some columns in memory."""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from covary.data.base import Data, State
from covary.data.batches import blank, require_all_read, row_count, rows_beside
from covary.data.codebook import Codebook
from covary.data.kinds import Batch, Column, Factor, Numbers, View
from covary.data.tables import Table, unused_name
from covary.errors import DataError, NoRowsError
from covary.sources.passes import Passes
from covary.sources.plan import ReadPlan
from covary.sources.reader import Reader
from covary.sources.scan import Scan
from covary.sources.views import Reading, StreamedColumn

T = TypeVar("T")


class Stream(Data):
    is_streamed = True

    def __init__(self, reader: Reader, plan: ReadPlan, beside: Table) -> None:
        self.library = reader.library or beside.library
        self._plan = plan
        self._scan = Scan(reader, plan)
        self._passes = Passes(self._scan)
        self._beside = beside  # columns in memory
        self._names_beside = beside.names
        self._codebooks: dict[str, Codebook] = defaultdict(Codebook)
        self._columns: dict[str, Column] = {}
        self._factors: dict[str, Factor] = {}

    def column(self, name: str) -> Column:
        if name in self._names_beside:
            return self._beside.column(name)
        if name not in self._columns:
            self._require_read(name)
            example = self._example(name)
            if isinstance(example, Factor):
                self._columns[name] = self.factor(name)
            else:
                self._columns[name] = Numbers(StreamedColumn(self._passes, name), example.dtype)
        return self._columns[name]

    def factor(self, name: str) -> Factor:
        if name in self._names_beside:
            return self._beside.factor(name)
        if name not in self._factors:
            self._require_read(name)
            codebook = self._codebooks[name]
            self._factors[name] = Factor(StreamedColumn(self._passes, name, codebook), codebook.labels, codebook.order)
        return self._factors[name]

    def native_type(self, name: str) -> Any:
        if name in self._names_beside:
            return self._beside.native_type(name) if self._beside.library == self.library else None
        types = self._scan.reader.types
        return None if types is None else Table(types).native_type(name)

    def row_count(self) -> int:
        return self._passes.row_count()

    def with_column(self, name: str, column: Column) -> tuple[Data, str]:
        stream = copy(self)
        stream._beside, name = self._beside.with_column(unused_name(name, self._plan.columns), column)
        stream._names_beside += (name,)
        return stream, name

    @property
    def is_in_memory(self) -> bool:
        return self._passes.held is not None

    @property
    def is_repeatable(self) -> bool:
        return self._scan.reader.is_repeatable or self._plan.needs.all_rows

    def load_if_short(self) -> bool:
        return self._passes.load_if_short()

    def in_memory(self, names: Sequence[str]) -> Data:
        columns = self.columns(names)
        views = Reading(self._passes, [column.view for column in columns]).held()
        held = {name: replace(column, view=view) for name, column, view in zip(names, columns, views, strict=True)}
        return Table(held, self.library)

    def batches(self, names: Sequence[str] = ()) -> Generator[Batch, None, None]:
        beside = {name: self._beside.column(name) for name in self._names_beside}
        first_row = 0
        for batch in self._passes.batches(in_any_order=not beside):
            rows = row_count(batch)
            yield batch | {
                name: replace(column, view=rows_beside(column.view, first_row, rows)) for name, column in beside.items()
            }
            first_row += rows
        require_all_read([column.view for column in beside.values()], first_row)

    def fold(self, reduce: Callable[[Data], State]) -> State:
        total = None
        first_row = 0
        with closing(self.batches()) as batches:
            for batch in batches:
                try:
                    state = reduce(Table(batch))
                    total = state if total is None else total.merged(state)
                except DataError as error:
                    raise self._passes.explain(error, first_row) from None
                first_row += row_count(batch)
        if total is None:
            raise NoRowsError("The data has no rows.")
        return total

    def run(self, function: Callable[..., T], before: Sequence[Any], views: list[View], after: Sequence[Any]) -> T:
        """The order of the rows matters to a reduction only if some columns lie beside them."""
        unordered: list[View] = [replace(view, in_any_order=True) for view in views if isinstance(view, StreamedColumn)]
        return function(*before, [unordered if len(unordered) == len(views) else views], *after)

    def note_found(self, kinds: Mapping[str, str], levels: Mapping[str, Codebook]) -> None:
        for name, kind in kinds.items():
            self._scan.kinds.setdefault(name, blank(kind))
        for name, codebook in levels.items():
            self._codebooks[name].merge(codebook)

    def draw_sample(self) -> None:
        self.row_count()

    def _example(self, name: str) -> Column:
        return self._scan.example(name)

    def _require_read(self, name: str) -> None:
        if name not in self._plan.columns:
            raise DataError(f"`{name}` is not among the columns that were read from the source.", column=name)
