"""What a figure is drawn on, and what it hands back."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike


class Result(NamedTuple):
    """A figure, the numbers that it shows, and a sentence or two on what they say."""

    figure: Figure
    numbers: pd.DataFrame
    finding: str


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes side by side."""
    figure = Figure(figsize=(max(7.5, 4.8 * count), 4.8), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="0.92")
        panel.set_axisbelow(True)
    return figure, axes


def curve(
    panel: Any, x: ArrayLike, y: ArrayLike, standard_error: ArrayLike | None = None, **style: Any
) -> None:
    """A line, in a band of two standard errors either way."""
    [line] = panel.plot(x, y, **{"marker": "o", "markersize": 4} | style)
    if standard_error is not None:
        middle, reach = np.asarray(y), 2 * np.asarray(standard_error)
        panel.fill_between(
            x, middle - reach, middle + reach, color=line.get_color(), alpha=0.15, linewidth=0
        )


def log_axis(axis: Any, ticks: ArrayLike | None = None) -> None:
    """A logarithmic scale, labelled with ordinary numbers. Call it once the curves are drawn."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    if ticks is not None:
        axis.set_ticks(np.unique(ticks))
    elif np.ptp(np.log10(axis.get_view_interval())) < 2.5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,g}")
    axis.set_ticks([], minor=True)


def legend_below(figure: Figure, *, bands: bool = True, columns: int = 4) -> None:
    """One legend for all the panels, where it hides no curve."""
    keys = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if bands:
        keys["two standard errors"] = Patch(color="0.85")
    figure.legend(
        keys.values(),
        keys,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=3,
    )


def means(trials: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """The mean of each other column over trials with the same keys, and its standard error."""
    groups = trials.groupby(list(keys), sort=False)
    summary = groups.mean().join(groups.sem().add_suffix("_se"))
    return summary.assign(trials=groups.size()).reset_index()
