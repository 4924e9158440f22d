"""Writes the samples of the format that the installed covary stores: `python tests/stored/make_samples.py`.

Run it again whenever the schema changes, until that format is released. From then on its samples are evidence of what
users hold, and are never rewritten. Under release 0.1.0, it wrote format-1-every-kind.pickle and
accumulators-1.pickle.
"""

import datetime
import decimal
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import covary as cv
from covary.storage import FORMAT

HERE = Path(__file__).parent
RELEASED_FORMATS = (1,)
LINE_METHODS = ("sma", "ma", "ranged_ma", "ols", "deming", "weighted_deming", "passing_bablok", "theil_sen")
LABELS = {
    "date": [datetime.date(2024, 1, 1), datetime.date(2024, 2, 29)],
    "band": list(pd.interval_range(0, 2)),
    "pair": [(1, "a"), (2, "b")],
    "price": [decimal.Decimal("1.50"), decimal.Decimal(2)],
    "huge": [10**30, "few"],
    "edge": [-np.inf, np.inf],
    "raw": [b"a", b"\xff"],
}
PREDICTOR_LABELS = [name for name in LABELS if name != "huge"]  # new rows cannot mix numbers and text


def table():
    """Made without a generator, so that it is the same in every release."""
    k = np.arange(120)
    x = 1 + (k * 37 % 101) / 10
    noise = (k * k * 17 % 97) / 97
    frame = pd.DataFrame({"x": x, "z": 1 + k * 11 % 7, "y": 3 + x / 2 + k % 3 + noise, "twice": 2 * x})
    frame["g"] = np.array(list("abc"))[k % 3]
    frame["ill"] = noise + x / 20 > 0.8
    frame["w"] = 1 + k % 4
    frame["nest"] = k // 2
    frame["time"] = 1_700_000_000 * 10**9 + 7 * k
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(k, "D")
    frame["gaps"] = np.where(k % 9 == 4, np.nan, k % 5)
    for name, labels in LABELS.items():
        frame[name] = pd.Categorical.from_codes(k // 3 % 2, pd.Index(labels, tupleize_cols=False))
    return frame


def predicting_results(data):
    yield cv.ols("y ~ log(x) * g + poly(z, 2) + day", data, weights="w")
    yield cv.ols("y ~ 0 + x + twice + gaps", data)
    yield cv.ols("y ~ x", data, se="HC3")
    yield cv.ols("y ~ x", data, lags=2)
    yield cv.ols("y ~ x + twice + C(nest)", data)
    yield cv.ols("y ~ x + C(nest)", data, se="HC1")
    yield cv.ols("y ~ x + z", data, cluster="nest")
    yield cv.logit("ill ~ x + g", data)
    yield cv.logit("ill ~ x", data, interval="profile")
    yield cv.logit("ill ~ x", data, firth=True)
    yield cv.logit("date ~ x", data, se="HC1")
    yield cv.power_law("x", "y", data)
    yield cv.exponential("x", "y", data, base=2)
    yield cv.line("x", "y", data, robust=True)
    yield cv.line("x", "y", data, intercept=False)
    for method in LINE_METHODS:
        yield cv.line("x", "y", data, method=method)
    for name in PREDICTOR_LABELS:
        yield cv.ols(f"y ~ x + C({name})", data)
    if FORMAT > 1:
        yield cv.ols("y ~ x + g", data, weights="w", weight_kind="frequency")
        yield cv.ols("y ~ time * g", data)
        yield cv.ols("y ~ x + C(nest)", data, cluster="nest")
        yield cv.logit("ill ~ x + z", data, weights="w", weight_kind="sampling")


def other_results(data):
    fit = cv.ols("y ~ x + z", data)
    yield fit.check()
    yield fit.bootstrap(20, seed=2**63 + 1, method="bca")
    yield fit.permutation_test(20, seed=1, term="z")
    yield cv.logit("ill ~ x", data).check()
    yield cv.correlate("x", "y", data, given=["z"])
    yield cv.correlate("x", "y", data[:5]).permutation_test()
    for method in ("pearson", "spearman", "kendall"):
        yield cv.correlate("x", "y", data, method=method, alternative="greater")
        yield cv.correlate("x", "y", data, method=method, by="g")
        yield cv.correlation_matrix(data[["x", "y", "gaps"]], method=method)
    yield cv.correlation_matrix(data[["x", "y", "g"]], missing="complete", adjust="holm")
    yield cv.compare_lines("x", "y", "band", data)
    comparison = cv.compare_methods("x", "y", data, differences="percent", decision_levels=[2, 5])
    yield comparison
    yield comparison.bootstrap(20, seed=1)
    yield cv.ols("y ~ x", data, by=["g", "date"])
    yield cv.ols("y ~ x + z", data[:9], by="nest")[0]
    yield cv.logit("ill ~ x", data, by="g")
    yield cv.line("x", "y", data, by="huge")
    yield cv.line("x", "y", data, method="theil_sen", by="edge")
    yield cv.correlate("x", "y", data, given=["z"], by="g")
    yield cv.rolling_ols("y ~ x", data[:12], window=6)
    yield cv.rolling_ols("y ~ x", data[:12], window="5d", on="day")
    if FORMAT > 1:
        yield cv.ols("y ~ x", data, weights="w", weight_kind="frequency", by="g")


def accumulators(data):
    """Each has had the batch that comes with it, or none."""
    arrays = (data[["x", "z"]].to_numpy(), data["y"].to_numpy())
    yield cv.Moments(), ("x", "y", data)
    yield cv.LeastSquares("y ~ x"), (data,)
    for accumulator, batch in [
        (cv.Moments(), ("day", "gaps", data)),
        (cv.LeastSquares(intercept=False), arrays),
        (cv.LeastSquares("y ~ x * g + gaps + band + C(edge) + C(huge)", weights="w"), (data,)),
        (cv.LeastSquares("y ~ x + C(nest)"), (data,)),
    ]:
        yield accumulator.update(*batch), batch


def figures_after(accumulator, batch):
    """Of a copy that has taken one more batch."""
    total = type(accumulator).from_bytes(accumulator.to_bytes()).update(*batch)
    return (total.line() if isinstance(total, cv.Moments) else total.result()).to_dict()


def new_rows(data):
    """As built-in values, so that the samples do not depend on how pandas pickles a frame."""
    rows = data[2:4]
    new = {name: rows[name].tolist() for name in ("x", "twice", "z", "g", "gaps", "nest", "time", "edge")}
    new["day"] = [day.date() for day in rows["day"]]
    return new | {name: [str(label) for label in rows[name]] for name in PREDICTOR_LABELS if name not in new}


def write(name, contents):
    path = HERE / name
    if FORMAT in RELEASED_FORMATS and path.exists():
        sys.exit(f"{name} is of a released format, so it stays as it is.")
    path.write_bytes(contents)


def main():
    data = table()
    new = new_rows(data)
    entries = [(result, result.to_dict(), result.predict(new).tolist()) for result in predicting_results(data)]
    entries += [(result, result.to_dict(), None) for result in other_results(data)]
    write(f"format-{FORMAT}-every-kind.pickle", pickle.dumps((new, entries), 4))
    totals = [(total, total.to_bytes(), figures_after(total, batch)) for total, batch in accumulators(data)]
    write(f"accumulators-{FORMAT}.pickle", pickle.dumps(totals, 4))
    if FORMAT > 1:
        sys.path.insert(0, str(HERE.parent))
        from test_accumulators import saved

        write(f"least-squares-{FORMAT}.bin", saved())


if __name__ == "__main__":
    main()
