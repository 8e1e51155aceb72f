"""What the refits of all batches share, and the precision in which they run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.dual.covariance import Covariance
from pnml._solvers.dual.curvature import DualCurvature
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.training_loss import TrainingLoss


@dataclass(frozen=True, eq=False)
class Shared:
    """`single` is `double` where single precision would not do.

    `most_softening` is how many times less curved than at the fit the objective is taken to get.
    If the terms of Sigma u + R c exceed `most_response`, their rounding is not within tolerance.
    """

    covariance: Covariance
    single: TrainingLoss
    double: TrainingLoss
    most_softening: float
    most_response: float

    @classmethod
    def of(cls, curvature: DualCurvature, logits: FloatArray, tol: float) -> Self:
        problem = curvature.problem
        dtype = np.float32 if _single_precision_error(problem) <= tol / 2 else np.float64
        single = TrainingLoss(logits, problem.labels, problem.weights, dtype)
        double = TrainingLoss(logits, problem.labels, problem.weights)
        # The prior alone is softer than the posterior by at most 1 + trace(W prior).
        diagonal = (double.proba * (1 - double.proba)).sum(axis=0) * problem.weights
        return cls(
            Covariance(curvature, double, dtype),
            single,
            double,
            most_softening=float(np.sqrt(4 + diagonal @ problem.gram.diagonal())),
            most_response=tol / max(1e-14 * (1 + problem.scale), float(np.finfo(dtype).eps) / 2),
        )


def _single_precision_error(problem: DualProblem) -> float:
    """About the worst error in a genie. It is met where a new row contradicts its own copy."""
    of_residuals = 2e-8 * np.sqrt(problem.weights**2 @ (1 + problem.gram.diagonal()))
    of_products = 3e-8 * problem.scale if problem.n_classes == 2 else 4e-10 * problem.scale**2
    return max(float(of_residuals), of_products)
