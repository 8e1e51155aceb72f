"""Keeps the ordinary rows of a rare class from passing for unfamiliar ones.

A rare class often lives at the edge of the table: loans default where the balance is highest.
Among all rows its members are the oddest, and every alert would be unfamiliar. So a row that
lies towards such a class is compared with the training rows that lie as far that way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincc

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.novelty.detector import Detector
from pnml._tables.novelty.folds import NoveltyFolds

_RARE, _FEWEST_ROWS, _MOST_CLASSES = 0.25, 5, 5
# Ordinary scores have a mean of 1. A class is at the edge from this mean up, unless by such luck.
_EDGE, _LUCK = 1.2, 0.02
# The ridge of the discriminant, for each feature, in rows.
_RIDGE = 10.0
# Scores are averaged over the outermost half of the rows, the outermost quarter, and so on.
_HALVINGS, _FEWEST_AVERAGED = 9, 4


@dataclass(frozen=True, eq=False)
class RareClass:
    """`direction` points to the class, in the detector's `features`.

    Ordinary rows at the positions `knots` along it have the mean scores `usual`.
    """

    direction: FloatArray
    knots: FloatArray
    usual: FloatArray
    most_excused: float = 1.5

    @classmethod
    def fit(cls, direction: FloatArray, positions: FloatArray, scores: FloatArray) -> Self:
        order = np.argsort(positions.round(7), kind="stable")
        outer = (len(order) * 0.5 ** np.arange(1, _HALVINGS + 1)).astype(np.intp)
        bands = np.split(order, len(order) - outer[outer >= _FEWEST_AVERAGED])
        knots = np.array([np.median(positions[band]) for band in bands])
        usual = np.array([1.0] + [scores[band].mean() for band in bands[1:]])
        return cls(direction, knots, np.maximum.accumulate(usual))

    def excused(self, scores: FloatArray, features: FloatArray) -> FloatArray:
        """Each score over the usual one at its position, but a gross fault keeps most of its."""
        usual = np.interp(features @ self.direction, self.knots, self.usual)
        return np.maximum(scores / usual, scores - self.most_excused * (usual - 1))


def rare_classes(
    detector: Detector,
    cells: Cells,
    counts: IntArray,
    folds: NoveltyFolds,
    labels: IntArray,
    left_out: FloatArray,
) -> list[RareClass]:
    """The rare classes whose rows have higher `left_out` scores than others."""
    scores, n_rows = left_out.clip(max=2 * np.log(len(labels))), np.bincount(labels)
    # The scores of rows drawn at random are exponential, so their sum has a gamma distribution.
    total = np.bincount(labels, scores)
    luck = gammaincc(n_rows, total)
    is_rare = (n_rows >= _FEWEST_ROWS) & (np.bincount(labels, counts) <= _RARE * counts.sum())
    at_edge = np.flatnonzero(is_rare & (luck * is_rare.sum() < _LUCK) & (total >= _EDGE * n_rows))
    if not len(at_edge):
        return []

    found, sample = [], folds.sample(np.arange(len(labels)))
    features = detector.features(cells.take(sample))
    for label in at_edge[np.argsort(luck[at_edge], kind="stable")][:_MOST_CLASSES]:
        members = detector.features(cells.take(folds.sample(np.flatnonzero(labels == label))))
        direction = _discriminant(features, members.mean(axis=0))
        found.append(RareClass.fit(direction, features @ direction, scores[sample]))
    return found


def _discriminant(features: FloatArray, class_mean: FloatArray) -> FloatArray:
    """Fisher's direction from the mean of all rows to that of the class, under a ridge."""
    n_rows, width = features.shape
    centred, shift = features - features.mean(axis=0), class_mean - features.mean(axis=0)
    if width > n_rows:  # the same by Woodbury's identity
        gram = centred @ centred.T + _RIDGE * width * np.eye(n_rows)
        direction = shift - np.linalg.solve(gram, centred @ shift) @ centred
    else:
        direction = np.linalg.solve(centred.T @ centred + _RIDGE * width * np.eye(width), shift)
    unit: FloatArray = direction / max(np.linalg.norm(direction), 1e-12)
    return unit
