"""One page that holds everything about a result, for filing."""

import math
from collections.abc import Iterable
from datetime import datetime, timezone
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from covary._core import VERSION
from covary.display.markup import body, document, element, image, table
from covary.display.numbers import number, percent
from covary.display.tables import Grid, Summary
from covary.errors import DataError
from covary.extras import require
from covary.models.agreement import MethodComparison
from covary.models.bootstrap import Bootstrap
from covary.models.checks import Checks
from covary.models.grouped import GroupedFit
from covary.models.result import ModelResult
from covary.present.reports.wording import Wording, examine, word

MOST_GROUP_ROWS = 2000  # a page is for filing, so its table is far longer than the printed one
PIXELS_PER_INCH = 96  # as CSS counts them; images have twice as many, for print and fine screens


def write_page(result: Any, path: str | PathLike[str], further: Iterable[Any] = ()) -> None:
    """`further` results, such as the fit's bootstrap, each get a section."""
    summary = result._summary(MOST_GROUP_ROWS) if isinstance(result, GroupedFit) else result._summary()
    wording, (checks, unchecked) = word(result), examine(result)
    parts, methods = _sentences(wording, checks, unchecked), [wording.method]
    parts += [_picture(result, summary.title), element("h2", "Results"), *_tables(result, summary)]
    if checks:
        tests = checks._summary()._replace(findings=() if checks.cautions else ["No cautions."])
        parts += [element("h2", "Checks"), body(tests), _picture(checks, tests.title)]
        methods.append(word(checks).method)
    for other in further:
        own, words = other._summary(), word(other)
        parts += [element("h2", own.title), *_sentences(words), _picture(other, own.title), *_tables(other, own)]
        methods.append(words.method)
    parts += [
        element("h2", "Method"),
        *(element("p", method) for method in methods),
        element("footer", f"Written by covary {VERSION} on {datetime.now(timezone.utc):%Y-%m-%d at %H:%M} UTC."),
    ]
    Path(path).expanduser().write_text(document(summary.title, parts), encoding="utf-8")


def _sentences(wording: Wording, checks: Checks | None = None, unchecked: str = "") -> list[str]:
    findings, *cautions = wording.paragraphs(checks, unchecked)
    return [element("p", findings), *(element("p", caution, "caution") for caution in cautions)]


def _tables(result: Any, summary: Summary) -> list[str]:
    parts = [body(summary._replace(findings=()))]
    if isinstance(result, MethodComparison | Bootstrap) and len((bias := result._bias_table())["estimate"]):
        parts += [element("h3", "Bias at the decision levels"), table(_bias_grid(bias, result.level))]
    return parts


def _picture(result: Any, title: str) -> str:
    if isinstance(result, ModelResult) and not result._has_rows():
        return element("p", "There are no plots, as this result does not hold its rows.", "notes")
    require("matplotlib", "plot")
    from covary.present.plots import plot

    try:
        figure = plot(result, on_screen=False)
    except DataError as error:
        return element("p", f"There is no plot. {error}", "notes")
    figure.savefig(png := BytesIO(), format="png", dpi=2 * PIXELS_PER_INCH)
    return image(png.getvalue(), round(figure.get_figwidth() * PIXELS_PER_INCH), f"Plot: {title}")


def _bias_grid(bias: dict[str, Any], level: float) -> Grid:
    def cells(name: str) -> list[str]:
        return ["" if math.isnan(value) else number(value, 3) for value in bias[name]]

    limits = [
        f"{low} to {high}" if low else "" for low, high in zip(cells("conf_low"), cells("conf_high"), strict=True)
    ]
    columns = {"bias": cells("estimate"), f"{percent(level)} interval": limits, "percent": cells("percent")}
    if "verdict" in bias:
        columns |= {"allowable": cells("allowable"), "verdict": bias["verdict"]}
    return Grid([f"at {value:g}" for value in bias["decision_level"]], columns)
