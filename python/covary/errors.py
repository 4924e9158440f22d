"""The errors that covary raises. Fields give the row, column and option at fault, so no code need read a message."""

from collections.abc import Iterable
from typing import TypeVar

Error = TypeVar("Error", bound="DataError")


class DataError(ValueError):
    """A problem in the data, formula or options. The message names it and the way out.

    `row` counts from 0, `column` is a column or term, and `option` is the keyword argument at fault. Each is None
    where it does not apply. A message that names its row does so as "row 7 (counting from 0)". It puts keywords
    and methods in backticks, as in `se="HC3"`, `event=` or `check()`, and the command line shows those as its flags.
    """

    def __init__(
        self, message: str, *, row: int | None = None, column: str | None = None, option: str | None = None
    ) -> None:
        super().__init__(message)
        self.row = row
        self.column = column
        self.option = option
        self._place = None if row is None else _place_of(row)

    def relocated(self: Error, row: int, place: str | None = None) -> Error:
        """The same error at another row. Its message calls that `place`, such as "line 7 of a.csv", if one is given."""
        place = place or _place_of(row)
        message = str(self)
        if self._place is not None:
            opening = _capitalised(self._place)
            if message.startswith(opening):
                message = _capitalised(place) + message.removeprefix(opening)
            else:
                message = message.replace(self._place, place, 1)
        moved = self._reworded(message)
        moved.row = row
        moved._place = place
        return moved

    def within(self: Error, part: str) -> Error:
        """The same error, with a message that starts by naming the `part` of the data that it is in."""
        return self._reworded(f"In {part}: {self}")

    def _reworded(self: Error, message: str) -> Error:
        """Not by `copy`, which shares the fields with the original once Dask has changed how errors are pickled."""
        error = type(self)(message)
        vars(error).update(vars(self))
        return error


class SeparationError(DataError):
    """No finite estimate exists, because `terms` predict the outcome perfectly in some rows or all."""

    def __init__(
        self,
        message: str,
        *,
        terms: Iterable[str] = (),
        row: int | None = None,
        column: str | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(message, row=row, column=column, option=option)
        self.terms = tuple(terms)


class ConvergenceError(DataError):
    """An iterative fit did not reach its answer."""


class ChangedDataError(DataError):
    """The rows are not those that an earlier pass, or the fit, saw."""


class NoRowsError(DataError):
    """The data has no rows, or each was left out."""


# Tracebacks and pickles use the public name.
for _class in (DataError, SeparationError, ConvergenceError, ChangedDataError, NoRowsError):
    _class.__module__ = "covary"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _place_of(row: int) -> str:
    return f"row {row} (counting from 0)"
