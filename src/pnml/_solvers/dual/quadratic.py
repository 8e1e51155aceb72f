"""Refits in which the training loss is replaced by its quadratic model.

Only the row's own M logits are then unknown. This is where every exact refit starts, and it is
good enough for tuning.
"""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._likelihoods.softmax import Softmax, log_probabilities
from pnml._solvers.dual.batch import DualPairs, Stack
from pnml._solvers.glm.row_problem import RowProblems


@dataclass(frozen=True, eq=False)
class RowOptimum(Stack):
    logits: FloatArray
    pulls: FloatArray
    losses: FloatArray
    solved: BoolArray

    def towards(self, pairs: DualPairs) -> FloatArray:
        """The gradient of each label's log-odds. The pull is weight * (1 - genie) times this."""
        if self.pulls.shape[1] == 1:
            return 2.0 * pairs.labels[:, None] - 1
        towards = self.pulls / (-pairs.weights * np.expm1(-self.losses))[:, None]
        return np.where(np.isnan(towards), 1.0, towards.clip(-1, 1))


@dataclass(frozen=True, eq=False)
class Estimates(Stack):
    """The present answers for some pairs, with estimates of their errors.

    Attributes
    ----------
    positions : which of the pairs these are.
    logits, losses : those of the pair's own row.
    errors : how far the log-odds of the pair's label may be from the exact refit's.
    """

    positions: IntArray
    logits: FloatArray
    losses: FloatArray
    errors: FloatArray


def solve_rows(
    covariances: FloatArray, pairs: DualPairs, logits: FloatArray, pulls: FloatArray
) -> RowOptimum:
    """Each pair's optimum, from logits that these pulls have already moved."""
    found = logits.copy(), pulls.copy(), np.empty(len(logits)), np.empty(len(logits), dtype=bool)
    problems = RowProblems(
        np.ascontiguousarray(covariances), pairs.rows, pairs.labels, pairs.weights, *found
    )
    problems.solve(Softmax(logits.shape[1] + 1), np.arange(len(logits)))
    return RowOptimum(*found)


def quadratic_refits(logits: FloatArray, covariances: FloatArray, pairs: DualPairs) -> RowOptimum:
    """Each pair's optimum, given the mean and covariance of its row's logits."""
    start = logits[pairs.rows]
    return solve_rows(covariances, pairs, start, np.zeros_like(start))


def quadratic_genie(logits: FloatArray, covariances: FloatArray, train_weight: float) -> FloatArray:
    """The (rows, classes) log-genie of rows whose logits have this mean and covariance."""
    if train_weight == 0:  # nothing holds a refit back
        return np.zeros((len(logits), logits.shape[1] + 1))
    if np.isinf(train_weight):
        return log_probabilities(logits)
    pairs = DualPairs.every_label(len(logits), logits.shape[1] + 1, 1 / train_weight)
    return -quadratic_refits(logits, covariances, pairs).losses.reshape(len(logits), -1)
