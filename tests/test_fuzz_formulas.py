"""Any formula gives a sound fit or a DataError; and arithmetic in one means what it does in Python."""

import pickle

import numpy as np
import pytest

import covary as cv
from fuzzing import answer_or_refusal, cases, mutated
from oracles import close

RNG = np.random.default_rng(3)
TABLE = {name: RNG.uniform(1, 3, 40) for name in ["y", "x", "z", "a b", "in", "é", "v0", "_0"]}
TABLE |= {"g": RNG.choice(["a", "b", "c"], 40), "k": RNG.integers(0, 2, 40)}
NAMES = ["x", "z", "`a b`", "`in`", "é", "v0", "_0"]
PIECES = [*"xg+-*:/^()~.,`'\"{}[]%|=\\#@;019e_ \n\t\0²é\ud800\u2028", "**", "%in%", "1e999", "0x1", "1j", "9" * 5000]
PIECES += ["log(", "np.", "C(", "poly(", "True", "None", "lambda ", " if ", "raw=", "reference=", "...", "'\\N{'", "``"]


def arithmetic(rng, depth):
    choice = rng.randrange(6 if depth else 2)
    if choice < 2:
        return rng.choice(NAMES + ["2", "0.5", "1e1"] * choice)
    left, right = arithmetic(rng, depth - 1), arithmetic(rng, depth - 1)
    if choice < 4:
        return f"{left} {rng.choice('+-*/^')} {right}"
    return f"{rng.choice(['', '-', 'log', 'np.sqrt', 'abs', 'exp', 'log1p'])}({left})"


def terms(rng, depth):
    if depth and rng.random() < 0.7:
        joined = f"{terms(rng, depth - 1)} {rng.choice([*'++-*:/', '%in%'])} {terms(rng, depth - 1)}"
        return rng.choice(["{}", "{}", "({})", "({})^2"]).format(joined)
    calls = ["I({})", "{{{}}}", "scale({})", "center({})", "poly({}, 2)", "poly({}, degree=3, raw=TRUE)"]
    return rng.choice([*NAMES, *"gg01.", "C(k)", "C(g, reference='b')", *calls]).format(arithmetic(rng, 2))


def test_damaged_formulas():
    fitted = 0
    for rng in cases(700):
        formula = f"y ~ {terms(rng, 2)}"
        formula = mutated(rng, formula, PIECES) if rng.random() < 0.7 else formula
        with answer_or_refusal(formula):
            fit = cv.ols(formula, TABLE)
            assert np.isfinite(fit.fitted).all()
            assert np.array_equal(pickle.loads(pickle.dumps(fit)).predict(TABLE), fit.fitted)
            assert repr(fit).encode()
            fitted += 1
    assert fitted > 100


def test_arithmetic_agrees_with_numpy():
    compared = 0
    names = {name.replace("a b", "ab").replace("in", "within"): values for name, values in TABLE.items()}
    names |= {"np": np, "log": np.log, "exp": np.exp, "log1p": np.log1p}
    for rng in cases(300):
        text = arithmetic(rng, 3)
        with answer_or_refusal(text), np.errstate(all="ignore"):
            unit = cv.ols(f"y ~ 0 + I({text})", TABLE)
            expected = eval(text.replace("^", "**").replace("`a b`", "ab").replace("`in`", "within"), names)
            if np.isfinite(unit.coef[0]) and np.abs(expected).max() < 1e6:
                assert unit.fitted / unit.coef[0] == close(expected, 1e-9, 1e-9)
                compared += 1
    assert compared > 100


@pytest.mark.parametrize("formula", ["y ~ x %in% (z - z)", "y ~ (g - g) / x"])
def test_nesting_within_nothing(formula):
    with pytest.raises(cv.DataError, match="nested"):
        cv.ols(formula, TABLE)
