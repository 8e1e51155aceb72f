"""Which training rows a detector is fitted to, and which are left out together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._validation.holdout import Holdout

# A fit takes as many rows as this many multiplications allow, within these limits.
_MOST_WORK, _FEWEST_ROWS, _MOST_ROWS = 3e8, 250, 5000
# Up to this many groups, each is a fold. Beyond so much work there are half as many folds.
_MOST_SINGLE, _FOLDS, _MUCH_WORK = 20, 10, 1e7
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class NoveltyFolds:
    """Each training row's `fold`, and a `priority` by which samples are drawn.

    Both follow from how far out each row lies, so they do not depend on units or on any order.
    """

    fold: IntArray
    priority: FloatArray
    most_rows: int

    @classmethod
    def of(cls, cells: Cells, holdout: Holdout) -> Self:
        n_rows, width = len(cells.amounts), cells.amounts.shape[1] + 4 * cells.codes.shape[1]
        affordable = max(_MOST_WORK / max(width, 1) ** 2, (_MOST_WORK / max(width, 1)) ** 0.5)
        most_rows = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
        fitted = min(n_rows, most_rows)
        is_costly = fitted * width * max(min(fitted, width), 200) > _MUCH_WORK

        groups = holdout.groups if holdout.groups.max() else np.arange(n_rows)
        sizes, remoteness = np.bincount(groups), _remoteness(cells)
        n_groups = len(sizes)
        n_folds = n_groups if n_groups <= _MOST_SINGLE else _FOLDS // (2 if is_costly else 1)
        if holdout.times is None:
            fold = _ranks(np.bincount(groups, remoteness) / sizes) % n_folds
        else:  # neighbours in time are alike, so a fold is a period
            fold = _ranks(np.bincount(groups, holdout.times) / sizes) * n_folds // n_groups
        # Any number of the lowest multiples of the golden ratio are spread evenly over the ranks.
        return cls(fold[groups], _ranks(remoteness) * _GOLDEN % 1, most_rows)

    def sample(self, rows: IntArray) -> IntArray:
        """As many of `rows` as a fit can afford."""
        if len(rows) <= self.most_rows:
            return rows
        return np.sort(rows[np.argpartition(self.priority[rows], self.most_rows)[: self.most_rows]])


def _ranks(values: FloatArray) -> IntArray:
    ranks = np.empty(len(values), dtype=np.intp)
    ranks[np.argsort(values.round(7), kind="stable")] = np.arange(len(values))
    return ranks


def _remoteness(cells: Cells) -> FloatArray:
    """Each row's squared standard scores, summed with the rarity of its categories."""
    amounts, known = cells.amounts, ~np.isnan(cells.amounts)
    low, high = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
    varies = high - low > 1e-12 * np.abs(high)
    shares = np.where(known & varies, amounts - low, 0) / np.where(varies, high - low, 1)
    n_known = np.maximum(known.sum(axis=0), 1)
    squares = (known * (shares - shares.sum(axis=0) / n_known)) ** 2
    total: FloatArray = squares @ (n_known / np.maximum(squares.sum(axis=0), 1e-12))
    for codes in cells.codes.T:
        total -= np.log(np.bincount(codes)[codes] / len(codes))
    return total
