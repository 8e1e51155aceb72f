"""Refits that move the training logits so little that one more term of a series settles them.

Let s be the shifts under the quadratic model's refit, and m2, m3 and m4 a training row's central
moments of them over its classes. The loss's next term, m3 / 6, pulls on the new row through its
responses. What remains is of the fourth order: at most 2/3 of the summed m4, over the row's pull.
"""

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.dual.batch import DualBatch, DualPairs
from pnml._solvers.dual.quadratic import Estimates, RowOptimum, solve_rows
from pnml._solvers.dual.shared import Shared
from pnml._solvers.dual.training_loss import TrainingLoss

_LONGEST_SHIFT = 0.4  # beyond this, the bound is seldom small enough to be worth computing


def by_series(
    shared: Shared, batch: DualBatch, pairs: DualPairs, start: RowOptimum, positions: IntArray
) -> Estimates:
    """Estimates for the pairs at `positions` that are worth a try. None may leave rows out."""
    strengths = -pairs.weights * np.expm1(-start.losses)
    longest = strengths * batch.largest_responses[pairs.rows]
    is_short = start.solved & (longest <= min(_LONGEST_SHIFT, shared.most_response))
    positions = positions[is_short[positions]]
    if len(positions) < len(strengths):
        pairs, start, strengths = pairs[positions], start[positions], strengths[positions]
        longest = longest[positions]
    if not len(positions):
        return Estimates(positions, start.logits, *np.empty((2, 0)))

    towards = start.towards(pairs)
    if towards.shape[1] == 1:
        pushes, fourth = (each[pairs.rows] for each in _binary_terms(shared.single, batch))
    else:
        pushes, fourth = _softmax_terms(shared.single, batch, pairs.rows, towards)
        longest = 4 * longest  # two classes can move apart, each by two responses
    logits = start.logits - (strengths**2)[:, None] * pushes
    optimum = solve_rows(batch.covariances, pairs, logits, start.pulls)
    # Along a shift of t, each moment grows by about exp(t) at most.
    errors = np.where(optimum.solved, strengths**3 * fourth * np.exp(longest), np.inf)
    return Estimates(positions, optimum.logits, optimum.losses, errors)


def _binary_terms(loss: TrainingLoss, batch: DualBatch) -> tuple[FloatArray, FloatArray]:
    """`_softmax_terms` for each row. Its two labels shift the logits along the same line."""
    responses, proba = batch.responses[:, 0, 0], loss.proba[0]
    # 1 - p would round to 0 in a sure row, which a long shift can make matter.
    variance = np.exp(-np.abs(loss.logits[0])) * np.maximum(proba, 1 - proba) ** 2
    squares = responses * responses
    third = np.vecdot(squares * responses, loss.weights * variance * (0.5 - proba))
    fourth = np.vecdot(
        np.square(squares, out=squares), loss.weights * variance * (1 - 3 * variance)
    )
    return third[:, None], fourth


def _softmax_terms(
    loss: TrainingLoss, batch: DualBatch, rows: IntArray, towards: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """For a pull of `towards`: how the next term shifts the row's logits back, and m4's sum."""
    shifts, first = batch.respond(rows, towards), (1 - loss.proba.sum(axis=0)).clip(0)
    means = np.einsum("pmn,mn->pn", shifts, loss.proba)
    shifts -= means[:, None]
    squares, of_first = np.square(shifts, out=shifts), np.square(means, out=means)
    weighted = loss.weights * loss.proba
    fourth = np.vecdot(np.square(squares).reshape(len(rows), -1), weighted.ravel())
    fourth += np.vecdot(np.square(of_first), loss.weights * first)
    squares -= (np.einsum("pmn,mn->pn", squares, loss.proba) + first * of_first)[:, None]
    squares *= weighted / 2
    return batch.project(rows, squares), fourth
