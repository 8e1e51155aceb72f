"""When a refit is accurate enough: the proof that skips passes, and the estimate that ends them."""

import math

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.logistic.compiling import kernel

# Regret is the sum of what the labels gain from their refits. It is right to 1% if each gain is
# right to the first share of itself, plus the second share of the row's mean gain.
OWN_GAIN_SHARE = 0.008
MEAN_GAIN_SHARE = 0.002


def proved_distance(move: FloatArray, reach: FloatArray) -> FloatArray:
    """A bound on the H-norm from the quadratic model's refit to the true one, or infinity.

    Shifting a row's logit differences by at most t scales its Hessian by at most exp(t) either
    way. That bounds the gradient left after a move of this H-norm, and how far it can carry.
    """
    with np.errstate(all="ignore"):
        shift = reach * move
        pressure = np.exp(shift) * (np.expm1(shift) - shift)
        return np.where(pressure < 1, -np.log1p(-pressure) / reach, np.inf)


def proved_error(
    genie: FloatArray, slope: FloatArray, spread: FloatArray, distance: FloatArray
) -> FloatArray:
    """A bound on the error in the genie, where its log has this slope, within this distance."""
    with np.errstate(all="ignore"):
        shift = spread * distance
        relative = slope * distance + (1 - genie) * (np.expm1(shift) - shift)
        return np.where(relative < 0.5, genie * relative / (1 - relative), np.inf)


@kernel
def estimated_error(
    loss: float, squared_move: float, weight: float, spread: float, distance: float
) -> float:
    """The same error, given that the row's own loss adds curvature around the refit.

    `squared_move` is c'Sc for the pull c. Whatever H is, an objective within d^2 / 2 of its
    minimum has a genie within a divergence of d^2 / (2 * weight), which caps both terms.
    """
    genie, rest = math.exp(-loss), -math.expm1(-loss)
    squared_slope = 1 / (weight**2 / (squared_move + 1e-300) + weight * genie / (rest + 1e-300))
    relative = math.sqrt(squared_slope) * distance
    if relative > 0.5:  # the logarithm of a tiny probability is of use too
        return math.inf
    shift = min(spread * distance, 500.0)
    curved = min(distance**2 / (2 * weight), genie * rest * (math.expm1(shift) - shift))
    return genie * relative + curved
