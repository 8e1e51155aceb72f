"""The results that users of the table estimators hold, and the rules for their verdicts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, LabelArray
from pnml._core.assessment import Assessment
from pnml._core.regression import RegressionAssessment

_VERDICTS = np.array(["ok", "ambiguous", "unfamiliar"], dtype=object)
# The likeliest label stands out once it has this many times the probability of the next.
_CLEAR_ODDS = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class TableAssessment(Assessment):
    """An `Assessment` with a prediction set, a verdict and a reason for each row.

    Attributes
    ----------
    sets : bool array of shape (rows, classes)
        Which labels are in each row's prediction set.
    verdict : array of shape (rows,)
        "ok", "ambiguous" or "unfamiliar".
    reason : array of shape (rows,)
        Why a row is not "ok". Empty text if it is.
    """

    sets: BoolArray
    verdict: LabelArray
    reason: LabelArray

    def to_frame(self) -> pd.DataFrame:
        """Return ``prediction``, ``p_<label>``, ``regret``, ``set``, ``verdict`` and ``reason``."""
        written = _listed(self.sets, self.classes, "{", ", ", "}")
        return super().to_frame().assign(set=written, verdict=self.verdict, reason=self.reason)


@dataclass(frozen=True, kw_only=True, eq=False)
class TableRegressionAssessment(RegressionAssessment):
    """A `RegressionAssessment` with an interval, a verdict and a reason for each row.

    Attributes
    ----------
    lower, upper : arrays of shape (rows,)
        The ends of each row's conformal interval.
    verdict : array of shape (rows,)
        "ok" or "unfamiliar".
    reason : array of shape (rows,)
        Why a row is unfamiliar. Empty text if it is not.
    """

    lower: FloatArray
    upper: FloatArray
    verdict: LabelArray
    reason: LabelArray

    def to_frame(self) -> pd.DataFrame:
        """Return ``prediction``, ``lower``, ``upper``, ``regret``, ``verdict`` and ``reason``."""
        names = ("prediction", "lower", "upper", "regret", "verdict", "reason")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=self.index)


def ambiguity(
    proba: FloatArray, sets: BoolArray, classes: LabelArray, confidence_level: float
) -> LabelArray:
    """For each row, text that lists the labels it could have, or empty text if one stands out."""
    ranked = np.sort(proba, axis=1)
    first, second = ranked[:, -1:], ranked[:, -2:-1]
    possible = sets | (proba * _CLEAR_ODDS > first)
    # On an easy table even a sure row can have an empty set, which is then no cause for doubt.
    possible |= (proba >= second) & (first < confidence_level) & ~sets.any(axis=1, keepdims=True)
    doubtful = possible.sum(axis=1) > 1
    reasons = np.full(len(proba), "", dtype=object)
    reasons[doubtful] = _listed(possible[doubtful], classes, "could be ", " or ", "")
    return reasons


def judged(unfamiliar: LabelArray, ambiguous: LabelArray | str = "") -> dict[str, LabelArray]:
    """Verdict and reason, from the reasons of each kind. Unfamiliar outranks ambiguous."""
    is_unfamiliar = unfamiliar != ""
    return {
        "verdict": _VERDICTS[np.where(is_unfamiliar, 2, ambiguous != "")],
        "reason": np.where(is_unfamiliar, unfamiliar, ambiguous),
    }


def _listed(sets: BoolArray, classes: LabelArray, start: str, joint: str, end: str) -> LabelArray:
    """Each row's labels as text. Each distinct set is written once."""
    codes = np.zeros(len(sets), dtype=np.intp)
    for byte in np.packbits(sets, axis=1).T:
        codes = pd.factorize(256 * codes + byte)[0]
    examples = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    examples[codes] = np.arange(len(sets))
    texts = [start + joint.join(map(str, classes[members])) + end for members in sets[examples]]
    written: LabelArray = np.array(texts, dtype=object)[codes]
    return written
