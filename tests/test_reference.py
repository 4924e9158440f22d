"""R's answers."""

from decimal import Decimal
from functools import partial

import pandas as pd
import polars as pl
import pytest

import covary as cv
from shared import assert_matches, cases, read_csv


def correlation(data, options):
    return cv.correlate(data=data, **options).to_dict()


def regression(fit):
    return lambda data, options: fit(data=data, **options).to_dict()


def prediction(fit):
    def run(data, options):
        model = fit(options["formula"], data)
        new = options["new"]
        table = model.predict_interval(
            new, kind=options.get("interval", "confidence"), level=options.get("level", 0.95)
        )
        assert model.predict(new) == pytest.approx(list(table["estimate"]), rel=1e-14)
        return {name: list(table[name]) for name in table.columns}

    return run


def line(data, options):
    slope = options.pop("slope_test", None)
    fit = cv.line(data=data, **options)
    answer = {"n": fit.n} | fit.to_dict()["terms"]
    if slope is not None:
        test = fit.test(slope=slope)
        answer["slope_test"] = {"statistic": test.statistic, "df": test.df, "p_value": test.p_value}
    return answer


def curve(data, options):
    figures = {"power": cv.power_law, "exponential": cv.exponential}[options.pop("form")](
        data=data, **options
    ).to_dict()
    return figures | figures["terms"]


def resample(data, options):
    pair = (options["x"], options["y"], data)
    is_slope = options["statistic"] == "slope"
    fit = cv.line(*pair, method="ols") if is_slope else cv.correlate(*pair)
    figures = fit.bootstrap(reps=options["reps"], seed=1, level=options.get("level")).to_dict()
    return figures | figures["terms"]["slope" if is_slope else "correlation"]


def columns_of(table):
    return {name: list(table[name]) for name in table.columns}


def influence(data, options):
    table = columns_of(cv.ols(data=data, **options).influence())
    return table | {"dfbetas": {name[8:]: values for name, values in table.items() if name.startswith("dfbetas_")}}


def anova(data, options):
    table = columns_of(cv.ols(options["formula"], data).anova(type=options["type"]))
    terms = {term: {name: values[k] for name, values in table.items()} for k, term in enumerate(table["term"])}
    return {"terms": terms, "df_residual": table["df_residual"][0], "deviance": table["deviance"][0]}


RUNNERS = {
    "correlation": correlation,
    "partial_correlation": correlation,
    "correlation_matrix": lambda data, options: cv.correlation_matrix(data, **options).to_dict(),
    "ols": regression(cv.ols),
    "ols_predict": prediction(cv.ols),
    "ols_influence": influence,
    "ols_checks": lambda data, options: cv.ols(data=data, **options).check().to_dict(),
    "anova": anova,
    "anova_nested": lambda data, options: columns_of(cv.anova(*(cv.ols(f, data) for f in options["formulas"]))),
    "logit": regression(cv.logit),
    "logit_predict": prediction(cv.logit),
    "firth": regression(partial(cv.logit, firth=True)),
    "line": line,
    "line_groups": lambda data, options: cv.compare_lines(data=data, **options).to_dict(),
    "agreement": lambda data, options: cv.compare_methods(
        options.pop("x"), options.pop("y"), data, **options
    ).to_dict(),
    "curve": curve,
    "resample": resample,
}


def as_polars(frame):
    return pl.DataFrame({name: [None if pd.isna(v) else v for v in frame[name]] for name in frame})


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars], ids=["pandas", "polars"])
@pytest.mark.parametrize("case", cases("reference/cases.json"))
def test_reference_case(case, convert):
    assert case["kind"] in RUNNERS, "unknown kind of case"
    options = dict(case["options"])
    expected = case["expected"]
    got = RUNNERS[case["kind"]](convert(read_csv(f"reference/data/{case['data']}")), options)
    assert_matches(got, expected, lambda path, want: case["rtol"] * abs(want) + 1e-12 * ("p_value" not in path))
    if "terms" in expected:
        assert set(got["terms"]) == set(expected["terms"])
    for path, printed in case.get("published", {}).items():
        if case["kind"] == "resample" and path != "estimate":  # the text's own random draws
            continue
        value = got
        for part in path.split("/"):
            value = value[int(part)] if isinstance(value, list) else value[part]
        assert Decimal(value).quantize(Decimal(printed)) == Decimal(printed), path


def caution_name(entry):
    return f"{entry['data']}, {entry['model']}, {entry['formula']}"


@pytest.mark.parametrize("entry", cases("reference/cautions.json", caution_name))
def test_cautions(entry):
    assert entry["model"] in ("correlation", "ols", "logit"), "unknown kind of case"
    data = read_csv(f"reference/data/{entry['data']}")
    y, x = entry["formula"].split(" ~ ")

    def fit():
        return (
            cv.correlate(x, y, data)
            if entry["model"] == "correlation"
            else getattr(cv, entry["model"])(entry["formula"], data)
        )

    if entry["fire"] in (["separation"], ["categorical"]):
        with pytest.raises(cv.DataError, match=entry["fire"][0]):
            fit()
        return
    results = [fit()]
    if entry["model"] == "ols" and "+" not in x:
        results += [cv.correlate(x, y, data), cv.line(x, y, data)]
    for result in results:
        raised = set(result.check(reference_range=entry.get("reference_range")).cautions) - {"uncorrelated"}
        assert set(entry["fire"]) <= raised <= set(entry["fire"] + entry["may_fire"])
