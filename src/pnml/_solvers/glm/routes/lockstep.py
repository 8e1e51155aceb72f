"""Finish the softmax pairs of a small table in one compiled call.

There a pass is so short that the calls around it would take most of the time. So a *block* of
pairs, one to a lane, takes all its passes in step, and the pairs of a block are about as hard.
"""

from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.exponential import EXP_LIMIT
from pnml._solvers.glm.batch import Solution
from pnml._solvers.glm.curvature import ExactCurvature
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.base import Work
from pnml._solvers.glm.routes.lockstep_kernel import iterate, lines_of_room
from pnml._solvers.glm.routes.stopping import is_precise_enough, safety_factors
from pnml._solvers.lane_algebra import panels
from pnml._solvers.lanes import empty_lines, n_lanes

# The relative error that single precision leaves in a move. No logit carries it from pass to pass.
_SINGLE_ROUNDING = 1e-6


class Lockstep:
    """Each pair gets one attempt, in the first precision of `noises` that will do for it.

    `noises` has the H-norm of a pass's rounding errors in each precision, and `training_error` is
    the largest standard error of a training row.
    """

    def __init__(self, fit: Fit, training_error: float, noises: dict[type[Any], float]) -> None:
        self._fit, self._training_error, self._noises = fit, training_error, noises
        self._training = {dtype: _training_arrays(fit, dtype) for dtype in noises}

    def settle(self, work: Work, waiting: IntArray) -> None:
        # Without a left-out row that alone holds up a direction, H is no guide.
        waiting = waiting[work.start.rows.inflation[work.batch.pairs.rows[waiting]] < np.inf]
        for dtype, noise in self._noises.items():
            if len(waiting):
                rounding = _SINGLE_ROUNDING if dtype is np.float32 else 0.0
                suited = is_precise_enough(work, waiting, noise, rounding)
                if suited.any():
                    self._refit(work, waiting[suited], dtype)
                waiting = waiting[~suited]

    def _refit(self, work: Work, pairs: IntArray, dtype: type[Any]) -> None:
        fit, start, lanes = self._fit, work.start, n_lanes(dtype)
        # The passes that a pair needs grow with its move, and slowly with the digits wanted.
        digits = np.exp(-start.refits.losses[pairs]) / work.targets.allowed(pairs) + 1
        pairs = pairs[np.argsort(start.squared_moves[pairs] * digits**0.4)]
        spare = -len(pairs) % lanes
        padded, size = np.concatenate([pairs[:1].repeat(spare), pairs]), fit.parameters.size
        with np.errstate(all="ignore"):
            table = self._table(work, padded)
            by_pair = table.reshape(-1, lanes, table.shape[1])
            blocks = by_pair.transpose(0, 2, 1).astype(dtype, order="C")
            room = empty_lines(lines_of_room(len(fit.logits), len(fit.parameters), size), dtype)
            constants = fit.likelihood._coupling, self._noises[dtype], work.targets.tol
            iterate(*self._training[dtype], *constants, blocks, room)
            by_pair[:, :, :size] = blocks[:, :size].transpose(0, 2, 1)
            moves, rows = table[spare:, :size], work.batch.pairs.rows[pairs]
            features = work.batch.features[rows, None]
            shifts = np.vecdot(moves.reshape(-1, *fit.objective.shape), features)
        logits = work.batch.logits[rows] + shifts
        work.solution.record(pairs, Solution(logits, blocks[:, -1].ravel()[spare:] > 0, moves))

    def _table(self, work: Work, pairs: IntArray) -> FloatArray:
        """A line for each pair, in the order in which `iterate` reads it."""
        batch, start, targets, objective = work.batch, work.start, work.targets, self._fit.objective
        parts: list[Any] = [part[pairs] for part in batch.pairs]
        rows, labels, weights = parts
        logits = batch.logits[rows]
        trained = np.zeros((2, len(rows)))
        if batch.left_out is not None:
            positions = batch.left_out[rows]
            trained[:] = objective.labels[positions], objective.weights[positions]

        # The start is the first step. These duals give the gradient from which it seems to come,
        # if the row's own loss has everywhere the curvature that it has at the start.
        shifts = start.refits.logits[pairs] - logits
        is_label = labels[:, None] == np.arange(1, logits.shape[1] + 1)
        weighted = weights[:, None] * is_label - start.refits.duals[pairs]
        mean = np.vecdot(weighted, shifts) / np.maximum(weights, 1e-300)
        duals = start.duals[pairs] + weighted * (shifts - mean[:, None])

        norms, inflation = np.sqrt(start.squared_moves[pairs]), start.rows.inflation[rows]
        safety = safety_factors(norms, self._training_error * inflation)
        # The label raises ln(genie) by about this times (1 - genie)^2.
        rests = np.expm1(-start.refits.losses[pairs])
        reach = np.fmin(start.squared_duals[pairs] / (weights * rests * rests), 1e30)
        numbers = [labels, weights, *trained, targets.standard_errors[pairs], inflation, norms]
        numbers += [safety, targets.distance[pairs], targets.error_floor[pairs], reach]
        vectors = start.moves(pairs), batch.features[rows], logits, duals
        return np.concatenate([*vectors, np.array(numbers).T], axis=1)


def _training_arrays(
    fit: Fit, dtype: type[Any]
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """The features, their transpose, inverse(H), numbers for each row, and the penalty.

    A row's numbers are its weight and the probability of class 0, then for each other class the
    log-probability and the weighted probability.
    """
    assert isinstance(fit.curvature, ExactCurvature)
    objective, log_proba = fit.objective, fit.likelihood.log_probabilities(fit.logits)
    proba = np.exp(log_proba.clip(-EXP_LIMIT[np.finfo(dtype).bits]))
    of_rows = np.stack([log_proba, objective.weights[:, None] * proba], axis=2)
    of_rows[:, 0, 0], of_rows[:, 0, 1] = objective.weights, proba[:, 0]
    matrices = objective.features, objective.features.T, fit.curvature.inverse
    with np.errstate(over="ignore"):  # no pair converges on such numbers
        rows, columns, inverse = (panels(matrix, dtype) for matrix in matrices)
        penalty = objective.penalty.astype(dtype)
        return rows, columns, inverse, of_rows.astype(dtype, order="C"), penalty
