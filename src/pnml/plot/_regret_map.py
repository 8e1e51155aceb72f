"""Regret over one or two columns."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pnml._core.arrays import BoolArray, FloatArray, LabelArray, Rows
from pnml._learners.assess import assess
from pnml.plot import _canvas, _inputs
from pnml.plot._sweep import sweep

# Grey, so that the colours are left to the classes.
_FOG = LinearSegmentedColormap.from_list("fog", ["#ffffff", "#b4bdc9", "#414b5a"])
_MOST_CLASSES = 10


class RegretMapDisplay:
    """Regret along one column, or over two: where the training data settle the answer.

    Make one with `from_estimator` or `from_predictions`.

    Attributes
    ----------
    grid : list of one or two arrays
        The values along each axis.
    regret : array of shape (len(grid[0]),) or (len(grid[1]), len(grid[0]))
    regret_ : Line2D or QuadContourSet
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(
        self,
        *,
        grid: Sequence[FloatArray],
        regret: FloatArray,
        feature_names: Sequence[str] | None = None,
        points: FloatArray | None = None,
        labels: LabelArray | None = None,
        threshold: float | None = None,
    ) -> None:
        self.grid = grid
        self.regret = regret
        self.feature_names = feature_names
        self.points = points
        self.labels = labels
        self.threshold = threshold

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows,
        y: ArrayLike | None = None,
        *,
        features: Any = None,
        grid_resolution: int = 60,
        margin: float = 0.5,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Assess a grid around the rows of `X`, and plot its regret with those rows on top.

        The other columns are held at their median, or at their commonest value.

        Parameters
        ----------
        estimator : fitted pnml classifier or regressor, or a Pipeline or search that ends in one
        X : array or frame of shape (rows, features)
            Usually the training rows.
        y : array of shape (rows,), optional
            A classifier's labels, to colour the rows by if there are at most ten classes.
        features : name or position, or a list of one or two
            Columns of numbers. Not needed if `X` has no others.
        grid_resolution : int, default=60
            Steps along each axis.
        margin : float, default=0.5
            How far the grid reaches beyond the rows on each side, as a share of their range.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        swept = sweep(X, features, most=2, resolution=grid_resolution, margin=margin)
        assessment = assess(estimator, swept.rows)
        display = cls.from_predictions(
            swept.grid,
            assessment.regret.reshape([grid_resolution] * len(swept.grid)),
            feature_names=swept.names,
            points=swept.points,
            labels=y if hasattr(assessment, "classes") else None,
            threshold=_inputs.regret_threshold(estimator),
            ax=ax,
            **kwargs,
        )
        swept.note_other_columns(display.ax_)
        return display

    @classmethod
    def from_predictions(
        cls,
        grid: Sequence[ArrayLike],
        regret: ArrayLike,
        *,
        feature_names: Sequence[str] | None = None,
        points: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        threshold: float | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot regret that is already known on a grid.

        Parameters
        ----------
        grid : list of one or two arrays
            The increasing values along each axis.
        regret : array
            Of the shape that ``numpy.meshgrid(*grid)`` gives, or that array flattened.
        feature_names : list of str, optional
        points : array of shape (rows, len(grid)), optional
            Rows to mark.
        labels : array of shape (rows,), optional
            Their labels.
        threshold : float, optional
            The regret to mark as unusually high, such as a table estimator's
            ``regret_threshold_``.
        ax : Axes, optional
        **kwargs
            Passed to `plot`.
        """
        if len(grid) not in (1, 2):
            raise ValueError(f"grid must be a list of one or two arrays, not of {len(grid)} items.")
        steps = [_inputs.numbers(values, "Each array of grid") for values in grid]
        if not all(len(values) > 1 and (np.diff(values) > 0).all() for values in steps):
            raise ValueError("Each array of grid must increase, over two or more values.")
        shape = tuple(len(values) for values in reversed(steps))
        if np.shape(regret) not in (shape, (np.prod(shape),)):
            raise ValueError(f"regret has shape {np.shape(regret)}, but the grid needs {shape}.")
        values = _inputs.numbers(np.ravel(regret), "regret", allow_infinite=True)
        marked = None if points is None else np.asarray(points, dtype=np.float64)
        if marked is not None:
            marked = marked.reshape(len(marked), len(steps))
        named = None if labels is None else _inputs.labels(labels, "labels")
        if named is not None:
            _inputs.check_same_length(points=() if marked is None else marked, labels=named)
        return cls(
            grid=steps,
            regret=values.reshape(shape),
            feature_names=feature_names,
            points=marked,
            labels=named,
            threshold=threshold,
        ).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure. `kwargs` go to ``Axes.plot`` or ``Axes.contourf``."""
        self.ax_ = ax = _canvas.axes(ax)
        self.figure_ = ax.figure
        draw = self._draw_line if len(self.grid) == 1 else self._draw_surface
        self.regret_ = draw(ax, kwargs)
        ax.set_xlim(self.grid[0][0], self.grid[0][-1])
        names = () if self.feature_names is None else self.feature_names
        for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
            axis.set_label_text(_canvas.literal(name))
        _canvas.legend(ax)
        return self

    def _draw_line(self, ax: Axes, style: dict[str, Any]) -> Any:
        (x,) = self.grid
        style = _canvas.styled({"color": _canvas.INK}, style)
        (line,) = ax.plot(x, np.ma.masked_invalid(self.regret), **style)
        in_height = ax.get_xaxis_transform()
        if (infinite := np.isposinf(self.regret)).any():
            shade: dict[str, Any] = {
                "color": _canvas.GREY,
                "alpha": 0.5,
                "linewidth": 0,
                "step": "mid",
            }
            ax.fill_between(x, 0, infinite, transform=in_height, label="Infinite regret", **shade)
        if self.threshold is not None and np.isfinite(self.threshold):
            ax.axhline(self.threshold, label="Unusually high above", **_canvas.THRESHOLD_STYLE)
        groups = self._groups()
        for place, (name, points) in enumerate(groups):
            heights = np.full(len(points), 0.025 + 0.03 * place)
            ax.plot(points, heights, "|", color=f"C{place}", transform=in_height, label=name)
        # The marks get a strip of their own, below a regret of zero.
        low = self.regret[np.isfinite(self.regret)].min(initial=0.0)
        high = max(ax.get_ylim()[1], low + 1e-12)
        strip = 0.03 * (len(groups) + 1)
        ax.set_ylim(low - (high - low) * strip / (1 - strip), high)
        ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
        ax.set_ylabel(_canvas.REGRET_LABEL)
        return line

    def _draw_surface(self, ax: Axes, style: dict[str, Any]) -> Any:
        finite = self.regret[np.isfinite(self.regret)]
        low, high = finite.min(initial=0.0), finite.max(initial=0.0)
        levels = MaxNLocator(16, steps=[1, 2, 2.5, 5, 10]).tick_values(
            low, high if high > low else low + 1
        )
        # Contours would leave infinity blank, which is the colour of no regret at all.
        shown = np.nan_to_num(self.regret, posinf=2 * levels[-1] - low, neginf=low)
        extend = "max" if np.isposinf(self.regret).any() else "neither"
        defaults: dict[str, Any] = {"levels": levels, "extend": extend} | (
            {} if "colors" in style else {"cmap": _FOG}
        )
        surface = ax.contourf(*self.grid, shown, **(defaults | style))
        ax.figure.colorbar(surface, ax=ax, label=_canvas.REGRET_LABEL)
        if self.threshold is not None and shown.min() < self.threshold < shown.max():
            edge: dict[str, Any] = {
                f"{name}s": [value] for name, value in _canvas.THRESHOLD_STYLE.items()
            }
            ax.contour(*self.grid, shown, levels=[self.threshold], **edge)
            ax.plot([], [], label="Unusually high beyond", **_canvas.THRESHOLD_STYLE)
        size = 26 if self.points is None else np.clip(5000 / max(len(self.points), 1), 4, 26)
        for place, ((name, points), marker) in enumerate(zip(self._groups(), cycle("o^sDv"))):
            dots: dict[str, Any] = {"color": f"C{place}", "edgecolor": "white", "lw": size / 50}
            ax.scatter(points[:, 0], points[:, 1], s=size, marker=marker, label=name, **dots)
        ax.set_ylim(self.grid[1][0], self.grid[1][-1])
        return surface

    def _groups(self) -> list[tuple[str, FloatArray]]:
        if self.points is None:
            return []
        if self.labels is not None:
            codes, classes = pd.factorize(self.labels, sort=True)
            if len(classes) <= _MOST_CLASSES:
                members: list[BoolArray] = [codes == code for code in range(len(classes))]
                names = map(_canvas.literal, classes)
                return [
                    (name, self.points[rows]) for name, rows in zip(names, members, strict=True)
                ]
        return [("Rows", self.points)]
