"""The features on which regret is read."""

import math

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray
from pnml._features.layout import Cells
from pnml._features.linear import Encoded, Encoder, total_variance

# Added to the variance of every direction before whitening. A standardised column has 1.
_RIDGE = 0.3
# Leverage from one surprise, and from a number that is one whole range outside its range.
_SURPRISE, _EXCESS = 4.0, 6.0


class Familiarity:
    """Turns cells into the features of the model that gives regret.

    Under a weak penalty regret is highest near the class boundary, so a coin toss would pass for
    an unfamiliar row. Unless the user gives a penalty, the features are therefore whitened and
    shrunk until, at a penalty of 1, regret grows with the distance from the training rows.

    The last feature is 0 on every training row, and holds whatever training never showed. Only
    the penalty restrains its weight, so it raises regret and leaves the fit alone. Each training
    row counts `weight` times.
    """

    def __init__(self, cells: Cells, *, weight: float, whiten: bool) -> None:
        self.encoder = Encoder(cells)
        self.training = self.encoder.encode(cells)
        plain = self.training.plain()
        self._whiten, self._centre = whiten, plain.mean(axis=0)
        self._spread = total_variance(plain)
        _, singular, self._axes = linalg.svd(plain - self._centre, full_matrices=False)
        self._shrinkage = 1 - np.sqrt(_RIDGE / (_RIDGE + singular**2 / len(plain)))
        self._scale = 1 / math.sqrt(_RIDGE * weight * len(plain) / 2 + 2 * self._spread)

    def features(self, rows: Encoded) -> FloatArray:
        if self._whiten:
            known, novelty = self._whitened(rows.plain() - self._centre), self._novelty(rows)
        else:
            known, novelty = rows.plain(), 2 * _SURPRISE * self._spread * rows.surprise
        return np.column_stack([known, np.sqrt(novelty.sum(axis=1))])

    def blame(self, rows: Encoded) -> FloatArray:
        """Each column's share of each row's squared length in the whitened features."""
        centred, blame = rows.plain() - self._centre, self._novelty(rows)
        shares = centred * self._whitened(self._whitened(centred))
        np.add.at(blame.T, self.encoder.sources, shares.T)
        return blame

    def _whitened(self, centred: FloatArray) -> FloatArray:
        shrunk: FloatArray = centred - (centred @ self._axes.T * self._shrinkage) @ self._axes
        return self._scale * shrunk

    def _novelty(self, rows: Encoded) -> FloatArray:
        return _SURPRISE * rows.surprise + _EXCESS * rows.excess**2
