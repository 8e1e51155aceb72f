"""Damped Newton in float64: the base fit, and the last resort for a hard pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from pnml._core.arrays import FloatArray
from pnml._solvers.logistic.curvature import KroneckerCurvature, cholesky, has_exact_curvature
from pnml._solvers.logistic.objective import Objective
from pnml._solvers.logistic.row_problem import row_scratch, solve_row_problems
from pnml._solvers.logistic.softmax import log_probabilities, with_reference

_MOST_STEPS = 300
# Squared Newton decrements, which are about twice the distance to the minimum in nats.
_SETTLED = 1e-19
_SETTLED_IF_STALLED = 1e-9
# No logit moving further than this, a full step descends and the Hessian barely changes.
_SHORT_STEP = 0.1

Solve = Callable[[FloatArray], FloatArray]


class SeparationError(ValueError):
    """Without a penalty, the likelihood of separated classes has no maximum."""

    def __init__(self) -> None:
        super().__init__(
            "The training data are separated: some combination of columns splits the classes "
            "perfectly, at least for some rows, so with C=inf no best fit exists. "
            "Use a finite C, such as C=1."
        )


@dataclass(frozen=True, eq=False)
class ExtraRow:
    """One more term of the objective, `weight` times the loss of this row.

    It stays out of the Hessian, whose other entries a far-away row would swamp.
    """

    features: FloatArray
    label: int
    weight: float

    def loss(self, parameters: FloatArray) -> float:
        return -self.weight * float(
            log_probabilities((parameters @ self.features)[None])[0, self.label]
        )

    def adjust(
        self, step: FloatArray, parameters: FloatArray, gradient: FloatArray, solve: Solve
    ) -> tuple[FloatArray, float]:
        """The step that also minimises this row's exact loss, and its squared decrement."""
        n_logits = len(parameters)
        responses = solve(np.eye(n_logits)[:, :, None] * self.features)
        covariance = np.ascontiguousarray((responses @ self.features).T)
        problem = covariance[None], np.array([0]), np.array([self.label]), np.array([self.weight])
        logits, pulls = ((parameters + step) @ self.features)[None], np.zeros((1, n_logits))
        losses, solved = np.empty(1), np.empty(1, dtype=bool)
        solve_row_problems(*problem, logits, pulls, losses, solved, row_scratch(n_logits))
        step = step + np.tensordot(pulls[0], responses, 1)
        gain = self.loss(parameters) - self.weight * losses[0]
        return step, max(gain - np.vdot(gradient, step), 0.0) if solved[0] else np.inf


def minimise(
    objective: Objective,
    parameters: FloatArray,
    *,
    extra: ExtraRow | None = None,
    refuse_separation: bool = False,
) -> tuple[FloatArray, bool]:
    """The minimiser to near machine precision, and whether it was reached."""

    def evaluate(parameters: FloatArray, logits: FloatArray) -> tuple[float, FloatArray]:
        log_proba = log_probabilities(logits)
        value = objective.value(parameters, log_proba)
        return value + (extra.loss(parameters) if extra else 0.0), log_proba

    logits = objective.logits(parameters)
    value, log_proba = evaluate(parameters, logits)
    scale = min(1.0, objective.weights.max(), extra.weight if extra else 1.0)
    drift = previous = np.inf
    for _ in range(_MOST_STEPS):
        if drift > _SHORT_STEP:
            solve, drift = _hessian_solver(objective, log_proba), 0.0
        gradient = objective.gradient(parameters, log_proba)
        step = -solve(gradient[None])[0]
        decrement = -float(np.vdot(gradient, step))
        if extra:
            step, decrement = extra.adjust(step, parameters, gradient, solve)
        change = objective.logits(step)
        longest = float(np.abs(change).max())
        if refuse_separation and (_separates(objective, change) or _separates(objective, logits)):
            raise SeparationError
        stalled = 0.9 * previous < decrement < _SETTLED_IF_STALLED * max(scale, value / 1000)
        if decrement < _SETTLED * scale or stalled:
            if refuse_separation and longest > _SHORT_STEP:
                raise SeparationError
            return parameters + step * (longest < _SHORT_STEP), True

        length = 1.0
        while True:
            trial = parameters + length * step, logits + length * change
            trial_value, log_proba = evaluate(*trial)
            wanted = value * (1 + 1e-14) - 1e-4 * length * min(decrement, value)
            if trial_value <= wanted or length * longest < _SHORT_STEP:
                break
            length /= 4
        (parameters, logits), value = trial, trial_value
        drift, previous = drift + length * longest, decrement
    return parameters, False


def _hessian_solver(objective: Objective, log_proba: FloatArray) -> Solve:
    """A function that applies the inverse Hessian to each of an (n, M, D) stack."""
    if has_exact_curvature(objective):
        factor = cholesky(objective.hessian(log_proba))

        def by_factor(stack: FloatArray) -> FloatArray:
            solved: FloatArray = linalg.lapack.dpotrs(factor, stack.reshape(len(stack), -1).T)[0]
            return solved.T.reshape(stack.shape)

        return by_factor

    proba = np.exp(log_proba[:, 1:])
    preconditioner = KroneckerCurvature(objective, log_proba, rough=True).as_operator()
    hessian = LinearOperator(
        preconditioner.shape,
        lambda flat: objective.hessian_product(proba, flat.reshape(objective.shape)).ravel(),
        dtype=float,
    )

    def by_conjugate_gradients(stack: FloatArray) -> FloatArray:
        flats = stack.reshape(len(stack), -1)
        solved = [cg(hessian, flat, rtol=0.03, maxiter=1000, M=preconditioner)[0] for flat in flats]
        return np.reshape(solved, stack.shape)

    return by_conjugate_gradients


def _separates(objective: Objective, logits: FloatArray) -> bool:
    """Whether moving on along these logits helps some rows and, to rounding, harms none."""
    full = with_reference(logits)
    margins = full[objective.labels, np.arange(len(logits))] - full
    return bool(margins.max() > _SHORT_STEP and margins.min() > -1e-9 * margins.max())
