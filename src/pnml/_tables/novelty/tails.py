"""Scores of any kind in one currency: minus the log of the share of rows that score as high."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray

# Scores this close differ by rounding only, and count as tied.
TIE = 1e-6
# The last knot leaves about this many scores above it, or this share of them if that is more.
_TAIL_ROWS, _TAIL_SHARE = 8, 0.02
# The expected mean excess counts as this many scores.
_PRIOR_ROWS = 3


@dataclass(frozen=True, eq=False)
class Tail:
    """The survival function of ordinary rows' scores, as surprise in nats.

    It is interpolated between `knots`. Beyond the last it falls exponentially, by one nat for
    each `mean_excess`, so that scores above all ordinary ones can still be told apart.
    """

    knots: FloatArray
    nats: FloatArray
    mean_excess: float

    @classmethod
    def fit(cls, scores: FloatArray, counts: IntArray, expected_excess: float) -> Self:
        order = np.argsort(-scores)
        falling, counts, n_rows = scores[order], counts[order], len(scores)
        ranks = (n_rows * 0.5 ** np.arange(0, 8, 0.5)).astype(np.intp)
        fewest = max(min(_TAIL_ROWS, n_rows // 8), _TAIL_SHARE * n_rows, 1)
        reached = np.searchsorted(-falling, TIE - falling[ranks[ranks >= fewest] - 1], "right")
        last = np.unique(reached)[::-1] - 1
        knots, nats = falling[last], -np.log(np.cumsum(counts)[last] / counts.sum())

        above = falling > knots[-1] + 2 * TIE
        weights = counts[above] / counts.mean()
        excess = weights @ (falling[above] - knots[-1]) + _PRIOR_ROWS * expected_excess
        return cls(knots, nats, float(excess / (weights.sum() + _PRIOR_ROWS)))

    @classmethod
    def identity(cls) -> Self:
        """For scores that are in nats already."""
        return cls(np.zeros(1), np.zeros(1), 1.0)

    def surprise(self, scores: FloatArray) -> FloatArray:
        beyond = np.maximum(scores - self.knots[-1], 0) / self.mean_excess
        nats: FloatArray = np.interp(scores, self.knots, self.nats) + beyond
        return nats
