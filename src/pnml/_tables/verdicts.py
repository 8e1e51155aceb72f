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

    They are those that would be predicted somewhere within `proba_interval`. Without a threshold
    the question is which label is true, so the labels in the row's set count too. With one it is
    what to do, and a rare label may be worth predicting though it is surely the less likely.
    """
    ends = found.proba_interval(confidence_level)
    rule = decision or Decision(np.full(len(found.classes), np.nan))
    possible = rule.possible(ends[..., 0], ends[..., 1])
    return possible if decision else possible | found.sets


def judged(found: Any, unfamiliar: LabelArray, possible: BoolArray | None) -> Any:
    """The assessment with verdicts. `unfamiliar` has the reasons of such rows, else empty text."""
    is_unfamiliar, reason = unfamiliar != "", unfamiliar.copy()
    ambiguous = np.zeros(len(unfamiliar), dtype=bool)
    if possible is not None:
        ambiguous = (possible.sum(axis=1) > 1) & ~is_unfamiliar
        labels = possible[ambiguous]
        reason[ambiguous] = listed_labels(labels, found.classes, "could be ", " or ", "")
    return replace(found, verdict=_VERDICTS[2 * is_unfamiliar + ambiguous], reason=reason)
