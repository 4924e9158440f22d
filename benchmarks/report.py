"""The findings of a run, as Markdown tables and charts."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import geometric_mean

from charts import draw_speed, draw_sweep
from jobs import Job
from machine import floor_seconds, hardware, versions


@dataclass
class Timing:
    job: Job
    seconds: dict = field(default_factory=dict)  # contestant -> pytest-benchmark's median
    errors: dict = field(default_factory=dict)  # contestant -> how far its answer is from covary's

    @property
    def peers(self):
        """The fastest first."""
        return sorted(self.seconds.keys() - {"covary"}, key=self.seconds.get)

    @property
    def ratio(self):
        return self.seconds[self.peers[0]] / self.seconds["covary"]


@dataclass
class Findings:
    speed: dict = field(default_factory=dict)  # job's name -> Timing
    sweep: dict = field(default_factory=dict)
    absent: set = field(default_factory=set)  # peers that are not installed
    memory: dict = field(default_factory=dict)  # job -> megabytes
    accuracy: dict = field(default_factory=dict)  # table -> problem -> library -> correct digits


def table(header, rows):
    """A heading that ends in a colon is that of a column of numbers."""
    rule = "|" + "|".join("--:" if name.endswith(":") else "---" for name in header) + "|"
    lines = ["| " + " | ".join(row) + " |" for row in [[name.rstrip(":") for name in header], *rows]]
    return "\n".join([lines[0], rule, *lines[1:]])


def milliseconds(seconds):
    return f"{float(f'{1000 * seconds:.3g}'):g}" if seconds else ""


def ratio_table(timings):
    def row(timing):
        job = timing.job
        seconds = timing.seconds
        names = {
            name: name + ("" if error <= job.tolerance else f" (off by {error:.0e})")
            for name, error in timing.errors.items()
        }
        best, *others = timing.peers
        verdict = "" if timing.ratio >= job.goal else ", **lost**" if timing.ratio < 1 else ", missed"
        ours = [job.name, milliseconds(seconds["covary"]), milliseconds(floor_seconds(job.work))]
        rest = ", ".join(f"{names[name]} {milliseconds(seconds[name])}" for name in others)
        return [
            *ours,
            names[best],
            milliseconds(seconds[best]),
            f"{timing.ratio:.2f}x",
            f"{job.goal:g}x{verdict}",
            rest,
        ]

    header = ["job", "covary, ms:", "floor, ms:", "fastest peer", "peer, ms:", "ratio:", "goal:", "other peers, ms"]
    return table(header, map(row, timings))


def headline(timings):
    ratios = [timing.ratio for timing in timings]
    missed = sum(1 <= timing.ratio < timing.job.goal for timing in timings)
    return (
        f"{len(ratios)} jobs with a peer: geometric mean {geometric_mean(ratios):.1f}x the fastest peer's speed; "
        f"{sum(ratio < 1 for ratio in ratios)} lost{f', {missed} won by less than their goal' * bool(missed)}"
    )


def growth_table(timings):
    features = defaultdict(dict)
    for timing in timings:
        if timing.job.series:
            features[timing.job.series[0]][timing.job.series[1]] = timing.seconds["covary"]
    sizes = sorted({size for times in features.values() for size in times})
    rows = []
    for name, times in features.items():
        growth = f"{times[10**7] / times[10**6]:.1f}x" if {10**6, 10**7} <= times.keys() else ""
        rows.append([name, *(milliseconds(times.get(size)) for size in sizes), growth])
    return table(["feature", *(f"{size:,} rows, ms:" for size in sizes), "1e6 to 1e7:"], rows)


def digits_table(problems):
    libraries = list(dict.fromkeys(library for scores in problems.values() for library in scores))
    rows = [[name, *(scores.get(library, "") for library in libraries)] for name, scores in problems.items()]
    return table(["problem", *(f"{library}:" for library in libraries)], rows)


def with_covary(timings):
    """A selection of tests may hold only a job's peers."""
    return [timing for timing in timings.values() if "covary" in timing.seconds]


def write_report(findings, folder):
    """Writes results.md and a chart for each timed part, and returns the text."""
    folder.mkdir(parents=True, exist_ok=True)
    machine = f"{hardware()}.\n{versions()}."
    blocks = ["# Benchmark", machine, 'Times are medians. "Off by" is the relative error of a peer that disagrees.']
    if findings.absent:
        blocks.append(f"Not installed, so not timed: {', '.join(sorted(findings.absent))}.")
    speed = with_covary(findings.speed)
    sweep = with_covary(findings.sweep)
    for part, timings, draw in [("speed", speed, draw_speed), ("sweep", sweep, draw_sweep)]:
        ranked = sorted((timing for timing in timings if timing.peers), key=lambda timing: timing.ratio)
        if ranked:
            draw(ranked, headline(ranked), machine).savefig(folder / f"{part}.png", dpi=120)
            blocks += [f"## {part.title()}", f"{headline(ranked)}.", f"![Ratios]({part}.png)", ratio_table(ranked)]
    if any(timing.job.series for timing in sweep):
        blocks += ["## Growth", "covary alone, with the features that have no peer.", growth_table(sweep)]
    if findings.memory:
        rows = ([name, f"{megabytes:.1f}"] for name, megabytes in findings.memory.items())
        blocks += ["## Memory", table(["job", "peak memory beyond the data, MB:"], rows)]
    for title, problems in findings.accuracy.items():
        blocks += [f"## Correct digits: {title}", digits_table(problems)]
    (folder / "results.md").write_text(text := "\n\n".join(blocks) + "\n", encoding="utf-8")
    return text
