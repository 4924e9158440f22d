"""A DuckDB relation gives all its rows, or an error."""

from contextlib import suppress

import duckdb
import pytest

import covary as cv
from covary.sources.kinds import reader_of


def test_another_query_on_the_connection_loses_no_rows():
    """DuckDB 1.5 ends the stream, and later versions refuse the other query."""
    connection = duckdb.connect()
    rows = 0
    refusal = None
    try:
        for table, _, _ in reader_of(connection.sql("from range(2500000) r(i)"), ["i"], ()).read(["i"]):
            rows += len(table["i"])
            with suppress(duckdb.Error):
                connection.sql("select 1").fetchall()
    except cv.DataError as error:
        refusal = str(error)
    assert rows == 2_500_000 if refusal is None else "connection.cursor()" in refusal


def test_rows_keep_their_order_and_types():
    query = """select i, i % 7 "end", (i % 2)::varchar::enum('0', '1') g from range(300000) r(i) order by i desc"""
    fit = cv.ols("i ~ `end` + g", duckdb.connect().sql(query))
    assert fit.terms[-1] == "g[T.1]"
    assert fit.fitted + fit.residuals == pytest.approx(range(299_999, -1, -1), abs=1e-6)
