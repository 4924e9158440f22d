"""Temporary files that last as long as what reads them."""

import os
import tempfile
import weakref
from pathlib import Path


class TemporaryFile:
    """An empty file at `path`, which is deleted with this object."""

    def __init__(self) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="covary-")
        os.close(descriptor)
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        Path(path).unlink(missing_ok=True)
