"""Results for a transformed target, taken back to the target's own units."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from pnml._core.arrays import FloatArray
from pnml._core.regression import RegressionAssessment

if TYPE_CHECKING:
    import pandas as pd

_ONE_DEVIATION = float(erf(np.sqrt(0.5)))  # the share of a Gaussian within one standard deviation
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class TargetUnits:
    """A fitted, monotone transformer of the target, on vectors that may leave its domain."""

    transformer: Any

    def forward(self, targets: FloatArray) -> FloatArray:
        return _applied(self.transformer.transform, targets)

    def inverse(self, values: FloatArray) -> FloatArray:
        return _applied(self.transformer.inverse_transform, values)

    def interval(self, centre: FloatArray, ends: FloatArray) -> FloatArray:
        """The targets that the transform takes to between `ends`, of shape (rows, 2).

        An end can lie where no target goes, as -1 does under a square root. It then gives way to
        the least or the greatest target that there can be.
        """
        middle = self.inverse(centre)
        falls = self.forward(middle + _STEP * (np.abs(middle) + _STEP)) < self.forward(middle)
        ends = np.where(falls[:, None], ends[:, ::-1], ends)
        found = []
        for end, side, limit in zip(ends.T, (-1, 1), (self._least(), np.inf), strict=True):
            target = self.inverse(end)
            further = self.inverse(end + _STEP * (end - centre))
            with np.errstate(invalid="ignore"):
                is_real = (side * (target - middle) >= 0) & (side * (further - target) >= 0)
            found.append(np.where(is_real, target, limit))
        return np.column_stack(found)

    def log_slope(self, targets: FloatArray) -> FloatArray:
        """The logarithm of the transform's derivative, which a density in its units needs."""
        step = _STEP * np.maximum(np.abs(targets), _STEP)
        with np.errstate(divide="ignore"):
            rise = self.forward(targets + step) - self.forward(targets)
            slope: FloatArray = np.log(np.abs(rise) / step)
        return slope

    def _least(self) -> float:
        try:
            return -np.inf if np.isfinite(self.forward(np.array([-_STEP]))).all() else 0.0
        except ValueError:  # Box-Cox raises, where a logarithm gives NaN
            return 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class TransformedAssessment(RegressionAssessment):
    """The assessment of a ``TransformedTargetRegressor``, in the target's own units.

    `mean` is that regressor's prediction, and `std` is half the width of the central 68%. What
    has no unit, such as regret or a verdict, is that of `transformed`, the inner assessment.
    """

    transformed: Any
    units: TargetUnits

    @classmethod
    def of(cls, transformed: Any, units: TargetUnits) -> TransformedAssessment:
        ends = transformed.interval(confidence_level=_ONE_DEVIATION)
        return cls(
            mean=units.inverse(transformed.mean),
            std=np.diff(units.interval(transformed.mean, ends))[:, 0] / 2,
            regret=transformed.regret,
            evidence=transformed.evidence,
            index=transformed.index,
            transformed=transformed,
            units=units,
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("verdict", "reason", "novelty"):
            return getattr(self.transformed, name)
        if name in ("lower", "upper"):
            ends = np.column_stack([self.transformed.lower, self.transformed.upper])
            return self.units.interval(self.transformed.mean, ends)[:, int(name == "upper")]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def log_density(self, y: ArrayLike) -> FloatArray:
        """The log-density of each row's target, per unit of the target itself."""
        targets = self._checked_targets(y)
        density: FloatArray = self.transformed.log_density(self.units.forward(targets))
        return density + self.units.log_slope(targets)

    def interval(self, *, confidence_level: float = 0.9) -> FloatArray:
        """The central interval of each row's distribution, of shape (rows, 2)."""
        ends = self.transformed.interval(confidence_level=confidence_level)
        return self.units.interval(self.transformed.mean, ends)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns of the inner assessment, in the target's own units."""
        frame = self.transformed.to_frame()
        with_units = frame.columns.intersection(["prediction", "std", "lower", "upper"])
        return frame.assign(**{name: getattr(self, name) for name in with_units})


def _applied(function: Any, values: FloatArray) -> FloatArray:
    """`function` of a column at the finite values, which alone scikit-learn takes, else NaN."""
    result, finite = np.full(len(values), np.nan), np.isfinite(values)
    if finite.any():
        # Going beyond the domain is expected, and the NaN that it gives is dealt with.
        with warnings.catch_warnings(action="ignore"):
            result[finite] = np.ravel(function(values[finite, None]))
    return result
