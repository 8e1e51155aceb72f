"""The fit on the training rows, by Newton's method with conjugate gradients.

Conjugate gradients need only products with the Gram matrix. A factorisation is made only when they
stall, and it then preconditions the later steps, so most fits take one or none.
"""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.dual.curvature import DualCurvature
from pnml._solvers.dual.problem import DualFit, DualProblem, spread
from pnml._solvers.dual.training_loss import TrainingLoss

_MOST_STEPS = 200
# The products allowed for one Newton step, before a new factorisation is the cheaper way. The first
# factorisation is put off for longer, since products without one cost far less.
_MOST_PRODUCTS, _LOGITS_PER_PRODUCT = 25, 25
_ERROR_SHARE = 0.3  # the error that conjugate gradients may leave, as a share of their step
_ROUNDING = 1e-14
_SAFE_SHIFT = 0.5  # a Newton step that moves no logit further is sure to descend
# Rounding may stop the fit from reaching its tolerance, but not from coming this close.
_ROUNDING_SHIFT = 1e-4


def fit_dual(problem: DualProblem, *, start: DualFit | None = None, tol: float = 1e-8) -> DualFit:
    """Iterate until a step moves no logit by more than `tol`.

    `start` is a fit to the same rows, which may have had another kernel or another C.
    """
    if problem.fit_intercept and len(np.unique(problem.labels)) < problem.n_classes:
        raise ValueError("An unpenalised intercept needs training rows of every class.")
    fit = min(_starts(problem, start), key=_objective)
    curvature, factored_at, last_shift = None, None, np.inf
    for _ in range(_MOST_STEPS):
        logits = fit.training_logits()
        loss = TrainingLoss(logits, problem.labels, problem.weights)
        system = _NewtonSystem(fit, loss)
        # A shift of t since the factorisation scales the Hessian by about exp(t) at most.
        moved = 0.0 if factored_at is None else float(np.abs(logits - factored_at).max())
        step = system.iterate(curvature, np.exp(min(moved, np.log1p(problem.scale))))
        if step is None:
            curvature, factored_at = DualCurvature(problem, logits), logits
            step = system.solve(curvature)
        if problem.fit_intercept:  # the steps assume a sum of 0, and would never mend its rounding
            step -= (fit.coefficients + step).mean(axis=1, keepdims=True)
        intercept_step, shifts = system.complete(step)
        length = _step_length(loss, fit.coefficients, step, shifts)
        fit = DualFit(
            problem, fit.coefficients + length * step, fit.intercept + length * intercept_step
        )
        shift = float(np.abs(shifts).max())
        if shift <= tol or last_shift / 2 < shift < _ROUNDING_SHIFT:
            return fit
        last_shift = shift
    raise ValueError(
        "The fit on the training data did not converge. Standardise the columns, or lower C."
    )


def _starts(problem: DualProblem, start: DualFit | None) -> list[DualFit]:
    """No function at all; and the coefficients of `start`, or else its logits."""
    shape = problem.n_classes - 1, len(problem.labels)
    intercept = np.zeros(shape[0])
    if problem.fit_intercept and problem.offset is None:
        totals = np.bincount(problem.labels, problem.weights)
        intercept = np.log(totals[1:] / totals[0])
    starts = [DualFit(problem, np.zeros(shape), intercept)]
    if start is not None and problem.scale > 0:
        ratios = {1.0, start.problem.scale / problem.scale}
        starts += [
            DualFit(problem, ratio * start.coefficients, start.intercept) for ratio in ratios
        ]
    return starts


def _objective(fit: DualFit) -> float:
    problem = fit.problem
    loss = TrainingLoss(fit.training_logits(), problem.labels, problem.weights)
    penalty = np.vdot(fit.coefficients, spread(fit.coefficients) @ problem.gram) / 2
    return loss.value(np.zeros_like(loss.logits)) + float(penalty)


class _NewtonSystem:
    """(I + W prior) step = -(coefficients + gradient), with the intercept eliminated from it.

    The system is symmetric in the inner product of the prior.
    """

    def __init__(self, fit: DualFit, loss: TrainingLoss) -> None:
        self.gram, self.loss = fit.problem.gram, loss
        self.residual = fit.coefficients + loss.gradient(loss.proba)
        self.intercept_covariance = np.zeros((len(fit.intercept),) * 2)
        if fit.problem.fit_intercept:
            weighted = loss.weights * loss.proba
            hessian = -weighted @ loss.proba.T
            np.fill_diagonal(hessian, np.vecdot(weighted, 1 - loss.proba))
            self.intercept_covariance = np.linalg.pinv(hessian, hermitian=True)

    def solve(self, curvature: DualCurvature) -> FloatArray:
        """The step in the coefficients, given the curvature at this very point."""
        residual = -self._balanced(self.residual)
        return residual - curvature.solve(self._prior_times(residual))

    def iterate(self, curvature: DualCurvature | None, staleness: float) -> FloatArray | None:
        """The step by conjugate gradients, or None if they stall.

        The preconditioner is `curvature`, or else the prior. If it is at most `staleness` times as
        stiff as the Hessian, the residual's norm times that bounds the error in the step.
        """
        residual = -self._balanced(self.residual)
        step, direction, direction_shifts = (np.zeros_like(residual) for _ in range(3))
        squared_step, last_norm = 0.0, np.inf
        unaided = 0 if curvature is not None else residual.size // _LOGITS_PER_PRODUCT
        for _ in range(max(_MOST_PRODUCTS, min(unaided, len(self.gram) // 5))):
            search, shifts = residual, self._prior_times(residual)
            if curvature is not None:
                search = residual - curvature.solve(shifts)
                shifts = self._prior_times(search)
            norm = float(np.vdot(residual, shifts))
            # A singular Gram matrix hides part of the residual, whose rounding can drown the rest.
            noise = _ROUNDING * self.gram.diagonal().max() * np.vdot(residual, residual)
            if (abs(norm) + noise) * staleness <= _ERROR_SHARE**2 * squared_step:
                return step
            if norm <= noise:
                return None
            direction = search + norm / last_norm * direction
            direction_shifts = shifts + norm / last_norm * direction_shifts
            image = direction + self._balanced(self.loss.hessian_times(direction_shifts))
            stiffness = float(np.vdot(image, direction_shifts))
            if not stiffness > 0:
                return None
            step += norm / stiffness * direction
            squared_step += norm**2 / stiffness
            residual, last_norm = residual - norm / stiffness * image, norm
        return None

    def complete(self, step: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The intercept's step that goes with `step`, and how far the two shift the logits."""
        shifts = self._prior_times(step)
        intercept = self._intercept_step(self.residual + self.loss.hessian_times(shifts))
        return intercept, shifts + intercept[:, None]

    def _balanced(self, pulls: FloatArray) -> FloatArray:
        """What is left of these pulls once the intercept has given way to them."""
        intercept = np.broadcast_to(self._intercept_step(pulls)[:, None], pulls.shape)
        return pulls + self.loss.hessian_times(intercept)

    def _intercept_step(self, pulls: FloatArray) -> FloatArray:
        step: FloatArray = -self.intercept_covariance @ pulls.sum(axis=1)
        return step

    def _prior_times(self, pulls: FloatArray) -> FloatArray:
        return spread(pulls) @ self.gram


def _step_length(
    loss: TrainingLoss, coefficients: FloatArray, step: FloatArray, shifts: FloatArray
) -> float:
    """Halve the step until it lowers the objective."""
    slope, bend = np.vdot(coefficients, shifts), np.vdot(step, shifts)
    length, longest, before = 1.0, np.abs(shifts).max(), loss.value(np.zeros_like(shifts))
    while length * longest > _SAFE_SHIFT:
        if loss.value(length * shifts) + length * (slope + length * bend / 2) < before:
            break
        length /= 2
    return length
