"""A DuckDB relation gives all its rows, or an error."""

from contextlib import suppress

import duckdb
import pytest

import covary as cv
from covary.sources import plan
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


def test_a_query_that_aggregates_is_run_once(monkeypatch):
    """Each run would give other sums, and the saved rows keep the types that Parquet lacks."""
    monkeypatch.setattr(plan, "HELD_VALUES", 10)
    query = """
        select i % 500 id, sum(random()) y, sum(i) total, to_microseconds(min(i) * 7) wait
        from range(5000) r(i) group by all"""
    relation = duckdb.connect().sql(query)
    assert cv.ols("wait ~ total", relation).r_squared == pytest.approx(1, abs=1e-12)
    fit = cv.ols("y ~ id", relation, se="HC1")
    assert fit.residuals @ fit.residuals == pytest.approx(fit.deviance)


def test_a_connection_that_may_not_write_files_can_still_aggregate():
    connection = duckdb.connect(config={"enable_external_access": False})
    query = connection.sql("select i % 50 x, sum(i) y from range(5000) r(i) group by all")
    assert cv.ols("y ~ x", query)["x"].estimate == pytest.approx(100)


def test_names_that_differ_only_in_case_are_refused():
    with pytest.raises(cv.DataError, match="more than one column named `x`"):
        cv.ols("y ~ x", duckdb.connect().sql('select i as "X", i * i y, -i x from range(9) r(i)'))
