"""One page that holds everything about a result, for filing."""

import math
from collections.abc import Iterable, Mapping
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
from covary.present.reports.wording import Wording, examine, word
from covary.present.views import BootstrapView, ChecksView, MethodComparisonView, ModelView, View

PIXELS_PER_INCH = 96  # as CSS counts them; images have twice as many, for print and fine screens


def write_page(view: View, path: str | PathLike[str], further: Iterable[View] = ()) -> None:
    """`further` results, such as the fit's bootstrap, each get a section."""
    summary = view.summary()
    wording = word(view)
    checks, why_unchecked = examine(view)
    parts = _sentences(wording, checks, why_unchecked)
    parts += [_picture(view, summary.title), element("h2", "Results"), *_tables(view, summary)]
    methods = [wording.method]
    if checks:
        tests = checks.summary()._replace(findings=() if checks.cautions else ["No cautions."])
        parts += [element("h2", "Checks"), body(tests), _picture(checks, tests.title)]
        methods.append(word(checks).method)
    for other in further:
        section = other.summary()
        words = word(other)
        parts += [element("h2", section.title), *_sentences(words), _picture(other, section.title)]
        parts += _tables(other, section)
        methods.append(words.method)
    parts += [
        element("h2", "Method"),
        *(element("p", method) for method in methods),
        element("footer", f"Written by covary {VERSION} on {datetime.now(timezone.utc):%Y-%m-%d at %H:%M} UTC."),
    ]
    Path(path).expanduser().write_text(document(summary.title, parts), encoding="utf-8")


def _sentences(wording: Wording, checks: ChecksView | None = None, unchecked: str = "") -> list[str]:
    findings, *cautions = wording.paragraphs(checks, unchecked)
    return [element("p", findings), *(element("p", caution, "caution") for caution in cautions)]


def _tables(view: View, summary: Summary) -> list[str]:
    parts = [body(summary._replace(findings=()))]
    if isinstance(view, MethodComparisonView | BootstrapView) and len(view.bias["estimate"]):
        parts += [element("h3", "Bias at the decision levels"), table(_bias_grid(view.bias, view.level))]
    return parts


def _picture(view: View, title: str) -> str:
    if isinstance(view, ModelView) and not view.has_rows:
        return element("p", "There are no plots, as this result does not hold its rows.", "notes")
    require("matplotlib", "plot")
    from covary.present.plots import plot

    try:
        figure = plot(view, on_screen=False)
    except DataError as error:
        return element("p", f"There is no plot. {error}", "notes")
    figure.savefig(png := BytesIO(), format="png", dpi=2 * PIXELS_PER_INCH)
    return image(png.getvalue(), round(figure.get_figwidth() * PIXELS_PER_INCH), f"Plot: {title}")


def _bias_grid(bias: Mapping[str, Any], level: float) -> Grid:
    def cells(name: str) -> list[str]:
        return ["" if math.isnan(value) else number(value, 3) for value in bias[name]]

    limits = [
        f"{low} to {high}" if low else "" for low, high in zip(cells("conf_low"), cells("conf_high"), strict=True)
    ]
    columns = {"bias": cells("estimate"), f"{percent(level)} interval": limits, "percent": cells("percent")}
    if "verdict" in bias:
        columns |= {"allowable": cells("allowable"), "verdict": bias["verdict"]}
    return Grid([f"at {value:g}" for value in bias["decision_level"]], columns)
