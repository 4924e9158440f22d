"""Named columns, from a frame, a dict or an array, converted only when a model asks for them."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from covary._core import MAX_PREDICTORS
from covary.data.arrow import UnusableType
from covary.data.base import Data
from covary.data.columns import as_array, as_column, block_columns, library_of
from covary.data.kinds import Column, Factor, as_factor
from covary.errors import DataError
from covary.options import listing, suggestion

FEW_COLUMNS = 6  # up to this many are taken from a pandas frame one at a time


class Table(Data):
    _index: tuple[str, Any] | None = None  # of the first pandas column, with its name
    _repeated: Set[str] = frozenset()

    def __init__(self, data: Any = None, library: str = "") -> None:
        frame_library = library_of(data)
        self.library = frame_library or library
        self._data = data
        self._is_frame = bool(frame_library)
        self._added: dict[str, Any] = {}
        self._columns: dict[str, Column] = {}
        self._factors: dict[str, Factor] = {}
        self._keys: dict[str, Any] = {}  # the data's key for each column name
        if frame_library == "pandas" and _is_named_by_text(data):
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

    def require(self, name: str) -> None:
        if name not in self._added and name not in self._names:
            raise missing_column(name, self.names or list(self._added))
        if name in self._repeated:
            raise repeated_column(name)

    def add(self, name: str, values: Any) -> str:
        """Adds a column that was passed by itself. Returns its name, changed if that one was taken."""
        name = unused_name(name, self._names, self._added)
        self._added[name] = values
        return name

    def declared_non_numeric(self) -> Collection[str]:
        return ()

    def select(self, names: Sequence[str]) -> "Table":
        """The table itself, since columns in memory cost nothing until they are used."""
        return self

    def with_column(self, name: str, column: Column) -> tuple["Table", str]:
        table = copy(self)
        table._added = dict(self._added)
        table._columns = dict(self._columns)
        table._factors = dict(self._factors)
        return table, table.add(name, column)

    def column(self, name: str) -> Column:
        if (column := self._columns.get(name)) is None:
            column = self._columns[name] = self._convert(name)
        return column

    def columns(self, names: Sequence[str]) -> list[Column]:
        """Takes all of a pandas frame at once if most of it is wanted, which is quicker than column by column."""
        is_most = len(names) > FEW_COLUMNS and 2 * len(names) >= len(self._names)
        if is_most and self._is_frame and self.library == "pandas" and not (self._repeated or self._columns):
            self._note_origin(self.names[0], self._data)
            self._columns = {str(key): column for key, column in block_columns(self._data).items()}
        return list(map(self.column, names))

    def factor(self, name: str) -> Factor:
        if (factor := self._factors.get(name)) is None:
            factor = self._factors[name] = as_factor(self.column(name), name)
        return factor

    def set_factor(self, name: str, factor: Factor) -> None:
        """Gives a column these codes and labels wherever it is read as a factor."""
        self._factors[name] = factor

    def native_type(self, name: str) -> Any:
        values = self._values(name) if name in self._added or name in self._names else None
        if library_of(values) != self.library:
            return None
        return getattr(values, "type" if self.library == "pyarrow" else "dtype", None)

    def row_count(self) -> int:
        if isinstance(self._data, Mapping):
            return len(self.column(self.names[0]).view) if self.names else 0
        return len(self._data)

    def _values(self, name: str) -> Any:
        return self._added[name] if name in self._added else self._data[self._keys.get(name, name)]

    def _convert(self, name: str) -> Column:
        self.require(name)
        values = self._values(name)
        if self._added or not (self._is_frame and self._columns):  # a frame's columns all have the same origin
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
            "together. Align them first, or pass `.to_numpy()` to pair them by position.",
            column=name,
        )


def require_no_others(names: Iterable[str], earlier: Iterable[str]) -> None:
    if others := sorted(set(names) - set(earlier)):
        raise DataError(
            f"Every column is to be used, but earlier rows lack {listing(others)}. Name the columns that you want."
        )


def missing_column(name: str, names: Collection[str]) -> DataError:
    return DataError(f"The data has no column `{name}`. {suggestion(name, names, 'columns')}", column=name)


def repeated_column(name: str) -> DataError:
    return DataError(f"The data has more than one column named `{name}`. Rename or drop all but one.", column=name)


def unused_name(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "'"
    return name


def non_numeric(data: Data, names: Sequence[str]) -> list[str]:
    """The columns that are categorical, or of a type that no model can use."""
    with suppress(UnusableType):
        data.columns(names)  # which is quicker than one at a time

    def is_numeric(name: str) -> bool:
        try:
            return not isinstance(data.column(name), Factor)
        except UnusableType:
            return False

    return [name for name in names if not is_numeric(name)]


def is_frame(data: Any) -> bool:
    """Whether this is a pandas or polars DataFrame, or a pyarrow Table or RecordBatch."""
    library = library_of(data)
    kind = data.__class__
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
