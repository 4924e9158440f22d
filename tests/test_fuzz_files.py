"""A sound file gives the table that was written. A damaged one gives what the damage spared, or a DataError."""

import gzip
import io
import json
from datetime import date, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import covary as cv
from covary.cli import main
from covary.data.columns import as_column
from covary.files import open_files
from fuzzing import answer_or_refusal, assert_enough, cases, mutated
from oracles import close, qr_fit, with_ones
from reading import as_list, needs_workbooks

NAMES = ["y", "x", "g", "day"]
ROWS = [[k * 1.25, 1000 * k - 7, "abé"[k % 3], date(2020, 1 + k, 14 + k)] for k in range(8)]
TABLE = pa.table(dict(zip(NAMES, zip(*ROWS, strict=True), strict=True)))
TEXT = [
    *",;\t|\"' \n\r.-+%$€<>()/:=#e0\0\xa0\ufeff\u2212²٣",
    "\r\n",
    '""',
    "NA",
    "1e999",
    "9" * 400,
    "1,234.5",
    "Total",
]
TEXT += [
    "sep=;\n",
    "0000-00-00",
    "31/02/2020",
    "T25:61",
    "+99:00",
    " PM",
    "Jan",
    "inf",
    "TRUE",
    "#DIV/0!",
    "y,x\n",
    "Y",
]
BYTES = [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff\xfe", b"\xff\xff\xff\x7f", bytes(8), b"PK", b"PAR1"]


def rows_read(path, content):
    """None if the file is refused."""
    path.write_bytes(content)
    with answer_or_refusal((path.name, content)):
        rows = []
        for batch, _, _ in open_files(path, NAMES, ["g"]).read(NAMES):
            assert {len(as_column(batch[name], name).view) for name in NAMES} == {len(batch["y"])}
            rows += rows_of(batch)
        return rows
    return None


def comparable(column):
    """Text as bytes and dates as days since 1970, since damage can put either beyond what Python holds."""
    if isinstance(column, np.ndarray):
        return as_list(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return column.cast(pa.large_binary()).to_pylist()
    if pa.types.is_temporal(column.type):
        return ((np.asarray(column) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")).tolist()
    return column.to_pylist()


def rows_of(table):
    columns = [comparable(table[name]) for name in NAMES]
    return [list(row) for row in zip(*columns, strict=True)]


WRITTEN = rows_of(TABLE)


def assert_has_in_order(rows, wanted, case):
    remaining = iter(rows)
    for row in wanted:
        assert row in remaining, f"{row} is not in {rows}, from {case!r}"


def as_text(rng):
    delimiter = rng.choice(",;\t")
    days = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "%d %b %Y"])
    mark = "," if delimiter == ";" else "."
    lines = [NAMES, *([str(y).replace(".", mark), str(x), g, day.strftime(days)] for y, x, g, day in ROWS)]
    return rng.choice(["", "Results\n\n"]) + "".join(delimiter.join(line) + "\n" for line in lines)


def as_workbook(rows):
    book = openpyxl.Workbook()
    saved = io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def test_damaged_text(tmp_path):
    read = 0
    for rng in cases(400):
        encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
        original = as_text(rng)
        text = mutated(rng, original, TEXT)
        name = "data.csv"
        content = text.encode(encoding, "replace")
        if rng.random() < 0.1:
            name = "data.csv.gz"
            content = gzip.compress(content, mtime=0)
        has_damaged_bytes = rng.random() < 0.2
        if has_damaged_bytes:
            content = mutated(rng, content, BYTES)
        rows = rows_read(tmp_path / name, content)
        lines = original.splitlines()[-len(ROWS) :]
        spared = [row for row, line in zip(WRITTEN, lines, strict=True) if f"\n{line}\n" in text]
        if rows is None or len(spared) < len(ROWS) / 2:  # with so few left, a column may rightly be read as text
            continue
        read += 1
        if has_damaged_bytes:  # they can change any row, and the encoding of the rest
            assert_has_in_order([row[:2] for row in rows], spared_numbers(original, content), content)
        else:
            assert_has_in_order(rows, spared, content)
    assert_enough(read, 400, 0.1)


def spared_numbers(original, content):
    """y and x of the lines that are still whole, and plain ASCII."""
    lines = original.encode().splitlines()[-len(ROWS) :]
    return [row[:2] for row, line in zip(WRITTEN, lines, strict=True) if b"\n" + line + b"\n" in content]


@needs_workbooks
def test_workbooks_with_stray_cells(tmp_path):
    strays = [None, True, 1e308, -1, date.max, date(1900, 1, 1), "=1/0", *(text for text in TEXT if text != "\0")]
    read = 0
    for rng in cases(60):
        cells = [list(row) for row in [NAMES, *ROWS]]
        for _ in range(rng.randint(1, 3)):
            rng.choice(cells)[rng.randrange(4)] = rng.choice(strays)
        rows = rows_read(tmp_path / "data.xlsx", as_workbook(cells))
        if rows is None:
            continue
        read += 1
        spared = [row for row, before, after in zip(WRITTEN, ROWS, cells[1:], strict=True) if before == after]
        assert_has_in_order(rows, spared, cells)
    assert_enough(read, 60, 0.1)


def as_parquet(table, batch_rows):
    saved = io.BytesIO()
    pq.write_table(table, saved, row_group_size=batch_rows)
    return saved.getvalue()


def as_arrow(table, batch_rows):
    saved = io.BytesIO()
    with pa.ipc.new_file(saved, table.schema) as writer:
        writer.write_table(table, batch_rows)
    return saved.getvalue()


BINARY_FORMATS = {
    "arrow": (as_arrow, lambda path: pa.ipc.open_file(path).read_all()),
    "parquet": (as_parquet, lambda path: pq.ParquetFile(path).read()),
}


@pytest.mark.parametrize("suffix", BINARY_FORMATS)
def test_damaged_binary_files(suffix, tmp_path):
    """These files have no checksum, so damage can change a value unseen. The answer is then what pyarrow reads."""
    write, read_whole = BINARY_FORMATS[suffix]
    original = write(TABLE, 5)
    read = 0
    for number, rng in enumerate(cases(100)):
        path = tmp_path / f"{number}.{suffix}"
        rows = rows_read(path, mutated(rng, original, BYTES))
        if rows is not None:
            read += 1
            np.testing.assert_equal(rows, rows_of(read_whole(path)))
    assert_enough(read, 100, 0.12)


def random_table(rng):
    """The numbers have at most 15 digits, which is all that a workbook keeps."""
    rows = rng.choice([20, 21, 50, 200])
    scale = rng.choice([1, 1, 1e-9, 1e9])
    digits = rng.choice([4, 7, 15])
    columns = {
        "y": [float(f"{rng.gauss(0, scale):.{digits}g}") for _ in range(rows)],
        "x": [rng.randint(-10_000, 10_000) for _ in range(rows)],
        "g": rng.choices(["a", "é", "b c", "d,e", "f;g", 'h"i'], k=rows),
        "day": [date(1975, 1, 13) + timedelta(rng.randrange(20_000)) for _ in range(rows)],
    }
    for name in rng.sample(NAMES, rng.randint(0, 2)):
        columns[name][rng.randrange(rows)] = None
    return pa.table({name: columns[name] for name in rng.sample(NAMES, len(NAMES))})


def cells_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def in_any_dialect(rng, table):
    delimiter = rng.choice(",;\t|")
    mark = "," if delimiter == ";" else "."
    days = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "%d %b %Y"])
    missing = rng.choice(["", "NA", "#N/A", "NULL"])
    line_end = rng.choice(["\n", "\r\n", "\r"])

    def spelled(cell):
        if cell is None:
            return missing
        if isinstance(cell, date):
            return cell.strftime(days)
        if isinstance(cell, str):
            return '"' + cell.replace('"', '""') + '"' if delimiter in cell or '"' in cell else cell
        return str(cell).replace(".", mark)

    title = rng.choice([[], ["Results", ""]])
    lines = [*title, *(delimiter.join(map(spelled, row)) for row in cells_of(table))]
    text = line_end.join(lines) + rng.choice(["", line_end])
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


WRITERS = {
    "csv": in_any_dialect,
    "csv.gz": lambda rng, table: gzip.compress(in_any_dialect(rng, table)),
    "parquet": lambda rng, table: as_parquet(table, rng.randint(1, 60)),
    "arrow": lambda rng, table: as_arrow(table, rng.randint(1, 60)),
    "xlsx": lambda rng, table: as_workbook(cells_of(table)),
}


def check_frame(path, table):
    frame = cv.File(path).read()
    assert list(frame) == table.column_names
    np.testing.assert_equal(rows_of(pa.table(frame)), rows_of(table))


def check_fits(path, table):
    x, y = (np.asarray(column) for column in table.select(["x", "y"]).drop_null().columns)
    coef, _ = qr_fit(with_ones(x), y)
    correlation = np.corrcoef(x, y)[0, 1]
    fit = cv.ols("y ~ x", path)
    assert fit.n == len(x)
    assert fit.n_dropped == len(table) - len(x)
    assert fit.coef == close(coef, 1e-8)
    assert cv.LeastSquares("y ~ x").update(path).result().coef == close(coef, 1e-8)
    assert cv.line("x", "y", path, method="ols").slope == close(coef[1], 1e-8)
    assert cv.correlate("x", "y", path).estimate == close(correlation, 1e-8)
    assert cv.correlation_matrix(path, ["x", "y"]).estimate[0, 1] == close(correlation, 1e-8)
    command = CliRunner().invoke(main, ["ols", "y ~ x", str(path), "--json"])
    assert command.exit_code == 0, command.output
    assert json.loads(command.stdout)["terms"]["x"]["estimate"] == close(coef[1], 1e-8)


@pytest.mark.parametrize("check", [check_frame, check_fits])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "arrow", pytest.param("xlsx", marks=needs_workbooks)])
def test_sound_files_give_the_table_that_was_written(suffix, check, tmp_path):
    accepted = 0
    for number, rng in enumerate(cases(20)):
        table = random_table(rng)
        path = tmp_path / f"{number}.{suffix}"
        path.write_bytes(WRITERS[suffix](rng, table))
        with answer_or_refusal(path):
            check(path, table)
            accepted += 1
    assert_enough(accepted, 20, 0.95)


def test_a_frame_is_refused_if_its_text_is_not_utf8(tmp_path):
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table({"y": [1.5], "g": pa.array([b"\x80"]).view(pa.string())}), path)
    with pytest.raises(cv.DataError, match=r"`g` is damaged in .*data\.parquet"):
        cv.File(path).read()
    assert cv.File(path).read(["y"])["y"].tolist() == [1.5]
