"""What a figure is drawn on, and what it hands back."""

from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure


class Result(NamedTuple):
    """A figure, the numbers that it shows, and a sentence or two on what they say."""

    figure: Figure
    numbers: pd.DataFrame
    finding: str


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes side by side."""
    figure = Figure(figsize=(max(7.5, 4.8 * count), 4.4), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="0.92")
        panel.set_axisbelow(True)
    return figure, axes
