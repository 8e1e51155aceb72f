"""Whether equal rows are copies of one record, or different records that happen to agree."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells

# Rows agree by chance if the columns allow at most this many combinations for each one in use.
_CROWDED = 10
# Rows are copies if this many times more of them recur than chance explains.
_BEYOND_CHANCE = 3
# Fewer distinct rows than this, each seen this often, are the conditions of an experiment.
_FEW_CONDITIONS, _MANY_REPLICATES = 10, 5


@dataclass(frozen=True, eq=False)
class Contents:
    """What rows hold, in a form that depends on neither their order nor the columns' units.

    Attributes
    ----------
    ranks : each cell's rank within its column, of shape (columns, rows). The target is last.
    hashes : a hash of each cell and its column, of the same shape.
    n_possible : how many values each column could take between its ends, at its finest step.
    has_classes : whether the target is a class.
    """

    ranks: IntArray
    hashes: NDArray[np.uint64]
    n_possible: FloatArray
    has_classes: bool

    @classmethod
    def of(cls, cells: Cells, targets: LabelArray) -> Self:
        columns = [*cells.amounts.T, *cells.codes.T, targets]
        ranks = np.empty((len(columns), len(targets)), dtype=np.intp)
        n_possible = np.empty(len(columns))
        for place, column in enumerate(columns):
            values, ranks[place] = np.unique(column, return_inverse=True)
            n_possible[place] = len(values)
            if column.dtype.kind == "f" and len(filled := values[~np.isnan(values)]) > 1:
                step = max(np.diff(filled).min(), 1e-15 * np.ptp(filled))
                n_possible[place] = max(len(values), np.round(np.ptp(filled) / step) + 1)
        hashes = _hashed(1 + ranks + (np.arange(len(columns))[:, None] << 32))
        return cls(ranks, hashes, n_possible, has_classes=targets.dtype.kind != "f")

    def alike(self, *, with_target: bool) -> IntArray:
        """A number for each row, which equal rows share."""
        hashes = self.hashes if with_target else self.hashes[:-1]
        return np.unique(hashes.sum(axis=0), return_inverse=True)[1]

    def places(self) -> IntArray:
        """Each row's place in an order that looks random. Equal rows share a place."""
        # The first key ignores which column holds what, so renaming columns changes little.
        unnamed = np.unique(_hashed(1 + self.ranks[:-1]).sum(axis=0), return_inverse=True)[1]
        by_target = unnamed * len(unnamed) + self.ranks[-1]
        by_target = np.unique(by_target, return_inverse=True)[1]
        keys = by_target * len(unnamed) + self.alike(with_target=False)
        return np.unique(keys, return_inverse=True)[1]

    def are_copies(self, n_recurring: int, n_rows: int) -> bool:
        """Whether chance cannot explain that `n_recurring` of the distinct labelled rows recur.

        Rows that agree by chance come with rows that nearly agree. If two rows agree in a column
        with probability q, then for each pair that differs in that column alone, q / (1 - q) pairs
        are expected to agree in all. Copies come without such near misses.
        """
        distinct = np.unique(self.hashes.sum(axis=0), return_index=True)[1]
        n_distinct = len(distinct)
        if n_distinct < _FEW_CONDITIONS and (
            n_distinct <= _BEYOND_CHANCE or n_rows >= _MANY_REPLICATES * n_distinct
        ):
            return False
        n_possible = self.n_possible[:-1] if self.has_classes else self.n_possible
        if np.log(n_possible).sum() <= np.log(_CROWDED * n_distinct):
            return False

        hashes = self.hashes[:, distinct]
        whole, expected = hashes.sum(axis=0), 0.0
        for column, n_values in zip(hashes, self.n_possible, strict=True):
            if n_near_misses := _equal_pairs(whole - column):
                agree = max(
                    _equal_pairs(column) / (n_distinct * (n_distinct - 1) / 2), 1 / n_values
                )
                expected += n_near_misses * agree / (1 - agree)
        return n_recurring > _BEYOND_CHANCE * expected


def _hashed(numbers: IntArray) -> NDArray[np.uint64]:
    hashes: NDArray[np.uint64] = hash_array(numbers.ravel()).reshape(numbers.shape)
    return hashes


def _equal_pairs(values: NDArray[np.uint64]) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1) / 2)
