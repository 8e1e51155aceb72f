"""What the errors on held-out rows say about a new row's mean, spread and interval."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.regression import widening
from pnml._tables.targets.transform import Transform
from pnml._validation.calibration import conformal_quantile

_N_TYPICAL_ERRORS = 40
_LEAST_NOISE = 1e-24
_TRAIN_WEIGHTS = (1.0, 2.0, 4.0, 8.0, 16.0)


class Forecast(NamedTuple):
    """Rows on the transform's scale. Variances are relative to the noise of a row of weight 1.

    `noise` is what no number of rows would remove. `leverage` is the variance of `location` over
    the row's own noise.
    """

    location: FloatArray
    noise: FloatArray
    leverage: FloatArray

    @property
    def spread(self) -> FloatArray:
        """The standard deviation of the target about `location`."""
        return np.sqrt(self.noise * (1 + self.leverage))


class Smearing(NamedTuple):
    """Duan's estimate of the mean: the average of the targets that typical errors would give.

    The errors are the same for every row. Stretched by a row's own noise, those of a target that
    is mostly 0 would reach far along the transform's tail, and inflate its mean.
    """

    errors: FloatArray

    @classmethod
    def fit(cls, forecast: Forecast, scores: FloatArray) -> Self:
        errors = np.sort(scores - forecast.location)
        # Repeats make the errors divide into equal parts, each of which its mean stands for.
        parts = np.repeat(errors - errors.mean(), _N_TYPICAL_ERRORS).reshape(_N_TYPICAL_ERRORS, -1)
        return cls(parts.mean(axis=1))

    def means(self, forecast: Forecast, transform: Transform) -> FloatArray:
        if transform.power == 1:  # least squares has already estimated the mean
            return transform.values(forecast.location)
        means: FloatArray = transform.values(forecast.location[:, None] + self.errors).mean(axis=1)
        return means.clip(transform.low, transform.high)


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """The held-out errors, each over its row's spread, and the numbers that follow from them.

    Attributes
    ----------
    errors, counts, groups : of the held-out rows.
    inflation : how much larger errors are on rows that had no part in the tuning.
    train_weight, sigma : the pNML Gaussian's scale is ``sigma * sqrt(noise) * (1 + h / lambda)``.
    """

    errors: FloatArray
    counts: FloatArray
    groups: IntArray
    inflation: float
    train_weight: float
    sigma: float

    @classmethod
    def fit(
        cls,
        forecast: Forecast,
        scores: FloatArray,
        counts: FloatArray,
        groups: IntArray,
        inflation: float,
        train_weight: float | None,
    ) -> Self:
        """Take the lambda with the highest held-out density, unless it is given."""
        errors = scores - forecast.location

        def sigma_and_loss(weight: float) -> tuple[float, float]:
            scales = np.sqrt(forecast.noise) * (1 + forecast.leverage / weight)
            sigma = float(np.sqrt(np.mean((errors / scales) ** 2)))
            return sigma, round(float(np.log(scales * (sigma + 1e-12)).mean()), 6)

        if train_weight is None:
            train_weight = min(_TRAIN_WEIGHTS, key=lambda weight: sigma_and_loss(weight)[1])
        return cls(
            errors=errors / forecast.spread,
            counts=counts,
            groups=groups,
            inflation=inflation,
            train_weight=float(train_weight),
            sigma=inflation * sigma_and_loss(train_weight or 1.0)[0],  # at 0 no sigma is best
        )

    def with_own_feature(self, forecast: Forecast, strangeness: FloatArray) -> Forecast:
        """A feature that is 0 on every training row, so that only the penalty restrains its weight.

        At a strangeness of 1 it makes a row worth less than one training row, and its spread at
        least that of all the targets.
        """
        noise = max(self.sigma**2, _LEAST_NOISE) * forecast.noise
        size = np.log2(1 + strangeness)  # more would only make wide intervals absurd
        own = size * (2 + size / noise)
        return forecast._replace(leverage=forecast.leverage + own)

    def scale(self, forecast: Forecast) -> FloatArray:
        """That of the pNML Gaussian."""
        excess = widening(forecast.leverage, self.train_weight)
        scale: FloatArray = np.full(len(excess), np.inf)
        at_no_leverage = self.sigma * np.sqrt(forecast.noise)
        np.multiply(at_no_leverage, 1 + excess, out=scale, where=excess < np.inf)
        return scale

    def limit(self, confidence_level: float) -> float:
        """The conformal quantile of the errors' sizes. A new row may be drawn from the distinct
        rows, or in proportion to their counts, and the larger of the two limits covers both."""
        sizes = np.abs(self.errors)
        distinct = conformal_quantile(sizes, np.ones(len(sizes)), self.groups, confidence_level)
        counted = conformal_quantile(sizes, self.counts, self.groups, confidence_level)
        return max(distinct, counted) if counted < np.inf else distinct
