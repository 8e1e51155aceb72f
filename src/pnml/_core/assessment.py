"""The result that users of a classifier hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, LabelArray, Rows
from pnml._core.refits import Refits

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Assessment:
    """Probabilities and regret for a set of rows. Logarithms are natural.

    Attributes
    ----------
    classes : array of shape (classes,)
        The labels, in the order of the columns below.
    log_proba : array of shape (rows, classes)
        Logarithm of `proba`, accurate where the probability itself would round to zero.
    log_genie : array of shape (rows, classes)
        Logarithm of `genie`.
    regret : array of shape (rows,)
        Log of the summed genie: 0 where the training data settle the answer, and
        ln(classes) where the model could be made to give any answer.
    converged : bool array of shape (rows, classes)
        Which refits reached their tolerance.
    index : pandas.Index or None
        The index of the frame that was assessed, if it had one.
    """

    classes: LabelArray
    log_proba: FloatArray
    log_genie: FloatArray
    regret: FloatArray
    converged: BoolArray
    index: Any = None

    @property
    def proba(self) -> FloatArray:
        """The probability of each label, of shape (rows, classes)."""
        return np.exp(self.log_proba)

    @property
    def genie(self) -> FloatArray:
        """The probability of each label after a refit that favours it."""
        return np.exp(self.log_genie)

    @property
    def prediction(self) -> LabelArray:
        """The most probable label of each row."""
        labels: LabelArray = self.classes[self.log_proba.argmax(axis=1)]
        return labels

    def to_frame(self) -> pd.DataFrame:
        """Return the columns ``prediction``, ``p_<label>`` and ``regret``."""
        import pandas as pd

        probabilities = {
            f"p_{label}": column for label, column in zip(self.classes, self.proba.T, strict=True)
        }
        columns = {"prediction": self.prediction, **probabilities, "regret": self.regret}
        return pd.DataFrame(columns, index=self.index)


def log_normaliser(log_values: FloatArray) -> FloatArray:
    """Row-wise log-sum-exp that keeps the relative precision of a result near zero."""
    rows = np.arange(len(log_values))
    top = log_values.argmax(axis=1)
    peak = log_values[rows, top]
    rest = np.exp(log_values - peak[:, None])
    rest[rows, top] = 0.0
    total: FloatArray = peak + np.log1p(rest.sum(axis=1))
    return total


def normalise(refits: Refits, classes: LabelArray, index: Any = None) -> Assessment:
    """Turn a genie table into pNML probabilities and regret."""
    regret = log_normaliser(refits.log_genie)
    converged = refits.converged
    return Assessment(
        classes=classes,
        log_proba=refits.log_genie - regret[:, None],
        log_genie=refits.log_genie,
        regret=regret,
        converged=np.ones(refits.log_genie.shape, dtype=bool) if converged is None else converged,
        index=index,
    )


def index_of(X: Rows) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    return X.index if hasattr(X, "iloc") else None
