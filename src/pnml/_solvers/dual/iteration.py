"""All the refits of a batch at once: descend, estimate the errors, and drop the finished pairs.

What a pass will do to a row's own logits is known before the pass is made. That gives an answer
whose error is of second order, so many pairs need no pass at all.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.dual.batch import DualBatch, DualPairs, Stack, grouped_products
from pnml._solvers.dual.descent import Descent, RowStep
from pnml._solvers.dual.shared import Shared

_MOST_PASSES = 300
_CAUTION = 2.0  # norms are estimated from a few draws


@dataclass(frozen=True, eq=False)
class Estimates(Stack):
    """The present answers for some pairs, with estimates of their errors.

    Attributes
    ----------
    positions : which of the pairs these are.
    logits, losses : those of the pair's own row.
    variances : the Laplace variance of the log-odds of the pair's label.
    errors : how far those log-odds may be from the exact refit's.
    shifts : those of the training logits.
    distances : how far `shifts` may be from the exact refit's, in posterior standard deviations.
    """

    positions: IntArray
    logits: FloatArray
    losses: FloatArray
    variances: FloatArray
    errors: FloatArray
    shifts: FloatArray
    distances: FloatArray


class Goal(Protocol):
    def settle(self, estimates: Estimates) -> BoolArray:
        """Record the answers, and say which are good enough."""


def iterate(
    shared: Shared, batch: DualBatch, pairs: DualPairs, positions: IntArray, goal: Goal
) -> IntArray:
    """Refit the pairs at `positions` until `goal` settles them. Return those that it never did."""
    failed, responses = [], batch.responses.reshape(len(batch.responses), -1)
    largest = np.repeat(np.maximum(responses.max(axis=1), -responses.min(axis=1)), batch.block_size)
    with np.errstate(all="ignore"):  # a pair that overflows is handed back
        descent = Descent(shared, batch, pairs[positions])
        for _ in range(_MOST_PASSES):
            estimates, step = _estimate(descent, positions)
            settled = goal.settle(estimates) & step.optimum.solved
            lost = ~settled & ~(step.optimum.solved & np.isfinite(estimates.distances))
            sizes = largest[descent.pairs.rows] * np.abs(step.optimum.pulls).max(axis=1)
            lost |= settled & (sizes > shared.most_response)
            failed.append(positions[lost])
            going = np.flatnonzero(~settled & ~lost)
            positions = positions[going]
            if not len(going):
                break
            descent.advance(going, step)
    return np.sort(np.concatenate([*failed, positions]))


def _estimate(descent: Descent, positions: IntArray) -> tuple[Estimates, RowStep]:
    """Where the next pass would take each pair's row, and how far that is from its refit.

    That answer would be exact if the Hessian were still W. With dW its change and e the distance
    left, the row's logits are off by R' dW e.
    """
    batch, pairs, point, loss = descent.batch, descent.pairs, descent.point, descent.loss
    rows, step = pairs.rows, descent.row_step()
    optimum, flat = step.optimum, point.shifts.reshape(len(rows), -1)

    # Where rows have moved far, the objective may be flatter than Sigma says, and e longer.
    longest = np.maximum(flat.max(axis=1), -flat.min(axis=1))
    softening = np.minimum(np.cosh(0.7 * longest), descent.shared.most_softening)
    variances = _variances(descent, descent.gradient.residuals, step.projections)
    distances = _CAUTION * softening * np.sqrt(variances + step.squared_lengths)

    # The pull is weight * (1 - genie) times the gradient of the label's log-odds.
    lacking = -np.expm1(-optimum.losses)
    towards = optimum.pulls / (pairs.weights * lacking)[:, None]
    towards = np.where(np.isnan(towards), 1.0, towards.clip(-1, 1))
    response = batch.respond(rows, batch.in_block(rows, towards))
    change = loss.hessian_change_times(descent.gradient.proba, response)
    batch.clear_left_out(rows, change)
    own = np.abs(np.vecdot(towards, grouped_products(rows, towards, batch.covariances)))
    # The row's own loss resists errors in its logits.
    resistance = 1 + pairs.weights * own * lacking * (1 - lacking)
    errors = np.sqrt(_variances(descent, change) / resistance) * distances
    return Estimates(
        positions, optimum.logits, optimum.losses, own, errors, point.shifts, distances
    ), step


def _variances(
    descent: Descent, pulls: FloatArray, projections: FloatArray | None = None
) -> FloatArray:
    """v' Sigma v for each pair's pull v, where Sigma lacks the rows that the pair leaves out."""
    batch, rows = descent.batch, descent.pairs.rows
    variances = descent.shared.covariance.variances(pulls)
    if batch.removal is not None:
        projections = batch.project(rows, pulls) if projections is None else projections
        variances += np.abs(np.vecdot(projections, batch.soften(rows, projections)))
    return variances
