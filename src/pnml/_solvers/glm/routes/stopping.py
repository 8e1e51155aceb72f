"""When BFGS has brought a pair near enough. This is an estimate with margins, not a proof.

The norm of the residual at the point just tried, times a safety factor, estimates that point's
distance d from the refit in H-norm. With c the duals and w the weight, its genie g is then off by

    g * slope * d + curvature term,    where  1 / slope^2 = w^2 / c'Sc + w g / (1 - g).

The second part of the slope is the curvature that the row's own loss adds. The step that follows
shrinks that error by about the factor by which the last step shrank the residual. It is credited
with the square root of that factor, or with a multiple of the factor where that is less.
"""

import math
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.compiling import Axis, kernel
from pnml._solvers.glm.accuracy import OWN_GAIN_SHARE
from pnml._solvers.glm.routes.base import Work

MOST_SAFETY = 30.0
# Curvature this far below H's is lost in rounding.
_MOST_SOFTENING = 1e10
# The next step is taken to fare worse than the last by this plus the root of the safety factor.
_RATE_MARGIN = 0.5
# However much the residual shrank, the next step is credited with no smaller factor than this.
LEAST_SHRINKAGE = 0.03
# A step is cut back when G turns out this many times stiffer along it than the model said.
OVERSHOOT = 3.0
# A secant gives the curvature half way along its step. Over the first step, which is the long
# one, the curvature at the end has moved up to twice as far from H's.
FIRST_STRETCH = 1.8


def safety_factors(norms: FloatArray, training_errors: FloatArray) -> FloatArray:
    """The further a start shifts the training logits, the softer than H the objective may be."""
    shifts = np.minimum(norms, 1e9) * np.minimum(training_errors, 1e9)
    return np.asarray(np.sqrt(shifts).clip(1.0, MOST_SAFETY))


def is_precise_enough(work: Work, pairs: IntArray, noise: float, rounding: float) -> BoolArray:
    """Whether rounding stays below what each pair is allowed.

    `noise` is the H-norm of a pass's rounding errors, and `rounding` the relative error of a move.
    """
    start, targets = work.start, work.targets
    genie, weights = np.exp(-start.refits.losses[pairs]), start.refits.weights[pairs]
    distance, scale = targets.distance[pairs], np.maximum(targets.standard_errors[pairs], 1.0)
    with np.errstate(all="ignore"):
        squared_slope = np.minimum(genie * start.squared_duals[pairs] / weights, 1 - genie)
        errors = 2 * noise * np.sqrt(squared_slope * genie / weights)
        suited: BoolArray = ~(errors > targets.allowed(pairs)) & (2 * noise <= distance)
        if rounding:  # the move of a far row is a sum of large terms
            terms = scale * np.abs(start.duals[pairs]).max(axis=1)
            errors = rounding * np.maximum(terms, 1.0)
            suited &= (errors * scale <= targets.tol) & (10 * errors <= distance)
    return suited


class Progress(NamedTuple):
    """Each pair's `Targets`, and how it has fared.

    `norms` is the residual's norm at the point just tried, or -1 if the step there was cut back.
    `trust` says whether the rate at which the residual shrinks can be relied on. One below
    `usual_rates` may be an accident.
    """

    tol: float
    trust: BoolArray
    usual_rates: FloatArray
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
    logit_axis: Axis,
    active: IntArray,
    progress: Progress,
    covariances: FloatArray,
    weights: FloatArray,
    losses: FloatArray,
    duals: FloatArray,
    solved: BoolArray,
) -> int:
    """Mark the pairs that have converged. Move those that go on to the front, and count them."""
    tol, trust, usual, distances, floors, errors, safety, norms, last_norms, last_losses, done = (
        progress
    )
    n_left = 0
    for slot in range(len(active)):
        pair = active[slot]
        norm, weight, first = norms[pair], weights[pair], errors[pair]
        variance, squared_dual = first * first, 1e-300
        for k in range(len(logit_axis)):
            variance = max(variance, covariances[pair, k, k])  # G may have turned out softer
            for j in range(len(logit_axis)):
                squared_dual += duals[pair, k] * covariances[pair, k, j] * duals[pair, j]
        softening, squared_dual = variance / (1 + first * first), abs(squared_dual)
        softer = min(math.sqrt(softening), MOST_SAFETY)
        distance = norm * max(safety[pair], softer)
        # At a point that was cut back, the duals are not the loss's gradient, so `norm` misleads.
        near = last_norms[pair] >= 0 and 0 <= distance <= distances[pair]

        if near and tol < 1:
            # An iterate that has run away must not pass because its loss underflows.
            genie, rest = math.exp(-losses[pair]), max(-math.expm1(-losses[pair]), 1e-150)
            slope = 1 / math.sqrt(weight * (weight / squared_dual + genie / rest))
            near = slope * distance <= 0.5  # the logarithm of a tiny genie is of use too
            shrinkage = 1.0
            if trust[pair] and norm < last_norms[pair]:
                ratio, margin = norm / last_norms[pair], math.sqrt(safety[pair])
                shrinkage = min(math.sqrt(ratio), (margin + _RATE_MARGIN) * max(ratio, usual[pair]))
                shrinkage, distance = max(shrinkage, LEAST_SHRINKAGE), norm * max(margin, softer)
            # Whatever H is, an objective within d^2 / 2 of its minimum has a genie within a
            # divergence of d^2 / (2w). That caps the curvature term.
            shift = min(math.sqrt(variance) * distance, 500.0)
            curved = genie * rest * (math.expm1(shift) - shift)
            error = genie * slope * distance + min(distance * distance / (2 * weight), curved)
            error = shrinkage * max(error, abs(genie - math.exp(-last_losses[pair])))
            gain = -genie * math.expm1(-squared_dual / weight)
            allowed = min(floors[pair] + OWN_GAIN_SHARE * gain, tol)
            near &= error <= allowed
        last_norms[pair], last_losses[pair] = norm, losses[pair]

        if solved[pair] and softening <= _MOST_SOFTENING:  # else a later route must take over
            done[pair] = near
            active[n_left] = pair
            n_left += not near
    return n_left
