"""Each job's speed as a multiple of its fastest peer's."""

import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

WIN = "#0072b2"
LOSS = "#d55e00"


def ratio_axes(labels, title, machine):
    figure = Figure((10, 2.2 + 0.19 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", ylim=(-0.8, len(labels) - 0.2), xlabel="covary's speed over the fastest peer's")
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, fontsize=11)
    figure.supxlabel(textwrap.fill(machine, 170), fontsize=7, color="0.3")
    return figure, axes


def colours(timings):
    return [WIN if timing.ratio >= 1 else LOSS for timing in timings]


def draw_speed(timings, title, machine):
    figure, axes = ratio_axes([timing.job.name for timing in timings], title, machine)
    places = range(len(timings))
    axes.barh(places, [timing.ratio - 1 for timing in timings], 0.7, 1, color=colours(timings))
    notes = axes.secondary_yaxis("right")
    notes.set_yticks(places, [f"{timing.ratio:.1f}x {timing.peers[0]}" for timing in timings], fontsize=8)
    axes.scatter([timing.job.goal for timing in timings], places, marker="|", color="black", label="goal")
    axes.set_xlim(0.9 * min(1, timings[0].ratio), 1.2 * timings[-1].ratio)
    axes.legend(loc="lower right")
    return figure


def draw_sweep(timings, title, machine):
    """A row for each feature, with a dot for each size, interface and kind of data."""
    features = [timing.job.name.partition(";")[0] for timing in timings]
    labels = list(dict.fromkeys(features))
    figure, axes = ratio_axes(labels, title, machine)
    places = [labels.index(feature) for feature in features]
    axes.scatter([timing.ratio for timing in timings], places, 18, colours(timings), alpha=0.7, linewidths=0)
    return figure
