"""The columns that Hive-partitioned data keeps in directory names, such as year=2024."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from covary.errors import DataError
from covary.files.cells import BadCell, as_cells, blank_out, matches
from covary.files.kinds import kind_of_cells, kind_of_labels
from covary.files.numbers import NumberReader
from covary.files.options import Options
from covary.files.paths import Entry
from covary.files.threads import require_polars_threads
from covary.files.values import ColumnReader


def key_names(entries: Sequence[Entry]) -> list[str]:
    first = entries[0]
    for entry in entries:
        if odd := first.keys.keys() ^ entry.keys.keys():
            raise DataError(
                f"Only one of {first.name} and {entry.name} is in a directory for the key `{min(odd)}`. "
                "Read them apart."
            )
    return list(first.keys)


def key_values(entries: Sequence[Entry], key: str, file: Options, is_label: bool) -> Any:
    """An Arrow array with a value for each file: numbers or dates if all are, and otherwise text as it stands."""
    require_polars_threads()
    words = as_cells(entry.keys[key] for entry in entries)
    reader = ColumnReader(key, file, NumberReader(file.decimal or ".", "", set), lambda: [words])
    if key not in file.text_columns:
        reader.kind = kind_of_labels([(words, None)], reader.missing, reader.numbers)
        if not is_label and (kind := kind_of_cells(reader.present(words).drop_nulls())) in ("date", "clock"):
            is_code = kind == "date" and matches(words, r"\d\d?\.\d\d?\.\d\d").all()  # such as version=1.2.10
            reader.kind = reader.kind if is_code else kind
    if reader.kind in ("whole", "number", "date", "clock"):
        try:
            return pa.array(reader.read(words), from_pandas=True)
        except BadCell as error:
            if not is_label:
                place = entries[error.row].name
                raise DataError(
                    f"`{key}` is {words[error.row]!r} in the path of {place}, {error.why}.",
                    column=key,
                    option=error.option,
                ) from None
    return blank_out(words, words == "").to_arrow().dictionary_encode()
