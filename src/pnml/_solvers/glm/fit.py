"""The base fit, on the training rows alone."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._core.threads import one_blas_thread
from pnml._likelihoods.base import Likelihood
from pnml._solvers.glm.basis import Basis, make_basis, unwhitened_basis
from pnml._solvers.glm.curvature import (
    Curvature,
    ExactCurvature,
    KroneckerCurvature,
    has_exact_curvature,
)
from pnml._solvers.glm.lbfgs import minimise_loosely
from pnml._solvers.glm.newton import Minimum, minimise
from pnml._solvers.glm.objective import Objective

# Below this many multiplications in forming the Hessian, a fit is slower with BLAS's threads.
_THREADED_WORK = 1e10


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """The minimum of G. `logits` are the training rows', and `next_step` is as in `Minimum`."""

    basis: Basis
    objective: Objective
    parameters: FloatArray
    next_step: FloatArray
    logits: FloatArray
    curvature: Curvature

    @property
    def likelihood(self) -> Likelihood:
        return self.objective.likelihood

    @property
    def is_exact(self) -> bool:
        """Whether `curvature` is H itself."""
        return isinstance(self.curvature, ExactCurvature)

    def predict_logits(self, X: Rows, offsets: FloatArray | None = None) -> FloatArray:
        weights, intercepts = self.coefficients()
        logits: FloatArray = X @ weights.T + intercepts
        return logits if offsets is None else logits + offsets

    def coefficients(self) -> tuple[FloatArray, FloatArray]:
        """Weights of shape (M, columns) and intercepts of shape (M,), in the columns' own units."""
        return self.basis.coefficients(self.parameters)

    def without(self, positions: IntArray) -> "Fit":
        """The fit in which these training rows have no weight."""
        weights = self.objective.weights.copy()
        weights[positions] = 0.0
        objective = replace(self.objective, weights=weights)
        guess = (
            (lambda gradient: self.curvature.solve(gradient[None])[0]) if self.is_exact else None
        )
        return _at(minimise(objective, self.parameters, solve=guess), self.basis, objective)


def fit_glm(
    likelihood: Likelihood,
    X: Rows,
    labels: IntArray,
    weights: FloatArray,
    *,
    C: float,
    fit_intercept: bool = True,
    offsets: FloatArray | None = None,
    exact: bool = True,
) -> Fit:
    """Minimise G tightly, since the refits take its gradient there to be zero.

    `offsets`, of shape (rows, M), are added to the logits and are not fitted. A fit that is not
    `exact` is for shortcuts, and not for refits: it is loose, keeps dense rows in their own
    precision, and has the Kronecker curvature.
    """
    hessian_work = X.shape[0] * (min(X.shape) * (likelihood.n_logits + 1)) ** 2
    with one_blas_thread() if hessian_work < _THREADED_WORK else nullcontext():
        make = make_basis if exact else unwhitened_basis
        basis, features, penalty = make(X, weights, C, fit_intercept)
        if not len(penalty):
            raise ValueError(
                "Every column is zero and there is no intercept, so nothing can be fitted."
            )
        shape = len(labels), likelihood.n_logits
        objective = Objective(
            likelihood=likelihood,
            features=features,
            offsets=np.broadcast_to(
                np.asarray(0 if offsets is None else offsets, features.dtype), shape
            ),
            labels=labels,
            weights=weights,
            penalty=penalty,
        )
        if not exact:
            return _at(minimise_loosely(objective), basis, objective, exact=False)
        start = np.zeros(objective.shape)
        return _at(minimise(objective, start, refuse_separation=np.inf == C), basis, objective)


def _at(minimum: Minimum, basis: Basis, objective: Objective, *, exact: bool = True) -> Fit:
    if not minimum.converged:
        raise ValueError(
            "The fit on the training data did not converge. Standardise the columns, or "
            "strengthen the penalty (a smaller C, or a larger alpha)."
        )
    logits = objective.logits(minimum.parameters)
    kind = ExactCurvature if exact and has_exact_curvature(objective) else KroneckerCurvature
    return Fit(
        basis=basis,
        objective=objective,
        parameters=minimum.parameters,
        next_step=minimum.next_step,
        logits=logits,
        curvature=kind(objective, objective.row_hessians(logits)),
    )
