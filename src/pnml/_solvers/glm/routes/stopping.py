"""When BFGS has brought a pair near enough. This is an estimate with margins, not a proof.

The norm of the residual at the point just tried, times a safety factor, estimates that point's
distance d from the refit in H-norm. With c the duals and w the weight, its genie g is then off by

    g * slope * d + curvature term,    where  1 / slope^2 = w^2 / c'Sc + w g / (1 - g).

The second part of the slope is the curvature that the row's own loss adds. The step that follows
shrinks that error by about as much as the last step shrank the residual.
"""

import math
from typing import NamedTuple

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.compiling import kernel
from pnml._solvers.glm.accuracy import OWN_GAIN_SHARE

MOST_SAFETY = 30.0
# Curvature this far below H's is lost in rounding.
_MOST_SOFTENING = 1e10
# The last step is credited with this many times the residual's last rate, and never with less
# than the second number.
_RATE_MARGIN, _LEAST_RATE = 2.0, 0.05


class Progress(NamedTuple):
    """Each pair's `Targets`, and how it has fared.

    `norms` is the residual's norm at the point just tried, or -1 if the step there was cut back.
    `trust` is 1 if BFGS started from H itself, and 0 if its rate cannot be relied on.
    """

    tol: float
    trust: float
    distance: FloatArray
    error_floor: FloatArray
    standard_errors: FloatArray
    safety: FloatArray
    norms: FloatArray
    last_norms: FloatArray
    last_losses: FloatArray
    converged: BoolArray


@kernel
def judge(
    active: IntArray,
    progress: Progress,
    covariances: FloatArray,
    weights: FloatArray,
    losses: FloatArray,
    duals: FloatArray,
    solved: BoolArray,
) -> int:
    """Mark the pairs that have converged. Move those that go on to the front, and count them."""
    n_left = 0
    for slot in range(len(active)):
        pair = active[slot]
        norm, weight, first = progress.norms[pair], weights[pair], progress.standard_errors[pair]
        variance, squared_dual = first * first, 1e-300
        for k in range(duals.shape[1]):
            variance = max(variance, covariances[pair, k, k])  # G may have turned out softer
            for j in range(duals.shape[1]):
                squared_dual += duals[pair, k] * covariances[pair, k, j] * duals[pair, j]
        softening, squared_dual = variance / (1 + first * first), abs(squared_dual)
        distance = norm * max(progress.safety[pair], min(math.sqrt(softening), MOST_SAFETY))
        # At a point that was cut back, the duals are not the loss's gradient, so `norm` misleads.
        near = progress.last_norms[pair] >= 0 and 0 <= distance <= progress.distance[pair]

        if near and progress.tol < 1:
            # An iterate that has run away must not pass because its loss underflows.
            genie, rest = math.exp(-losses[pair]), max(-math.expm1(-losses[pair]), 1e-150)
            relative = distance / math.sqrt(weight * (weight / squared_dual + genie / rest))
            # Whatever H is, an objective within d^2 / 2 of its minimum has a genie within a
            # divergence of d^2 / (2w). That caps the curvature term.
            shift = min(math.sqrt(variance) * distance, 500.0)
            curved = genie * rest * (math.expm1(shift) - shift)
            error = genie * relative + min(distance * distance / (2 * weight), curved)
            error = max(error, abs(genie - math.exp(-progress.last_losses[pair])))
            if progress.trust and progress.last_norms[pair] > 0:
                error *= min(max(_RATE_MARGIN * norm / progress.last_norms[pair], _LEAST_RATE), 1.0)
            gain = -genie * math.expm1(-squared_dual / weight)
            allowed = min(progress.error_floor[pair] + OWN_GAIN_SHARE * gain, progress.tol)
            near = error <= allowed and relative <= 0.5  # a tiny genie's logarithm is of use too
        progress.last_norms[pair], progress.last_losses[pair] = norm, losses[pair]

        if solved[pair] and softening <= _MOST_SOFTENING:  # else a later route must take over
            progress.converged[pair] = near
            active[n_left] = pair
            n_left += not near
    return n_left
