"""Turning a plot into an SVG image in a data address, and the marks that plots share."""

import base64
import io
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from pnml.plot import _canvas

_STYLE: Any = {
    # The browser draws the text, so it can search and zoom it.
    "svg.fonttype": "none",
    "svg.hashsalt": "pnml",
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.prop_cycle": f"cycler(color={[_canvas.BLUE, _canvas.AMBER]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.5",
    "axes.formatter.useoffset": False,
}
MARKS = {
    "ok": ("OK", _canvas.BLUE, "o"),
    "ambiguous": ("Ambiguous", _canvas.AMBER, "s"),
    "unfamiliar": ("Unfamiliar", _canvas.RED, "^"),
}

_Arguments = ParamSpec("_Arguments")


def picture(draw: Callable[Concatenate[Axes, _Arguments], None]) -> Callable[_Arguments, str]:
    """Run `draw` on new axes, whatever the user's matplotlib settings, and return the image."""

    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> str:
        image = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]):
            figure = Figure(figsize=(4.9, 3.3), layout="constrained")
            draw(figure.add_subplot(), *arguments, **options)
            figure.savefig(image, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

    return drawn


def scatter_by_verdict(
    ax: Axes, x: Any, y: Any, verdicts: Any, *, size: float | None = None
) -> None:
    many = len(verdicts) > 400
    for verdict, (name, colour, marker) in MARKS.items():
        if (chosen := np.asarray(verdicts) == verdict).any():
            ax.scatter(
                np.asarray(x)[chosen],
                np.asarray(y)[chosen],
                s=(size or (7 if many else 22)) * (1.8 if marker == "^" else 1),
                color=colour,
                marker=marker,
                alpha=0.55 if many else 0.85,
                linewidth=0,
                label=name,
                rasterized=many,
                clip_on=False,
            )


def legend_above(ax: Axes) -> None:
    legend = ax.figure.legend(
        loc="outside upper center", ncols=4, frameon=False, fontsize="small", handletextpad=0.5
    )
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set(sizes=[30], alpha=1)
