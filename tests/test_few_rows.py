"""Everything that a result offers, on too few rows or with nothing to estimate: a DataError, or sane figures."""

import dataclasses
import json
import math
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import covary as cv
from covary.inference.lines import NAMES
from surface import everything_of, is_result

pyplot.switch_backend("agg")

COLUMNS = {"x": [1.0, 2, 4], "z": [3.0, 1, 2], "y": [2.0, 7, 5], "ill": [0, 1, 0], "w": [0.5, 1.5, 2.5]}
SHAPES = {
    "varied": {},
    "constant x": {"x": [2.0] * 3, "z": [2.0] * 3},  # rank 1
    "zero x": {"x": [0.0] * 3, "z": [0.0] * 3},  # rank 0, without an intercept
    "constant y": {"y": [3.0] * 3, "ill": [1] * 3},
}
NEW = {"x": [2.0], "z": [2.0], "g": ["a"], "w": [1.0], "k": [0]}


def table(rows, shape):
    """The usable rows, then one with gaps. Without any, there is no row at all."""
    data = pd.DataFrame(COLUMNS | SHAPES[shape] | {"g": list("aba"), "id": [0, 1, 2], "t": [0, 1, 2], "k": 0, "k0": 0})
    gaps = data[:1].assign(x=np.nan, y=np.nan, ill=np.nan, t=3)
    return pd.concat([data[:rows], gaps], ignore_index=True) if rows else data[:0]


def doubled(data):
    return pd.concat([data, data.assign(k=1, y=data.y * 2)], ignore_index=True)


def with_by(entries):
    """Each entry point alone, in two groups, and in enough of them for the one-pass route."""

    def in_groups(fit, count):
        return lambda d: fit(pd.concat([d.assign(k=k) for k in range(count)], ignore_index=True), by="k")

    return entries | {f"{name}, by {n}": in_groups(fit, n) for name, fit in entries.items() for n in (2, 21)}


def entry(function, *arguments, **options):
    return lambda data, **by: function(*arguments, data, **options, **by)


FORMULAS = ["y ~ x", "y ~ 1", "y ~ 0 + x", "y ~ x + z", "y ~ g"]
OLS_OPTIONS = [{"weights": "w"}, *({"se": f"HC{k}"} for k in range(4)), {"cluster": "id"}, {"lags": 1}]
LOGIT_OPTIONS = [{"firth": True}, {"interval": "profile"}, {"se": "HC1"}, {"cluster": "id"}, {"weights": "w"}]
LINE_OPTIONS = [
    *({"method": method} for method in NAMES),
    *({"method": method, "intercept": False} for method in ("ols", "sma", "ma")),
    *({"robust": True}, {"log": True}, {"method": "ranged_ma", "ranging": "relative"}),
]
CORRELATION_OPTIONS = [
    *({"method": method} for method in ("pearson", "spearman", "kendall")),
    *({"method": method, "given": "k0"} for method in ("pearson", "spearman")),
    {"given": "z"},
    {"method": "spearman", "alternative": "less"},
]


def labelled(function, *arguments, each):
    return {
        " ".join(map(str, [function.__name__, *arguments, *(f"{k}={v}" for k, v in options.items())])): entry(
            function, *arguments, **options
        )
        for options in each
    }


ENTRIES = with_by(
    {name: fit for formula in FORMULAS for name, fit in labelled(cv.ols, formula, each=[{}]).items()}
    | labelled(cv.ols, "y ~ x", each=OLS_OPTIONS)
    | labelled(cv.ols, "y ~ 0 + x", each=[{"se": "HC1"}, {"cluster": "id"}])
    | labelled(cv.logit, "ill ~ x", each=[{}, *LOGIT_OPTIONS])
    | labelled(cv.logit, "ill ~ 0 + x", each=[{}, {"firth": True}])
    | labelled(cv.logit, "ill ~ 1", each=[{}])
    | labelled(cv.line, "x", "y", each=LINE_OPTIONS)
    | labelled(cv.correlate, "x", "y", each=CORRELATION_OPTIONS)
)
ENTRIES |= labelled(cv.compare_methods, "x", "y", each=[{"method": name, "decision_levels": 2} for name in NAMES])
ENTRIES |= labelled(cv.compare_methods, "x", "y", each=[{"differences": "percent"}])
ENTRIES |= labelled(cv.power_law, "x", "y", each=[{}]) | labelled(cv.exponential, "x", "y", each=[{}])
WINDOWS = [{"window": 2}, {"window": "expanding"}, {"window": 2.5, "on": "t"}]
ENTRIES |= labelled(cv.rolling_ols, "y ~ x", each=WINDOWS) | labelled(cv.rolling_ols, "y ~ 0 + x", each=WINDOWS[1:2])
ENTRIES |= labelled(cv.rolling_correlation, "x", "y", each=WINDOWS)
ENTRIES |= {
    f"correlation_matrix {method} {missing}": lambda d, method=method, missing=missing: cv.correlation_matrix(
        d, ["x", "y", "z"], method=method, missing=missing, adjust="holm"
    )
    for method in ("pearson", "spearman", "kendall")
    for missing in ("pairwise", "complete")
}
ENTRIES |= {
    "compare_lines sma": lambda d: cv.compare_lines("x", "y", "k", doubled(d)),
    "compare_lines ma": lambda d: cv.compare_lines("x", "y", "k", doubled(d), method="ma"),
    "ols of arrays": lambda d: cv.ols(d.x.to_numpy(), d.y.to_numpy()),
    "anova": lambda d: cv.anova(cv.ols("y ~ 1", d), cv.ols("y ~ x", d)),
    "LeastSquares": lambda d: cv.LeastSquares.from_bytes(cv.LeastSquares("y ~ x").update(d).to_bytes()).result(),
    "LeastSquares merged": lambda d: (
        cv.LeastSquares("y ~ 0 + x").merge(cv.LeastSquares("y ~ 0 + x").update(d)).result()
    ),
    "Moments correlation": lambda d: cv.Moments().merge(cv.Moments().update("x", "y", d)).correlation(),
    "Moments line": lambda d: cv.Moments.from_bytes(cv.Moments().update("x", "y", d).to_bytes()).line("deming"),
}


def assert_sane_figures(figures):
    """Of estimates or tests, by the names of their figures."""
    own = {
        name: np.asarray(figures[name], float)
        for name in ("estimate", "std_error", "df", "df_residual", "p_value", "conf_low", "conf_high", "r_squared")
        if name in figures
    }
    for name in own.keys() & {"p_value", "r_squared"}:
        assert not np.any((own[name] < 0) | (own[name] > 1)), name
    for name in own.keys() & {"std_error", "df_residual"}:
        assert not np.any(own[name] < 0), name
    if "conf_low" in own:
        assert not np.any(own["conf_low"] > own["conf_high"])
    lacks_basis = np.isnan(own.get("estimate", 0)) | (own.get("df", 1) <= 0)
    for name in own.keys() & {"p_value", "conf_low", "conf_high"}:
        assert not np.any(lacks_basis & ~np.isnan(own[name])), f"{name} without an estimate or degrees of freedom"


def assert_sane(name, value):
    if isinstance(value, pd.DataFrame):
        assert_sane_figures(value)
    elif isinstance(value, cv.Estimate | cv.Test):
        assert_sane_figures(dataclasses.asdict(value))
    elif name.endswith("p_value"):
        assert_sane_figures({"p_value": value})
    elif name == "to_dict":
        json.dumps(value, allow_nan=False)
    elif name in ("report", "str"):
        assert "nan" not in value.replace(",", " ").replace(")", " ").replace(".", " ").split()


def examine(result, depth=0):
    """Returns how many of its attributes and methods gave a value."""
    if not is_result(result):
        assert_sane("", result)
        assert not isinstance(result, np.ndarray) or not np.any(abs(result) > 1)  # a rolling correlation
        return 1
    count = 0
    for name, value in everything_of(result, NEW):
        if is_result(value):
            count += examine(value, depth + 1) if depth == 0 else 0
        elif not isinstance(value, cv.DataError):
            assert_sane(name, value)
            count += 1
    if isinstance(result, cv.LinearFit) and result.df_residual == 0:
        assert_gives_no_inference(result)
    return count


def assert_gives_no_inference(fit):
    assert math.isnan(fit.f_p_value)
    for name, value in everything_of(fit, NEW):
        assert not isinstance(value, cv.Bootstrap | cv.PermutationTest)
        if isinstance(value, pd.DataFrame):
            assert value.filter(["std_error", "p_value", "conf_low", "conf_high"]).isna().all(axis=None), name


def fits_of(name):
    for shape in SHAPES:
        for rows in range(4):
            if shape == "varied" or rows > 1 or (rows, shape) == (1, "zero x"):
                with suppress(cv.DataError):
                    yield f"{rows} rows, {shape}", ENTRIES[name](table(rows, shape))


@pytest.mark.parametrize("name", ENTRIES)
def test_every_figure_is_sane_or_refused(name):
    for case, result in fits_of(name):
        print(case)  # shown on a failure
        assert examine(result) > 0
        if is_result(result):
            assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ENTRIES if not name.endswith("by 21")])
def test_every_plot_and_page_is_made_or_refused(name, tmp_path):
    draw_each(name, tmp_path / "page.html")


@pytest.mark.parametrize("name", ["ols y ~ x", "line x y method=theil_sen", "correlate x y method=spearman, by 2"])
def test_some_plots_and_pages(name, tmp_path):
    draw_each(name, tmp_path / "page.html")


def draw_each(name, path):
    for case, result in fits_of(name):
        print(case)
        if not is_result(result):
            continue
        with suppress(cv.DataError):
            assert result.plot().axes
        pyplot.close("all")
        result.to_html(path)
        assert "<h2>Results</h2>" in path.read_text(encoding="utf-8")


def test_the_bootstrap_of_one_row_is_refused():
    with pytest.raises(cv.DataError, match="row"):
        cv.ols([2.0], [1.0]).bootstrap(seed=1)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_the_core_draws_from_as_few_as_one_row(rows):
    """`bootstrap()` refuses one row, but the C++ interface does not."""
    plan = cv.ols("y ~ 1", {"y": [5.0] * rows})._bootstrap_plan()
    assert plan.combine(plan.samplers[0].draw(1, 0, 100)).tolist() == [[5.0]] * 100
