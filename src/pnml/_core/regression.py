"""The result that users of a regressor hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from pnml._core.arrays import FloatArray
from pnml._core.evidence import check_confidence_level

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class RegressionAssessment:
    """The Gaussian pNML distribution and the regret for a set of rows. Logarithms are natural.

    Attributes
    ----------
    mean : array of shape (rows,)
        The centre of the distribution, which is the prediction of the plain fit.
    std : array of shape (rows,)
        Its standard deviation: the noise level times ``exp(regret)``.
    regret : array of shape (rows,)
        0 where the training data settle the answer, and infinite where the model could be made
        to give any answer.
    index : pandas.Index or None
        The index of the frame that was assessed, if it had one.
    evidence : array of shape (rows,) or None
        How many training rows like this one the answer rests on: the mean of that many targets
        would be as precise. It is one over the row's leverage, whatever the `train_weight`.
    """

    mean: FloatArray
    std: FloatArray
    regret: FloatArray
    index: Any = None
    evidence: FloatArray | None = None

    @property
    def prediction(self) -> FloatArray:
        """The same as `mean`."""
        return self.mean

    def log_density(self, y: ArrayLike) -> FloatArray:
        """The log-density of each row's target. Minus infinity where `std` is infinite."""
        targets = self._checked_targets(y)
        with np.errstate(all="ignore"):
            distance = (targets - self.mean) / self.std
            density = -0.5 * (distance**2 + np.log(2 * np.pi)) - np.log(self.std)
        point_mass = np.where(targets == self.mean, np.inf, -np.inf)
        return np.where(self.std == 0, point_mass, density)

    def interval(self, *, confidence_level: float = 0.9) -> FloatArray:
        """The central interval of each row's Gaussian, of shape (rows, 2).

        Its coverage rests on the model. That of `PNMLRegressor.predict_interval` does not.
        """
        check_confidence_level(confidence_level)
        reach = -ndtri((1 - confidence_level) / 2) * self.std
        return np.column_stack([self.mean - reach, self.mean + reach])

    def to_frame(self) -> pd.DataFrame:
        """Return the columns ``prediction``, ``std`` and ``regret``."""
        import pandas as pd

        columns = {"prediction": self.mean, "std": self.std, "regret": self.regret}
        return pd.DataFrame(columns, index=self.index)

    def _checked_targets(self, y: ArrayLike) -> FloatArray:
        targets = np.asarray(y, dtype=np.float64)
        if targets.shape != self.mean.shape:
            raise ValueError(
                f"y has shape {targets.shape}; it needs one target for each of the "
                f"{len(self.mean)} rows."
            )
        if not np.isfinite(targets).all():
            raise ValueError("y contains NaN or infinity.")
        return targets


def widening(leverage: FloatArray, train_weight: float) -> FloatArray:
    """``h / lambda``: the normaliser of the genie, less one."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = leverage / train_weight
    # A leverage of 0 or infinity gives the same answer at every lambda, so at the two ends too.
    return np.where(np.isnan(ratio), leverage, ratio)


def gaussian_pnml(
    mean: FloatArray, leverage: FloatArray, *, sigma: float, train_weight: float, index: Any
) -> RegressionAssessment:
    """Normalise the genie, whose residual is that of the plain fit over ``1 + h / lambda``."""
    excess = widening(leverage, train_weight)
    std = np.multiply(sigma, 1 + excess, out=np.full(len(mean), np.inf), where=excess < np.inf)
    with np.errstate(divide="ignore", over="ignore"):
        evidence = 1 / leverage
    return RegressionAssessment(
        mean=mean, std=std, regret=np.log1p(excess), index=index, evidence=evidence
    )
