"""Cells as features that have no units, with a note of whatever training never showed.

A model with a given C or alpha is fitted again on these features when it is loaded, so its answers
rest on the constants here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells

# Values that agree to this share of their size differ by rounding only.
_SAME_IN_TRAINING, _SAME_AS_CONSTANT = 1e-12, 1e-7
# Regret has long reached its ceiling this many ranges away, and squares stay finite.
_FARTHEST = 1e12
_MOST_LEVELS = 100
# A first gap is a smaller surprise than a value that was never seen.
_FIRST_GAP = 0.25
# The squared length of one surprise, over the total variance of the training rows.
_SURPRISE = 8.0
_ROUNDING = 1e-12


class Encoded(NamedTuple):
    """Rows as features. `surprise` and `excess` have one entry for each column of `Cells`.

    `numbers` are standardised, with NaN for gaps, and `flags` mark gaps and categories.
    `surprise` is above 0 for an unseen category, a first gap or a changed constant. `excess` is
    how far a number lies outside the training range, as a share of that range.
    """

    numbers: FloatArray
    flags: FloatArray
    surprise: FloatArray
    excess: FloatArray

    def plain(self) -> FloatArray:
        """The numbers, with the mean in each gap, and then the flags."""
        return np.hstack([np.where(np.isnan(self.numbers), 0.0, self.numbers), self.flags])


class Encoder:
    """Standardises numbers, and gives a flag to each category and to each column's gaps.

    `sources` says which column of `Cells`, numeric ones first, each plain feature comes from.
    """

    def __init__(self, cells: Cells) -> None:
        amounts, codes = cells.amounts, cells.codes
        self.low, self.high = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        self.varies: BoolArray = self.high - self.low > _SAME_IN_TRAINING * size
        self.has_gaps: BoolArray = np.isnan(amounts).sum(axis=0) > 0
        self._scaler = None
        if self.varies.any():
            self._scaler = giving_arrays(StandardScaler()).fit(self._shares(amounts))

        # The last count is that of the code UNSEEN, which is -1.
        self.counts: list[IntArray] = [np.append(np.bincount(column), 0) for column in codes.T]
        self._one_hot, widths = None, []
        if codes.shape[1]:
            self._one_hot = giving_arrays(
                OneHotEncoder(
                    handle_unknown="ignore", max_categories=_MOST_LEVELS, sparse_output=False
                )
            ).fit(codes)
            widths = [min(len(levels), _MOST_LEVELS) for levels in self._one_hot.categories_]
        categorical = np.repeat(amounts.shape[1] + np.arange(codes.shape[1]), widths)
        self.sources: IntArray = np.r_[
            np.flatnonzero(self.varies), np.flatnonzero(self.has_gaps), categorical
        ]

        # Where rows often hold something that no other row has, one more such thing says less.
        # The Good-Turing estimate of how often is the number of things that were seen once.
        filled = np.count_nonzero(~np.isnan(amounts), axis=0)
        self.n_rows = len(amounts)
        self.at_ends: IntArray = np.array([amounts == self.low, amounts == self.high]).sum(axis=1)
        self.has_two_values: BoolArray = self.at_ends.sum(axis=0) == filled
        seen_once = np.count_nonzero(self.varies & (self.at_ends.max(axis=0) == filled - 1))
        seen_once += sum(np.count_nonzero(counts == 1) for counts in self.counts)
        self._surprise = 1 / (1 + 4 * seen_once / len(amounts))

    def encode(self, cells: Cells) -> Encoded:
        amounts, codes = cells.amounts, cells.codes
        gaps, shares = np.isnan(amounts), self._shares(amounts)
        excess, surprise = np.zeros((2, len(amounts), amounts.shape[1] + codes.shape[1]))
        excess[:, np.flatnonzero(self.varies)] = np.fmax(np.abs(shares - 0.5) - 0.5, 0.0)

        surprise[:, : amounts.shape[1]] = _FIRST_GAP * (gaps & ~self.has_gaps)
        fixed = np.flatnonzero(~self.varies)
        same = np.isclose(amounts[:, fixed], self.low[fixed], rtol=_SAME_AS_CONSTANT, atol=0)
        surprise[:, fixed] += ~(same | gaps[:, fixed])
        for place, (counts, column) in enumerate(zip(self.counts, codes.T, strict=True)):
            surprise[:, amounts.shape[1] + place] = counts[column.clip(max=len(counts) - 1)] == 0

        flags = gaps[:, self.has_gaps].astype(np.float64)
        if self._one_hot:
            flags = np.hstack([flags, self._one_hot.transform(codes)])
        numbers = self._scaler.transform(shares) if self._scaler else shares
        return Encoded(numbers, flags, self._surprise * surprise, excess)

    def _shares(self, amounts: FloatArray) -> FloatArray:
        """Places in the training range. scikit-learn's scalers take a tiny unit for a constant."""
        low, high = self.low[self.varies], self.high[self.varies]
        with np.errstate(over="ignore"):
            shares: FloatArray = (amounts[:, self.varies] - low) / (high - low)
        return shares.clip(-_FARTHEST, _FARTHEST)


class LinearFeatures:
    """The plain features, and a last one for whatever training never showed.

    That one is 0 on every training row. Only the penalty restrains its weight, so it raises regret
    and leaves the fit alone.
    """

    def __init__(self, cells: Cells) -> None:
        self.encoder = Encoder(cells)
        self._surprise = _SURPRISE * total_variance(self.encoder.encode(cells).plain())

    def of(self, cells: Cells) -> FloatArray:
        rows = self.encoder.encode(cells)
        unseen = np.sqrt((self._surprise * rows.surprise).sum(axis=1))
        return np.column_stack([rows.plain(), unseen])

    def parts(self, cells: Cells, scores: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Each column's part in each output of `scores`, a linear function of the features."""
        features = self.of(cells)
        steps = scores(np.eye(features.shape[1]))  # the last feature has no weight
        parts = np.zeros(
            (len(features), cells.amounts.shape[1] + cells.codes.shape[1], steps.shape[1])
        )
        terms = features[:, :-1, None] * (steps[:-1] - steps[-1])
        np.add.at(parts.swapaxes(0, 1), self.encoder.sources, terms.swapaxes(0, 1))
        return parts


def giving_arrays(transformer: Any) -> Any:
    """A scikit-learn transformer that the global ``transform_output`` does not reach."""
    return transformer.set_output(transform="default")


def total_variance(features: FloatArray) -> float:
    """The mean squared distance of rows from their centre, or 1 if they are all alike."""
    variance = float(features.var(axis=0).sum())
    return variance if variance > _ROUNDING else 1.0
