"""How far each interval reaches below and above its row's location, on the transform's scale."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.intervals import studentized_reach
from pnml._solvers.ridge.moments import RidgeFit
from pnml._solvers.ridge.spectrum import TrainingFit
from pnml._tables.predictors.kernel_regression.calibration import Forecast

_LEAST_SLACK = 1e-12
_CELLS_AT_ONCE = 2**15  # so that the arrays of a slice stay in the cache


def training_fit(
    ridge: RidgeFit, features: FloatArray, targets: FloatArray, weights: FloatArray
) -> TrainingFit:
    """How a fit treats its own rows, if they are independent."""
    leverage = ridge.leverage(ridge.whitened(features))
    slack = np.maximum(1 - weights * leverage, _LEAST_SLACK)
    residual = targets - ridge.predict(features)
    return TrainingFit(residual, slack, residual / slack, leverage / slack)


class FullConformal(NamedTuple):
    """Independent training rows, each divided by the size of its noise."""

    fit: TrainingFit
    whitened: FloatArray
    intercept: FloatArray

    @classmethod
    def of(
        cls, ridge: RidgeFit, features: FloatArray, targets: FloatArray, weights: FloatArray
    ) -> Self:
        fit, roots = training_fit(ridge, features, targets, weights), np.sqrt(weights)
        whitened = ridge.whitened(features) * roots[:, None]
        return cls(fit._replace(residual=fit.residual * roots), whitened, roots / ridge.total)

    def reach(self, whitened: FloatArray, forecast: Forecast, level: float) -> FloatArray:
        """Exact for the refits to every target of each new row. Of shape (rows, 2)."""
        n_known = len(self.intercept)
        needed = int(min((1 - level) * (n_known + 1) + 1e-9, n_known))
        reach = np.full((len(whitened), 2), np.inf)
        if needed:
            scales = np.sqrt(forecast.noise)[:, None]
            influence = (whitened @ self.whitened.T + self.intercept) / scales
            step = max(_CELLS_AT_ONCE // n_known, 1)
            for rows in (slice(start, start + step) for start in range(0, len(reach), step)):
                reach[rows] = scales[rows] * studentized_reach(
                    self.fit, np.ones(n_known), influence[rows], forecast.leverage[rows], needed
                )
        return reach
