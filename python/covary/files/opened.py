"""Files that the user has opened with pyarrow: a ParquetFile, a Dataset or a Scanner."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from covary.errors import DataError
from covary.files.columnar import may_use_threads
from covary.files.saved_types import index_names, restorers


class Opened:
    def __init__(self, source: Any, wanted: Sequence[str]) -> None:
        self._source = source
        schema = next(
            getattr(source, name) for name in ("schema_arrow", "projected_schema", "schema") if hasattr(source, name)
        )
        hidden = set(index_names(getattr(source, "dataset_schema", schema))).difference(wanted)
        self._restorers = restorers(schema)
        self._in_nanoseconds = [field.name for field in schema if field.type == pa.timestamp("ns")]
        self.names = tuple(name for name in schema.names if name not in hidden)
        empty = [self._restored(field.name, pa.nulls(0, field.type)) for field in schema]
        self.types = pa.Table.from_arrays(empty, schema.names)

    def read(self, names: Sequence[str], rows: int) -> Iterator[dict[str, Any]]:
        int96 = self._int96_columns().intersection(names, self._in_nanoseconds) if self._in_nanoseconds else ()
        for batch in self._batches(list(names), rows):
            for name in int96:
                _refuse_wrapped(batch.column(name), name)
            yield {name: self._restored(name, batch.column(name)) for name in names}

    def _restored(self, name: str, values: Any) -> Any:
        return self._restorers[name](values) if name in self._restorers else values

    def _batches(self, names: list[str], rows: int) -> Iterator[Any]:
        source = self._source
        use_threads = may_use_threads()
        if hasattr(source, "projected_schema"):
            yield from source.to_batches()
        elif hasattr(source, "schema_arrow"):
            for group in range(source.num_row_groups):  # asked for several, pyarrow may buffer them all
                yield from source.iter_batches(rows, [group], names, use_threads=use_threads)
        else:
            yield from source.to_batches(columns=names, use_threads=use_threads)

    def _first_file(self) -> Any:
        source = self._source
        if hasattr(source, "projected_schema"):  # a Scanner shows its files only beside their batches
            return next((tagged.fragment for tagged in source.scan_batches()), None)
        return next(iter(source.get_fragments()), None) if hasattr(source, "get_fragments") else source

    def _int96_columns(self) -> set[str]:
        """Those of the first file."""
        file = self._first_file()
        columns = file.metadata.schema if hasattr(file, "metadata") else ()
        return {column.path for column in columns if column.physical_type == "INT96"}


def _refuse_wrapped(stamps: Any, name: str) -> None:
    """Spark writes whole microseconds, so a fraction of one shows that a date overflowed in nanoseconds."""
    if (stamps.cast(pa.int64()).drop_null().to_numpy() % 1000).any():
        raise DataError(
            f"`{name}` holds INT96 timestamps, which pyarrow may have wrapped around at the year 2262. Pass the path "
            'instead, or give `coerce_int96_timestamp_unit="us"` to the ParquetFile or to the ParquetFileFormat.',
            column=name,
        )
