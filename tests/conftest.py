from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import covary as cv

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
pytest.register_assert_rewrite("array_answers", "fuzzing", "oracles", "shared")

MARKED_FILES = {
    # These reach no kernel, or only to get a result to show. They ask nothing of the core that the rest do not.
    "python_only": {
        "test_cli.py",
        "test_docs.py",
        "test_errors.py",
        "test_extras.py",
        "test_imports.py",
        "test_plots.py",
        "test_reports.py",
        "test_sklearn.py",
        "test_table_ends.py",
        "test_text_files.py",
    },
    # With very few rows, a read past the end of a buffer may show only under a sanitizer.
    "memory_safety": {"test_few_rows.py"},
}


def pytest_itemcollected(item):
    for marker, files in MARKED_FILES.items():
        if item.path.name in files:
            item.add_marker(marker)


def pytest_report_header():
    return f"covary: {cv.build_info()}"


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def penguins():
    return pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")


@pytest.fixture
def frame(rng):
    n = 90
    x = rng.uniform(1, 5, n)
    z = rng.normal(size=n)
    g = rng.choice(["a", "b", "c"], n)
    h = rng.choice(["p", "q"], n)
    y = 2 + x * (g == "b") + z + rng.normal(size=n)
    ill = (rng.random(n) < 1 / (1 + np.exp(1 - 0.4 * x - z))).astype(int)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": h, "w": rng.integers(1, 5, n), "ill": ill})
