"""Kept plans never serve the wrong data, and a new formula function needs only its entry in the registry."""

import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary.fitting import plans
from covary.formula.transforms import TRANSFORMS, Transform
from oracles import close


@pytest.fixture
def table(rng):
    return pd.DataFrame({"x": rng.normal(size=60), "y": rng.normal(size=60), "g": np.tile([0, 1, 2], 20)})


def test_a_kept_plan_gives_what_a_new_one_does(table):
    variants = [
        table,
        table.assign(x=table.x * 3 + 1),
        table.assign(g=table.g.astype(float)),
        table.assign(g=table.g > 0),
        table.assign(g=table.g.astype(str)),
        table.assign(g=pd.Categorical(table.g, [2, 1, 0])),
        table.assign(g=table.g[::-1].to_numpy().astype(str)),
        table.assign(y=table.y.where(table.g > 0)),
    ]
    for formula in ("y ~ x + g", "y ~ scale(x) * C(g)"):
        with_kept = [cv.ols(formula, variant).to_dict() for variant in variants]
        for variant, found in zip(variants, with_kept, strict=True):
            plans.PLANS.clear()
            assert cv.ols(formula, variant).to_dict() == found


def test_kept_plans_are_few(table):
    for k in range(2 * plans.MOST_PLANS):
        cv.ols("y ~ center(x)", table.assign(x=table.x + k))
    assert len(plans.PLANS) <= plans.MOST_PLANS


class Bend(Transform):
    """x less its mean, and the size of that."""

    has_several_columns = True

    def column_names(self, call):
        return [f"{call.text}[slope]", f"{call.text}[bend]"]

    def learns(self, call):
        return True

    def learn(self, call, x, steps):
        sums = steps.moments(x, x)
        return (sums.x_axis.value_of(sums.x_mean),)

    def lower(self, call, x, steps, constants):
        centred = steps.with_constant("subtract", call.text, x, constants[0])
        return [centred, steps.add("abs", call.text, centred)]


def test_a_new_function_has_its_columns_and_constants_on_every_route(table, monkeypatch):
    monkeypatch.setitem(TRANSFORMS, "bend", Bend())
    centred = table.x - table.x.mean()
    by_hand = table.assign(a=centred, b=centred.abs())
    expected = cv.ols("y ~ a + b", by_hand)
    for data in (table, [table[:25], table[25:]]):
        fit = cv.ols("y ~ bend(x)", data)
        assert fit.terms[1:] == ["bend(x)[slope]", "bend(x)[bend]"]
        assert fit.coef == close(expected.coef)
        assert fit.predict(table[:3]) == close(expected.fitted[:3])
    assert cv.ols("y ~ bend(x)", table, by="g")[1].coef == close(cv.ols("y ~ a + b", by_hand, by="g")[1].coef)
