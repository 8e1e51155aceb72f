"""The refit of one pair when G is quadratic: a problem in the row's M logits alone.

A *dual* vector c moves the parameters by inverse(H) J' c and the row's logits by S c. So

    minimise  c'Sc / 2 + w * loss(centre + S c),    which holds where  c = -w * gradient of loss.

Newton's step d for c solves (I + w W S) d = -c - w * gradient, with W the Hessian of the loss.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._likelihoods.base import Likelihood
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.compiling import axis
from pnml._solvers.glm.row_kernels import solve_binary, solve_softmax

# Newton converges quadratically, so after a step this short the logits are right to its square.
PRECISE = 1e-5


class RowProblems(NamedTuple):
    """An entry for each pair, but for `covariances`, in which `rows` gives each pair's place."""

    covariances: FloatArray
    rows: IntArray
    labels: IntArray
    weights: FloatArray
    logits: FloatArray
    duals: FloatArray
    losses: FloatArray
    solved: BoolArray

    def solve(self, likelihood: Likelihood, pairs: IntArray, last_step: float = PRECISE) -> None:
        """Move these pairs' duals, and their logits with them, to the optimum."""
        if type(likelihood) is not Softmax:
            with np.errstate(all="ignore"):
                self._solve_from_formulas(likelihood, pairs, last_step)
        elif (size := likelihood.n_logits) == 1:
            solve_binary(pairs, *self, last_step)
        else:
            solve_softmax(pairs, *self, last_step, axis(size), np.empty((size + 4, size + 1)))

    def _solve_from_formulas(self, likelihood: Likelihood, pairs: IntArray, last: float) -> None:
        self.solved[pairs], active = False, pairs
        for _ in range(200):
            logits, duals, labels = self.logits[active], self.duals[active], self.labels[active]
            covariances, weights = self.covariances[self.rows[active]], self.weights[active]
            system = weights[:, None, None] * likelihood.hessian(logits, labels) @ covariances
            residuals = duals + weights[:, None] * likelihood.gradient(logits, labels)
            steps = -np.linalg.solve(system + np.eye(logits.shape[1]), residuals[:, :, None])
            shifts, steps = (covariances @ steps)[:, :, 0], steps[:, :, 0]
            # Where the loss is flat, a step can be absurdly long. The logits may only double.
            sizes = np.linalg.norm(shifts, axis=1)
            lengths = np.minimum((8 + np.linalg.norm(logits, axis=1)) / sizes, 1.0)

            slopes, curvatures = np.vecdot(duals, shifts), np.vecdot(steps, shifts)
            limits = weights * likelihood.loss(logits, labels)
            limits += 1e-12 * (1 + np.abs(limits))
            rising = np.flatnonzero(np.isfinite(sizes) & (sizes > 1e-3))
            while len(rising):  # halve each step until it descends
                length = lengths[rising]
                trial = logits[rising] + length[:, None] * shifts[rising]
                values = weights[rising] * likelihood.loss(trial, labels[rising])
                values += length * (slopes[rising] + length * curvatures[rising] / 2)
                rising = rising[~(values <= limits[rising]) & (length * sizes[rising] > 1e-3)]
                lengths[rising] /= 2
            self.logits[active] += lengths[:, None] * shifts
            self.duals[active] += lengths[:, None] * steps
            self.solved[active] = sizes < last
            if not len(active := active[sizes >= last]):
                break
        self.losses[pairs] = likelihood.loss(self.logits[pairs], self.labels[pairs])


def solve_row_problems(
    likelihood: Likelihood,
    centres: FloatArray,
    covariances: FloatArray,
    rows: IntArray,
    labels: IntArray,
    weights: FloatArray,
) -> RowProblems:
    """Solve the problem of each pair, whose logits are `centres` at a dual of zero."""
    logits, n_pairs = np.array(centres, dtype=np.float64, order="C"), len(rows)
    results = np.zeros_like(logits), np.empty(n_pairs), np.empty(n_pairs, dtype=bool)
    problems = RowProblems(covariances, rows, labels, weights, logits, *results)
    problems.solve(likelihood, np.arange(n_pairs))
    return problems
