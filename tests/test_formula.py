import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covary as cv
from oracles import close, qr_fit


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * g * h",
        "y ~ g + x + h + x:z",
        "y ~ h + x + g + x",
        "y ~ 0 + g + h + x",
        "y ~ g:h",
        "y ~ g:h - 1",
        "y ~ x:g + z",
        "y ~ g / x",
        "y ~ x %in% g",
        "y ~ x + x:z:h + g",
        "y ~ (x + z + g) ** 2 - x:z",
        "y ~ -1 + x",
        "y ~ C(w) + C(w):x",
        "log(x) ~ exp(z) + np.sqrt(w) + I(z ** 3) + np.abs(z) + I(1 / w)",
        "y ~ log10(x) + log2(w) + np.log1p(w) + I(-x * (z - 2.5)) + {2 ** z}",
        "y ~ center(x) * scale(z) + scale(log(w))",
        "y ~ poly(x, 4) + poly(z, 2):h",
        "y ~ poly(x, 3, raw=True)",
    ],
)
def test_columns_and_names_are_formulaics(frame, formula):
    y, X = formulaic.model_matrix(formula, frame)
    fit, (coef, _) = cv.ols(formula, frame), qr_fit(X.to_numpy(float), y.to_numpy().ravel())
    assert fit.terms == list(X.columns)
    assert fit.coef == close(coef, 1e-9)
    assert fit.predict(frame[5:8]) == close(fit.fitted[5:8])


@given(st.lists(st.sampled_from([".", "x", " g", "\th\n", "y", "in", "a.b_2", "X.", "none"]), min_size=1, max_size=5))
def test_a_plain_sum_means_the_same_in_brackets(words):
    rng = np.random.default_rng(1)
    data = {name: rng.normal(size=30) for name in ["x", "y", "in", "a.b_2", "X."]}
    data |= {name: rng.choice(["a", "b", "c"], 30) for name in "gh"}

    def outcome(formula):
        try:
            return (fit := cv.ols(formula, data)).terms, fit.coef.tolist()
        except cv.DataError as error:
            return str(error).rpartition("`: ")[2]

    assert outcome(f"y~{'+'.join(words)}") == outcome(f"y ~ ({'+'.join(words)})")


def test_one_formula_on_tables_that_differ_only_in_their_labels(rng):
    y, codes = rng.normal(size=12), np.arange(12) % 3
    for labels, baseline, others in [
        (np.array([0, 1, 2]), 0, {"1": 1, "2": 2}),
        (np.array([0.0, 1.0, 2.0]), 0, {"1.0": 1, "2.0": 2}),
        (np.array([0.0, 1.0, np.nan]), 0, {"1.0": 1}),
        (np.array(["a", "b", "c"]), 0, {"b": 1, "c": 2}),
        (np.array(["c", "a", "b"]), 1, {"b": 2, "c": 0}),
        (pd.Categorical(["a", "b", "c"], ["c", "b", "a"]), 2, {"b": 1, "a": 0}),
        (pd.Categorical([0, 1, None]), 0, {"1": 1}),
        (pd.Categorical([False, True, None]), 0, {"True": 1}),
    ]:
        fit = cv.ols("y ~ C(g)", {"y": y, "g": labels[codes]})
        assert fit.terms[1:] == [f"C(g)[T.{name}]" for name in others]
        assert fit.coef[1:] == close(
            [y[codes == code].mean() - y[codes == baseline].mean() for code in others.values()]
        )


def test_one_formula_on_tables_that_differ_only_in_their_complete_rows(frame):
    assert cv.ols("y ~ g", frame).terms == ["Intercept", "g[T.b]", "g[T.c]"]
    assert cv.ols("y ~ g", frame.assign(y=frame.y.where(frame.g != "a"))).terms == ["Intercept", "g[T.c]"]


@pytest.mark.parametrize(("formula", "weights"), [("g ~ x", None), ("y ~ log(g)", None), ("y ~ x", "g")])
def test_text_where_numbers_belong_shows_its_levels(frame, formula, weights):
    with pytest.raises(cv.DataError, match=r"`g` is categorical \(`a`, `b`, `c`\)"):
        cv.ols(formula, frame, weights=weights)


def test_caret_is_a_power_inside_a_call(frame):
    fit = cv.ols("y ~ I(-x^2 + 1) + I((x+z)^3)", frame)
    assert fit.terms[1:] == ["I(-x ^ 2 + 1)", "I((x + z) ^ 3)"]
    assert fit.coef == close(cv.ols(np.column_stack([1 - frame.x**2, (frame.x + frame.z) ** 3]), frame.y).coef)


@pytest.mark.parametrize("name", ["body mass (g)", "Sepal.Length", "yield", "µ", "a^b", "log", "_0", "v0", "1", "."])
def test_odd_names(frame, name):
    data, want = frame.rename(columns={"x": name}), cv.ols("y ~ x + log(x)", frame).coef
    fit = cv.ols(f"y ~ `{name}` + log(`{name}`)", data)
    assert fit.terms[1] == name
    assert fit.coef == close(want)
    if name.replace(".", "a", 1).isidentifier() and name != ".":
        assert cv.ols(f"y ~ {name} + log({name})", data).coef == close(want)


def test_dot_is_every_other_column(frame):
    assert cv.ols("log(x) ~ . - g - h", frame, weights="w").terms == ["Intercept", "y", "z", "ill"]


def test_baselines(frame):
    fit = cv.ols("y ~ C(g, reference='b')", frame)
    assert fit.terms[1:] == ["C(g, reference='b')[T.a]", "C(g, reference='b')[T.c]"]
    assert fit.coef[0] == close(frame.y[frame.g == "b"].mean())
    declared = cv.ols("y ~ g", frame.assign(g=pd.Categorical(frame.g, ["unused", "c", "b", "a"])))
    assert declared.terms[1:] == ["g[T.b]", "g[T.a]"]
    assert "Baseline: g = c" in str(declared)
    assert cv.ols("y ~ g", frame.assign(w=frame.g != "a"), weights="w").terms == ["Intercept", "g[T.c]"]
    assert cv.ols("y ~ g", {"y": [1, 2, 3, 4], "g": ["a", "Z", "é", "a"]}).terms[1:] == ["g[T.a]", "g[T.é]"]
    assert "only one level" in str(cv.ols("y ~ x + g", frame[frame.g == "a"]))


def test_a_rare_level_among_many_rows(rng):
    g = np.full(300_000, "usual")
    g[123_457] = "rare"
    y = rng.normal(size=len(g))
    assert cv.ols("y ~ g", {"y": y, "g": g}).coef[0] == close(y[123_457])


def test_new_levels(frame):
    fit = cv.ols("y ~ g + C(w)", frame)
    new = {"g": pd.Categorical(["c", None], ["never", "c"]), "w": [2.0, 1.0]}
    assert fit.predict(new) == close([fit.coef[[0, 2, 3]].sum(), np.nan])
    with pytest.raises(cv.DataError, match="`g` has a level that the fit never saw: `d`"):
        fit.predict({"g": ["d"], "w": [1]})


def test_logarithms_are_accurate_over_the_whole_range(rng):
    x = np.concatenate([10 ** rng.uniform(-320, 308, 3000), 1 + rng.normal(size=1000) * 1e-3])
    for name in ("log", "log2", "log10"):
        unit = cv.ols(f"y ~ 0 + {name}(x)", {"x": [1, 1.5], "y": [0, 1]})
        assert unit.predict(x) / unit.coef[0] == close(getattr(np, name)(x), 2e-15, 1e-15)


@pytest.mark.parametrize(
    "code",
    [
        "open('{path}', 'w')",
        "I(open('{path}', 'w'))",
        "{{open('{path}', 'w')}}",
        "np.save('{path}', x)",
        "x.to_csv('{path}')",
        "C(g, reference=open('{path}', 'w'))",
        "I([open('{path}', 'w') for _ in x])",
        "I(f\"{{open('{path}', 'w')}}\")",
        "__import__('pathlib').Path('{path}').touch()",
    ],
)
@pytest.mark.parametrize("template", ["y ~ {}", "{} ~ x"])
def test_a_formula_never_runs_code(frame, tmp_path, code, template):
    with pytest.raises(cv.DataError):
        cv.ols(template.format(code.format(path=tmp_path / "made")), frame)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "Did you mean `x`"),
        ("y ~ . - zz", "no column `zz`"),
        ("y + x", "one response"),
        ("y ~ x +", "Cannot read the formula"),
        ("y ~ (x", "Cannot read the formula"),
        ("y ~ x | g", "no meaning there"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ y + x", "both the response and a predictor"),
        ("y ~ 0", "no terms"),
        ("y ~ sin(x)", "`sin` is not a known function"),
        ("y ~ log(x, 2)", "takes one value"),
        ("y ~ log(g)", "`g` is categorical"),
        ("y ~ log(z)", "a logarithm needs a positive value"),
        ("y ~ sqrt(z)", "not negative"),
        ("y ~ I(1 / ill)", "infinite or undefined"),
        ("y ~ I(1 / log(ill))", "logarithm"),
        ("y ~ poly(w, 4)", "more than 4 distinct values"),
        ("y ~ C(g, reference='d')", "not a level"),
        ("y ~ " + "*".join(f"log(x + {k})" for k in range(40)), "more than 20,000 terms"),
        ("y ~ " + "(" * 50_000 + "x" + ")" * 50_000, "nested brackets"),
        ("y ~ I(" + "(" * 3000 + "x" + ")" * 3001, "Cannot use"),
        ("y ~ I(" + "-" * 3000 + "x)", "Cannot use"),
        ("y ~ C(x):C(z)", "limit is 5,000"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(frame, formula, message):
    with pytest.raises(cv.DataError, match=message):
        cv.ols(formula, frame)


PIECES = [*"xzg+-*:/^()~.,`'01 2{}[]%|=\\", "**", "log(", "I(", "C(", "poly(", "scale(", "%in%", "1e999"]
SMALL = {"y": [1, 3, 2, 5, 4, 7], "x": [1, 2, 3, 4, 5, 6], "z": [2, 1, 0, 1, 5, 3], "g": list("ababab")}


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_gives_a_fit_or_a_data_error(pieces):
    try:
        fit = cv.ols("y ~ " + "".join(pieces), SMALL)
    except cv.DataError:
        return
    assert fit.fitted + fit.residuals == close(SMALL["y"])
