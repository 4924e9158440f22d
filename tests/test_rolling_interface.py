"""The ways to give a rolling fit its data and window, its result, and its refusals."""

import json
import pickle
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covary as cv


@pytest.fixture
def timed(frame, rng):
    hours = rng.integers(0, 12, len(frame)).cumsum()
    return frame.assign(t=pd.Timestamp("2024-03-20") + pd.to_timedelta(hours, "h"))


@pytest.mark.parametrize("options", [{}, {"min_rows": 5}])
def test_correlation_agrees_with_pandas(frame, options):
    frame.loc[[20, 50], "x"] = np.nan
    want = frame.x.rolling(10, min_periods=options.get("min_rows")).corr(frame.y)
    assert_allclose(cv.rolling_correlation("x", "y", frame, window=10, **options), want, 1e-10)
    assert_allclose(cv.rolling_correlation(frame.x, frame.y, window="expanding"), frame.x.expanding().corr(frame.y))


@pytest.mark.parametrize(
    "window",
    ["2d", "48h", "1 day 24 hours", "1.5D720min", timedelta(days=2), pd.Timedelta(days=2), np.timedelta64(2, "D")],
)
def test_each_way_to_give_a_span(timed, window):
    indexed = timed.set_index("t")
    want = indexed.x.rolling("2D").corr(indexed.y)
    table = pa.concat_tables([pa.table(timed[:31]), pa.table(timed[31:])])
    for got in (
        cv.rolling_correlation("x", "y", timed, window=window, on="t"),
        cv.rolling_correlation("x", "y", pl.from_pandas(timed), window=window, on="t"),
        cv.rolling_correlation("x", "y", table, window=window, on="t"),
        cv.rolling_correlation("x", "y", indexed, window=window),
        cv.rolling_correlation("x", "y", indexed, window=window, on="t"),
        cv.rolling_correlation(indexed.x, indexed.y, window=window),
        cv.rolling_correlation(timed.x, timed.y, window=window, on=indexed.index),
        cv.rolling_correlation(timed.x, timed.y, window=window, on=timed.t.to_numpy().astype("M8[h]")),
        cv.rolling_correlation(timed.x, timed.y, window=window, on=timed.t - timed.t[40]),
        cv.rolling_correlation(timed.x, timed.y, window=window, on=timed.t.dt.tz_localize("UTC").dt.tz_convert("CET")),
    ):
        assert_allclose(got, want, 1e-8)


@pytest.mark.parametrize(
    ("on", "window", "rows"),
    [
        (np.arange(50) * 0.1, 0.3, 3),
        (np.arange(50) / 10 - 3.9, 0.3, 3),
        (np.linspace(-4, 0.9, 50), 1, 10),
        ((np.arange(50) / 10).astype("f4"), 0.3, 3),
        ((np.arange(50) / 10 + 1e5).astype("f4"), 0.3, 3),
        ((np.arange(50) + 1e7).astype("f4"), 3, 3),
        (np.arange(50) + 1.7e15, 2.5, 3),
        (np.arange(50) + 8e15, 3, 3),
        (np.r_[-1e300, np.arange(49) / 10], 0.3, np.r_[1, np.minimum(np.arange(1, 50), 3)]),
        (pa.array([Decimal(k) / 100 for k in range(50)], pa.decimal64(9, 2)), 0.07, 7),
        (np.arange(50) - 25, 2.5, 3),
        (np.arange(50, dtype="i2"), 4, 4),
        (np.arange(50) + 2**62, 3, 3),
        ((np.arange(50) + 1_700_000_000 * 10**9).astype("M8[ns]"), "3ns", 3),
        (np.arange(50).astype("M8[D]"), "49h", 3),
        (pa.array(np.arange(50).astype("M8[D]")), "3d", 3),
        (np.arange(50).astype("M8[ns]"), "100000w", 50),
        (np.zeros(50), 1e-300, 50),
    ],
)
def test_a_span_leaves_out_its_far_end(rng, on, window, rows):
    fit = cv.rolling_ols(*rng.normal(size=(2, 50)), window=window, on=on)
    assert_array_equal(fit.n, np.minimum(np.arange(1, 51), rows))


def test_a_formula_gives_each_window_the_figures_of_ols(timed):
    formula, options = "y ~ log(x) * z + g", {"weights": "w", "level": 0.9}
    fit = cv.rolling_ols(formula, timed, window="10d", on="t", **options)
    fresh = cv.ols(formula, timed[timed.t > timed.t.iloc[-1] - pd.Timedelta(days=10)], **options)
    assert_array_equal(fit.times, timed.t)
    assert list(fit) == fit.terms == fresh.terms
    tidy, glance = fit.tidy(), fit.glance()
    pd.testing.assert_frame_equal(
        tidy[tidy.row == 89].drop(columns="row").reset_index(drop=True), fresh.tidy(), rtol=1e-9
    )
    for name in ("n", "df_residual", "r_squared", "adj_r_squared", "sigma"):
        assert glance[name][89] == getattr(fit, name)[-1] == pytest.approx(getattr(fresh, name), rel=1e-10)
    for name in ("statistic", "p_value", "conf_low", "conf_high"):
        assert_allclose(getattr(fit, name)[-1], fresh.tidy()[name], 1e-9)
    assert fit["z"].conf_low[-1] == pytest.approx(fresh["z"].conf_low)


def test_the_times_are_not_a_predictor_unless_named(timed):
    data = timed[["t", "x", "y"]]
    assert cv.rolling_ols("y ~ .", data, window="5d", on="t").terms == ["Intercept", "x"]
    assert cv.rolling_ols(data[["t", "x"]], data.y, window="5d", on="t").terms == ["Intercept", "x"]
    assert cv.rolling_ols("y ~ t", data, window="5d", on="t").terms == ["Intercept", "t"]


@pytest.mark.parametrize("kind", ["parquet", "csv", "lazy", "iterator"])
@pytest.mark.parametrize(("window", "on"), [(20, None), ("6d", "t"), (30.5, "k"), (30.5, np.arange(90))])
def test_a_source_gives_the_result_of_its_rows(timed, tmp_path, kind, window, on):
    data, options = timed.assign(k=np.arange(90) * 1.5), {"window": window, "on": on}

    def source():
        if kind in ("parquet", "csv"):
            getattr(data, f"to_{kind}")(path := tmp_path / f"rows.{kind}", index=False)
            return path
        return pl.from_pandas(data).lazy() if kind == "lazy" else (data[k : k + 25] for k in range(0, 90, 25))

    assert_allclose(*(cv.rolling_correlation("x", "y", rows, **options) for rows in (source(), data)), 1e-12)
    got, want = (cv.rolling_ols("y ~ x + h", rows, weights="w", **options) for rows in (source(), data))
    assert_allclose(got.coef, want.coef, 1e-10)
    assert_array_equal(got.times, want.times)


def test_the_result_is_immutable_and_can_be_stored(frame):
    fit = cv.rolling_ols("y ~ x + h", pl.from_pandas(frame), window=6)
    assert isinstance(fit.tidy(), pl.DataFrame)
    for values in (fit.coef, fit.sigma, fit.n, fit.p_value, fit["x"].conf_high):
        assert not values.flags.writeable
    plain = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert plain["terms"]["x"]["estimate"] == [None] * 5 + fit.coef[5:, 1].tolist()
    restored = pickle.loads(pickle.dumps(fit))
    assert (restored.to_dict(), str(restored)) == (fit.to_dict(), str(fit))
    with pytest.raises(KeyError, match="Did you mean `Intercept`"):
        fit["intercept"]


def test_print_says_why_figures_are_undefined():
    text = str(cv.rolling_ols([1, 1, 2, 3, np.nan, 4], [1, 2, 3, 3, 4, 5], window=2))
    for words in ("3 of 6 were fitted", "x0 is aliased in 1 window", "undefined in 2 windows", "y is constant"):
        assert words in text


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_fewer_rows_than_the_window(rows):
    x = np.arange(float(rows))
    assert_array_equal(cv.rolling_correlation(x, x, window=10**30), np.full(rows, np.nan))
    fit = cv.rolling_ols(x, x, window=5)
    assert_array_equal(fit.conf_low, np.full((rows, 2), np.nan))
    assert len(fit.tidy()) == 2 * rows
    assert f"0 of {rows} were fitted" in str(fit)


def test_a_column_with_itself(frame):
    assert_allclose(cv.rolling_correlation("x", "x", frame, window=4)[3:], 1, 1e-15)


DAYS = np.arange(6).astype("M8[D]")


@pytest.mark.parametrize("function", [cv.rolling_correlation, cv.rolling_ols])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 1}, "needs at least 2 rows"),
        ({"window": 2.5}, "whole number"),
        ({"window": True}, "whole number"),
        ({"window": 3, "min_rows": 4}, "holds only 3 rows"),
        ({"window": 3, "min_rows": 0}, "`min_rows` is 0"),
        ({"window": "3d"}, "`on=`"),
        ({"window": "1mo", "on": DAYS}, "Months and years"),
        ({"window": np.timedelta64(1, "M"), "on": DAYS}, "fixed length"),
        ({"window": pd.offsets.BDay(3), "on": DAYS}, "a timedelta"),
        ({"window": timedelta(0), "on": DAYS}, "positive"),
        ({"window": -1, "on": range(6)}, "positive"),
        ({"window": 3, "on": DAYS}, "needs a unit"),
        ({"window": "3d", "on": range(6)}, "plain numbers"),
        ({"window": "3d", "on": list("abcdef")}, "categorical"),
        ({"window": "3d", "on": DAYS[:5]}, "`on` has 5 rows"),
        ({"window": "3d", "on": DAYS[::-1]}, "goes back in row 1"),
        ({"window": "3d", "on": np.append(DAYS[:5], np.datetime64("NaT"))}, "missing in row 5"),
        ({"window": 3, "on": [1, 2, 3, 4, 5, np.inf]}, "infinite in row 5"),
        ({"window": "3d", "on": "t"}, "data"),
        ({"window": "3d", "on": pd.Series(DAYS, range(6, 0, -1))}, "different pandas index"),
        ({"window": "expanding", "on": DAYS}, "takes no `on`"),
        ({"window": 3, "missing": "raise"}, "missing in row 2"),
    ],
)
def test_refusals(function, options, words):
    with pytest.raises(cv.DataError, match=words):
        function(pd.Series([1, 2, np.nan, 4, 6, 5]), np.arange(6.0), **options)


@pytest.mark.parametrize("function", [cv.rolling_correlation, cv.rolling_ols])
@pytest.mark.parametrize("window", [5, 2000, 10**6])
@pytest.mark.parametrize("row", [0, 4321, 99_999])
def test_the_first_infinity_is_named(rng, function, window, row):
    x, y = rng.normal(size=(2, 100_000))
    y[[row, -1]] = np.inf
    with pytest.raises(cv.DataError, match=f"`y` is infinite in row {row} "):
        function(x, y, window=window)


def test_refusals_of_a_model(rng):
    with pytest.raises(cv.DataError, match="negative"):
        cv.rolling_ols([1, 2, 3], [1, 2, 4], window=2, weights=[1, -1, 1])
    with pytest.raises(cv.DataError, match="limit for a rolling fit is 256"):
        cv.rolling_ols(rng.normal(size=(5, 257)), np.ones(5), window=300)
