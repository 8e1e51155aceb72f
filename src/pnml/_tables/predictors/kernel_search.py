"""Choosing the classifier's kernel, C and lambda from the training rows."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray
from pnml._core.assessment import log_normaliser
from pnml._core.progress import step
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.learning import learn_kernel
from pnml._solvers.dual.quadratic import quadratic_genie
from pnml._tables.predictors.kernel_refits import Laplace, Prior, WholeKernel
from pnml._tables.rows import TrainingRows
from pnml._validation.calibration import effective_groups

_INTERCEPT_VARIANCE = 4.0
_HALF_TRUST = 60
_CAUTION = 0.3
_STEP, _LOOSER, _TIGHTER = 3.0, 3, 5
_TRAIN_WEIGHT = 16.0


class Choice(NamedTuple):
    """The chosen fit, and the log-probabilities that it gives the rows held out."""

    model: WholeKernel
    train_weight: float
    held_out: Laplace


def search(training: TrainingRows, train_weight: float | None) -> Choice:
    assert training.classes is not None
    step("learning the kernel")
    kernel = _learned_kernel(training)
    step("tuning the penalty")
    n_classes = len(training.classes)
    totals = np.bincount(training.targets, training.counts, n_classes)
    start = (4 if n_classes == 2 else 2) / kernel.noise
    model = WholeKernel.of(training, kernel, Prior(start, _INTERCEPT_VARIANCE, np.log(totals)))
    weight = _TRAIN_WEIGHT if train_weight is None else train_weight
    losses = {0: _loss(training, model.held_out(), np.inf)}
    for steps in range(1, _LOOSER + 1), range(-1, -_TIGHTER - 1, -1):
        trial = model
        for i in steps:
            trial = trial.at(start * _STEP**i)
            losses[i] = _loss(training, trial.held_out(), np.inf)
            if losses[i] > min(losses.values()):
                break
    places = np.array(list(losses))
    scores = -np.array(list(losses.values())) / 2 - _CAUTION * np.sqrt(kernel.n_tuned) * places
    best = np.average(places, weights=np.exp(scores - scores.max()))
    model = model.at(start * _STEP**best, exactly=True)
    return Choice(model, float(weight), model.held_out())


def held_out_log_proba(held_out: Laplace, train_weight: float) -> FloatArray:
    log_genie = quadratic_genie(held_out.logits, held_out.covariances, train_weight)
    log_proba: FloatArray = log_genie - log_normaliser(log_genie)[:, None]
    return log_proba


def _loss(training: TrainingRows, held_out: Laplace, train_weight: float) -> float:
    log_proba, rows = held_out_log_proba(held_out, train_weight), held_out.rows
    return -float(training.counts[rows] @ log_proba[np.arange(len(rows)), training.targets[rows]])


def _learned_kernel(training: TrainingRows) -> TableKernel:
    assert training.classes is not None
    n_classes, counts = len(training.classes), training.counts
    flags = np.eye(n_classes)[training.targets]
    contrasts = (flags - flags.mean(axis=0)) @ linalg.helmert(n_classes).T
    contrasts /= np.sqrt(contrasts.var(axis=0).mean())
    share = 1 - (counts @ flags).max() / counts.sum()
    others = share * effective_groups(counts, training.holdout.groups)
    return learn_kernel(
        training.cells,
        contrasts,
        trust=others / (others + _HALF_TRUST),
        counts=counts,
        groups=training.holdout.groups,
    )
