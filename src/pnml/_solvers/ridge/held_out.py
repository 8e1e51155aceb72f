"""Predictions for held-out rows, for any target and any alpha, from one decomposition a split."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.ridge.moments import Moments, Noise
from pnml._solvers.ridge.spectrum import Contrasts, Spectrum, centred

# An eigenvalue of a Gram matrix that is this small beside the largest is rounding error.
_NEGLIGIBLE = 1e-13


class HeldOut(Protocol):
    """Answers have a row for each of `rows`, and a column for each alpha."""

    rows: IntArray
    largest_eigenvalue: float

    def predictions(self, targets: FloatArray, alphas: FloatArray) -> FloatArray:
        """From the targets of all rows."""

    def leverages(self, alphas: FloatArray) -> FloatArray:
        """The variances of those predictions, where a row of weight 1 has a noise of 1."""


class LeaveOneOut:
    """Every row in turn, in closed form."""

    def __init__(self, features: FloatArray, weights: FloatArray) -> None:
        self.rows: IntArray = np.arange(len(weights))
        self._weights, self._contrasts = weights, Contrasts(weights, fit_intercept=True)
        reduced = self._contrasts.reduce(centred(features, weights)[0])
        is_wide = reduced.shape[1] >= len(reduced)
        values, vectors = _eigen(reduced @ reduced.T if is_wide else reduced.T @ reduced)
        self._values = values
        self._vectors = vectors if is_wide else reduced @ (vectors / np.sqrt(values))
        self.largest_eigenvalue = float(values.max(initial=0.0))

    def predictions(self, targets: FloatArray, alphas: FloatArray) -> FloatArray:
        return targets[:, None] - self._spectrum(targets).fits(alphas).left_out_residual

    def leverages(self, alphas: FloatArray) -> FloatArray:
        return self._spectrum(np.zeros(len(self.rows))).fits(alphas).left_out_leverage

    def _spectrum(self, targets: FloatArray) -> Spectrum:
        about_mean = centred(targets, self._weights)[0]
        return Spectrum.of(self._contrasts, self._vectors, self._values, about_mean)


class Folds:
    """The held rows of each split, from a fit to its other rows."""

    def __init__(
        self, features: FloatArray, noise: Noise, splits: Iterable[tuple[IntArray, IntArray]]
    ) -> None:
        self._folds = [_Fold(features, noise, rest, held) for rest, held in splits]
        self.rows = np.concatenate([fold.held for fold in self._folds])
        self.largest_eigenvalue = max(float(fold.values.max(initial=0.0)) for fold in self._folds)

    def predictions(self, targets: FloatArray, alphas: FloatArray) -> FloatArray:
        return np.vstack([fold.predictions(targets, alphas) for fold in self._folds])

    def leverages(self, alphas: FloatArray) -> FloatArray:
        return np.vstack([fold.leverages(alphas) for fold in self._folds])


class _Fold:
    def __init__(self, features: FloatArray, noise: Noise, rest: IntArray, held: IntArray) -> None:
        self._features, self._noise, self._rest, self.held = features, noise.take(rest), rest, held
        self._total, centre, products = Moments.of([(features[rest], self._noise)])
        values, self._axes = linalg.eigh(products, driver="evd")
        self.values: FloatArray = values.clip(0)
        self._projected = (features[held] - centre) @ self._axes

    def predictions(self, targets: FloatArray, alphas: FloatArray) -> FloatArray:
        known, pull = targets[self._rest], np.zeros(len(targets))
        level = self._noise.solve(known).sum() / self._total
        pull[self._rest] = self._noise.solve(known - level)
        along_axes = pull @ self._features @ self._axes
        fitted: FloatArray = self._projected @ (along_axes / np.add.outer(alphas, self.values)).T
        fitted += level
        return fitted

    def leverages(self, alphas: FloatArray) -> FloatArray:
        variances: FloatArray = self._projected**2 @ (1 / np.add.outer(self.values, alphas))
        return variances + 1 / self._total


def _eigen(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    values, vectors = linalg.eigh(gram, driver="evd")
    kept = values > _NEGLIGIBLE * values.max(initial=0.0)
    return values[kept], vectors[:, kept]
