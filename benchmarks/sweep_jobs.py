"""The sweep: every feature at four sizes, then the main ones with one thing changed at a time."""

from functools import partial

import sweep_features
import sweep_interfaces
from jobs import Job
from sweep_samples import ARRAYS, FRAMES, KINDS, Sample, shared

FEATURES = sweep_features.FEATURES | sweep_interfaces.FEATURES
SIZES = {100: "100", 10**4: "1e4", 10**6: "1e6", 10**7: "1e7"}
CACHE_BYTES = 64e6  # less data than this may stay in the cache, where memory's bandwidth is no floor


def job(name, sample):
    feature = FEATURES[name]
    change = {sample.kind, sample.layout} - {"normal", "C order"}
    contestants = feature.contestants if sample.rows <= feature.peer_rows else {"covary": feature.contestants["covary"]}
    work = feature.work(sample.rows, sample.columns) if feature.work else (0, 0)
    is_base = sample == Sample(sample.rows)
    loses_digits = sample.layout == "float32" or sample.kind == "collinear"  # the peers do
    return Job(
        ", ".join([f"{name}; {SIZES[sample.rows]} x {sample.columns}", *change]),
        1,
        partial(shared, sample),
        contestants,
        max(feature.tolerance, 1e-2 * loses_digits),
        "scikit-learn" if (name, sample.kind) == ("logit", "collinear") else "",  # intelex stops far short
        work=work if work[0] > CACHE_BYTES else (0, 0),
        series=(name, sample.rows) if is_base else (),
        quick=is_base and sample.rows == 10**4 and len(contestants) > 1,
    )


def cells():
    for rows in (100, 10**4, 10**6, 10**7):
        yield Sample(rows), [name for name, feature in FEATURES.items() if rows <= feature.most_rows]
    for rows in (100, 10**6):
        for layout in [*ARRAYS, *FRAMES][1:]:
            yield Sample(rows, layout=layout), ["Pearson", "Spearman", "matrix", "OLS", "logit"]
    for kind in KINDS:
        yield (
            Sample(10**6, kind=kind),
            ["Pearson", "Spearman", "Kendall", "matrix", "OLS", "logit", "rolling correlation"],
        )
        yield Sample(10**4, kind=kind), ["Spearman", "Kendall", "Theil-Sen", "bootstrap of r", "bootstrap of OLS"]
    yield Sample(10**6, kind="rare events"), ["logit", "logit, auc"]
    yield Sample(100, 50), ["matrix", "matrix, Spearman", "OLS"]
    yield Sample(100, 3000), ["matrix", "matrix, Spearman"]
    wide = ["matrix", "matrix, p-values", "matrix, Spearman", "OLS", "OLS, HC3", "OLS, influence()", "logit"]
    wide += ["matrix, a whole pandas frame", "OLS, anova()"]
    yield Sample(10**4, 50), [*wide, "partial correlation", "OLS, predict_interval()"]
    yield Sample(10**4, 300), wide
    yield Sample(10**6, 50), ["matrix", "OLS, predict()"]
    yield Sample(10**6, 50, layout="Fortran order"), ["matrix", "OLS"]


JOBS = [job(name, sample) for sample, names in cells() for name in names]
