"""Named columns, from a frame, a dict or an array, converted only when a model asks for them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from covary._core import MAX_PREDICTORS
from covary.data.columns import as_array, as_column, block_columns, library_of, library_of_type
from covary.data.kinds import Column, Factor, Numbers, as_factor
from covary.errors import DataError
from covary.options import listing, suggestion

FEW_COLUMNS = 6  # that are taken from a pandas frame one at a time

if TYPE_CHECKING:
    from covary.sources.streams import Stream


class Table:
    stream: "Stream | None" = None  # what the columns are read from, if they are not in memory
    _index: tuple[str, Any] | None = None  # of the first pandas column, with its name
    _repeated: Set[str] = frozenset()

    def __init__(self, data: Any = None) -> None:
        self.library = library_of(data)
        self._columns: dict[tuple[str, bool], Column] = {}
        self._data, self._is_frame = data, bool(self.library)
        self._added: dict[str, Any] = {}
        self._keys: dict[str, Any] = {}
        if self.library == "pandas" and _is_named_by_text(data):
            self._names: Collection[str] = data.columns  # listing them would take longer than a small fit
            return
        if (keys := [] if data is None else column_keys(data)) is None:
            raise DataError(
                "`data` must be a table (a pandas or polars DataFrame, a pyarrow Table, a dict of columns or a "
                f"structured array), a path, or a source of such tables, not a {type(data).__name__}."
            )
        self._names = self._keys = {str(key): key for key in keys}
        if len(keys) > len(self._keys):
            self._repeated = {name for name, count in Counter(map(str, keys)).items() if count > 1}

    @property
    def names(self) -> tuple[str, ...]:
        if len(self._keys) < len(self._names):  # not listed yet
            self._names = self._keys = {str(key): key for key in self._data.columns.tolist()}
        return tuple(self._keys)

    def want(self, name: str, is_label: bool = False) -> None:
        """Says that the user named this column, as a category or not. A file's header is found by such names."""

    def use(self, names: Iterable[str]) -> None:
        """Says that these are all the columns that will be asked for, so that a stream reads no others."""

    def add(self, name: str, values: Any) -> str:
        """Adds a column that was passed by itself. Returns its name, changed if that one was taken."""
        while name in self._names or name in self._added:
            name += "'"
        self._added[name] = values
        return name

    def extended(self) -> "Table":
        """A table of the same columns, to which more can be added."""
        table = copy(self)
        table._added, table._columns = dict(self._added), dict(self._columns)
        return table

    def require(self, name: str) -> None:
        if name not in self._added and name not in self._names:
            raise DataError(
                f"The data has no column `{name}`. {suggestion(name, self.names or list(self._added), 'columns')}"
            )
        if name in self._repeated:
            raise DataError(f"The data has more than one column named `{name}`. Rename or drop all but one.")

    def column(self, name: str, *, categorical: bool = False) -> Column:
        if (column := self._columns.get((name, categorical))) is None:
            column = as_factor(self.column(name), name) if categorical else self._convert(name)
            self._columns[name, categorical] = column
        return column

    def columns(self, names: Sequence[str]) -> list[Column]:
        """Quicker than one at a time, where they are most of a pandas frame."""
        is_most = len(names) > FEW_COLUMNS and 2 * len(names) >= len(self._names)
        if is_most and self._is_frame and self.library == "pandas" and not (self._repeated or self._columns):
            self._note_origin(self.names[0], self._data)
            self._columns = {(str(key), False): own for key, own in block_columns(self._data).items()}
        return list(map(self.column, names))

    def factor(self, name: str) -> Factor:
        column = self.column(name, categorical=True)
        assert isinstance(column, Factor)
        return column

    def set_factor(self, name: str, factor: Factor) -> None:
        self._columns[name, True] = factor

    def numbers(self, name: str, purpose: str) -> Numbers:
        column = self.column(name)
        if isinstance(column, Factor):
            levels = listing((column.labels[code] for code in column.order), 4)
            raise DataError(f"`{name}` is categorical{f' ({levels})' * bool(levels)}, but {purpose} needs numbers.")
        return column

    def native_type(self, name: str) -> Any:
        """A column's type in its own frame library, if it has one."""
        values = self._values(name) if name in self._added or name in self._names else None
        return (
            getattr(values, "type" if self.library == "pyarrow" else "dtype", None)
            if library_of(values) == self.library
            else None
        )

    def row_count(self) -> int:
        if isinstance(self._data, Mapping):
            return len(self.column(self.names[0]).view) if self.names else 0
        return len(self._data)

    def _values(self, name: str) -> Any:
        return self._added[name] if name in self._added else self._data[self._keys.get(name, name)]

    def _convert(self, name: str) -> Column:
        self.require(name)
        values = self._values(name)
        if self._added or not (self._is_frame and self._columns):  # a frame's own columns share their origin
            self._note_origin(name, values)
        return as_column(values, name)

    def _note_origin(self, name: str, values: Any) -> None:
        library = library_of(values)
        self.library = self.library or library
        if library == "pandas" and (index := getattr(values, "index", None)) is not None:
            self._index = self._index or (name, index)
            require_same_index(*self._index, name, index)


def _is_named_by_text(data: Any) -> bool:
    """Whether this is a pandas DataFrame whose columns have distinct text names."""
    return (
        is_frame(data) and (names := data.columns).inferred_type == "string" and names.is_unique and not names.hasnans
    )


def require_same_index(first_name: str, first: Any, name: str, index: Any) -> None:
    if len(first) == len(index) and not first.equals(index):
        raise DataError(
            f"`{first_name}` and `{name}` have different pandas indexes, so it is unclear which rows belong "
            "together. Align them first, or pass `.to_numpy()` to pair them by position."
        )


def require_no_others(names: Iterable[str], earlier: Iterable[str]) -> None:
    if others := sorted(set(names) - set(earlier)):
        raise DataError(
            f"Every column is to be used, but earlier rows lack {listing(others)}. Name the columns that you want."
        )


def is_frame(data: Any) -> bool:
    """Whether this is a pandas or polars DataFrame, or a pyarrow Table or RecordBatch."""
    return _is_frame_type(data.__class__)


@lru_cache(maxsize=256)
def _is_frame_type(kind: type) -> bool:
    library = library_of_type(kind)
    if library == "pyarrow":
        return hasattr(kind, "column_names")
    return bool(library) and hasattr(kind, "columns") and hasattr(kind, "__len__")


def column_keys(data: Any) -> list[Any] | None:
    """The keys of the columns, or None if `data` has no named columns."""
    if is_frame(data):
        library = library_of(data)
        names = data.schema.names if library == "pyarrow" else data.columns
        return list(names.tolist() if library == "pandas" else names)
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    return None


def name_of(values: Any, default: str) -> str:
    """A Series's own name, if it has one."""
    name = None if hasattr(values, "chunks") else getattr(values, "name", None)  # a Dask array's name is a hash
    return name if isinstance(name, str) and name else default


def column_name(table: Table, values: Any, default: str, has_data: bool = True, is_label: bool = False) -> str:
    """The name in `table` of an argument that is either a name or a column."""
    if not isinstance(values, str):
        return table.add(name_of(values, default), values)
    if not has_data:
        raise DataError(f"`{default}` is the name {values!r}, so pass the table that holds it as `data=`.")
    table.want(values, is_label)
    return values


def split_matrix(values: Any, name: str) -> list[Any]:
    """The columns of a 2-D array or list of rows. Anything 1-D is one column."""
    if library_of(values) and hasattr(values, "__len__"):
        return [values]
    array = as_array(values, name)
    if array.ndim > 2:
        raise DataError(f"`{name}` must have a row per case and a column per predictor, but has shape {array.shape}.")
    if array.ndim == 2 and array.shape[1] > MAX_PREDICTORS:
        raise DataError(
            f"`{name}` has {array.shape[1]:,} columns, and the limit is {MAX_PREDICTORS:,}. Is it transposed?"
        )
    return [array[:, j] for j in range(array.shape[1])] if array.ndim == 2 else [array]
