"""Stated probabilities against how often they come true."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from scipy.stats import beta

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.assessment import label_positions
from pnml.plot import _canvas, _inputs


class ReliabilityDisplay:
    """How often the stated probabilities come true, in groups of about equal size.

    Each group has an exact binomial 95% interval, so that on a small table chance is not taken
    for a fault. Make one with `from_estimator` or `from_predictions`.

    Attributes
    ----------
    stated, observed : arrays of shape (groups,)
        The mean probability of each group, and the share of its rows where it came true.
    counts : array of shape (groups,)
        The rows in each group.
    pos_label : label or None
        Whose probability is judged. None means that of each row's most probable label.
    errorbar_ : ErrorbarContainer
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(
        self,
        *,
        stated: FloatArray,
        observed: FloatArray,
        counts: IntArray,
        pos_label: Any = None,
        name: str | None = None,
    ) -> None:
        self.stated = stated
        self.observed = observed
        self.counts = counts
        self.pos_label = pos_label
        self.name = name

    @classmethod
    def from_estimator(cls, estimator: Any, X: Rows, y: ArrayLike, **kwargs: Any) -> Self:
        """Judge a classifier's probabilities on rows that it was not fitted on.

        Parameters
        ----------
        estimator : fitted classifier
            Anything with ``predict_proba``, so that other methods can share the axes.
        X : array or frame of shape (rows, features)
        y : array of shape (rows,)
        **kwargs
            Passed to `from_predictions`.
        """
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(
                f"{type(estimator).__name__} gives no probabilities of labels to judge."
            )
        proba = estimator.predict_proba(X)
        return cls.from_predictions(y, proba, classes=estimator.classes_, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        proba: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        pos_label: Any = None,
        n_bins: int | None = None,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Judge probabilities against the true labels.

        Parameters
        ----------
        y : array of shape (rows,)
        proba : array of shape (rows, classes)
        classes : array of shape (classes,), optional
            The labels of the columns of `proba`. By default, the sorted labels of `y`.
        pos_label : label, optional
            Whose probability to judge. By default the second of two classes, and with more
            classes each row's most probable label.
        n_bins : int, optional
            The most groups. By default one for each 20 rows, and from 2 to 10. Rows with equal
            probabilities stay together.
        name : str, optional
            The curve's entry in the legend.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        truth, table = _inputs.labels(y, "y"), np.asarray(proba, dtype=np.float64)
        known = np.unique(truth) if classes is None else _inputs.labels(classes, "classes")
        if table.shape != (len(truth), len(known)):
            raise ValueError(
                f"proba has shape {table.shape}, but there are {len(truth)} rows and {len(known)} "
                "classes. Give it a column for each class, and name the columns in `classes`."
            )
        if not ((table >= 0).all() and np.allclose(table.sum(axis=1), 1, atol=1e-3)):
            raise ValueError("Each row of proba must be non-negative and sum to one.")
        if n_bins is not None and n_bins < 1:
            raise ValueError(f"n_bins must be at least 1, not {n_bins}.")
        if pos_label is None and len(known) == 2:
            pos_label = known.tolist()[1]
        judged = table.argmax(axis=1)
        if pos_label is not None:
            judged[:] = label_positions(np.array([pos_label], dtype=object), known)
        stated, observed, counts = _groups(
            table[np.arange(len(table)), judged],
            label_positions(truth, known) == judged,
            n_bins or int(np.clip(len(truth) // 20, 2, 10)),
        )
        display = cls(
            stated=stated, observed=observed, counts=counts, pos_label=pos_label, name=name
        )
        return display.plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.errorbar``."""
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        _canvas.reference_line(ax, [0, 1], [0, 1], "Perfect agreement")
        low, high = share_interval(np.rint(self.observed * self.counts), self.counts)
        label = None if self.name is None else _canvas.literal(self.name)
        defaults = {"marker": "o", "markersize": 5, "elinewidth": 0.9, "label": label}
        style = _canvas.styled(defaults, kwargs)
        reach = [self.observed - low, high - self.observed]
        self.errorbar_ = ax.errorbar(self.stated, self.observed, reach, **style)
        if self.pos_label is None:
            ax.set(xlabel="Stated probability of the prediction", ylabel="Share that were right")
        else:
            event = _canvas.literal(f"“{self.pos_label}”", longest=26)
            ax.set(xlabel=f"Stated probability of {event}", ylabel=f"Share that were {event}")
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        _canvas.legend(ax, loc="upper left")
        return self


def share_interval(hits: Any, counts: Any) -> tuple[FloatArray, FloatArray]:
    """The Clopper-Pearson 95% interval for each share ``hits / counts``."""
    misses = counts - hits
    low = np.where(hits > 0, beta.ppf(0.025, np.maximum(hits, 1), misses + 1), 0.0)
    high = np.where(misses > 0, beta.ppf(0.975, hits + 1, np.maximum(misses, 1)), 1.0)
    return low, high


def _groups(
    stated: FloatArray, came_true: BoolArray, n_bins: int
) -> tuple[FloatArray, FloatArray, IntArray]:
    # Equal probabilities share their middle rank, and so their group.
    _, level, ties = np.unique(stated, return_inverse=True, return_counts=True)
    middle = np.cumsum(ties) - ties / 2
    _, group = np.unique((middle * n_bins // len(stated))[level], return_inverse=True)
    counts = np.bincount(group)
    return np.bincount(group, stated) / counts, np.bincount(group, came_true) / counts, counts
