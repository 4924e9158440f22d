"""Says which columns have no values at all, when that is why a fit has failed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from covary.data.base import Data
from covary.data.batches import is_blank, row_count
from covary.errors import DataError, NoRowsError
from covary.formula.request import Request
from covary.options import listing


@contextmanager
def naming_empty_columns(request: Request, data: Data) -> Iterator[None]:
    try:
        yield
    except NoRowsError as error:
        if not (names := _empty_columns(request.columns(), data)):
            raise
        raise NoRowsError(f"{error} There are no values at all in {listing(names)}.", column=names[0]) from None


def _empty_columns(names: list[str], data: Data) -> list[str]:
    """A source is read only until each column has shown a value."""
    has_rows = False
    with suppress(DataError):  # from a source that cannot be read, or not again
        for batch in data.batches(names):
            has_rows = has_rows or row_count(batch) > 0
            if not (names := [name for name in names if is_blank(batch[name])]):
                break
        return names if has_rows else []
    return []
