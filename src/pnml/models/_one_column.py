"""What the models of a single ordered feature share.

Their answer depends only on where a new value falls among the M distinct training values. That
makes 2M + 1 cells: cell 2i is the gap below value i, and cell 2i + 1 is the value itself.
"""

from abc import abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml.models._base import Genie, Model, Refits, TrainingSet


class OneColumnModel(Model):
    """A hypothesis class over one column of the data."""

    _saturation_remedy = None

    def __init__(self, *, column: int | None = None) -> None:
        self.column = column

    def _takes_a_vector(self) -> bool:
        return self.column is None

    def _checked_column(self, training: TrainingSet) -> int:
        column: Any = self.column
        width, name = training.X.shape[1], type(self).__name__
        if column is None and width > 1:
            # Column 1, because Isotonic would fit a flat line to column 0 of predict_proba.
            raise ValueError(
                f"{name} reads one column, but X has {width}. Pass that column alone, or give "
                f"its position, as in {name}(column=1)."
            )
        if column is not None and not (
            isinstance(column, Integral) and -width <= int(column) < width
        ):
            raise ValueError(
                f"column must be a position among the {width} feature(s) of X, not {column!r}."
            )
        return int(column or 0)

    def _amend_tags(self, tags: Any) -> None:
        super()._amend_tags(tags)
        tags.classifier_tags.poor_score = True


class CellGenie(Genie):
    """Works out the genie of every cell at once, so that a new row costs one binary search."""

    def __init__(self, training: TrainingSet, column: int) -> None:
        self.column, self.y, self.weights = column, training.y, training.weights
        self.values, self.places = np.unique(training.X[:, column], return_inverse=True)
        shape = (len(training.classes), len(self.values))
        flat = np.bincount(self.y * shape[1] + self.places, self.weights, shape[0] * shape[1])
        self.counts: FloatArray = flat.reshape(shape).astype(float)  # of each label at each value
        self._latest = (1.0, self._log_table(1.0))

    @abstractmethod
    def _cell_genie(self, weight: float) -> FloatArray:
        """The genie of each cell and label for a new row of this finite weight, which may be 0."""

    @abstractmethod
    def _fit(self, counts: FloatArray) -> FloatArray:
        """The fitted probability of each label at each value, shaped like `counts`."""

    def refit(self, X: Rows, train_weight: float) -> Refits:
        latest = self._latest  # read once: another thread may replace it
        if latest[0] != train_weight:
            latest = self._latest = (train_weight, self._log_table(train_weight))
        return Refits(latest[1].take(self._cells(X), axis=0))

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        cells, which = np.unique(self._cells(X), return_inverse=True)
        sets = np.empty((len(cells), len(self.counts)), dtype=bool)
        for row, cell in enumerate(cells):
            place, on_a_value = divmod(cell, 2)
            counts = self.counts.copy() if on_a_value else np.insert(self.counts, place, 0, axis=1)
            for label in range(len(counts)):
                counts[label, place] += 1
                fit = self._fit(counts)
                # The fits are ratios of counts, and equal ratios must tie however they round.
                as_bad = counts * (fit <= fit[label, place] + 1e-13)
                peers = label if per_class else slice(None)
                sets[row, label] = as_bad[peers].sum() / counts[peers].sum() > significance
                counts[label, place] -= 1
        return sets[which]

    def _rows_per_slice(self, memory: int) -> int:
        return max(1, min(2**20, memory // (48 + 8 * len(self.counts))))

    def _removals(self, rows: IntArray) -> Iterator[tuple[int, float, IntArray]]:
        """Each label and weight among `rows`, and where in `rows` it occurs."""
        for label in range(len(self.counts)):
            members = np.flatnonzero(self.y[rows] == label)
            weights = self.weights[rows[members]]
            for weight in np.unique(weights):
                yield label, weight, members[weights == weight]

    def _cells(self, X: Rows) -> IntArray:
        x = X[:, self.column]
        below: IntArray = np.searchsorted(self.values, x)
        if len(self.values) == 0:
            return below
        cells: IntArray = 2 * below + (self.values.take(below, mode="clip") == x)
        return cells

    def _log_table(self, train_weight: float) -> FloatArray:
        if train_weight == 0 or len(self.values) == 0:
            return np.zeros((2 * len(self.values) + 1, len(self.counts)))
        with np.errstate(divide="ignore"):
            return np.log(self._cell_genie(1 / train_weight))


def running_totals(counts: FloatArray) -> FloatArray:
    """Totals of the first 0, 1, ..., M entries along the last axis."""
    return np.concatenate([np.zeros((*counts.shape[:-1], 1)), counts.cumsum(axis=-1)], axis=-1)
