"""The plots of a page, each as an SVG image in a data address."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pnml._core.arrays import FloatArray, LabelArray
from pnml._report.page import MOST_PLOTTED_ROWS
from pnml.plot import _canvas
from pnml.plot._abstention import AbstentionDisplay
from pnml.plot._regret_distribution import RegretDistributionDisplay
from pnml.plot._reliability import ReliabilityDisplay, share_interval

_STYLE: Any = {
    # The browser draws the text, so it has every script's letters, and can search and zoom them.
    "svg.fonttype": "none",
    "svg.hashsalt": "pnml",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.prop_cycle": f"cycler(color={[_canvas.BLUE, _canvas.AMBER]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.5",
    "axes.formatter.useoffset": False,
}
_MARKS = {
    "ok": ("OK", _canvas.BLUE, "o"),
    "ambiguous": ("Ambiguous", _canvas.AMBER, "s"),
    "unfamiliar": ("Unfamiliar", _canvas.RED, "^"),
}
_REGRET_LABEL = "Regret (higher is less familiar)"
MOST_INTERVALS = 150
MOST_GROUPS = 12

_Arguments = ParamSpec("_Arguments")


def _picture(draw: Callable[Concatenate[Axes, _Arguments], None]) -> Callable[_Arguments, str]:
    """Run `draw` on new axes, whatever the user's matplotlib settings, and return the image."""

    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> str:
        image = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"Glyph \d+|.* does not support \w+ natively")
            figure = Figure(figsize=(4.9, 3.6), layout="constrained")
            draw(figure.add_subplot(), *arguments, **options)
            figure.savefig(image, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

    return drawn


@_picture
def regret_distribution(ax: Axes, training: FloatArray, new: Any, threshold: float) -> None:
    RegretDistributionDisplay.from_predictions(training, new, threshold=threshold, ax=ax)
    ax.set_xlabel(_REGRET_LABEL)


@_picture
def reliability(ax: Axes, left_out: Any, y: LabelArray, label: Any) -> None:
    drawn = ReliabilityDisplay.from_predictions(
        y,
        left_out.proba,
        classes=left_out.classes,
        pos_label=label,
        name="Groups of training rows",
        ax=ax,
    )
    # The groups of a rare outcome would huddle in a corner.
    low, high = share_interval(drawn.observed * drawn.counts, drawn.counts)
    reached = np.concatenate([low, high, drawn.stated])
    room = 0.05 * np.ptp(reached)
    ends = (reached.min() - room, reached.max() + room)
    ax.set(xlim=ends, ylim=ends)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(_canvas.as_percent)


@_picture
def abstention(ax: Axes, left_out: Any, y: LabelArray) -> None:
    regression = not hasattr(left_out, "classes")
    doubts = {"Least familiar first": left_out.regret}
    if not regression:
        doubts = {"Lowest probability first": -left_out.log_proba.max(axis=1)} | doubts
    for name, doubt in doubts.items():
        AbstentionDisplay.from_predictions(
            y, left_out.prediction, doubt, regression=regression, name=name, ax=ax
        )
    ax.set_ylabel("Typical error of the rest" if regression else "Wrong among the rest")


@_picture
def two_doubts(ax: Axes, rows: pd.DataFrame, threshold: float, n_classes: int) -> None:
    """The probability of each row's prediction against its regret."""
    floor = 1e-3 * min(rows["regret"].median(), threshold)
    is_logarithmic = floor > 0 and rows["regret"].max() > 20 * rows["regret"].min()
    regret = rows["regret"].clip(lower=floor if is_logarithmic else None)
    _scatter(ax, regret, rows["probability"], rows["verdict"])
    if np.isfinite(threshold):
        ax.axvline(threshold, **_canvas.THRESHOLD_STYLE)
    if is_logarithmic:
        _canvas.logarithmic_x(ax)
    ax.set_ylim(1 / n_classes - 0.02, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel=_REGRET_LABEL, ylabel="Probability of the prediction")
    _legend_above(ax)


@_picture
def observed_against_predicted(ax: Axes, left_out: Any, y: FloatArray, target: Any) -> None:
    shown = np.random.default_rng(0).permutation(len(y))[:MOST_PLOTTED_ROWS]
    _scatter(ax, left_out.prediction[shown], y[shown], left_out.verdict[shown])
    ends = [y.min(), y.max()]
    _canvas.reference_line(ax, ends, ends, "Exactly right")
    name = "value" if target is None else _canvas.literal(target, longest=26)
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Recorded {name}")
    _legend_above(ax)


@_picture
def intervals(ax: Axes, rows: pd.DataFrame, target: Any) -> None:
    """The rows in order of their predictions, each with its interval."""
    ordered = rows.sort_values("prediction", kind="stable")
    picked = np.linspace(0, len(rows) - 1, min(len(rows), MOST_INTERVALS)).round().astype(int)
    shown, places = ordered.iloc[picked], np.arange(len(picked))
    ends = shown[["lower", "upper"]].to_numpy(dtype=np.float64)
    # One wild row must not flatten all the others.
    usual = shown[shown["verdict"] != "unfamiliar"][["lower", "prediction", "upper"]].to_numpy()
    every = np.append(ends, shown["prediction"])
    usual, every = usual[np.isfinite(usual)], every[np.isfinite(every)]
    usual = usual if len(usual) else every
    reach = np.ptp(usual) or abs(usual[0]) or 1.0
    low = max(every.min(), usual.min() - reach) - 0.05 * reach
    high = min(every.max(), usual.max() + reach) + 0.05 * reach
    colours = [_MARKS[verdict][1] for verdict in shown["verdict"]]
    lower, upper = ends.clip(low, high).T
    ax.vlines(places, lower, upper, colors=colours, alpha=0.4, linewidth=1.2)
    _scatter(ax, places, shown["prediction"].clip(low, high), shown["verdict"], size=14)
    name = "value" if target is None else _canvas.literal(target, longest=26)
    ax.set(xlabel="Rows, in order of prediction", ylabel=f"Predicted {name}", xticks=[])
    ax.set(xlim=(-1 - len(places) / 50, len(places) * 1.02), ylim=(low, high))
    _legend_above(ax)


@_picture
def coverage(ax: Axes, table: pd.DataFrame, confidence_level: float, names: list[Any]) -> None:
    """How often each group's set or interval held the truth. The last row is the total."""
    groups = np.sort(np.argsort(table["coverage"].to_numpy()[:-1], kind="stable")[:MOST_GROUPS])
    shown = np.append(groups, len(table) - 1)
    series = {"coverage": "Overall sets", "per_class_coverage": "Per-class sets"}
    columns = [column for column in series if column in table]
    counts = table["rows"].to_numpy()[shown]
    lowest = confidence_level
    for place, column in enumerate(columns):
        shares = table[column].to_numpy(dtype=np.float64)[shown]
        low, high = share_interval(shares * counts, counts)
        lowest = min(lowest, low.min())
        heights = np.arange(len(shown)) + 0.26 * (place - (len(columns) - 1) / 2)
        style: dict[str, Any] = {
            "fmt": "os"[place],
            "markersize": 5,
            "elinewidth": 0.9,
            "clip_on": False,
        }
        label = series[column] if len(columns) > 1 else "Intervals"
        ax.errorbar(shares, heights, xerr=[shares - low, high - shares], label=label, **style)
    ax.axvline(confidence_level, label="Aim", **_canvas.REFERENCE_STYLE)
    ax.set_yticks(range(len(shown)), [_canvas.literal(names[row], longest=18) for row in shown])
    ax.set(ylim=(len(shown) - 0.5, -0.5), xlabel="Share that held the truth")
    ax.set_xlim(np.clip(lowest - 0.05, 0, 0.5), 1.01)
    ax.locator_params(axis="x", nbins=6, steps=[1, 2, 10])
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend_above(ax)


def _scatter(ax: Axes, x: Any, y: Any, verdicts: Any, *, size: float | None = None) -> None:
    many = len(verdicts) > 400
    for verdict, (name, colour, marker) in _MARKS.items():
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


def _legend_above(ax: Axes) -> None:
    legend = ax.figure.legend(
        loc="outside upper center", ncols=4, frameon=False, fontsize="small", handletextpad=0.5
    )
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set(sizes=[30], alpha=1)
