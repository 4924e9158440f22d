"""From files to Arrow batches. pyarrow is loaded only when a file is opened."""

from covary.inputs.files.options import File, is_file
from covary.inputs.files.reader import Files, open_files

__all__ = ["File", "Files", "is_file", "open_files"]
