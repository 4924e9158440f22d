"""Paths, typed formats and workbooks."""

import bz2
import gc
import gzip
import io
import lzma
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import zipfile
from datetime import date, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import covary as cv
from covary.files import columnar, is_file, open_files
from reading import as_list, needs_workbooks, read

VALUES = {"Sepal.Length": [1.5, None, 3.0], "g": ["a", "b", None], "k": [1, 2, 3]}
TEXT = b"Sepal.Length,g,k\n1.5,a,1\n,b,2\n3,,3\n"


def parquet(values=VALUES, **options):
    pq.write_table(pa.table(values), out := io.BytesIO(), **options)
    return out.getvalue()


def ipc(new=pa.ipc.new_file, values=VALUES, **options):
    table = pa.table(values)
    with new(out := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=2)
    return out.getvalue()


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(out := io.BytesIO())
    return io.BytesIO(out.getvalue())


def write(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


SHEET = [list(VALUES), *zip(*VALUES.values(), strict=True)]
FORMATS = {
    "a.parquet": parquet(row_group_size=2),
    "a.parquet.gz": gzip.compress(parquet()),
    "a.arrow": ipc(),
    "a.feather": ipc(compression="zstd"),
    "a.arrows": ipc(pa.ipc.new_stream),
    "a.arrows.gz": gzip.compress(ipc(pa.ipc.new_stream)),
    "a.arrow.bz2": bz2.compress(ipc()),
    "a.csv.gz": gzip.compress(TEXT[:20]) + gzip.compress(TEXT[20:]),
    "a.csv.bz2": bz2.compress(TEXT),
    "a.csv.xz": lzma.compress(TEXT),
    "a.csv.zst": pa.compress(TEXT, "zstd", asbytes=True),
    "a.csv.lz4": pa.compress(TEXT, "lz4", asbytes=True),
    "a.zip": zipped(**{"a.csv": TEXT, "__MACOSX/._a.csv": b"x"}),
    "a.XLSX": workbook(data=SHEET).getvalue(),
}


@pytest.mark.parametrize("name", [pytest.param(own, marks=[needs_workbooks] * ("XLSX" in own)) for own in FORMATS])
def test_format(name, tmp_path):
    path = write(tmp_path, FORMATS) / name
    assert read(path) == read(io.BytesIO(FORMATS[name])) == VALUES
    assert read(path, ["K", "g"]) == {"K": VALUES["k"], "g": VALUES["g"]}
    assert sum(len(table["k"]) for table, _, _ in open_files(path, []).read(["k"])) == 3


@pytest.mark.parametrize("name", FORMATS)
def test_truncated_file_is_named(name, tmp_path):
    content = FORMATS[name]
    with pytest.raises(cv.DataError, match=f"{name}.*corrupt"):
        read(write(tmp_path, {name: content[: len(content) - 12]}) / name)


@pytest.mark.parametrize("content", [parquet(pa.table(VALUES)[:0]), ipc(values=pa.table(VALUES)[:0]), b"g,k\n"])
def test_no_rows_give_one_empty_batch(content):
    ((table, _, _),) = open_files(cv.File(io.BytesIO(content)), ["k"]).read(["k"])
    assert {name: as_list(values) for name, values in table.items()} == {"k": []}


def test_what_is_a_file(tmp_path):
    assert all(map(is_file, ["a.csv", tmp_path, ["a", tmp_path], cv.File("a")]))
    assert not any(map(is_file, [[], [1, 2], ["a", 1], {"a": [1]}, None]))
    with pytest.raises(cv.DataError, match="binary mode"):
        cv.File(io.StringIO("x\n1\n"))


def test_importing_loads_no_reader():
    code = "import sys, covary.files; print({'pyarrow', 'chardet', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_globs_directories_and_lists(tmp_path):
    files = {"b.csv": b"y;X\n0;2,5\n", "a.csv": b"x\n1\n", "more/c.parquet": parquet({"x": [3]})}
    folder = write(tmp_path / "data [1]", files | {"_SUCCESS": b"", ".a.csv.crc": b"?", "~$a.xlsx": b"?"})
    assert read(folder, ["x"]) == read(f"{folder}/*", ["x"]) == read(f"{folder}/**", ["x"]) == {"x": [1, 2.5, 3]}
    assert read(f"{folder}/*.csv", ["x"]) == {"x": [1, 2.5]}
    assert read([folder / "b.csv", folder / "a.csv"], ["x"]) == {"x": [2.5, 1]}


@pytest.mark.parametrize("name", ["none.csv", "*.csv", ""])
def test_nothing_there(name, tmp_path):
    with pytest.raises(cv.DataError, match=tmp_path.name) as caught:
        read(tmp_path / name)
    assert isinstance(caught.value, FileNotFoundError)


def test_url_is_not_fetched():
    with pytest.raises(cv.DataError, match="is a URL"):
        read("https://example.invalid/a.csv")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"b.parquet": parquet({"x": ["a"]})}, "`x` holds numbers in .*a.parquet, but text in .*b.parquet"),
        ({"b.csv": b"x\n2024-01-01\n"}, "`x` holds numbers in .*a.parquet, but dates in .*b.csv"),
        ({"b.parquet": parquet({"y": [1]})}, "b.parquet has no column `x`"),
        ({"b.parquet": b"x\n1\n"}, "b.parquet is corrupt"),
        ({"b.csv": b""}, "b.csv is empty"),
        ({"b.zip": zipped(a=b"x\n1\n", b=b"x\n2\n")}, "b.zip is an archive of 2 files"),
        ({"k=1/b.parquet": parquet({"x": [1]})}, "key `k`"),
    ],
)
def test_bad_second_file(second, message, tmp_path):
    with pytest.raises(cv.DataError, match=message):
        read(write(tmp_path, {"a.parquet": parquet({"x": [1]}), **second}), ["x"])


def test_empty_column_fits_any_type(tmp_path):
    write(tmp_path, {"a.parquet": parquet({"x": pa.nulls(1, pa.float64())}), "b.parquet": parquet({"x": ["a"]})})
    assert read(tmp_path) == {"x": [None, "a"]}


def test_labels_have_one_type_across_files(tmp_path):
    assert read(write(tmp_path, {"a.csv": b"g\n1\n", "b.csv": b"g\nA1\n"}), labels=["g"]) == {"g": ["1", "A1"]}


def test_partition_keys(tmp_path):
    folders = ["year=2023/site=a%2Fb/id=007", "year=2024/site=__HIVE_DEFAULT_PARTITION__/id=8"]
    root = write(tmp_path / "run=1", {f"{name}/0.parquet": parquet({"x": [k, k]}) for k, name in enumerate(folders)})
    keys = {"year": [2023, 2023, 2024, 2024], "site": ["a/b", "a/b", None, None], "id": ["007", "007", "8", "8"]}
    assert read(root) == {"x": [0, 0, 1, 1], **keys}
    assert read(root, ["year"]) == read(sorted(root.rglob("*.parquet")), ["year"]) == {"year": keys["year"]}
    assert open_files(root, []).rows == 4


def test_one_large_row_group_comes_in_batches(monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_VALUES", 4096)
    files = open_files(cv.File(io.BytesIO(parquet({"x": range(3000), "g": ["a", "b"] * 1500}))), [])
    batches = [(len(table["x"]), locate(1)) for table, _, locate in files.read(["x", "g"])]
    assert batches == [(1024, "row 1"), (1024, "row 1,025"), (952, "row 2,049")]


def test_text_options_are_not_ignored_for_typed_files():
    with pytest.raises(cv.DataError, match="`missing_values` applies to text files"):
        read(io.BytesIO(parquet()), missing_values=[3])


def test_pipe_is_read_twice_and_leaves_no_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(TEXT,)).start()
    source = cv.File(pipe)
    for _ in range(2):
        assert [as_list(table["k"]) for table, _, _ in open_files(source, ["k"]).read(["k"])] == [[1, 2, 3]]
    del source
    gc.collect()
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("wanted", [(), tuple(VALUES)])
@needs_workbooks
def test_table_anywhere_in_a_workbook(wanted):
    rows = [
        ["Trial 7"],
        [],
        *([None, *row] for row in SHEET[:2]),
        [],
        *([None, *row] for row in SHEET[2:]),
        [],
        ["Checked by AB"],
    ]
    assert read(workbook(notes=[["About"], ["These are the data."]], data=rows), wanted) == VALUES


@needs_workbooks
def test_choice_of_sheet():
    def hide(book):
        book["old"].sheet_state = "hidden"

    sheets = {"new": [["x", "y"], [1, 2]], "old": [["x", "y"], [3, 4]]}
    with pytest.raises(cv.DataError, match=r"more than one sheet: `new`, `old`.*--sheet new"):
        read(workbook(**sheets), ["x"])
    with pytest.raises(cv.DataError, match="no sheet 3"):
        read(workbook(**sheets), ["x"], sheet=3)
    assert read(workbook(**sheets), ["x"], sheet="OLD") == read(workbook(**sheets), ["x"], sheet=2) == {"x": [3]}
    assert read(workbook(hide, **sheets), ["x"]) == {"x": [1]}


@needs_workbooks
def test_cells_of_a_workbook():
    rows = [
        ["x", "day", "ok", "took", "id"],
        [1.234, date(2024, 1, 2), True, timedelta(hours=36), 7],
        ["2,5", datetime(2024, 1, 3, 12), "false", timedelta(hours=6), "007"],
        ["#N/A", None, None, None, 1234567890123],
    ]
    assert read(workbook(data=rows), rows[0], labels=["id"]) == {
        "x": [1.234, 2.5, None],
        "day": [datetime(2024, 1, 2, tzinfo=timezone.utc), datetime(2024, 1, 3, 12, tzinfo=timezone.utc), None],
        "ok": [True, False, None],
        "took": [1.5, 0.25, None],
        "id": ["7", "007", "1234567890123"],
    }


@needs_workbooks
def test_cell_merged_down_holds_for_its_rows():
    book = workbook(lambda book: book["data"].merge_cells("A2:A3"), data=[["g", "x"], ["a", 1], [None, 2], [None, 3]])
    assert read(book)["g"] == ["a", "a", None]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["c", "<0.5"], "`x` holds '<0.5' in row 5"),
        (["c", "#DIV/0!"], "'#DIV/0!' in row 5"),
        (["Total", 3], "Row 5 .* totals"),
    ],
)
@needs_workbooks
def test_fault_in_a_workbook(last, message):
    with pytest.raises(cv.DataError, match=message):
        read(workbook(data=[["Title"], ["g", "x"], ["a", 1], ["b", 2], last]), ["x"])


def with_formula_results(saved, is_marked):
    """A workbook whose formulas have these saved results."""
    with zipfile.ZipFile(workbook(data=[["x", "y"], [1, 2], [3, "=A3-3"]])) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    parts = {name: re.sub(r"</f><v ?/>|</f><v></v>", f"</f>{saved}", text) for name, text in parts.items()}
    if not is_marked:
        parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    return io.BytesIO(zipped(**parts))


@needs_workbooks
@pytest.mark.parametrize(("saved", "is_marked"), [("<v>0</v>", True), ("<v/>", True), ("", False)])
def test_a_formula_that_was_never_calculated(saved, is_marked):
    with pytest.raises(cv.DataError, match=r"`y` .* row 3 .*formula.*recalculate"):
        read(with_formula_results(saved, is_marked), ["y"])
    assert read(with_formula_results(saved, is_marked), ["x"]) == {"x": [1, 3]}


@needs_workbooks
def test_last_rows_of_formulas_alone_are_not_lost():
    with pytest.raises(cv.DataError, match=r"row 4 .*formula"):
        read(workbook(data=[["x", "y"], [1, 2], [2, 5], ["=A3+1", "=B3*2"]]), ["x"])


@needs_workbooks
def test_a_formula_gives_its_saved_result():
    assert read(with_formula_results("<v>0</v>", False), ["y"]) == {"y": [2, 0]}
    assert read(with_formula_results("<v>7</v>", True), ["y"]) == {"y": [2, 7]}


def open_document(last_cell):
    def cell(value):
        kind = 'office:value-type="string"' if value in "xy" else f'office:value-type="float" office:value="{value}"'
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    spaces = " ".join(
        f'xmlns:{own}="urn:oasis:names:tc:opendocument:xmlns:{own}:1.0"' for own in ("office", "table", "text")
    )
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="data">'
        f"<table:table-row>{cell('x')}{cell('y')}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="2">{cell("1")}{cell("2")}</table:table-row>'
        f'<table:table-row>{cell("3")}<table:table-cell table:formula="of:=1/0" {last_cell}</table:table-cell>'
        "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return io.BytesIO(zipped(**parts, **{"content.xml": content}))


@needs_workbooks
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ('office:value-type="string" office:string-value=""><text:p>#DIV/0!</text:p>', "'#DIV/0!' in row 4"),
        ('office:value-type="float" office:value="0"><text:p>Err:502</text:p>', "'Err:502' in row 4"),
        (">", "row 4 .*formula"),
    ],
)
def test_a_failed_formula_in_an_open_document(cell, message):
    with pytest.raises(cv.DataError, match=message):
        read(open_document(cell), ["y"])
    assert read(open_document(cell), ["x"]) == {"x": [1, 1, 3]}


@pytest.mark.whole_process
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_is_refused_and_does_not_hang(tmp_path):
    path = write(tmp_path, {"a.csv": TEXT}) / "a.csv"
    assert read(path) == VALUES
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(cv.DataError, match="spawn"):
        pool.apply_async(read, (path,)).get(30)
