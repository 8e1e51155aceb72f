"""Every training set that a finite class can draw, up to the order of its rows.

A *cell* is a pair of feature value and label, numbered ``value * labels + label``. A training set
is known by its count in each cell.
"""

from dataclasses import dataclass
from itertools import chain, combinations
from math import comb, prod

import numpy as np
from scipy.special import gammaln, xlogy

from pnml._core.arrays import FloatArray, IntArray

MOST_TERMS = 2**24


@dataclass(frozen=True, eq=False)
class Samples:
    """Training sets, and the test row that follows them."""

    cells: IntArray  # those that can occur
    counts: IntArray  # (training sets, cells)
    log_ways: FloatArray  # each set's number of orders, times the chance of its feature values
    test_values: IntArray
    test_chances: FloatArray

    def log_chances(self, table: FloatArray) -> FloatArray:
        """The log-probability of each training set, of shape (hypotheses, training sets)."""
        proba = table.reshape(len(table), -1)[:, self.cells]
        counts = self.counts.T.astype(np.float64)
        logs: FloatArray = np.log(np.where(proba > 0, proba, 1.0)) @ counts + self.log_ways
        logs[(proba == 0) @ counts > 0] = -np.inf
        return logs


def fixed_samples(table: FloatArray, values: IntArray, *, most_sets: int = MOST_TERMS) -> Samples:
    """For given feature values, the last of which is the test row's."""
    size = table.shape[2]
    present, repeats = np.unique(values[:-1], return_counts=True)
    cells = (present[:, None] * size + np.arange(size)).ravel()
    n_sets = prod(comb(int(repeat) + size - 1, size - 1) for repeat in repeats)
    _refuse_too_many(n_sets, min(most_sets, MOST_TERMS // (len(table) * size + len(cells))))
    counts = np.zeros((1, 0), dtype=np.intp)
    for repeat in repeats:
        splits = _splits(int(repeat), size)
        counts = np.hstack([counts.repeat(len(splits), axis=0), np.tile(splits, (len(counts), 1))])
    log_ways = gammaln(repeats + 1).sum() - gammaln(counts + 1).sum(axis=1)
    return Samples(cells, counts, log_ways, values[-1:], np.ones(1))


def random_samples(table: FloatArray, n_train: int, feature_proba: FloatArray) -> Samples:
    """For feature values that are drawn independently."""
    size, present = table.shape[2], np.flatnonzero(feature_proba)
    cells = (present[:, None] * size + np.arange(size)).ravel()
    n_sets = comb(n_train + len(cells) - 1, n_train)
    _refuse_too_many(n_sets, MOST_TERMS // ((len(table) + 1) * len(cells)))
    counts = _splits(n_train, len(cells))
    log_features = xlogy(counts, feature_proba[cells // size]).sum(axis=1)
    log_ways = gammaln(n_train + 1) - gammaln(counts + 1).sum(axis=1) + log_features
    return Samples(cells, counts, log_ways, present, feature_proba[present])


def _refuse_too_many(n_sets: int, limit: int) -> None:
    if n_sets > limit:
        number = f"{n_sets:,}" if n_sets < 10**12 else "over a trillion"
        raise ValueError(
            f"There are {number} training sets that differ by more than their order, too many to "
            f"go through. The limit for this class is {limit:,}. Use fewer rows, feature values "
            "or hypotheses."
        )


def _splits(total: int, parts: int) -> IntArray:
    """Every way to write `total` as an ordered sum of `parts` whole numbers."""
    slots = total + parts - 1
    bars = np.fromiter(chain.from_iterable(combinations(range(slots), parts - 1)), dtype=np.intp)
    return np.diff(bars.reshape(comb(slots, total), -1), prepend=-1, append=slots) - 1
