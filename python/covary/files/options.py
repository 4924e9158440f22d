"""The options that settle what a file leaves ambiguous."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, Literal

from covary.errors import DataError
from covary.options import check_choice, check_flag


class MissingFileError(DataError, FileNotFoundError):
    pass


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of `File`, checked."""

    path: Any
    _: KW_ONLY
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | int | None = None
    header: int | None = None
    rows: tuple[int | None, int | None] | None = None
    units_row: bool = False
    totals: Literal["drop", "keep"] | None = None
    missing_values: Sequence[Any] = ()
    not_missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (is_paths(self.path) or hasattr(self.path, "read")) or isinstance(self.path, io.TextIOBase):
            raise DataError(
                "`path` must be a path, a list of paths or a file object opened in binary mode, "
                f"not a {type(self.path).__name__}.",
                option="path",
            )
        choices = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "totals": ("drop", "keep")}
        for option, allowed in choices.items():
            if (value := getattr(self, option)) is not None:
                check_choice(option, value, allowed)
        check_flag("units_row", self.units_row)
        self._check_lines()
        mark = self.delimiter
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise DataError(
                f"`delimiter` must be one ASCII character other than a quote, a line end or NUL, not {mark!r}.",
                option="delimiter",
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, UnicodeError):
                raise DataError(
                    f"`encoding` must name a text encoding, such as 'cp1250', not {self.encoding!r}.", option="encoding"
                ) from None
        for option in ("missing_values", "not_missing", "text_columns"):
            value = getattr(self, option)
            several = isinstance(value, Iterable) and not isinstance(value, str)
            object.__setattr__(self, option, tuple(str(item).strip() for item in (value if several else [value])))

    def _check_lines(self) -> None:
        if not _is_line(self.header):
            raise DataError(f"`header` must be a line number, counted from 1, not {self.header!r}.", option="header")
        if self.rows is None:
            return
        if not (isinstance(self.rows, tuple | list) and len(self.rows) == 2 and all(map(_is_line, self.rows))):
            raise DataError(
                f"`rows` must be a first and a last line, counted from 1, as in (3, 20), not {self.rows!r}.",
                option="rows",
            )
        first, last = self.rows
        if self.header and self.header < (first or 1):
            raise DataError(
                f"`rows` must include the header, which is line {self.header}, but starts at {first}.", option="rows"
            )
        if last and last <= lines_above(self) + 1:
            raise DataError(f"`rows` must end below the header, but ends at line {last}.", option="rows")

    def __repr__(self) -> str:
        options = "".join(f", {name}={getattr(self, name)!r}" for name in options_given(self))
        return f"File({self.path!r}{options})"


def _is_line(number: Any) -> bool:
    return number is None or (isinstance(number, Integral) and not isinstance(number, bool) and int(number) >= 1)


def lines_above(file: Options) -> int:
    """How many lines the options put before the header."""
    return (file.header or (file.rows and file.rows[0]) or 1) - 1


def last_line(file: Options) -> int | None:
    return file.rows[1] if file.rows else None


def options_given(file: Options) -> list[str]:
    return [field.name for field in fields(file)[1:] if getattr(file, field.name) != field.default]


def is_paths(source: Any) -> bool:
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def option(name: str, value: Any) -> str:
    """How to pass an option, from Python and from the command line."""
    flag = "--" + name.replace("_", "-").removesuffix("s" if isinstance(value, list) else "")
    if isinstance(value, tuple):
        flag += f" {value[0]}:{value[1]}"
    elif value is not True:
        word = str(value[0] if isinstance(value, list) else value)
        flag += f" {word}" if word.replace("_", "").isalnum() else f" {word!r}"
    return f"`cv.File(path, {name}={value!r})` or `{flag}`"
