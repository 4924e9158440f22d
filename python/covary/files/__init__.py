"""From files to batches of columns. `open_files` is the entry point, and loads polars and pyarrow when first called."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from covary.extras import require
from covary.files.options import MissingFileError, Options, is_paths

if TYPE_CHECKING:
    from covary.files.table import Files

__all__ = ["File", "MissingFileError", "is_file", "open_files"]


class File(Options):
    """Data in files, with options for text files and workbooks. It goes wherever a frame does.

    `path` is a path, a glob, a directory, a list of those, or a file object opened in binary mode. The options are
    needed only where a file is ambiguous, and the error then names the one to pass.

    encoding: of a text file that is not UTF-8, UTF-16 or Windows-1252.
    delimiter: the character between fields.
    decimal: the decimal mark. The other of the two then groups thousands.
    date_order: of dates such as 01/02/2024.
    sheet: the name of a workbook's sheet, or its number from 1.
    header: the line that holds the column names, from 1.
    rows: the table's first and last lines, from 1 and with its header. Either may be None.
    units_row: whether the rows of words under the header, such as units, are to be left out.
    totals: whether to drop or keep rows that look like totals or other summaries.
    missing_values: further spellings of a missing value, such as -999.
    not_missing: usual spellings of a missing value that are real values here, such as "NA" for Namibia.
    text_columns: columns to read as text, whatever they hold.
    """

    def read(self, columns: str | Sequence[str] | None = None) -> Any:
        """The table as a fit would see it, in a pandas DataFrame: these columns, or all."""
        names = [columns] if isinstance(columns, str) else list(map(str, () if columns is None else columns))
        return open_files(self, names).frame(names)


def is_file(source: Any) -> bool:
    return isinstance(source, File) or is_paths(source)


def open_files(source: Any, wanted: Sequence[str], labels: Collection[str] = ()) -> "Files":
    """`wanted` names the columns that the user asked for, and `labels` those among them that are categories."""
    for module in ("chardet", "polars", "pyarrow"):
        require(module, "files")
    from covary.files.table import Files

    return Files(source if isinstance(source, File) else File(source), wanted, labels)
