"""What the solver asks of a likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows


class Likelihood(ABC):
    """The probability of each label, given a row's *logits*, which are linear in its columns.

    A subclass sets two sizes and gives three formulas. In each, `logits` has shape
    (rows, n_logits), and `labels` holds one position from 0 to ``n_labels - 1`` for each row.
    The *loss* of a row is minus the log-probability of its label, and must be convex in the logits.

    Attributes
    ----------
    n_labels : int
        How many labels a row can have.
    n_logits : int
        How many logits a row has.
    growth : float, default=inf
        For an exponential family, the most that a unit change in one logit changes the log-odds
        between two labels. A finite value lets the solver prove some refits right without
        reading the training rows.
    """

    n_labels: int
    n_logits: int
    growth: float = math.inf

    @abstractmethod
    def log_probabilities(self, logits: FloatArray) -> FloatArray:
        """The log-probability of every label, of shape (rows, n_labels)."""

    @abstractmethod
    def gradient(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        """The gradient of each row's loss in its logits, of shape (rows, n_logits)."""

    @abstractmethod
    def hessian(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        """The Hessian of each row's loss in its logits, of shape (rows, n_logits, n_logits)."""

    def loss(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        """Minus the log-probability of each row's label, of shape (rows,)."""
        log_proba = self.log_probabilities(logits)
        if labels.ndim == 1:
            return -log_proba[np.arange(len(labels)), labels]
        return -np.take_along_axis(log_proba, labels[..., None], -1)[..., 0]

    def nonconformity(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        """The score by which prediction sets rank rows. By default it is the loss."""
        return self.loss(logits, labels)

    @property
    def _coupling(self) -> float:
        """The c for which the penalty on a column's coefficients w is |w|^2 - c sum(w)^2."""
        return 0.0

    def _row_hessians(
        self, logits: FloatArray, labels: IntArray, weights: FloatArray
    ) -> "RowHessians":
        return RowHessians(weights[:, None, None] * self.hessian(logits, labels))

    def _expansion(
        self, logits: FloatArray, labels: IntArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, "RowHessians"]:
        """Each row's loss and its two derivatives, for which a subclass may share work."""
        hessians = self._row_hessians(logits, labels, weights)
        return self.loss(logits, labels), self.gradient(logits, labels), hessians


@dataclass(frozen=True, eq=False)
class RowHessians:
    """The weighted Hessian W of each row's loss. A subclass may store less than the matrices."""

    values: FloatArray

    def times(self, shifts: FloatArray) -> FloatArray:
        """W times each row's shift of its logits."""
        product: FloatArray = np.einsum("nkj,nj->nk", self.values, shifts)
        return product

    def traces(self) -> FloatArray:
        traces: FloatArray = np.einsum("nkk->n", self.values)
        return traces

    def sizes(self) -> FloatArray:
        """How much curvature each row has, up to a common factor."""
        return self.traces()

    def total(self) -> FloatArray:
        """The sum of W over the rows."""
        total: FloatArray = self.values.sum(axis=0)
        return total

    def roots(self, rows: slice) -> FloatArray:
        """For each of these rows, a matrix R with R'R = W."""
        spectra, axes = np.linalg.eigh(self.values[rows])
        roots: FloatArray = np.sqrt(spectra.clip(0))[:, :, None] * axes.transpose(0, 2, 1)
        return roots

    def gram(self, features: Rows) -> FloatArray:
        """The sum over the rows x of the Kronecker product of W and xx'."""
        return np.block(
            [
                [(features.T * entry) @ features for entry in line]
                for line in self.values.transpose(1, 2, 0)
            ]
        )
