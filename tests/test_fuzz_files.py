"""A damaged file gives columns or a DataError."""

import gzip
import io
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from covary.data.columns import as_column
from covary.files import open_files
from fuzzing import answer_or_refusal, cases, mutated
from reading import needs_workbooks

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


def reads(path, content):
    path.write_bytes(content)
    with answer_or_refusal((path.name, content)):
        for batch, _, _ in open_files(path, NAMES, ["g"]).read(NAMES):
            assert {len(as_column(batch[name], name).view) for name in NAMES} == {len(batch["y"])}
        return True
    return False


def as_text(rng):
    delimiter, days = rng.choice(",;\t"), rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "%d %b %Y"])
    mark = "," if delimiter == ";" else "."
    lines = [NAMES, *([str(y).replace(".", mark), str(x), g, day.strftime(days)] for y, x, g, day in ROWS)]
    return rng.choice(["", "Results\n\n"]) + "".join(delimiter.join(line) + "\n" for line in lines)


def as_workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def test_damaged_text(tmp_path):
    read = 0
    for rng in cases(400):
        encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
        content = mutated(rng, as_text(rng), TEXT).encode(encoding, "replace")
        name, content = (
            ("data.csv.gz", gzip.compress(content, mtime=0)) if rng.random() < 0.1 else ("data.csv", content)
        )
        read += reads(tmp_path / name, mutated(rng, content, BYTES) if rng.random() < 0.2 else content)
    assert read > 20


@needs_workbooks
def test_workbooks_with_stray_cells(tmp_path):
    strays = [None, True, 1e308, -1, date.max, date(1900, 1, 1), "=1/0", *(text for text in TEXT if text != "\0")]
    read = 0
    for rng in cases(60):
        rows = [list(row) for row in [NAMES, *ROWS]]
        for _ in range(rng.randint(1, 3)):
            rng.choice(rows)[rng.randrange(4)] = rng.choice(strays)
        read += reads(tmp_path / "data.xlsx", as_workbook(rows))
    assert read > 3


def test_damaged_binary_files(tmp_path):
    pq.write_table(TABLE, tmp_path / "data.parquet", row_group_size=5)
    with pa.ipc.new_file(tmp_path / "data.arrow", TABLE.schema) as writer:
        writer.write_table(TABLE, 5)
    originals = {path.name: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    read = 0
    for rng in cases(200):
        name = rng.choice(list(originals))
        read += reads(tmp_path / name, mutated(rng, originals[name], BYTES))
    assert read > 10
