"""Choosing the transform, the kernel, alpha and the noise, and fitting the chosen model."""

from dataclasses import replace
from typing import Any

import numpy as np

from pnml._core.arrays import IntArray
from pnml._core.progress import step
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.learning import learn_kernel, linear_kernel
from pnml._features.kernel.sampling import sample_in_groups
from pnml._solvers.ridge.moments import Moments, RidgeFit
from pnml._tables.predictors.kernel_regression.basis import Basis
from pnml._tables.predictors.kernel_regression.calibration import Calibration
from pnml._tables.predictors.kernel_regression.left_out import MOST_ROWS_AT_ONCE
from pnml._tables.predictors.kernel_regression.predictor import KernelRegressor
from pnml._tables.predictors.kernel_regression.scales import all_blocks, noise_and_scales
from pnml._tables.predictors.kernel_regression.transforms import promising_transforms
from pnml._tables.predictors.kernel_regression.trials import Trial, Trials, residuals, typical_count
from pnml._tables.predictors.kernel_regression.wandering import Wandering
from pnml._tables.rows import TrainingRows
from pnml._tables.targets.bounds import bounds_of
from pnml._tables.targets.transform import Transform
from pnml._validation.calibration import effective_groups

_ALPHA_SPREAD = 1.0  # of the logarithm of alpha, about the learned kernel's noise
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
    transforms = promising_transforms(alone, known_bounds)
    step("learning the kernel")
    kernel = _learned_kernel(alone, transforms[0])
    step("choosing the penalty")
    choices = [training, alone] if may_drop_offset else [training]
    trials, trial = _best_trial(choices, rows, kernel, transforms)
    training = trials.training
    noise, scales = noise_and_scales(trials, trial)
    if noise is not None:
        (weighted,) = trials.run([trial.specification.transform], scales[rows])
        stretched = trials.stretched(trial, scales[trial.rows])
        trial = min(weighted, stretched, key=lambda each: _loss(training, each))
    step("fitting")
    specification = trial.specification
    ridge = specification.fit(training, rows, scales)
    if len(rows) < len(scales):
        blocks = all_blocks(training, trial, ridge, noise, scales)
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
    return min(found, key=lambda pair: _handicapped_loss(training, pair[1], transforms[0]))


def _handicapped_loss(training: TrainingRows, trial: Trial, likeliest: Transform) -> float:
    is_milder = trial.specification.transform != likeliest
    is_linear = not trial.specification.basis.kernel.joint_variance
    # A few large errors decide the RMSE of a small table. The likelihood, which chose the kernel
    # and the transform, is steadier, so a plainer model must beat them by more than chance would.
    handicap = (1 + _HANDICAP / np.sqrt(len(trial.rows))) ** (is_milder + is_linear)
    return float(_loss(training, trial) * np.sqrt(_inflation(training, trial)) * handicap)


def _loss(training: TrainingRows, trial: Trial) -> float:
    return float(np.sqrt(np.average(trial.errors**2, weights=training.counts[trial.rows])))


def _inflation(training: TrainingRows, trial: Trial) -> float:
    """As in Mallows's Cp, each number tuned on n rows makes their errors look 1 / n too small."""
    groups = training.holdout.groups
    n_tuned = trial.specification.basis.kernel.n_tuned + _OTHER_CHOICES
    return 1 + n_tuned / effective_groups(np.ones(len(groups)), groups)
