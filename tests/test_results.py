"""The shape that every result shares."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covary as cv
from oracles import close
from surface import everything_of

FITS = {
    "pearson": lambda data: cv.correlate("x", "y", data),
    "spearman": lambda data: cv.correlate("x", "y", data, method="spearman"),
    "line": lambda data: cv.line("x", "w", data, log=True),
    "ols": lambda data: cv.ols("y ~ poly(x, 2) + g + I(2 * z) + z", data, weights="w"),
    "kendall": lambda data: cv.correlate("x", "y", data, method="kendall"),
    "partial": lambda data: cv.correlate("x", "y", data, given=["z", "g"]),
    "clustered": lambda data: cv.ols("y ~ x", data, cluster="w"),
    "deming": lambda data: cv.line("z", "y", data, method="deming"),
    "passing_bablok": lambda data: cv.line("x", "y", data, method="passing_bablok"),
    "groups": lambda data: cv.compare_lines("z", "y", "g", data),
    "methods": lambda data: cv.compare_methods("x", "y", data, decision_levels=[2], allowable_bias=1),
    "curve": lambda data: cv.power_law("x", "w", data),
    "firth": lambda data: cv.logit("ill ~ x", data, firth=True),
    "logit": lambda data: cv.logit("h ~ x * g", data),
}
COLUMNS = ["term", "estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high"]
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@each_fit
def test_views_agree(fit, frame):
    result = fit(frame)
    tidy, stored = result.tidy(), json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert list(tidy.columns[:8]) == COLUMNS
    assert list(tidy.term) == result.terms == list(stored["terms"])
    for row in tidy.to_dict("records"):
        term = row.pop("term")
        assert {name: getattr(result[term], name) for name in row} == close(row, 0)
        assert stored["terms"][term]["estimate"] == (None if np.isnan(row["estimate"]) else row["estimate"])
        assert term in str(result)
    (glance,) = result.glance().to_dict("records")
    assert glance == {name: getattr(result, name, stored[name]) for name in glance}
    assert all(stored[name] == (None if value == np.inf else value) for name, value in glance.items())


@each_fit
@pytest.mark.parametrize(
    ("convert", "kind"),
    [(pl.from_pandas, pl.DataFrame), (pa.table, pa.Table), (lambda frame: frame.to_dict("list"), pd.DataFrame)],
)
def test_frames_come_back_in_the_inputs_library(fit, frame, convert, kind):
    result = fit(convert(frame))
    assert isinstance(result.tidy(), kind)
    assert isinstance(result.glance(), kind)
    assert result.to_dict() == fit(frame).to_dict()


def test_results_are_immutable(frame):
    fit = cv.ols("y ~ x", frame)
    for name in ("n", "coef", "level", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 1)
    for array in (fit.coef, fit.cov, fit.std_error, fit.fitted):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    table = fit.tidy()
    table.loc[0, "p_value"] = 7
    assert fit["Intercept"].p_value != 7
    with pytest.raises(KeyError, match="Did you mean `Intercept`"):
        fit["intercept"]


@each_fit
def test_a_pickle_keeps_the_figures_and_no_rows(fit, frame):
    result = fit(frame)
    restored = pickle.loads(pickle.dumps(result))
    assert (restored.to_dict(), str(restored)) == (result.to_dict(), str(result))
    assert len(pickle.dumps(fit(pd.concat([frame] * 100)))) < len(pickle.dumps(result)) + 100
    if hasattr(result, "predict"):
        assert np.array_equal(restored.predict(frame), result.predict(frame))
    if hasattr(result, "fitted"):
        assert np.array_equal(copy.deepcopy(result).fitted, result.fitted)
        with pytest.raises(cv.DataError, match="stored or accumulated without its rows"):
            _ = restored.fitted


@pytest.mark.parametrize("fit", [cv.ols, cv.logit])
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: X.__setitem__((400, 1), np.nextafter(X[400, 1], 9)),
        lambda X, y: X.__imul__(-1),
        lambda X, y: X.__setitem__(slice(None), X[:, ::-1].copy()),
        lambda X, y: (X.__setitem__([0, 16], X[[16, 0]]), y.__setitem__([0, 16], y[[16, 0]])),
        lambda X, y: y.__setitem__(999, 1 - y[999]),
    ],
    ids=["last bit", "signs", "columns swapped", "rows swapped", "response"],
)
def test_changed_data_is_noticed(rng, fit, change):
    X, y = rng.integers(1, 9, (1000, 4)).astype(float), rng.integers(2, size=1000).astype(float)
    result = fit(X, y)
    change(X, y)
    with pytest.raises(cv.DataError, match="changed since the fit"):
        _ = result.residuals


def test_control_characters_in_levels_are_shown_as_text():
    text = str(cv.ols("y ~ g", {"y": [1, 2, 3, 5], "g": ["a\n", "b\x1b[2J"] * 2}))
    assert "\x1b" not in text
    assert r"g[T.b\x1b[2J]" in text


def comparable(value):
    """None for a refusal."""
    if isinstance(value, cv.DataError):
        return None
    value = value.tidy() if hasattr(value, "tidy") else value
    return repr(value.to_dict() if hasattr(value, "to_dict") else np.asarray(value).tolist())


SUMMARIES = ("report", "str", "html", "glance", "to_dict")  # they leave out what the changed rows cannot give
TIED_TO_ROWS = FITS | {
    "rolling span": lambda d: cv.rolling_ols("y ~ x", d, window=20.5, on="t"),
    "rolling dates": lambda d: cv.rolling_ols("y ~ x", d, window="20d", on=d["day"]),
    "rank line": lambda d: cv.line("x", "y", d, method="theil_sen"),
    "partial ranks": lambda d: cv.correlate("x", "y", d, given="z", method="spearman"),
    "by": lambda d: cv.ols("y ~ x", d, by="w"),
}


@pytest.mark.parametrize("name", TIED_TO_ROWS)
@pytest.mark.parametrize("changed", ["x", "y", "z", "w", "t", "day"])
def test_no_figure_follows_a_later_change_to_the_data(frame, name, changed):
    frame = frame.assign(t=np.arange(len(frame)), day=np.arange(len(frame)).astype("M8[D]"))
    data, kept = ({column: frame[column].to_numpy(copy=True) for column in frame} for _ in range(2))
    result, untouched = TIED_TO_ROWS[name](data), TIED_TO_ROWS[name](kept)
    data[changed][:] = data[changed][::-1].copy()
    new = {column: values[:2] for column, values in kept.items()}
    wanted = {}
    for figure, value in everything_of(untouched, new):
        wanted.setdefault(figure, []).append(comparable(value))
    for figure, value in everything_of(result, new):
        assert figure in SUMMARIES or comparable(value) in (None, *wanted[figure]), figure
