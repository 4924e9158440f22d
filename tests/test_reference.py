"""R's answers."""

from decimal import Decimal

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
        model, new = fit(options["formula"], data), options["new"]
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


RUNNERS = {
    "correlation": correlation,
    "ols": regression(cv.ols),
    "logit": regression(cv.logit),
    "ols_predict": prediction(cv.ols),
    "logit_predict": prediction(cv.logit),
    "line": line,
}


def is_supported(case):
    options = case["options"]
    return (
        case["kind"] in RUNNERS
        and options.get("method", "sma") in ("pearson", "spearman", "sma")
        and not {"se", "robust"} & set(options)
    )


def as_polars(frame):
    return pl.DataFrame({name: [None if pd.isna(v) else v for v in frame[name]] for name in frame})


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars], ids=["pandas", "polars"])
@pytest.mark.parametrize("case", cases("reference/cases.json", is_supported))
def test_reference_case(case, convert):
    options, expected = dict(case["options"]), case["expected"]
    if options.get("interval") == "profile":  # only Wald limits are offered; the other figures are the same
        del options["interval"]
        terms = {name: {k: v for k, v in term.items() if "conf" not in k} for name, term in expected["terms"].items()}
        expected = expected | {"terms": terms}
    got = RUNNERS[case["kind"]](convert(read_csv(f"reference/data/{case['data']}")), options)
    assert_matches(got, expected, lambda path, want: case["rtol"] * abs(want) + 1e-12 * ("p_value" not in path))
    if "terms" in expected:
        assert set(got["terms"]) == set(expected["terms"])
    for path, printed in case.get("published", {}).items():
        value = got
        for part in path.split("/"):
            value = value[int(part)] if isinstance(value, list) else value[part]
        assert Decimal(value).quantize(Decimal(printed)) == Decimal(printed), path
