"""Correct digits on hard inputs, against NIST's certified values or exact rational arithmetic. Peers use defaults."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import linalg, stats

import covary as cv
from jobs import AbsentPeerError, optional, with_ones

pytestmark = [pytest.mark.accuracy, pytest.mark.quick]

NIST = Path(__file__).resolve().parents[2] / "shared" / "nist"
CERTIFIED = json.loads((NIST / "certified.json").read_text()) if NIST.exists() else {}
EPOCH = 1.7e9
WINDOW = 20


def correct_digits(got, want):
    """Of the worst value, from 0 to 15. No answer has none."""
    error = np.max(np.abs((np.array(got, float) - want) / want))
    return max(0.0, -math.log10(max(error, 1e-15))) if np.isfinite(error) else 0.0


def score(findings, title, problem, libraries, data, want):
    digits = {}
    for name, solve in libraries.items():
        try:
            with np.errstate(all="ignore"):
                digits[name] = correct_digits(solve(*data), np.array(want))
        except AbsentPeerError:
            continue
    findings.accuracy.setdefault(title, {})[problem] = {name: f"{value:.1f}" for name, value in digits.items()}
    return digits["covary"]


def exact_sums(x, y):
    x, y = ([Fraction(value) for value in values.tolist()] for values in (x, y))
    means = sum(x) / len(x), sum(y) / len(y)
    x, y = ([value - mean for value in values] for values, mean in zip((x, y), means, strict=True))
    return means, *(sum(a * b for a, b in zip(u, v, strict=True)) for u, v in [(x, x), (x, y), (y, y)])


def exact_correlation(x, y):
    _, xx, xy, yy = exact_sums(x, y)
    return math.sqrt(xy * xy / (xx * yy)) * (1 if xy > 0 else -1)


def exact_line(x, y):
    (mean_x, mean_y), xx, xy, _ = exact_sums(x, y)
    return float(mean_y - xy / xx * mean_x), float(xy / xx)


def in_scikit_learn(X, y, intercept):
    model = optional("sklearn.linear_model").LinearRegression(fit_intercept=intercept).fit(X, y)
    return [*[model.intercept_] * intercept, *model.coef_]


def in_polars_ds(X, y, intercept):
    frame = pl.from_numpy(X)
    fit = optional("polars_ds").lin_reg(*frame.columns, target="y", add_bias=intercept)
    coef = frame.with_columns(y=y).select(fit).item()
    return np.nan if coef is None else np.roll(coef.to_numpy(), int(intercept))


def on_design(solve):
    return lambda X, y, intercept: solve(with_ones(X.astype(float)) if intercept else X, y)


def in_polars(expression):
    return lambda x, y: pl.DataFrame({"x": x, "y": y}).select(expression).to_series().to_numpy()


LEAST_SQUARES = {
    "covary": lambda X, y, intercept: cv.ols(X, y, intercept=intercept).coef,
    "NumPy `lstsq`": on_design(lambda X, y: np.linalg.lstsq(X, y, rcond=None)[0]),
    "SciPy `lstsq`": on_design(lambda X, y: linalg.lstsq(X, y)[0]),
    "statsmodels": on_design(lambda X, y: optional("statsmodels.api").OLS(y, X).fit().params),
    "scikit-learn": in_scikit_learn,
    "polars-ds": in_polars_ds,
}
PEARSON = {
    "covary": lambda x, y: cv.correlate(x, y).estimate,
    "NumPy": lambda x, y: np.corrcoef(x, y)[0, 1],
    "SciPy": lambda x, y: stats.pearsonr(x, y).statistic,
    "pandas": lambda x, y: pd.Series(x).corr(pd.Series(y)),
    "polars": in_polars(pl.corr("x", "y")),
}
ROLLING = {
    "covary": lambda x, y: cv.rolling_correlation(x, y, window=WINDOW),
    "pandas": lambda x, y: pd.Series(x).rolling(WINDOW).corr(pd.Series(y)),
    "polars": in_polars(pl.rolling_corr("x", "y", window_size=WINDOW)),
    "numbagg": lambda x, y: optional("numbagg").move_corr(x, y, window=WINDOW),
}


def hard_pairs(rows):
    x, noise = np.random.default_rng(11).normal(size=(2, rows))
    y = 3 + x + 0.3 * noise
    seconds = np.arange(rows) + 0.1 * x
    return {
        "ordinary values": (x, y),
        "timestamps in seconds": (EPOCH + seconds, seconds + noise),
        "timestamps in nanoseconds": (1e9 * (EPOCH + seconds), seconds + noise),
        "a mean of 1e12 standard deviations": (1e12 + x, y),
        "values near 1e-170": (1e-170 * x, y),
        "float32, with a mean of 1,000": ((1000 + x).astype(np.float32), y.astype(np.float32)),
        "after one value of 1e9": (np.append(1e9, x[1:]), y),
    }


@pytest.mark.parametrize("name", CERTIFIED)
def test_nist(findings, name):
    facts = CERTIFIED[name]
    frame = pl.read_csv(NIST / f"{name}.csv", infer_schema=False).cast(pl.Float64)
    if "degree" in facts:
        X = frame["x"].to_numpy()[:, None] ** np.arange(1, facts["degree"] + 1)
    else:
        X = frame.select(facts["predictors"]).to_numpy()
    data = X, frame["y"].to_numpy(), facts["intercept"]
    digits = score(findings, "NIST's regressions", name, LEAST_SQUARES, data, facts["estimate"])
    for title, key in [("R `lm`", "r_lm_digits"), ("attainable", "attainable_digits")]:
        findings.accuracy["NIST's regressions"][name][title] = f"{facts[key]:.1f}"
    assert round(digits, 1) >= facts["attainable_digits"]


@pytest.mark.parametrize("name", hard_pairs(3))
def test_pairs(findings, name):
    x, y = hard_pairs(2000)[name]
    line = score(findings, "a straight line", name, LEAST_SQUARES, (x[:, None], y, True), exact_line(x, y))
    pearson = score(findings, "Pearson's r", name, PEARSON, (x, y), exact_correlation(x, y))
    last = {library: lambda x, y, roll=roll: np.asarray(roll(x, y))[-100:] for library, roll in ROLLING.items()}
    windows = [exact_correlation(x[end - WINDOW : end], y[end - WINDOW : end]) for end in range(1901, 2001)]
    assert min(line, pearson, score(findings, "rolling correlation", name, last, (x, y), windows)) > 12
