"""The result that users of `TableRegressor` hold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray
from pnml._core.regression import RegressionAssessment
from pnml._tables.targets.distribution import TransformedGaussian
from pnml._tables.targets.transform import Transform

_COLUMNS = ("prediction", "lower", "upper", "regret", "verdict", "reason", "evidence", "novelty")


@dataclass(frozen=True, kw_only=True, eq=False)
class TableRegressionAssessment(RegressionAssessment):
    """A `RegressionAssessment` with an interval, a verdict and a reason for each row.

    The pNML distribution is Gaussian on the scale of the target's transform. Everything here is in
    the target's own units, where it may be skewed, and lies within the target's bounds.

    Attributes
    ----------
    mean : array of shape (rows,)
        The prediction, which estimates the mean of the target and not its median.
    std : array of shape (rows,)
        The standard deviation of the pNML distribution.
    lower, upper : arrays of shape (rows,)
        The ends of each row's conformal interval.
    verdict : array of shape (rows,)
        "ok" or "unfamiliar".
    reason : array of shape (rows,)
        Why a row is unfamiliar. Empty text if it is not.
    novelty : array of shape (rows,)
        Higher for a row whose columns are less like those of the training rows.
    """

    # Each is None only on the way to the user, until the part that knows it has filled it in.
    lower: Any = None
    upper: Any = None
    verdict: Any = None
    reason: Any = None
    novelty: Any = None
    # The Gaussian of each row on the transform's scale. Without these, it is `mean` and `std`.
    _transform: Transform | None = field(default=None, repr=False)
    _location: Any = field(default=None, repr=False)
    _scale: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.evidence is None:  # regret is read at lambda = 1, so it gives the leverage
            with np.errstate(divide="ignore", over="ignore"):
                object.__setattr__(self, "evidence", 1 / np.expm1(self.regret))

    def log_density(self, y: ArrayLike) -> FloatArray:
        """The log-density of each row's target, which is minus infinity outside the bounds.

        A bound holds all the probability that lies beyond it. For a target that is at a bound,
        this is the logarithm of that probability.
        """
        untransformed = super().log_density(y)  # which also checks y
        if self._transform is None:
            return untransformed
        return self._distribution(self._transform).log_density(np.asarray(y, dtype=np.float64))

    def interval(self, *, confidence_level: float = 0.9) -> FloatArray:
        """The central interval of each row's distribution, of shape (rows, 2).

        Its coverage rests on the model. That of `lower` and `upper` does not.
        """
        if self._transform is None:
            return super().interval(confidence_level=confidence_level)
        return self._distribution(self._transform).interval(confidence_level)

    def to_frame(self) -> pd.DataFrame:
        """Return ``prediction``, ``lower``, ``upper``, ``regret``, ``verdict``, ``reason``,
        ``evidence`` and ``novelty``."""
        columns = {name: getattr(self, name) for name in _COLUMNS}
        known = {name: values for name, values in columns.items() if values is not None}
        return pd.DataFrame(known, index=self.index)

    def _distribution(self, transform: Transform) -> TransformedGaussian:
        return TransformedGaussian(transform, self._location, self._scale)
