"""Settle a pair from how G bends along the line of its start's move. That takes half a pass.

The move v, of H-norm a, shifts the logits of training row n by s_n. At the start, the quadratic
model misses a gradient r. The product that gives the shifts also gives, from their moments,

    A = r'v,    and a bound B on r' inverse(H) r.

The loss of the pair's own row has a gradient that is nearly parallel to v. So to first order r
acts like a shift of that row's centre by -A / a^2 of the start's. The second-order term is between
0 and 2B in the same unit: the route applies B, and is then wrong by at most B.
"""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.glm.backends.softmax_passes import SoftmaxPasses
from pnml._solvers.glm.batch import Solution
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.base import Work

# For the terms of higher order that B leaves out.
_MARGIN = 1.1
# The logarithm of a tiny genie is of use too.
_MOST_RELATIVE_ERROR = 0.1
_GROUP_BYTES = 2**23


@dataclass(frozen=True, eq=False)
class Line:
    """`typical_moment` is k of `fourth_moment`, from which B is about (k a^2 / 2)^2."""

    fit: Fit
    passes: SoftmaxPasses
    typical_moment: float

    def settle(self, work: Work, waiting: IntArray) -> None:
        batch, start = work.batch, work.start
        if batch.keep_moves or batch.left_out is not None or batch.logit_tol < np.inf:
            return  # the route corrects the genie alone, and a left-out row's v is not parallel
        with np.errstate(over="ignore"):
            expected = (self.typical_moment * start.squared_moves[waiting]) ** 2 / 6
            expected /= batch.pairs.weights[waiting]
        allowed = work.targets.allowed(waiting) * np.exp(start.refits.losses[waiting].clip(0, 99))
        hopeful = waiting[expected < np.minimum(allowed, _MOST_RELATIVE_ERROR)]
        hopeful = hopeful[start.squared_moves[hopeful] > 0]
        group = max(_GROUP_BYTES // (8 * self.fit.parameters.size), 1)
        for first in range(0, len(hopeful), group):
            self._try(work, hopeful[first : first + group])

    def _try(self, work: Work, pairs: IntArray) -> None:
        start, refits = work.start, work.start.refits
        rows, squared_moves = refits.rows[pairs], start.squared_moves[pairs]
        moves = start.moves(pairs).reshape(-1, *self.fit.parameters.shape)
        along, bound = self.passes.remainders(moves)
        shifts = refits.logits[pairs] - work.batch.logits[rows]
        slope, oblique = self._own_gradient(work, pairs, shifts)
        relative = _MARGIN * slope * bound + oblique * np.sqrt(bound)
        errors = np.exp(-refits.losses[pairs]) * relative / (1 - relative.clip(0, 0.5))
        errors[~(relative < _MOST_RELATIVE_ERROR)] = np.inf
        near = work.targets.accept(pairs, rows, errors)

        settled = pairs[near]
        refits.logits[settled] += (shifts * ((bound - along) / squared_moves)[:, None])[near]
        refits.solve(self.fit.likelihood, settled)
        work.solution.record(
            settled, Solution(refits.logits[settled], refits.solved[settled], None)
        )

    def _own_gradient(
        self, work: Work, pairs: IntArray, shifts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Bounds on the parts of u along v, per unit of v, and across v, in H-norm.

        u = inverse(H) J' inverse(I + w W S) c / w is how ln(genie) responds to a gradient. With m
        and d the mean and deviation of the eigenvalues of w W S, as c weighs them, those parts
        are at most (1 / (1 + m) + d^2) / w and d a / w.
        """
        refits, squared_moves = work.start.refits, work.start.squared_moves[pairs]
        weights = refits.weights[pairs]
        own = self.fit.likelihood._row_hessians(refits.logits[pairs], refits.labels[pairs], weights)
        images = own.times(shifts)
        mean = np.vecdot(images, shifts) / squared_moves
        deviations = images - mean[:, None] * refits.duals[pairs]
        through = (refits.covariances[refits.rows[pairs]] @ deviations[:, :, None])[:, :, 0]
        across = np.abs(np.vecdot(deviations, through))
        return (1 / (1 + mean) + across / squared_moves) / weights, np.sqrt(across) / weights
