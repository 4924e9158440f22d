"""A source read in batches gives the answers of the same rows in memory."""

import gc
import io
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covary as cv
from covary.display import progress
from covary.sources import plan
from covary.sources.views import Reading
from oracles import close, same_fit


def sample(n=400):
    rng = np.random.default_rng(6)
    x, g = rng.uniform(1, 5, n), np.sort(rng.choice(["d", "b", "c", "a"], n))[::-1]  # the baseline comes last
    y = 2 + x * (g == "b") + rng.normal(size=n)
    y[40:70] = np.nan
    columns = {"y": y, "x": x, "g": g, "h": rng.choice(["p", "q"], n), "w": rng.integers(0, 4, n)}
    ticks = 1_700_000_000 * 10**9 + np.cumsum(rng.integers(1, 50, n))
    return pd.DataFrame(columns | {"t": ticks, "site": rng.integers(0, 30, n), "ill": rng.random(n) < x / 6})


DATA = sample()
cuts = st.lists(st.integers(0, len(DATA)), max_size=5).map(lambda inner: [0, *sorted(inner), len(DATA)])


class Batches:
    """A function that returns the batches, and counts its calls."""

    def __init__(self, data=DATA, bounds=(0, 45, 60, 61, 250, None)):
        self.parts, self.calls = [data.iloc[first:end] for first, end in pairwise(bounds)], 0

    def __call__(self):
        self.calls += 1
        return iter(self.parts)


@pytest.fixture(autouse=True, scope="module")
def _nothing_is_small_enough_to_hold():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "HELD_VALUES", 500)
        yield


FITS = {
    "ols": partial(cv.ols, "y ~ x * g + h", weights="w"),
    "no main effects": partial(cv.ols, "y ~ 0 + g:h + x:h"),
    "long integers": partial(cv.ols, "y ~ t + C(w, reference=2)"),
    "pearson": lambda data: cv.correlate("t", "y", data),
    "partial": lambda data: cv.correlate("x", "y", data, given=["g"]),
    "spearman": lambda data: cv.correlate("x", "y", data, method="spearman"),
    "kendall": lambda data: cv.correlate("t", "y", data, method="kendall"),
    "sma": lambda data: cv.line("x", "w", data),
    "origin": lambda data: cv.line("x", "y", data, method="ma", intercept=False),
    "theil_sen": lambda data: cv.line("x", "y", data, method="theil_sen"),
    "robust line": lambda data: cv.line("x", "y", data, robust=True),
    "methods": lambda data: cv.compare_methods("x", "y", data, method="deming"),
}
MORE_PASSES = {
    "logit": partial(cv.logit, "ill ~ x + g", weights="w"),
    "logit by cluster": partial(cv.logit, "h ~ x", cluster="site"),
    "HC3": partial(cv.ols, "y ~ x + g", se="HC3"),
    "cluster": partial(cv.ols, "y ~ x + g", cluster="site"),
    "HAC": partial(cv.ols, "y ~ x", lags=20),
    "scale": partial(cv.ols, "y ~ scale(x) * h"),
    "poly": partial(cv.ols, "y ~ poly(x, 3)"),
    "deming": lambda data: cv.line("x", "y", data, method="deming"),
}


@pytest.mark.parametrize("name", FITS | MORE_PASSES)
@given(cuts)
@settings(max_examples=6)
def test_any_chunking_gives_the_answer_in_memory(name, bounds):
    fit = (FITS | MORE_PASSES)[name]
    same_fit(fit(Batches(DATA, bounds)), fit(DATA))


@pytest.mark.parametrize("name", FITS)
def test_a_source_that_can_be_read_only_once(name):
    same_fit(FITS[name](Batches()()), FITS[name](DATA))


@pytest.mark.parametrize("name", MORE_PASSES)
def test_what_needs_another_pass_refuses_before_reading_a_row(name):
    batches = Batches()()
    with pytest.raises(cv.DataError, match=r"only once.*Pass a function"):
        MORE_PASSES[name](batches)
    assert len(list(batches)) == 5


class BareStream:
    def __init__(self, table):
        self.reader = table.to_reader(max_chunksize=70)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


def parquet_files(folder):
    for k, part in enumerate(Batches().parts):
        part.to_parquet(folder / f"part-{k}.parquet")
    return str(folder / "*.parquet")


def csv_file(folder):
    DATA.to_csv(folder / "data.csv.gz", index=False)
    return folder / "data.csv.gz"


SOURCES = {
    "glob": (parquet_files, "pandas"),
    "csv": (csv_file, "pandas"),
    "list": (lambda _: Batches().parts, "pandas"),
    "lazy": (lambda _: pl.from_pandas(DATA).lazy(), "polars"),
    "duckdb": (lambda _: duckdb.connect().from_df(DATA), "pandas"),
    "dataset": (lambda _: pyarrow.dataset.dataset(pa.table(DATA)), "pyarrow"),
    "scanner": (lambda _: pyarrow.dataset.dataset(pa.table(DATA)).scanner(), "pyarrow"),
    "open parquet": (
        lambda folder: pyarrow.parquet.ParquetFile(DATA.to_parquet(folder / "a") or folder / "a"),
        "pyarrow",
    ),
    "function of a reader": (lambda _: lambda: pa.table(DATA).to_reader(max_chunksize=70), "pyarrow"),
    "function of a bare stream": (lambda _: lambda: BareStream(pa.table(DATA)), "pandas"),
    "function of a table": (lambda _: lambda: DATA, "pandas"),
    "polars batches": (lambda _: lambda: pl.from_pandas(DATA).iter_slices(90), "polars"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_kind_of_source(name, tmp_path):
    make, library = SOURCES[name]
    source = make(tmp_path)
    for fit in (FITS["ols"], FITS["spearman"], MORE_PASSES["logit"], MORE_PASSES["cluster"]):
        same_fit(fit(source), fit(DATA))
    assert type(FITS["ols"](source).tidy()).__module__.startswith(library)


def test_a_memory_mapped_array(tmp_path, rng):
    np.save(tmp_path / "rows.npy", rows := rng.normal(size=(500, 3)))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    same_fit(cv.ols(mapped[:, :2], mapped[:, 2]), cv.ols(rows[:, :2], rows[:, 2]))


def test_later_passes_read_the_source_again():
    formula = "y ~ x + g"
    streamed, whole = cv.ols(formula, Batches()), cv.ols(formula, DATA)
    assert streamed.residuals == close(whole.residuals, floor=1e-12)
    assert streamed.influence().to_numpy() == close(whole.influence().to_numpy(), floor=1e-12)
    assert streamed.check()["reset"].statistic == close(whole.check()["reset"].statistic, 1e-8)
    assert streamed.bootstrap(50, seed=1).draws == close(whole.bootstrap(50, seed=1).draws)
    same_fit(streamed.without([3, 300]), whole.without([3, 300]))
    assert whole.predict(Batches()) == close(whole.predict(DATA))
    assert whole.predict(Batches()()) == close(whole.predict(DATA))
    assert pickle.loads(pickle.dumps(streamed)).predict(DATA) == close(whole.predict(DATA))
    assert cv.logit("ill ~ x", Batches()).auc == close(cv.logit("ill ~ x", DATA).auc)
    for fit in (FITS["sma"], FITS["spearman"]):
        assert fit(Batches()).bootstrap(50, seed=1).draws == close(fit(DATA).bootstrap(50, seed=1).draws)


def test_the_other_entry_points():
    numbers = DATA[["y", "x", "w"]]
    for method in ("pearson", "spearman"):
        streamed, whole = (cv.correlation_matrix(data, method=method) for data in (Batches(numbers), numbers))
        assert streamed.estimate == close(whole.estimate)
    same_fit(cv.ols(Batches(DATA[["x", "g"]]), DATA["y"].to_numpy()), cv.ols(DATA[["x", "g"]], DATA["y"].to_numpy()))
    same_fit(cv.ols("y ~ . - t", Batches()), cv.ols("y ~ . - t", DATA))


def test_a_result_of_a_spent_source_says_why_it_has_no_residuals():
    with pytest.raises(cv.DataError, match="only once"):
        _ = cv.ols("y ~ x", Batches()()).residuals


def test_passes_are_few(monkeypatch, rng):
    monkeypatch.setattr(plan, "HELD_VALUES", 200_000)
    x = rng.normal(size=200_000)
    data = pd.DataFrame({"x": x, "g": rng.choice(["a", "b"], len(x)), "y": rng.random(len(x)) < 1 / (1 + np.exp(-x))})
    for fit, most in [(partial(cv.ols, "y ~ x + g"), 1), (partial(cv.logit, "y ~ x + g"), 5)]:
        source = Batches(data, range(0, 200_001, 25_000))
        same_fit(result := fit(source), fit(data), 1e-7)
        print(result)
        assert source.calls <= most
    cv.logit("y ~ x + g", small := Batches(data.iloc[:1000]))
    assert small.calls == 1


def test_only_the_columns_in_use_are_read():
    batches = [{"x": [1, 2, 4], "y": [1, 3, 2], "junk": object()}] * 2
    assert cv.ols("y ~ x", batches).n == 6


@pytest.mark.parametrize("held_values", [10, 10**6])
def test_a_generator_may_refill_its_arrays(monkeypatch, held_values):
    monkeypatch.setattr(plan, "HELD_VALUES", held_values)

    def refilled():
        batch = {name: np.empty(50) for name in ("x", "ill")}
        for first in range(0, len(DATA), 50):
            for name, values in batch.items():
                values[:] = DATA[name][first : first + 50]
            yield batch

    same_fit(cv.correlate("x", "ill", refilled(), method="kendall"), cv.correlate("x", "ill", DATA, method="kendall"))
    same_fit(cv.logit("ill ~ x", refilled), cv.logit("ill ~ x", DATA.astype({"ill": float})))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.iloc[:-1],
        lambda d: pd.concat([d, d]),
        lambda d: d.assign(x=d.x[::-1].values),
        lambda d: d.replace({"p": "q"}),
    ],
)
def test_a_source_that_changes_between_passes_is_an_error(change):
    versions = iter([DATA])
    with pytest.raises(cv.DataError, match="has changed"):
        _ = cv.ols("y ~ x + h", lambda: Batches(next(versions, change(DATA)))()).fitted


def test_a_source_may_reorder_and_recut_its_rows():
    rng = np.random.default_rng(1)
    fit = MORE_PASSES["logit"]
    same_fit(fit(lambda: Batches(DATA.sample(frac=1, random_state=rng), [0, rng.integers(300), None])()), fit(DATA))


def test_types_may_drift_as_they_do_in_chunks_of_a_text_file():
    data = DATA.assign(h=DATA.h.where(DATA.index >= 100), w=DATA.w.where(DATA.index != 222))
    text = data.to_csv(index=False)
    for fit in (partial(cv.ols, "y ~ C(w) + h"), partial(cv.logit, "ill ~ w + h")):
        streamed = fit(lambda: pd.read_csv(io.StringIO(text), chunksize=50))
        assert streamed.coef == close(fit(data).coef, 1e-8)


def test_declared_orders_survive_batches_that_lack_levels():
    data = DATA.assign(g=pd.Categorical(DATA.g, ["c", "d", "a", "b"]))
    parts = [part.assign(g=part.g.cat.remove_unused_categories()) for part in Batches(data).parts]
    same_fit(cv.ols("y ~ g", [*parts, data.iloc[:1]]), cv.ols("y ~ g", pd.concat([data, data.iloc[:1]])))
    inferred = [part.astype({"g": "category"}) for part in Batches().parts]
    same_fit(cv.ols("y ~ g", inferred), cv.ols("y ~ g", DATA))


@pytest.mark.parametrize(
    ("batches", "words"),
    [
        ([], "gave no batches"),
        ([np.ones((3, 2))], "must be a table"),
        ([DATA, DATA.drop(columns="x")], r"batch 1.*no column `x`"),
        ([DATA, DATA.astype({"x": str})], r"batch 1.*`x` holds categories here, but numbers"),
        ([DATA, DATA.assign(x=np.inf)], r"`x` is infinite in row 400 "),
        ([DATA, {"x": [1, 2], "y": [1]}], "same length"),
        ([DATA.iloc[:0]], "no rows|have 0 rows"),
    ],
)
@pytest.mark.parametrize("fit", [partial(cv.ols, "y ~ x"), partial(cv.correlate, "x", "y")])
def test_bad_batches(fit, batches, words):
    with pytest.raises(cv.DataError, match=words):
        fit(iter(batches))


@pytest.mark.parametrize("few_values", [0, 10**6])
def test_short_files_are_fitted_as_long_ones_are(few_values, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "FEW_VALUES", few_values)
    for k, part in enumerate(Batches().parts):
        part.to_parquet(tmp_path / f"{k:03}.parquet")
    for formula in ("y ~ x", "y ~ scale(x) * g + h"):
        same_fit(cv.ols(formula, tmp_path), cv.ols(formula, DATA))


def test_a_bad_row_is_placed_in_its_file(tmp_path):
    DATA.to_parquet(tmp_path / "a.parquet")
    DATA.assign(x=DATA.x.where(DATA.index != 7, -1)).to_parquet(tmp_path / "b.parquet")
    for fit in (partial(cv.ols, "y ~ log(x)"), partial(cv.logit, "ill ~ log(x)")):
        with pytest.raises(cv.DataError, match=r"row 7 of .*b\.parquet"):
            fit(str(tmp_path / "*.parquet"))


@pytest.mark.parametrize(
    "scan", [pl.scan_csv, pl.scan_parquet, partial(pl.scan_csv, schema=dict.fromkeys("xy", pl.Float64))]
)
def test_a_lazy_frame_over_a_missing_file(scan, tmp_path):
    with pytest.raises(cv.DataError, match=r"gone\.data") as caught:
        cv.ols("y ~ x", scan(tmp_path / "gone.data"))
    assert isinstance(caught.value, FileNotFoundError)


def test_an_error_of_the_source_itself_comes_through():
    def failing():
        yield DATA
        raise OSError("disk gone")

    for fit in (partial(cv.ols, "y ~ x"), partial(cv.correlate, "x", "y")):
        with pytest.raises(OSError, match="disk gone"):
            fit(failing())


def test_a_column_beside_a_source_must_be_as_long():
    for rows in (399, 401):
        with pytest.raises(cv.DataError, match="beside the source"):
            cv.ols("y ~ x", Batches(), weights=np.ones(rows))


@pytest.mark.parametrize("is_watched", [True, False])
def test_progress_shows_only_in_a_terminal(monkeypatch, capsys, is_watched):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_watched)
    cv.ols("y ~ x", Batches())
    assert ("reading" in capsys.readouterr().err) == is_watched


def test_what_goes_by_position_needs_the_same_order():
    def restless():
        rng = np.random.default_rng(2)
        return lambda: Batches(DATA.sample(frac=1, random_state=rng).reset_index())()

    for use in (
        lambda source: cv.ols("y ~ x", source).residuals,
        lambda source: cv.ols("y ~ x", source).without([3]),
        lambda source: cv.ols("y ~ x", source, lags=3),
        lambda source: cv.ols("y ~ x", source, weights=DATA.w.to_numpy(), se="HC1"),
    ):
        with pytest.raises(cv.DataError, match=r"another order|has changed"):
            use(restless())


def test_a_series_beside_pandas_batches_must_have_their_index():
    same_fit(cv.ols("y ~ x", Batches(), weights=DATA.w), cv.ols("y ~ x", DATA, weights="w"))
    with pytest.raises(cv.DataError, match="different pandas indexes"):
        cv.ols("y ~ x", Batches(), weights=DATA.w.sort_values())


def test_a_dot_does_not_skip_a_column_that_comes_late(tmp_path):
    parts = [DATA[["y", "x"]], DATA[["y", "x", "w"]]]
    for k, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{k}.parquet")
    for fit in (
        partial(cv.ols, "y ~ .", parts),
        partial(cv.ols, "y ~ .", tmp_path),
        partial(cv.LeastSquares("y ~ .").update(parts[0]).update, parts[1]),
    ):
        with pytest.raises(cv.DataError, match=r"Every column is to be used.*`w`"):
            fit()
    assert cv.ols("y ~ x", tmp_path).n == 740


def test_text_that_begins_after_a_long_gap(tmp_path):
    late = DATA.assign(g=DATA.g.where(DATA.index >= 260))
    for k, part in enumerate(Batches(late).parts):
        part.to_parquet(tmp_path / f"{k}.parquet")
    same_fit(cv.logit("ill ~ x + g", tmp_path), cv.logit("ill ~ x + g", late))


def test_a_refused_call_leaves_a_database_free():
    connection = duckdb.connect()
    relation = connection.sql("select i::double - 5 x, i % 7 y, 'g' || (i % 3) g from range(600000) r(i)")
    for fit in (partial(cv.correlate, "g", "y"), partial(cv.ols, "y ~ log(x)"), partial(cv.line, "x", "y", log=True)):
        with pytest.raises(cv.DataError) as kept:
            fit(relation)
        assert kept.value
        assert connection.sql("select 1").fetchall() == [(1,)]


def test_threads_take_turns_at_a_stream():
    fit = cv.ols("y ~ x + g", duckdb.connect().from_df(DATA))
    with ThreadPoolExecutor(4) as threads:
        tables = list(threads.map(lambda _: fit.influence().to_numpy(), range(4)))
    assert all(np.array_equal(tables[0], table) for table in tables)


@pytest.mark.parametrize("missing", ["pairwise", "complete"])
@given(cuts)
@settings(max_examples=15)
def test_a_pearson_matrix_holds_no_rows(missing, bounds):
    numbers = DATA[["y", "x", "t"]].assign(late=np.maximum(DATA.index - 200, 0) * 1e-180, flat=2.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reading, "held", lambda _: pytest.fail("the columns were held"))
        parts = cv.correlation_matrix(Batches(numbers, bounds)(), missing=missing)
    whole = cv.correlation_matrix(numbers, missing=missing)
    assert parts.estimate == close(whole.estimate, floor=1e-14)
    assert (parts.n.tolist(), str(parts)) == (whole.n.tolist(), str(whole))


def test_a_lazy_frame_that_aggregates_is_run_once(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    runs = []

    def noted(frame):
        runs.append(frame.height)
        return frame

    rows = pl.from_pandas(DATA[["x", "y"]]).with_columns(id=pl.int_range(pl.len()) // 2)
    query = rows.lazy().map_batches(noted).group_by("id").agg(pl.all().sum())
    fit = cv.ols("y ~ x + id", query, se="HC1")
    assert runs == [len(DATA)]
    same_fit(fit, cv.ols("y ~ x + id", query.collect(), se="HC1"))
    assert len(list(tmp_path.glob("covary-*"))) == 1
    del fit
    gc.collect()
    assert not list(tmp_path.glob("covary-*"))
