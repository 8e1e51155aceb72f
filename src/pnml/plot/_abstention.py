"""The error that is left after setting aside the most doubtful rows."""

from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, Rows
from pnml._learners.assess import assess
from pnml.plot import _canvas, _inputs

# The error of the last few rows is noise, and would set the scale of the plot.
_FEWEST_KEPT_SHARE = 0.1


class AbstentionDisplay:
    """Error among the rows that are answered, against the share of rows set aside.

    The most doubtful rows go first, so the curve falls if the measure of doubt finds the errors.
    Rows that tie go in random order, on average. Make one with `from_estimator` or
    `from_predictions`.

    Attributes
    ----------
    abstention : array of shape (rows,)
        The share of rows set aside: none, then one row more at each step. The plot stops at 90%.
    error : array of shape (rows,)
        The error rate of the other rows, or for regression their root mean squared error.
    line_ : Line2D
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(
        self,
        *,
        abstention: FloatArray,
        error: FloatArray,
        regression: bool = False,
        name: str | None = None,
    ) -> None:
        self.abstention = abstention
        self.error = error
        self.regression = regression
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        y: ArrayLike,
        *,
        by: Literal["regret", "probability"] = "regret",
        **kwargs: Any,
    ) -> Self:
        """Judge an estimator's doubts on rows that it was not fitted on.

        Parameters
        ----------
        estimator : fitted pnml classifier or regressor, or a Pipeline or search that ends in one
        X : array or frame of shape (rows, features)
        y : array of shape (rows,)
        by : {"regret", "probability"}, default="regret"
            Set aside the highest regret first, or a classifier's least probable predictions.
        **kwargs
            Passed to `from_predictions`.
        """
        if by not in ("regret", "probability"):
            raise ValueError(f'by must be "regret" or "probability", not {by!r}.')
        assessment = assess(estimator, X)
        regression = not hasattr(assessment, "classes")
        if regression and by == "probability":
            raise ValueError('A regressor has no probability of being right. Use by="regret".')
        if by == "regret":
            doubt, name = assessment.regret, "Highest regret first"
        else:
            doubt, name = -assessment.log_proba.max(axis=1), "Lowest probability first"
        options: dict[str, Any] = {"name": name} | kwargs
        return cls.from_predictions(
            y, assessment.prediction, doubt, regression=regression, **options
        )

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        prediction: ArrayLike,
        doubt: ArrayLike,
        *,
        regression: bool = False,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Judge any measure of doubt.

        Parameters
        ----------
        y, prediction : arrays of shape (rows,)
        doubt : array of shape (rows,)
            Higher for the rows to set aside first, such as regret.
        regression : bool, default=False
            Whether `y` holds quantities and not labels.
        name : str, optional
            The curve's entry in the legend.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        read = _inputs.numbers if regression else _inputs.labels
        truth, answers = read(y, "y"), read(prediction, "prediction")
        doubts = _inputs.numbers(doubt, "doubt", allow_infinite=True)
        _inputs.check_same_length(y=truth, prediction=answers, doubt=doubts)
        if not regression:
            if answers.dtype.kind == "f" and (answers % 1).any():
                raise ValueError("The predictions are quantities. Pass regression=True.")
            if isinstance(truth[0], str) != isinstance(answers[0], str):
                raise ValueError("One of y and prediction holds text and the other does not.")
        losses = (truth - answers) ** 2 if regression else truth != answers
        _, level, ties = np.unique(doubts, return_inverse=True, return_counts=True)
        in_order = np.repeat(np.bincount(level, losses) / ties, ties)
        mean_loss = (np.cumsum(in_order) / np.arange(1, len(truth) + 1))[::-1]
        return cls(
            abstention=np.arange(len(truth)) / len(truth),
            error=np.sqrt(mean_loss) if regression else mean_loss,
            regression=regression,
            name=name,
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.plot``."""
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        end = 1 - _FEWEST_KEPT_SHARE
        shown = self.abstention <= end
        label = None if self.name is None else _canvas.literal(self.name)
        style = _canvas.styled({"linewidth": 1.8, "label": label}, kwargs)
        (self.line_,) = ax.plot(self.abstention[shown], self.error[shown], **style)
        _canvas.reference_line(ax, [0, end], self.error[[0, 0]], "At random")
        measure = "Root mean squared error" if self.regression else "Error rate"
        ax.set(xlabel="Share of rows set aside", ylabel=f"{measure} of the rest", xlim=(0, end))
        top = 1.3 * ax.dataLim.ymax or 0.1
        ax.set_ylim(-0.015 * top, top if self.regression else min(top, 1.02))
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if not self.regression:
            ax.yaxis.set_major_formatter(_canvas.as_percent)
        _canvas.legend(ax)
        return self
