"""From files to batches of columns. pyarrow is loaded only when a file is opened."""

from covary.inputs.files.options import File, MissingFileError, is_file
from covary.inputs.files.reader import Files, open_files

__all__ = ["File", "Files", "MissingFileError", "is_file", "open_files"]
