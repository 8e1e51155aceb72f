"""The score that ordinary rows exceed at a chosen rate of false alarms."""

import math

import numpy as np

from pnml._core.arrays import FloatArray, IntArray

# 0.29 * 100 is just under 29 in floating point, and must still count as 29.
_ROUNDING = 1e-9


def false_alarm_threshold(
    scores: FloatArray, rate: float, *, counts: IntArray | None = None, at_most: bool = False
) -> float:
    """The score that a new row exceeds at `rate`, if it is exchangeable with the scored rows.

    A new row exceeds the k-th largest of n scores with probability k / (n + 1). Between two such
    rates the threshold is interpolated, so that the rate holds on average. With fewer than
    `fewest_scores(rate)` scores it is the largest of them.

    Parameters
    ----------
    scores : those of ordinary rows, each from a fit that has not seen the row.
    rate : from 0, which no score exceeds, to below 1.
    counts : how many times each score occurred.
    at_most : round k down, so that `rate` is an upper bound.
    """
    if rate == 0:
        return np.inf
    order = np.argsort(scores)[::-1]
    ranks = np.cumsum(np.ones(len(scores)) if counts is None else counts[order])
    rank = rate * (ranks[-1] + 1)
    rank = min(max(math.floor(rank + _ROUNDING) if at_most else rank, 1), ranks[-1])
    above, below = scores[order[np.searchsorted(ranks, [math.floor(rank), math.ceil(rank)])]]
    if above == below:
        return float(above)
    above = min(above, np.finfo(np.float64).max / 4)  # infinity cannot be interpolated
    return float(above + rank % 1 * (below - above))


def fewest_scores(rate: float) -> int:
    """How many scores it takes to hold false alarms to `rate`."""
    return math.ceil(1 / rate - 1 - _ROUNDING)
