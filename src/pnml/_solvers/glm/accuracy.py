"""How accurate each refit must be."""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.glm.batch import Batch

# A label's *gain* is its genie less its plain probability, and regret is ln(1 + the summed gains).
# So regret is right to 1% if each gain is right to the first share of itself, plus the second
# share of the mean of the others.
OWN_GAIN_SHARE = 0.0075
_OTHERS_GAIN_SHARE = 0.002


class Targets(NamedTuple):
    """What each pair must reach.

    It must lie within `distance` of its refit in H-norm. The error in its genie must be at most
    `tol`, and at most `error_floor` plus OWN_GAIN_SHARE of its gain, which at the start is `gains`.
    `standard_errors` are those of its row.
    """

    tol: float
    distance: FloatArray
    error_floor: FloatArray
    gains: FloatArray
    standard_errors: FloatArray

    def allowed(self, pairs: IntArray) -> FloatArray:
        """The error that the genie of each of these pairs may have."""
        return np.minimum(self.error_floor[pairs] + OWN_GAIN_SHARE * self.gains[pairs], self.tol)

    def accept(self, pairs: IntArray, rows: IntArray, errors: FloatArray) -> BoolArray:
        """Which of these bounds on the error will do. A row's pairs pool what regret allows."""
        if self.tol == np.inf:
            return np.ones(len(pairs), dtype=bool)
        spare = self.error_floor[pairs] + OWN_GAIN_SHARE * self.gains[pairs] - errors
        within_tol = errors <= self.tol
        pooled = np.bincount(rows, np.where(within_tol, spare, 0.0))[rows]
        accepted: BoolArray = within_tol & ((spare >= 0) | (pooled >= 0))
        return accepted


def genie_targets(
    batch: Batch, losses: FloatArray, squared_duals: FloatArray, errors: FloatArray, largest: float
) -> Targets:
    """The targets of pairs that have about these losses, c'Sc and standard errors.

    `largest` is the largest standard error of a training row.
    """
    rows, _, weights = batch.pairs
    distance = np.full(len(rows), batch.distance)
    if batch.logit_tol < np.inf:
        sensitivity = errors + batch.keep_moves * largest + 1e-300
        distance = np.minimum(distance, batch.logit_tol / sensitivity)
    floor, gains = np.full(len(rows), np.inf), np.zeros(len(rows))
    if batch.tol < np.inf:
        # The loss is convex, so the plain probability is at most genie * exp(-c'Sc / w).
        gains = -np.exp(-losses) * np.expm1(-squared_duals / weights)
        floor = error_floors(rows, gains)
    return Targets(batch.tol, distance, floor, gains, errors)


def error_floors(rows: IntArray, gains: FloatArray) -> FloatArray:
    """The error that each pair is allowed for the gains of its row's other labels."""
    n_others = np.maximum(np.bincount(rows) - 1, 1)[rows]
    return _OTHERS_GAIN_SHARE * (np.bincount(rows, gains)[rows] - gains) / n_others + 1e-14
