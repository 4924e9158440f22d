"""Errors have classes and fields, so that no caller need read a message."""

import io
import pickle

import numpy as np
import pytest

import covary as cv
from covary import _core

X = np.arange(8.0)
Y = np.array([1, 3, 2, 5, 4, 7, 9, 8.0])
GAP = np.where(X == 5, np.nan, X)


def error_of(call):
    with pytest.raises(cv.DataError) as caught:
        call()
    return caught.value


def fields(error):
    return type(error), error.row, error.column, error.option


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: cv.ols("y ~ log(x)", {"x": X, "y": Y}), (cv.DataError, 0, "log(x)", None)),
        (lambda: cv.ols("y ~ x", {"x": GAP, "y": Y}, missing="raise"), (cv.DataError, 5, "x", "missing")),
        (lambda: cv.ols("y ~ x", {"x": X, "y": Y, "w": 2 - X}, weights="w"), (cv.DataError, 3, "w", "weights")),
        (lambda: cv.ols(X, Y, se="HAC", lags=8), (cv.DataError, None, None, "lags")),
        (lambda: cv.ols(X * np.nan, Y), (cv.NoRowsError, None, None, None)),
        (lambda: cv.correlate("x", "y", {"x": X, "y": 0 * Y}), (cv.DataError, None, "y", None)),
        (lambda: cv.logit("y ~ x", {"x": X, "y": X > 3}), (cv.SeparationError, None, "y", None)),
    ],
)
def test_the_core_fills_the_fields_and_a_pickle_keeps_them(call, expected):
    error = error_of(call)
    stored = pickle.loads(pickle.dumps(error))
    assert fields(error) == fields(stored) == expected
    assert str(stored) == str(error)


def test_separation_names_its_terms():
    error = error_of(lambda: cv.logit("y ~ x", {"x": X, "y": X > 3}))
    assert error.terms == pickle.loads(pickle.dumps(error)).terms == error.within("fold 1").terms == ("x",)


def test_changed_rows_have_a_class():
    y = Y.copy()
    fit = cv.ols(X, y)
    y[0] = 100
    assert type(error_of(lambda: fit.residuals)) is cv.ChangedDataError


def test_an_error_can_be_moved_again_and_again():
    error = cv.ChangedDataError("`x` is bad in row 2 (counting from 0).", row=2, column="x")
    moved = error.relocated(12, "line 7 of a.csv").within("batch 3")
    assert str(moved) == "In batch 3: `x` is bad in line 7 of a.csv."
    assert fields(moved) == (cv.ChangedDataError, 12, "x", None)
    assert str(moved.relocated(20)) == "In batch 3: `x` is bad in row 20 (counting from 0)."
    assert (error.row, str(error)) == (2, "`x` is bad in row 2 (counting from 0).")


def test_a_stream_counts_rows_from_its_start():
    batches = [{"x": X, "y": Y}, {"x": GAP, "y": Y}]
    error = error_of(lambda: cv.ols("y ~ x", iter(batches), missing="raise"))
    assert (error.row, error.column) == (13, "x")
    assert "row 13 " in str(error)


def test_the_core_names_the_same_class():
    assert _core.DataError is cv.DataError


ROWS = {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4], "g": list("aabbb")}


@pytest.mark.parametrize(
    ("call", "column", "option"),
    [
        (lambda: cv.ols("y ~ x", ROWS, se="z"), None, "se"),
        (lambda: cv.ols("y ~ x", ROWS, level=2), None, "level"),
        (lambda: cv.ols("y ~ x", ROWS, lags=-1), None, "lags"),
        (lambda: cv.ols("y ~ x", ROWS).bootstrap(0), None, "reps"),
        (lambda: cv.rolling_ols("y ~ x", ROWS, window=0), None, "window"),
        (lambda: cv.File("a.csv", encoding="zz"), None, "encoding"),
        (lambda: cv.ols("y ~ x", ROWS | {"x": [1, 2, "a", 4, 5]}), "x", None),
        (lambda: cv.ols("y ~ x", [ROWS, ROWS | {"x": ROWS["g"]}]), "x", None),
        (lambda: cv.ols("y ~ q", cv.File(io.BytesIO(b"x,y\n1,2\n2,5\n"))), "q", None),
        (lambda: cv.ols("y ~ x", cv.File(io.BytesIO(b"x,y\n1,2\n2,5\n3,<5\n4,9\n5,7\n"))), "y", None),
        (lambda: cv.ols("y ~ x", cv.File(io.BytesIO(b"x;y\n1;2,345\n2;5,123\n3;1,234\n"))), "y", "decimal"),
        (lambda: cv.ols("y ~ x", cv.File(io.BytesIO(b"x,y\n01/02/2024,2\n02/03/2024,5\n"))), "x", "date_order"),
        (lambda: cv.ols("y ~ x", cv.File(io.BytesIO(b"s,x,y\na,1,2\nb,2,5\nTotal,3,7\n"))), None, "totals"),
    ],
)
def test_an_error_has_the_column_and_option_that_it_names(call, column, option):
    with pytest.raises(cv.DataError) as caught:
        call()
    assert (caught.value.column, caught.value.option) == (column, option)


def test_a_matrix_a_comparison_and_a_source_say_when_they_have_no_rows():
    empty = ROWS | {"y": [np.nan] * 5}
    for call in (
        lambda: cv.correlation_matrix(empty, ["x", "y"], missing="complete"),
        lambda: cv.compare_lines("x", "y", "g", empty),
        lambda: cv.ols("y ~ x", iter([])),
    ):
        with pytest.raises(cv.NoRowsError):
            call()
