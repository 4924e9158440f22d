"""Results in sentences. Each module registers its kinds of result with `wording.word`."""

from typing import Any

from covary.display.tables import printable
from covary.present.reports import checks, correlations, grouped, lines, regressions, resampling, rolling  # noqa: F401
from covary.present.reports.wording import examine, word


def report(result: Any) -> str:
    return "\n\n".join(map(printable, word(result).paragraphs(*examine(result))))
