"""Refits on the processor: a quadratic start, then a list of routes."""

from dataclasses import replace

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.accuracy import genie_targets
from pnml._solvers.glm.backends.base import Backend
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.softmax_passes import SoftmaxPasses
from pnml._solvers.glm.backends.sparse_product import LANES
from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.fourth_moment import typical_fourth_moment
from pnml._solvers.glm.routes.base import Route, Work
from pnml._solvers.glm.routes.bfgs import Bfgs
from pnml._solvers.glm.routes.line import Line
from pnml._solvers.glm.routes.lockstep import Lockstep
from pnml._solvers.glm.routes.proof import Proof
from pnml._solvers.glm.routes.sparse_line import SparseLine
from pnml._solvers.glm.start import quadratic_start

# Multiplications in a pass. Below these, single precision saves too little to give up digits for,
# and the line route does not repay the time to call it.
_SINGLE_PRECISION_WORK = 2000
_LINE_WORK = 100_000
# Above these, lanes that wait for the slowest cost more than the calls that lockstep saves.
_LOCKSTEP_WORK = 300_000
_LOCKSTEP_PARAMETERS = 256
# Past this growth of a likelihood there is no proof, and BFGS already takes its widest margin.
_MOST_GROWTH = 100.0


class CpuBackend(Backend):
    def __init__(self, fit: Fit) -> None:
        self.fit, objective = fit, fit.objective
        errors = fit.curvature.standard_errors(objective.features)
        self._logit_error = float(errors.max())
        self._growth = min(fit.likelihood.growth, _MOST_GROWTH)
        self._errors = self._growth * errors
        self._moment = typical_fourth_moment(fit)
        self._work = len(errors) * fit.parameters.size
        is_softmax = type(fit.likelihood) is Softmax
        self.double = self.quickest = (SoftmaxPasses if is_softmax else Passes)(fit, np.float64)
        if is_softmax and self._noise(np.float32) < 1e-4 and self._work > _SINGLE_PRECISION_WORK:
            self.quickest = SoftmaxPasses(fit, np.float32)
        on_lines = self.double.is_sparse and is_softmax and fit.likelihood.n_logits == 1
        self._sparse_line = SparseLine(fit, self.quickest) if on_lines else None
        self.routes = self._routes()

    def refit(self, batch: Batch) -> Solution:
        if not self.double.is_sparse:
            return self._from_start(batch)
        line, size = self._sparse_line, self.fit.parameters.size
        solution = line.refit(batch) if line else batch.unsolved(size)
        if len(waiting := np.flatnonzero(~solution.converged)):
            rest = batch.only(waiting)
            solution.record(
                waiting, self._from_start(replace(rest, features=rest.features.toarray()))
            )
        return solution

    def _from_start(self, batch: Batch) -> Solution:
        start = quadratic_start(self.fit, batch)
        errors = self._growth * start.rows.standard_errors[batch.pairs.rows]
        largest = self._growth * self._logit_error
        targets = genie_targets(batch, start.refits.losses, start.squared_duals, errors, largest)
        n_pairs = len(batch.pairs.rows)
        moves = start.moves(np.arange(n_pairs)) if batch.keep_moves else None
        solution = Solution(start.refits.logits.copy(), np.zeros(n_pairs, dtype=bool), moves)
        work, waiting = Work(batch, start, targets, solution), np.flatnonzero(start.refits.solved)
        for route in self.routes:
            if len(waiting):
                route.settle(work, waiting)
                waiting = waiting[~solution.converged[waiting]]
        return solution

    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: IntArray
    ) -> FloatArray:
        passes = self.quickest if slack > 1e-3 else self.double
        moves = moves.reshape(-1, *self.fit.parameters.shape)
        return passes.worse_rows(moves, scores, slack, only_label)

    def rows_per_slice(self, memory: int) -> int:
        fit, (n_logits, width) = self.fit, self.fit.parameters.shape
        per_row = min(fit.likelihood.n_labels, 100 + n_logits)
        row_bytes = 8 * (3 * per_row * (n_logits * width + 16) + 3 * fit.basis.n_columns)
        pass_flops = 4 * fit.objective.features.size * per_row * (n_logits + 1)
        if fit.is_exact and self._errors.max() < 1:
            pass_flops //= 16  # few pairs need a pass, and they should share it
        # Slices of about a second keep a progress bar moving, and beyond 32 MB none is faster.
        length = min(2**25 // row_bytes, 2 * 10**10 // pass_flops)
        worth_a_pass = -(-LANES // n_logits**2)
        return max(1, min(memory // 2 // row_bytes, max(length, worth_a_pass)))

    def _routes(self) -> list[Route]:
        fit, size, quickest = self.fit, self.fit.parameters.size, self.quickest
        routes: list[Route] = []
        if fit.is_exact and fit.likelihood.growth < _MOST_GROWTH:
            routes.append(Proof(fit, self._errors))
        is_small = self._work <= _LOCKSTEP_WORK and size <= _LOCKSTEP_PARAMETERS
        if fit.is_exact and isinstance(quickest, SoftmaxPasses) and self._work > _LINE_WORK:
            routes.append(Line(fit, quickest, self._moment))
        if fit.is_exact and isinstance(quickest, SoftmaxPasses) and is_small:
            noises = {dtype: self._noise(dtype) for dtype in (quickest.dtype, np.float64)}
            routes.append(Lockstep(fit, self._logit_error, noises))
        elif quickest is not self.double:
            routes.append(self._bfgs(quickest, 30))
        # Newton takes over once it is the cheaper. Without H there is nothing to take over.
        routes.append(self._bfgs(self.double, 54 + size // 4 if fit.is_exact else 2000))
        return routes

    def _bfgs(self, passes: Passes, most_passes: int) -> Bfgs:
        return Bfgs(
            fit=self.fit,
            passes=passes,
            most_passes=most_passes,
            training_error=self._growth * self._logit_error,
            typical_moment=self._growth * self._moment,
            noise=self._noise(passes.dtype),
        )

    def _noise(self, dtype: type) -> float:
        """The H-norm that rounding in the residuals of a pass adds up to."""
        weights = self.fit.objective.weights
        return float(np.finfo(dtype).eps * self._logit_error * np.linalg.norm(weights))
