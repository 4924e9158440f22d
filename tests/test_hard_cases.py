"""Small inputs of the kinds that break statistics libraries, against exact answers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covary as cv
from shared import assert_matches, cases


def permutation(data, options):
    correlation = cv.correlate(options["x"], options["y"], data, method=options["method"])
    return correlation.permutation_test(reps=50_000).to_dict()


def figures_of(fit):
    return lambda data, options: fit(data=data, **options).to_dict()


RUNNERS = {
    "correlation": figures_of(cv.correlate),
    "permutation": permutation,
    "ols": figures_of(cv.ols),
    "logit": figures_of(cv.logit),
    "line": figures_of(cv.line),
    "rolling_correlation": lambda data, options: {"values": cv.rolling_correlation(data=data, **options).tolist()},
}


def run(case, data):
    assert case["kind"] in RUNNERS, "unknown kind of case"
    return RUNNERS[case["kind"]](data, case["options"])


def values_of(case, name):
    is_text = case["dtypes"][name] == "str"
    return [v if is_text or not isinstance(v, str) else float(v) for v in case["columns"][name]]


def numpy_column(case, name):
    values = values_of(case, name)
    dtype = case["dtypes"][name]
    layout = case.get("layout", {}).get(name)
    if dtype == "str":
        return (
            pd.Categorical(values, case["levels"][name]) if name in case.get("levels", {}) else np.array(values, object)
        )
    mask = np.array([v is None for v in values])
    array = np.array([99 if v is None else v for v in values], dtype)
    if layout == "strided":
        array = np.repeat(array, 3)[::3]
    elif layout == "reversed":
        array = array[::-1].copy()[::-1]
    elif layout == "unaligned":
        array = np.frombuffer(b"\0" + array.tobytes(), dtype, offset=1)
    return np.ma.array(array, mask=mask) if mask.any() else array


def arrow_table(case):
    def column(name):
        dtype = case["dtypes"][name]
        if name in case.get("levels", {}):
            return pa.array(pd.Categorical(values_of(case, name), case["levels"][name]))
        return pa.array(
            values_of(case, name),
            pa.string() if dtype == "str" else pa.from_numpy_dtype(np.dtype(dtype).newbyteorder("=")),
        )

    return pa.concat_tables([pa.table({name: column(name) for name in case["columns"]})] * case.get("repeat", 1))


def numpy_table(case):
    columns = {name: numpy_column(case, name) for name in case["columns"]}
    return {name: np.tile(values, case["repeat"]) for name, values in columns.items()} if "repeat" in case else columns


LIBRARIES = {
    "numpy": numpy_table,
    "pyarrow": arrow_table,
    "pandas": lambda case: arrow_table(case).to_pandas(),
    "polars": lambda case: pl.from_arrow(arrow_table(case)),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("case", cases("hard-cases/cases.json"))
def test_hard_case(case, library):
    data = LIBRARIES[library](case)
    if "error" in case:
        with pytest.raises(cv.DataError) as raised:
            run(case, data)
        assert all(word in str(raised.value) for word in case["error"]["mentions"])
        return
    got = run(case, data)
    assert_matches(got, case["expected"], lambda _, want: case["rtol"] * (abs(want) or 1))
    if "terms" in case["expected"]:
        assert set(got["terms"]) == set(case["expected"]["terms"])
    if case["kind"] == "correlation":
        assert abs(got["estimate"]) <= 1
    if case["kind"] == "rolling_correlation":
        assert not any(abs(value) > 1 for value in got["values"])
