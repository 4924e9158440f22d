"""One page that holds everything about a result, for filing."""

import math
from datetime import datetime, timezone
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from covary._core import VERSION, DataError
from covary.display.markup import body, document, element, image, table
from covary.display.numbers import number, percent
from covary.display.tables import Grid
from covary.extras import require
from covary.models.agreement import MethodComparison
from covary.models.bootstrap import Bootstrap
from covary.models.result import ModelResult
from covary.reports.wording import examine, word

PIXELS_PER_INCH = 96  # as CSS counts them; images have twice as many, for print and fine screens


def write_page(result: Any, path: str | PathLike[str]) -> None:
    summary, wording = result._summary(), word(result)
    picture = _picture(result, summary.title)
    checks, unchecked = examine(result)
    parts = [
        element("p", " ".join(filter(None, [*wording.sentences, unchecked]))),
        *(element("p", f"Caution: {caution}", "caution") for caution in wording.all_cautions(checks)),
        picture,
        element("h2", "Results"),
        body(summary._replace(findings=())),
    ]
    if isinstance(result, MethodComparison | Bootstrap) and len((bias := result._bias_table())["estimate"]):
        parts += [element("h2", "Bias at the decision levels"), table(_bias_grid(bias, result.level))]
    if checks:
        own, tests = word(checks), checks._summary()._replace(findings=() if checks.cautions else ["No cautions."])
        parts += [element("h2", "Checks"), body(tests), _picture(checks, tests.title)]
        wording = wording._replace(method=f"{wording.method} {own.method}")
    parts += [
        element("h2", "Method"),
        element("p", wording.method),
        element("footer", f"Written by covary {VERSION} on {datetime.now(timezone.utc):%Y-%m-%d at %H:%M} UTC."),
    ]
    Path(path).expanduser().write_text(document(summary.title, parts), encoding="utf-8")


def _picture(result: Any, title: str) -> str:
    if isinstance(result, ModelResult) and not result._has_rows():
        return element("p", "There are no plots, as this result does not hold its rows.", "notes")
    require("matplotlib", "plot")
    from covary.plots import plot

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
