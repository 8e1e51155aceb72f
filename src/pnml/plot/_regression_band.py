"""A regressor's prediction and interval along one column."""

from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, Rows
from pnml._learners.unwrapping import unwrap
from pnml.plot import _canvas, _inputs
from pnml.plot._sweep import sweep

_INTERVAL_NAMES = {"conformal": "conformal", "gaussian": "Gaussian"}


class RegressionBandDisplay:
    """A regressor's prediction along one column, with a band that widens as regret grows.

    Make one with `from_estimator` or `from_predictions`.

    Attributes
    ----------
    x, prediction : arrays of shape (steps,)
    interval : array of shape (steps, 2)
        An infinite end is drawn at the edge of the axes.
    line_ : Line2D
    band_ : PolyCollection
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(
        self,
        *,
        x: FloatArray,
        prediction: FloatArray,
        interval: FloatArray,
        points: FloatArray | None = None,
        feature_name: str | None = None,
        target_name: str | None = None,
        name: str = "Interval",
    ) -> None:
        self.x = x
        self.prediction = prediction
        self.interval = interval
        self.points = points
        self.feature_name = feature_name
        self.target_name = target_name
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        y: ArrayLike | None = None,
        *,
        feature: Any = None,
        interval: Literal["conformal", "gaussian"] = "conformal",
        confidence_level: float | None = None,
        grid_resolution: int = 200,
        margin: float = 0.25,
        **kwargs: Any,
    ) -> Self:
        """Predict along one column of `X`, with the others at their median or commonest value.

        Parameters
        ----------
        estimator : fitted pnml regressor, or a Pipeline or search that ends in one
        X : array or frame of shape (rows, features)
            Usually the training rows.
        y : array of shape (rows,), optional
            Their targets, to draw as points. Points also vary in the other columns, so where
            there are others the band need not hold its share of them.
        feature : name or position
            A column of numbers. Not needed if `X` has no other.
        interval : {"conformal", "gaussian"}, default="conformal"
            That of ``predict_interval``, or that of the pNML distribution.
        confidence_level : float, optional
            By default the estimator's own, or else 0.9.
        grid_resolution : int, default=200
            Steps along the column.
        margin : float, default=0.25
            How far the band reaches beyond the rows on each side, as a share of their range.
        **kwargs
            Passed to `from_predictions`.
        """
        if interval not in _INTERVAL_NAMES:
            raise ValueError(f'interval must be "conformal" or "gaussian", not {interval!r}.')
        unwrapped = unwrap(estimator)
        final = unwrapped.final
        if not hasattr(final, "predict_interval"):
            raise TypeError(f"A band needs a regressor, and {type(final).__name__} is not one.")
        confidence_level = unwrapped.confidence_level(confidence_level)
        swept = sweep(X, feature, most=1, resolution=grid_resolution, margin=margin)
        assessment = unwrapped.assess(swept.rows)
        if interval == "conformal":
            ends = unwrapped.predict_interval(swept.rows, confidence_level=confidence_level)
        else:
            ends = assessment.interval(confidence_level=confidence_level)
        options: dict[str, Any] = {
            "feature_name": swept.names[0],
            "target_name": getattr(y, "name", None),
            "name": f"{100 * confidence_level:.10g}% {_INTERVAL_NAMES[interval]} interval",
        }
        if y is not None:
            targets = _inputs.numbers(y, "y")
            _inputs.check_same_length(X=swept.points, y=targets)
            options["points"] = np.column_stack([swept.points, targets])
        display = cls.from_predictions(swept.grid[0], assessment.mean, ends, **options | kwargs)
        swept.note_other_columns(display.ax_)
        return display

    @classmethod
    def from_predictions(
        cls,
        x: ArrayLike,
        prediction: ArrayLike,
        interval: ArrayLike,
        *,
        points: ArrayLike | None = None,
        feature_name: str | None = None,
        target_name: str | None = None,
        name: str = "Interval",
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot predictions and intervals that are already known.

        Parameters
        ----------
        x, prediction : arrays of shape (steps,)
            In any order.
        interval : array of shape (steps, 2)
            The lower and upper ends.
        points : array of shape (rows, 2), optional
            Observed pairs of x and target.
        feature_name, target_name : str, optional
            The labels of the axes.
        name : str, default="Interval"
            The band's entry in the legend.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        steps, centre = _inputs.numbers(x, "x"), _inputs.numbers(prediction, "prediction")
        _inputs.check_same_length(x=steps, prediction=centre)
        ends = _inputs.intervals(interval, len(steps))
        observed = None if points is None else np.asarray(points, dtype=np.float64)
        if observed is not None and observed.shape[1:] != (2,):
            raise ValueError(f"points has shape {observed.shape}; it needs two columns.")
        order = np.argsort(steps, kind="stable")
        return cls(
            x=steps[order],
            prediction=centre[order],
            interval=ends[order],
            points=observed,
            feature_name=feature_name,
            target_name=target_name,
            name=name,
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.plot`` for the prediction."""
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        style = _canvas.styled({"linewidth": 1.8, "label": "Prediction"}, kwargs)
        (self.line_,) = ax.plot(self.x, self.prediction, **style)
        targets = np.empty(0) if self.points is None else self.points[:, 1]
        low, high = band_limits(np.append(self.prediction, targets), self.interval)
        # An end far beyond the axes still slopes the right way where it leaves them.
        ends = self.interval.clip(low - 100 * (high - low), high + 100 * (high - low))
        shade: dict[str, Any] = {"color": self.line_.get_color(), "alpha": 0.2, "linewidth": 0}
        self.band_ = ax.fill_between(
            self.x, ends[:, 0], ends[:, 1], label=_canvas.literal(self.name), **shade
        )
        if self.points is not None:
            size = np.clip(2500 / max(len(self.points), 1), 2, 14)
            x = self.points[:, 0]
            ax.scatter(x, targets, s=size, color=_canvas.INK, linewidth=0, label="Observed")
        ax.margins(x=0)
        ax.set_ylim(low, high)
        for axis, name in (ax.xaxis, self.feature_name), (ax.yaxis, self.target_name):
            if name is not None:
                axis.set_label_text(_canvas.literal(name))
        _canvas.legend(ax)
        return self


def band_limits(values: FloatArray, interval: FloatArray) -> tuple[float, float]:
    """A range that shows all the values, and as much of the band as does not dwarf them."""
    values = values[np.isfinite(values)]
    narrowest = np.diff(interval, axis=1).min()
    scale = max(np.ptp(values), narrowest if np.isfinite(narrowest) else 0.0) or 1.0
    ends = interval.clip(values.min() - scale, values.max() + scale)
    low, high = min(values.min(), ends.min()), max(values.max(), ends.max())
    room = 0.04 * (high - low) or 1.0
    return float(low - room), float(high + room)
