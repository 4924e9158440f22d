"""What the Arrow C data interface allows a producer to do, and what pyarrow, polars, pandas and DuckDB do do."""

import gc
from datetime import datetime, time
from decimal import Decimal

import duckdb
import nanoarrow as na
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covary as cv
from covary.data.columns import as_column
from covary.data.kinds import Factor, values_of
from oracles import close

coded = pa.DictionaryArray.from_arrays


def read(values):
    column = as_column(values, "x")
    numbers = [None if np.isnan(value) else value for value in values_of(column.view)]
    if isinstance(column, Factor):
        return [None if code is None else column.labels[int(code)] for code in numbers]
    return numbers


def from_duckdb(*expressions):
    return pa.table(duckdb.connect().sql(f"select unnest([{', '.join(expressions)}]) as x"))["x"]


def uncounted(validity, values):
    buffers = [validity and na.c_buffer(validity, na.uint8()), values]
    return na.c_array_from_buffers(na.float64(), 2, buffers, null_count=-1, offset=1)


def junk_under_null(kind, values):
    return pa.Array.from_buffers(kind, 2, [pa.py_buffer(b"\x02"), pa.py_buffer(values)])


LONG = "longer than a view holds"
CASES = {
    "null count of -1": (lambda: uncounted([0b100], np.array([1.0, 2, 3])), [None, 3]),
    "null count of -1, no bitmap": (lambda: uncounted(None, np.array([1.0, 2, 3])), [2, 3]),
    "unaligned": (lambda: pa.Array.from_buffers(pa.int64(), 1, [None, pa.py_buffer(b"\0\7" + bytes(7))[1:]]), [7]),
    "no chunks": (lambda: pa.chunked_array([], pa.dictionary(pa.int8(), pa.string())), []),
    "empty chunks": (lambda: pa.chunked_array([[], ["a"], [], [None]], pa.string()), ["a", None]),
    "empty data buffer": (lambda: pa.array(["", None, ""]), ["", None, ""]),
    "null type": (lambda: pa.chunked_array([pa.nulls(1), pa.nulls(1)]), [None, None]),
    "stream with no length": (lambda: na.ArrayStream(pa.chunked_array([[1.5], [None]], "f8")), [1.5, None]),
    "bits at an offset": (lambda: pa.array([False] * 7 + [True, None, False])[7:], [1, None, 0]),
    "views at an offset": (lambda: pa.array(["a", None, LONG, ""], pa.string_view())[1:], [None, LONG, ""]),
    "binary": (lambda: pa.array([b"a", None, b"\xff"]), ["a", None, "\\xff"]),
    "binary views": (lambda: pl.Series([LONG.encode(), None]), [LONG, None]),
    "negative scale": (lambda: pa.array([Decimal(1200)], pa.decimal128(5, -2)), [1200]),
    "bool8": (lambda: pa.Bool8Array.from_storage(pa.array([0, 2, -1], pa.int8())), [0, 1, 1]),
    "zoned": (lambda: pa.array([43200], pa.timestamp("s", "+05:30")), [0.5]),
    "polars zoned": (lambda: pl.Series([datetime(1970, 1, 1)]).dt.replace_time_zone("Asia/Tokyo"), [-0.375]),
    "pandas zoned": (lambda: pd.to_datetime(["1970-01-01"]).tz_localize("Asia/Tokyo"), [-0.375]),
    "junk under a null date": (lambda: junk_under_null(pa.date32(), np.int32([2**31 - 1, 5])), [None, 5]),
    "dictionary at an offset": (
        lambda: coded([0, 1, None, 2], pa.array(["z", "b", None, "a"])[1:])[1:],
        [None, None, "a"],
    ),
    "empty dictionary": (lambda: coded(pa.array([None], pa.int8()), pa.array([], pa.string())), [None]),
    "dictionary of nulls": (lambda: pa.nulls(2).dictionary_encode(), [None, None]),
    "dictionary of a dictionary": (lambda: coded([0, 1], coded([1, 0], ["a", "b"])), ["b", "a"]),
    "repeats in a dictionary": (lambda: coded(pa.array([2, 1, 0], pa.uint64()), ["a", "b", "a"]), ["a", "b", "a"]),
    "junk under a null index": (lambda: coded(junk_under_null(pa.int8(), np.int8([-9, 1])), ["a", "a"]), [None, "a"]),
    "polars objects": (lambda: pl.Series([1.5, None], dtype=pl.Object), [1.5, None]),
    "polars wide integers": (lambda: pl.Series([2**127 - 1, None], dtype=pl.Int128), [2.0**127, None]),
    "duckdb intervals": (
        lambda: from_duckdb("timestamp '2020-01-02 12:00' - timestamp '2020-01-01'", "null"),
        [1.5, None],
    ),
    "duckdb sums": (lambda: from_duckdb("-3::hugeint"), [-3]),
    "duckdb enum": (lambda: from_duckdb("'b'::enum('c', 'b')", "null"), ["b", None]),
    "a mean month": (lambda: np.array([1], "m8[M]"), [30.436875]),
}


@pytest.mark.parametrize("case", CASES)
def test_values(case):
    make, expected = CASES[case]
    assert read(make()) == expected


REFUSED = {
    "infinite date": lambda: from_duckdb("'infinity'::date"),
    "infinite date. Set": lambda: from_duckdb("'-infinity'::timestamp", "null"),
    "months": lambda: from_duckdb("interval 1 month"),
    "290 years": lambda: from_duckdb("interval 200000 day"),
    "pandas.period": lambda: pa.array(pd.period_range("2020-01", periods=2, freq="M").array),
    "'ttu'": lambda: pa.array([time(6)]),
    "'.r'": lambda: pa.RunEndEncodedArray.from_arrays([2], [1.5]),
    "not one of its levels": lambda: coded([0, -1], ["a", "a"], safe=False),
    "different orders": lambda: pa.chunked_array([coded([0], list(text), ordered=True) for text in ("ab", "ba")]),
    "finer than nanoseconds": lambda: np.array([1], "m8[ps]"),
    "complex128": lambda: np.array([np.complex128(1j), 1], object),
    "datetime64": lambda: np.array([np.datetime64("2020-01-01"), 1.5], object),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(cv.DataError, match=message):
        read(REFUSED[message]())


def test_a_later_chunk_may_declare_a_level_between_two_others():
    dose = pa.chunked_array(
        [coded([0, 1], ["lo", "hi"], ordered=True), coded([2, 1], ["lo", "mid", "hi"], ordered=True)]
    )
    assert cv.ols("y ~ dose", {"y": [1, 2, 4, 3], "dose": dose}).terms[1:] == ["dose[T.mid]", "dose[T.hi]"]


def test_buffers_are_released_with_the_result_and_no_sooner(frame):
    gc.collect()
    before = pa.total_allocated_bytes()
    table = pa.table({name: pa.array(frame[name].tolist()) for name in "xyg"})
    fit = cv.ols("y ~ x + g", table)
    with pytest.raises(cv.DataError):
        cv.ols("y ~ log(-x) + g", table)
    del table
    gc.collect()
    assert pa.total_allocated_bytes() > before
    assert fit.fitted + fit.residuals == close(frame["y"].tolist())
    del fit
    gc.collect()
    assert pa.total_allocated_bytes() == before


@pytest.mark.parametrize("role", ["term", "by", "cluster", "accumulator", "stream"])
@pytest.mark.parametrize("code", [-7, 2**30])
def test_a_code_outside_its_dictionary_is_refused(role, code):
    table = {"y": [1, 3, 2, 5, 4], "g": coded(pa.array([0, 1, code, 0, 1], pa.int32()), ["a", "b"], safe=False)}
    calls = {
        "term": lambda: cv.ols("y ~ g", table),
        "by": lambda: cv.ols("y ~ 1", table, by="g"),
        "cluster": lambda: cv.ols("y ~ 1", table, cluster="g"),
        "accumulator": lambda: cv.LeastSquares("y ~ g").update(table),
        "stream": lambda: cv.ols("y ~ g", iter([table, table])),
    }
    with pytest.raises(cv.DataError, match="not one of its levels"):
        calls[role]()
