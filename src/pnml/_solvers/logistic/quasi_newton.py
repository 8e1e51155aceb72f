"""One step of BFGS for every active pair.

Each pair keeps its own model B of the curvature of G, which starts as H. The pair's own loss is
never approximated: a step minimises the model plus that loss, which is a row problem. The
*residual* is the gradient of G minus J' pull, and is zero at the refit.
"""

import math
from typing import NamedTuple

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.logistic.accuracy import OWN_GAIN_SHARE, estimated_error
from pnml._solvers.logistic.compiling import kernel, vector_kernel
from pnml._solvers.logistic.row_problem import row_loss, solve_row_problem

RUNNING, CONVERGED, FAILED = 0, 1, 2
# A step is cut back when G turns out this many times stiffer along it than the model said.
_OVERSHOOT = 3.0


class Targets(NamedTuple):
    """What does not change for a pair.

    It has converged within `distance` of its refit in H-norm, with an error in its genie of at
    most `error_floor` plus a share of its gain over `plain`, and at most `error_cap`.
    `caution` multiplies the estimated distance.
    """

    rows: IntArray
    labels: IntArray
    weights: FloatArray
    plain: FloatArray
    error_floor: FloatArray
    error_cap: FloatArray
    distance: FloatArray
    caution: FloatArray


class Iterates(NamedTuple):
    """What changes for a pair. `moves`, `logits` and `pulls` are those of the point to try next.

    The last step was cut to `lengths` of the model's, and `stiffness` is step' B step for the
    whole of it. `history` holds each earlier step s and inverse(B) y for its change in gradient
    y; `factors` holds the two coefficients of that update, then J times each of the two vectors.
    """

    moves: FloatArray
    logits: FloatArray
    pulls: FloatArray
    steps: FloatArray
    logit_steps: FloatArray
    lengths: FloatArray
    stiffness: FloatArray
    covariances: FloatArray
    status: IntArray
    depths: IntArray
    history: FloatArray
    factors: FloatArray


@vector_kernel
def _dot(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vector_kernel
def _add(target: FloatArray, scale: float, source: FloatArray) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@vector_kernel
def _set(target: FloatArray, scale: float, source: FloatArray) -> None:
    for i in range(len(target)):
        target[i] = scale * source[i]


@kernel
def _to_logits(logits: FloatArray, features: FloatArray, move: FloatArray) -> None:
    width = len(features)
    for k in range(len(logits)):
        logits[k] = _dot(move[k * width : (k + 1) * width], features)


@kernel
def _add_update(
    target: FloatArray, update: FloatArray, factors: FloatArray, on_step: float, on_image: float
) -> None:
    """Add one BFGS update times a vector, given that vector's products with the update's two."""
    _add(target, factors[1] * on_step - factors[0] * on_image, update[0])
    _add(target, -factors[0] * on_step, update[1])


@kernel
def add_responses(
    moves: FloatArray, responses: FloatArray, rows: IntArray, pulls: FloatArray
) -> None:
    """Add inverse(H) J' pull to each move."""
    for pair in range(len(rows)):
        for k in range(pulls.shape[1]):
            _add(moves[pair], pulls[pair, k], responses[rows[pair], k])


@vector_kernel
def to_residuals(
    gradients: FloatArray,
    moves: FloatArray,
    pulls: FloatArray,
    rows: IntArray,
    features: FloatArray,
    penalty: FloatArray,
    coupling: float,
    total: FloatArray,
) -> None:
    """Add the penalty's gradient to the loss gradients of a pass, and subtract J' pull."""
    for pair in range(len(moves)):
        row = features[rows[pair]]
        for d in range(len(total)):
            total[d] = 0.0
        for k in range(moves.shape[1]):
            for d in range(len(total)):
                total[d] += coupling * moves[pair, k, d]
        for k in range(moves.shape[1]):
            pull = pulls[pair, k]
            for d in range(len(total)):
                gradients[pair, k, d] += penalty[d] * (moves[pair, k, d] - total[d]) - pull * row[d]


@kernel
def advance(
    active: IntArray,
    residuals: FloatArray,
    solved: FloatArray,
    targets: Targets,
    state: Iterates,
    features: FloatArray,
    responses: FloatArray,
    covariances: FloatArray,
    spreads: FloatArray,
    left_out_hessians: FloatArray,
    vectors: FloatArray,
    scratch: FloatArray,
) -> None:
    """Take in each active pair's residual and inverse(H) residual, and set its next point."""
    first, second, pull_step = vectors[0], vectors[1], vectors[2]
    size = len(first)
    for slot in range(len(active)):
        pair = active[slot]
        row, label, weight = targets.rows[pair], targets.labels[pair], targets.weights[pair]
        residual, direction = residuals[slot], solved[slot]
        move, step, logit_step = state.moves[pair], state.steps[pair], state.logit_steps[pair]
        logits, pull, covariance = state.logits[pair], state.pulls[pair], state.covariances[pair]
        history, factors = state.history[pair], state.factors[pair]

        length, stiffness = state.lengths[pair], state.stiffness[pair]
        along = _dot(step, residual)
        secant = along + length * stiffness  # s'y
        if secant > _OVERSHOOT * length * stiffness > 0:
            kept = max(length * stiffness / secant, 0.1)
            _add(move, kept - 1, step)
            _add(logits, kept - 1, logit_step)
            _set(step, kept, step)
            _set(logit_step, kept, logit_step)
            state.lengths[pair] = length * kept
            continue

        if len(left_out_hessians):  # Woodbury's identity takes the row out of H
            _to_logits(first, features[row], direction)
            for k in range(size):
                _add(direction, _dot(left_out_hessians[row, k], first), responses[row, k])
        squared_distance = _dot(residual, direction)

        depth = state.depths[pair]
        if depth == len(history):  # full: start again from H
            depth, secant = depth - len(history), 0.0
            for k in range(size):
                _set(covariance[k], 1.0, covariances[row, k])
        for j in range(depth):
            on_step, on_image = _dot(history[j, 0], residual), _dot(history[j, 1], residual)
            _add_update(direction, history[j], factors[j], on_step, on_image)
        if secant > 1e-8 * length * stiffness > 0:
            update = history[depth]
            _set(update[0], 1.0, step)
            _set(update[1], 1 / length, step)
            _add(update[1], 1.0, direction)
            on_image = _dot(update[1], residual)
            factors[depth, 0] = 1 / secant
            factors[depth, 1] = (1 + (on_image + secant / length) / secant) / secant
            _add_update(direction, update, factors[depth], along, on_image)
            _to_logits(second, features[row], update[1])
            for k in range(size):
                mixed = factors[depth, 1] * logit_step[k] - factors[depth, 0] * second[k]
                _add(covariance[k], mixed, logit_step)
                _add(covariance[k], -factors[depth, 0] * logit_step[k], second)
            _set(factors[depth, 2 : 2 + size], 1.0, logit_step)
            _set(factors[depth, 2 + size :], 1.0, second)
            depth += 1
        state.depths[pair] = depth
        squared_distance = max(squared_distance, _dot(residual, direction))

        loss_before = row_loss(logits, label)
        _set(logit_step, -1.0, logits)
        _set(pull_step, -1.0, pull)
        _to_logits(first, features[row], direction)
        _add(logits, -1.0, first)
        if not solve_row_problem(covariance, logits, pull, label, weight, scratch):
            state.status[pair] = FAILED
            continue
        _add(logit_step, 1.0, logits)
        _add(pull_step, 1.0, pull)

        _set(step, -1.0, direction)
        for k in range(size):
            _add(step, pull_step[k], responses[row, k])
        for j in range(depth):
            on_step = _dot(factors[j, 2 : 2 + size], pull_step)
            on_image = _dot(factors[j, 2 + size :], pull_step)
            _add_update(step, history[j], factors[j], on_step, on_image)
        _add(move, 1.0, step)
        state.lengths[pair] = 1.0
        state.stiffness[pair] = _dot(logit_step, pull_step) - _dot(step, residual)

        # The estimate is for the point just tried, so the step just taken is a margin of safety.
        distance = targets.caution[pair] * math.sqrt(abs(squared_distance))
        if length == 1 and distance <= targets.distance[pair]:
            loss, squared_move = row_loss(logits, label), 0.0
            for k in range(size):
                squared_move += pull[k] * _dot(covariance[k], pull)
            genie = math.exp(-loss)
            error = abs(genie - math.exp(-loss_before))
            if targets.error_cap[pair] < 1:
                estimate = estimated_error(loss, abs(squared_move), weight, spreads[row], distance)
                error = max(error, estimate)
            allowed = targets.error_floor[pair] + OWN_GAIN_SHARE * abs(genie - targets.plain[pair])
            if error <= min(allowed, targets.error_cap[pair]):
                state.status[pair] = CONVERGED
