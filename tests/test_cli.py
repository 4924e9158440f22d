"""The command line gives the library's results, and its errors as one message."""

import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner

import covary as cv
from covary.cli import main
from covary.cli.advice import with_flags

ROOT = Path(__file__).parents[1]
PENGUINS = ROOT / "examples" / "penguins.csv"
X, Y = "body_mass_g", "flipper_length_mm"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, text=None, status=0):
    """The text is standard input; by default it is the penguins."""
    result = CliRunner().invoke(main, shlex.split(line), input=PENGUINS.read_bytes() if text is None else text)
    assert result.exit_code == status, result.output
    return result


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in leaves(item, (*path, str(name))).items()}


def assert_same_json(text, expected):
    close = {
        key: pytest.approx(leaf, rel=1e-9) if type(leaf) is float else leaf for key, leaf in leaves(expected).items()
    }
    assert leaves(json.loads(text)) == close


CALLS = {
    f"correlate {X} {Y} -": lambda d: cv.correlate(X, Y, d),
    f"correlate {X} {Y} - --method Spearman --alternative greater --level 0.9 --given year,bill_depth_mm": lambda d: (
        cv.correlate(X, Y, d, method="spearman", alternative="greater", level=0.9, given=["year", "bill_depth_mm"])
    ),
    "matrix -": cv.correlation_matrix,
    f"matrix - --columns {X} --columns {Y},year --adjust holm --missing complete": lambda d: cv.correlation_matrix(
        d, [X, Y, "year"], adjust="holm", missing="complete"
    ),
    f"ols '{Y} ~ .' -": lambda d: cv.ols(f"{Y} ~ .", d),
    f"ols '{Y} ~ {X} + C(year)' - --se hc3 --weights year": lambda d: cv.ols(
        f"{Y} ~ {X} + C(year)", d, se="HC3", weights="year"
    ),
    f"ols '{Y} ~ {X}' - --cluster island": lambda d: cv.ols(f"{Y} ~ {X}", d, cluster="island"),
    f"ols '{Y} ~ {X}' - --se HAC --lags 0": lambda d: cv.ols(f"{Y} ~ {X}", d, se="HAC", lags=0),
    f"logit 'sex ~ {X}' - --firth": lambda d: cv.logit(f"sex ~ {X}", d, firth=True),
    f"logit 'species ~ {X}' - --event Adelie": lambda d: cv.logit(f"species ~ {X}", d, event="Adelie"),
    f"logit 'year ~ {X}' - --event 2008": lambda d: cv.logit(f"year ~ {X}", d, event=2008),
    f"line {X} {Y} - --log --robust": lambda d: cv.line(X, Y, d, log=True, robust=True),
    f"line {X} {Y} - --method ma --no-intercept": lambda d: cv.line(X, Y, d, method="ma", intercept=False),
    f"line {X} {Y} - --across species": lambda d: cv.compare_lines(X, Y, "species", d),
    f"compare {X} {Y} - --method deming --decision-levels 3000,4000 --allowable-bias 5%": lambda d: cv.compare_methods(
        X, Y, d, method="deming", decision_levels=[3000, 4000], allowable_bias="5%"
    ),
}


@pytest.mark.parametrize("line", CALLS)
def test_command_gives_the_librarys_result(line):
    expected = CALLS[line](pd.read_csv(PENGUINS))
    assert_same_json(run(f"{line} --json").stdout, expected.to_dict())
    assert run(line).stdout == f"{expected}\n"


def test_further_analyses():
    fit = cv.ols(f"{Y} ~ {X}", pd.read_csv(PENGUINS))
    further = {
        "check": fit.check(),
        "bootstrap": fit.bootstrap(500, seed=0, method="bca"),
        "permutation": fit.permutation_test(99, seed=0),
    }
    line = f"ols '{Y} ~ {X}' - --check --bootstrap 500 --bca --permutation 99 --seed 0"
    expected = fit.to_dict() | {name: result.to_dict() for name, result in further.items()}
    assert_same_json(run(f"{line} --json").stdout, expected)
    assert run(f"{line} --report").stdout.startswith(fit.report())
    result = run(f"{line} --csv")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table["bootstrap_conf_low"].tolist() == pytest.approx(further["bootstrap"].tidy()["conf_low"].tolist())
    assert str(further["check"]) in result.stderr


def test_bootstrap_needs_no_count():
    assert json.loads(run(f"correlate {X} {Y} --bootstrap - --json").stdout)["bootstrap"]["reps"] == 10_000


@pytest.mark.parametrize(("levels", "event"), [(("TRUE", "FALSE"), "false"), (("1", "0"), "0"), (("yes", "no"), "no")])
def test_outcomes(levels, event):
    text = "y,x\n" + "".join(f"{levels[k % 3 == 0]},{k * k % 7}\n" for k in range(30))
    usual, other = (json.loads(run(f"logit y~x - --json {flag}", text).stdout) for flag in ("", f"--event {event}"))
    expected = cv.logit("y ~ x", {"y": [k % 3 != 0 for k in range(30)], "x": [k * k % 7 for k in range(30)]})[
        "x"
    ].estimate
    assert usual["terms"]["x"]["estimate"] == pytest.approx(expected)
    assert other["terms"]["x"]["estimate"] == pytest.approx(-expected)


def test_event_that_is_text_but_looks_like_a_number():
    text = "y,x\n" + "".join(f"{k % 2},{k * k % 7}\n" for k in range(30))
    assert json.loads(run("logit y~x - --json --text-column y --event 0", text).stdout)["event"] == "0"


def test_reading_options_and_several_files():
    Path("a.txt").write_text("x:y\nmm:g\n1.000:2\n2.000:-9\n3.000:5\nTotal:7\n")
    Path("b.txt").write_text("y:x\ng:mm\n9:4.000\n")
    line = "ols y~x a.txt b.txt --delimiter : --decimal , --units-row --totals drop --missing-value -9 --json"
    expected = cv.ols("y ~ x", {"x": [1000, 3000, 4000], "y": [2, 5, 9]})
    assert json.loads(run(line).stdout)["terms"]["x"]["estimate"] == pytest.approx(expected["x"].estimate)


FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "a;=1+1", "b\t=1+1", "c\r=1+1"]


def assert_no_formula(output):
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(output), delimiter=delimiter):
            assert not [cell for cell in row if re.match(r"\s*([=+@]|-(?![\d.e-]+$))", cell)]


def test_csv_holds_no_formula():
    frame = pd.DataFrame({name: [1, 3, 2, 5, -k] for k, name in enumerate(FORMULAS)})
    output = run("matrix - --csv --delimiter ,", frame.to_csv(index=False, quoting=csv.QUOTE_ALL)).stdout
    assert_no_formula(output)
    table = pd.read_csv(io.StringIO(output))
    assert table["x"][0] == "'=1+1"
    assert table["estimate"].tolist() == pytest.approx(cv.correlation_matrix(frame).tidy()["estimate"].tolist())


def test_csv_has_the_bias_at_decision_levels():
    line = f"compare {X} {Y} - --decision-levels 3000,4000 --allowable-bias 5% --bootstrap 200 --seed 1 --csv"
    rows = pd.read_csv(io.StringIO(run(line).stdout)).set_index("term").loc[["bias_at[3000]", "bias_at[4000]"]]
    fit = cv.compare_methods(X, Y, pd.read_csv(PENGUINS), decision_levels=[3000, 4000], allowable_bias="5%")
    expected = fit.bootstrap(200, seed=1).bias_at
    assert rows["estimate"].tolist() == pytest.approx(expected["estimate"].tolist())
    assert rows["bootstrap_conf_low"].tolist() == pytest.approx(expected["conf_low"].tolist())
    assert rows["bootstrap_verdict"].tolist() == expected["verdict"].tolist()


def test_groups():
    output = run(f"ols '{Y} ~ {X}' - --by species,year --csv").stdout
    expected = cv.ols(f"{Y} ~ {X}", pd.read_csv(PENGUINS), by=["species", "year"]).tidy()
    table = pd.read_csv(io.StringIO(output))
    assert table[["species", "year"]].to_numpy().tolist() == expected[["species", "year"]].to_numpy().tolist()
    assert table["std_error"].tolist() == pytest.approx(expected["std_error"].tolist())


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"])
def test_dates_stay_dates_as_keys_and_clusters(form):
    days = pd.to_datetime(["2023-12-20", "2024-01-15", "2024-02-03"] * 4)
    frame = pd.DataFrame({"day": days, "x": range(12), "y": [k * k % 11 for k in range(12)]})
    text = frame.to_csv(index=False, date_format=form)
    table = pd.read_csv(io.StringIO(run("correlate x y - --by day --csv", text).stdout))
    assert table["day"].tolist() == ["2023-12-20", "2024-01-15", "2024-02-03"]
    terms = json.loads(run("ols 'y ~ day' - --cluster day --json", text).stdout)["terms"]
    assert terms["day"]["std_error"] == pytest.approx(cv.ols("y ~ day", frame, cluster="day")["day"].std_error)


def test_a_report_gives_each_caution_once_and_advises_options():
    output = run(f"ols '{Y} ~ {X} + species' - --check --report").stdout
    assert (output.count("Caution:"), output.count("`--se HC3`")) == (1, 1)
    assert "use `--permutation`" in run(f"correlate {X} {Y} - --bootstrap 50").stdout


COUNTED = {"x": [1, 2, 3, 4, 5, 6], "y": [0, 1, 0, 1, 1, 0], "n": [3, 1, 2, 4, 5, 2]}


@pytest.mark.parametrize("command", ["ols", "logit"])
@pytest.mark.parametrize("kind", ["precision", "frequency", "sampling"])
def test_weight_kind(command, kind):
    text = pd.DataFrame(COUNTED).to_csv(index=False)
    expected = getattr(cv, command)("y ~ x", COUNTED, weights="n", weight_kind=kind)
    assert_same_json(run(f"{command} y~x - --weights n --weight-kind {kind} --json", text).stdout, expected.to_dict())


def test_advice_on_weights_names_flags():
    text = pd.DataFrame(COUNTED).to_csv(index=False)
    assert "Pass `--weight-kind frequency`" in run("logit y~x - --weights n --se HC1", text, status=1).stderr
    assert "needs `--weights` too" in run("ols y~x - --weight-kind sampling", text, status=1).stderr


def test_advice_changes_only_code_that_has_a_flag():
    kept = 'se="HC3" in a cell, `x`, `firth=True`, `se=(`, `lags=False` and `plot()`'
    with click.Context(main.commands["ols"]):
        assert with_flags(kept) == kept
        assert with_flags('`se="HC3"`, `cluster=` or `tidy()`') == "`--se HC3`, `--cluster` or `--csv`"


def test_groups_hold_no_formula():
    frame = pd.DataFrame({"=g": FORMULAS * 4, "x": range(28), "y": [k * k % 11 for k in range(28)]})
    output = run("correlate x y - --by =g --csv", frame.to_csv(index=False, quoting=csv.QUOTE_ALL)).stdout
    assert_no_formula(output)
    assert "'@SUM(A1)" in pd.read_csv(io.StringIO(output))["'=g"].tolist()


def test_plot_and_page():
    pytest.importorskip("matplotlib")
    result = run(f"line {X} {Y} - --plot a.svg --plot-of check --bootstrap 200 --html a.html")
    assert "Checks of" in result.stdout
    assert "<svg" in Path("a.svg").read_text()
    assert "Bootstrap of" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("matrix none.csv", "", "There is no file none.csv"),
        ("matrix -", "", "is empty"),
        (f"correlate {X} fliper_length_mm -", None, f"Did you mean `{Y}`"),
        ("ols 'y ~ (' -", None, "formula"),
        ("correlate x y -", "x,y\n1,2\n2,4mm\n3,5\n", "`y` holds '4mm' in line 3"),
        ("correlate x y -", 'x,y\n1,"2,000"\n', "For thousands pass `--decimal '.'`"),
        (f"logit 'species ~ {X}' -", None, "with `--event`"),
        ("matrix - --missing raise", None, "Pass `--missing pairwise` or `--missing complete`"),
        ("correlate x y -", "a\x1b[2J,b\n1,2\n", "`a\\x1b[2J`"),
    ],
)
def test_error_is_one_message(line, text, message):
    result = run(line, text, status=1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("matrix - --json --csv", "Choose one"),
        ("matrix - a.csv", "not both"),
        ("matrix --html a.csv b.csv", "must end in .html"),
        ("matrix - --plot none/a.png", "no directory"),
        ("matrix data.html --html data.html", "overwrite"),
        ("ols y~x - --by g --check", "cannot go with --by"),
        ("line x y - --across g --robust", "--across takes only"),
        ("matrix - --plot a.png --plot-of check", "has no check"),
    ],
)
def test_wrong_command_line(line, message):
    Path("data.html").write_text("x,y\n")
    assert message in run(line, status=2).stderr


@pytest.mark.parametrize(("module", "extra"), [("pyarrow", "files"), ("matplotlib", "plot")])
def test_missing_extra_is_named(module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"[{extra}]" in run("matrix - --plot a.png", status=1).stderr


def test_help_has_examples_and_loads_nothing_heavy():
    for name in main.commands:
        assert f"  covary {name} " in run(f"{name} --help").stdout.partition("Examples:")[2]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "covary", "ols", "--help"], capture_output=True, text=True
    )
    assert done.stdout.startswith("Usage: covary ols")
    assert not re.search("numpy|pandas|pyarrow|scipy", done.stderr)


@pytest.mark.parametrize(
    "line", re.findall("^covary (.*)", (ROOT / "docs" / "command-line.md").read_text(), re.MULTILINE)
)
def test_documented_command(line):
    assert re.search(r"\d\.\d", run(line.replace("examples/penguins.csv", shlex.quote(str(PENGUINS)))).stdout)
