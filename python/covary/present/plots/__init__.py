"""Results as matplotlib figures. Each module registers its kinds of view with `canvas.layout`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covary.errors import DataError
from covary.options import check_choice, listing, suggestion
from covary.present.plots import checks, correlations, grouped, lines, regressions, resampling, rolling  # noqa: F401
from covary.present.plots.canvas import blank_figure, drop_repeated_titles, layout, shown_once
from covary.present.views import View


def plot(
    view: View, panel: str | None = None, ax: Any = None, band: str | None = "confidence", on_screen: bool = True
) -> Figure:
    if band is not None:
        check_choice("band", band, ("confidence", "prediction"))
    panels, shown, has_prediction = layout(view, band)
    if panel is not None:
        if not isinstance(panel, str) or panel not in panels:
            hint = "Pass an Axes as `ax=`." if isinstance(panel, Axes) else suggestion(panel, panels, "panels")
            raise DataError(f"This result has no panel `{panel}`. {hint}")
        shown = [panel]
    if band == "prediction" and not (has_prediction and panel in (None, "fit")):
        raise DataError(
            "A prediction band belongs to the fitted line of `ols` or a curve, which this plot does not show."
        )
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != len(shown) or not all(isinstance(each, Axes) for each in axes):
            message = f"`ax` must be one matplotlib Axes for each panel: {listing(shown)}."
            if len(shown) > 1:
                message += f" To draw just one, name it, as in `plot({shown[0]!r}, ax=ax)`."
            raise DataError(message, option="ax")
        for name, each in zip(shown, axes, strict=True):
            panels[name].draw(each)
        return shown_once(axes[0].figure.figure)  # an Axes may be in a subfigure, whose `figure` is the whole
    with blank_figure([panels[name].size for name in shown], on_screen) as figure:
        for name, each in zip(shown, list(figure.axes), strict=True):
            panels[name].draw(each)
        drop_repeated_titles(figure)
    return shown_once(figure)
