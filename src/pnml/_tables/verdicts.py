"""From a model's answers to a prediction, a set that agrees with it, and a verdict."""

from dataclasses import replace
from typing import Any

import numpy as np

from pnml._core.arrays import BoolArray, IntArray, LabelArray
from pnml._tables.assessment import TableAssessment, listed_labels
from pnml._tables.decision import Decision
from pnml._tables.ordinal import without_holes

_VERDICTS = np.array(["ok", "ambiguous", "unfamiliar"], dtype=object)


def decided(
    found: TableAssessment, decision: Decision | None, order: IntArray | None
) -> TableAssessment:
    """The assessment with its predictions, each in its set, and no holes along `order`.

    Sets only grow by this, so their coverage still holds.
    """
    if decision is not None:
        found = replace(found, _predicted=decision.predicted(found.proba))
    sets = found.sets | (found.prediction[:, None] == found.classes)
    return replace(found, sets=sets if order is None else without_holes(sets, order))


def possible_labels(
    found: TableAssessment, decision: Decision | None, confidence_level: float
) -> BoolArray:
    """The labels between which each row is in doubt. A row with more than one is ambiguous.

    With a threshold the question is what to do, and they are the labels that would be predicted
    somewhere within `proba_interval`. Without one it is which label is true. The labels in the set
    then count too, and a label that is as probable as `confidence_level` has no other rivals.
    """
    ends = found._ends
    if decision is not None:
        return decision.possible(ends[..., 0], ends[..., 1])
    rivals = ends[..., 1] >= ends[..., 0].max(axis=1, keepdims=True)
    is_sure = found.proba.max(axis=1, keepdims=True) >= confidence_level
    possible: BoolArray = found.sets | (rivals & ~is_sure)
    return possible


def judged(found: Any, unfamiliar: LabelArray, possible: BoolArray | None) -> Any:
    """The assessment with verdicts. `unfamiliar` has the reasons of such rows, else empty text."""
    is_unfamiliar, reason = unfamiliar != "", unfamiliar.copy()
    ambiguous = np.zeros(len(unfamiliar), dtype=bool)
    if possible is not None:
        ambiguous = (possible.sum(axis=1) > 1) & ~is_unfamiliar
        labels = possible[ambiguous]
        reason[ambiguous] = listed_labels(labels, found.classes, "could be ", " or ", "")
    return replace(found, verdict=_VERDICTS[2 * is_unfamiliar + ambiguous], reason=reason)
