"""A file, and the options that settle what it leaves ambiguous."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from covary._core import DataError
from covary.inputs.options import check_choice, check_flag


class MissingFileError(DataError, FileNotFoundError):
    pass


@dataclass(frozen=True, eq=False)
class File:
    """Data in files, with options for text files and workbooks. It goes wherever a frame does.

    `path` is a path, a glob, a directory, a list of those, or a file object opened in binary mode. The options are
    needed only where a file is ambiguous, and the error then names the one to pass.

    encoding: of a text file that is not UTF-8, UTF-16 or Windows-1252.
    delimiter: the character between fields.
    decimal: the decimal mark. The other of the two then groups thousands.
    date_order: of dates such as 01/02/2024.
    sheet: the name of a workbook's sheet, or its number from 1.
    header: the line that holds the column names, from 1.
    units_row: whether the row under the header holds units, and is to be left out.
    totals: whether to drop or keep rows that look like totals.
    missing_values: further spellings of a missing value, such as -999.
    not_missing: usual spellings of a missing value that are real values here, such as "NA" for Namibia.
    text_columns: columns to read as text, whatever they hold.
    """

    path: Any
    _: KW_ONLY
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | int | None = None
    header: int | None = None
    units_row: bool = False
    totals: Literal["drop", "keep"] | None = None
    missing_values: Sequence[Any] = ()
    not_missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (_is_paths(self.path) or hasattr(self.path, "read")) or isinstance(self.path, io.TextIOBase):
            raise DataError(
                "`path` must be a path, a list of paths or a file object opened in binary mode, "
                f"not a {type(self.path).__name__}."
            )
        choices = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "totals": ("drop", "keep")}
        for option, allowed in choices.items():
            if (value := getattr(self, option)) is not None:
                check_choice(option, value, allowed)
        check_flag("units_row", self.units_row)
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 1):
            raise DataError(f"`header` must be a line number, counted from 1, not {self.header!r}.")
        mark = self.delimiter
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise DataError(
                f"`delimiter` must be one ASCII character other than a quote, a line end or NUL, not {mark!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, UnicodeError):
                raise DataError(
                    f"`encoding` must name a text encoding, such as 'cp1250', not {self.encoding!r}."
                ) from None
        for option in ("missing_values", "not_missing", "text_columns"):
            if type(value := getattr(self, option)) is tuple and not value:
                continue
            several = isinstance(value, Iterable) and not isinstance(value, str)
            object.__setattr__(self, option, tuple(str(item).strip() for item in (value if several else [value])))

    def __repr__(self) -> str:
        options = "".join(f", {name}={getattr(self, name)!r}" for name in options_given(self))
        return f"File({self.path!r}{options})"


def options_given(file: File) -> list[str]:
    return [field.name for field in fields(file)[1:] if getattr(file, field.name) != field.default]


def is_file(source: Any) -> bool:
    return isinstance(source, File) or _is_paths(source)


def _is_paths(source: Any) -> bool:
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def option(name: str, value: Any) -> str:
    """How to pass an option, from Python and from the command line."""
    flag = "--" + name.replace("_", "-").removesuffix("s" if isinstance(value, list) else "")
    if value is not True:
        word = str(value[0] if isinstance(value, list) else value)
        flag += f" {word}" if word.replace("_", "").isalnum() else f" {word!r}"
    return f"`cv.File(path, {name}={value!r})` or `{flag}`"
