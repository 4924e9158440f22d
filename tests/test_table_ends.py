"""Where a table starts and ends: preambles, units, notes, summaries, and the range of rows."""

import io
from functools import partial

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import covary as cv
from covary.cli import main
from reading import needs_workbooks, read

HEADER = ["sample", "old", "new"]
OLD = [41.5, 88.0, 120.5, 163.0, 207.5, 260.0, 333.5]
NEW = [43.0, 86.5, 125.0, 170.5, 211.0, 268.5, 340.0]
CODES = [f"P-{k}" for k in range(7)]
NAMES = ["Ash", "Birch", "Cedar", "Elm", "Fir", "Oak", "Yew"]
MEANS = [round(np.mean(OLD), 1), round(np.mean(NEW), 1)]
SPREADS = [round(np.std(OLD, ddof=1), 1), round(np.std(NEW, ddof=1), 1)]


def as_text(rows):
    return io.BytesIO("".join(",".join(map(str, row)) + "\n" for row in rows).encode())


def as_sheet(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    book.save(saved := io.BytesIO())
    return io.BytesIO(saved.getvalue())


@pytest.fixture(params=[as_text, pytest.param(as_sheet, marks=needs_workbooks)])
def save(request):
    return request.param


def table(labels=CODES):
    return [HEADER, *map(list, zip(labels, OLD, NEW, strict=True))]


def values(source, **options):
    return list(read(source, ["old", "new"], **options).values())


@pytest.mark.parametrize("labels", [CODES, NAMES, range(7), "aabbbcc"], ids=["codes", "names", "numbers", "groups"])
@pytest.mark.parametrize(
    "footer",
    [
        [[], ["Écart type", 1.5, 2.5], ["Cible", 150, 150]],
        [[], ["VK", 58, 57]],
        [[], ["95% limit", 9, 8], ["Q1", 70, 71], ["Q3", 250, 255]],
        [[], ["", *MEANS]],
        [[], ["Summary"], ["n", 7, 7], ["Mean", *MEANS], [], ["Bias", 1, 2], [], ["Checked by AB"]],
        [["Mean", *MEANS], ["SD", *SPREADS], ["CV%", 58, 57]],
        [["n", 7, 7], ["Mean", *MEANS], ["Recovery", 98, 99]],
    ],
)
def test_a_footer_is_never_data_by_default(save, labels, footer):
    rows = table(labels) + footer
    with pytest.raises(cv.DataError, match=r"summaries.*--totals drop.*--rows 1:8"):
        values(save(rows))
    assert values(save(rows), totals="drop") == values(save(rows), rows=(1, 8)) == [OLD, NEW]


def test_a_statistic_is_known_by_its_values(save):
    rows = [*table(), ["Snitt", *MEANS]]
    unlabelled = [row[1:] for row in [*table(), [], ["", *SPREADS]]]
    for own in (rows, unlabelled):
        with pytest.raises(cv.DataError, match="a statistic of the rows above"):
            values(save(own))
        assert values(save(own), totals="drop") == [OLD, NEW]


@pytest.mark.parametrize("labels", [CODES, range(7), "aabbbcc", "aaaaabb"])
@pytest.mark.parametrize("place", range(1, 7))
def test_rows_that_go_on_after_a_gap_are_data(save, labels, place):
    rows = table(labels)
    assert values(save([*rows[:place], [], *rows[place:]])) == [OLD, NEW]


def test_a_doubtful_name_counts_under_codes(save):
    assert values(save([*table(), ["CV%", 58, 57]]), totals="drop") == [OLD, NEW]


def test_other_rows_that_are_data(save):
    assert values(save([*table()[:6], [], ["Q-1", *table()[6][1:]], ["Q-2", *table()[7][1:]]])) == [OLD, NEW]
    assert values(save([own for row in table(NAMES) for own in (row, [])])) == [OLD, NEW]
    assert values(save(table([*CODES[:6], "Control"]))) == [OLD, NEW]
    assert values(save([*table(), [], ["QC", 1, 2]]), totals="keep") == [[*OLD, 1], [*NEW, 2]]


def test_a_footer_under_a_long_table():
    rows = [HEADER, *([f"S{k}", k % 97, k % 89] for k in range(60_000))]
    footer = [[], ["Spread", 28, 26]]
    with pytest.raises(cv.DataError, match=r"Line 60003 .*--rows 1:60001"):
        values(as_text(rows + footer))
    for options in ({"totals": "drop"}, {"rows": (None, 60_001)}):
        assert values(as_text(rows + footer), **options)[1] == [k % 89 for k in range(60_000)]


@pytest.mark.parametrize(
    "note",
    ["Measured twice, in May, by the day shift", "one, two, three, four, five", "Source: the county laboratory, 2021"],
)
def test_closing_notes_with_commas(note):
    assert values(as_text([*table(), [], [note], ["Thanks"]])) == [OLD, NEW]


def test_words_in_a_last_row_of_data_are_no_note():
    with pytest.raises(cv.DataError, match="'lost'"):
        values(as_text([*table(), [], ["P-7", "lost", "lost"]]))


def test_rows_choose_among_tables(save):
    rows = [["Run 1"], *table(), [], ["Run 2"], HEADER, ["a", 1, 2], ["b", 3, 5], ["junk", "?!", "?!"]]
    assert values(save(rows), rows=(2, 9)) == values(save(rows), rows=(None, 9)) == [OLD, NEW]
    assert values(save(rows), rows=(11, 14)) == values(save(rows), header=12, rows=(1, 14)) == [[1, 3], [2, 5]]
    with pytest.raises(cv.DataError, match=r"'\?!' in (line|row) 15"):
        values(save(rows), rows=(12, None))
    with pytest.raises(cv.DataError, match="`rows` given, which must include it"):
        read(save(rows), rows=(3, 9))


def test_a_second_table_is_named_with_the_rows_of_the_first():
    with pytest.raises(cv.DataError, match=r"Line 11 .*--rows 2:9"):
        values(as_text([["Run 1"], *table(), [], ["level", "low"], *[[1, 2]] * 40]))


@pytest.mark.parametrize("rows", [5, (1,), (0, 4), (4, 4), (5, 2), "1:4", (1.0, 4), (True, 4)])
def test_bad_rows(rows):
    with pytest.raises(cv.DataError, match="`rows` must"):
        cv.File("a.csv", rows=rows)


def test_rows_on_the_command_line():
    run = partial(CliRunner().invoke, main, input=as_text([*table(), [], ["SD", *SPREADS]]).getvalue())
    assert "--rows 1:8" in run("correlate old new -").stderr
    for lines in ("1:8", ":8"):
        assert '"n": 7' in run(f"correlate old new - --json --rows {lines}").stdout
    assert run("correlate old new - --rows 8").exit_code == 2


def test_several_rows_of_units(save):
    rows = [HEADER, ["", "mg/L", "mg/L"], ["", "Avg", "Max"], *table()[1:]]
    assert values(save(rows), units_row=True) == [OLD, NEW]
    with pytest.raises(cv.DataError, match="'ND'"):
        values(save([*rows[:2], ["P-9", "ND", "ND"], *rows[3:]]), units_row=True)


@pytest.mark.parametrize("wanted", [(), ("old", "new")])
@pytest.mark.parametrize("delimiter", " ,\t")
@pytest.mark.parametrize("title", ["", "new against old\n", "run one\n"])
def test_a_header_from_savetxt(title, delimiter, wanted):
    saved = io.BytesIO()
    np.savetxt(saved, np.c_[OLD, NEW], delimiter=delimiter, header=f"{title}old{delimiter}new", footer="the end")
    assert read(io.BytesIO(saved.getvalue()), wanted) == {"old": OLD, "new": NEW}


def test_a_number_sign_may_be_a_name():
    assert read(io.BytesIO(b"# x y\n1 2 3\n2 4 5\n")) == {"#": [1, 2], "x": [2, 4], "y": [3, 5]}
    assert read(io.BytesIO(b"# of cars,y\n1,2\n")) == {"# of cars": [1], "y": [2]}


def test_the_header_is_under_any_wider_details(save):
    details = [["Station", "Id", "North", "East"], ["Kew", 12, 51.5, -0.3]]
    assert read(save([*details, *(row[1:] for row in table())])) == {"old": OLD, "new": NEW}


BLOCK = [["Mean", *MEANS], ["S.D.", *SPREADS], ["%CV", 58, 57]]


@pytest.mark.parametrize("labels", [CODES, NAMES])
@pytest.mark.parametrize("names", [["Mean", "S.D.", "%CV"], ["MW", "SA", "VK"], ["", "", ""]])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0], [3, 0, 1, 2]])
def test_a_footer_is_found_wherever_its_labels_stand(save, labels, names, order):
    footer = [[name, *row[1:]] for name, row in zip(names, BLOCK, strict=True)]
    rows = [[[*row, "assay"][k] for k in order] for row in table(labels) + footer]
    with pytest.raises(cv.DataError, match=r"rows=\(1, 8\)"):
        values(save(rows))
    assert values(save(rows), totals="drop") == [OLD, NEW]


def test_summaries_are_found_within_a_table_and_above_it(save):
    header, *data = table(NAMES)
    for rows, repeats in (([header, *data, *BLOCK, *data, *BLOCK], 2), ([header, *BLOCK, *data], 1)):
        with pytest.raises(cv.DataError, match="summaries"):
            values(save(rows))
        assert values(save(rows), totals="drop") == [OLD * repeats, NEW * repeats]


@pytest.mark.parametrize("labels", [["RU", "SA", "SD", "SE", "SG", "SI", "SK"], ["mean", "median", *NAMES[2:]]])
def test_labels_that_only_look_like_summaries(save, labels):
    assert values(save(table(labels))) == [OLD, NEW]


def test_rows_that_a_total_counts_are_data(save):
    rows = table(NAMES)
    rows = [*rows[:6], [], *rows[6:], ["Total", sum(OLD), sum(NEW)]]
    assert values(save(rows), totals="drop") == [OLD, NEW]


def test_a_long_tables_footer_starts_above_its_spread():
    rows = [HEADER, *([f"S{k}", k % 97, k % 89] for k in range(60_000))]
    with pytest.raises(cv.DataError, match="--rows 1:60001"):
        values(as_text([*rows, ["Media", 48, 44], ["DE", 28, 26], ["CV", 58, 57]]))
