"""Heavy libraries load only when needed. benchmarks/test_embedding.py times the import."""

import subprocess
import sys

import pytest

HEAVY = {"click", "dask", "formulaic", "matplotlib", "nanoarrow", "narwhals", "pandas", "polars", "pyarrow", "scipy"}
HEAVY |= {"sklearn", "tqdm"}
ARRAYS = "import numpy as np; x, y = np.arange(6.0), np.array([0, 0, 1, 0, 1, 1.0]); "


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys, covary as cv; {code}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_import_loads_the_core_alone():
    modules = loaded_by("cv.build_info()")
    assert {name for name in modules if name.startswith("covary.")} == {"covary._core", "covary.runtime"}
    assert not modules & HEAVY


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("cv.ols(x, y).predict(x), cv.logit(x, y).std_error, cv.correlate(x, y).estimate, cv.line(x, y).slope", set()),
        ("cv.ols('y ~ .', {'x': x, 'y': y, 'g': np.array([*'aabbab'])}).coef", set()),
        ("cv.ols(x, y)['x0'].p_value, cv.correlate(x, y, method='spearman').p_value", {"scipy"}),
    ],
)
def test_array_fits_load_only_what_they_need(code, needed):
    modules = loaded_by(ARRAYS + code)
    assert modules & HEAVY == needed
    assert "scipy.stats" not in modules
