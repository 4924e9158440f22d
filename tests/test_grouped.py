"""`by=` gives what a fit of each group's rows gives."""

import json
import pickle
from functools import partial
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covary as cv
from covary.models import group_fitting
from oracles import close, exact_least_squares, same_fit


def sample(n=500):
    rng = np.random.default_rng(8)
    shop, x = rng.choice(["north", "east", "west", "south"], n), rng.uniform(1, 9, n)
    g = np.where(shop == "west", rng.choice(["b", "c"], n), rng.choice(["a", "b", "c"], n))  # one lacks the baseline
    y = 3 + x * (1 + (shop == "east")) + rng.uniform(size=n) * 5
    y[100:130] = np.nan
    columns = {"y": y, "x": x, "z": rng.normal(size=n), "g": g, "w": rng.integers(0, 4, n), "shop": shop}
    more = {
        "year": rng.integers(2020, 2022, n),
        "site": rng.integers(0, 25, n),
        "t": 1_700_000_000 * 10**9 + np.arange(n) * 7,
    }
    return pd.DataFrame(columns | more | {"ill": np.where(rng.random(n) < x / 10, "yes", "no")})


DATA = sample()
ONE_PASS = {
    "ols": partial(cv.ols, "y ~ x + z"),
    "factors": partial(cv.ols, "y ~ x * g", weights="w"),
    "no intercept": partial(cv.ols, "y ~ 0 + x + z"),
    "long integers": partial(cv.ols, "y ~ t"),
    "pearson": partial(cv.correlate, "x", "y", alternative="greater"),
    "partial": partial(cv.correlate, "x", "y", given=["z"]),
    "sma": partial(cv.line, "x", "y", log=True),
    "ma": partial(cv.line, "x", "y", method="ma", intercept=False),
}
FROM_ROWS = {
    "HC3": partial(cv.ols, "y ~ x + g", se="HC3"),
    "cluster": partial(cv.ols, "y ~ x", cluster="site"),
    "HAC": partial(cv.ols, "y ~ x", se="HAC"),
    "logit": partial(cv.logit, "ill ~ x + g", weights="w"),
    "logit by cluster": partial(cv.logit, "ill ~ x", cluster="site"),
    "firth": partial(cv.logit, "ill ~ x", firth=True),
    "spearman": partial(cv.correlate, "w", "y", method="spearman"),
    "partial spearman": partial(cv.correlate, "x", "y", given=["z"], method="spearman"),
    "kendall": partial(cv.correlate, "x", "y", method="kendall"),
    "robust": partial(cv.line, "x", "y", robust=True),
} | {
    method: partial(cv.line, "x", "y", method=method)
    for method in ("ranged_ma", "deming", "weighted_deming", "passing_bablok", "theil_sen")
}


@pytest.fixture(params=["rows", "states"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr(group_fitting, "FEWEST_VALUES", 0 if request.param == "states" else 10**9)


def assert_each_group(fits, fit, data, by):
    tidy, glance = fits.tidy(), fits.glance()
    groups = list(data.groupby(by))
    assert fits.groups == [key for key, _ in groups]
    for place, (_, rows) in enumerate(groups):
        alone, own = fit(rows), tidy.iloc[place * len(fits.terms) :][: len(fits.terms)]
        own = own[own.estimate.notna() | own.term.isin(alone.terms)]
        assert list(own.term) == alone.terms
        for name, column in alone.tidy().drop(columns="term").items():
            assert own[name].to_numpy() == close(column.to_numpy(), 1e-8), name
        for name in glance.columns.intersection(alone.glance().columns):
            assert glance[name][place] == close(alone.glance()[name][0], 1e-8), name


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("by", ["shop", ["year", "shop"]])
@pytest.mark.parametrize("name", ONE_PASS)
def test_fits_from_sums(name, by):
    assert_each_group(ONE_PASS[name](DATA, by=by), ONE_PASS[name], DATA, by)


@pytest.mark.parametrize("name", FROM_ROWS)
def test_fits_that_need_the_rows(name):
    fits = FROM_ROWS[name](DATA, by="shop")
    assert_each_group(fits, FROM_ROWS[name], DATA, "shop")
    same_fit(fits["west"], FROM_ROWS[name](DATA[DATA.shop == "west"]))
    assert FROM_ROWS[name]([DATA[:99], DATA[99:]], by="shop").estimate == close(fits.estimate)


@pytest.mark.parametrize("name", ONE_PASS)
@given(
    st.lists(st.sampled_from([1, 2, 100, 130, 131, 300]) | st.integers(0, 500), max_size=5),
    st.sampled_from(["shop", ["shop", "year"]]),
)
@settings(max_examples=8)
def test_any_chunking_of_a_stream(name, cuts, by):
    streamed = ONE_PASS[name]((DATA[first:end] for first, end in pairwise([0, *sorted(cuts), None])), by=by)
    whole = ONE_PASS[name](DATA, by=by)
    pd.testing.assert_frame_equal(streamed.tidy(), whole.tidy(), rtol=1e-8, atol=0)
    pd.testing.assert_frame_equal(streamed.glance(), whole.glance(), rtol=1e-8, atol=0)


def test_dask_partitions():
    fit = partial(ONE_PASS["factors"], by=["shop", "year"])
    pd.testing.assert_frame_equal(fit(dd.from_pandas(DATA, npartitions=11)).tidy(), fit(DATA).tidy(), rtol=1e-8, atol=0)


@pytest.mark.usefixtures("_either_way")
def test_a_group_that_cannot_be_fitted_says_why():
    groups = {
        "fine": ([1, 2, 3, 4], [1, 3, 2, 5]),
        "one row": ([1], [1]),
        "two rows": ([1, 2], [1, 3]),
        "flat": ([2, 2, 2], [1, 2, 4]),
        "gaps": ([1, 2, None], [None, None, 3]),
        "infinite": ([1, 2, 3, np.inf], [1, 3, 2, 5]),
    }
    data = pd.concat(
        [pd.DataFrame({"x": x, "y": y, "g": g}, dtype=object) for g, (x, y) in groups.items()], ignore_index=True
    )
    data.loc[len(data)] = [1, 1, None]
    fits = cv.ols("y ~ x", data, by="g")
    status = dict(zip(fits.groups, fits.status, strict=True))
    assert status["fine"] == "ok"
    for key, words in {
        "one row": "too few",
        "two rows": "undefined",
        "flat": "Aliased",
        "gaps": "No rows",
        "infinite": "`x` is infinite in row 16",
    }.items():
        assert words in status[key]
    assert fits["fine"].coef == close([0, 1.1], floor=1e-14)
    assert np.isnan([*fits["one row"].coef, *fits["infinite"].coef, fits["flat"].coef[1]]).all()
    assert "no fit" in str(fits)
    assert [key for key, _ in fits.items()] == ["fine", "flat", "two rows"]
    for fit in (cv.correlate, cv.line, partial(cv.correlate, method="kendall")):
        table = fit("x", "y", data, by="g").tidy()
        assert list(table.status == "ok") == list(table.g == "fine") == list(table.p_value.notna())
        assert "constant" in table.status[table.g == "flat"].iloc[0]
    with pytest.raises(cv.DataError, match="is missing in row"):
        cv.ols("y ~ x", data, by="g", missing="raise")


@pytest.mark.parametrize("name", ["HC3", "cluster", "logit", "spearman", "theil_sen"])
def test_missing_values_and_keys_can_be_refused(name):
    data = DATA.assign(y=DATA.x + DATA.z**2)
    assert FROM_ROWS[name](data, by="shop", missing="raise").n == FROM_ROWS[name](data, by="shop").n
    for column in ("shop", "ill" if name == "logit" else "y"):
        with pytest.raises(cv.DataError, match=f"`{column}` is missing in row 8 "):
            FROM_ROWS[name](data.assign(**{column: data[column].drop(8)}), by="shop", missing="raise")


def test_separation_in_one_group():
    data = DATA.assign(ill=np.where(DATA.shop == "east", DATA.x > 5, DATA.ill == "yes"))
    assert ["separation" in status for status in cv.logit("ill ~ x", data, by="shop").status] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.usefixtures("_either_way")
def test_each_group_has_its_own_centre_and_scale(rng):
    base, noise = rng.integers(1, 100, 30) / 8, rng.normal(size=30)
    groups = [
        (base + 1e12, noise),
        (base * 1e-200, noise * 1e-100),
        (base * 1e150, noise * 1e200),
        (base, base * 2 + noise * 1e-9),
    ]
    groups += [(np.r_[0, base[1:] * 1e-170], noise), (np.r_[1e-160, 2e-160, base[2:]], noise)]
    x, y = (np.stack(own, axis=1).ravel() for own in zip(*groups, strict=True))
    fits = cv.ols(x, y, by=np.tile(np.arange(len(groups)), 30))
    for place, (own_x, own_y) in enumerate(groups):
        assert fits.estimate[place, 1] == close(exact_least_squares([np.ones(30), own_x], own_y)[0][1], 1e-11)
        assert fits.std_error[place] == close(cv.ols(own_x, own_y).std_error, 1e-5 if place == 3 else 1e-11)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_few_awkward_groups_among_many_plain_ones(rng, weighted):
    g, (x, noise) = rng.integers(0, 50, 60_000), rng.normal(size=(2, 60_000))
    x = np.select([g == 1, g == 2, g == 3], [x * 1e-170, 5.0, x * 1e170], x)
    x[np.flatnonzero(g == 4)[0]], x[np.flatnonzero((g == 5) & (np.arange(len(g)) >= 30_208))[0]] = 1e9, 1e9
    y = np.where(g == 0, 1 + x + 1e-6 * noise, noise)
    y[::100] = np.nan
    data, options = (
        pd.DataFrame({"x": x, "y": y, "g": g, "w": rng.integers(0, 5, len(g))}),
        {"weights": "w"} if weighted else {},
    )
    assert_each_group(cv.ols("y ~ x", data, by="g", **options), partial(cv.ols, "y ~ x", **options), data, "g")


def test_many_groups_on_any_number_of_threads(rng):
    g, x = rng.integers(-5, 20_000, 300_000) * 3, rng.normal(size=300_000)
    y = g * x + rng.normal(size=len(g))
    estimates = []
    for threads in (1, 3):
        cv.set_threads(threads)
        estimates.append((fits := cv.ols(x, y, by=g)).estimate)
    cv.set_threads(None)
    assert np.array_equal(*estimates, equal_nan=True)
    frame = pd.DataFrame({"x": x, "y": y})
    centred = frame - frame.groupby(g).transform("mean")
    assert fits.groups == sorted(set(g))
    assert fits.estimate[:, 1] == close(
        ((centred.x * centred.y).groupby(g).sum() / (centred.x**2).groupby(g).sum()).to_numpy(), 1e-9
    )


def test_keys_keep_their_types_and_orders():
    day = pd.Timestamp("2024-03-01") + pd.to_timedelta(DATA.year - 2020, "D")
    data = DATA.assign(
        shop=pd.Categorical(DATA.shop, ["west", "unused", "south", "north", "east"]), day=day, n=DATA.year
    )
    fits = cv.correlate("x", "y", data, by=["shop", "day", "n"])
    table = fits.tidy()
    assert list(table.shop[::2]) == ["west", "south", "north", "east"]
    assert (list(table.day[:2]), list(table.n_[:2])) == (sorted(set(day)), [2020, 2021])
    assert (
        fits["west", pd.Timestamp("2024-03-02"), np.int64(2021)].n == fits["west", "2024-03-02", 2021].n == table.n[1]
    )
    with pytest.raises(KeyError, match="Did you mean `west`"):
        cv.ols("y ~ x", DATA, by="shop")["wets"]
    assert cv.correlate(DATA.x.values, DATA.y.values, by=list(DATA.shop)).groups == ["east", "north", "south", "west"]
    assert cv.ols("y ~ .", DATA[["y", "x", "shop"]], by="shop").terms == ["Intercept", "x"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_frames_come_back_in_the_library_of_the_input(convert):
    table = cv.ols("y ~ x", convert(DATA), by=["shop", "year"]).tidy()
    assert type(table) is type(convert(DATA))
    assert pa.table(table).to_pydict() == cv.ols("y ~ x", DATA, by=["shop", "year"]).tidy().to_dict("list")


def test_one_group_with_and_without_its_rows():
    fits, alone = cv.ols("y ~ x", DATA, by="shop"), cv.ols("y ~ x", DATA[DATA.shop == "east"])
    assert fits["east"].residuals == close(alone.residuals, floor=1e-12)
    assert cv.ols("y ~ x", [DATA[:50], DATA[50:]], by="shop")["east"].check().cautions == alone.check().cautions
    stored = pickle.loads(pickle.dumps(fits))
    assert stored.to_dict() == json.loads(json.dumps(fits.to_dict()))
    assert str(stored) == str(fits)
    for bare in (stored["east"], cv.ols("y ~ x", iter([DATA]), by="shop")["east"]):
        assert (bare["x"].conf_low, bare.r_squared) == close((alone["x"].conf_low, alone.r_squared))


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("has_been_read", [False, True])
@pytest.mark.parametrize("fit", [cv.line, cv.correlate, cv.ols, lambda x, y, by: cv.ols(np.c_[x, x], y, by=by)])
def test_changed_rows_are_noticed(rng, fit, has_been_read):
    x, y = rng.normal(size=(2, 60))
    fits = fit(x, y, by=np.arange(60) % 2)
    assert not has_been_read or fits[0].n == 30
    y[0] = np.nextafter(y[0], 9)
    with pytest.raises(cv.DataError, match="has changed"):
        fits[0]


def test_a_group_keeps_the_levels_that_it_was_fitted_with():
    data = {name: DATA[name].to_numpy().copy() for name in ("x", "z", "w", "year")}
    fits = cv.ols("x ~ z + C(w)", data, by="year")
    data["w"][::2] = 1
    assert fits[2020].coef == close(fits.estimate[0])


@pytest.mark.parametrize("fit", [cv.line, cv.correlate, cv.ols])
def test_long_integers_keep_their_digits_in_groups_that_lie_far_apart(rng, fit):
    steps, group = np.tile(rng.permutation(30) * 3, 25), np.repeat(np.arange(25), 30)
    y = steps + np.tile(rng.normal(size=30), 25)
    fits = fit(1_700_000_000 * 10**9 + group * 10**15 + steps, y, by=group)
    assert fits.estimate[:, -1] == close([fit(steps[:30], y[:30]).tidy().estimate.iloc[-1]] * 25)


@pytest.mark.parametrize(
    ("by", "words"),
    [("shpo", "Did you mean `shop`"), ([], "one or more"), (["shop", "shop"], "each once"), (np.ones(3), "3 rows")],
)
def test_bad_keys(by, words):
    with pytest.raises(cv.DataError, match=words):
        cv.ols("y ~ x", DATA, by=by)


@pytest.mark.usefixtures("_either_way")
def test_a_number_that_a_factor_determines_is_aliased():
    data, fit = (
        DATA[DATA.shop != "west"].assign(dose=lambda own: own.g.map({"a": 0, "b": 1, "c": 5})),
        partial(cv.ols, "y ~ dose + g"),
    )
    assert_each_group(fit(data, by="shop"), fit, data, "shop")
    assert len(dict(cv.ols("y ~ C(g, reference='a')", DATA, by="shop").items())) == 4


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.year - 2020, "D")


@pytest.mark.parametrize(
    "key",
    [
        DAYS.dt.tz_localize("Asia/Tokyo"),
        DAYS - DAYS[0],
        DATA.shop.astype("category"),
        DATA.year.astype("Int16"),
        (DATA.year / 10).astype("float32"),
        DAYS.dt.date,
    ],
    ids=["zone", "duration", "category", "nullable", "float32", "date"],
)
def test_keys_join_back_to_the_data(key):
    lazy = pl.from_pandas(data := DATA.assign(key=key)).lazy()
    for source in (lazy.collect(), lazy):
        assert len(lazy.collect().join(cv.correlate("x", "y", source, by="key").glance(), on="key")) == len(data)
    fits = cv.correlate("x", "y", data, by="key")
    assert key.dtype == object or fits.glance().key.dtype == key.dtype
    assert fits[key.tolist()[0]].n == (data.y.notna() & (key == key[0])).sum()


@pytest.mark.parametrize("times", [DAYS, DAYS.dt.tz_localize("Asia/Tokyo"), DAYS - DAYS.min()])
def test_categories_of_times_keep_their_type(times):
    key = cv.correlate("x", "y", DATA.assign(key=times.astype("category")), by="key").glance().key
    assert (key.dtype, list(key)) == (times.astype("category").dtype, sorted(set(times)))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_unsigned_keys_keep_every_digit(convert):
    keys = np.array([1, 2**63 + 1, 2**63 + 2], np.uint64)
    data = convert({"x": DATA.x.to_numpy(), "z": DATA.z.to_numpy(), "key": keys[DATA.site % 3]})
    assert np.asarray(cv.correlate("x", "z", data, by="key").tidy()["key"]).tolist() == keys.tolist()


def test_keys_of_arrow_string_views():
    data = pa.table(DATA[["x", "z"]]).append_column("key", pa.array(list(DATA.shop), pa.string_view()))
    assert cv.correlate("x", "z", data, by="key").tidy()["key"].to_pylist() == sorted(set(DATA.shop))


def test_a_pandas_frame_can_be_changed_without_changing_the_next():
    fits = cv.ols("y ~ x", DATA, by="shop")
    table, before = fits.tidy(), fits.tidy().copy()
    table.loc[0], table.columns.name = table.loc[3], "mine"
    pd.testing.assert_frame_equal(fits.tidy(), before)
    pd.testing.assert_frame_equal(before, pd.DataFrame(before.to_dict("list")))


@pytest.mark.parametrize("fit", [ONE_PASS["no intercept"], ONE_PASS["sma"], partial(cv.logit, "ill ~ x + g")])
def test_a_stored_group_predicts(fit):
    stored = pickle.loads(pickle.dumps(fit(DATA, by="shop")))
    assert stored["east"].predict(DATA) == close(fit(DATA[DATA.shop == "east"]).predict(DATA))
