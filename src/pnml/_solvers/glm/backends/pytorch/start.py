"""The quadratic start on tensors. `glm.start` and `glm.row_problem` give its equations."""

from typing import NamedTuple

import torch
from torch import Tensor

from pnml._solvers.glm.backends.pytorch import softmax
from pnml._solvers.glm.backends.pytorch.softmax import inner, spread, times
from pnml._solvers.glm.backends.pytorch.training import Training
from pnml._solvers.glm.batch import Batch

_MOST_STEPS = 50
_LAST_STEP = 1e-3  # in logits, which are then right to its square


class Problems(NamedTuple):
    """What does not change for a pair. Its objective is

        G + weight * loss(row, label) - own_weight * loss(row, own_label),

    where `own_weights` is 0 unless the row is left out. `covariances` is S without that row.
    With C the `corrections`, the inverse of that objective's Hessian at the start is

        inverse(H) - inverse(H) J' C J inverse(H).
    """

    features: Tensor
    logits: Tensor
    labels: Tensor
    weights: Tensor
    own_labels: Tensor
    own_weights: Tensor
    covariances: Tensor
    corrections: Tensor


class TensorStart(NamedTuple):
    """`squared_duals` is c'Sc. A pair that is not `sound` is no job for this backend."""

    problems: Problems
    moves: Tensor
    losses: Tensor
    squared_duals: Tensor
    standard_errors: Tensor
    sound: Tensor


def quadratic_start(training: Training, batch: Batch) -> TensorStart:
    features, logits = training.put(batch.features), training.put(batch.logits)
    rows, labels, weights = map(training.put, batch.pairs)
    whole = covariances = training.covariances(features)
    own_labels, own_weights = rows.new_zeros(len(logits)), logits.new_zeros(len(logits))
    own_hessians, sound = torch.zeros_like(whole), own_weights == 0
    if batch.left_out is not None:
        positions = training.put(batch.left_out)
        own_labels, own_weights = training.labels[positions], training.weights[positions]
        own_hessians, sound = _own_hessians(logits, own_weights, whole, training.is_exact)
        covariances = _solved(whole @ -own_hessians, whole)  # Woodbury's identity
    own_gradients = own_weights[:, None] * softmax.loss_and_gradient(logits, own_labels)[1]
    centres = logits + times(covariances, own_gradients)

    of_pairs = covariances[rows]
    moved, duals = _row_optima(centres[rows], of_pairs, labels, weights)
    added = weights[:, None, None] * softmax.hessian(moved) - own_hessians[rows]
    problems = Problems(
        features=features[rows],
        logits=logits[rows],
        labels=labels,
        weights=weights,
        own_labels=own_labels[rows],
        own_weights=own_weights[rows],
        covariances=of_pairs,
        corrections=_solved(added @ whole[rows], added),
    )
    # H * move = J' (duals + the gradient that the left-out row's quadratic model has there).
    forces = duals + own_gradients[rows] + times(own_hessians[rows], moved - problems.logits)
    variances = covariances.diagonal(dim1=1, dim2=2)
    of_differences = variances[:, :, None] + variances[:, None] - 2 * covariances
    errors = torch.maximum(of_differences.amax(dim=(1, 2)), variances.amax(dim=1)).abs().sqrt()
    return TensorStart(
        problems=problems,
        moves=training.solve(forces[:, :, None] * problems.features[:, None]),
        losses=softmax.loss_and_gradient(moved, labels)[0],
        squared_duals=inner(duals, times(of_pairs, duals)).abs(),
        standard_errors=errors[rows],
        sound=sound[rows] & moved.isfinite().all(dim=1),
    )


def _own_hessians(
    logits: Tensor, weights: Tensor, covariances: Tensor, is_exact: bool
) -> tuple[Tensor, Tensor]:
    """What each left-out row takes out of H, and whether H can do without it."""
    log_proba = softmax.log_probabilities(logits)
    units = torch.eye(log_proba.shape[1], dtype=logits.dtype, device=logits.device)[:, 1:]
    roots = (log_proba / 2).exp()[:, :, None] * (units - log_proba.exp()[:, None, 1:])
    products = (roots @ covariances @ roots.mT).nan_to_num(1e100, 1e100, -1e100)
    leverages = weights * torch.linalg.eigvalsh(products)[:, -1]
    # An approximate H may overstate a leverage, so there less is taken out, and passes correct it.
    limit = 0.999 if is_exact else 0.5
    shares = weights * limit / leverages.clamp_min(limit)
    sound = leverages < (limit if is_exact else torch.inf)
    return shares[:, None, None] * softmax.hessian(logits), sound


def _row_optima(
    centres: Tensor, covariances: Tensor, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The logits and duals of each row problem, by damped Newton steps.

    A shift of spread t scales the loss's Hessian by at most exp(t). So ln(1 + t) / t of a step is
    sure to descend, and no line search is needed.
    """
    logits, duals = centres.clone(), torch.zeros_like(centres)
    active = torch.arange(len(labels), device=labels.device)
    for _ in range(_MOST_STEPS):
        own, weight, covariance = logits[active], weights[active, None], covariances[active]
        residuals = duals[active] + weight * softmax.loss_and_gradient(own, labels[active])[1]
        curvature = weight[:, :, None] * softmax.hessian(own) @ covariance
        steps = -_solved(curvature, residuals[:, :, None])[:, :, 0]
        shifts = times(covariance, steps)
        sizes = spread(shifts).clamp_min(1e-300)
        lengths = (sizes.log1p() / sizes)[:, None]
        logits[active], duals[active] = own + lengths * shifts, duals[active] + lengths * steps
        if not len(active := active[sizes > _LAST_STEP]):
            break
    return logits, duals


def _solved(matrices: Tensor, right: Tensor) -> Tensor:
    """inverse(I + matrix) times the right side. A singular matrix gives NaN, and no error."""
    identity = torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device)
    solved: Tensor = torch.linalg.solve_ex(identity + matrices, right).result
    return solved
