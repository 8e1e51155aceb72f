"""One step of BFGS for every active pair: `take_in`, a row problem, then `take_steps`.

Each pair keeps its own model B of the curvature of G, which starts as H. The pair's own loss is
never approximated: a step minimises the model plus that loss, which is a row problem. The
*residual* is the gradient of G minus J' pull, and is zero at the refit.

Vectors of parameters may be in single precision. All else is float64.
"""

import math
from typing import NamedTuple

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.logistic.compiling import kernel, vector_kernel, vector_part

# A step is cut back when G turns out this many times stiffer along it than the model said.
_OVERSHOOT = 3.0


class Iterates(NamedTuple):
    """What changes for a pair. `moves`, `logits` and `pulls` are those of the point to try next.

    The last step was cut to `lengths` of the model's, and `stiffness` is step' B step for the
    whole of it. `history` holds each earlier step s and inverse(B) y for its change in gradient
    y; `factors` holds the two coefficients of that update, then J times each of the two vectors.
    """

    rows: IntArray
    moves: FloatArray
    logits: FloatArray
    pulls: FloatArray
    steps: FloatArray
    logit_steps: FloatArray
    lengths: FloatArray
    stiffness: FloatArray
    covariances: FloatArray
    depths: IntArray
    history: FloatArray
    factors: FloatArray


@vector_part
def _dot(left: FloatArray, right: FloatArray) -> float:
    total = left.dtype.type(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return float(total)


@vector_part
def _add(target: FloatArray, scale: float, source: FloatArray) -> None:
    factor = target.dtype.type(scale)
    for i in range(len(target)):
        target[i] += factor * source[i]


@vector_part
def _to_logits(logits: FloatArray, features: FloatArray, move: FloatArray) -> None:
    width = len(features)
    for k in range(len(logits)):
        logits[k] = _dot(move[k * width : (k + 1) * width], features)


@vector_part
def _add_update(
    target: FloatArray, update: FloatArray, factors: FloatArray, on_step: float, on_image: float
) -> None:
    """Add one BFGS update times a vector, given that vector's products with the update's two."""
    of_step = target.dtype.type(factors[1] * on_step - factors[0] * on_image)
    of_image = target.dtype.type(factors[0] * on_step)
    for i in range(len(target)):
        target[i] += of_step * update[0, i] - of_image * update[1, i]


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
    real = total.dtype.type
    for pair in range(len(moves)):
        row = features[rows[pair]]
        for d in range(len(total)):
            total[d] = 0
        for k in range(moves.shape[1] if coupling else 0):
            _add(total, coupling, moves[pair, k])
        for k in range(moves.shape[1]):
            pull = real(pulls[pair, k])
            for d in range(len(total)):
                gradients[pair, k, d] += penalty[d] * (moves[pair, k, d] - total[d]) - pull * row[d]


@kernel
def take_in(
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    features: FloatArray,
    responses: FloatArray,
    covariances: FloatArray,
    left_out_hessians: FloatArray,
    logits: FloatArray,
    distances: FloatArray,
    shift: FloatArray,
) -> None:
    """Update each B, and turn each direction from inverse(H) residual to inverse(B) residual.

    `logits` move against the direction. `distances` gets the residual's norm, or -1 for a pair
    whose step overshot and was cut back.
    """
    size = len(shift)
    for slot in range(len(active)):
        pair = active[slot]
        row, residual, direction = state.rows[pair], residuals[slot], directions[slot]
        step, logit_step = state.steps[pair], state.logit_steps[pair]
        history, factors = state.history[pair], state.factors[pair]
        covariance = state.covariances[pair]

        length, stiffness = state.lengths[pair], state.stiffness[pair]
        along = _dot(step, residual)
        secant = along + length * stiffness  # s'y
        if secant > _OVERSHOOT * length * stiffness > 0:
            kept = max(length * stiffness / secant, 0.1)
            for i in range(len(step)):
                state.moves[pair, i] -= (1 - kept) * step[i]
                step[i] *= kept
            for k in range(size):
                state.logits[pair, k] -= (1 - kept) * logit_step[k]
                logit_step[k] *= kept
            state.lengths[pair], distances[slot] = length * kept, -1.0
            continue

        if len(left_out_hessians):  # Woodbury's identity takes the row out of H
            _to_logits(shift, features[row], direction)
            for k in range(size):
                _add(direction, _dot(left_out_hessians[row, k], shift), responses[row, k])
        by_start = _dot(residual, direction)

        depth = state.depths[pair]
        if depth == len(history):  # full: start again from H
            depth, secant = depth - len(history), 0.0
            for k in range(size):
                for j in range(size):
                    covariance[k, j] = covariances[row, k, j]
        for j in range(depth):
            on_step, on_image = _dot(history[j, 0], residual), _dot(history[j, 1], residual)
            _add_update(direction, history[j], factors[j], on_step, on_image)
        if secant > 1e-8 * length * stiffness > 0:
            update, factor, stretch = history[depth], factors[depth], step.dtype.type(1 / length)
            for i in range(len(step)):
                update[0, i], update[1, i] = step[i], stretch * step[i] + direction[i]
            on_image = _dot(update[1], residual)
            factor[0], factor[1] = 1 / secant, (1 + (on_image + secant / length) / secant) / secant
            _add_update(direction, update, factor, along, on_image)
            _to_logits(shift, features[row], update[1])
            for k in range(size):
                factor[2 + k], factor[2 + size + k] = logit_step[k], shift[k]
                of_step = factor[1] * logit_step[k] - factor[0] * shift[k]
                of_image = factor[0] * logit_step[k]
                for j in range(size):
                    covariance[k, j] += of_step * logit_step[j] - of_image * shift[j]
            depth += 1
        state.depths[pair] = depth
        distances[slot] = math.sqrt(abs(max(by_start, _dot(residual, direction))))
        _to_logits(shift, features[row], direction)
        _add(logits[slot], -1.0, shift)


@kernel
def take_steps(
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    responses: FloatArray,
    distances: FloatArray,
    logits: FloatArray,
    pulls: FloatArray,
) -> None:
    """Move each pair that was not cut back to the logits and pull that its row problem gave."""
    size = logits.shape[1]
    for slot in range(len(active)):
        if distances[slot] < 0:
            continue
        pair, pull_step = active[slot], pulls[slot]
        step, logit_step, factors = state.steps[pair], state.logit_steps[pair], state.factors[pair]
        for i in range(len(step)):
            step[i] = -directions[slot, i]
        for k in range(size):
            logit_step[k] = logits[slot, k] - state.logits[pair, k]
            state.logits[pair, k] = logits[slot, k]
            state.pulls[pair, k], pull_step[k] = pull_step[k], pull_step[k] - state.pulls[pair, k]
            _add(step, pull_step[k], responses[state.rows[pair], k])
        for j in range(state.depths[pair]):
            on_step = _dot(factors[j, 2 : 2 + size], pull_step)
            on_image = _dot(factors[j, 2 + size :], pull_step)
            _add_update(step, state.history[pair, j], factors[j], on_step, on_image)
        _add(state.moves[pair], 1.0, step)
        state.lengths[pair] = 1.0
        state.stiffness[pair] = _dot(logit_step, pull_step) - _dot(step, residuals[slot])
