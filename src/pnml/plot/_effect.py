"""How a prediction changes along one column, and how many rows each part of that rests on."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pnml._core.arrays import BoolArray, FloatArray, LabelArray, Rows
from pnml._core.assessment import label_positions
from pnml._learners.unwrapping import unwrap
from pnml.plot import _canvas, _inputs
from pnml.plot._regression_band import band_limits
from pnml.plot._sweep import sweep_values


class EffectDisplay:
    """The effect of one column on a probability or a predicted number, under its evidence.

    Where the evidence is low, the curve says more about the model than about the data. Make one
    with `from_estimator` or `from_predictions`.

    Attributes
    ----------
    values, prediction, evidence : arrays of shape (steps,)
    interval : array of shape (steps, 2)
    unfamiliar : bool array of shape (steps,) or None
    line_ : Line2D
    ax_, evidence_ax_ : Axes
        The second sits on top of the first.
    figure_ : Figure

    Examples
    --------
    >>> import pandas as pd
    >>> from pnml import PNMLRegressor
    >>> from pnml.models import Linear
    >>> from pnml.plot import EffectDisplay
    >>> X = pd.DataFrame({"treated": [0] * 12 + [1] * 3})
    >>> model = PNMLRegressor(Linear(alpha=0)).fit(X, [4, 5, 6] * 4 + [7, 8, 9])
    >>> effect = EffectDisplay.from_estimator(model, X, confidence_level=0.8)
    >>> effect.prediction.round(), effect.evidence.round()
    (array([5., 8.]), array([12.,  3.]))
    """

    def __init__(
        self,
        *,
        values: LabelArray,
        prediction: FloatArray,
        interval: FloatArray,
        evidence: FloatArray,
        unfamiliar: BoolArray | None = None,
        feature_name: str | None = None,
        target_name: str | None = None,
        name: str = "Interval",
    ) -> None:
        self.values = values
        self.prediction = prediction
        self.interval = interval
        self.evidence = evidence
        self.unfamiliar = unfamiliar
        self.feature_name = feature_name
        self.target_name = target_name
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        *,
        feature: Any = None,
        row: Rows | None = None,
        pos_label: Any = None,
        confidence_level: float | None = None,
        grid_resolution: int = 80,
        **kwargs: Any,
    ) -> Self:
        """Assess one row with each of a column's values in turn.

        The band is a classifier's ``proba_interval``, or a regressor's ``predict_interval``.

        Parameters
        ----------
        estimator : fitted pnml estimator, alone or inside what `pnml.assess` reaches through
        X : array or frame of shape (rows, features)
            Usually the training rows. They give the column's values, and the typical row.
        feature : name or position
            A column of numbers, dates, durations or categories, of which the twelve commonest are
            shown. Not needed if `X` has no other.
        row : array or frame of shape (1, features), optional
            The row to vary. By default it has each column's median or commonest value.
        pos_label : label, optional
            Whose probability to show. Not needed with two classes, where it is the second.
        confidence_level : float, optional
            By default the estimator's own, or else 0.9.
        grid_resolution : int, default=80
            The most steps along the column.
        **kwargs
            Passed to `from_predictions`.
        """
        model = unwrap(estimator)
        level = model.confidence_level(confidence_level)
        swept = sweep_values(X, feature, row, grid_resolution)
        found = model.assess(swept.rows)
        options: dict[str, Any] = {
            "feature_name": swept.names[0],
            "name": f"{100 * level:.10g}% interval",
            "unfamiliar": found.verdict == "unfamiliar" if hasattr(found, "verdict") else None,
        }
        if hasattr(found, "classes"):
            place = _position(pos_label, found.classes)
            prediction, ends = found.proba[:, place], found.proba_interval(level)[:, place]
            options["target_name"] = f"Probability of “{found.classes[place]}”"
        else:
            prediction = found.prediction
            ends = model.predict_interval(swept.rows, confidence_level=level)
            options["target_name"] = "Prediction"
        if found.evidence is None:
            raise ValueError(f"{model.final!r:.80} gives no evidence to plot.")
        display = cls.from_predictions(
            swept.grid[0], prediction, ends, found.evidence, **options | kwargs
        )
        if swept.is_slice:
            held = "typical values" if row is None else "the row's values"
            display.ax_.set_xlabel(f"{display.ax_.get_xlabel()}\n(other columns held at {held})")
        return display

    @classmethod
    def from_predictions(
        cls,
        values: ArrayLike,
        prediction: ArrayLike,
        interval: ArrayLike,
        evidence: ArrayLike,
        *,
        unfamiliar: ArrayLike | None = None,
        feature_name: str | None = None,
        target_name: str | None = None,
        name: str = "Interval",
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot an effect that is already known.

        Parameters
        ----------
        values : array of shape (steps,)
            Numbers, dates or durations in any order, or categories in the order to show.
        prediction, evidence : arrays of shape (steps,)
        interval : array of shape (steps, 2)
        unfamiliar : bool array of shape (steps,), optional
            The steps to mark as unlike any training row.
        feature_name, target_name : str, optional
            The labels of the axes.
        name : str, default="Interval"
            The band's entry in the legend.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        steps, centre = _inputs.labels(values, "values"), _inputs.numbers(prediction, "prediction")
        rows = _inputs.numbers(evidence, "evidence", allow_infinite=True)
        marked = None if unfamiliar is None else np.asarray(unfamiliar, dtype=bool)
        _inputs.check_same_length(values=steps, prediction=centre, evidence=rows)
        _inputs.check_same_length(values=steps, unfamiliar=steps if marked is None else marked)
        order = np.argsort(steps) if _is_amount(steps) else np.arange(len(steps))
        return cls(
            values=steps[order],
            prediction=centre[order],
            interval=_inputs.intervals(interval, len(steps))[order],
            evidence=rows[order],
            unfamiliar=None if marked is None else marked[order],
            feature_name=feature_name,
            target_name=target_name,
            name=name,
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.plot`` for the prediction."""
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        self.evidence_ax_ = above = ax.inset_axes((0, 1.05, 1, 0.32), sharex=ax)
        low, high = band_limits(self.prediction, self.interval)
        lower, upper = self.interval.clip(low - (high - low), high + (high - low)).T
        evidence, label = _canvas.shown_evidence(self.evidence), _canvas.literal(self.name)
        x = self._places()
        if _is_amount(self.values):
            (self.line_,) = ax.plot(x, self.prediction, **_canvas.styled({"lw": 1.8}, kwargs))
            colour = self.line_.get_color()
            ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, label=label)
            above.plot(x, evidence, color=_canvas.INK, linewidth=1.2)
            ax.margins(x=0)
            above.margins(x=0)
        else:
            style = _canvas.styled({"marker": "o", "linestyle": "none"}, kwargs)
            (self.line_,) = ax.plot(x, self.prediction, **style)
            ax.vlines(x, lower, upper, self.line_.get_color(), alpha=0.3, linewidth=6, label=label)
            above.plot(x, evidence, "o", color=_canvas.INK, markersize=4)
            names = [_canvas.literal(value, longest=16) for value in self.values]
            slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 50 else {}
            ax.set_xticks(x, names, **slant)
            ax.set_xlim(-0.5, len(x) - 0.5)
        if self.unfamiliar is not None and self.unfamiliar.any():
            marks: Any = {"color": _canvas.RED, "markersize": 5, "label": "Unfamiliar row"}
            ax.plot(x[self.unfamiliar], self.prediction[self.unfamiliar], "x", **marks)
        ax.set_ylim(low, high)
        self._label(ax, above)
        return self

    def _places(self) -> Any:
        if self.values.dtype.kind == "m":
            return self.values / np.timedelta64(1, "D")
        return self.values if _is_amount(self.values) else np.arange(len(self.values))

    def _label(self, ax: Axes, above: Axes) -> None:
        if self.feature_name is not None:
            unit = " (days)" if self.values.dtype.kind == "m" else ""
            ax.set_xlabel(_canvas.literal(self.feature_name) + unit)
        if self.values.dtype.kind == "M":
            _canvas.dates_on_x(ax)
        if self.target_name is not None:
            ax.set_ylabel(_canvas.literal(self.target_name, longest=40))
        _canvas.evidence_axis(above, "y")
        above.set_ylabel("Evidence\n(rows)")
        above.tick_params(labelbottom=False, labelsize="small")
        above.tick_params(which="minor", left=False)
        above.grid(axis="y", color="0.9")
        above.spines[["top", "right"]].set_visible(False)
        _canvas.legend(ax)


def _is_amount(values: LabelArray) -> bool:
    return values.dtype.kind in "iufmM"


def _position(label: Any, classes: LabelArray) -> int:
    if label is None and len(classes) > 2:
        raise ValueError(f"Say whose probability to plot, with pos_label from {classes.tolist()}.")
    return 1 if label is None else int(label_positions(np.array([label], dtype=object), classes)[0])
