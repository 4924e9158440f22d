"""Reading a file into plain lists."""

import sys

import numpy as np
import pytest

from covary.files import File, open_files

needs_workbooks = pytest.mark.skipif(sys.version_info < (3, 11), reason="workbooks need Python 3.11")


def as_list(values):
    """With None for a missing value."""
    return np.where(np.isnan(values), None, values).tolist() if isinstance(values, np.ndarray) else values.to_pylist()


def read(source, wanted=(), labels=(), **options):
    files = open_files(File(source, **options), wanted, labels)
    columns = {name: [] for name in [*wanted, *labels] or files.names}
    for table, _, _ in files.read(list(columns)):
        for name, values in columns.items():
            values += as_list(table[name])
    return columns
