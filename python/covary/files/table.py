"""One table from one or more files."""

import sys
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from covary.data.kinds import is_all_nan
from covary.errors import DataError
from covary.files.columnar import NUMERIC, Ipc, Parquet, RunBatch, joined, runs
from covary.files.delimited import Delimited
from covary.files.kinds import kind_of_labels
from covary.files.options import Options, options_given
from covary.files.part import Locate, Names, Part
from covary.files.partitions import key_names, key_values
from covary.files.paths import Entry, entries_of
from covary.files.saved_types import categorical_names, kind_of_type
from covary.files.threads import mapped
from covary.files.untyped import UntypedFile

MOST_THREADS = 8  # each holds a batch


class Files:
    """`names` is the first file's header, with each wanted name spelled as it was asked for."""

    def __init__(self, file: Options, wanted: Sequence[str], labels: Collection[str]) -> None:
        wanted = list(dict.fromkeys([*wanted, *labels, *file.text_columns]))
        self._file = file
        self._labels = {*labels, *file.text_columns}
        self._entries = entries_of(file, wanted)
        keys = key_names(self._entries)
        key_header = Names(keys)
        inside = [name for name in wanted if not key_header.find(name)]
        self._parts: list[Part] = []
        for entry in self._entries:
            self._parts.append(_open(entry, file, inside, self._parts[-1] if self._parts else None))
            for name in inside:
                self._parts[-1].position(name)
        first = self._parts[0]
        asked = {first.header.spelled[position] for name in wanted for position in first.header.find(name)}
        stored = [name for name in first.header.spelled if name and (name not in first.index or name in asked)]
        keys = [key for key in keys if not first.header.find(key)]
        self.names = _respelled([*stored, *keys], wanted, first.name)
        self._keys = dict(zip(self.names[len(stored) :], keys, strict=True))
        self._key_values: dict[str, Any] = {}
        saved_factors = categorical_names(first.schema) if keys and isinstance(first, Parquet) else set()
        self._factor_keys = {name for name, key in self._keys.items() if key in saved_factors}
        self._unsettled = self._labels - set(self._keys)
        counts = [part.rows for part in self._parts]
        self.rows = None if None in counts else sum(filter(None, counts))

    def require_same_names(self) -> None:
        """For a caller that uses every column: no later file may have one that the first lacks."""
        known = Names(list(self.names))
        for part in self._parts[1:]:
            for name in filter(None, part.header.spelled):
                if name not in part.index and not known.find(name):
                    raise DataError(
                        f"Every column is to be used, but {part.name} has `{name}` and {self._parts[0].name} does "
                        "not. Name the columns that you want.",
                        column=name,
                    )

    def non_numeric(self) -> list[str]:
        """The columns that a caller who takes all the numbers should pass over, to judge by the first file."""
        inside = [name for name in self.names if name not in self._keys and name not in self._labels]
        found = {*self._labels, *self._factor_keys, *self._parts[0].non_numeric(inside)}
        for name, key in self._keys.items():
            if kind_of_type(key_values(self._entries, key, self._file, is_label=True).type) not in NUMERIC:
                found.add(name)
        return [name for name in self.names if name in found]

    def read(self, columns: Sequence[str]) -> Iterator[tuple[dict[str, Any], str, Locate | None]]:
        """Batches of those columns, each with its file's name and a function that tells where a row is."""
        for column in self._unsettled.intersection(columns):
            self._settle_labels(column)
            self._unsettled.discard(column)
        inside = [column for column in dict.fromkeys(columns) if column not in self._keys]
        kinds: dict[str, tuple[str, str]] = {}
        for run, (arrays, counts, name, locate) in self._pieces(inside):
            found = dict(zip(inside, arrays, strict=True))
            for column, values in found.items():
                _check_kind(kinds, column, values, self._parts[run.start].name)
            for column in self._keys.keys() & columns:
                found[column] = self._key(column).take(np.repeat(run, counts))
            yield {column: _typed_or_null(found[column]) for column in columns}, name, locate

    def frame(self, columns: Sequence[str]) -> Any:
        """All the rows, in pandas. With no columns named it has every one, and any index that was saved."""
        index = [] if columns else [name for name in self._parts[0].index if self._parts[0].header.find(name)]
        if not columns:
            self.require_same_names()
        names = list(dict.fromkeys(columns or [*self.names, *index]))
        tables = [_valid_table(batch, file) for batch, file, _ in self.read(names)]
        try:
            frame = pa.concat_tables(tables, promote_options="permissive").to_pandas(date_as_object=False)
        except pa.ArrowException as error:
            raise DataError(f"The files' columns do not fit in one frame: {error}. Read them apart.") from error
        if index:
            frame = frame.set_index(index).rename_axis([None if name.startswith("__") else name for name in index])
        return frame

    def _key(self, column: str) -> Any:
        if column not in self._key_values:
            is_label = column in self._labels
            values = key_values(self._entries, self._keys[column], self._file, is_label)
            self._key_values[column] = values.dictionary_encode() if column in self._factor_keys else values
        return self._key_values[column]

    def _pieces(self, columns: list[str]) -> Iterator[tuple[range, RunBatch]]:
        """Short files come several to a batch, since each batch has a fixed cost, and are read in parallel."""
        for are_short, found in groupby(runs(self._parts, columns), lambda run: len(run) > 1):
            if are_short:
                yield from mapped(lambda run: joined(self._parts[run.start : run.stop], columns), found, MOST_THREADS)
                continue
            for run in found:
                part = self._parts[run.start]
                for batch in part.read(columns):
                    yield run, RunBatch(batch.arrays, [batch.rows], part.name, batch.locate)

    def _settle_labels(self, column: str) -> None:
        """Labels may mix numbers and words anywhere, so their kind is decided from all the files."""
        parts = [part for part in self._parts if isinstance(part, UntypedFile)]
        kinds = {"text"} if column in self._file.text_columns else set()
        for part in parts:
            if "text" not in kinds:
                reader = part.reader(column)
                kinds.add(kind_of_labels(part.cells(column), reader.missing, reader.numbers))
        kinds.discard("")
        kind = "number" if kinds == {"number", "whole"} else kinds.pop() if len(kinds) == 1 else "text"
        for part in parts:
            part.reader(column).kind = kind
            part.reader(column).is_label = True


def _open(entry: Entry, file: Options, wanted: Sequence[str], previous: Part | None) -> Part:
    if entry.format == "workbook":
        if sys.version_info < (3, 11):  # the last python-calamine for it cannot tell an error from an empty cell
            raise DataError(f"Reading a workbook needs Python 3.11 or later. Save {entry.name} as CSV.")
        from covary.files.workbook import Workbook

        return Workbook(entry, file, wanted)
    if entry.format == "text":
        return Delimited(entry, file, wanted)
    for_keys = {"date_order": bool(entry.keys), "text_columns": entry.keys.keys() >= set(file.text_columns)}
    if not isinstance(previous, Parquet) and (
        given := [name for name in options_given(file) if not for_keys.get(name)]
    ):
        raise DataError(
            f"`{given[0]}` applies to text files and workbooks, but {entry.name} has typed columns.", option=given[0]
        )
    return (Parquet if entry.format == "parquet" else Ipc)(entry, previous)


def _respelled(header: list[str], wanted: Sequence[str], file: str) -> tuple[str, ...]:
    names = Names(header)
    asked: dict[int, str] = {}
    for name in wanted:
        for position in names.find(name):
            if asked.setdefault(position, name) != name:
                raise DataError(
                    f"`{asked[position]}` and `{name}` are the same column of {file}. Spell it in one way.", column=name
                )
    return tuple(asked.get(position, name) for position, name in enumerate(header))


def _typed_or_null(values: Any) -> Any:
    """A chunk with no values says nothing about its column, whatever type its file gave it."""
    is_null = not isinstance(values, np.ndarray) and 0 < len(values) == values.null_count
    return pa.nulls(len(values)) if is_null else values


def _valid_table(batch: dict[str, Any], file: str) -> Any:
    """Parquet's reader does not check that text is UTF-8, and pandas would fail only once a cell is looked at."""
    table = pa.table(batch)
    for name in table.column_names:
        if pa.types.is_primitive(table[name].type):  # numbers and dates
            continue
        try:
            table[name].validate(full=True)
        except pa.ArrowInvalid as error:
            raise DataError(
                f"`{name}` is damaged in {file}: {error}. Read the other columns by name.", column=name
            ) from error
    return table


def _check_kind(kinds: dict[str, tuple[str, str]], column: str, values: Any, file: str) -> None:
    is_numpy = isinstance(values, np.ndarray)
    if is_all_nan(values) if is_numpy else values.null_count == len(values):
        return
    kind = "numbers" if is_numpy else kind_of_type(values.type)
    first_kind, first_file = kinds.setdefault(column, (kind, file))
    if kind != first_kind:
        raise DataError(
            f"`{column}` holds {first_kind} in {first_file}, but {kind} in {file}. Give it one type in every file.",
            column=column,
        )
