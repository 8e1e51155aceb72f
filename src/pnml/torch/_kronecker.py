"""The Laplace shortcut for a head whose Hessian is too large to hold.

The Hessian is the sum over training rows of (curvature in the K logits) x (feature outer
product). It is replaced by one Kronecker product, so two small eigendecompositions invert it,
and every row's logit covariance has the same eigenvectors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import softmax

from pnml._core.arrays import FloatArray
from pnml._core.refits import Refits
from pnml.models._base import Genie, TrainingSet
from pnml.torch._quick_fit import principal_axes, quick_fit
from pnml.torch._shifts import log_genies


@dataclass(frozen=True, kw_only=True, eq=False)
class KroneckerGenie(Genie):
    """`variances` is the inverse Hessian's spectrum: (feature axes + intercept, class axes)."""

    weights: FloatArray
    intercepts: FloatArray
    centre: FloatArray
    feature_axes: FloatArray
    class_axes: FloatArray
    variances: FloatArray
    fitted: bool

    def refit(self, X: FloatArray, train_weight: float) -> Refits:
        logits = X @ self.weights + self.intercepts
        log_genie, converged = log_genies(logits, self.spectra(X) / train_weight, self.class_axes)
        return Refits(log_genie, converged & self.fitted)

    def spectra(self, X: FloatArray) -> FloatArray:
        """The variance of each row's logits along each class axis."""
        along = (X - self.centre) @ self.feature_axes
        spectra: FloatArray = np.square(along) @ self.variances[:-1] + self.variances[-1]
        return spectra

    def _rows_per_slice(self, memory: int) -> int:
        return max(1, min(1024, memory // (64 * sum(self.weights.shape))))


def kronecker_genie(training: TrainingSet, C: float) -> KroneckerGenie:
    """Fit the objective of `Logistic` in single precision, and factor its curvature."""
    n_classes = len(training.classes)
    ridge = (2 if n_classes == 2 else 1) / C  # two classes share one penalised logit
    mean = training.X.mean(axis=0, dtype=np.float64).astype(np.float32)
    X = np.subtract(training.X, mean, dtype=np.float32)
    weights, intercepts, fitted = quick_fit(X, training.y, n_classes, ridge)

    proba = softmax(X @ weights.astype(np.float32) + intercepts, axis=1)
    doubt = np.maximum(np.vecdot(proba, 1 - proba), 1e-12)
    class_factor = (np.diag(proba.sum(axis=0)) - proba.T @ proba) / doubt.sum()
    contrasts = linalg.null_space(np.ones((1, n_classes)))  # a common shift changes nothing
    class_spectrum, class_axes = linalg.eigh(contrasts.T @ class_factor @ contrasts)

    # Centring on the rows in doubt takes the intercept out of the feature factor.
    centre = (doubt / doubt.sum()).astype(np.float32) @ X
    X -= centre
    X *= np.sqrt(doubt, dtype=np.float32)[:, None]
    feature_spectrum, feature_axes = principal_axes(X)
    curvature = np.outer(np.r_[feature_spectrum, doubt.sum()], class_spectrum.clip(1e-12))
    curvature[:-1] += ridge
    return KroneckerGenie(
        weights=weights,
        intercepts=intercepts - mean @ weights,
        centre=mean.astype(np.float64) + centre,
        feature_axes=feature_axes,
        class_axes=contrasts @ class_axes,
        variances=1 / curvature,
        fitted=fitted,
    )
