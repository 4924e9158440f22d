"""NIST's certified regressions. The aim is the exact solution for the data as doubles."""

import numpy as np
import pytest

import covary as cv
from shared import load, read_csv

CERTIFIED = load("nist/certified.json", {})


def fit_set(name, repeats=1):
    facts, data = CERTIFIED[name], read_csv(f"nist/{name}.csv")
    terms = facts.get("predictors") or ["x", *(f"I(x^{k})" for k in range(2, facts["degree"] + 1))]
    return cv.ols(
        f"y ~ {' + '.join(terms)}", {k: np.tile(data[k], repeats) for k in data}, intercept=facts["intercept"]
    )


def correct_digits(got, want):
    return -np.log10(max(np.max(np.abs((got - np.array(want)) / want)), 1e-15))


@pytest.mark.parametrize("name", CERTIFIED)
def test_coefficients_reach_the_attainable_digits(name):
    facts = CERTIFIED[name]
    assert round(correct_digits(fit_set(name).coef, facts["estimate"]), 1) >= facts["attainable_digits"]


@pytest.mark.parametrize("name", CERTIFIED)
def test_many_copies_of_the_rows_match_or_beat_r(name):
    facts = CERTIFIED[name]
    digits = correct_digits(fit_set(name, repeats=5000).coef, facts["estimate"])
    assert round(digits, 1) >= min(facts["r_lm_digits"], facts["attainable_digits"])


@pytest.mark.parametrize("name", CERTIFIED)
def test_standard_errors_and_fit(name):
    facts, fit = CERTIFIED[name], fit_set(name)
    tolerance = {"rel": 1e-6 if name == "Filip" else 1e-11, "abs": 1e-14 if facts["sigma"] == 0 else 0}
    assert fit.std_error == pytest.approx(facts["std_error"], **tolerance)
    assert fit.sigma == pytest.approx(facts["sigma"], **tolerance)
    assert fit.r_squared == pytest.approx(facts["r_squared"], **tolerance)
