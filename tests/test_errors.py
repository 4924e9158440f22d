"""Errors have classes and fields, so that no caller need read a message."""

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
