"""A Gaussian over the features, which predicts each of a row's values from its others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray

# Ridges to choose from, as shares of a feature's variance. Spectra need the smallest.
_RIDGES = 10.0 ** np.arange(-6, 1.1, 0.5)
# The ridge is judged by Student's density, so that one odd training row cannot choose it.
_DEGREES_OF_FREEDOM = 10
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The precision matrix is, up to a factor, ``I - axes @ diag(shrinkage) @ axes.T``.

    The residuals of left-out training rows have a mean fourth power of 1 in units of
    `residual_unit`, which keeps a heavy-tailed feature from raising most of the alarms.
    """

    centre: FloatArray
    spread: FloatArray
    axes: FloatArray
    shrinkage: FloatArray
    residual_unit: FloatArray
    distance_unit: float
    most_steps: int = 20
    tolerance: float = 1e-14

    @classmethod
    def fit(cls, features: FloatArray, weights: FloatArray) -> Self:
        """Fit to features that all vary. They may have gaps, and the `weights` sum to 1."""
        gaps = np.isnan(features)
        known = weights @ ~gaps
        centre = weights @ np.where(gaps, 0, features) / known
        centred = np.where(gaps, 0, features - centre)
        spread = np.maximum(np.sqrt(weights @ centred**2 / known), _TINY)
        rows = centred / spread
        model = cls(centre, spread, np.zeros((len(centre), 0)), np.zeros(0), spread, 1.0)
        # Gaps filled with the mean break the correlations, so they are filled again from each fit.
        for _ in range(3 if gaps.any() else 1):
            rows = model._filled(np.where(gaps, 0, rows), gaps)
            axes, shrinkage, leverage = _spectrum(rows, weights)
            model = replace(model, axes=axes, shrinkage=shrinkage)

        residuals = np.where(gaps, 0, model._precision(rows)) / (1 - leverage[:, None])
        residual_unit = (weights @ np.square(residuals**2) / known) ** 0.25
        distance_unit = np.sqrt(weights @ np.abs((residuals * rows).sum(axis=1)))
        return replace(
            model,
            residual_unit=np.maximum(residual_unit, _TINY),
            distance_unit=max(float(distance_unit), _TINY),
        )

    def misfit(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The size of each value's residual given the others, and the Mahalanobis distance.

        Gaps are marginalised: they have no residual, and add nothing to the distance.
        """
        rows = (features - self.centre) / self.spread
        gaps = np.isnan(rows)
        rows[gaps] = 0
        rows[:] = self._filled(rows, gaps)
        residuals = self._precision(rows)
        residuals[gaps] = 0
        distance = np.sqrt(np.abs(np.einsum("ij,ij->i", residuals, rows)))
        return np.abs(residuals) / self.residual_unit, distance / self.distance_unit

    def _precision(self, rows: FloatArray) -> FloatArray:
        product: FloatArray = rows - (rows @ self.axes * self.shrinkage) @ self.axes.T
        return product

    def _filled(self, rows: FloatArray, gaps: BoolArray) -> FloatArray:
        """Replace the zeros in the gaps by their conditional means, in place.

        Conjugate gradients solve every row's own pattern at once, in one step for each gap.
        """
        active = np.flatnonzero(gaps.any(axis=1))
        direction = residual = -self._precision(rows[active]) * gaps[active]
        size = first = np.einsum("ij,ij->i", residual, residual)
        for _ in range(self.most_steps):
            going = size > self.tolerance * first + _TINY**4
            if not going.any():
                break
            active, size, first = active[going], size[going], first[going]
            direction, residual = direction[going], residual[going]
            image = self._precision(direction) * gaps[active]
            step = (size / np.einsum("ij,ij->i", direction, image))[:, None]
            rows[active] += step * direction
            residual = residual - step * image
            before, size = size, np.einsum("ij,ij->i", residual, residual)
            direction = residual + (size / before)[:, None] * direction
        return rows


def _spectrum(rows: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Axes, shrinkage and leverage at the ridge that predicts left-out rows best."""
    width, weighted = rows.shape[1], rows * np.sqrt(weights)[:, None]
    is_wide = width > len(rows)
    variances, axes = np.linalg.eigh(weighted @ weighted.T if is_wide else weighted.T @ weighted)
    kept = variances > _TINY
    variances, axes = variances[kept], axes[:, kept]
    if is_wide:
        axes = weighted.T @ (axes / np.sqrt(variances))

    ridged = variances[:, None] + _RIDGES
    # Leaving a row out moves the mean and takes one term from the covariance.
    rest = np.maximum(1 - weights, _TINY)[:, None]
    distance = (rows @ axes) ** 2 @ (1 / ridged) / rest
    leverage = np.minimum(weights[:, None] * distance, 1 - _TINY)
    left_out = distance / (1 - leverage) / rest
    log_volume = np.log(ridged).sum(axis=0) + (width - len(variances)) * np.log(_RIDGES)
    misfit = (_DEGREES_OF_FREEDOM + width) * np.log1p(left_out / _DEGREES_OF_FREEDOM)
    best = np.argmin(log_volume + weights @ (np.log1p(-leverage) + misfit))
    return axes, variances / ridged[:, best], 1 - rest[:, 0] * (1 - leverage[:, best])
