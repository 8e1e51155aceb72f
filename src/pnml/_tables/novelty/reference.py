"""A set of ordinary rows, against which any row gets one score in nats."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.novelty.detector import Detector
from pnml._tables.novelty.folds import NoveltyFolds
from pnml._tables.novelty.tails import Tail

# How the false alarms are shared among the signs. Most go to those that catch a wrong number.
_SHARES = {
    "range": 1.0,
    "residual": 0.4,
    "reshaped residual": 1.0,
    "distance": 0.3,
    "flag residual": 0.15,
    "rarity": 0.3,
    "gaps": 0.3,
}
_OF_ONE_CELL = ("range", "rarity", "gaps")
# In most tables a sign gets e times rarer when the logarithm of its size grows by about this.
_USUAL_EXCESS = 0.2
_CELLS_PER_BLOCK, _FEWEST_PER_BLOCK = 2**16, 64


class Blame(NamedTuple):
    """Each cell's surprise: by its rarest sign, by all together, and with no regard to its row."""

    rarest: FloatArray
    total: FloatArray
    alone: FloatArray


@dataclass(frozen=True, eq=False)
class Reference:
    """A detector, and how often left-out rows showed each of its signs.

    A row's score is led by its rarest sign. `overall` turns it into minus the log of the share
    of ordinary rows that score as high.
    """

    detector: Detector
    tails: dict[str, Tail]
    shares: dict[str, float]
    overall: Tail

    @classmethod
    def fit(cls, cells: Cells, counts: IntArray, folds: NoveltyFolds) -> tuple[Self, FloatArray]:
        """The fit, and the score of each row without its own fold."""
        rows = np.arange(len(counts))
        sample = folds.sample(rows)
        sizes = np.empty((len(_SHARES), len(counts)))
        for held, detector in _fold_detectors(cells, counts, folds, rows):
            sizes[:, held] = _sizes(detector, cells.take(held), None, list(_SHARES))
        tails = {
            name: Tail.fit(size[sample], counts[sample], _USUAL_EXCESS)
            for name, size in zip(_SHARES, sizes, strict=True)
        }
        detector = Detector.fit(cells.take(sample), counts[sample])
        reference = cls(detector, tails, dict(_SHARES), Tail.identity())
        overall = Tail.fit(reference._combined(sizes[:, sample]), counts[sample], 1.0)
        reference = replace(reference, overall=overall)
        return reference, reference._combined(sizes)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        tails = {name: Tail(**tail) for name, tail in state["tails"].items()}
        detector = Detector.restore(state["detector"])
        return cls(detector, tails, state["shares"], Tail(**state["overall"]))

    def score(self, cells: Cells, hidden: BoolArray) -> FloatArray:
        return self._combined(_sizes(self.detector, cells, hidden, list(self.shares)))

    def blame(self, cells: Cells, hidden: BoolArray) -> Blame:
        rarest, total, alone = np.zeros((3, *hidden.shape))
        for name, sign in self.detector.signs(cells, hidden).items():
            nats = self.tails[name].surprise(np.log1p(sign.of_cells()))
            of_columns = np.zeros(hidden.shape)
            np.maximum.at(of_columns.T, sign.sources, nats.T)
            rarest, total = np.maximum(rarest, of_columns), total + of_columns
            if name in _OF_ONE_CELL:
                alone = np.maximum(alone, of_columns)
        return Blame(rarest, total, alone)

    def without_folds(
        self, cells: Cells, counts: IntArray, folds: NoveltyFolds, rows: IntArray
    ) -> Iterator[tuple[IntArray, Self]]:
        """Those of the training `rows` that lie in each fold, and this fit without that fold."""
        for held, detector in _fold_detectors(cells, counts, folds, rows):
            yield held, replace(self, detector=detector)

    def _combined(self, sizes: FloatArray) -> FloatArray:
        nats = [
            self.tails[name].surprise(size) + np.log(share)
            for (name, share), size in zip(self.shares.items(), sizes, strict=True)
        ]
        # A soft maximum, so that a second rare sign still counts for something.
        largest = np.max(nats, axis=0)
        return self.overall.surprise(largest + np.log(np.exp(nats - largest).sum(axis=0)))


def blocks(cells: Cells) -> Iterator[slice]:
    """Runs of rows that are short enough to stay in the processor's cache."""
    width = cells.amounts.shape[1] + 4 * cells.codes.shape[1] + 1
    step = max(_CELLS_PER_BLOCK // width, _FEWEST_PER_BLOCK)
    return (slice(start, start + step) for start in range(0, len(cells.amounts), step))


def _fold_detectors(
    cells: Cells, counts: IntArray, folds: NoveltyFolds, rows: IntArray
) -> Iterator[tuple[IntArray, Detector]]:
    sample = folds.sample(np.arange(len(counts)))
    for fold in np.unique(folds.fold[rows]):
        rest = sample[folds.fold[sample] != fold]
        if not len(rest):  # one group fills the sample
            rest = folds.sample(np.flatnonzero(folds.fold != fold))
        yield rows[folds.fold[rows] == fold], Detector.fit(cells.take(rest), counts[rest])


def _sizes(
    detector: Detector, cells: Cells, hidden: BoolArray | None, names: list[str]
) -> FloatArray:
    """The logarithm of one plus the size of each sign, of shape (signs, rows)."""
    if hidden is None:
        hidden = np.zeros((len(cells.codes), cells.amounts.shape[1] + cells.codes.shape[1]), bool)
    sizes = np.empty((len(names), len(hidden)))
    for block in blocks(cells):
        signs = detector.signs(cells.take(block), hidden[block])
        sizes[:, block] = [signs[name].of_rows() for name in names]
    return np.log1p(sizes)
