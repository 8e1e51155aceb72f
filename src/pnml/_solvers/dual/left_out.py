"""The Laplace posterior of training rows, with their own group taken out of the quadratic model.

Let S be the covariance of a group's logits, and W and g the Hessian and gradient of its loss.
Without the group, the covariance is inverse(I - S W) S, and the logits move by that times g.
"""

from collections.abc import Iterator

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._likelihoods.softmax import log_probabilities, loss_gradient, loss_hessian
from pnml._solvers.dual.batch import DualBatch, Removal
from pnml._solvers.dual.covariance import Covariance
from pnml._solvers.dual.curvature import DualCurvature
from pnml._solvers.dual.problem import DualProblem


class LeftOutGroups:
    """Groups of one size, given by `members` of shape (groups, g).

    `logits` and `covariances` have an entry for each member. `magnification` is how many times
    each group's removal magnifies rounding errors.
    """

    def __init__(self, curvature: DualCurvature, training_logits: FloatArray, members: IntArray):
        problem, rows = curvature.problem, members.ravel()
        (n_groups, size), n_logits = members.shape, len(training_logits)
        square = n_groups, size * n_logits, size * n_logits
        prior = problem.gram[members[:, :, None], members[:, None, :]]
        self._conditioned = curvature.condition(problem.gram[members], prior)
        covariance = self._conditioned.covariance.reshape(square)

        logits, weights = training_logits.T[rows], problem.weights[rows, None]
        log_proba = log_probabilities(logits)
        gradients = (weights * loss_gradient(log_proba, problem.labels[rows])).reshape(n_groups, -1)
        by_row = (weights[:, :, None] * loss_hessian(log_proba)).reshape(
            *members.shape, n_logits, -1
        )
        hessian = np.einsum("bimk,ij->bimjk", by_row, np.eye(size)).reshape(square)

        remaining = np.eye(square[1]) - covariance @ hessian
        self._growth = np.linalg.inv(remaining + 1e-15 * np.eye(square[1]))
        self.magnification = np.abs(self._growth).max(axis=(1, 2))
        self._removal = Removal(
            rows=members, logits=logits, gradients=gradients, softening=hessian @ remaining
        )
        covariance = self._growth @ covariance
        self.logits = logits + (covariance @ gradients[:, :, None]).reshape(logits.shape)
        covariance = covariance.reshape(n_groups, size, n_logits, size, n_logits)
        own = np.einsum("bimik->bimk", covariance).reshape(len(rows), n_logits, n_logits)
        self.covariances = (own + own.mT) / 2

    def batch(self, covariance: Covariance, own_covariances: FloatArray) -> DualBatch:
        responses = covariance.with_rows(self._conditioned)
        flat = self._growth.astype(responses.dtype) @ responses.reshape(*responses.shape[:2], -1)
        return DualBatch(
            logits=self.logits,
            covariances=self.covariances + own_covariances,
            responses=flat.reshape(responses.shape),
            removal=self._removal,
        )


def groups_by_size(groups: IntArray, rows: IntArray) -> Iterator[IntArray]:
    """The members of the groups of `rows`, as one (groups, size) array for each size."""
    order = np.argsort(groups, kind="stable")
    names, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    wanted = np.isin(names, groups[rows])
    for size in np.unique(sizes[wanted]):
        yield order[starts[wanted & (sizes == size), None] + np.arange(size)]


def takes_a_class_along(problem: DualProblem, members: IntArray) -> BoolArray:
    """Which groups hold every row of some class, whose unpenalised intercept then has no limit."""
    labels = problem.labels[members]
    inside = (labels[:, :, None] == np.arange(problem.n_classes)).sum(axis=1)
    totals = np.bincount(problem.labels, minlength=problem.n_classes)
    return np.asarray((inside == totals).any(axis=1) & problem.fit_intercept)
