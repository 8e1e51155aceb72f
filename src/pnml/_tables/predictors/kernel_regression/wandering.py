"""In time, a target may wander in ways that no column shows. Later rows are then less certain."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.predictors.kernel_regression.calibration import Forecast
from pnml._tables.predictors.kernel_regression.validation import splits_of
from pnml._tables.rows import TrainingRows
from pnml._validation.holdout import Holdout

# The rate rests on about five periods, so it can well be a third of the true one.
_CAUTION = 3.0


class Wandering(NamedTuple):
    """A random walk, whose variance grows by `rate` for each unit of time after a fit's last row.

    `place` is the time's column in `Cells.amounts`, or -1. A row without a time is `usual_wait` on.
    """

    rate: float = 0.0
    place: int = -1
    last_time: float = 0.0
    usual_wait: float = 0.0

    @classmethod
    def fit(
        cls, training: TrainingRows, periods: IntArray, waits: FloatArray, errors: FloatArray
    ) -> Self:
        """From how far each held-out period's mean error exceeds chance.

        `errors` are on the scale on which the forecasts' variances are 1.
        """
        times = training.holdout.times
        if times is None or not waits.any():
            return cls()
        sizes = np.bincount(periods)
        means = np.bincount(periods, errors) / np.maximum(sizes, 1)
        n_periods = np.count_nonzero(sizes)
        within = np.sum((errors - means[periods]) ** 2) / max(len(errors) - n_periods, 1)
        excess = sizes @ means**2 / within - n_periods if within else 0.0
        is_time = (training.cells.amounts == times[:, None]).all(axis=0)
        return cls(
            rate=float(max(excess, 0.0) / waits.sum()),
            place=int(is_time.argmax()) if is_time.any() else -1,
            last_time=float(times.max()),
            usual_wait=float(waits.max()),
        )

    def of_new(self, forecast: Forecast, cells: Cells) -> Forecast:
        waits = np.full(len(cells.amounts), np.nan)
        if self.place >= 0:
            waits = (cells.amounts[:, self.place] - self.last_time).clip(0)
        return self.after(forecast, _CAUTION * np.nan_to_num(waits, nan=self.usual_wait))

    def after(self, forecast: Forecast, waits: FloatArray) -> Forecast:
        leverage = forecast.leverage + self.rate * waits * (1 + forecast.leverage)
        return forecast._replace(leverage=leverage)


def periods_and_waits(holdout: Holdout) -> tuple[IntArray, FloatArray]:
    """The split that holds out each row, and how long after that split's last row it came."""
    periods, waits = np.zeros(len(holdout.groups), dtype=np.intp), np.zeros(len(holdout.groups))
    if holdout.times is not None:
        for number, (rest, held) in enumerate(splits_of(holdout)):
            periods[held] = number
            waits[held] = (holdout.times[held] - holdout.times[rest].max()).clip(0)
    return periods, waits
