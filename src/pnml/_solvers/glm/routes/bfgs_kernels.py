"""One step of BFGS for every active pair: `take_in`, a row problem, then `take_steps`.

Each pair keeps its own model B of the curvature of G, which starts as H. The pair's own loss is
never approximated: a step minimises the model plus that loss, which is a row problem. The
*residual* is the gradient of G minus J' times the duals, and is zero at the refit.

After a step s that changed the gradient by y, with u = inverse(B) y, inverse(B) gains

    (1 + y'u / s'y) ss' / s'y - (su' + us') / s'y.

Vectors of parameters may be in single precision. All else is float64.
"""

import math
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.compiling import kernel_part, vector_kernel

# A step is cut back when G turns out this many times stiffer along it than the model said.
_OVERSHOOT = 3.0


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

    `vectors` holds s and u. `factors` holds the coefficients of su' and ss', then Js and Ju.
    """

    vectors: FloatArray
    factors: FloatArray
    earlier: IntArray

    @classmethod
    def empty(cls, size: int, state: Iterates) -> "History":
        vectors = np.empty((size, 2, state.moves.shape[1]), state.moves.dtype)
        return cls(
            vectors, np.empty((size, 2 + 2 * state.logits.shape[1])), np.empty(size, np.intp)
        )

    def doubled(self) -> "History":
        grown = History(*(np.empty((2 * len(old), *old.shape[1:]), old.dtype) for old in self))
        for new, old in zip(grown, self, strict=True):
            new[: len(old)] = old
        return grown


@kernel_part
def _dot(left: FloatArray, right: FloatArray) -> float:
    """The product of `left` with as many leading entries of `right`."""
    total = left.dtype.type(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return float(total)


@kernel_part
def _add(target: FloatArray, scale: float, source: FloatArray) -> None:
    factor = target.dtype.type(scale)
    for i in range(len(target)):
        target[i] += factor * source[i]


@vector_kernel
def to_residuals(
    active: IntArray,
    gradients: FloatArray,
    moves: FloatArray,
    duals: FloatArray,
    rows: IntArray,
    features: FloatArray,
    penalty: FloatArray,
    coupling: float,
    shared: FloatArray,
) -> None:
    """Add the penalty's gradient to the loss gradients of a pass, and subtract J' duals."""
    real = shared.dtype.type
    for slot in range(len(active)):
        row = rows[active[slot]]
        for d in range(len(shared)):
            shared[d] = 0
        for k in range(moves.shape[1] if coupling else 0):
            _add(shared, coupling, moves[slot, k])
        for k in range(moves.shape[1]):
            dual = real(duals[active[slot], k])
            for d in range(len(shared)):
                penalised = penalty[d] * (moves[slot, k, d] - shared[d])
                gradients[slot, k, d] += penalised - dual * features[row, d]


@vector_kernel
def take_in(
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    history: History,
    first_entry: int,
    noise: float,
    features: FloatArray,
    influence: FloatArray,
    own_hessians: FloatArray,
    covariances: FloatArray,
    centres: FloatArray,
    norms: FloatArray,
    shift: FloatArray,
) -> None:
    """Update each B, and turn each direction from inverse(H) residual to inverse(B) residual.

    `covariances` and `centres` become those of the next row problem. `norms` gets the residual's
    norm, or -1 for a pair whose step overshot and was cut back. A step that is shorter than
    `noise` says nothing about G.
    """
    size, width = len(shift), features.shape[1]
    vectors, factors, logit_steps = history.vectors, history.factors, state.logit_steps
    for slot in range(len(active)):
        pair = active[slot]
        row, residual, direction = state.rows[pair], residuals[slot], directions[slot]
        step, row_features, length = state.steps[pair], features[row], state.lengths[pair]
        along, expected = _dot(step, residual), length * state.curvatures[pair]
        secant = along + expected  # s'y
        if expected > noise**2 and secant > _OVERSHOOT * expected:
            kept = max(expected / secant, 0.1)
            _add(state.moves[pair], kept - 1, step)
            _add(step, kept - 1, step)
            for k in range(size):
                centres[pair, k] = state.logits[pair, k] + (kept - 1) * logit_steps[pair, k]
                state.logits[pair, k] = centres[pair, k]
                logit_steps[pair, k] *= kept
            state.lengths[pair], norms[pair] = length * kept, -1.0
            continue

        if len(own_hessians):  # Woodbury's identity takes a left-out row out of H
            for k in range(size):
                shift[k] = _dot(row_features, direction[k * width :])
            for k in range(size):
                dual = 0.0
                for j in range(size):
                    dual += own_hessians[row, k, j] * shift[j]
                _add(direction, dual, influence[row, k])
        under_h = _dot(residual, direction)

        entry = state.newest[pair]
        while entry >= 0:
            on_step = _dot(vectors[entry, 0], residual)
            on_image = _dot(vectors[entry, 1], residual)
            _add_update(direction, history, entry, on_step, on_image)
            entry = history.earlier[entry]
        if expected > noise**2 and secant > 1e-8 * expected:
            entry, stretch = first_entry + slot, step.dtype.type(1 / length)
            history.earlier[entry], state.newest[pair] = state.newest[pair], entry
            image = vectors[entry, 1]
            for i in range(len(step)):
                vectors[entry, 0, i], image[i] = step[i], stretch * step[i] + direction[i]
            on_image = _dot(image, residual)
            factors[entry, 0] = mixed = 1 / secant
            factors[entry, 1] = pure = (1 + (on_image + secant / length) * mixed) * mixed
            _add_update(direction, history, entry, along, on_image)
            for k in range(size):
                factors[entry, 2 + k] = logit_steps[pair, k]
                factors[entry, 2 + size + k] = shift[k] = _dot(row_features, image[k * width :])
            for k in range(size):
                of_step = pure * logit_steps[pair, k] - mixed * shift[k]
                of_image = mixed * logit_steps[pair, k]
                for j in range(size):
                    covariances[pair, k, j] += of_step * logit_steps[pair, j] - of_image * shift[j]
        norms[pair] = math.sqrt(abs(max(under_h, _dot(residual, direction))))
        for k in range(size):
            centres[pair, k] = state.logits[pair, k] - _dot(row_features, direction[k * width :])


@kernel_part
def _add_update(
    target: FloatArray, history: History, entry: int, on_step: float, on_image: float
) -> None:
    """Add one update times a vector, given that vector's products with s and u."""
    vectors, mixed, pure = history.vectors, history.factors[entry, 0], history.factors[entry, 1]
    of_step = target.dtype.type(pure * on_step - mixed * on_image)
    of_image = target.dtype.type(mixed * on_step)
    for i in range(len(target)):
        target[i] += of_step * vectors[entry, 0, i] - of_image * vectors[entry, 1, i]


@vector_kernel
def take_steps(
    active: IntArray,
    residuals: FloatArray,
    directions: FloatArray,
    state: Iterates,
    history: History,
    influence: FloatArray,
    norms: FloatArray,
    logits: FloatArray,
    duals: FloatArray,
    dual_step: FloatArray,
) -> None:
    """Move each pair that was not cut back to the logits and duals that its row problem gave."""
    size = len(dual_step)
    for slot in range(len(active)):
        pair = active[slot]
        if norms[pair] < 0:
            for k in range(size):
                duals[pair, k] = state.duals[pair, k]
            continue
        step, curvature = state.steps[pair], 0.0
        for i in range(len(step)):
            step[i] = -directions[slot, i]
        for k in range(size):
            state.logit_steps[pair, k] = logits[pair, k] - state.logits[pair, k]
            dual_step[k] = duals[pair, k] - state.duals[pair, k]
            state.logits[pair, k], state.duals[pair, k] = logits[pair, k], duals[pair, k]
            curvature += state.logit_steps[pair, k] * dual_step[k]
            _add(step, dual_step[k], influence[state.rows[pair], k])
        entry = state.newest[pair]
        while entry >= 0:
            on_step = on_image = 0.0
            for k in range(size):
                on_step += history.factors[entry, 2 + k] * dual_step[k]
                on_image += history.factors[entry, 2 + size + k] * dual_step[k]
            _add_update(step, history, entry, on_step, on_image)
            entry = history.earlier[entry]
        _add(state.moves[pair], 1.0, step)
        state.lengths[pair] = 1.0
        state.curvatures[pair] = curvature - _dot(step, residuals[slot])
