"""Samples of the training rows. Their order depends on content alone, so a fixed seed will do."""

import numpy as np

from pnml._core.arrays import IntArray

# Enough rows of one group to tell its own effect from the noise.
_ROWS_TOGETHER = 5


def sample(n_rows: int, most: int) -> IntArray:
    """The positions of up to `most` rows, in random order."""
    return np.random.default_rng(0).permutation(n_rows)[:most]


def sample_in_groups(groups: IntArray, most: int) -> IntArray:
    """The same, with rows drawn a few of one group at a time."""
    shuffled = sample(len(groups), len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    ordered = groups[by_group]
    place_in_group = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    handfuls = np.cumsum(place_in_group % _ROWS_TOGETHER == 0) - 1
    turns = sample(handfuls[-1] + 1, len(groups))[handfuls]
    chosen: IntArray = by_group[np.argsort(turns, kind="stable")[:most]]
    return chosen
