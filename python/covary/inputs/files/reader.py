"""One table from one or more files."""

import sys
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covary._core import DataError
from covary.inputs.files.arrow import pa
from covary.inputs.files.options import File, options_given
from covary.inputs.files.part import Locate, Names, Part
from covary.inputs.kinds import is_all_nan

if TYPE_CHECKING:
    from covary.inputs.files.paths import Entry


def open_files(source: Any, wanted: Sequence[str], labels: Collection[str] = ()) -> "Files":
    """`wanted` names the columns that the user asked for, and `labels` those among them that are categories."""
    return Files(source if isinstance(source, File) else File(source), wanted, labels)


class Files:
    """`names` is the first file's header, with each wanted name spelled as it was asked for."""

    def __init__(self, file: File, wanted: Sequence[str], labels: Collection[str]) -> None:
        from covary.inputs.files.partitions import key_columns
        from covary.inputs.files.paths import entries_of

        wanted = list(dict.fromkeys([*wanted, *labels, *file.text_columns]))
        entries = entries_of(file, wanted)
        keys = key_columns(entries)
        key_names = Names(list(keys))
        inside = [name for name in wanted if not key_names.find(name)]
        self._parts = [_open(entry, file, inside) for entry in entries]
        for part in self._parts:
            for name in inside:
                part.position(name)
        header = self._parts[0].header
        keys = {key: values for key, values in keys.items() if not header.find(key)}
        self.names = _respelled([*filter(None, header.spelled), *keys], wanted, self._parts[0].name)
        self._keys = dict(zip(self.names[len(self.names) - len(keys) :], keys.values(), strict=True))
        counts = [part.rows for part in self._parts]
        self.rows = None if None in counts else sum(filter(None, counts))
        self._text_columns = file.text_columns
        self._unsettled = {*labels, *file.text_columns} - set(self._keys)

    def require_same_names(self) -> None:
        """For a caller that uses every column: no later file may have one that the first lacks."""
        known = Names(list(self.names))
        for part in self._parts[1:]:
            for name in filter(None, part.header.spelled):
                if not known.find(name):
                    raise DataError(
                        f"Every column is to be used, but {part.name} has `{name}` and {self._parts[0].name} does "
                        "not. Name the columns that you want."
                    )

    def read(self, columns: Sequence[str]) -> Iterator[tuple[dict[str, Any], str, Locate | None]]:
        """Batches of those columns, each with its file's name and a function that tells where a row is."""
        for column in self._unsettled.intersection(columns):
            self._settle_labels(column)
            self._unsettled.discard(column)
        inside = [column for column in dict.fromkeys(columns) if column not in self._keys]
        kinds: dict[str, tuple[str, str]] = {}
        for index, part in enumerate(self._parts):
            for arrays, rows, locate in part.read(inside):
                found = dict(zip(inside, arrays, strict=True))
                for column, values in found.items():
                    if kind := _kind_of_values(values):
                        _check_kind(kinds, column, kind, part.name)
                for key in self._keys.keys() & columns:
                    found[key] = self._keys[key].repeat(index, rows)
                yield {column: _typed_or_null(found[column]) for column in columns}, part.name, locate

    def _settle_labels(self, column: str) -> None:
        """Labels may mix numbers and words anywhere, so their kind is decided from all the files."""
        from covary.inputs.files.kinds import kind_of_labels
        from covary.inputs.files.written import Written

        parts = [part for part in self._parts if isinstance(part, Written)]
        kinds = {"text"} if column in self._text_columns else set()
        for part in parts:
            if "text" not in kinds:
                reader = part.reader(column)
                kinds.add(kind_of_labels(part.cells(column), reader.missing, reader.numbers))
        kinds.discard("")
        kind = "number" if kinds == {"number", "whole"} else kinds.pop() if len(kinds) == 1 else "text"
        for part in parts:
            part.reader(column).kind, part.reader(column).is_label = kind, True


def _open(entry: "Entry", file: File, wanted: Sequence[str]) -> Part:
    if entry.format == "workbook":
        if sys.version_info < (3, 11):  # the last python-calamine for it cannot tell an error from an empty cell
            raise DataError(f"Reading a workbook needs Python 3.11 or later. Save {entry.name} as CSV.")
        from covary.inputs.files.workbook import Workbook

        return Workbook(entry, file, wanted)
    if entry.format == "text":
        from covary.inputs.files.delimited import Delimited

        return Delimited(entry, file, wanted)
    from covary.inputs.files.columnar import Ipc, Parquet

    if given := options_given(file):
        raise DataError(f"`{given[0]}` applies to text files and workbooks, but {entry.name} has typed columns.")
    return Parquet(entry) if entry.format == "parquet" else Ipc(entry)


def _respelled(header: list[str], wanted: Sequence[str], file: str) -> tuple[str, ...]:
    names, asked = Names(header), dict[int, str]()
    for name in wanted:
        for position in names.find(name):
            if asked.setdefault(position, name) != name:
                raise DataError(f"`{asked[position]}` and `{name}` are the same column of {file}. Spell it in one way.")
    return tuple(asked.get(position, name) for position, name in enumerate(header))


def _typed_or_null(values: Any) -> Any:
    """A stretch with no values says nothing about its column, whatever type its file gave it."""
    is_null = not isinstance(values, np.ndarray) and 0 < len(values) == values.null_count
    return pa.nulls(len(values)) if is_null else values


def _kind_of_values(values: Any) -> str:
    if isinstance(values, np.ndarray):
        return "" if is_all_nan(values) else "numbers"
    return _kind(values.type) if values.null_count < len(values) else ""


def _kind(stored: Any) -> str:
    types = pa.types
    if types.is_dictionary(stored):
        return "text" if _kind(stored.value_type) == "text" else "categories"
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored) or types.is_boolean(stored):
        return "numbers"
    if types.is_date(stored) or types.is_timestamp(stored):
        return "dates"
    if types.is_duration(stored):
        return "durations"
    return "text" if str(stored).removeprefix("large_").startswith(("string", "binary")) else f"values of type {stored}"


def _check_kind(kinds: dict[str, tuple[str, str]], column: str, kind: str, file: str) -> None:
    first_kind, first_file = kinds.setdefault(column, (kind, file))
    if kind != first_kind:
        raise DataError(
            f"`{column}` holds {first_kind} in {first_file}, but {kind} in {file}. Give it one type in every file."
        )
