"""Keeps the ordinary rows of a rare class from passing for unfamiliar ones.

A rare class often lives at the edge of the table: loans default where the balance is highest.
Among all rows its members are the oddest, and every alert would be unfamiliar. Such a class
therefore gets a reference of its own, and a row that is ordinary there is excused.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.novelty.folds import Folds
from pnml._tables.novelty.reference import Reference

_RARE, _FEWEST_ROWS, _MOST_CLASSES = 0.25, 8, 3
# A class is at the edge if more of its rows are among this share of the oddest than luck explains.
_EDGE, _LUCK = 0.1, 0.002
# Scores up to this, which a quarter of ordinary rows exceed, need no excuse.
_FLOOR = float(np.log(4))


@dataclass(frozen=True, eq=False)
class RareClass:
    """The rows of the class at position `label`. They excuse at most `allowance` nats.

    A score among them is first lowered by `leeway`, as the members that a model singles out are
    the outermost ones.
    """

    label: int
    reference: Reference
    allowance: float
    floor: float = _FLOOR
    leeway: float = 1.0

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {"reference": Reference.restore(state["reference"])})

    def excused(self, scores: FloatArray, cells: Cells, hidden: BoolArray) -> FloatArray:
        """The `scores` that the rows have among all training rows, lowered where this class may."""
        odd, lowered = np.flatnonzero(scores > self.floor), scores.copy()
        lowered[odd] = self.lowered(scores[odd], self.reference.score(cells.take(odd), hidden[odd]))
        return lowered

    def lowered(self, among_all: FloatArray, in_class: FloatArray) -> FloatArray:
        least = np.maximum(among_all - self.allowance, self.floor)
        return np.minimum(among_all, np.maximum(in_class - self.leeway, least))


def excuse_rare_classes(
    cells: Cells, counts: IntArray, folds: Folds, labels: IntArray, left_out: FloatArray
) -> tuple[list[RareClass], FloatArray]:
    """The rare classes at the edge of the table, and the `left_out` scores as they excuse them."""
    n_rows = np.bincount(labels)
    at_edge = left_out > np.quantile(left_out, 1 - _EDGE)
    n_at_edge = np.bincount(labels, at_edge).astype(np.intp)
    luck = bdtrc(n_at_edge - 1, n_rows, _EDGE)
    suspect = (n_rows >= _FEWEST_ROWS) & (np.bincount(labels, counts) <= _RARE * counts.sum())
    suspect &= (luck * suspect.sum() < _LUCK) & (n_at_edge >= 1.5 * _EDGE * n_rows)

    classes, lowest = [], left_out.copy()
    for label in np.flatnonzero(suspect)[np.argsort(luck[suspect])][:_MOST_CLASSES]:
        members = np.flatnonzero(labels == label)
        if len(np.unique(folds.fold[members])) < 2:
            continue
        scored = np.flatnonzero((labels == label) | (left_out > _FLOOR))
        reference, in_class = Reference.fit(cells, counts, folds, members, scored)
        allowance = max(float(np.quantile(left_out[members], 0.98)) - _FLOOR, 0.0)
        classes.append(RareClass(int(label), reference, allowance))
        lowest[scored] = np.minimum(lowest[scored], classes[-1].lowered(left_out[scored], in_class))
    return classes, lowest
