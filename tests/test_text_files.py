"""CSV as people save it: each file gives the right values, or a message that names the cause."""

import csv
import io
import math
import random
from datetime import datetime, timezone
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covary as cv
from covary.files import blocks, open_files
from reading import read

CLEAN = "site,dose,mass\nZürich,0.5,3750\nBern,1.25,3800\nGenève,-2,\nBern,4,12500\n"
VALUES = {"site": ["Zürich", "Bern", "Genève", "Bern"], "dose": [0.5, 1.25, -2, 4], "mass": [3750, 3800, None, 12500]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = "".join(f"{k}.5,{k * k % 17},g{k % 3}\n" for k in range(400))


def parse(text, *columns, **options):
    return read(io.BytesIO(text.encode() if isinstance(text, str) else text), columns, **options)


def column(*cells, delimiter=",", **options):
    """The values of cells that stand beside a row number."""
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("k", "x"), *enumerate(cells)])
    return parse(out.getvalue(), "x", **options)["x"]


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a few hundred rows take the route of a large file."""
    for name, size in {"FIRST_BYTES": 200, "BLOCK_BYTES": 1000, "LAST_BYTES": 100}.items():
        monkeypatch.setattr(blocks, name, size)


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    **{name: EUROPEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "mark before a quote": ('"site"' + CLEAN[4:]).encode("utf-8-sig"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "title": "Trial 7, by site\n\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "details": "Response,dose\nRows,4\nDate,2024-01-31\n\n" + CLEAN,
    "group names": ",Measured,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nBern", "\n\n,,\n  \nBern") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": 'dose, site, mass\n0.5, "Zürich", 3750\n1.25, Bern, 3800\n-2, Genève,\n4, Bern, 12500',
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters under the header": CLEAN.replace("\n", ",\n").replace("mass,", "mass"),
    "row names": "".join(f"{k or ''},{line}\n" for k, line in enumerate(CLEAN.splitlines())),
    **{
        f"write.table with {mark!r}": mark.join(['"site"', '"dose"', '"mass"\n"1"', '"Zürich"', "0.5", '3750\n"2"'])
        + mark.join(["", '"Bern"', "1.25", '3800\n"3"', '"Genève"', "-2", 'NA\n"4"', '"Bern"', "4", "12500\n"])
        for mark in " \t;"
    },
    "rule under the header": CLEAN.replace("mass\n", "mass\n----,----,-\n"),
    "header again": CLEAN.replace("Genève", "site,dose,mass\nGenève"),
    "closing notes": CLEAN + "\nSource: the lab\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "thousands commas": CLEAN.replace("3750", '"3,750.0"').replace("3800", '"3,800"'),
    "thousands points": EUROPEAN.replace("3750", "3.750,0").replace("12500", "12.500"),
    "thousands spaces": EUROPEAN.replace("12500", "12\xa0500"),
    **{f"missing as {word}": CLEAN.replace("-2,", f"-2,{word}") for word in ("NA", "#N/A", ".", "-", "None", "NULL")},
}


@pytest.mark.parametrize("wanted", [(), tuple(VALUES)], ids=["all", "named"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_clean_values(variant, wanted):
    assert parse(VARIANTS[variant], *wanted) == VALUES


def test_names_match_whatever_their_case_and_spaces():
    assert parse(" Body  Mass ,DOSE\n1,2\n", "body mass", "dose") == {"body mass": [1], "dose": [2]}
    assert parse("Body Mass,b\n1,2\n", "body_mass") == {"body_mass": [1]}
    assert parse("x,X\n1,2\n", "X", "x") == {"X": [2], "x": [1]}
    assert open_files(cv.File(io.BytesIO(b"A,B\n1,2\n")), ["b"]).names == ("A", "b")


def test_names_may_be_numbers():
    assert parse("name,2019,2020\na,1,2\nb,3,4\n", "2019") == {"2019": [1, 3]}
    assert parse("a,b,2020\n1,2,3\n4,5,6\n")["2020"] == [3, 6]
    assert parse("400,410\n1,2\n3,4\n", header=1) == {"400": [1, 3], "410": [2, 4]}


def test_repeated_header_of_numbers():
    assert parse("400,410\n1,2\n400,410\n400.0,410\n", header=1) == {"400": [1, 400], "410": [2, 410]}


def test_a_very_long_cell():
    assert parse(f"x,note\n1,{'w' * 200_000}\n2,a\n", "x") == {"x": [1, 2]}


def test_very_wide_file():
    names = ",".join(f"gene_{k:030}" for k in range(30_000))
    assert parse(f"{names},x\n{'0,' * 30_000}1.5\n", "x") == {"x": [1.5]}


def test_one_column_with_decimal_commas():
    assert parse("y\n1,5\n2,25\n", "y") == {"y": [1.5, 2.25]}


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("", ["x"], "is empty"),
        ("\ufeff\n\n", ["x"], "is empty"),
        (CLEAN, ["dosee", "mass"], "no column `dosee`. Did you mean `dose`"),
        (EUROPEAN, ["weight"], "The columns are `site`, `dose`, `mass`"),
        ("x,x\n1,2\n", ["x"], "more than one column named `x`"),
        ("x,y\n1,2\n", ["x", "X"], "same column"),
        ("name,2019\na,1\nb,2\n", [], "no row of column names"),
        ("1,2\n3,4\n", [], "no row of column names.*--header 1"),
        ("x,y\n1,2\n3\n5,6\n", ["x"], "Line 3 .* has 1 field where the header has 2"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", ["x"], "Line 4 .* has 2 fields"),
        ("x,y\n1,5,2\n2,5,3\n", ["x"], "Line 2 .* has 3 fields where the header has 2"),
        ('"g","x"\n"a",1,5\n"b",2,5\n', ["x"], "Line 2 .* has 3 fields where the header has 2"),
        ("x y\n1 0.5 2\n2 1.5 3\n", ["x"], "Line 2 .* has 3 fields .*write.table.*row.names = FALSE"),
        ("x\ty\na\t0.5\t2\nb\t1.5\t3\n", [], "Line 2 .* has 3 fields .*write.table"),
        ('"id";"x";"y"\n"1";1;2;\n"2";2;4;9\n"3";3;7;\n', ["x"], "Line 3 .* has 4 fields"),
        ('"id"\t"x"\t"y"\n"a"\t1\t2\t7\n"b"\t2\t4\t3\n', ["x"], "Line 2 .* has 4 fields .*write.table"),
        ("x,y,note\n1,2,\n2,3,\n3,5,4,\n", ["x"], "Line 4 .* has 4 fields"),
        ('x,note\n1,"a\n2,b\n3,c\n', ["x"], "Line 2 .* quote"),
        ('x,note\n1,"a\n2,"b\n3,c\n', ["x"], "Line 2 .* quote"),
        ("x,y\nmm,g\n1,2\n3,4\n", ["x"], "'mm' in line 2.*--units-row"),
        ("Title\n\nx,y\n1,2\n\n18.7mm,4\n5,6\n", ["x"], "`x` holds '18.7mm' in line 6 of the file object"),
        ('x,note\n1,"a\nb"\n<0.5,c\n', ["x"], "'<0.5' in line 4"),
        (CLEAN.encode() + b"\x81\xff\0,1,2\n", ["site"], "--encoding"),
    ],
)
def test_fault_is_named(text, columns, message):
    with pytest.raises(cv.DataError, match=message):
        parse(text, *columns)


def test_options_settle_the_layout():
    assert parse("x,y\nmm,g\n1,2\n", "x", units_row=True) == {"x": [1]}
    assert parse("x:y\n1:2\n", "y", delimiter=":") == {"y": [2]}
    assert parse("x,y\nŁódź,2\n".encode("cp1250"), "x", encoding="cp1250") == {"x": ["Łódź"]}


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"totals": "yes"},
        {"header": 0},
        {"delimiter": ";;"},
        {"delimiter": "\0"},
        {"encoding": "hex"},
        {"units_row": "a"},
    ],
)
def test_bad_option(options):
    with pytest.raises(cv.DataError, match=next(iter(options))):
        cv.File("a.csv", **options)


def test_stray_quotes_within_a_line_are_text():
    assert parse('x,size\n1,5" disk\n2,"Big" Joe\n3,"a,b"\n', "size") == {"size": ['5" disk', "Big Joe", "a,b"]}


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.5", "18.7mm"],
        ["1", "<0.5", "<0.5", "<0.5", "<0.2"],
        ["1.5", "2.5", "ND", "ND", "ND", "ND", "ND"],
        ["1", "#DIV/0!"],
        ["$1.50", "$2.25", "$9"],
        ["kr 12,50", "kr 9,00", "kr 4,25"],
        ["\uff11", "\uff12", "\uff13"],
        ["12%", "15%", "40%"],
        ["(12.5)", "3"],
        ["12.5-", "3"],
        ["1.5", "2.5", "3,5"],
        ["1.5", "2024-01-05", "3"],
        ["TRUE", "FALSE", "TRUE", "TRUE", "TRUE", "1", "0"],
        ["a", "b", "#REF!"],
    ],
)
def test_stray_cells_never_make_a_factor(cells):
    with pytest.raises(cv.DataError, match=r"`x` holds '.*' in line \d"):
        column(*cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["10mg", "20mg", "40mg"] * 3,
        ["1st", "2nd", "3rd"],
        ["<18", "18-25", "26-40", "41-64", "65+"],
        ["0", "low", "high"],
        ["None", "Na", "K"],
        ["+", "-", "++"],
        ["yes", "no"],
        ["Good", "Average", "Poor", "Average"],
        ["Ann", "Bo", "Max"],
        ["A1", "B2", "2024-01"],
    ],
)
def test_categories_stay_text(cells):
    assert column(*cells) == cells


def test_truth_values():
    assert column("TRUE", "false", "NA", "True") == [True, False, None, True]


def test_spellings_of_missing_can_be_changed():
    assert column("EU", "NA", "-", "") == ["EU", None, None, None]
    assert column("EU", "NA", "", not_missing=["NA"]) == ["EU", "NA", None]
    assert column("1", "-999", "-999.0", "ND", "NA", missing_values=[-999, "ND"]) == [1, None, None, None, None]


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["1,234", "987"], ","),
        (["1,234", "2,500"], ";"),
        (["1.234", "2.500"], ";"),
        (["1.234", "987"], "\t"),
        (["1.5", "1,234", "2.25"], ","),
        (["1,5", "1.234", "2,25"], ";"),
    ],
)
def test_ambiguous_separator_names_its_option(cells, delimiter):
    with pytest.raises(cv.DataError, match=r"holds '1[.,]234' in line \d.*ambiguous.*decimal='\.'"):
        column(*cells, delimiter=delimiter)


def test_what_settles_a_separator():
    assert column("1,234", "987", decimal=".") == [1234, 987]
    assert column("1,234", "987", decimal=",") == [1.234, 987]
    assert column("1.234", "987", decimal=",") == [1234, 987]
    assert column("1.234", "987") == [1.234, 987]
    assert column("1,234", "0,987") == [1.234, 0.987]
    assert column("1,234", "1,234,567", "12,34,567") == [1234, 1234567, 1234567]
    assert parse("x;y\n1,234;2,5\n", "x") == {"x": [1.234]}


@pytest.mark.parametrize(("mark", "delimiter"), [(".", ","), (",", ";")])
def test_numbers_are_the_nearest_doubles(mark, delimiter):
    rng, cells = (
        random.Random(1),
        ["0.5", "-0.0", "+3", ".5", "5.", "1e-320", "1.7976931348623157e308", "0." + "9" * 19],
    )
    for _ in range(20_000):
        value = rng.gauss(0, 1) * 10 ** rng.randint(-4, 14)
        halfway = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
        cells += [
            repr(value),
            f"{value:.{rng.randint(0, 22)}{rng.choice('fe')}}",
            f"{halfway:f}"[: rng.randint(18, 23)],
        ]
    cells = [cell for cell in cells if "." in cell or len(cell) < 16]
    assert column(*(cell.replace(".", mark) for cell in cells), delimiter=delimiter) == list(map(float, cells))


def test_a_number_with_an_exponent_groups_no_thousands():
    assert column("4,289e+00", "1,772e+01", delimiter="\t") == [4.289, 17.72]
    assert column("4,289e+00", "\u22121,772e+01", delimiter="\t") == [4.289, -17.72]
    assert column("4.289e+00", "\u22121.772e+01", delimiter=";") == [4.289, -17.72]


@pytest.mark.parametrize("repeats", [1, 60_000])
@pytest.mark.parametrize("written", ["-99,9", " -99,9", "-99,90"])
def test_a_missing_code_with_a_decimal_comma(repeats, written):
    text = "x;y\n" + f"1;0,25\n2;{written}\n3;8,5\n" * repeats
    assert parse(text, "y", missing_values=["-99,9"])["y"] == [0.25, None, 8.5] * repeats


@pytest.mark.parametrize("before", [2, 100_000])
def test_hexadecimal_is_no_number(before):
    with pytest.raises(cv.DataError, match=f"'0x1F' in line {before + 2} "):
        parse("x,y\n" + "1,2\n3,4\n" * (before // 2) + "0x1F,5\n" + "6,7\n" * before, "x")


def test_long_integers_keep_their_digits():
    assert column("1700000000000000001", "", "1700000000000000002") == [1700000000000000001, None, 1700000000000000002]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "2", "NA"], [10, 2, None]),
        (["0.5", "10"], [0.5, 10.0]),
        (["0,5", "10"], [0.5, 10.0]),
        (["TRUE", "false"], [True, False]),
        (["9007199254740993", "9007199254740992"], [9007199254740993, 9007199254740992]),
        (["007", "7"], None),
        (["1.1", "1.10"], None),
        (["1", "2", "3a"], None),
        (["99999999999999999998", "99999999999999999999"], None),
        (["1,234", "5"], None),
    ],
)
def test_labels_keep_their_identity(cells, expected):
    found = column(*cells, labels=["x"])
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in expected or cells]


@pytest.mark.parametrize("cells", [["1.2.10", "1.2.11"], ["2024-13-45", "2024-01-02"], ["2024-01-02", "pilot"]])
def test_labels_that_only_resemble_dates_are_text(cells):
    assert column(*cells, labels=["x"]) == cells


def test_ids_that_a_spreadsheet_rounded():
    with pytest.raises(cv.DataError, match=r"line 3.*rounded"):
        column("12", "1.23457E+18", labels=["x"])


def test_text_columns():
    assert column("1", "2", text_columns=["x"]) == ["1", "2"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31"],
        ["2024/02/01", "2024/1/31"],
        ["01/02/2024", "31/01/2024"],
        ["2/1/2024", "1/31/2024"],
        ["2/1/24", "1/31/24"],
        ["2-01-24", "1-31-24"],
        ["01.02.2024", "31.01.2024"],
        ["1 Feb 2024", "31-Jan-24"],
        ["February 1, 2024", "Jan 31 2024"],
        ["2024-02-01T01:00:00+01:00", "2024-01-31 00:00Z"],
        ["2/1/2024 12:00 AM", "1/31/2024"],
    ],
)
def test_dates(cells):
    assert column(*cells, "NA") == [utc(2024, 2, 1), utc(2024, 1, 31), None]


def test_times_of_day():
    assert column("1/31/2024 12:30:15.5 PM", "1/31/2024 1:05 pm") == [
        utc(2024, 1, 31, 12, 30, 15, 500000),
        utc(2024, 1, 31, 13, 5),
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "'01/02/2024' in line 3.*ambiguous.*--date-order dmy.*--date-order mdy"),
        (["24/01/31", "24/02/15"], "ambiguous.*--date-order ymd"),
        (["31/01/2024", "15/01/2024", "01/31/2024"], "'01/31/2024' in line 4.*day first"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' in line 3.*not a date"),
        (["2024-01-31", "2024-02-20", "soon"], "'soon' in line 4.*not a date"),
        (["1/31/55"], "century"),
        (["2024-11-01", "2024-12-01", "13/01/2024"], "swapped"),
    ],
)
def test_doubtful_dates(cells, message):
    with pytest.raises(cv.DataError, match=message):
        column(*cells)


@pytest.mark.parametrize(("order", "day"), [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))])
def test_date_order_option(order, day):
    assert column("01/02/03", date_order=order) == [utc(*day)]


TABLE = "name,g,x,y\na,A,1.5,10\nb,A,2,30\nc,B,4,20\nd,B,3,50\ne,B,7,40\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (TABLE + "Total,,17.5,150\n", 7),
        (TABLE + "\nTOTAL:,all,17.5,150\n\nSource: the lab\n", 8),
        (TABLE + ",,17.5,150\n", 7),
        (TABLE + "Yhteensä,-,17.5,150\n", 7),
        (TABLE + "Mean,-,3.5,30\nSD,-,2.2,15.8\n", 7),
        (TABLE + "Total,17.5\n", 7),
        (TABLE.replace("c,", "Subtotal,A,3.5,40\nc,"), 4),
        (TABLE.replace("c,", "-,A Total,3.5,40\nc,"), 4),
        (TABLE.replace("c,", "Total,A,3.5,40\nc,") + "Total,B,14,110\n", 4),
        (TABLE.replace("a,A", "Total,-,17.5,150\na,A"), 2),
    ],
)
def test_totals(text, line):
    with pytest.raises(cv.DataError, match=f"Line {line} .* totals.*--totals drop.*--totals keep"):
        parse(text, "x", "y")
    assert parse(text, "x", "y", totals="drop") == parse(TABLE, "x", "y")


def test_totals_can_be_data():
    assert parse(TABLE + "Total,B,1,2\n", "y", totals="keep")["y"][-1] == 2
    assert parse("x,y\n0,0\n1,1\n0,0\n0,0\n1,1\n", "x", "y")["x"] == [0, 1, 0, 0, 1]


@pytest.mark.usefixtures("small_chunks")
class TestLargeFiles:
    def test_late_word_has_its_line(self):
        with pytest.raises(cv.DataError, match=r"'<0\.5' in line 403"):
            parse(f"x,y,g\r\n{ROWS}\n<0.5,1,a\n{ROWS}", "x")

    def test_late_fraction_among_integers(self):
        for text in (f"x,y,g\n{ROWS}1,1.6,a\n{ROWS}", f"x,y,g\n{ROWS}1,1.6,a\n{ROWS}".translate({44: ";", 46: ","})):
            assert parse(text, "x", "y")["y"][399:402] == [399 * 399 % 17, 1.6, 0]

    def test_numbers_after_a_long_run_of_words(self):
        with pytest.raises(cv.DataError, match="rows before hold only words"):
            parse("x,y,g\n" + "ND,1,a\n" * 300 + ROWS, "x")

    def test_long_integers_keep_their_digits(self):
        stamps = [1700000000000000001 + k for k in range(300)]
        assert column(*stamps, "NA", *stamps) == [*stamps, None, *stamps]

    def test_late_first_value(self):
        assert parse("x,y,g\n" + ",1,a\n" * 300 + ROWS, "x")["x"][299:301] == [None, 0.5]

    def test_late_word_among_labels(self):
        assert read(io.BytesIO(f"x,y,g\n{ROWS}1,A7,a\n{ROWS}".encode()), labels=["y"])["y"][:3] == ["0", "1", "4"]

    def test_late_plus_after_dashes(self):
        with pytest.raises(cv.DataError, match="--not-missing"):
            parse("x,g\n1,a\n" + "1,-\n" * 300 + "1,+\n", "g")

    def test_date_order_from_a_late_row(self):
        assert column(*["01/02/2024"] * 300, "01/13/2024")[0] == utc(2024, 1, 2)

    def test_totals_at_the_end(self):
        with pytest.raises(cv.DataError, match=r"Line 402 .* totals"):
            parse(f"x,y,g\n{ROWS}1,2,Total\n", "x", "y")

    def test_unclosed_quote_swallows_nothing(self):
        with pytest.raises(cv.DataError, match=r"Line 402 .* quote"):
            parse(f'x,y,g\n{ROWS}1,2,"a\n{ROWS}', "x")

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    def test_rows_are_placed_on_every_pass(self, encoding):
        text = "Title\nx,y,g\n" + ROWS.replace("200.5", "\n,,\n200.5").replace("300.5", "\n300.5")
        files = open_files(cv.File(io.BytesIO(text.encode(encoding))), ["x"])
        lines = {line.partition(",")[0]: f"line {k}" for k, line in enumerate(text.splitlines(), 1)}
        for _ in range(2):
            batches = list(files.read(["x"]))
            assert len(batches) > 4
            assert sum(len(table["x"]) for table, _, _ in batches) == 400
            for table, _, locate in batches:
                for row in (0, len(table["x"]) - 1):
                    assert locate(row) == lines[str(table["x"][row])]


def test_quoted_line_ends_in_a_long_file():
    rows = [(k / 8, f'w{k}\n"{"b" * (k % 50)},\r\nw') for k in range(20_000)]
    csv.writer(out := io.StringIO()).writerows([("x", "g"), *rows])
    found = parse(out.getvalue(), "x", "g")
    assert list(zip(found["x"], found["g"], strict=True)) == rows


def test_late_accents_after_plain_text():
    text = "x,g\n" + ("1," + "a" * 1000 + "\n") * 1100 + "2,é\n"
    assert parse(text, "g")["g"][-1] == "é"
    with pytest.raises(cv.DataError, match="--encoding cp1252"):
        parse(text.encode("cp1252"), "g")


WORDS = st.text('ab,;"\n é', max_size=6).map(lambda text: f"w{text}w")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False) | st.none(), WORDS), min_size=1, max_size=60),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    st.integers(8, 200),
)
def test_chunking_changes_no_value(rows, delimiter, line_end, quoting, stray_quote, size):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=line_end, quoting=quoting).writerows([("x", "g"), *rows])
    if stray_quote:
        out.write(f'0.5{delimiter}w5"{line_end}' * 9)
        rows = rows + [(0.5, 'w5"')] * 9
    with pytest.MonkeyPatch.context() as patch:
        for name in ("FIRST_BYTES", "BLOCK_BYTES", "LAST_BYTES"):
            patch.setattr(blocks, name, size)
        found = parse(out.getvalue(), "x", "g", totals="keep", decimal=".")
    assert list(zip(found["x"], found["g"], strict=True)) == rows


@pytest.mark.parametrize("before", [1, 60_000])
@pytest.mark.parametrize("notes", [['"', "a", "b", '"'], ['"', '"'], ['"odd', "a", 'pipe of 5"']])
def test_quotes_never_swallow_rows(notes, before):
    lines = [f"{k}.5,{note}" for k, note in enumerate(["dry"] * before + notes + ["wet"] * before)]
    with pytest.raises(cv.DataError, match=f"Line {before + 2} .* quote .*ditto"):
        parse("x,note\n" + "\n".join(lines), "x")


def test_a_ditto_mark_is_no_level():
    with pytest.raises(cv.DataError, match=r"line 3.*ditto"):
        column("dry", '"', "wet")
    assert column("dry", '"', text_columns=["x"]) == ["dry", '"']


@pytest.mark.parametrize(
    "cells",
    [
        ["09:30", "10:15"],
        ["9:30:05 AM", "1:00:00 PM"],
        ["65:12.5", "58:03.1"],
        ["2024-03-01 09:30 CET", "2024-07-01 09:30 CEST"],
        ["2024-03-01T09:30:00 Europe/Oslo"] * 2,
        ["Fri Mar 01 09:30:00 PST 2024"] * 2,
    ],
)
def test_times_are_levels_only_on_request(cells):
    with pytest.raises(cv.DataError, match=r"line 2.*--text-column x"):
        column(*cells)
    assert column(*cells, text_columns=["x"]) == column(*cells, labels=["x"]) == cells


@pytest.mark.parametrize("cells", [["1:10", "1:40", "1:80"], ["08:00-09:00", "09:00-10:00"]])
def test_ratios_and_ranges_are_no_times(cells):
    assert column(*cells) == cells


@pytest.mark.parametrize("name", [b"caf\xe9\x9d", b"\x81", b"\xc3\xa9\xe9"])
def test_the_encoding_that_is_advised_works(name):
    text = b"x,name\n" + b"1,a\n" * 5 + b"2," + name + b"\n"
    with pytest.raises(cv.DataError, match="--encoding") as caught:
        parse(text, "x", encoding="utf-8")
    assert parse(text, "x", encoding=str(caught.value).split("'")[1])["x"] == [1] * 5 + [2]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("columns", [["x"], ["x", "y", "g"]])
@pytest.mark.parametrize("lines", ["1,2", "1,2,a,b", "1,2\n1,2,a,b", '1,"2,a"'])
def test_a_late_row_of_the_wrong_length(lines, columns):
    with pytest.raises(cv.DataError, match=r"Line 402 .* fields"):
        parse(f"x,y,g\n{ROWS}{lines}\n{ROWS}", *columns)


@pytest.mark.usefixtures("small_chunks")
def test_a_late_point_among_decimal_commas():
    with pytest.raises(cv.DataError, match=r"'1\.234' in line 402"):
        parse("x;y\n" + "0,5;1\n" * 400 + "1.234;1\n" + "0,5;1\n" * 400, "x")


@pytest.mark.usefixtures("small_chunks")
def test_every_pass_gives_the_same_bits():
    files = open_files(cv.File(io.BytesIO(("x,y\n" + "-0,1\n" * 900 + "0.5,1\n" * 900).encode())), ["x"])
    first, second = (b"".join(table["x"].tobytes() for table, _, _ in files.read(["x"])) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("rows", [8, 100_000])
@pytest.mark.parametrize("fit", [cv.ols, cv.logit])
def test_an_empty_column_is_named(fit, rows):
    text = "y,x,wind\n" + "".join(f"{k % 2},{k % 7},\n" for k in range(rows))
    with pytest.raises(cv.DataError, match=r"no values at all in `wind`\.$"):
        fit("y ~ x + wind", cv.File(io.BytesIO(text.encode())))
