"""The axes, colours and text that all plots share."""

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

# Told apart by people with any of the common kinds of colour blindness.
BLUE, AMBER, RED, GREY, INK = "#2b6ca3", "#e69f00", "#b5301a", "#aab2bb", "#30363d"
REGRET_LABEL = "Regret (nats)"
THRESHOLD_STYLE: dict[str, Any] = {"color": RED, "linestyle": "--", "linewidth": 1.4}
REFERENCE_STYLE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 1.2}


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # late: the report draws without a backend

    _, created = pyplot.subplots(layout="constrained")
    created.spines[["top", "right"]].set_visible(False)
    return created


def styled(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A line's default style under the caller's, who may write ``lw`` for ``linewidth``."""
    return defaults | normalize_kwargs(given, Line2D)


def literal(value: Any, *, longest: int = 48) -> str:
    """A user's name or label, on one short line, in a form that matplotlib draws as typed."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    if len(text) > longest:
        # Long names tend to differ at their ends.
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    if mpl.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    # A legend leaves out what starts with an underscore, or is empty.
    return f"\N{ZERO WIDTH SPACE}{text}" if text[:1] in ("_", "") else text


def as_percent(share: float, _position: Any) -> str:
    """A tick's label, with only the decimals that it needs."""
    return f"{100 * share:z.3g}%"


def legend(ax: Axes, **options: Any) -> None:
    """List what has a label, if anything has."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**{"fontsize": "small", "framealpha": 0.9, "edgecolor": "none", **options})


def logarithmic_x(ax: Axes) -> None:
    """Make the x axis logarithmic around what is drawn, with its ticks as plain numbers."""
    ax.set_xscale("log")
    if ax.dataLim.xmax < 1e3 * ax.dataLim.xmin:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def reference_line(ax: Axes, x: Any, y: Any, label: str) -> None:
    """Draw a line to compare with, and list it once however many curves share the axes."""
    listed = label in ax.get_legend_handles_labels()[1]
    ax.plot(x, y, label=None if listed else label, zorder=1, **REFERENCE_STYLE)
