"""Full conformal intervals, exact over every real target without a single refit.

Each residual of the refit is linear in the new row's target, so the targets for which a training
row scores at least as high as the new one have closed-form ends. The interval ends where fewer
than `needed` training rows still do. A row of weight w counts as w rows.
"""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.ridge.spectrum import TrainingFit

# Scores this close count as tied, so that rounding never shrinks an interval.
_TIE = 1e-9


def studentized_reach(
    fit: TrainingFit, weights: FloatArray, influence: FloatArray, leverage: FloatArray, needed: int
) -> FloatArray:
    """How far below and above the mean each interval goes, when a row's score is its residual
    over the square root of its slack.

    No training row's score then grows faster than the new row's, so the set has no holes.
    """
    scale = np.sqrt(1 + leverage)[:, None]
    pull = influence / scale
    slack = (fit.slack + (weights - 1)) / weights  # that of one copy of the row
    strength = np.abs(pull)
    fast = np.sqrt(slack + pull**2) + strength
    with np.errstate(divide="ignore", invalid="ignore"):
        near = np.abs(fit.residual) / fast
        far = np.abs(fit.residual) / slack * fast
    # A row that the model fits whatever its target scores 0, unless the new row shares its
    # direction: then the two always tie.
    fitted = slack == 0
    near[:, fitted] = far[:, fitted] = np.where(strength[:, fitted] > _TIE, np.inf, 0.0)
    shrinks = pull * np.sign(fit.residual) > 0  # as the new row's target rises
    below = _last_with_enough(np.where(shrinks, far, near), weights, needed)
    above = _last_with_enough(np.where(shrinks, near, far), weights, needed)
    reach: FloatArray = np.column_stack([below, above]) * scale * (1 + _TIE)
    return reach


def residual_reach(
    fit: TrainingFit, weights: FloatArray, influence: FloatArray, leverage: FloatArray, needed: int
) -> FloatArray:
    """How far below and above the mean each interval goes, when a row's score is the size of its
    residual. The set can have holes, which the interval spans."""
    size, pull = np.abs(fit.residual), np.where(fit.residual < 0, -influence, influence)
    sides = [_residual_end(size, side * pull, weights, needed) for side in (-1, 1)]
    reach: FloatArray = np.column_stack(sides) * (1 + leverage)[:, None]
    return reach


def _residual_end(
    size: FloatArray, pull: FloatArray, weights: FloatArray, needed: int
) -> FloatArray:
    """The largest t at which enough rows have ``|size - pull * t| >= t``."""
    one = 1 - _TIE
    leaves = np.divide(size, one + pull, out=np.full(pull.shape, np.inf), where=pull > -one)
    end = _last_with_enough(leaves, weights, needed)
    # A residual that is pulled through zero faster than the new row's grows overtakes it again.
    rows = np.flatnonzero((pull > one).any(axis=1))
    if rows.size:
        pull = pull[rows]
        overtakes = pull > one
        returns = np.divide(size, pull - one, out=np.zeros(pull.shape), where=overtakes)
        events = np.hstack([leaves[rows], returns])
        changes = np.hstack([np.broadcast_to(weights, pull.shape), -weights * overtakes])
        at_infinity = overtakes @ weights
        last = _sweep_down(events, changes, needed - at_infinity[:, None])
        end[rows] = np.where(at_infinity >= needed, np.inf, last)
    return end


def _last_with_enough(ends: FloatArray, weights: FloatArray, needed: int) -> FloatArray:
    """In each row, the `needed`-th largest of `ends`, each counted as often as its weight."""
    if (weights == 1).all():
        return np.partition(ends, -needed, axis=1)[:, -needed].copy()
    return _sweep_down(ends, np.broadcast_to(weights, ends.shape), needed)


def _sweep_down(events: FloatArray, changes: FloatArray, needed: int | FloatArray) -> FloatArray:
    """Going down from infinity, the first event at which the summed changes reach `needed`."""
    order = np.argsort(-events, axis=1, kind="stable")
    enough = np.take_along_axis(changes, order, axis=1).cumsum(axis=1) >= needed
    rows = np.arange(len(events))
    last: FloatArray = events[rows, order[rows, enough.argmax(axis=1)]]
    return last
