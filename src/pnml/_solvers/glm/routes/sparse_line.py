"""Two classes and sparse rows: refit both labels of a row along one line.

Both refits lie near multiples c v of v = inverse(H) x, which conjugate gradients find to within m
in H-norm. At c v the quadratic model misses a gradient r, and H has changed by some E. The row's
logit is corrected by r'v, and what is left is a product of two small norms:

    |error in the logit| <= (m + |E v|) (|c| m + |r|).

So a few passes a row do what would take five or more a pair. A pair that bends G too far from its
quadratic model is left to the other routes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pnml._core.arrays import BoolArray, FloatArray
from pnml._solvers.glm.accuracy import genie_targets
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.softmax_kernels import binary_remainders
from pnml._solvers.glm.backends.sparse_product import LANES, span_for, transpose
from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.conjugate_gradients import ConjugateGradients, SparseHessian
from pnml._solvers.glm.row_problem import solve_row_problems
from pnml._solvers.lanes import n_lanes

_MOST_PASSES = 40
# The logarithm of a tiny probability is of use too.
_MOST_LOGIT_ERROR = 0.05


class _Lines(NamedTuple):
    """For each row: X v, a lower bound on x'v, m, and the dual that leaving it out amounts to.

    v is `scales` times the one that the search holds.
    """

    shifts: FloatArray
    variances: FloatArray
    errors: FloatArray
    own_duals: FloatArray
    scales: FloatArray


class SparseLine:
    """It runs before the quadratic start, since it needs no dense copy of the rows."""

    def __init__(self, fit: Fit, passes: Passes) -> None:
        self._fit, self._hessian = fit, SparseHessian(fit, passes)
        self._proba = expit(fit.logits[:, 0]).astype(passes.dtype)

    def refit(self, batch: Batch) -> Solution:
        solution = batch.unsolved(self._fit.parameters.size)
        lanes = n_lanes(self._proba.dtype) * len(span_for(LANES, self._proba.dtype))
        for first in range(0, len(batch.logits), lanes):
            pairs = np.flatnonzero(batch.pairs.rows // lanes == first // lanes)
            if len(pairs):
                solution.record(pairs, self._refit_lanes(batch.only(pairs)))
        return solution

    def _refit_lanes(self, batch: Batch) -> Solution:
        search = ConjugateGradients(self._hessian, batch.features, batch.keep_moves)
        search.step()  # too rough to be worth judging
        for _ in range(_MOST_PASSES):
            search.step()
            with np.errstate(all="ignore"):
                lines = self._lines(batch, search)
                logits, duals, near, hopeful = self._try(batch, lines)
            if not (hopeful & ~near).any():
                break
        if not batch.keep_moves:
            return Solution(logits, near, None)
        rows = batch.pairs.rows
        return Solution(
            logits, near, (duals * lines.scales[rows])[:, None] * search.vectors()[rows]
        )

    def _lines(self, batch: Batch, search: ConjugateGradients) -> _Lines:
        n_rows, objective = len(batch.logits), self._fit.objective
        shifts = np.empty((n_rows, len(search.shifts)), search.shifts.dtype)
        transpose(search.shifts, shifts)
        variances, errors = search.variances[:n_rows], search.errors[:n_rows]
        if (own := batch.left_out) is None:
            return _Lines(shifts, variances, errors, np.zeros(n_rows), np.ones(n_rows))
        # Without its own row, v is longer by 1 / (1 - W x'v) (Sherman and Morrison).
        curvatures = self._hessian.curvatures[own]
        scales = 1 / (1 - curvatures * variances)
        most = 1 / np.maximum(1 - curvatures * (variances + errors**2), 0)
        shifts *= scales[:, None]
        shifts[np.arange(n_rows), own] = 0
        gradients = objective.likelihood.gradient(batch.logits, objective.labels[own])[:, 0]
        errors = errors * np.sqrt(scales * most)
        return _Lines(
            shifts, variances * scales, errors, objective.weights[own] * gradients, scales
        )

    def _try(
        self, batch: Batch, lines: _Lines
    ) -> tuple[FloatArray, FloatArray, BoolArray, BoolArray]:
        """Each pair's logit and dual, whether it is near enough, and whether it could be."""
        hessian, likelihood, rows = self._hessian, self._fit.likelihood, batch.pairs.rows
        # The true variance lies between the estimate and the estimate plus m^2.
        variances = lines.variances + lines.errors**2 / 2
        centres = (batch.logits + (variances * lines.own_duals)[:, None])[rows]
        refits = solve_row_problems(likelihood, centres, variances[:, None, None], *batch.pairs)
        tried, found = refits.duals[:, 0] + lines.own_duals[rows], np.empty((4, len(rows)))
        training = self._proba, hessian.curvatures, hessian.standard_errors
        binary_remainders(lines.shifts, rows, tried, *training, found)
        along, gradient, turn, longest = found
        refits.logits[:, 0] -= along
        refits.solve(likelihood, np.arange(len(rows)))

        duals, variances = refits.duals[:, 0] + lines.own_duals[rows], variances[rows]
        size, largest = np.abs(tried), float(hessian.standard_errors.max())
        last_step = np.abs(duals - tried) * np.sqrt(variances)
        noise = 30 * np.finfo(lines.shifts.dtype).eps * size * np.maximum(variances, largest**2)
        squared_duals = refits.duals[:, 0] ** 2 * variances
        targets = genie_targets(batch, refits.losses, squared_duals, np.sqrt(variances), largest)
        genie, allowed = np.exp(-refits.losses), targets.allowed(np.arange(len(rows)))

        def is_near(error: FloatArray | float) -> BoolArray:
            # Shifting a logit by t scales its curvature by at most exp(t).
            growth = np.exp(largest * (size * error + gradient + last_step))
            distance = size * error + growth * (gradient + last_step)
            in_logit = (error + growth * (turn + longest * distance / 2)) * distance
            in_logit += noise - size * error**2 / 2
            within = genie * (1 - genie) * np.expm1(in_logit) <= allowed
            within &= distance + last_step + noise <= targets.distance
            near: BoolArray = refits.solved & within & (in_logit < _MOST_LOGIT_ERROR)
            return near

        return refits.logits, duals, is_near(lines.errors[rows]), is_near(0.0)
