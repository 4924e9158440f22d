"""The independent answers in ../shared, where that folder exists."""

import json
import math
from pathlib import Path

import pytest
from pyarrow import csv

SHARED = Path(__file__).resolve().parents[2] / "shared"


def load(path, default):
    return json.loads((SHARED / path).read_text()) if (SHARED / path).exists() else default


def cases(path, wanted):
    """Parameters for a test; pytest skips it when there are none."""
    return [pytest.param(case, id=case["id"]) for case in load(path, []) if wanted(case)]


def read_csv(path):
    """By pyarrow, whose parser rounds correctly."""
    options = csv.ConvertOptions(strings_can_be_null=True)
    return csv.read_csv(SHARED / path, convert_options=options).to_pandas()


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
