"""Heavy libraries load only when needed. benchmarks/test_embedding.py times the import."""

import subprocess
import sys

import pyarrow.csv
import pyarrow.parquet
import pytest

HEAVY = {"click", "dask", "formulaic", "matplotlib", "nanoarrow", "narwhals", "pandas", "polars", "pyarrow", "scipy"}
HEAVY |= {"chardet", "pyarrow.compute", "pyarrow.dataset", "sklearn", "tqdm"}
ARRAYS = "import numpy as np; x, y = np.arange(6.0), np.array([0, 0, 1, 0, 1, 1.0]); "


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys, covary as cv; {code}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())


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


NUMBERS = "y,x,z\n" + "".join(f"{k % 2},{k * k % 7}.5,{k if k % 5 else 'NA'}\n" for k in range(20))
WORDS = "y,x,z,g,day,note\n" + "".join(
    f"{k % 2},{k * k % 7}.5,{k},{'abé'[k % 3]},2024-01-{k + 10},\n" for k in range(20)
)
FOR_FILES = {"chardet", "polars", "pyarrow"}
FOR_WORDS = {*FOR_FILES, "pyarrow.compute", "nanoarrow"}


@pytest.mark.parametrize(
    ("name", "text", "predictors", "allowed"),
    [
        ("a.csv", NUMBERS.replace("NA", "0"), ".", FOR_FILES),
        ("a.csv", WORDS + "\nSource: the lab\n", "x + g + day", FOR_WORDS),
        ("a.parquet", NUMBERS, ".", {*FOR_FILES, "nanoarrow"}),
    ],
    ids=["numbers", "words", "Parquet"],
)
def test_commands_load_only_what_they_need(name, text, predictors, allowed, tmp_path):
    (path := tmp_path / name).write_bytes(text.encode())
    if name.endswith("parquet"):
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(pyarrow.py_buffer(text.encode())), path)
    lines = [["ols", f"y ~ {predictors}"], ["logit", "y ~ x"], ["correlate", "x", "z"], ["line", "x", "z"], ["matrix"]]
    lines = [[*line, str(path), *output] for line in lines for output in ([], ["--json"])]
    modules = loaded_by(f"from covary.cli import main; [main(line, standalone_mode=False) for line in {lines!r}]")
    assert modules & HEAVY <= {"click", "scipy", *allowed}
