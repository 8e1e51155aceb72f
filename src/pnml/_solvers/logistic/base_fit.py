"""The fit on the training rows alone, with all that the refits share."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._core.threads import one_blas_thread
from pnml._solvers.logistic.basis import Basis, DenseBasis, make_basis
from pnml._solvers.logistic.curvature import (
    Curvature,
    ExactCurvature,
    KroneckerCurvature,
    has_exact_curvature,
)
from pnml._solvers.logistic.newton import minimise
from pnml._solvers.logistic.objective import Objective
from pnml._solvers.logistic.passes import Passes
from pnml._solvers.logistic.responses import SparseHessian
from pnml._solvers.logistic.softmax import log_probabilities

# Below this many multiplications in a pass, single precision does not repay its compilation.
_SINGLE_PRECISION_WORK = 2000
# Below this many in forming the Hessian, a fit is slower with BLAS's threads.
_THREADED_WORK = 1e10


@dataclass(frozen=True, kw_only=True, eq=False)
class BaseFit:
    """`reach` and `skew` are those of `curvature`. `single` is None where float32 would not do.

    `single_noise` is the H-norm of its rounding errors. `sparse_hessian` is None unless there are
    two classes and the rows are sparse.
    """

    basis: Basis
    objective: Objective
    parameters: FloatArray
    curvature: Curvature
    reach: float
    skew: float
    double: Passes
    single: Passes | None
    single_noise: float
    sparse_hessian: SparseHessian | None

    @property
    def is_exact(self) -> bool:
        """Whether `curvature` is H itself."""
        return isinstance(self.curvature, ExactCurvature)

    def coefficients(self) -> tuple[FloatArray, FloatArray]:
        """`DenseBasis.coefficients` of the fit."""
        assert isinstance(self.basis, DenseBasis)
        return self.basis.coefficients(self.parameters)

    def objective_increase(self, moves: FloatArray) -> FloatArray:
        """How far each of an (n, M, D) stack of moves raises G above its minimum."""
        least = self.objective.value_at(self.parameters)
        return np.array([self.objective.value_at(self.parameters + move) - least for move in moves])


def fit_logistic(
    X: Rows, labels: IntArray, weights: FloatArray, n_classes: int, C: float, fit_intercept: bool
) -> BaseFit:
    """Minimise G tightly: the refits take its gradient there to be zero."""
    hessian_work = X.shape[0] * (min(X.shape) * n_classes) ** 2
    with one_blas_thread() if hessian_work < _THREADED_WORK else nullcontext():
        return _fit(X, labels, weights, n_classes, C, fit_intercept)


def _fit(
    X: Rows, labels: IntArray, weights: FloatArray, n_classes: int, C: float, fit_intercept: bool
) -> BaseFit:
    basis, features, penalty = make_basis(X, weights, C, fit_intercept)
    if not len(penalty):
        raise ValueError(
            "Every column is zero and there is no intercept, so nothing can be fitted."
        )
    objective = Objective(
        features=features, labels=labels, weights=weights, penalty=penalty, n_classes=n_classes
    )
    start = np.zeros(objective.shape)
    parameters, converged = minimise(objective, start, refuse_separation=bool(np.isinf(C)))
    if not converged:
        raise ValueError(
            "The fit on the training data did not converge. Standardise the columns, or lower C."
        )
    logits = objective.logits(parameters)
    kind = ExactCurvature if has_exact_curvature(objective) else KroneckerCurvature
    log_proba = log_probabilities(logits)
    curvature = kind(objective, log_proba)
    reach = skew = curvature.reach(objective)
    # Beyond a reach of 1, the proof that uses it would hardly ever hold.
    if isinstance(curvature, ExactCurvature) and n_classes == 2 and reach < 1:
        skew = curvature.skew(objective, log_proba)
    # Rounding in the residuals adds up to about eps * reach * sqrt(sum of squared weights).
    noise = np.finfo(np.float32).eps * reach * np.linalg.norm(weights)
    use_single = noise < 1e-4 and len(labels) * parameters.size > _SINGLE_PRECISION_WORK
    double = Passes(objective, logits, np.float64)
    single = Passes(objective, logits, np.float32) if use_single else None
    on_lines = double.products and n_classes == 2
    return BaseFit(
        basis=basis,
        objective=objective,
        parameters=parameters,
        curvature=curvature,
        reach=reach,
        skew=skew,
        double=double,
        single=single,
        single_noise=float(noise),
        sparse_hessian=SparseHessian(objective, logits, single or double) if on_lines else None,
    )
