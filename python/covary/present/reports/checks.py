"""Sentences for `check()`."""

import math

from covary.display.rounding import reported_p, significant
from covary.present.reports.wording import Wording, joined, word
from covary.present.views import ChecksView


@word.register
def _checks(checks: ChecksView) -> Wording:
    tests = []
    for title, test in checks.tests.items():
        if not math.isnan(test.statistic):
            figure = (
                f"statistic {significant(test.statistic)}" if math.isnan(test.p_value) else reported_p(test.p_value)
            )
            tests.append(f"{title.removesuffix(')')}, {figure})")
    inflation = [factor for factor in checks.vif.values() if not math.isnan(factor)]
    sentences = [
        f"The fit of {checks.description} (n = {checks.n:,}) was checked{f' for {joined(tests)}' if tests else ''}.",
        f"The largest variance inflation factor was {significant(max(inflation))}." if inflation else "",
        *checks.notes,
        "" if checks.cautions or not tests else "No departure was both clear and large enough to matter.",
    ]
    method = (
        "The tests are made on the residuals of the fit. A caution is raised only where a departure is both "
        "statistically clear and large enough to matter, so a small p-value alone may raise none."
    )
    return Wording(sentences, method, checks.cautions)
