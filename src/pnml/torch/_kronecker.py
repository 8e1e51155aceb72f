"""The Laplace shortcut for a head whose Hessian is too large to hold.

The Hessian is the sum over training rows of (curvature in the K logits) x (feature outer
product). It is replaced by one Kronecker product, so two small eigendecompositions invert it,
and every row's logit covariance has the same eigenvectors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.special import softmax

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.refits import Refits
from pnml.models._base import Genie, TrainingSet
from pnml.torch._shifts import log_genies

_BLOCK_ROWS = 2048
_MOST_STEPS = 1000
# The fit stops once a step gains less than this share of the objective.
_SETTLED = 1e-6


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
    weights, intercepts, fitted = _fit(X, training.y, n_classes, ridge)

    proba = softmax(X @ weights.astype(np.float32) + intercepts, axis=1)
    doubt = np.maximum(np.vecdot(proba, 1 - proba), 1e-12)
    class_factor = (np.diag(proba.sum(axis=0)) - proba.T @ proba) / doubt.sum()
    contrasts = linalg.null_space(np.ones((1, n_classes)))  # a common shift changes nothing
    class_spectrum, class_axes = linalg.eigh(contrasts.T @ class_factor @ contrasts)

    # Centring on the rows in doubt takes the intercept out of the feature factor.
    centre = (doubt / doubt.sum()).astype(np.float32) @ X
    X -= centre
    X *= np.sqrt(doubt, dtype=np.float32)[:, None]
    feature_spectrum, feature_axes = _principal_axes(X)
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


def _principal_axes(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    spectrum, axes = linalg.eigh((X.T @ X).astype(np.float64), driver="evd")
    return spectrum.clip(0), axes


def _fit(
    X: FloatArray, labels: IntArray, n_classes: int, ridge: float
) -> tuple[FloatArray, FloatArray, bool]:
    """L-BFGS on centred rows, in coordinates where a guess at the Hessian is the identity.

    The solver of `Logistic` goes on to machine precision, which exact refits need. The shortcut
    does not, and on a large head it would cost several times as much.
    """
    sample = X[:: max(1, len(X) // (16 * X.shape[1]))]
    spectrum, axes = _principal_axes(sample)
    counts = np.bincount(labels, minlength=n_classes).clip(1)
    # A fitted head is in doubt about a fraction of each class's rows.
    curvature = np.outer(np.r_[spectrum / len(sample), 1.0], 0.1 * counts)
    curvature[:-1] += ridge
    scale = 1 / np.sqrt(curvature)

    def unpacked(point: FloatArray) -> tuple[FloatArray, FloatArray]:
        scaled = point.reshape(scale.shape) * scale
        return axes @ scaled[:-1], scaled[-1] + np.log(counts)

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        weights, intercepts = unpacked(point)
        loss, by_weight, by_intercept = _loss(X, labels, weights, intercepts)
        gradient = np.vstack([axes.T @ (by_weight + ridge * weights), by_intercept])
        return loss + ridge * np.vdot(weights, weights) / 2, (gradient * scale).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": _SETTLED, "gtol": 1e-4}
    found = optimize.minimize(
        objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options
    )
    # A line search that fails in rounding noise has settled too.
    return *unpacked(found.x), found.nit < _MOST_STEPS


def _loss(
    X: FloatArray, labels: IntArray, weights: FloatArray, intercepts: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    """Summed log-loss and its two gradients, from blocks that stay in the cache."""
    loss, by_weight, by_intercept = 0.0, np.zeros(weights.shape), np.zeros(intercepts.shape)
    weights, intercepts = weights.T.astype(np.float32), intercepts.astype(np.float32)
    for start in range(0, len(X), _BLOCK_ROWS):
        block = X[start : start + _BLOCK_ROWS]
        own = labels[start : start + _BLOCK_ROWS], np.arange(len(block))
        table = weights @ block.T
        table += intercepts[:, None]
        table -= table.max(axis=0)
        loss -= table[own].sum(dtype=np.float64)
        np.exp(table.clip(-60, out=table), out=table)  # subnormal numbers are slow to multiply
        totals = table.sum(axis=0)
        loss += np.log(totals).sum(dtype=np.float64)
        table /= totals
        table[own] -= 1
        by_weight += (table @ block).T
        by_intercept += table.sum(axis=1)
    return float(loss), by_weight, by_intercept
