"""The options that several commands share."""

import csv
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

READING = "Reading files"
FURTHER = "Further analysis"
OUTPUT = "Output"
PICTURES = (".png", ".svg", ".pdf", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
DRAWS = 10_000


class Sectioned(click.Option):
    """An option that is listed under a heading of its own."""

    def __init__(self, *names: Any, section: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section


def choice(*words: str) -> Any:
    return click.Choice(words, case_sensitive=False)


def split_list(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """Items come by repeating the option or with commas between, and one that holds a comma goes in double quotes."""
    return [item.strip() for row in csv.reader(values, skipinitialspace=True) for item in row] or None


def names(flag: str, help: str) -> Callable[[F], F]:
    return click.option(flag, multiple=True, callback=split_list, metavar="COLUMNS", help=help)


def _output_path(
    suffixes: tuple[str, ...], context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    """The suffix is checked so that a forgotten name cannot make a data file the output."""
    if path is not None and path.suffix.lower() not in suffixes:
        raise click.BadParameter(f"{path} must end in {', '.join(suffixes)}.")
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"There is no directory {path.parent}.")
    return path


def _line_range(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int | None, ...] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]*)[-:]([0-9]*)", text)):
        raise click.BadParameter(f"{text!r} must be a first and a last line, as in 3:20, 3: or :20.")
    return tuple(int(line) if line else None for line in found.groups())


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_reading = partial(click.option, cls=Sectioned, section=READING)
_further = partial(click.option, cls=Sectioned, section=FURTHER)
_output = partial(click.option, cls=Sectioned, section=OUTPUT)
_draws = partial(_further, type=int, metavar="[N]")
_output_file = click.Path(dir_okay=False, writable=True, path_type=Path)

level = click.option("--level", type=float, metavar="LEVEL", help="Confidence level.  [default: 0.95]")
missing = click.option(
    "--missing", type=choice("drop", "raise"), help="Drop rows with a missing value (the default), or refuse them."
)
by = names("--by", "Fit each group of these columns apart.")
weights = click.option("--weights", metavar="COLUMN", help="The weight of each row.")
weight_kind = click.option(
    "--weight-kind",
    type=choice("precision", "frequency", "sampling"),
    metavar="KIND",
    help="What the weights are: precision (inverse variances), frequency (counts of cases) or sampling.",
)
cluster = click.option("--cluster", metavar="COLUMN", help="Allow for correlation within these clusters.")
error_ratio = click.option(
    "--error-ratio",
    type=float,
    metavar="RATIO",
    help="For Deming lines, the ratio of the error variances.  [default: 1]",
)

bootstrap = _together(
    _draws("--bootstrap", help=f"Add intervals from N resamples.  [N: {DRAWS}]"),
    _further("--bca", is_flag=True, help="Make those intervals BCa and not percentile."),
    _further("--seed", type=int, metavar="N", help="Make resampling repeatable."),
)
analyses = _together(
    _further("--check", is_flag=True, help="Test the assumptions, and list any cautions."),
    _draws("--permutation", help=f"Add a p-value from N shuffles.  [N: {DRAWS}]"),
    bootstrap,
)

files_and_output = _together(
    click.argument("files", metavar="FILE...", nargs=-1, required=True),
    _output("--report", is_flag=True, help="Print sentences for a paper in place of the table."),
    _output("--json", is_flag=True, help="Print every figure as JSON."),
    _output("--csv", is_flag=True, help="Print the estimates as CSV."),
    _output(
        "--plot",
        type=_output_file,
        callback=partial(_output_path, PICTURES),
        help="Save the plot, as .png, .svg, .pdf and so on.",
    ),
    _output(
        "--plot-of",
        type=choice("fit", "check", "bootstrap", "permutation"),
        metavar="WHAT",
        help="What to plot: fit (the default), check, bootstrap or permutation.",
    ),
    _output(
        "--html",
        type=_output_file,
        callback=partial(_output_path, (".html", ".htm")),
        help="Save one page with the tables, plots and sentences.",
    ),
    _reading("--sheet", metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
    _reading("--decimal", type=choice(".", ","), help="The decimal mark, which settles 1,234."),
    _reading("--date-order", type=choice("dmy", "mdy", "ymd"), help="The order of a date, which settles 01/02/2024."),
    _reading("--totals", type=choice("drop", "keep"), help="What to do with rows that look like totals."),
    _reading("--units-row", is_flag=True, help="Leave out the units under the header."),
    _reading(
        "--rows",
        callback=_line_range,
        metavar="FIRST:LAST",
        help="The table's lines, from 1 and with its header. Either may be left out.",
    ),
    _reading("--header", type=int, metavar="LINE", help="The line that holds the column names, from 1."),
    _reading(
        "--missing-value",
        "missing_values",
        multiple=True,
        metavar="TEXT",
        help="A further spelling of missing, such as -999. Repeatable.",
    ),
    _reading(
        "--not-missing", multiple=True, metavar="TEXT", help="A spelling, such as NA, that is a real value. Repeatable."
    ),
    _reading(
        "--text-column",
        "text_columns",
        multiple=True,
        metavar="COLUMN",
        help="Read this column as categories. Repeatable.",
    ),
    _reading("--delimiter", metavar="CHAR", help="The character between fields, or `tab`."),
    _reading("--encoding", metavar="NAME", help="An encoding other than UTF-8, UTF-16 and Windows-1252."),
)
