"""A hypothesis class that is written out as a table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml.models._base import Genie, Model, Refits, TrainingSet
from pnml.theory import _checks


class FiniteClass(Model):
    """Finitely many hypotheses about a feature with finitely many values.

    It serves as the model of `pnml.PNMLClassifier` and of the functions in `pnml.theory`. ``X`` is
    one column of feature values 0, 1, ... Where hypotheses fit equally well, the genie is their
    mean.

    Parameters
    ----------
    table : array of shape (hypotheses, feature values, labels)
        ``table[h, x]`` is the distribution of the label under hypothesis h at feature value x.
    """

    _saturation_remedy = None

    def __init__(self, table: ArrayLike) -> None:
        self.table = table

    def make_genie(self, training: TrainingSet) -> Genie:
        table = self._checked_table()
        if len(training.classes) != table.shape[2]:
            raise ValueError(
                f"The table has {table.shape[2]} labels, but the data have "
                f"{len(training.classes)}. Name every label in PNMLClassifier's `classes`."
            )
        scores = log_likelihoods(
            table, feature_values(table, training.X), training.y, training.weights
        )
        return FiniteGenie(table, scores - scores.max())

    def _takes_a_vector(self) -> bool:
        return True

    def _checked_table(self) -> FloatArray:
        return _checks.distributions(self.table, "table", "hypotheses", "feature values", "labels")


@dataclass(frozen=True, eq=False)
class FiniteGenie(Genie):
    table: FloatArray
    scores: FloatArray  # training log-likelihoods, the best being 0

    def refit(self, X: Rows, train_weight: float) -> Refits:
        values, which = np.unique(feature_values(self.table, X), return_inverse=True)
        table = self.table[:, values]
        with np.errstate(divide="ignore"):
            if train_weight == 0:
                genie = table.max(axis=0)
            elif train_weight == np.inf:
                genie = table[leaders(self.scores)].mean(axis=0)
            else:
                best = leaders(train_weight * self.scores[:, None, None] + np.log(table))
                # A label that the training data rule out leaves every hypothesis tied at -inf.
                best &= np.isfinite(self.scores)[:, None, None]
                genie = (table * best).sum(axis=0) / best.sum(axis=0)
            return Refits(np.log(genie)[which])


def feature_values(table: FloatArray, X: ArrayLike) -> IntArray:
    """`X` as positions along the table's second axis."""
    return _checks.codes(X, "X", below=table.shape[1])


def log_likelihoods(
    table: FloatArray, values: IntArray, y: IntArray, weights: FloatArray | float = 1.0
) -> FloatArray:
    """Each hypothesis's log-likelihood of the labels, which one of them at least must allow."""
    counts = np.zeros(table.shape[1:])
    np.add.at(counts, (values, y), weights)
    scores: FloatArray = xlogy(counts, table).sum(axis=(1, 2))
    if np.isneginf(scores).all():
        raise ValueError("Every hypothesis gives these labels probability 0.")
    return scores


def leaders(scores: FloatArray) -> BoolArray:
    """Which log-likelihoods along the first axis are the largest, up to rounding."""
    best: BoolArray = scores >= scores.max(axis=0) * (1 + 1e-13) - 1e-11
    return best
