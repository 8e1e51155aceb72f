"""When a refit is accurate enough: the proof that skips passes, and the estimate that ends them."""

import math
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.logistic.compiling import kernel, kernel_part

# Regret is the sum of what the labels gain from their refits. It is right to 1% if that sum is
# right to the first share, or else each gain to a share of itself plus one of the others' mean.
REGRET_SHARE = 0.0095
OWN_GAIN_SHARE = 0.007
OTHERS_GAIN_SHARE = 0.002
# Curvature this far below H's is lost in rounding.
_MOST_SOFTENING = 1e10
MOST_CAUTION = 30.0


class Targets(NamedTuple):
    """What does not change for a pair.

    It has converged within `distance` of its refit in H-norm, with an error in its genie of at
    most `error_floor` plus a share of its gain, and at most `error_cap`.
    `caution` multiplies the estimated distance.
    """

    rows: IntArray
    labels: IntArray
    weights: FloatArray
    spreads: FloatArray
    error_floor: FloatArray
    error_cap: FloatArray
    distance: FloatArray
    caution: FloatArray

    def allowed_error(self, gain: FloatArray) -> FloatArray:
        return np.minimum(self.error_floor + OWN_GAIN_SHARE * gain, self.error_cap)


def least_gain(genie: FloatArray, squared_move: FloatArray, weight: FloatArray) -> FloatArray:
    """How far the genie must lie above the plain fit's probability, where c'Sc is `squared_move`.

    For a left-out row, that probability is itself unknown.
    """
    with np.errstate(all="ignore"):
        return np.where(weight > 0, -genie * np.expm1(-squared_move / weight), 0.0)


def tolerated_distance(
    genie: FloatArray, squared_move: FloatArray, weight: FloatArray, allowed: FloatArray
) -> FloatArray:
    """About how far from its refit, in H-norm, a pair can be with the `allowed` error."""
    with np.errstate(all="ignore"):
        squared_slope = np.minimum(genie * squared_move / weight, 1 - genie) * genie / weight
        return np.where(squared_slope > 0, allowed / np.sqrt(squared_slope), np.inf)


def proved_distance(move: FloatArray, reach: FloatArray, skew: FloatArray) -> FloatArray:
    """A bound on the H-norm from the quadratic model's refit to the true one, or infinity.

    Shifting a row's logit differences by at most t scales its Hessian by at most exp(t) either
    way. That bounds the gradient left after a move of this H-norm, and how far it can carry.
    Its leading term is at most `skew` * move^2 / 2, which may be less than `reach` implies.
    """
    with np.errstate(all="ignore"):
        shift = reach * move
        spared = (1 - np.fmin(skew / reach, 1)) * shift**2 / 2
        pressure = np.exp(shift) * (np.expm1(shift) - shift - spared)
        return np.where(pressure < 1, -np.log1p(-pressure) / reach, np.inf)


def proved_error(
    genie: FloatArray, slope: FloatArray, spread: FloatArray, distance: FloatArray
) -> FloatArray:
    """A bound on the error in the genie, where its log has this slope, within this distance."""
    with np.errstate(all="ignore"):
        shift = spread * distance
        relative = slope * distance + (1 - genie) * (np.expm1(shift) - shift)
        return np.where(relative < 0.5, genie * relative / (1 - relative), np.inf)


@kernel_part
def _estimated_error(
    loss: float, squared_move: float, weight: float, spread: float, distance: float
) -> float:
    """The same error, given that the row's own loss adds curvature around the refit.

    `squared_move` is c'Sc for the pull c. Whatever H is, an objective within d^2 / 2 of its
    minimum has a genie within a divergence of d^2 / (2 * weight), which caps both terms.
    """
    # An iterate that has run away must not pass because its loss underflows.
    genie, rest = math.exp(-loss), max(-math.expm1(-loss), 1e-150)
    squared_slope = 1 / (weight**2 / (squared_move + 1e-300) + weight * genie / rest)
    relative = math.sqrt(squared_slope) * distance
    if relative > 0.5:  # the logarithm of a tiny probability is of use too
        return math.inf
    shift = min(spread * distance, 500.0)
    curved = min(distance**2 / (2 * weight), genie * rest * (math.expm1(shift) - shift))
    return genie * relative + curved


@kernel
def judge(
    active: IntArray,
    targets: Targets,
    lengths: FloatArray,
    covariances: FloatArray,
    distances: FloatArray,
    last_losses: FloatArray,
    losses: FloatArray,
    pulls: FloatArray,
    solved: BoolArray,
    settled: BoolArray,
) -> None:
    """Set `settled` for each active pair, and clear `solved` for those that passes cannot finish.

    The estimate is for the point just tried, so the step about to be taken is a margin of safety.
    """
    for slot in range(len(active)):
        pair = active[slot]
        genie = math.exp(-losses[slot])
        error, allowed = abs(genie - math.exp(-last_losses[slot])), targets.error_floor[pair]
        variance = targets.spreads[pair] ** 2  # or more, if the passes have found G softer
        for k in range(pulls.shape[1]):
            variance = max(variance, covariances[pair, k, k])
        softening = variance / (1 + targets.spreads[pair] ** 2)
        if softening > _MOST_SOFTENING:  # as when the only row of a class is left out
            solved[slot] = False
        caution = max(targets.caution[pair], min(math.sqrt(softening), MOST_CAUTION))
        distance = caution * distances[slot]
        if targets.error_cap[pair] < 1:
            squared_move = 0.0
            for k in range(pulls.shape[1]):
                for j in range(pulls.shape[1]):
                    squared_move += pulls[slot, k] * covariances[pair, k, j] * pulls[slot, j]
            weight, spread = targets.weights[pair], math.sqrt(variance)
            estimate = _estimated_error(losses[slot], abs(squared_move), weight, spread, distance)
            error = max(error, estimate)
            allowed -= OWN_GAIN_SHARE * genie * math.expm1(-abs(squared_move) / weight)
        near = lengths[pair] == 1 and 0 <= distance <= targets.distance[pair]
        settled[slot] = near and error <= min(allowed, targets.error_cap[pair])
