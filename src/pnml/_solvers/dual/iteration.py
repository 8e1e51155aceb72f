"""All the refits of a batch at once: descend, estimate the errors, and drop the finished pairs."""

from typing import Protocol

import numpy as np

from pnml._core.arrays import BoolArray, IntArray
from pnml._solvers.dual.batch import DualBatch, DualPairs
from pnml._solvers.dual.outlook import Iterates, look_ahead
from pnml._solvers.dual.quadratic import RowOptimum
from pnml._solvers.dual.shared import Shared
from pnml._solvers.dual.subspace import Subspaces

_MOST_PASSES = 300


class Goal(Protocol):
    needs_shifts: bool

    def settle(self, estimates: Iterates) -> BoolArray:
        """Record the answers, and say which are good enough."""


def iterate(
    shared: Shared,
    batch: DualBatch,
    pairs: DualPairs,
    start: RowOptimum,
    positions: IntArray,
    goal: Goal,
) -> IntArray:
    """Refit the pairs at `positions` until `goal` settles them. Return those that it never did."""
    failed = []
    subspaces = Subspaces(shared, batch, pairs[positions], start[positions])
    for _ in range(_MOST_PASSES):
        estimates, step = look_ahead(subspaces, positions, with_shifts=goal.needs_shifts)
        is_finite = np.isfinite(estimates.distances + estimates.losses)
        settled = goal.settle(estimates) & is_finite
        lost = ~is_finite | (settled & ~(subspaces.sizes() <= shared.most_response))
        failed.append(positions[lost])
        going = np.flatnonzero(~settled & ~lost)
        positions = positions[going]
        if not len(going):
            break
        subspaces.advance(going, step)
    return np.sort(np.concatenate([*failed, positions]))
