"""Results in sentences. Each module registers its kinds of view with `wording.word`."""

from covary.display.tables import printable
from covary.present.reports import checks, correlations, grouped, lines, regressions, resampling, rolling  # noqa: F401
from covary.present.reports.wording import examine, word
from covary.present.views import View


def report(view: View) -> str:
    return "\n\n".join(map(printable, word(view).paragraphs(*examine(view))))
