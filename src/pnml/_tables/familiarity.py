"""The features on which regret is read, and the regret that ordinary rows get."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells
from pnml._features.linear import Encoded, Encoder
from pnml._tables.curves import total_variance

# Added to the variance of every direction before whitening. A standardised column has 1.
_RIDGE = 0.3
# Leverage from one surprise, and from a number that is one whole range outside its range.
_SURPRISE, _EXCESS = 4.0, 6.0
_FOLDS, _FOLD_ROWS, _LARGE_TABLE = 10, 2000, 800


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


def folds(targets: LabelArray, n_folds: int = 0) -> Iterator[tuple[IntArray, IntArray]]:
    """The other rows and the held-out rows of each fold, with the targets spread evenly.

    By default a small table has a fold for each row, a middling one ten and a large one five.
    """
    n_rows = len(targets)
    fewest = _FOLDS if n_rows < _LARGE_TABLE else _FOLDS // 2
    n_folds = min(n_rows, n_folds or max(fewest, _FOLD_ROWS // n_rows))
    shuffled = np.random.default_rng(0).permutation(n_rows)
    fold = np.empty(n_rows, dtype=np.intp)
    fold[shuffled[np.argsort(targets[shuffled], kind="stable")]] = np.arange(n_rows) % n_folds
    for held in range(n_folds):
        yield np.flatnonzero(fold != held), np.flatnonzero(fold == held)


def regret_threshold(left_out: FloatArray, false_alarm_rate: float) -> float:
    """The regret that a new row like the training rows exceeds at that rate, on average.

    With too few rows for so low a rate it is the largest that any of them has.
    """
    if false_alarm_rate == 0:
        return np.inf
    # The k-th of n values has k / (n + 1) of the distribution below it.
    finite = left_out.clip(max=np.finfo(np.float64).max / 4)
    return float(np.quantile(finite, 1 - false_alarm_rate, method="weibull"))
