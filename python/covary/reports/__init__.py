"""Results in sentences. Each module registers its kinds of result with `wording.word`."""

from typing import Any

from covary.display.tables import printable
from covary.reports import correlations, lines, regressions, resampling  # noqa: F401
from covary.reports.wording import examine, word


def report(result: Any) -> str:
    wording, (checks, unchecked) = word(result), examine(result)
    paragraphs = [" ".join(filter(None, [*wording.sentences, unchecked]))]
    paragraphs += [f"Caution: {caution}" for caution in wording.all_cautions(checks)]
    return "\n\n".join(map(printable, paragraphs))
