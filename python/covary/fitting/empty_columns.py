"""Says which columns have no values at all, when that is why a fit has failed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from covary.data.batches import is_blank, row_count
from covary.errors import DataError
from covary.formula.coding import Request
from covary.options import listing
from covary.sources.opening import StreamTable


@contextmanager
def naming_empty_columns(request: Request | None) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if request is None or not (names := _empty_columns(request)):
            raise
        raise DataError(f"{error} There are no values at all in {listing(names)}.") from None


def _empty_columns(request: Request) -> list[str]:
    """A source is read only until each column has shown a value."""
    table, names = request.table, request.columns()
    has_rows = False
    with suppress(DataError):  # from a source that cannot be read, or not again
        for batch in table.batches() if isinstance(table, StreamTable) else [{own: table.column(own) for own in names}]:
            has_rows = has_rows or row_count(batch) > 0
            if not (names := [name for name in names if is_blank(batch[name])]):
                break
        return names if has_rows else []
    return []
