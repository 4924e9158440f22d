"""The independent answers: those in tests/data, and any more in ../shared, which holds data that may not be copied."""

import json
import math
from pathlib import Path

import pytest
from pyarrow import csv

DATA = Path(__file__).resolve().parent / "data"
SHARED = Path(__file__).resolve().parents[2] / "shared"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def load(path, default):
    """A file that only ../shared may have."""
    return read_json(SHARED / path) if (SHARED / path).exists() else default


def cases(path, name=lambda case: case["id"]):
    """Parameters for a test. A case that is in both folders runs once, as ../shared has it."""
    by_name = {}
    for listed in (read_json(DATA / path), load(path, [])):
        named = {name(case): case for case in listed}
        assert len(named) == len(listed), f"two cases in {path} have one name"
        by_name |= named
    return [pytest.param(case, id=key) for key, case in by_name.items()]


def read_csv(path):
    """By pyarrow, whose parser rounds correctly."""
    folder = SHARED if (SHARED / path).exists() else DATA
    options = csv.ConvertOptions(strings_can_be_null=True)
    return csv.read_csv(folder / path, convert_options=options).to_pandas()


def assert_matches(got, want, allowed, path=""):
    """Walks `want`. `allowed(path, wanted_number)` gives the largest error that passes."""
    if isinstance(want, dict):
        for key, item in want.items():
            assert_matches(got[key], item, allowed, f"{path}/{key}")
    elif isinstance(want, list):
        assert len(got) == len(want), path
        for i, (mine, item) in enumerate(zip(got, want, strict=True)):
            assert_matches(mine, item, allowed, f"{path}/{i}")
    elif want is None:
        figures = got.values() if isinstance(got, dict) else [got]
        assert all(figure is None or math.isnan(figure) for figure in figures), f"{path}: {got} is not undefined"
    else:
        assert got is not None, path
        assert abs(got - want) <= allowed(path, want), f"{path}: got {got!r}, want {want!r}"
