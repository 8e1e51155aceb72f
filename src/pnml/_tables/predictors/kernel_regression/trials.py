"""Candidate models, each with its alpha tuned and its forecasts for held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.ridge.held_out import HeldOut
from pnml._tables.predictors.kernel_regression.basis import Basis
from pnml._tables.predictors.kernel_regression.calibration import Forecast, Smearing
from pnml._tables.predictors.kernel_regression.specification import Specification
from pnml._tables.predictors.kernel_regression.validation import best_alpha, held_out
from pnml._tables.rows import TrainingRows
from pnml._tables.targets.transform import Transform

# The prior standard deviation of the factor by which a fit may shrink another model's predictions.
_OFFSET_SLOPE = 0.2
_USUAL_SHARE = 0.95


class Trial(NamedTuple):
    """`rows` are the held-out rows' positions among the training rows."""

    specification: Specification
    rows: IntArray
    forecast: Forecast
    smearing: Smearing
    scores: FloatArray
    errors: FloatArray  # of the predicted means, as shares of the targets' range


@dataclass(frozen=True, eq=False)
class Trials:
    """Fits to the training rows at the positions `rows`, on one basis."""

    training: TrainingRows
    rows: IntArray
    basis: Basis
    features: FloatArray
    leftover: FloatArray
    group_variance: float
    alpha_prior: tuple[float, float]

    def run(self, transforms: list[Transform], scales: FloatArray | None = None) -> list[Trial]:
        """One trial for each transform. `scales` is the size of the noise in each of the rows."""
        training, rows = self.training, self.rows
        scales = np.ones(len(rows)) if scales is None else scales
        offset = None if training.offset is None else training.offset[rows]
        held: HeldOut | None = None
        trials = []
        for transform in transforms:
            untuned = self._specification(transform)
            features, leftover, baseline = untuned.with_offset(self.features, self.leftover, offset)
            noise = untuned.noise(training, rows, leftover, scales)
            if held is None or offset is not None:  # only the baseline's feature ever changes
                held = held_out(features, noise, training.holdout.take(rows))
            scores = transform.scores(training.targets[rows])
            alpha, fitted = best_alpha(held, scores - baseline, noise.weights, self.alpha_prior)
            tuned, at = replace(untuned, alpha=alpha), held.rows
            variance = held.leverages(np.array([alpha]))[:, 0]
            forecast = tuned.forecast(fitted + baseline[at], variance, leftover[at], scales[at])
            trials.append(self._trial(tuned, rows[at], forecast))
        return trials

    def stretched(self, trial: Trial, scales: FloatArray) -> Trial:
        """A trial with even noise, whose held-out rows' distributions now have these sizes."""
        forecast = trial.forecast._replace(noise=trial.forecast.noise * scales**2)
        return self._trial(replace(trial.specification, is_weighted=False), trial.rows, forecast)

    def _trial(self, specification: Specification, rows: IntArray, forecast: Forecast) -> Trial:
        transform, targets = specification.transform, self.training.targets[rows]
        scores = transform.scores(targets)
        smearing = Smearing.fit(forecast, scores)
        errors = (smearing.means(forecast, transform) - targets) / transform.unit
        return Trial(specification, rows, forecast, smearing, scores, errors)

    def _specification(self, transform: Transform) -> Specification:
        training, noise = self.training, self.basis.kernel.noise
        spread = residuals(training, transform).std() if training.offset is not None else 0.0
        return Specification(
            basis=self.basis,
            transform=transform,
            offset_limits=_offset_limits(transform, training.targets),
            offset_weight=float(_OFFSET_SLOPE * np.sqrt(noise) / spread) if spread > 1e-9 else 0.0,
            alpha=noise,
            group_variance=self.group_variance,
            usual_leftover=float(np.quantile(self.leftover, _USUAL_SHARE)),
            typical_count=typical_count(training),
        )


def residuals(training: TrainingRows, transform: Transform) -> FloatArray:
    """The scores of the targets, less those of the offsets if there are any."""
    scores = transform.scores(training.targets)
    if training.offset is not None:
        limits = _offset_limits(transform, training.targets)
        scores -= transform.scores(training.offset.clip(*limits))
    return scores


def typical_count(training: TrainingRows) -> float:
    return float(1 / np.mean(1 / training.counts))


def _offset_limits(transform: Transform, targets: FloatArray) -> FloatArray:
    if transform.power == 1:
        floor = transform.start if transform.excludes_low else transform.low
        return np.array([floor, transform.high])
    ceiling = targets.max() if np.isfinite(transform.high_pole) else transform.high
    return np.array([targets.min(), ceiling])
