"""The result that users of a model of counts hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pnml._core.arrays import BoolArray, FloatArray
from pnml._core.assessment import log_normaliser
from pnml._core.evidence import check_confidence_level
from pnml._core.refits import Refits
from pnml._core.regression import RegressionAssessment


@dataclass(frozen=True, kw_only=True, eq=False)
class CountAssessment(RegressionAssessment):
    """The pNML distribution over the counts from 0 to ``max_count``, for a set of rows.

    `mean` and `std` are those of that distribution. It leans towards high counts where the
    training data say little, so its mean is above the plain fit's there.

    Attributes
    ----------
    log_proba : array of shape (rows, max_count + 1)
        The log-probability of each count.
    converged : bool array of the same shape
        Which refits reached their tolerance.
    """

    log_proba: FloatArray
    converged: BoolArray

    @property
    def proba(self) -> FloatArray:
        """The probability of each count, of shape (rows, max_count + 1)."""
        return np.exp(self.log_proba)

    def log_density(self, y: ArrayLike) -> FloatArray:
        """The log-probability of each row's count. Minus infinity above ``max_count``."""
        counts, limit = checked_counts(self._checked_targets(y)), self.log_proba.shape[1] - 1
        found = self.log_proba[np.arange(len(counts)), np.minimum(counts, limit).astype(np.intp)]
        return np.where(counts <= limit, found, -np.inf)

    def interval(self, *, confidence_level: float = 0.9) -> FloatArray:
        """The central interval of each row's counts, of shape (rows, 2), both ends included.

        Its coverage rests on the model. That of `PNMLRegressor.predict_interval` does not.
        """
        check_confidence_level(confidence_level)
        tail, below = (1 - confidence_level) / 2, self.proba[:, :-1].cumsum(axis=1)
        ends = [np.count_nonzero(below < share, axis=1) for share in (tail, 1 - tail)]
        return np.column_stack(ends).astype(np.float64)


def checked_counts(y: FloatArray) -> FloatArray:
    """`y`, if it holds only whole numbers from 0 up."""
    if (y < 0).any():
        raise ValueError(f"y must hold counts, but {y.min():g} is negative.")
    if (fractional := y[y % 1 > 0]).size:
        raise ValueError(
            f"y must hold counts, but {fractional[0]} is not a whole number. For a rate, give the "
            "count as y, and name the column that it was divided by as the model's `exposure`."
        )
    return y


def count_pnml(refits: Refits, train_weight: float, index: Any) -> CountAssessment:
    """Normalise a genie table whose labels are the counts from 0 up."""
    assert refits.converged is not None
    regret = log_normaliser(refits.log_genie)
    log_proba = refits.log_genie - regret[:, None]
    proba, counts = np.exp(log_proba), np.arange(log_proba.shape[1], dtype=np.float64)
    mean, evidence = proba @ counts, None
    if 0 < train_weight < np.inf:
        with np.errstate(divide="ignore"):
            evidence = 1 / (train_weight * np.expm1(regret.clip(0)))
    return CountAssessment(
        mean=mean,
        std=np.sqrt(np.vecdot(proba, (counts - mean[:, None]) ** 2)),
        regret=regret,
        index=index,
        evidence=evidence,
        log_proba=log_proba,
        converged=refits.converged,
    )
