"""The Laplace shortcut: refits in which the training objective is its quadratic model.

The new row's own loss stays exact. That leaves a problem in the row's logits, which touches no
training row.
"""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._core.refits import Refits
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.fit import Fit, fit_glm
from pnml._solvers.glm.start import row_models
from pnml.models._base import Genie, TrainingSet
from pnml.torch._kronecker import kronecker_genie
from pnml.torch._shifts import by_newton

# Forming the full Hessian takes rows * parameters^2 operations in each Newton step.
_MOST_FULL_PARAMETERS = 1500


@dataclass(frozen=True, eq=False)
class FullHessianGenie(Genie):
    fit: Fit

    def refit(self, X: FloatArray, train_weight: float) -> Refits:
        features = self.fit.basis.features(X)[0]
        shape = len(X), self.fit.likelihood.n_labels
        rows, labels = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
        covariances = row_models(self.fit, features).covariances / train_weight
        log_genie, converged = by_newton(
            features @ self.fit.parameters.T, covariances, rows, labels
        )
        return Refits(log_genie.reshape(shape), converged.reshape(shape))

    def _rows_per_slice(self, memory: int) -> int:
        row_bytes = 16 * self.fit.likelihood.n_labels * self.fit.parameters.size
        return max(1, min(memory, 2**25) // row_bytes)


def chosen_hessian(hessian: str, n_classes: int, width: int) -> str:
    """The option `hessian`, with its automatic choice made."""
    if hessian != "auto":
        return hessian
    return "kronecker" if (n_classes - 1) * (width + 1) > _MOST_FULL_PARAMETERS else "full"


def laplace_genie(training: TrainingSet, C: float, hessian: str) -> Genie:
    n_classes, width = len(training.classes), training.X.shape[1]
    if hessian == "kronecker":
        return kronecker_genie(training, C)
    X = training.X.astype(np.float64)
    fit = fit_glm(Softmax(n_classes), X, training.y, training.weights, C=C)
    if not fit.is_exact:
        raise ValueError(
            f"The full Hessian of {n_classes} classes and {width} columns is too large to hold. "
            "Use hessian='kronecker'."
        )
    return FullHessianGenie(fit)
