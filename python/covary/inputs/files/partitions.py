"""The columns that Hive-partitioned data keeps in directory names, such as year=2024."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covary._core import DataError
from covary.inputs.files.arrow import as_arrow, as_cells, pa
from covary.inputs.files.cells import blank_out, count, equals, matches, try_cast
from covary.inputs.files.paths import Entry


class Key:
    """A value per file: numbers or ISO dates if all are, and otherwise text."""

    def __init__(self, words: list[str]) -> None:
        text = as_cells(words)
        self._values = text = blank_out(text, equals(text, ""))
        forms = [
            (r"0|-?[1-9]\d*", pa.int64()),
            (r"-?(0|[1-9]\d{0,14})(\.\d+)?", pa.float64()),
            (r"\d{4}-\d\d-\d\d", pa.date32()),
        ]
        for pattern, kind in forms:
            if (
                count(matches(text, pattern)) == len(text) - text.null_count
                and (values := try_cast(text, kind)) is not None
            ):
                self._values = values
                break

    def repeat(self, file: int, rows: int) -> Any:
        value = self._values[file]
        if value.is_valid and value.type == pa.string():
            return pa.DictionaryArray.from_arrays(
                as_arrow(np.zeros(rows, np.int32)), self._values.slice(file, 1), safe=False
            )
        return pa.repeat(value, rows)


def key_columns(entries: Sequence[Entry]) -> dict[str, Key]:
    first = entries[0]
    for entry in entries:
        if odd := first.keys.keys() ^ entry.keys.keys():
            raise DataError(
                f"Only one of {first.name} and {entry.name} is in a directory for the key `{min(odd)}`. "
                "Read them apart."
            )
    return {key: Key([entry.keys[key] for entry in entries]) for key in first.keys}
