"""The regret of new rows against that of the training rows."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, Rows
from pnml._learners.assess import assess
from pnml.plot import _canvas, _inputs

# Regret that spans less than this ratio reads better on a linear axis.
_LOGARITHMIC_RATIO = 20
# Regret this far below the typical says no more than "none", so it shares the first bin.
_NEGLIGIBLE_RATIO = 1e-3


class RegretDistributionDisplay:
    """Histograms of the regret of new rows, and of training rows when each is left out.

    The two match if the new rows are like the training rows. Make one with `from_estimator` or
    `from_predictions`.

    Attributes
    ----------
    training_regret, new_regret : arrays
    threshold : float or None
    edges_ : array
        The edges of the bins. The first and last bins also hold whatever lies beyond them.
    training_, new_ : StepPatch
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(
        self, *, training_regret: FloatArray, new_regret: FloatArray, threshold: float | None = None
    ) -> None:
        self.training_regret = training_regret
        self.new_regret = new_regret
        self.threshold = threshold

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Rows, *, ax: Axes | None = None, **kwargs: Any
    ) -> Self:
        """Compare the regret of the new rows `X` with that of the estimator's ``assess_loo``.

        Parameters
        ----------
        estimator : fitted pnml classifier or regressor, or a Pipeline or search that ends in one
        X : array or frame of shape (rows, features)
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        final = _inputs.final_estimator(estimator)
        if not hasattr(final, "assess_loo"):
            raise TypeError(
                f"{type(final).__name__} cannot leave out its training rows. Assess familiar rows "
                "that it was not fitted on, and pass their regret to from_predictions."
            )
        return cls.from_predictions(
            final.assess_loo().regret,
            assess(estimator, X).regret,
            threshold=_inputs.regret_threshold(estimator),
            ax=ax,
            **kwargs,
        )

    @classmethod
    def from_predictions(
        cls,
        training_regret: ArrayLike,
        new_regret: ArrayLike,
        *,
        threshold: float | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Compare two sets of regrets.

        Parameters
        ----------
        training_regret : array of shape (training rows,)
            From ``assess_loo``. That of ``assess`` is too low, as the model has seen those rows.
        new_regret : array of shape (new rows,)
        threshold : float, optional
            The regret to mark as unusually high, such as a table estimator's
            ``regret_threshold_``.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        return cls(
            training_regret=_inputs.numbers(
                training_regret, "training_regret", allow_infinite=True
            ),
            new_regret=_inputs.numbers(new_regret, "new_regret", allow_infinite=True),
            threshold=threshold,
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, *, n_bins: int | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.stairs`` for the new rows.

        `n_bins` is the rough number of bins, which by default grows with the number of rows.
        """
        if n_bins is None:
            fewest = min(len(self.training_regret), len(self.new_regret))
            n_bins = int(np.clip(2 * np.sqrt(fewest), 12, 40))
        elif n_bins < 1:
            raise ValueError(f"n_bins must be at least 1, not {n_bins}.")
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        both = np.concatenate([self.training_regret, self.new_regret])
        marked = None if self.threshold == np.inf else self.threshold
        self.edges_, is_logarithmic = _edges(both, marked, n_bins)

        filled = {"fill": True, "color": _canvas.GREY, "alpha": 0.75}
        self.training_ = self._draw(ax, self.training_regret, "Training rows", filled)
        outlined = _canvas.styled({"color": _canvas.BLUE, "linewidth": 2}, kwargs)
        self.new_ = self._draw(ax, self.new_regret, "New rows", outlined)
        if marked is not None:
            ax.axvline(marked, label="Unusually high beyond", **_canvas.THRESHOLD_STYLE)
        if is_logarithmic:
            _canvas.logarithmic_x(ax)
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.locator_params(axis="y", steps=[1, 2, 5, 10])
        # The legend needs room above the bars.
        ax.set_ylim(0, 1.3 * ax.get_ylim()[1])
        ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(ax.get_ylim()[1], 1.001)])
        infinite = "; the last bin holds infinity" if np.isposinf(both).any() else ""
        ax.set(xlabel=_canvas.REGRET_LABEL + infinite, ylabel="Share of rows")
        _canvas.legend(ax)
        return self

    def _draw(self, ax: Axes, regret: FloatArray, label: str, style: dict[str, Any]) -> Any:
        # Bins are closed on the right, as a row at the threshold does not exceed it.
        bins = np.searchsorted(self.edges_[1:-1], regret, side="left")
        shares = np.bincount(bins, minlength=len(self.edges_) - 1) / len(regret)
        return ax.stairs(shares, self.edges_, **{"label": label, **style})


def _edges(regret: FloatArray, threshold: float | None, n_bins: int) -> tuple[FloatArray, bool]:
    """Even bins with an edge at the threshold, and whether they are even in the logarithm."""
    values = np.append(regret[np.isfinite(regret)], [] if threshold is None else threshold)
    if not len(values):
        values = np.zeros(1)
    typical = np.median(values)
    low, high = values.min(), values.max()
    floor = max(low, _NEGLIGIBLE_RATIO * min(typical, np.inf if threshold is None else threshold))
    # An algorithm that is no exact fit can have a negative regret, which must show.
    is_logarithmic = bool(floor > 0 and low > -floor and high > _LOGARITHMIC_RATIO * floor)
    ends = np.array(
        [floor if is_logarithmic else low, high, low if threshold is None else threshold]
    )
    if is_logarithmic:
        ends = np.log(np.maximum(ends, floor))
    start, stop, anchor = ends
    width = max(stop - start, 1e-3 * abs(stop)) / n_bins or 0.01
    first, last = np.floor((start - anchor) / width), np.ceil((stop - anchor) / width)
    if threshold is not None and regret.min() <= threshold:
        first = min(first, -1)
    last = max(last, first + 1) + np.isposinf(regret).any()
    steps = width * np.arange(first, last + 1)
    if threshold is None:
        return (np.exp(anchor + steps) if is_logarithmic else anchor + steps), is_logarithmic
    return (threshold * np.exp(steps) if is_logarithmic else threshold + steps), is_logarithmic
