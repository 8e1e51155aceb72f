"""One cut on one feature, with a free distribution of labels on each side.

Cut j has the first j distinct training values on its left. Its score is the log-likelihood of the
label frequencies on its two sides.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pnml._core.arrays import FloatArray, IntArray
from pnml.models._base import Genie, Refits, TrainingSet
from pnml.models._one_column import CellGenie, OneColumnModel, running_totals


class Threshold(OneColumnModel):
    """The barrier class of Fogel and Feder (eq. 24), for any number of labels.

    A hypothesis cuts one feature at a threshold and gives each side its own label probabilities.
    Equal values always share a side. Where several cuts fit equally well, the genie is their
    mean, so only the order of the values matters. Fitting takes O(N log N), and a row O(log N).

    Parameters
    ----------
    column : int, default=None
        Position of the feature. With None, X must be one column or a vector.
    """

    def make_genie(self, training: TrainingSet) -> Genie:
        return ThresholdGenie(training, self._checked_column(training))


class Leaders(NamedTuple):
    """The best of a range of cuts: their score, how many tie, and the genie that they give."""

    score: FloatArray
    ties: IntArray
    genie: FloatArray


class ThresholdGenie(CellGenie):
    def _cell_genie(self, weight: float) -> FloatArray:
        cells = np.arange(2 * len(self.values) + 1)
        return _genie(self.counts, np.zeros(len(self.counts)), weight, cells)

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        genie = np.ones((len(rows), len(self.counts)))
        if train_weight > 0:
            for label, weight, members in self._removals(rows):
                removed = weight * (np.arange(len(self.counts)) == label)
                cells = 2 * self.places[rows[members]] + 1
                genie[members] = _genie(self.counts, removed, 1 / train_weight, cells)
        with np.errstate(divide="ignore"):
            return Refits(np.log(genie))

    def _fit(self, counts: FloatArray) -> FloatArray:
        left, right = _sides(counts)
        scores = _score(left) + _score(right)
        best = scores >= scores.max() - _tolerance(counts.sum())
        # Value i is right of cuts 0 to i, and left of the rest.
        from_right = (_shares(right) * best).cumsum(axis=1)[:, :-1]
        from_left = (_shares(left) * best)[:, ::-1].cumsum(axis=1)[:, -2::-1]
        fit: FloatArray = (from_right + from_left) / best.sum()
        return fit


def _genie(counts: FloatArray, removed: FloatArray, weight: float, cells: IntArray) -> FloatArray:
    """The genie in `cells` for a new row of `weight`, whose cell loses the counts `removed`."""
    left, right = _sides(counts)
    left_score, right_score = _score(left), _score(right)
    tolerance = _tolerance(counts.sum() + weight)
    # The new row is right of the cuts up to `below`, and left of all but the first `through`.
    below, through = cells // 2, (cells + 1) // 2
    genie = np.empty((len(cells), len(counts)))
    for label in range(len(counts)):
        joins = []
        for side, other_score, order, last in (
            (right, left_score, slice(None), below),
            (left, right_score, slice(None, None, -1), counts.shape[1] - through),
        ):
            joined = np.maximum(side - removed[:, None], 0)
            joined[label] += weight
            scores, shares = _score(joined) + other_score, _shares(joined)[label]
            leaders = _running_leaders(scores[order], shares[order], tolerance, weight == 0)
            joins.append(Leaders._make(part[last] for part in leaders))
        genie[:, label] = _merge(joins[0], joins[1], tolerance, weight == 0)
    return genie


def _running_leaders(
    scores: FloatArray, shares: FloatArray, tolerance: float, weightless: bool
) -> Leaders:
    """The leaders among the first 1, 2, ... cuts."""
    best = np.maximum.accumulate(scores)
    tied = scores >= best - tolerance
    overtakes = np.diff(best, prepend=-np.inf) > tolerance
    first = np.maximum.accumulate(np.arange(len(scores)) * overtakes)
    ties = tied.cumsum()
    ties -= ties[first] - 1
    if weightless:
        # As the new row's weight vanishes it still breaks ties, in favour of its own label.
        # Complex numbers are ordered by real part first, which restarts the maximum at a leader.
        return Leaders(best, ties, np.maximum.accumulate(first + 1j * shares * tied).imag)
    # Summing differences from the first leader keeps a million-term sum small, and so exact.
    excess = ((shares - shares[first]) * tied).cumsum()
    return Leaders(best, ties, shares[first] + (excess - excess[first]) / ties)


def _merge(one: Leaders, other: Leaders, tolerance: float, weightless: bool) -> FloatArray:
    ties = one.ties * (one.score >= other.score - tolerance)
    other_ties = other.ties * (other.score >= one.score - tolerance)
    if weightless:
        return np.maximum(one.genie * (ties > 0), other.genie * (other_ties > 0))
    mean: FloatArray = (ties * one.genie + other_ties * other.genie) / (ties + other_ties)
    return mean


def _sides(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The counts of each label to the left and to the right of each cut."""
    return running_totals(counts), running_totals(counts[:, ::-1])[:, ::-1]


def _shares(side: FloatArray) -> FloatArray:
    """Label frequencies. A side with no weight can favour any label."""
    total = side.sum(axis=0)
    shares: FloatArray = np.divide(side, total, out=np.ones(side.shape), where=total > 0)
    return shares


def _score(side: FloatArray) -> FloatArray:
    score: FloatArray = xlogy(side, _shares(side)).sum(axis=0)
    return score


def _tolerance(total_weight: float) -> float:
    """Scores closer than this differ only by rounding."""
    return 2e-14 * total_weight
