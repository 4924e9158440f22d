"""Figures, and all the text on them. Nothing here or elsewhere in the package changes matplotlib's settings."""

import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, singledispatch
from typing import Any, NamedTuple, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import ScaledTranslation

from covary.display.tables import printable
from covary.present.views import View

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE = "#0072B2"
VERMILION = "#D55E00"
COLOURS = (BLUE, "#E69F00", "#009E73", VERMILION, "#CC79A7", "#56B4E9", "#555555", "#B8A900")
MARKERS = "o^sDvPX*"
GREY = "#777777"
CHARACTER_WIDTH = 0.56  # on average, as a share of the font size

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that a name with $ or _ is not read as TeX
WHOLE = (6.4, 4.6)  # the size in inches of a panel that stands alone
PART = (4.8, 3.7)  # and of one among several


class Panel(NamedTuple):
    draw: Callable[[Axes], None]
    size: tuple[float, float] = WHOLE


class Layout(NamedTuple):
    panels: Mapping[str, Panel]
    shown: Sequence[str]  # those drawn by default
    has_prediction: bool = False


@singledispatch
def layout(view: View, band: str | None) -> Layout:
    raise TypeError(f"A {type(view).__name__} has no plot.")


class ResultFigure(Figure):
    """A figure that covary made. Its layout makes room for a legend outside the axes, which a user's might not."""


def shown_once(figure: Any) -> Figure:
    """A notebook shows a cell's value, and then every open figure. So a figure shown as a value closes itself."""
    if figure.canvas.manager is not None and "inline" in mpl.get_backend():
        figure._repr_mimebundle_ = partial(_close, figure)
    return cast(Figure, figure)


def _close(figure: Figure, **_: Any) -> None:
    from matplotlib import pyplot

    pyplot.close(figure)


@contextmanager
def blank_figure(sizes: Sequence[tuple[float, float]], on_screen: bool) -> Iterator[Figure]:
    """An Axes for each size. pyplot is told of the figure, for `show()`, only in the one thread where that is safe."""
    width, height = map(max, zip(*sizes, strict=True))
    side_by_side = 2 if len(sizes) == 4 else min(len(sizes), 3)
    columns = 1 if width > 2 * height else side_by_side  # wide panels are stacked
    rows = math.ceil(len(sizes) / columns)
    spacing = ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.08)
    options: dict[str, Any] = {"figsize": (columns * width, rows * height), "layout": spacing}
    is_managed = on_screen and threading.current_thread() is threading.main_thread()
    if is_managed:
        from matplotlib import pyplot
    figure = pyplot.figure(FigureClass=ResultFigure, **options) if is_managed else ResultFigure(**options)
    for place in range(len(sizes)):
        figure.add_subplot(rows, columns, place + 1).spines[["top", "right"]].set_visible(False)
    try:
        yield figure
    except BaseException:
        if is_managed:
            pyplot.close(figure)
        raise


def ink() -> Any:
    """The colour of text in the user's style, which shows on its background."""
    return mpl.rcParams["text.color"]


def fitted_text(words: Any, width: int, lines: int = 1) -> str:
    """Wrapped, and if that is not enough, without its middle: long names tend to differ at their ends."""
    text = printable(str(words))
    room = width * lines
    while True:
        short = text if len(text) <= room else f"{text[: room // 2]}\u2026{text[-((room - 1) // 2) :]}"
        if len(wrapped := textwrap.wrap(short, width, break_on_hyphens=False)) <= lines:
            return "\n".join(wrapped)
        room = min(room, len(text)) - 2


def signed(figures: str) -> str:
    """With a true minus sign, as matplotlib's tick labels have."""
    return figures.replace("-", "\N{MINUS SIGN}")


def room(ax: Axes, upright: bool = False) -> int:
    """About how many characters fit along the axes."""
    box = ax.get_window_extent()
    inches = (box.height if upright else box.width) / ax.figure.dpi
    return max(20, int(inches * 72 / (CHARACTER_WIDTH * mpl.rcParams["font.size"])))


def title(ax: Axes, *lines: str, width: int | None = None) -> None:
    text = "\n".join(fitted_text(line, width or room(ax) + 6, 3) for line in lines if line)
    ax.set_title(text, loc="left", fontsize="medium", **LITERAL)


def drop_repeated_titles(figure: Figure) -> None:
    """A heading that every panel has is shown once."""
    if len({ax.get_title("left") for ax in figure.axes}) == 1:
        for ax in figure.axes[1:]:
            ax.set_title("", loc="left")


def label(ax: Axes, x: str | None = None, y: str | None = None) -> None:
    if x is not None:
        ax.set_xlabel(fitted_text(x, room(ax), 2), **LITERAL)
    if y is not None:
        ax.set_ylabel(fitted_text(y, room(ax, upright=True), 2), **LITERAL)


def name_ticks(axis: Any, positions: Any, names: Sequence[Any], width: int = 32, lines: int = 1, **style: Any) -> None:
    axis.set_ticks(positions, [fitted_text(name, width, lines) for name in names], **LITERAL, **style)


def legend(ax: Axes, entries: Sequence[tuple[Any, Any]], heading: str | None = None) -> None:
    """Of (handle, name) pairs. In a figure of ours it stands outside the data: groups beside it, the rest below."""
    place: dict[str, Any] = {"loc": "best"}
    names = [fitted_text(name, 22 if heading else 60, 2) for _, name in entries]
    if isinstance(ax.figure, ResultFigure) and heading:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    elif isinstance(ax.figure, ResultFigure):
        drop = (2.8 + 1.2 * ax.get_xlabel().count("\n")) * mpl.rcParams["font.size"] / 72
        below = ax.transAxes + ScaledTranslation(0, -drop, ax.figure.dpi_scale_trans)
        across = len(names) if sum(len(name) + 6 for name in names) < 1.4 * room(ax) else 2
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below, "ncols": across}
    # The names go in afterwards, since matplotlib may skip a label that starts with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),
        frameon=False,
        fontsize="small",
        alignment="left",
        **place,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
    if heading:
        box.set_title(fitted_text(heading, 22, 2))
        box.get_title().set(**LITERAL)
