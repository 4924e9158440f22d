"""What a result shows of itself, and its form as plain text."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from covary.display.numbers import number, p_value, percent

NOTE_WIDTH = 100
FIRST_FEW = 5  # the terms that stand for a list too long to show


class Grid(NamedTuple):
    labels: Sequence[str]  # of the rows
    body: Mapping[str, Sequence[str]]  # each column's cells, by heading


class Summary(NamedTuple):
    """One description, from which both the printed and the HTML form are made."""

    title: str
    grids: Sequence[Grid]
    notes: Sequence[str]
    findings: Sequence[str] = ()  # these come before the grids

    def text(self) -> str:
        sections = [
            [printable(self.title)],
            paragraphs(self.findings),
            *(grid(*each) for each in self.grids),
            paragraphs(self.notes),
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)


def estimates_grid(terms: Sequence[str], columns: Mapping[str, Any], statistic: str | None, level: float) -> Grid:
    """A row per term. A term with no estimate is marked as aliased."""
    errors = columns["std_error"]

    def cells(name: str) -> list[str]:
        return [number(value, beside=error) for value, error in zip(columns[name], errors, strict=True)]

    highs = cells("conf_high")
    width = max(map(len, highs))
    body = {
        "estimate": _on_the_point(cells("estimate")),
        "std. error": _on_the_point([number(value, 3) for value in errors]),
        f"{percent(level)} interval": [
            f"{low} to {high:<{width}}" for low, high in zip(cells("conf_low"), highs, strict=True)
        ],
    }
    if statistic:
        body[statistic] = _on_the_point([number(value, 3) for value in columns["statistic"]])
        body["p"] = [p_value(value) for value in columns["p_value"]]
    if "odds_ratio" in columns:
        body["odds ratio"] = _on_the_point([number(value, beside=abs(value - 1)) for value in columns["odds_ratio"]])
    for row, estimate in enumerate(columns["estimate"]):
        if math.isnan(estimate):
            for heading, column in body.items():
                column[row] = "aliased" if heading == "estimate" else ""
    return Grid(terms, body)


def grid(labels: Sequence[str], body: Mapping[str, Sequence[str]]) -> list[str]:
    first = ["", *map(printable, labels)]
    width = max(map(len, first))
    columns = [[label.ljust(width) for label in first]]
    for heading, cells in body.items():
        column = [printable(heading), *cells]
        width = max(map(len, column))
        columns.append([cell.rjust(width) for cell in column])
    return ["   ".join(row).rstrip() for row in zip(*columns, strict=True)]


def paragraphs(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in textwrap.wrap(printable(note), NOTE_WIDTH, subsequent_indent="  ")]


def printable(text: str) -> str:
    """Shows control characters in a user's names as escapes, so they cannot disturb the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: repr(found[0])[1:-1], text)


def _on_the_point(cells: list[str]) -> list[str]:
    """Pads the cells so that their decimal points line up."""
    parts = [cell.partition(".") for cell in cells]
    before = max(len(part[0]) for part in parts)
    after = max(len(part[1] + part[2]) for part in parts)
    return [whole.rjust(before) + (point + rest).ljust(after) for whole, point, rest in parts]
