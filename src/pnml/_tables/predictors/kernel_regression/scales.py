"""The size of the noise in each training row, whether or not tuning held the row out."""

from collections.abc import Iterator

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.moments import Noise, RidgeFit
from pnml._tables.predictors.kernel_regression.noise import NoiseScale, variance_of_sizes
from pnml._tables.predictors.kernel_regression.trials import Trial, Trials
from pnml._tables.predictors.kernel_regression.wandering import periods_and_waits
from pnml._tables.rows import TrainingRows

_LEAST_SKILL = 0.95  # errors must have less than this share of the variance


def noise_and_scales(trials: Trials, trial: Trial) -> tuple[NoiseScale | None, FloatArray]:
    """The model of the noise, and its size in each training row that the trials use."""
    training, forecast = trials.training, trial.forecast
    scales = np.ones(len(training.targets))
    errors = (trial.scores - forecast.location) / forecast.spread
    periods, waits = periods_and_waits(training, trials.rows)
    together = training.holdout.groups
    if waits.any():  # the errors of one period may be alike, as those of one group are
        ways = [periods, together] if training.holdout.is_grouped else [periods]
        together = max(ways, key=lambda each: variance_of_sizes(errors, each[trial.rows]))
    groups = np.unique(together[trial.rows], return_inverse=True)[1]
    # The held-out predictions of a model without skill are the mean of the other rows, which falls
    # as a row's own target rises. They would give that row's error away.
    has_skill = np.var(trial.scores - forecast.location) < _LEAST_SKILL * np.var(trial.scores)
    location = forecast.location * has_skill
    found = NoiseScale.fit(training.cells.take(trial.rows), location, errors, groups)
    if found is None:
        return None, scales
    noise, scales[trial.rows] = found
    # In time, the earliest rows are never held out.
    if len(early := np.setdiff1d(trials.rows, trial.rows)):
        ridge = trial.specification.fit(training, trials.rows, scales)
        for rows, encoded in trial.specification.blocks(training, early):
            location = ridge.predict(encoded.features) + encoded.baseline
            scales[rows] = noise.of(training.cells.take(rows), location)
    return noise, scales


def all_blocks(
    training: TrainingRows,
    trial: Trial,
    ridge: RidgeFit,
    noise: NoiseScale | None,
    scales: FloatArray,
) -> Iterator[tuple[FloatArray, Noise]]:
    """Every training row for `Moments`. On the way, `scales` gets those that tuning did not see."""
    is_known = np.isin(np.arange(len(scales)), trial.rows)
    for rows, encoded in trial.specification.blocks(training, np.arange(len(scales))):
        if noise is not None:
            location = ridge.predict(encoded.features) + encoded.baseline
            modelled = noise.of(training.cells.take(rows), location)
            scales[rows] = np.where(is_known[rows], scales[rows], modelled)
        yield trial.specification.labelled(training, rows, encoded, scales[rows])
