"""Refits in which the training loss is replaced by its quadratic model.

Only the row's own M logits are then unknown. This is where every exact refit starts, and it is
good enough for tuning.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray
from pnml._likelihoods.softmax import Softmax, log_probabilities
from pnml._solvers.dual.batch import DualPairs
from pnml._solvers.glm.row_problem import RowProblems


class RowOptimum(NamedTuple):
    logits: FloatArray
    pulls: FloatArray
    losses: FloatArray
    solved: BoolArray


def solve_rows(
    covariances: FloatArray, pairs: DualPairs, logits: FloatArray, pulls: FloatArray
) -> RowOptimum:
    """Each pair's optimum, from logits that these pulls have already moved."""
    found = RowOptimum(
        logits.copy(), pulls.copy(), np.empty(len(logits)), np.empty(len(logits), dtype=bool)
    )
    problems = RowProblems(
        np.ascontiguousarray(covariances), pairs.rows, pairs.labels, pairs.weights, *found
    )
    problems.solve(Softmax(logits.shape[1] + 1), np.arange(len(logits)))
    return found


def quadratic_genie(logits: FloatArray, covariances: FloatArray, train_weight: float) -> FloatArray:
    """The (rows, classes) log-genie of rows whose logits have this mean and covariance."""
    if train_weight == 0:  # nothing holds a refit back
        return np.zeros((len(logits), logits.shape[1] + 1))
    if np.isinf(train_weight):
        return log_probabilities(logits)
    pairs = DualPairs.every_label(len(logits), logits.shape[1] + 1, 1 / train_weight)
    start = logits[pairs.rows]
    losses = solve_rows(covariances, pairs, start, np.zeros_like(start)).losses
    return -losses.reshape(len(logits), -1)
