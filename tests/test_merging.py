"""Batches are reduced separately and merged, so any split of the rows must give the whole's answer."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covary import _core
from oracles import close

cuts = st.lists(st.integers(0, 600), max_size=5).map(lambda inner: [0, *sorted(inner), 600])
scales = st.sampled_from([1, 1e-200, 1e200])


def design(predictors, weighted=False):
    steps = [("input", f"c{k}", -1, -1, 0.0) for k in range(predictors + 1 + weighted)]
    return _core.Design(steps, range(predictors), predictors, predictors + 1 if weighted else -1)


def split(columns, bounds):
    return [[column[first:end] for column in columns] for first, end in pairwise(bounds)]


def awkward_columns(scale):
    rng = np.random.default_rng(5)
    drifting = (1e9 + np.arange(600) + rng.normal(size=600)) * scale
    late = np.where(np.arange(600) > 400, rng.normal(size=600), 0) * scale
    y = rng.normal(size=600) + np.arange(600) / 100
    y[100:150] = np.nan
    return drifting, late, y, rng.uniform(size=600) * 10.0 ** (np.arange(600) // 200)


@given(cuts, scales)
def test_moments(bounds, scale):
    drifting, late, y, _ = awkward_columns(scale)
    for x in (drifting, late):
        assert _core.pearson(design(1), split([x, y], bounds)) == close(_core.pearson(design(1), [[x, y]]), 1e-12)


@given(cuts, scales)
def test_least_squares(bounds, scale):
    columns, recipe = list(awkward_columns(scale)), design(2, weighted=True)
    parts, whole = (_core.fit_least_squares(recipe, split(columns, bounds)), _core.fit_least_squares(recipe, [columns]))
    assert parts.estimates() == close(whole.estimates())
    assert parts.standard_errors() == close(whole.standard_errors(), 1e-12)
    assert (parts.log_weights, parts.rows.used, parts.rows.dropped) == close((whole.log_weights, 550, 50))
    residuals = parts.model.evaluate(recipe, split(columns, bounds), "residual", parts.rows)
    assert residuals == close(whole.model.evaluate(recipe, [columns], "residual", whole.rows), floor=1e-12)


@given(cuts, scales)
def test_logistic(bounds, scale):
    drifting, late, y, _ = awkward_columns(scale)
    columns = [drifting, late, np.heaviside(y - 3, 0)]
    parts, whole = (_core.fit_logistic(design(2), split(columns, bounds)), _core.fit_logistic(design(2), [columns]))
    assert [*parts.estimates(), *parts.standard_errors()] == close([*whole.estimates(), *whole.standard_errors()], 1e-9)
