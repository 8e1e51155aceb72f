"""L-BFGS from the quadratic start to the true refits, with one pass for all pairs in each step.

It starts from the inverse Hessian B of each pair's `Problems`. A step that does not descend is
tried again shorter, in the next pass, so that no pair waits for another's line search.
"""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from pnml._solvers.glm.backends.pytorch.softmax import inner, loss_and_gradient, spread, times
from pnml._solvers.glm.backends.pytorch.start import Problems
from pnml._solvers.glm.backends.pytorch.training import Training

HISTORY = 12
# Past these, the few pairs left are quicker on the processor. A preconditioner needs more passes.
_MOST_PASSES, _MOST_PRECONDITIONED_PASSES = 50, 200
# Where logits shift further than this, H says too little of the curvature to judge an error by.
_MOST_SPREAD = 200.0


class Goals(NamedTuple):
    """Each pair's limits: on its distance from the refit in H-norm, and on its genie's error."""

    distances: Tensor
    errors: Tensor


class _Point(NamedTuple):
    """`steered` is B times the gradient, and `spreads` that of the shifts of all rows' logits."""

    moves: Tensor
    values: Tensor
    gradients: Tensor
    steered: Tensor
    logits: Tensor
    spreads: Tensor


class _Update(NamedTuple):
    """A step s, the change y in the gradient, B y, and 1 / s'y, or 0 for a step to be ignored."""

    steps: Tensor
    changes: Tensor
    steered: Tensor
    factors: Tensor


Record = TypeVar("Record", Problems, Goals, _Point, _Update)


def iterate(
    training: Training, problems: Problems, moves: Tensor, goals: Goals, going: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair's logits, its move, and whether it reached its goals. Only the `going` try."""
    point = _evaluated(training, problems, moves)
    logits, moves, converged = point.logits.clone(), moves.clone(), torch.zeros_like(going)
    active, lengths = torch.arange(len(going), device=going.device), torch.ones_like(point.values)
    history: list[_Update] = []
    for _ in range(_MOST_PASSES if training.is_exact else _MOST_PRECONDITIONED_PASSES):
        directions = -_inverse_hessian_times(point, history)
        slopes = inner(point.gradients, directions)
        going = going & (point.spreads <= _MOST_SPREAD)
        reached = going & _is_near(problems, point, -slopes, goals, training.is_exact)
        going = going & ~reached & (slopes < 0) & (lengths > 1e-8)
        logits[active], moves[active], converged[active] = point.logits, point.moves, reached
        if len(kept := going.nonzero()[:, 0]) < len(going):
            if not len(kept):
                break
            problems, goals = _chosen(problems, kept), _chosen(goals, kept)
            point, history = _chosen(point, kept), [_chosen(update, kept) for update in history]
            active, going, lengths = active[kept], going[kept], lengths[kept]
            directions, slopes = directions[kept], slopes[kept]

        steps = lengths[:, None, None] * directions
        trial = _evaluated(training, problems, point.moves + steps)
        descends = trial.values <= point.values + 1e-4 * lengths * slopes + training.rounding
        changes = trial.gradients - point.gradients
        secants = inner(steps, changes)
        factors = torch.where(descends & (secants > 0), 1 / secants, 0.0)
        update = _Update(steps, changes, trial.steered - point.steered, factors)
        history = [*history[1 - HISTORY :], update]
        # The minimum of the parabola through the two values and the first slope.
        excess = trial.values - point.values - lengths * slopes
        shorter = lengths * (-lengths * slopes / (2 * excess)).clamp(0.05, 0.5)
        lengths = torch.where(descends, 1.0, shorter)
        point = _Point(*(_either(descends, *both) for both in zip(trial, point, strict=True)))
    return logits, moves, converged


def _evaluated(training: Training, problems: Problems, moves: Tensor) -> _Point:
    values, gradients, spreads = training.increase(moves)
    shifts, features = times(moves, problems.features), problems.features[:, None]
    logits = problems.logits + shifts
    terms = (problems.labels, problems.weights), (problems.own_labels, -problems.own_weights)
    for labels, weights in terms:
        losses, by_logit = loss_and_gradient(logits, labels)
        values = values + weights * losses
        gradients.addcmul_((weights[:, None] * by_logit)[:, :, None], features)
    steered = training.solve(gradients)
    forces = times(problems.corrections, times(steered, problems.features))
    steered = steered - training.solve(forces[:, :, None] * features)
    return _Point(moves, values, gradients, steered, logits, spreads.maximum(spread(shifts)))


def _inverse_hessian_times(point: _Point, history: list[_Update]) -> Tensor:
    """Nocedal's two loops. B is linear, so the stored products with it stand in for a new one."""
    gradients, steered, shares = point.gradients, point.steered, []
    for update in reversed(history):
        shares.append((update.factors * inner(update.steps, gradients))[:, None, None])
        gradients = gradients.addcmul(shares[-1], update.changes, value=-1)
        steered = steered.addcmul(shares[-1], update.steered, value=-1)
    for update, share in zip(history, reversed(shares), strict=True):
        along = (update.factors * inner(update.changes, steered))[:, None, None]
        steered = steered.addcmul(share - along, update.steps)
    return steered


def _is_near(
    problems: Problems, point: _Point, decrements: Tensor, goals: Goals, is_exact: bool
) -> Tensor:
    """Whether the point meets its goals, by the estimate of `glm.routes.stopping`.

    Shifts of spread t can soften G by exp(t) at most. Past the first few units of t that is far
    too careful, and the margin grows linearly.
    """
    margins = point.spreads.exp().minimum(4 + 4 * point.spreads) * (1.5 if is_exact else 6)
    squares = decrements.maximum(inner(point.gradients, point.steered).abs())
    distances = margins * squares.sqrt()
    losses, gradients = loss_and_gradient(point.logits, problems.labels)
    genies, rest = (-losses).exp(), -(-losses).expm1()
    variances = inner(gradients, times(problems.covariances, gradients)).abs()
    relative = distances * (1 / variances + problems.weights * genies / rest).rsqrt()
    errors = genies * relative + distances.square() / (2 * problems.weights)
    has_genie = goals.errors.isinf() | ((errors <= goals.errors) & (relative <= 0.1))
    return has_genie & (distances <= goals.distances)


def _chosen(record: Record, pairs: Tensor) -> Record:
    return type(record)._make([field[pairs] for field in record])


def _either(mask: Tensor, where_true: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(mask.view(-1, *[1] * (where_true.ndim - 1)), where_true, otherwise)
