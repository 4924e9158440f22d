"""What a frame meant, it means when saved: categories, periods, indexes, Spark's dates and Hive's keys."""

import io
import subprocess
import sys
import uuid
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import covary as cv
from covary.files import columnar, open_files
from covary.sources.kinds import reader_of
from oracles import close, same_fit
from reading import read


def saved(frame, folder, route):
    if route == "feather":
        frame.to_feather(folder / "a.feather")
        return folder / "a.feather"
    if route == "folder":
        for k in range(3):
            frame.iloc[30 * k : 30 * k + 30].to_parquet(folder / f"{k}.parquet")
        return folder
    frame.to_parquet(path := folder / "a.parquet", row_group_size=40)
    dataset = pyarrow.dataset.dataset(path)
    return {"path": path, "open": pq.ParquetFile(path), "dataset": dataset, "scanner": dataset.scanner()}[route]


routes = pytest.mark.parametrize("route", ["path", "feather", "folder", "open", "dataset", "scanner"])


@routes
def test_categories_and_periods(frame, route, tmp_path):
    frame = frame.assign(
        g=pd.Categorical(frame.g, ["c", "unused", "a", "b"]),
        h=pd.Categorical(frame.h, ["q", "p"]),
        w=pd.Categorical(frame.w),
        quarter=pd.Series(pd.period_range("1990Q1", periods=90, freq="Q")).mask(frame.index == 4),
    )
    source = saved(frame, tmp_path, route)
    same_fit(cv.logit("h ~ x + g + w + quarter", source), cv.logit("h ~ x + g + w + quarter", frame))
    assert cv.correlation_matrix(source).columns == ["y", "x", "z", "ill", "quarter"]


def test_periods_in_a_process_that_has_not_loaded_pandas(tmp_path):
    pd.DataFrame({"t": pd.period_range("2001", periods=3, freq="Y"), "y": [0, 365, 730]}).to_parquet(tmp_path / "a")
    code = f"import covary as cv; print(cv.ols('y ~ t', {str(tmp_path)!r}).coef[1])"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == close(1)


@routes
@pytest.mark.parametrize("name", [None, "case"])
def test_an_index_is_a_column_only_by_name(frame, route, name, tmp_path):
    frame = frame[["y", "x"]].set_axis(np.arange(90) ** 2).rename_axis(name)
    source = saved(frame, tmp_path, route)
    same_fit(cv.ols("y ~ .", source), cv.ols("y ~ x", frame))
    assert cv.correlation_matrix(source).columns == ["y", "x"]
    if name:
        same_fit(cv.ols("y ~ case", source), cv.ols("y ~ case", frame.reset_index()))
        assert cv.correlation_matrix(source, ["y", "case"]).columns == ["y", "case"]


def test_an_enum_keeps_its_order(frame, tmp_path):
    table = pl.from_pandas(frame).cast({"h": pl.Enum(["q", "p"])})
    table.write_parquet(tmp_path / "a.parquet")
    table.write_ipc(tmp_path / "a.arrow")
    for source in (table, table.lazy(), tmp_path / "a.parquet", tmp_path / "a.arrow"):
        assert cv.logit("h ~ x", source).event == "p"


def test_sparks_timestamps_beyond_2262(tmp_path):
    ends = [datetime(1600, 1, 1), datetime(2020, 5, 1), datetime(2400, 1, 1), datetime(9999, 12, 31)]
    table = pa.table({"end": ends, "y": [end.toordinal() for end in ends]})
    pq.write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    for source in (path, [path, path], pq.ParquetFile(path, coerce_int96_timestamp_unit="us")):
        assert cv.ols("y ~ end", source).coef[1] == close(1)
    for source in (pq.ParquetFile(path), pyarrow.dataset.dataset(path), pyarrow.dataset.dataset(path).scanner()):
        with pytest.raises(cv.DataError, match=r"`end` holds INT96.*Pass the path"):
            cv.ols("y ~ end", source)


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_in_a_delta_encoding(encoding):
    words = ["left", "right"] * 50
    pq.write_table(pa.table({"g": words}), out := io.BytesIO(), use_dictionary=False, column_encoding=encoding)
    assert read(io.BytesIO(out.getvalue())) == {"g": words}


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)], ids=str)
def test_uuids_are_labels(frame, kind, tmp_path):
    ids = [uuid.UUID(int=(k // 5) << 64) if k != 7 else None for k in range(90)]
    table = pa.table(frame).append_column("id", pa.array([own and own.bytes for own in ids], kind))
    pq.write_table(table, tmp_path / "a.parquet")
    named = frame.assign(id=[own and str(own) for own in ids])
    same_fit(cv.ols("y ~ x", tmp_path / "a.parquet", cluster="id"), cv.ols("y ~ x", named, cluster="id"))
    same_fit(cv.ols("y ~ id", table.slice(3)), cv.ols("y ~ id", named[3:]))


def partitioned(folder, *values):
    for k, value in enumerate(values):
        (folder / f"key={value}").mkdir()
        pq.write_table(pa.table({"k": [k]}), folder / f"key={value}" / "0.parquet")
    return folder


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["2.5E-5", "0.5", "1.0E7"], [2.5e-5, 0.5, 1e7]),
        (["3", "NULL", "-1"], [3, None, -1]),
        (["1.500", "NaN"], [1.5, None]),
        (["EU", "NA", "NULL"], ["EU", "NA", None]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["2020-02-03 04%3A05%3A06.5", "NULL"], [datetime(2020, 2, 3, 4, 5, 6, 500_000, timezone.utc), None]),
    ],
)
def test_a_key_has_the_type_of_its_values(words, expected, tmp_path):
    found = read(partitioned(tmp_path, *words))
    assert dict(zip(found["k"], found["key"], strict=True)) == dict(enumerate(expected))


@pytest.mark.parametrize("words", [["09%3A30", "10%3A00"], ["01-02-2024", "02-02-2024"]])
def test_a_doubtful_key_is_refused_unless_it_is_a_label(words, tmp_path):
    with pytest.raises(cv.DataError, match=r"`key` is .* in the path of"):
        read(partitioned(tmp_path, *words))
    levels = [word.replace("%3A", ":") for word in words]
    assert read(tmp_path, labels=["key"])["key"] == read(tmp_path, text_columns=["key"])["key"] == levels


def test_sparks_log_is_passed_over_but_not_deltas(tmp_path):
    (log := partitioned(tmp_path, 1, 2) / "_spark_metadata").mkdir()
    (log / "0").write_text("v1\n")
    assert read(tmp_path) == {"k": [0, 1], "key": [1, 2]}
    log.rename(tmp_path / "_delta_log")
    with pytest.raises(cv.DataError, match="Delta table"):
        read(tmp_path)


@pytest.mark.parametrize("threads", [1, 2])
def test_short_files_share_batches(threads, tmp_path, monkeypatch, request):
    monkeypatch.setattr(columnar, "BATCH_VALUES", 4096)
    request.addfinalizer(lambda: cv.set_threads(None))
    cv.set_threads(threads)
    for k in range(10):
        (tmp_path / f"part={k}").mkdir()
        x = pa.array(range(300 * k, 300 * k + 300), pa.int32() if k == 7 else pa.int64())
        pq.write_table(pa.table({"x": x}), tmp_path / f"part={k}" / "0.parquet")
    assert read(tmp_path) == {"x": list(range(3000)), "part": [row // 300 for row in range(3000)]}
    batches = list(open_files(tmp_path, []).read(["x"]))
    assert [len(table["x"]) for table, _, _ in batches] == [900, 900, 300, 300, 600]
    assert batches[1][2](301) == "row 1 of part=4/0.parquet"


def test_an_open_parquet_file_is_not_buffered_whole(tmp_path, rng):
    pq.write_table(pa.table({"x": rng.normal(size=2_000_000)}), tmp_path / "a", row_group_size=50_000)
    before = pa.total_allocated_bytes()
    parts = reader_of(pq.ParquetFile(tmp_path / "a", pre_buffer=True), ["x"], ()).read(["x"])
    assert max(pa.total_allocated_bytes() for _ in parts) - before < (tmp_path / "a").stat().st_size / 4


def test_a_matrix_passes_over_what_it_cannot_use(frame, tmp_path):
    frame = frame[["y", "x"]]
    table = pa.table(frame.assign(tags=[[1], []] * 45, at=[datetime(2020, 1, 1, 9).time()] * 90))
    pq.write_table(table, tmp_path / "a.parquet")
    frame.assign(at="09:30", day="01/02/2024", note=["#REF!", "a", "b"] * 30).to_csv(tmp_path / "a.csv", index=False)
    for source in (table, table.to_pandas(), pl.from_arrow(table).lazy(), *tmp_path.iterdir()):
        for columns in (None, ["y", "x"]):
            assert cv.correlation_matrix(source, columns).estimate == close(frame.corr().to_numpy())
        assert "`at`" in str(cv.correlation_matrix(source))


def test_read_gives_the_table_that_a_fit_sees(frame, tmp_path):
    text = "Trial\n\nsite;Dose;day\nKew;0,5;31.01.2024\nNA;-;01.02.2024\n\nSource: the lab\n"
    file = cv.File(io.BytesIO(text.encode("utf-16")))
    assert file.read().isna().to_numpy().tolist() == [[False, False, False], [True, True, False]]
    assert file.read().iloc[0].tolist() == ["Kew", 0.5, datetime(2024, 1, 31, tzinfo=timezone.utc)]
    assert list(file.read(["day", "dose"])) == ["day", "dose"]
    frame = frame.assign(g=pd.Categorical(frame.g, ["c", "a", "b"])).set_axis(np.arange(90) ** 2).rename_axis("id")
    back = cv.File(saved(frame, tmp_path, "folder")).read()
    assert back.index.equals(frame.index)
    same_fit(cv.ols("y ~ .", back), cv.ols("y ~ .", frame))


def test_a_categorical_that_became_a_key_stays_a_factor(tmp_path, rng):
    frame = pd.DataFrame({"dose": pd.Categorical([1, 2, 5] * 10), "y": rng.normal(size=30)})
    frame.to_parquet(tmp_path / "saved", partition_cols=["dose"])
    fit = cv.ols("y ~ dose", tmp_path / "saved")
    assert fit.terms == ["Intercept", "dose[T.2]", "dose[T.5]"]
    assert fit.coef == close(cv.ols("y ~ dose", frame).coef)
