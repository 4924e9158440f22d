"""From the `data` of a call, of any kind, to the columns that its fit will read.

`open_data` finds the names of the columns. Columns that were passed by themselves are then added to those, and
`select` gives the data to fit.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Protocol

from covary.data.base import Data
from covary.data.columns import is_plain
from covary.data.tables import Table, column_keys, is_frame, name_of, split_matrix
from covary.errors import DataError
from covary.sources.catalogs import DaskCatalog, StreamCatalog
from covary.sources.kinds import is_dask, is_query, is_repeatable, is_stream, reader_of
from covary.sources.plan import ONE_PASS, Needs
from covary.sources.reader import refuse_second_pass


class Catalog(Protocol):
    """Columns that can be read."""

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the data itself, without any that were added."""

    def require(self, name: str) -> None: ...

    def add(self, name: str, values: Any) -> str:
        """Adds a column that was passed by itself. Returns its name, changed if that one was taken."""

    def declared_non_numeric(self) -> Collection[str]:
        """The columns that are known, without reading them, to hold no numbers."""

    def select(self, names: Sequence[str]) -> Data: ...


def open_data(data: Any, columns: Sequence[Any] = (), labels: Sequence[Any] = (), needs: Needs = ONE_PASS) -> Catalog:
    """`columns` are those that the call names or passes, and `labels` more of them, which are categories.
    A file's header is found by these names, and its labels are read as text."""
    if is_table(data):
        return Table(data)
    if is_dask(data) or (data is None and any(map(is_dask, [*columns, *labels]))):
        return DaskCatalog(data, needs)
    if not is_stream(data):
        return Table(data)
    if needs.second_pass_for and not (needs.all_rows or is_repeatable(data)):
        refuse_second_pass(needs.second_pass_for)
    wanted = dict.fromkeys(names_among(*columns, *labels))
    return StreamCatalog(reader_of(data, list(wanted), names_among(*labels)), needs)


def open_matrix(
    values: Any, argument: str, columns: Sequence[Any] = (), labels: Sequence[Any] = (), needs: Needs = ONE_PASS
) -> tuple[Catalog, list[str]]:
    """For an argument that may be an array as well as a table or a source. Also gives the names of its columns."""
    if isinstance(values, Iterator) and not is_query(values):  # of batches, or of an array's rows
        first = list(islice(values, 1))
        values = chain(first, values) if is_stream(first) else [*first, *values]
    if is_dask(values) and not (hasattr(values, "columns") and values.ndim == 2):
        arrays = DaskCatalog(None, needs)
        return arrays, arrays.add_array(values)
    if is_plain(values) or not (column_keys(values) is not None or is_source(values)):
        table = Table()
        return table, [table.add(name_of(one, f"x{j}"), one) for j, one in enumerate(split_matrix(values, argument))]
    catalog = open_data(values, columns, labels, needs)
    return catalog, list(catalog.names)


def is_table(data: Any) -> bool:
    """A quick test, which the usual tables pass."""
    return type(data) is dict or is_frame(data)


def is_source(values: Any) -> bool:
    """Whether this gives batches, where it might also be an array or a list of rows."""
    is_batches = isinstance(values, Iterator) or (isinstance(values, list | tuple) and is_stream(values))
    return is_batches or is_dask(values) or is_query(values)


def names_among(*arguments: Any) -> list[str]:
    """Those that name a column, and do not hold one."""
    return [argument for argument in arguments if isinstance(argument, str)]


def column_name(catalog: Catalog, argument: Any, role: str, has_data: bool = True) -> str:
    """The name in the catalog of an argument that is either a name or a column."""
    if not isinstance(argument, str):
        return catalog.add(name_of(argument, role), argument)
    if not has_data:
        raise DataError(f"`{role}` is the name {argument!r}, so pass the table that holds it as `data=`.", option=role)
    return argument
