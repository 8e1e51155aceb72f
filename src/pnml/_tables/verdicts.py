"""The rules for verdicts."""

from dataclasses import replace
from typing import Any

import numpy as np

from pnml._core.arrays import LabelArray
from pnml._tables.assessment import TableAssessment, listed_labels
from pnml._tables.predictors.protocol import Coverage

_VERDICTS = np.array(["ok", "ambiguous", "unfamiliar"], dtype=object)
# The likeliest label stands out once it has this many times the probability of the next.
_CLEAR_ODDS = 2.0


def judged(found: Any, unfamiliar: LabelArray, coverage: Coverage) -> Any:
    """The assessment with verdicts. `unfamiliar` has the reasons of such rows, else empty text."""
    ambiguous = np.full(len(unfamiliar), "", dtype=object)
    if isinstance(found, TableAssessment):
        possible = found.sets | (found.proba * _CLEAR_ODDS > found.proba.max(axis=1, keepdims=True))
        doubtful = possible.sum(axis=1) > 1
        ambiguous[doubtful] = listed_labels(
            possible[doubtful], found.classes, "could be ", " or ", ""
        )
    is_unfamiliar = unfamiliar != ""
    verdict = _VERDICTS[np.where(is_unfamiliar, 2, ambiguous != "")]
    return replace(found, verdict=verdict, reason=np.where(is_unfamiliar, unfamiliar, ambiguous))
