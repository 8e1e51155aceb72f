"""Damped Newton in float64: the base fit, and the last resort for a hard pair."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from pnml._core.arrays import FloatArray
from pnml._likelihoods.base import RowHessians
from pnml._likelihoods.softmax import Softmax, with_reference
from pnml._solvers.glm.curvature import KroneckerCurvature, has_exact_curvature
from pnml._solvers.glm.objective import Objective

_MOST_STEPS = 300
# Squared Newton decrements, which are about twice the distance to the minimum in nats. They are
# relative to the objective where that is small, as it is for separated classes.
_SETTLED = 1e-19
_SETTLED_IF_STALLED = 1e-9
_LEAST_OBJECTIVE = 1e-12
# No logit moving further than this, a full step descends and the Hessian barely changes.
_SHORT_STEP = 0.1
# Below this many multiplications, a new Hessian costs less than one more step.
_CHEAP_HESSIAN = 1e7

Solve = Callable[[FloatArray], FloatArray]


class SeparationError(ValueError):
    """Without a penalty, the likelihood of separated classes has no maximum."""

    def __init__(self) -> None:
        super().__init__(
            "The training data are separated: some combination of columns splits the classes "
            "perfectly, at least for some rows, so with C=inf no best fit exists. "
            "Use a finite C, such as C=1."
        )


class Minimum(NamedTuple):
    """`next_step` is the step that Newton would take next, and `gain` what that would save."""

    parameters: FloatArray
    next_step: FloatArray
    converged: bool
    gain: float = np.inf


def minimise(
    objective: Objective,
    parameters: FloatArray,
    *,
    solve: Solve | None = None,
    refuse_separation: bool = False,
) -> Minimum:
    """The minimiser, to near machine precision. `solve` applies a guess at inverse(H)."""
    logits = objective.logits(parameters)
    (value, gradient, rows), previous = objective.expansion(parameters, logits), np.inf
    lightest = min(1.0, objective.weights.min(where=objective.weights > 0, initial=1.0))
    # A stale Hessian serves while each step cuts the decrement to this share. The more a new one
    # costs, the more is put up with.
    is_costly = has_exact_curvature(objective) and logits.size * parameters.size**2 > _CHEAP_HESSIAN
    enough = min(0.1, parameters.size / 4000) if is_costly else 0.0
    drift = 0.0  # how far the logits have moved since the Hessian was formed
    for _ in range(_MOST_STEPS):
        scale = min(lightest, max(value, _LEAST_OBJECTIVE))
        if solve and (drift <= _SHORT_STEP or enough):
            step = -solve(gradient)
            decrement = -float(np.vdot(gradient, step))
        if not solve or (
            drift > _SHORT_STEP and not _SETTLED * scale < decrement < enough * previous
        ):
            solve, drift = _hessian_solver(objective, rows), 0.0
            step = -solve(gradient)
            decrement = -float(np.vdot(gradient, step))
        shifts = objective.shifts(step)
        longest = float(np.abs(shifts).max())
        if not np.isfinite(longest):
            break
        if refuse_separation and (
            _separates(objective, shifts) or _separates(objective, logits - objective.offsets)
        ):
            raise SeparationError
        stalled = 0.9 * previous < decrement < _SETTLED_IF_STALLED * max(scale, value / 1000)
        if decrement < _SETTLED * scale or stalled:
            if refuse_separation and longest > _SHORT_STEP:
                raise SeparationError
            return Minimum(parameters + step * (longest < _SHORT_STEP), step, True, decrement / 2)

        # Where the loss is flat, a step can be absurdly long. The logits may only double.
        length = min(1.0, (30 + np.abs(logits).max()) / longest) if longest > 30 else 1.0
        while True:
            trial = parameters + length * step, logits + length * shifts
            trial_value, gradient, rows = objective.expansion(*trial)
            wanted = value * (1 + 1e-14) - 1e-4 * length * min(decrement, value)
            if trial_value <= wanted or length * longest < _SHORT_STEP:
                break
            length /= 4
        (parameters, logits), value = trial, trial_value
        drift, previous = drift + length * longest, decrement
    return Minimum(parameters, np.zeros_like(parameters), False)


def _hessian_solver(objective: Objective, rows: RowHessians) -> Solve:
    """A function that applies the inverse Hessian to a gradient."""
    shape = objective.shape
    if has_exact_curvature(objective):
        factor = _factor(objective, rows)
        return lambda gradient: linalg.lapack.dpotrs(factor, gradient.ravel())[0].reshape(shape)

    def operator(apply: Solve) -> LinearOperator:
        size = shape[0] * shape[1]
        return LinearOperator((size, size), lambda flat: apply(flat.reshape(shape)), dtype=float)

    kronecker = KroneckerCurvature(objective, rows, rough=True)
    hessian = operator(partial(objective.hessian_product, rows))
    options = {"rtol": 0.03, "maxiter": 1000, "M": operator(lambda g: kronecker.solve(g[None]))}
    return lambda gradient: cg(hessian, gradient.ravel(), **options)[0].reshape(shape)


def _factor(objective: Objective, rows: RowHessians) -> FloatArray:
    """An upper triangle R with R'R = H."""
    hessian = objective.hessian(rows)
    factor: FloatArray
    factor, failed = linalg.lapack.dpotrf(hessian)
    if not failed and (factor.diagonal() ** 2 > 1e-11 * hessian.diagonal()).all():
        return factor
    # Rounding has swamped a soft direction of H. A square root of H has twice the digits.
    penalty = np.kron(linalg.cholesky(objective.logit_penalty), np.diag(np.sqrt(objective.penalty)))
    factor = np.vstack([penalty, np.diag(1e-14 * np.sqrt(hessian.diagonal()) + 1e-100)])
    for start in range(0, len(objective.labels), 256):
        block = slice(start, start + 256)
        root = rows.roots(block)[..., None] * objective.features[block, None, None, :]
        stacked: FloatArray = np.vstack([root.reshape(-1, len(hessian)), factor])
        factor = np.asarray(np.linalg.qr(stacked, mode="r"))
    return factor


def _separates(objective: Objective, shifts: FloatArray) -> bool:
    """Whether shifting on along these logits helps some rows and, to rounding, harms none."""
    if not isinstance(objective.likelihood, Softmax):
        return False
    full = with_reference(shifts)
    margins = full[objective.labels, np.arange(len(shifts))] - full
    return bool(margins.max() > _SHORT_STEP and margins.min() > -1e-9 * margins.max())
