"""Choosing the classifier's kernel, C and lambda from the training rows.

Left-out losses are noisy, and the kernel has seen every label, which flatters a weak penalty. So C
and lambda are not the best of their grids. Each is a weighted geometric mean of its grid, under a
prior that leans towards caution as far as the classes overlap.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import softmax

from pnml._core.arrays import FloatArray
from pnml._core.assessment import log_normaliser
from pnml._core.progress import step
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.learning import learn_kernel
from pnml._features.kernel.sampling import sample_in_groups
from pnml._tables.predictors.kernel_classification.landmark_kernel import (
    LandmarkKernel,
    affordable_components,
)
from pnml._tables.predictors.kernel_classification.offset_weight import stacking_weights
from pnml._tables.predictors.kernel_classification.prior import Laplace, Prior
from pnml._tables.predictors.kernel_classification.whole_kernel import WholeKernel
from pnml._tables.rows import TrainingRows
from pnml._validation.calibration import effective_groups

_INTERCEPT_VARIANCE = 4.0
# With this many rows outside the largest class, labels shape the kernel half as much as numbers.
_HALF_TRUST = 60
# C is tried at up to this many steps of this factor on either side of what the kernel suggests.
_MOST_STEPS, _STEP = 4, 3.0
_TRAIN_WEIGHTS = np.array([4096.0, 16.0, 4.0])
# A setting must win by this many nats to get e times the weight.
_TEMPERATURE = 2.0
_NEGLIGIBLE = 2.5  # the search turns back at a log-weight this far under the best
# The prior's log-weight falls with the square of C's step, and with the step times the root of the
# number of tuned hyperparameters. It rises with each step down the grid of lambda.
_C_PRECISION, _C_CAUTION, _LAMBDA_CAUTION = 0.4, 0.1, 1.5
# The prior counts half where the left-out loss is this share of that of the base rates.
_HALF_OVERLAP = 0.12
# The whole kernel takes up to so many rows, and so many entries in its factors.
_FEW_ROWS, _MOST_WHOLE_ROWS, _MOST_WHOLE_ENTRIES = 500, 2000, 1.2e7
_MOST_TUNING_ROWS = 12_000
# The search for a correction starts at this share of the size of a fit without the offset, or more.
_LEAST_CORRECTION = 0.1

KernelModel = WholeKernel | LandmarkKernel


class Choice(NamedTuple):
    """The chosen fit and lambda, and the fit's view of the rows that are held out from it."""

    model: KernelModel
    train_weight: float
    held_out: Laplace


def search(training: TrainingRows, train_weight: float | None, *, may_drop_offset: bool) -> Choice:
    """With `may_drop_offset`, the offset gets no weight unless it lowers the held-out loss."""
    step("learning the kernel")
    kernel = _learned_kernel(training)
    step("tuning the penalty")
    totals = np.bincount(training.targets, training.counts)
    # Least squares on the labels stood in for the logistic loss, whose curvature is about 1 / 4.
    start = (4 if len(totals) == 2 else 2) / kernel.noise
    prior = Prior(start, _INTERCEPT_VARIANCE, np.log(totals / totals.sum()), offset_weight=0.0)
    rows = np.sort(sample_in_groups(training.holdout.groups, _MOST_TUNING_ROWS))
    model: KernelModel
    if _suits_the_whole_kernel(training):
        model = WholeKernel.of(training, kernel, prior)
    else:
        model = LandmarkKernel.of(
            training.take(rows), kernel, prior, affordable_components(training)
        )
    model, overlap = _tuned_penalty(model)
    if training.offset is not None:
        step("tuning the correction")
        model, overlap = _with_offset(model, overlap, may_drop_offset)
    if isinstance(model, LandmarkKernel):
        step("fitting")
        model = model.extended(training, rows)
    if may_drop_offset and not model.prior.offset_weight:
        model = replace(model, training=replace(training, offset=None))
    held_out = model.held_out()
    if train_weight is None:
        step("tuning lambda")
        losses = np.array([_loss(training, held_out, weight) for weight in _TRAIN_WEIGHTS])
        caution = overlap * _LAMBDA_CAUTION * np.arange(len(losses))
        train_weight = np.exp(softmax(caution - losses / _TEMPERATURE) @ np.log(_TRAIN_WEIGHTS))
    return Choice(model, float(train_weight), held_out)


def _log_proba(held_out: Laplace, train_weight: float) -> FloatArray:
    log_genie = held_out.log_genie(train_weight)
    log_proba: FloatArray = log_genie - log_normaliser(log_genie)[:, None]
    return log_proba


def _learned_kernel(training: TrainingRows) -> TableKernel:
    counts, groups = training.counts, training.holdout.groups
    flags = np.eye(training.targets.max() + 1)[training.targets]
    contrasts = (flags - flags.mean(axis=0)) @ linalg.helmert(flags.shape[1]).T
    contrasts /= np.sqrt(contrasts.var(axis=0).mean())
    others = (1 - (counts @ flags).max() / counts.sum()) * effective_groups(counts, groups)
    trust = others / (others + _HALF_TRUST)
    # Least squares would take labels that nearly separate for exact, and bend around wrong ones.
    return learn_kernel(
        training.cells, contrasts, trust=trust, counts=counts, groups=groups, least_noise=0.1
    )


def _suits_the_whole_kernel(training: TrainingRows) -> bool:
    n_rows, n_classes = len(training.counts), int(training.targets.max()) + 1
    if n_rows <= _FEW_ROWS:
        return True
    if training.offset is not None:  # a correction needs few components
        return n_rows * n_classes <= _MOST_WHOLE_ROWS
    return n_rows <= _MOST_WHOLE_ROWS and n_rows**2 * (n_classes - 1) <= _MOST_WHOLE_ENTRIES


def _with_offset(alone: KernelModel, overlap: float, may_drop: bool) -> tuple[KernelModel, float]:
    """Weigh the offset against the fit without it, and tune C again for the correction."""
    training, prior, held_out = alone.training, alone.prior, alone.held_out(with_covariances=False)
    assert training.offset is not None
    # Each hyperparameter that the labels have set flatters the kernel by about one nat.
    optimism = alone.kernel.n_tuned
    weight, own_weight = stacking_weights(
        partial(_summed, training, held_out),
        prior.base_rates,
        training.offset[held_out.rows],
        _log_proba(held_out, np.inf),
        optimism,
    )
    C = prior.C * max(own_weight, _LEAST_CORRECTION) ** 2
    first = alone.at(prior._replace(C=C, offset_weight=weight), exactly=True)
    corrected = _tuned_penalty(first)
    if not own_weight and _plain_loss(corrected[0]) > _plain_loss(first) - optimism - _TEMPERATURE:
        corrected = first, 0.0  # the offset needs no correction, nor any tempering by lambda
    to_beat = _loss(training, held_out, np.inf) - _TEMPERATURE
    if may_drop and not (weight and _plain_loss(corrected[0]) < to_beat):
        return alone, overlap
    return corrected


def _plain_loss(model: KernelModel) -> float:
    return _loss(model.training, model.held_out(with_covariances=False), np.inf)


def _tuned_penalty(first: KernelModel) -> tuple[KernelModel, float]:
    """The fit at the chosen C, and how much the classes overlap, from 0 to 1."""
    training, prior, held_out = first.training, first.prior, first.held_out(with_covariances=False)
    guess = np.broadcast_to(
        first.prior.base_rates, (len(held_out.rows), held_out.logits.shape[1] + 1)
    )
    guess_loss = _summed(training, held_out, guess)
    losses, fits = {0: _loss(training, held_out, np.inf)}, {0: first}

    def log_weights() -> tuple[FloatArray, FloatArray, float]:
        steps, values = np.array(list(losses.items())).T
        share = (values.min() + 1) / (guess_loss + 1)
        overlap = share**2 / (share**2 + _HALF_OVERLAP**2)
        caution = _C_PRECISION * steps**2 / 2 + _C_CAUTION * np.sqrt(first.kernel.n_tuned) * steps
        return steps, -values / _TEMPERATURE - overlap * caution, float(overlap)

    for direction in -1, 1:
        for place in range(direction, direction * (_MOST_STEPS + 1), direction):
            fits[place] = fits[place - direction].at(prior._replace(C=prior.C * _STEP**place))
            losses[place] = _plain_loss(fits[place])
            # Each fit holds a Gram matrix and its factors.
            fits = {0: first, place: fits[place]}
            weights = log_weights()[1]
            if weights[-1] < weights.max() - _NEGLIGIBLE:
                break
    steps, weights, overlap = log_weights()
    C = prior.C * _STEP ** float(softmax(weights) @ steps)
    return first.at(prior._replace(C=C), exactly=True), overlap


def _loss(training: TrainingRows, held_out: Laplace, train_weight: float) -> float:
    return _summed(training, held_out, _log_proba(held_out, train_weight))


def _summed(training: TrainingRows, held_out: Laplace, log_proba: FloatArray) -> float:
    """The log-loss of the held-out rows, in which each group counts as about one row."""
    rows = held_out.rows
    labels, counts = training.targets[rows], training.counts[rows]
    # A class of one row cannot be predicted without it, by any of the fits.
    is_scored = np.bincount(training.targets, training.counts)[labels] > counts
    total = -(counts * is_scored) @ log_proba[np.arange(len(rows)), labels]
    return float(total * effective_groups(counts, training.holdout.groups[rows]) / counts.sum())
