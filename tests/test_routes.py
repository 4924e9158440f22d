"""One model has one answer. Hard designs go through every route, on both sides of each size at which the code changes
its method, and meet exact arithmetic: the same terms are aliased, and the others differ only by rounding."""

import decimal
import math
import pickle
from functools import cache, reduce
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import covary as cv
from covary.formula.coding import MANY_LEVELS
from covary.models.group_fitting import FEWEST_GROUPS, FEWEST_VALUES, MOST_PREDICTORS
from oracles import close, precise_fit

NANOSECONDS = 1_700_000_000 * 10**9


class Design(NamedTuple):
    terms: str
    data: pd.DataFrame
    aliased: tuple[str, ...] = ()
    error: float = 1e-9  # allowed in a coefficient, in its standard errors; and in a standard error, as a share of it
    moves: str = ""  # a column that is shifted by 1e15 times its last digit in the rows of other groups and windows
    weights: str | None = None

    @property
    def formula(self):
        return f"y ~ {self.terms}"


def base(n=120):
    rng = np.random.default_rng(n)
    x, z, noise = rng.normal(size=(3, n))
    columns = {"x": x, "z": z, "k": rng.permutation(n) % 2, "g": np.array(list("abc"))[rng.permutation(n) % 3]}
    return pd.DataFrame(columns | {"step": rng.permutation(n), "y": x + noise, "noise": noise})


def timed(terms, times, **options):
    """The drift differs between channels, and is all that a short burst can show of the time."""
    data = base()
    slopes = 1 + data.k + (data.g == "b")
    return Design(terms, data.assign(t=times(data.step), y=slopes * data.step / 50 + data.noise), moves="t", **options)


def panel(terms, count, *aliased, **options):
    """A firm's size and sector never change, and its share only in the ninth decimal."""
    data, rng = base(4 * count), np.random.default_rng(count)
    firm, year = np.divmod(np.arange(4 * count), 4)
    share = rng.uniform(10, 90, count)[firm]
    columns = {
        "firm": [f"f{k:02}" for k in firm],
        "year": year,
        "size": rng.normal(size=count)[firm],
        "sector": np.where(firm % 3, "retail", "mining"),
        "share": np.where(year < 2, share, share.round(8)),
        "age": year + rng.integers(0, 40, count)[firm],
        "far": firm * 1e6 + data.x,
        "half": np.where(firm < count // 2, np.where(year % 2, "p", "q"), np.where(year % 2, "r", "s")),
        "t": NANOSECONDS + data.step * 7,
    }
    return Design(terms, data.assign(**columns), aliased, **options)


def wide(count):
    """Every column is nearly the first."""
    data, rng = base(), np.random.default_rng(count)
    columns = {f"v{j}": 1e3 + data.x + 1e-3 * rng.normal(size=len(data)) for j in range(count - 1)}
    return Design(" + ".join([*columns, "twin"]), data.assign(**columns, twin=2 * columns["v1"]), ("twin",), 1e-8)


def designs():
    data = base()
    seconds, ticks = (lambda step: 1.7e9 + step / 128), (lambda step: NANOSECONDS + step * 7)
    start = 1.7e9 + data.x * 1e3
    yield "plain", Design("x * g + z", data)
    yield "weights", Design("x + g", data.assign(w=np.exp(8 * data.z)), weights="w")
    yield "no intercept", Design("0 + x + g", data.assign(x=data.x + 1e4))
    yield "tiny and huge", Design("x + z", data.assign(x=data.x * 1e-150, z=data.z * 1e150))
    yield "close fit", Design("x + z", data.assign(y=data.x + 1e-7 * data.noise), error=1e-6)
    yield "cubic in years", Design("t + I(t^2) + I(t^3)", data.assign(t=2000 + data.step % 20), error=1e-7)
    yield "few years", Design("t + I(t^2) + I(t^3)", data.assign(t=2000 + data.step % 3), ("I(t ^ 3)",), 1e-7)
    yield "duration", Design("a + b + z", data.assign(a=start, b=start + data.z), ("z",), 1e-8)
    yield "rounded sum", Design("x + z + s", data.assign(s=(data.x + data.z).round(10)), ("s",))
    yield "single precision", Design("x + z + s", data.assign(s=data.x + data.z).astype({"s": "f4"}), ("s",))
    yield "empty cell", Design("g * C(k)", data.assign(k=data.k * (data.g != "c")), ("g[T.c]:C(k)[T.1]",))
    yield "baseline at zero", Design("x * g", data.assign(x=data.x * (data.g != "a")), ("x:g[T.c]",))
    yield "constant in cells", Design("s + g * C(k)", data.assign(s=data.k * (data.g == "b") + 0.1), ("s",))
    for terms in ("t * k", "t * g"):
        yield f"seconds, {terms}", timed(terms, seconds, error=1e-4)
    for terms in ("t * k", "t * g", "g / t", "t * g * k", "t * x"):
        yield f"nanoseconds, {terms}", timed(terms, ticks, error=1e-6)._replace(moves="")
    yield "nanoseconds alone", timed("t + k", ticks)
    yield "nanoseconds far apart", timed("t * g", lambda step: NANOSECONDS + step * 10**6, error=1e-6)
    for count in (MANY_LEVELS, MANY_LEVELS + 1):
        yield f"size first, {count}", panel("size + x + firm", count, "size")
        yield f"sector first, {count}", panel("sector + x + firm", count, "sector[T.retail]")
        yield f"share last, {count}", panel("x + firm + share", count, "share")
        yield f"share first, {count}", panel("share + x + firm", count, "share")
        yield f"age, {count}", panel("age + C(year) + firm", count, "age")
        yield f"levels far apart, {count}", panel("far + firm", count, error=1e-6)
        yield f"two sets of firms, {count}", panel("half + firm", count, f"firm[T.f{count - 1}]")
        yield f"nanoseconds in a panel, {count}", panel("t * k + firm", count, error=1e-6)
    for count in (MOST_PREDICTORS, MOST_PREDICTORS + 1, 22, 23):
        yield f"{count} predictors", wide(count)


DESIGNS = dict(designs())


def column_of(term, data):
    """With no product rounded."""
    values = np.ones(len(data), object)
    with decimal.localcontext(decimal.Context(prec=150)):
        for part in [] if term == "Intercept" else term.split(":"):
            name, _, level = part.removesuffix("]").partition("[")
            if level:
                values *= (data[name.removeprefix("C(").rstrip(")")].astype(str) == level.removeprefix("T.")).tolist()
            else:
                name, power = (name[2], int(name[-2])) if name.startswith("I(") else (name, 1)
                values *= [decimal.Decimal(value) ** power for value in data[name].tolist()]
    return values


@cache
def exact_answer(name):
    design = DESIGNS[name]
    terms = cv.ols(design.formula, design.data).terms
    assert set(design.aliased) <= set(terms)
    kept = [term not in design.aliased for term in terms]
    columns = [column_of(term, design.data) for term in terms if term not in design.aliased]
    answer = np.full((2, len(terms)), np.nan)
    answer[:, kept] = precise_fit(columns, design.data.y, design.weights and design.data[design.weights])
    return answer


def whole(design, source=None, **options):
    fit = cv.ols(design.formula, design.data if source is None else source, weights=design.weights, **options)
    return fit.coef, fit.std_error


def batches(data):
    return [data[:1], data[1:9], data[9:70], data[70:]]


def accumulated(design):
    parts = [cv.LeastSquares(design.formula, weights=design.weights).update(own) for own in batches(design.data)]
    fit = reduce(cv.LeastSquares.merge, pickle.loads(pickle.dumps(parts))).result()
    return fit.coef, fit.std_error


def on_dask(design):
    with dask.config.set(scheduler="synchronous"):
        return whole(design, dd.from_pandas(design.data, npartitions=3))


def repeated(times):
    def route(design):
        estimates, errors = whole(design, pd.concat([design.data] * times))
        rows, rank = len(design.data), np.count_nonzero(errors > 0)
        return estimates, errors * math.sqrt((times * rows - rank) / (rows - rank))

    return route


def among_others(design, count):
    """The design's own rows come last."""
    parts = [design.data.assign(part=k) for k in range(count)]
    for k, part in enumerate(parts[:-1]):
        part["y"] += 1
        if design.moves:
            part[design.moves] -= (k + 1) * (10**15 if part[design.moves].dtype.kind == "i" else 1e6)
    return pd.concat(parts, ignore_index=True)


def grouped(count, source=lambda data: data):
    def route(design):
        fits = cv.ols(design.formula, source(among_others(design, count)), weights=design.weights, by="part")
        return fits.estimate[-1], fits.std_error[-1]

    return route


def one_of_many(design):
    fit = cv.ols(design.formula, among_others(design, FEWEST_GROUPS + 1), weights=design.weights, by="part")[
        FEWEST_GROUPS
    ]
    return fit.coef, fit.std_error


def rolled(count, window=None):
    def route(design):
        rows = among_others(design, count)
        fit = cv.rolling_ols(design.formula, rows, weights=design.weights, window=window or len(design.data))
        return fit.coef[-1], fit.std_error[-1]

    return route


ROUTES = {
    "pandas": whole,
    "polars": lambda design: whole(design, pl.from_pandas(design.data)),
    "batches": lambda design: whole(design, batches(design.data)),
    "one pass": lambda design: whole(design, iter(batches(design.data))),
    "accumulators": accumulated,
    "dask": on_dask,
    "past Householder": repeated(3),
    "past refinement": repeated(FEWEST_VALUES // 100),
    "past sampling": repeated(1200),
    "two groups": grouped(2),
    "few groups": grouped(FEWEST_GROUPS),
    "many groups": grouped(FEWEST_GROUPS + 1),
    "groups in batches": grouped(3, lambda data: [data[:50], data[50:-50], data[-50:]]),
    "one of many groups": one_of_many,
    "window": rolled(3),
    "expanding window": rolled(1, "expanding"),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", DESIGNS)
def test_least_squares(name, route):
    design, (estimates, errors) = DESIGNS[name], exact_answer(name)
    got_estimates, got_errors = ROUTES[route](design)
    assert list(np.isnan(got_estimates)) == list(np.isnan(estimates))
    assert np.nanmax(np.abs(got_estimates - estimates) / errors) < design.error
    assert got_errors == close(errors, design.error)


def precise_step(design, fit):
    """Newton's step from a logistic fit, in standard errors; and those."""
    p, is_kept = fit.fitted, ~np.isnan(fit.coef)
    columns = [column_of(term, design.data) for term in np.array(fit.terms)[is_kept]]
    weights = p * (1 - p)
    step, errors = precise_fit(columns, fit.residuals / weights, weights)
    errors /= math.sqrt(np.sum(fit.residuals**2 / weights) / fit.df_residual)
    return step / errors, errors


@pytest.mark.parametrize("name", [name for name, own in DESIGNS.items() if not own.weights and "51" not in name])
def test_logistic_regression(name):
    """Each row comes with both outcomes, so no level is separated."""
    design = DESIGNS[name]
    is_event = np.random.default_rng(1).random(len(design.data)) < expit(design.data.x.clip(-1, 1))
    data = pd.concat([design.data.assign(y=own) for own in (is_event, 0, 1)], ignore_index=True).astype({"y": int})
    design = design._replace(data=data)
    fit = cv.logit(design.formula, data)
    assert [term for term, value in zip(fit.terms, fit.coef, strict=True) if np.isnan(value)] == list(design.aliased)
    step, errors = precise_step(design, fit)
    assert np.abs(step).max() < design.error
    assert fit.std_error[fit.std_error > 0] == close(errors, design.error)
    groups = cv.logit(design.formula, data.assign(part=0), by="part")
    with dask.config.set(scheduler="synchronous"):
        others = [cv.logit(design.formula, own).coef for own in (batches(data), dd.from_pandas(data, npartitions=2))]
    for estimates in (groups.estimate[-1], *others):
        assert list(np.isnan(estimates)) == list(np.isnan(fit.coef))
        assert np.nanmax(np.abs(estimates - fit.coef) / fit.std_error) < design.error


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("terms", "offset"), [("x + z", 0), ("x + z", 273.15), ("x + firm", 0)])
def test_an_exact_fit_has_no_scatter_on_any_route(terms, offset, route):
    data = panel(terms, MANY_LEVELS + 1).data
    estimates, errors = ROUTES[route](Design(terms, data.assign(y=offset + 1.2 * data.x)))
    assert estimates[:3] == close([offset, 1.2, 0], 1e-12, floor=1e-13)
    assert not errors.any()


@pytest.mark.parametrize("route", [name for name in ROUTES if "group" in name or name == "window"])
@pytest.mark.parametrize("terms", ["x * g", "x + x:g", "g * h"])
def test_a_group_or_window_that_lacks_the_baseline_takes_its_first_level(terms, route, monkeypatch):
    data = base().assign(h=lambda own: np.where(own.k, "p", "q"), g=lambda own: own.g.replace({"a": "d"}))
    alone, others = cv.ols(f"y ~ {terms}", data), among_others

    def with_baseline(design, count):
        rows = others(design, count)
        rows.loc[:9, "g"] = "a"
        return rows

    monkeypatch.setitem(globals(), "among_others", with_baseline)
    estimates, _ = ROUTES[route](Design(terms, data))
    assert estimates[~np.isnan(estimates)] == close(alone.coef)
