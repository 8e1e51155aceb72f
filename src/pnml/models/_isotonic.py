"""Non-decreasing maps from one score to a probability.

Plot the running total of one label against the running total of all rows. The isotonic fit is the
slope of that curve's lower convex hull. With a row of that label added at value i, the fit there is

    max over a <= i of  min over b > a of  (hits[b] - hits[a] + w) / (total[b] - total[a] + w)

where b need only visit the corners of the hull. The inner minimum does not depend on i, so one
running maximum serves every value.
"""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from pnml._core.arrays import FloatArray, IntArray
from pnml.models._base import Genie, Refits, TrainingSet
from pnml.models._one_column import CellGenie, OneColumnModel, running_totals


class Isotonic(OneColumnModel):
    """Two labels, the second of which grows no less likely as a score rises.

    Its pNML is the Venn-Abers predictor, so it calibrates the scores of any classifier. Fit it on
    rows that the classifier was not trained on. Venn-Abers' lower and upper probabilities are
    ``1 - genie[:, 0]`` and ``genie[:, 1]``.

    Parameters
    ----------
    column : int, default=None
        Position of the score. With None, X must be one column or a vector.
    """

    def make_genie(self, training: TrainingSet) -> Genie:
        if len(training.classes) != 2:
            raise ValueError(f"Isotonic takes two classes, not {len(training.classes)}.")
        return IsotonicGenie(training, self._checked_column(training))

    def _amend_tags(self, tags: Any) -> None:
        super()._amend_tags(tags)
        tags.classifier_tags.multi_class = False


class IsotonicGenie(CellGenie):
    def _cell_genie(self, weight: float) -> FloatArray:
        # A row in a gap is pooled with the next value in the direction that its label pulls.
        falling = np.append(1.0, self._raised(0, weight, weight)).repeat(2)[1:]
        rising = np.append(self._raised(1, weight, weight), 1.0).repeat(2)[:-1]
        return np.column_stack([falling, rising])

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits | None:
        if train_weight == 0:
            return Refits(np.zeros((len(rows), 2)))
        added = 1 / train_weight
        if added < self.weights[rows].max():
            return None  # the formula needs the row to come back with at least the weight it had
        genie = np.empty((len(rows), 2))
        for own, removed, members in self._removals(rows):
            for label in (0, 1):
                fit = self._raised(label, added - removed * (label == own), added - removed)
                genie[members, label] = fit[self.places[rows[members]]]
        return Refits(np.log(genie))

    def _fit(self, counts: FloatArray) -> FloatArray:
        totals = counts.sum(axis=0)
        blocks = isotonic_regression(counts[1] / totals, weights=totals).blocks
        pooled = np.add.reduceat(counts, blocks[:-1], axis=1)
        fit: FloatArray = (pooled / pooled.sum(axis=0)).repeat(np.diff(blocks), axis=1)
        return fit

    def _raised(self, label: int, more_hits: float, more_total: float) -> FloatArray:
        """The fit for `label` at each value, were that value alone to gain these counts."""
        order = slice(None, None, 1 if label else -1)  # label 0 grows likelier downwards
        hits, totals = self.counts[label, order], self.counts.sum(axis=0)[order]
        corners = isotonic_regression(hits / totals, weights=totals).blocks
        hits, totals = running_totals(hits), running_totals(totals)
        corner_hits, corner_totals = hits[corners], totals[corners]

        def slope(corner: IntArray) -> FloatArray:
            rise = corner_hits[corner] - hits[:-1] + more_hits
            run = corner_totals[corner] - totals[:-1] + more_total
            slopes: FloatArray = rise / run
            return slopes

        # Along the hull the slope falls and then rises, so bisect for the turn.
        last = len(corners) - 1
        low = np.arange(1, last + 1).repeat(np.diff(corners))
        high = np.full_like(low, last)
        for _ in range(last.bit_length()):
            middle = (low + high) // 2
            falls = slope(np.minimum(middle + 1, high)) < slope(middle)
            low, high = np.where(falls, middle + 1, low), np.where(falls, high, middle)
        return np.minimum(np.maximum.accumulate(slope(low)), 1.0)[order]
