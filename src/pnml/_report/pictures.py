"""The plots of a page.

None holds a user's text. matplotlib cannot measure letters that its font lacks, nor wrap a long
name, so names go in the page's headings, which the browser lays out.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from pnml._checks.evaluation import Evaluation
from pnml._checks.wording import MEASURES
from pnml._core.arrays import FloatArray
from pnml._report import wording
from pnml._report.drawing import MARKS, legend_above, picture, scatter_by_verdict
from pnml.plot import _canvas
from pnml.plot._abstention import AbstentionDisplay
from pnml.plot._reliability import ReliabilityDisplay, share_interval

MOST_PLOTTED_ROWS, MOST_INTERVALS = 5000, 150
_EVIDENCE_LABEL = "Evidence (similar training rows)"


@picture
def reliability(ax: Axes, record: Evaluation) -> None:
    said = record.assessment
    drawn = ReliabilityDisplay.from_predictions(
        record.y, said.proba, classes=said.classes, pos_label=record.pos_label, ax=ax
    )
    # The groups of a rare outcome would huddle in a corner.
    low, high = share_interval(drawn.observed * drawn.counts, drawn.counts)
    reached = np.concatenate([low, high, drawn.stated])
    room = 0.05 * np.ptp(reached)
    ends = (reached.min() - room, reached.max() + room)
    ax.set(xlim=ends, ylim=ends, xlabel="Stated probability", ylabel="Share that came true")
    _percentages(ax)


@picture
def found_against_false_alarms(ax: Axes, record: Evaluation) -> None:
    said, values = record.assessment, record.overall["value"]
    place = said.classes.tolist().index(record.pos_label)
    false_alarms, found, _ = roc_curve(record.answers.truth == place, said.log_proba[:, place])
    ax.plot(false_alarms, found, clip_on=False, label="All thresholds")
    at_threshold = 1 - values["specificity"], values["sensitivity"]
    ax.plot(*at_threshold, "D", color=_canvas.INK, clip_on=False, label="The threshold in use")
    _canvas.reference_line(ax, [0, 1], [0, 1], "Chance")
    ax.set(xlim=(-0.02, 1), ylim=(0, 1.02))
    ax.set(xlabel="False alarms among the other rows", ylabel="Cases found")
    _percentages(ax)
    _canvas.legend(ax, loc="lower right")


@picture
def abstention(ax: Axes, record: Evaluation) -> None:
    said, regression = record.assessment, record.task == "regression"
    doubts = {"Least evidence first": said.regret}
    if regression and getattr(said, "lower", None) is not None:
        doubts = {"Widest interval first": said.upper - said.lower} | doubts
    elif not regression:
        doubts = {"Lowest probability first": -said.log_proba.max(axis=1)} | doubts
    for name, doubt in doubts.items():
        AbstentionDisplay.from_predictions(
            record.y, said.prediction, doubt, regression=regression, name=name, ax=ax
        )
    ax.set_ylabel("Typical error of the rest" if regression else "Wrong among the rest")


@picture
def recorded_against_predicted(ax: Axes, record: Evaluation) -> None:
    said, y = record.assessment, record.y
    shown = np.random.default_rng(0).permutation(len(y))[:MOST_PLOTTED_ROWS]
    if getattr(said, "verdict", None) is None:
        ax.scatter(said.prediction[shown], y[shown], s=12, alpha=0.6, linewidth=0)
    else:
        scatter_by_verdict(ax, said.prediction[shown], y[shown], said.verdict[shown])
    ends = [y.min(), y.max()]
    _canvas.reference_line(ax, ends, ends, "Exactly right")
    ax.set(xlabel="Predicted", ylabel="Recorded")
    legend_above(ax)


@picture
def probability_against_evidence(ax: Axes, rows: pd.DataFrame) -> None:
    scatter_by_verdict(
        ax, _canvas.shown_evidence(rows["evidence"]), rows["probability"], rows["verdict"]
    )
    _canvas.evidence_axis(ax, "x")
    ax.set_ylim(min(rows["probability"].min(), 0.5) - 0.02, 1.02)
    ax.yaxis.set_major_formatter(_canvas.as_percent)
    ax.set(xlabel=_EVIDENCE_LABEL, ylabel="Probability of the prediction")
    legend_above(ax)


@picture
def evidence(ax: Axes, training: FloatArray, new: Any = None) -> None:
    """Histograms of the training rows' evidence when left out, and of that of any new rows."""
    parts = [_canvas.shown_evidence(part) for part in (training, new) if part is not None]
    both = np.concatenate(parts)
    n_bins = int(np.clip(1.5 * np.sqrt(min(map(len, parts))), 10, 30))
    edges = np.geomspace(np.nanmin(both) / 1.1, np.nanmax(both) * 1.1, n_bins + 1)
    styles: list[dict[str, Any]] = [
        {"label": "Training rows", "fill": True, "color": _canvas.GREY},
        {"label": "New rows", "color": _canvas.BLUE, "linewidth": 2},
    ]
    for part, style in zip(parts, styles, strict=False):
        ax.stairs(np.histogram(part, edges)[0] / len(part), edges, **style)
    _canvas.evidence_axis(ax, "x")
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    ax.yaxis.set_major_formatter(_canvas.as_percent)
    ax.set(xlabel=_EVIDENCE_LABEL, ylabel="Share of rows")
    if new is not None:
        legend_above(ax)


@picture
def intervals(ax: Axes, rows: pd.DataFrame) -> None:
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
    colours = [MARKS[verdict][1] for verdict in shown["verdict"]]
    lower, upper = ends.clip(low, high).T
    ax.vlines(places, lower, upper, colors=colours, alpha=0.4, linewidth=1.2)
    scatter_by_verdict(ax, places, shown["prediction"].clip(low, high), shown["verdict"], size=14)
    ax.set(xlabel="Rows, in order of prediction", ylabel="Prediction", xticks=[])
    ax.set(xlim=(-1 - len(places) / 50, len(places) * 1.02), ylim=(low, high))
    legend_above(ax)


@picture
def learning_curve(ax: Axes, curve: pd.DataFrame, guess_loss: float, metric: str) -> None:
    reach = np.abs([curve["lower"] - curve["loss"], curve["upper"] - curve["loss"]])
    ax.errorbar(curve["rows"], curve["loss"], reach, marker="o", elinewidth=0.9, label="This model")
    most = 1.1 * curve["rows"].max()
    _canvas.reference_line(ax, [0, most], [guess_loss] * 2, "Ignoring the columns")
    ax.set_xticks(curve["rows"], [f"{rows:,}" for rows in curve["rows"]])
    ax.set(xlim=(0, most), xlabel="Training rows", ylabel=MEASURES[metric].name)
    ax.set_ylim(bottom=0)
    legend_above(ax)


@picture
def effect(ax: Axes, values: FloatArray, parts: FloatArray, kind: str, in_log_odds: bool) -> None:
    """Each row's part against its value in the column. Dates and durations are in days."""
    ax.axhline(0, **_canvas.REFERENCE_STYLE)
    x = np.round(values * 86400).astype("datetime64[s]") if kind == "date" else values
    ax.scatter(x, parts, s=16, alpha=0.6, linewidth=0)
    if kind == "date":
        _canvas.dates_on_x(ax)
    elif values.min() > 0 and values.max() > 50 * values.min() and _is_skewed(values):
        _canvas.logarithmic_x(ax)
    else:
        ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel({"date": "Date", "duration": "Days"}.get(kind, "Value"))
    ax.set_ylabel("Effect on the odds" if in_log_odds else "Effect on the prediction")
    if in_log_odds:
        low, high = ax.get_ylim()
        # Round factors, of which few enough fit.
        for base in (1.1, 1.2, 1.5, 2, 3, 10, 100, 1e6):
            if (high - low) / (step := np.log(base)) < 7:
                break
        ticks = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        ax.set_yticks(ticks, map(wording.factor, ticks))


def _is_skewed(values: FloatArray) -> bool:
    return bool(np.median(values) < 0.15 * values.max())


def _percentages(ax: Axes) -> None:
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(_canvas.as_percent)
