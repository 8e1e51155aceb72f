"""The features of a table's columns from which the kernel is made. No label shapes them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.kernel.sampling import sample
from pnml._features.kernel.scaling import Standardiser, Tamer
from pnml._features.layout import UNSEEN, Cells
from pnml._features.ramps import Ramps

_MOST_LEVELS = 100  # of one column. Rarer levels get no flag.
_MOST_RAMPS, _RAMPS_IN_ALL = 16, 4000  # of one column, and of a wide table
_SAMPLED_ROWS = 4000
_SAME = 1e-12  # values that agree to this share of their size differ by rounding only
# How many ranges beyond the training range a value is followed, by curves and by straight lines.
_CURVED_REACH, _STRAIGHT_REACH = 0.5, 1e6


@dataclass(frozen=True, kw_only=True, eq=False)
class ColumnFeatures:
    """Centred features in four blocks: straight, ramps, tamed and flags. A gap is 0 in each.

    Attributes
    ----------
    numbers : the columns of `Cells.amounts` that vary.
    standardiser : for those columns.
    n_graded : the first so many of them are tamed and have ramps. The others have two values.
    gapped : the columns of `Cells.amounts` that have a flag for their gaps.
    level_columns, level_codes : for each flag of a level, its column of `Cells.codes` and its code.
    all_flagged : for each column of `Cells.codes`, whether all of its levels have a flag.
    means : of the features over the training rows.
    """

    numbers: IntArray
    standardiser: Standardiser
    n_graded: int
    tamer: Tamer
    ramps: Ramps
    gapped: BoolArray
    level_columns: IntArray
    level_codes: IntArray
    all_flagged: BoolArray
    means: FloatArray

    @classmethod
    def fit(cls, cells: Cells, *, curves: bool = True) -> Self:
        """Without `curves` there are only the standardised numbers and the flags."""
        amounts, some = cells.amounts, cells.take(sample(len(cells.amounts), _SAMPLED_ROWS))
        low, high = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
        # What stands for a text among the amounts is no feature, so it is taken for a constant.
        low[[text.place for text in cells.texts]] = np.nan
        rounding = _SAME * np.maximum(np.abs(low), np.abs(high))
        between = (amounts > low + _SAME * np.abs(low)) & (amounts < high - _SAME * np.abs(high))
        graded = between.any(axis=0) & curves
        numbers = np.r_[np.flatnonzero(graded), np.flatnonzero((high - low > rounding) & ~graded)]
        standardiser = Standardiser.fit(
            amounts[:, numbers],
            _CURVED_REACH if curves else _STRAIGHT_REACH,
            sample=some.amounts[:, numbers] if curves else None,
        )
        n_graded = int(graded.sum())
        if curves:
            # A column of two values is a category, whose two flags put its rows sqrt(2) apart.
            standardiser.scale[n_graded:] = (high - low)[numbers[n_graded:]] / np.sqrt(2)
        standard = standardiser.of(some.amounts[:, numbers])[:, :n_graded]
        n_ramps = min(_MOST_RAMPS, _RAMPS_IN_ALL // max(n_graded, 1))
        levels = [_commonest(column) for column in cells.codes.T]
        n_gaps = np.isnan(amounts).sum(axis=0)
        uncentred = cls(
            numbers=numbers,
            standardiser=standardiser,
            n_graded=n_graded,
            tamer=Tamer.fit(standard),
            ramps=Ramps.fit(standard, n_ramps if n_ramps > 1 else 0),
            gapped=(n_gaps > 0) & (n_gaps < len(amounts)),
            level_columns=np.repeat(np.arange(len(levels)), [len(codes) for codes in levels]),
            level_codes=np.concatenate([np.empty(0, dtype=np.intp), *levels]),
            all_flagged=np.array([len(codes) < _MOST_LEVELS for codes in levels], dtype=bool),
            means=np.empty(0),
        )
        features = uncentred._uncentred(some)
        n_filled = np.maximum(np.count_nonzero(~np.isnan(features), axis=0), 1)
        return replace(uncentred, means=np.nansum(features, axis=0) / n_filled)

    def of(self, cells: Cells) -> FloatArray:
        features = self._uncentred(cells)
        features -= self.means
        if np.isnan(cells.amounts).any():
            features[np.isnan(features)] = 0.0
        return features

    def unknown(self, cells: Cells) -> BoolArray:
        """The cells of which the features say nothing: first gaps and unseen levels."""
        first_gaps = np.isnan(cells.amounts) & ~self.gapped
        return np.hstack([first_gaps, (cells.codes == UNSEEN) & self.all_flagged])

    @property
    def n_columns(self) -> int:
        return len(self.gapped) + len(self.all_flagged)

    @property
    def block_sizes(self) -> list[int]:
        """The number of straight features, ramps, tamed features and flags."""
        sizes = [self.n_graded, len(self.ramps.sources), self.n_graded]
        return [*sizes, len(self.means) - sum(sizes)]

    @property
    def sources(self) -> IntArray:
        """For each feature, its column of `Cells`, counting the numeric ones first."""
        graded = self.numbers[: self.n_graded]
        flags = np.flatnonzero(self.gapped), len(self.gapped) + self.level_columns
        return np.concatenate([graded, graded[self.ramps.sources], self.numbers, *flags])

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name)._asdict() for name in _PARTS}
        return vars(self) | parts

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {name: kind(**state[name]) for name, kind in _PARTS.items()})

    def _uncentred(self, cells: Cells) -> FloatArray:
        standard = self.standardiser.of(cells.amounts[:, self.numbers])
        graded, two_valued = np.hsplit(standard, [self.n_graded])
        gaps = np.isnan(cells.amounts[:, self.gapped])
        levels = cells.codes[:, self.level_columns] == self.level_codes
        blocks = [graded, self.ramps.of(graded), self.tamer.of(graded), two_valued, gaps, levels]
        return np.concatenate(blocks, axis=1, dtype=np.float64)


_PARTS: dict[str, Any] = {"standardiser": Standardiser, "tamer": Tamer, "ramps": Ramps}


def _commonest(codes: IntArray) -> IntArray:
    """The levels that get a flag. A column of one level has none."""
    levels, counts = np.unique(codes[codes != UNSEEN], return_counts=True)
    kept: IntArray = levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    return kept if len(kept) > 1 else kept[:0]
