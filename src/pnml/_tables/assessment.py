"""The result that users of `TableClassifier` hold."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, LabelArray
from pnml._core.assessment import Assessment


@dataclass(frozen=True, kw_only=True, eq=False)
class TableAssessment(Assessment):
    """An `Assessment` with a prediction set, a verdict and a reason for each row.

    A model that tunes itself gives every field from one set of refits, so `proba` is `genie`
    normalised, and `evidence` is at most the number of training rows. With ``C`` given, `genie`,
    `regret` and `evidence` are read at a ``train_weight`` of 1, whatever that of `proba`.

    Attributes
    ----------
    sets : bool array of shape (rows, classes)
        Which labels are in each row's prediction set.
    verdict : array of shape (rows,)
        "ok", "ambiguous" or "unfamiliar".
    reason : array of shape (rows,)
        Why a row is not "ok". Empty text if it is.
    novelty : array of shape (rows,)
        Higher for a row whose columns are less like those of the training rows.
    """

    # Each is None only on the way to the user, until the part that knows it has filled it in.
    sets: Any = None
    verdict: Any = None
    reason: Any = None
    novelty: Any = None
    # `proba_interval` at the estimator's level, which both the verdicts and `to_frame` need.
    _ends: Any = field(default=None, repr=False)

    @classmethod
    def _of(cls, for_regret: Assessment, tuned: Assessment, sets: BoolArray | None) -> Self:
        converged = for_regret.converged & tuned.converged
        changed: dict[str, Any] = {"log_proba": tuned.log_proba, "converged": converged}
        return cls(**vars(for_regret) | changed, sets=sets)

    def to_frame(self) -> pd.DataFrame:
        """Return the answers as columns.

        They are ``prediction``, ``p_<label>``, ``regret``, ``set``, ``verdict``, ``reason``,
        ``evidence``, ``novelty``, and then ``lower_<label>`` and ``upper_<label>``, which are
        `proba_interval` at the estimator's ``confidence_level``.
        """
        columns = {
            "set": listed_labels(self.sets, self.classes, "{", ", ", "}"),
            **{name: getattr(self, name) for name in ("verdict", "reason", "evidence", "novelty")},
        }
        for place, label in enumerate(self.classes):
            columns[f"lower_{label}"], columns[f"upper_{label}"] = self._ends[:, place].T
        frame = super().to_frame()
        return pd.concat([frame, pd.DataFrame(columns, index=frame.index)], axis=1)


def listed_labels(
    sets: BoolArray, classes: LabelArray, start: str, joint: str, end: str
) -> LabelArray:
    """Each row's labels as text. Each distinct set is written once."""
    codes = np.zeros(len(sets), dtype=np.intp)
    for byte in np.packbits(sets, axis=1).T:
        codes = pd.factorize(256 * codes + byte)[0]
    examples = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    examples[codes] = np.arange(len(sets))
    texts = [start + joint.join(map(str, classes[members])) + end for members in sets[examples]]
    written: LabelArray = np.array(texts, dtype=object)[codes]
    return written
