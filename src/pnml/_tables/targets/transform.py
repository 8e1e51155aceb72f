"""A rising map from a target's values to the whole line, on which its noise is nearly Gaussian."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pnml._core.arrays import FloatArray


class Transform(NamedTuple):
    """A Box-Cox transform of the distance from one pole, or the logit between two.

    That curve holds from `start` to `stop`, around the training values. Straight lines continue
    it, so that no score gives a value that overflows. Scores beyond a bound give the bound, except
    where `excludes_low`: then values below `start` close in on `low` exponentially.

    Attributes
    ----------
    low, high, excludes_low : as in `Bounds`.
    low_pole, high_pole : at least one is finite. If both are, `power` is 0.
    unit : of the distance from a pole.
    centre, scale : standardise the scores of the training targets.
    """

    low: float
    high: float
    excludes_low: bool
    low_pole: float
    high_pole: float
    power: float
    start: float
    stop: float
    unit: float
    centre: float = 0.0
    scale: float = 1.0

    @property
    def name(self) -> str:
        """What users see in ``tuning_``."""
        if self.power == 1:
            return "none"
        if len(self._poles()) == 2:
            return "logit"
        ((sign, pole),) = self._poles()
        inside = f"{pole:.4g} - y" if sign < 0 else f"y {'+-'[int(pole > 0)]} {abs(pole):.4g}"
        if sign > 0 and pole == 0:
            return "log(y)" if self.power == 0 else f"y ** {self.power:g}"
        return f"log({inside})" if self.power == 0 else f"({inside}) ** {self.power:g}"

    def scores(self, values: FloatArray) -> FloatArray:
        """The scores of values that are within the bounds."""
        if self.excludes_low:
            gap = self.start - self.low
            stretched = self.start + gap * np.log((values - self.low) / gap)
            values = np.where(values < self.start, stretched, values)
        inner = values.clip(self.start, self.stop)
        scores: FloatArray = self._curve(inner) + self._slope(inner) * (values - inner)
        return (scores - self.centre) / self.scale

    def values(self, scores: FloatArray) -> FloatArray:
        """The inverse of `scores`, which is always within the bounds."""
        ends = np.array([self.start, self.stop])
        (first, last), slopes = self._curve(ends), self._slope(ends)
        scores = self.centre + self.scale * scores
        inner = scores.clip(first, last)
        values = self._inverse(inner)
        beyond = np.nonzero(scores != inner)
        excess = scores[beyond] - inner[beyond]
        continued = np.where(excess < 0, excess / slopes[0], excess / slopes[1])
        if self.excludes_low:
            gap = self.start - self.low
            closing = gap * np.expm1((continued / gap).clip(-30, 0))
            continued = np.where(excess < 0, closing, continued)
        values[beyond] = np.where(excess < 0, self.start, self.stop) + continued
        return values.clip(self.low, self.high, out=values)

    def log_slope(self, values: FloatArray) -> FloatArray:
        """The logarithm of the derivative of `scores`."""
        slopes: FloatArray = self._slope(values.clip(self.start, self.stop)) / self.scale
        if self.excludes_low:
            slopes *= np.maximum((self.start - self.low) / (values - self.low), 1.0)
        logarithms: FloatArray = np.log(slopes)
        return logarithms

    def standardised(self, values: FloatArray) -> "Transform":
        """The same transform, under which these values have mean 0 and variance 1."""
        scores = self._replace(centre=0.0, scale=1.0).scores(values)
        scale = float(scores.std()) if np.ptp(values) else 1.0
        return self._replace(centre=float(scores.mean()), scale=scale)

    def _poles(self) -> list[tuple[int, float]]:
        both = (1, self.low_pole), (-1, self.high_pole)
        return [(sign, pole) for sign, pole in both if np.isfinite(pole)]

    def _curve(self, values: FloatArray) -> FloatArray:
        scores = np.zeros(values.shape)
        for sign, pole in self._poles():
            scores += sign * special.boxcox(sign * (values - pole) / self.unit, self.power)
        return scores

    def _slope(self, values: FloatArray) -> FloatArray:
        slopes = np.zeros(values.shape)
        for sign, pole in self._poles():
            slopes += (sign * (values - pole) / self.unit) ** (self.power - 1) / self.unit
        return slopes

    def _inverse(self, scores: FloatArray) -> FloatArray:
        values: FloatArray
        if len(self._poles()) == 2:
            values = self.low_pole + (self.high_pole - self.low_pole) * special.expit(scores)
            return values
        ((sign, pole),) = self._poles()
        # NumPy's exp and powers are several times faster than SciPy's inv_boxcox.
        if self.power == 0:
            distances = np.exp(sign * scores)
        else:
            distances = np.maximum(1 + sign * self.power * scores, 0.0) ** (1 / self.power)
        values = pole + sign * self.unit * distances
        return values
