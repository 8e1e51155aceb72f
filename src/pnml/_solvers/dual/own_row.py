"""The loss of each pair's own row, to second order. The pairs lie along the last axis."""

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import log_probabilities
from pnml._solvers.dual.small_systems import solve_each

_DEPENDENT_LOGIT = 1e-13


class OwnRows:
    """At `logits` of shape (M, pairs).

    Attributes
    ----------
    towards : the gradient of the label's log-odds.
    gradients, hessians : those of the weighted loss.
    """

    def __init__(self, logits: FloatArray, labels: IntArray, weights: FloatArray) -> None:
        self.logits, classes = logits, np.arange(len(logits) + 1)
        proba = np.exp(np.maximum(log_probabilities(logits.T).T, -600.0))
        # 1 - p would cancel in a sure row, so the other classes are summed.
        others, is_label = (1 - np.eye(len(classes))) @ proba, classes[:, None] == labels
        lacking = (others * is_label).sum(axis=0)
        self.towards = np.where(is_label[1:], 1.0, proba[1:] / -lacking)
        self.gradients = -weights * lacking * self.towards
        weighted = weights * proba[1:]
        self.hessians = weighted[:, None] * -proba[1:]
        self.hessians[classes[:-1], classes[:-1]] = weighted * others[1:]

    def stiffen(self, shifts: FloatArray) -> FloatArray:
        """The Hessian times shifts of shape (vectors, M, pairs)."""
        return _times_each(self.hessians, shifts)

    def resist(
        self, covariances: FloatArray, pulls: FloatArray, shifts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """What is left of pulls on the row, and of shifts that others cause, once the loss resists.

        With S the covariance and A the Hessian, the pull c solves (I + A S) c = pull - A shift.
        """
        # Multiplied by S, the equations are symmetric.
        system = covariances + _times_each(covariances, self.stiffen(covariances))
        sides = _times_each(covariances, pulls - self.stiffen(shifts))
        left = solve_each(system, sides, _DEPENDENT_LOGIT)
        return left, shifts + _times_each(covariances, left)


def _times_each(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Each pair's (M, M) matrix times each of its vectors."""
    products: FloatArray = np.einsum("mkp,akp->amp", matrices, vectors)
    return products
