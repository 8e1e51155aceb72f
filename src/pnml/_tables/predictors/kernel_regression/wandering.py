"""In time, a target may wander in ways that no column shows. Later rows are then less certain."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.predictors.kernel_regression.calibration import Forecast
from pnml._tables.predictors.kernel_regression.trials import Trial
from pnml._tables.predictors.kernel_regression.validation import splits_of
from pnml._tables.rows import TrainingRows

# The rate rests on about five periods, and one that is too low does the more harm.
_CAUTION = 1.5


class Wandering(NamedTuple):
    """A random walk, whose variance grows by `rate` for each unit of time after the last row.

    `place` is the time's column in `Cells.amounts`, or -1. A row without a time is `usual_wait` on.
    """

    rate: float = 0.0
    place: int = -1
    last_time: float = 0.0
    usual_wait: float = 0.0

    @classmethod
    def fit(cls, training: TrainingRows, rows: IntArray, trial: Trial) -> Self:
        """From the held-out errors of a trial on `rows`. Neither estimate alone is steady."""
        times = training.holdout.times
        periods, waits = periods_and_waits(training, rows)
        periods, waits = periods[trial.rows], waits[trial.rows]
        errors = trial.scores - trial.forecast.location
        if times is None or not waits.any() or not errors.any():
            return cls()
        rate = max(
            _between_periods(errors, periods, waits), _within_periods(errors, periods, waits)
        )
        unit = np.mean((errors / trial.forecast.spread) ** 2)  # of a forecast's variances
        is_time = (training.cells.amounts == times[:, None]).all(axis=0)
        return cls(
            rate=float(_CAUTION * rate / unit),
            place=int(is_time.argmax()) if is_time.any() else -1,
            last_time=float(times.max()),
            usual_wait=float(waits.max()),
        )

    def added_to(self, forecast: Forecast, cells: Cells) -> Forecast:
        waits = np.full(len(cells.amounts), np.nan)
        if self.place >= 0:
            waits = (cells.amounts[:, self.place] - self.last_time).clip(0)
        variance = self.rate * np.nan_to_num(waits, nan=self.usual_wait)
        return forecast._replace(leverage=forecast.leverage + variance / forecast.noise)


def periods_and_waits(training: TrainingRows, rows: IntArray) -> tuple[IntArray, FloatArray]:
    """For each training row, the split of `rows` that holds it out, and how long after that
    split's last known row it came."""
    periods, waits = np.zeros(len(training.counts), dtype=np.intp), np.zeros(len(training.counts))
    holdout = training.holdout.take(rows)
    if holdout.times is not None:
        for number, (rest, held) in enumerate(splits_of(holdout)):
            periods[rows[held]] = number
            waits[rows[held]] = (holdout.times[held] - holdout.times[rest].max()).clip(0)
    return periods, waits


def _between_periods(errors: FloatArray, periods: IntArray, waits: FloatArray) -> float:
    """The rate that explains how far the periods' mean errors exceed chance."""
    sizes = np.bincount(periods)
    means, n_periods = np.bincount(periods, errors) / np.maximum(sizes, 1), np.count_nonzero(sizes)
    within = np.sum((errors - means[periods]) ** 2) / max(len(errors) - int(n_periods), 1)
    return max(float((sizes @ means**2 - n_periods * within) / waits.sum()), 0.0)


def _within_periods(errors: FloatArray, periods: IntArray, waits: FloatArray) -> float:
    """The rate that explains why errors a third of a period apart differ more than neighbours."""
    order = np.lexsort((waits, periods))

    def differences(lag: int) -> tuple[FloatArray, FloatArray]:
        is_pair = periods[order[lag:]] == periods[order[:-lag]]
        later, earlier = order[lag:][is_pair], order[:-lag][is_pair]
        return (errors[later] - errors[earlier]) ** 2, waits[later] - waits[earlier]

    near, near_waits = differences(1)
    far, far_waits = differences(max(len(errors) // len(np.unique(periods)) // 3, 2))
    if not len(far) or far_waits.mean() <= near_waits.mean():
        return 0.0
    excess = far.mean() - near.mean() * (1 + 2 / np.sqrt(len(far)))  # less about a standard error
    return max(float(excess / (far_waits.mean() - near_waits.mean())), 0.0)
