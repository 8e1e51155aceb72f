"""Forecasts for the training rows, each from a fit that has not seen the row's group."""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._features.kernel.sampling import sample_in_groups
from pnml._solvers.ridge.moments import RidgeFit
from pnml._tables.predictors.kernel_regression.calibration import Forecast
from pnml._tables.predictors.kernel_regression.intervals import training_fit
from pnml._tables.predictors.kernel_regression.specification import Specification
from pnml._tables.predictors.kernel_regression.validation import splits_of
from pnml._tables.rows import TrainingRows

# Tuning holds the features of its rows in memory, and so takes a sample of a larger table.
MOST_ROWS_AT_ONCE = 8000


def left_out_forecast(
    specification: Specification, training: TrainingRows, ridge: RidgeFit, scales: FloatArray
) -> Forecast:
    """`ridge` is the fit to all rows. Each split of a large table is fitted to a sample, as it
    was in tuning."""
    location, variance, leftover = np.empty((3, len(scales)))
    splits = splits_of(training.holdout, every_row=True)
    for rest, held in splits:
        known = rest[sample_in_groups(training.holdout.groups[rest], MOST_ROWS_AT_ONCE)]
        fit = specification.fit(training, known, scales)
        for rows, encoded in specification.blocks(training, held):
            location[rows] = fit.predict(encoded.features) + encoded.baseline
            variance[rows] = fit.leverage(fit.whitened(encoded.features))
            leftover[rows] = encoded.leftover
    if not splits:
        for rows, encoded in specification.blocks(training, np.arange(len(scales))):
            columns, noise = specification.labelled(training, rows, encoded, scales[rows])
            own = training_fit(ridge, encoded.features, columns[:, -1], noise.weights)
            location[rows] = columns[:, -1] - own.left_out_residual + encoded.baseline
            variance[rows], leftover[rows] = own.left_out_leverage, encoded.leftover
    return specification.forecast(location, variance, leftover, scales)
