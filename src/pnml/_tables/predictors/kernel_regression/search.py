"""Choosing the transform, the kernel, alpha and the noise, and fitting the chosen model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.progress import step
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.learning import learn_kernel, linear_kernel
from pnml._features.kernel.sampling import sample, sample_in_groups
from pnml._solvers.ridge.held_out import LeaveOneOut
from pnml._solvers.ridge.moments import Moments, Noise, RidgeFit
from pnml._tables.predictors.kernel_regression.basis import Basis
from pnml._tables.predictors.kernel_regression.calibration import Calibration
from pnml._tables.predictors.kernel_regression.left_out import MOST_ROWS_AT_ONCE
from pnml._tables.predictors.kernel_regression.noise import NoiseScale
from pnml._tables.predictors.kernel_regression.predictor import KernelRegressor
from pnml._tables.predictors.kernel_regression.trials import Trial, Trials, residuals, typical_count
from pnml._tables.predictors.kernel_regression.wandering import Wandering, periods_and_waits
from pnml._tables.rows import TrainingRows
from pnml._tables.targets.bounds import Bounds, bounds_of
from pnml._tables.targets.candidates import candidate_transforms
from pnml._tables.targets.transform import Transform
from pnml._validation.calibration import effective_groups

_ROWS_FOR_THE_TRANSFORM = 500
_ALPHAS_FOR_THE_TRANSFORM = np.logspace(-4, 2, 13)
_CURVE_COSTS_NATS = 2.0  # a transform must earn this much over the straight line
_ALPHA_SPREAD = 1.0  # of the logarithm of alpha, about the learned kernel's noise
_LEAST_SKILL = 0.95  # errors must have less than this share of the variance
_HANDICAP = 0.5  # over the root of the rows: a little under the standard error of an RMSE
_OTHER_CHOICES = 2  # the transform and alpha


def fit(
    training: TrainingRows,
    *,
    train_weight: float | None,
    bounds: Any,
    may_drop_offset: bool = False,
) -> KernelRegressor:
    """Tune on up to `MOST_ROWS_AT_ONCE` rows, and fit to them all.

    With `may_drop_offset`, the kernel is learned as if there were no offset. It can then share the
    work with the offset, or do it alone if that validates better.
    """
    alone = replace(training, offset=None) if may_drop_offset else training
    known_bounds = bounds_of(training.targets, bounds)
    rows = np.sort(sample_in_groups(training.holdout.groups, MOST_ROWS_AT_ONCE))
    step("choosing a transform of the target")
    transforms = _transforms(alone, known_bounds)
    step("learning the kernel")
    kernel = _learned_kernel(alone, transforms[0])
    step("choosing the penalty")
    choices = [training, alone] if may_drop_offset else [training]
    trials, trial = _best_trial(choices, rows, kernel, transforms)
    training = trials.training
    noise, scales = _noise_scale(trials, trial)
    if noise is not None:
        (weighted,) = trials.run([trial.specification.transform], scales[rows])
        stretched = trials.stretched(trial, scales[trial.rows])
        trial = min(weighted, stretched, key=lambda each: _loss(training, each))
    step("fitting")
    specification = trial.specification
    ridge = specification.fit(training, rows, scales)
    if len(rows) < len(scales):
        blocks = _all_blocks(training, trial, ridge, noise, scales)
        ridge = RidgeFit.of(Moments.of(blocks), specification.alpha)
    counts, groups = training.counts[trial.rows] * 1.0, training.holdout.groups[trial.rows]
    inflation = _inflation(training, trial)
    return KernelRegressor(
        training=training,
        bounds=known_bounds,
        specification=specification,
        ridge=ridge,
        noise=noise,
        scales=scales,
        smearing=trial.smearing,
        wandering=Wandering.fit(training, rows, trial),
        calibration=Calibration.fit(
            trial.forecast, trial.scores, counts, groups, inflation, train_weight
        ),
        loss=_loss(training, trial) * specification.transform.unit,
    )


def _transforms(training: TrainingRows, bounds: Bounds) -> list[Transform]:
    """The transform under which left-out targets are likeliest, and then the straight line.

    The kernel is the prior's, so that it favours none of them.
    """
    candidates = candidate_transforms(training.targets, bounds)
    rows = sample(len(training.targets), _ROWS_FOR_THE_TRANSFORM)
    cells, targets = training.cells.take(rows), training.targets[rows]
    features = Basis.choose(learn_kernel(cells, targets, trust=0.0), cells).of(cells)[0]
    held = LeaveOneOut(features, np.ones(len(rows)))
    variances = 1 + held.leverages(_ALPHAS_FOR_THE_TRANSFORM)

    def cost(transform: Transform) -> float:
        scores = residuals(training, transform)[rows]
        errors = held.predictions(scores, _ALPHAS_FOR_THE_TRANSFORM) - scores[:, None]
        scale = (errors**2 / variances).mean(axis=0) + 1e-12
        nats = np.log(scale * variances).sum(axis=0).min() / 2 - transform.log_slope(targets).sum()
        return float(nats) + _CURVE_COSTS_NATS * (transform.power != 1)

    best = min(candidates, key=cost)
    return [best] if best is candidates[0] else [best, candidates[0]]


def _learned_kernel(training: TrainingRows, transform: Transform) -> TableKernel:
    scores = residuals(training, transform)
    varies = scores.std() > 1e-9
    kernel = learn_kernel(
        training.cells,
        (scores - scores.mean()) / (scores.std() if varies else 1.0),
        trust=float(varies),
        counts=training.counts,
        groups=training.holdout.groups,
    )
    # From here on, weights are relative to that of a row with the typical count.
    return replace(kernel, noise=kernel.noise / typical_count(training))


def _best_trial(
    choices: list[TrainingRows], rows: IntArray, kernel: TableKernel, transforms: list[Transform]
) -> tuple[Trials, Trial]:
    """The `choices` are the same rows, and differ in their offsets."""
    training = choices[0]
    holdout = training.holdout
    group_variance = (
        kernel.group_variance / kernel.noise * (1 < holdout.n_groups < len(holdout.groups))
    )
    found = []
    for candidate, spread in (kernel, _ALPHA_SPREAD), (linear_kernel(training.cells), np.inf):
        basis = Basis.choose(candidate, training.cells)
        encoded, prior = basis.of(training.cells.take(rows)), (kernel.noise, spread)
        for choice in choices:
            trials = Trials(choice, rows, basis, *encoded, group_variance, prior)
            found += [(trials, trial) for trial in trials.run(transforms)]
    return min(found, key=lambda pair: _handicapped_loss(training, pair[1]))


def _handicapped_loss(training: TrainingRows, trial: Trial) -> float:
    is_straight = trial.specification.transform.power == 1
    is_linear = not trial.specification.basis.kernel.joint_variance
    # A few large errors decide the RMSE of a small table. The likelihood, which chose the kernel
    # and the transform, is steadier, so a plainer model must beat them by more than chance would.
    handicap = (1 + _HANDICAP / np.sqrt(len(trial.rows))) ** (is_straight + is_linear)
    return float(_loss(training, trial) * np.sqrt(_inflation(training, trial)) * handicap)


def _loss(training: TrainingRows, trial: Trial) -> float:
    return float(np.sqrt(np.average(trial.errors**2, weights=training.counts[trial.rows])))


def _inflation(training: TrainingRows, trial: Trial) -> float:
    """As in Mallows's Cp, each number tuned on n rows makes their errors look 1 / n too small."""
    groups = training.holdout.groups
    n_tuned = trial.specification.basis.kernel.n_tuned + _OTHER_CHOICES
    return 1 + n_tuned / effective_groups(np.ones(len(groups)), groups)


def _noise_scale(trials: Trials, trial: Trial) -> tuple[NoiseScale | None, FloatArray]:
    """The model of the noise, and its size in each training row that the trials use."""
    training, forecast = trials.training, trial.forecast
    scales = np.ones(len(training.targets))
    errors = (trial.scores - forecast.location) / forecast.spread
    periods, waits = periods_and_waits(training, trials.rows)
    # The errors of one period are alike, as those of one group are.
    together = periods if waits.any() else training.holdout.groups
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


def _all_blocks(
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
