"""One step of BFGS for every active pair: `take_in`, a row problem, then `take_steps`.

Each pair keeps its own model B of the curvature of G, which starts as H. The pair's own loss is
never approximated: a step minimises the model plus that loss, which is a row problem. The
*residual* is the gradient of G minus J' times the duals, and is zero at the refit.

After a step s that changed the gradient by y, with u = inverse(B) y, inverse(B) gains

    (1 + y'u / s'y) ss' / s'y - (su' + us') / s'y.

Vectors of parameters may be in single precision. All else is float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import Axis, kernel_part, vector_kernel
from pnml._solvers.glm.routes.stopping import FIRST_STRETCH, OVERSHOOT


class Iterates(NamedTuple):
    """An entry for each pair. `moves`, `logits` and `duals` are those of the point to try next.

    The last step was cut to `lengths` of the model's, and `curvatures` is s'Bs for the whole of
    it. `newest` is the pair's latest entry in the `History`, or -1.
    """

    rows: IntArray
    moves: FloatArray
    logits: FloatArray
    duals: FloatArray
    steps: FloatArray
    logit_steps: FloatArray
    lengths: FloatArray
    curvatures: FloatArray
    newest: IntArray


class History(NamedTuple):
    """The updates of all pairs in one pool. `earlier` links each to the same pair's last, or -1.

    `steps` holds s and `images` u. `factors` holds the coefficients of su' and ss', then Js and Ju.
    """

    steps: FloatArray
    images: FloatArray
    factors: FloatArray
    earlier: IntArray

    @classmethod
    def empty(cls, size: int, state: Iterates) -> "History":
        steps, images = (
            np.empty((size, state.moves.shape[1]), state.moves.dtype) for _ in range(2)
        )
        factors = np.empty((size, 2 + 2 * state.logits.shape[1]))
        return cls(steps, images, factors, np.empty(size, np.intp))

    def doubled(self) -> "History":
        tables: list[Any] = [np.concatenate([old, np.empty_like(old)]) for old in self]
        return History(*tables)


# These take a table and a line of it. A view of the line would cost more than a short product.


@kernel_part
def _dot(left: FloatArray, i: int, right: FloatArray, j: int, first: Any) -> float:
    """The product of a line of `left` with a line of `right`, from its entry `first` on."""
    total = left.dtype.type(0)
    for d in range(left.shape[1]):
        total += left[i, d] * right[j, np.uint64(first + d)]  # unsigned, or it would not vectorise
    return float(total)


@kernel_part
def _add(target: FloatArray, i: int, scale: float, source: FloatArray, j: int) -> None:
    factor = target.dtype.type(scale)
    for d in range(target.shape[1]):
        target[i, d] += factor * source[j, d]


@vector_kernel
def to_residuals(
    logit_axis: Axis,
    active: IntArray,
    gradients: FloatArray,
    moves: FloatArray,
    duals: FloatArray,
    rows: IntArray,
    features: FloatArray,
    penalty: FloatArray,
    coupling: float,
    residuals: FloatArray,
) -> None:
    """Add the penalty's gradient to the loss gradients of a pass, and subtract J' duals."""
    real, width, last = moves.dtype.type, len(penalty), len(residuals) - 1
    for slot in range(len(active)):
        pair = active[slot]
        row, shared = rows[pair], real(coupling)
        for d in range(width):  # the spare last line holds the sum over the logits
            residuals[last, d] = 0
        for k in range(len(logit_axis) if len(logit_axis) > 1 else 0):
            for d in range(width):
                residuals[last, d] += shared * moves[pair, np.uint64(k * width + d)]
        for k in range(len(logit_axis)):
            dual = real(duals[pair, k])
            for d in range(width):
                at = np.uint64(k * width + d)
                penalised = penalty[d] * (moves[pair, at] - residuals[last, d])
                residuals[slot, at] = gradients[slot, k, d] + penalised - dual * features[row, d]


@vector_kernel
def take_in(
    logit_axis: Axis,
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    history: History,
    first_entry: int,
    noise: float,
    features: FloatArray,
    covariances: FloatArray,
    centres: FloatArray,
    norms: FloatArray,
) -> None:
    """Update each B, and turn each direction from inverse(H) residual to inverse(B) residual.

    `covariances` and `centres` become those of the next row problem. `norms` gets the residual's
    norm, or -1 for a pair whose step overshot and was cut back. A step that is shorter than
    `noise` says nothing about G.
    """
    rows, moves, logits, _, steps, logit_steps, lengths, curvatures, newest = state
    old_steps, images, factors, earlier = history
    size, width, zero = len(logit_axis), features.shape[1], np.intp(0)
    for slot in range(len(active)):
        pair = active[slot]
        row, length, expected = rows[pair], lengths[pair], lengths[pair] * curvatures[pair]
        along = _dot(steps, pair, residuals, slot, zero)
        if expected > noise**2 and along + expected > OVERSHOOT * expected:
            kept = max(expected / (along + expected), 0.1)
            for d in range(steps.shape[1]):
                moves[pair, d] -= (1 - kept) * steps[pair, d]
                steps[pair, d] *= kept
            for k in range(size):
                logits[pair, k] -= (1 - kept) * logit_steps[pair, k]
                centres[pair, k] = logits[pair, k]
                logit_steps[pair, k] *= kept
            lengths[pair], norms[pair] = length * kept, -1.0
            continue

        # y is B s / length + stretch * residual. See FIRST_STRETCH.
        stretch = FIRST_STRETCH if newest[pair] < 0 and 3 * abs(along) < expected else 1.0
        secant, fresh = stretch * along + expected, first_entry + slot  # s'y
        under_h = squared = _dot(residuals, slot, directions, slot, zero)
        is_due, entry = expected > noise**2 and secant > 1e-8 * expected, newest[pair]
        while entry >= 0 or is_due:
            is_fresh = entry < 0
            if is_fresh:  # the earlier updates are in the direction, so u is known
                entry, is_due = fresh, False
                of_step, of_direction = steps.dtype.type(1 / length), steps.dtype.type(stretch)
                for d in range(steps.shape[1]):
                    old_steps[entry, d] = steps[pair, d]
                    images[entry, d] = of_step * steps[pair, d] + of_direction * directions[slot, d]
            on_step = _dot(old_steps, entry, residuals, slot, zero)
            on_image = _dot(images, entry, residuals, slot, zero)
            if is_fresh:
                factors[entry, 0] = 1 / secant
                factors[entry, 1] = (1 + (stretch * on_image + secant / length) / secant) / secant
            mixed, pure = factors[entry, 0], factors[entry, 1]
            _add(directions, slot, pure * on_step - mixed * on_image, old_steps, entry)
            _add(directions, slot, -mixed * on_step, images, entry)
            squared += on_step * (pure * on_step - 2 * mixed * on_image)
            if is_fresh:
                earlier[entry], newest[pair] = newest[pair], entry
                break
            entry = earlier[entry]
        norms[pair] = math.sqrt(abs(max(under_h, squared)))

        for k in range(size):
            centres[pair, k] = logits[pair, k] - _dot(features, row, directions, slot, k * width)
        if newest[pair] == fresh:
            mixed, pure = factors[fresh, 0], factors[fresh, 1]
            for k in range(size):
                factors[fresh, 2 + k] = logit_steps[pair, k]
                factors[fresh, 2 + size + k] = _dot(features, row, images, fresh, k * width)
            for k in range(size):
                on_step = pure * logit_steps[pair, k] - mixed * factors[fresh, 2 + size + k]
                on_image = mixed * logit_steps[pair, k]
                for j in range(size):
                    image = factors[fresh, np.uint64(2 + size + j)]
                    covariances[pair, k, j] += on_step * logit_steps[pair, j] - on_image * image


@vector_kernel
def take_steps(
    logit_axis: Axis,
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    history: History,
    influence: FloatArray,
    norms: FloatArray,
    new_logits: FloatArray,
    new_duals: FloatArray,
) -> None:
    """Move each pair that was not cut back to the logits and duals that its row problem gave.

    `influence` has a line for each row and logit.
    """
    rows, moves, logits, duals, steps, logit_steps, lengths, curvatures, newest = state
    old_steps, images, factors, earlier = history
    size = len(logit_axis)
    for slot in range(len(active)):
        pair = active[slot]
        if norms[pair] >= 0:
            for d in range(steps.shape[1]):
                steps[pair, d] = -directions[slot, d]
            entry, curvature = newest[pair], 0.0
            while entry >= 0:
                on_step = on_image = 0.0
                for k in range(size):
                    on_step += factors[entry, 2 + k] * (new_duals[pair, k] - duals[pair, k])
                    on_image += factors[entry, 2 + size + k] * (new_duals[pair, k] - duals[pair, k])
                mixed, pure = factors[entry, 0], factors[entry, 1]
                _add(steps, pair, pure * on_step - mixed * on_image, old_steps, entry)
                _add(steps, pair, -mixed * on_step, images, entry)
                entry = earlier[entry]
            for k in range(size):
                dual_step = new_duals[pair, k] - duals[pair, k]
                logit_steps[pair, k] = new_logits[pair, k] - logits[pair, k]
                logits[pair, k], duals[pair, k] = new_logits[pair, k], new_duals[pair, k]
                curvature += logit_steps[pair, k] * dual_step
                _add(steps, pair, dual_step, influence, rows[pair] * size + k)
            _add(moves, pair, 1.0, steps, pair)
            lengths[pair] = 1.0
            curvatures[pair] = curvature - _dot(steps, pair, residuals, slot, np.intp(0))
        for k in range(size):
            new_duals[pair, k] = duals[pair, k]
