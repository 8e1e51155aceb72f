"""A Gaussian on a transform's scale, as a distribution in the target's own units."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pnml._core.arrays import FloatArray
from pnml._core.regression import RegressionAssessment
from pnml._tables.targets.transform import Transform

_NODES, _WEIGHTS = special.roots_hermitenorm(12)
_WEIGHTS /= _WEIGHTS.sum()


class TransformedGaussian(NamedTuple):
    """Each row's score has this `location` and `scale`. Scores beyond a bound give the bound."""

    transform: Transform
    location: FloatArray
    scale: FloatArray

    def std(self) -> FloatArray:
        """By Gauss-Hermite quadrature, which is exact for a straight line without bounds."""
        is_finite = np.isfinite(self.scale)
        scale = np.where(is_finite, self.scale, 0.0)
        values = self.transform.values(self.location[:, None] + scale[:, None] * _NODES)
        deviations = (values - (values @ _WEIGHTS)[:, None]) / self.transform.unit
        return np.where(is_finite, np.sqrt(deviations**2 @ _WEIGHTS) * self.transform.unit, np.inf)

    def interval(self, confidence_level: float) -> FloatArray:
        return self.transform.values(self._scores().interval(confidence_level=confidence_level))

    def log_density(self, targets: FloatArray) -> FloatArray:
        """At a bound, the logarithm of the probability of that bound."""
        low, high, excludes_low = self.transform[:3]
        is_possible = (targets > low if excludes_low else targets >= low) & (targets <= high)
        targets = np.where(is_possible, targets, self.transform.start)
        scores = self.transform.scores(targets)
        density = self._scores().log_density(scores) + self.transform.log_slope(targets)
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = np.nan_to_num((scores - self.location) / self.scale)
        density = np.where(targets == low, special.log_ndtr(distance), density)
        density = np.where(targets == high, special.log_ndtr(-distance), density)
        return np.where(is_possible, density, -np.inf)

    def _scores(self) -> RegressionAssessment:
        regret = np.zeros(len(self.scale))
        return RegressionAssessment(mean=self.location, std=self.scale, regret=regret)
