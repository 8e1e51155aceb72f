"""The axes, colours and text that all plots share."""

from itertools import accumulate
from typing import Any, Literal
from unicodedata import east_asian_width

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray

# Told apart by people with any of the common kinds of colour blindness.
BLUE, AMBER, RED, GREY, INK = "#2b6ca3", "#e69f00", "#b5301a", "#aab2bb", "#30363d"
REGRET_LABEL = "Regret (nats)"
THRESHOLD_STYLE: dict[str, Any] = {"color": RED, "linestyle": "--", "linewidth": 1.4}
REFERENCE_STYLE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 1.2}
_LEAST_EVIDENCE, _MOST_EVIDENCE = 0.5, 1e5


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
    if _start(text, longest) != text:
        # Long names tend to differ at their ends.
        text = f"{_start(text, longest // 2)}…{_start(text[::-1], longest // 2 - 1)[::-1]}"
    if mpl.rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    # A legend leaves out what starts with an underscore, or is empty.
    return f"\N{ZERO WIDTH SPACE}{text}" if text[:1] in ("_", "") else text


def _start(text: str, room: int) -> str:
    """As much as fits in the room of that many Latin letters. A Chinese one takes two."""
    ends = accumulate(1 + (east_asian_width(letter) in "WF") for letter in text)
    return text[: sum(end <= room for end in ends)]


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


def dates_on_x(ax: Axes) -> None:
    """Label the x axis with few enough dates to read, each without what the one before has said."""
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def shown_evidence(evidence: ArrayLike) -> FloatArray:
    """Evidence within the ends of `evidence_axis`, beyond which more or less of it says nothing."""
    return np.asarray(evidence, dtype=np.float64).clip(_LEAST_EVIDENCE, _MOST_EVIDENCE)


def evidence_axis(ax: Axes, name: Literal["x", "y"]) -> None:
    """Make an axis a logarithmic count of rows, over whole powers of ten around what is drawn."""
    low, high = getattr(ax.dataLim, f"interval{name}")
    first, last = np.floor(np.log10(max(low, 1))), np.ceil(np.log10(min(high, _MOST_EVIDENCE)))
    ticks = 10 ** np.arange(first, max(last, first + 1) + 1)
    ax.set(**{f"{name}scale": "log", f"{name}lim": (min(low, ticks[0]) / 1.2, ticks[-1] * 1.2)})
    axis = getattr(ax, f"{name}axis")
    axis.set_ticks(
        ticks, [f"{tick:,.0f}{'+' * (tick == _MOST_EVIDENCE)}" for tick in ticks.tolist()]
    )
    axis.set_minor_formatter(NullFormatter())


def reference_line(ax: Axes, x: Any, y: Any, label: str) -> None:
    """Draw a line to compare with, and list it once however many curves share the axes."""
    listed = label in ax.get_legend_handles_labels()[1]
    ax.plot(x, y, label=None if listed else label, zorder=1, **REFERENCE_STYLE)
