"""Carry pairs from their quadratic start to the true refit by BFGS, a pass at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.glm.backends.passes import Passes
from pnml._solvers.glm.backends.sparse_product import LANES
from pnml._solvers.glm.batch import Solution
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.base import Work
from pnml._solvers.glm.routes.bfgs_kernels import (
    History,
    Iterates,
    take_in,
    take_steps,
    to_residuals,
)
from pnml._solvers.glm.routes.stopping import MOST_SAFETY, Progress, judge
from pnml._solvers.glm.row_problem import PRECISE, RowProblems

# The iterates of the pairs that share their passes, and the most that their history may grow to.
_GROUP_BYTES = 2**24
_MOST_HISTORY_BYTES = 2**28
_FIRST_DEPTH = 4
# The relative error that rounding to single precision leaves in a move.
_SINGLE_ROUNDING = 4e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Bfgs:
    """One attempt at the unfinished pairs, of at most `most_passes` passes.

    Vectors of parameters are held in `dtype`. `training_error` is the largest standard error of a
    training row, and `noise` the H-norm of a pass's rounding errors.
    """

    fit: Fit
    passes: Passes
    dtype: type[Any]
    most_passes: int
    training_error: float
    noise: float

    def settle(self, work: Work, waiting: IntArray) -> None:
        waiting = waiting[self._is_precise_enough(work, waiting)]
        if not len(waiting):
            return
        of_rows = work.batch.features, work.start.rows.influence, self.fit.objective.penalty
        shared = [values.astype(self.dtype, copy=False) for values in of_rows]
        pair_bytes = shared[1][0, 0].nbytes * (2 * _FIRST_DEPTH + 6)
        group = max(_GROUP_BYTES // pair_bytes, LANES // len(self.fit.parameters), 1)
        for part in np.array_split(waiting, -(-len(waiting) // group)):
            work.solution.record(part, self._iterate(work, part, *shared))

    def _is_precise_enough(self, work: Work, pairs: IntArray) -> BoolArray:
        """Whether rounding stays below what each pair is allowed."""
        start, targets = work.start, work.targets
        genie, weights = np.exp(-start.refits.losses[pairs]), start.refits.weights[pairs]
        with np.errstate(all="ignore"):
            # The genie's slope in H-norm, as in `stopping`.
            squared = np.minimum(genie * start.squared_duals[pairs] / weights, 1 - genie)
            errors = 2 * self.noise * np.sqrt(squared * genie / weights)
            suited = ~(errors > targets.allowed(pairs)) & (
                2 * self.noise <= targets.distance[pairs]
            )
            if self.dtype is np.float32:  # the move of a far row is a sum of large terms
                scale = np.maximum(targets.standard_errors[pairs], 1.0)
                rounding = _SINGLE_ROUNDING * np.maximum(
                    scale * np.abs(start.duals[pairs]).max(1), 1
                )
                suited &= (rounding * scale <= targets.tol) & (
                    10 * rounding <= targets.distance[pairs]
                )
        return suited

    def _iterate(
        self, work: Work, pairs: IntArray, features: FloatArray, influence: FloatArray, penalty: Any
    ) -> Solution:
        likelihood, (n_logits, width) = self.fit.likelihood, self.fit.parameters.shape
        state, proposal, progress = self._first_state(work, pairs)
        history = History.empty(_FIRST_DEPTH * len(pairs) + 64, state)
        covariances, own_hessians = proposal.covariances.copy(), work.start.rows.own_hessians
        active, n_entries = np.arange(len(pairs)), 0
        scratch = np.empty(width, self.dtype), np.empty(n_logits)
        # The row problem need be no more exact than the refit that it is a step of.
        last_step = max(
            np.sqrt(min(work.batch.tol, work.targets.distance[pairs].min(), 1e-4)) / 4, PRECISE
        )
        for _ in range(self.most_passes):
            moves = state.moves.take(active, 0).reshape(-1, n_logits, width)
            residuals = self.passes.gradients(moves).astype(self.dtype, copy=False)
            duals = (
                state.duals if work.batch.left_out is None else self._with_own(work, state, active)
            )
            to_residuals(
                active, residuals, moves, duals, state.rows, features, penalty,
                likelihood._coupling, scratch[0],
            )  # fmt: skip
            directions = self.fit.curvature.solve(residuals).reshape(len(active), -1)
            residuals = residuals.reshape(len(active), -1)

            if n_entries + len(active) > len(history.vectors):
                if 2 * history.vectors.nbytes <= _MOST_HISTORY_BYTES:
                    history = history.doubled()
                else:  # start again from H
                    proposal.covariances[:], state.newest[:], state.curvatures[:] = (
                        covariances,
                        -1,
                        0,
                    )
                    n_entries = 0
            take_in(
                active, residuals, directions, state, history, n_entries, self.noise, features,
                influence, own_hessians, proposal.covariances, proposal.logits, progress.norms,
                scratch[1],
            )  # fmt: skip
            n_entries += len(active)
            proposal.solve(likelihood, active, last_step)
            take_steps(
                active, residuals, directions, state, history, influence, progress.norms,
                proposal.logits, proposal.duals, scratch[1],
            )  # fmt: skip
            n_left = judge(active, progress, *proposal[::3], proposal.duals, proposal.solved)
            if not len(active := active[:n_left]):
                break
        converged = progress.converged & self._is_consistent(work, pairs, state, features)
        return Solution(state.logits, converged, state.moves)

    def _first_state(self, work: Work, pairs: IntArray) -> tuple[Iterates, RowProblems, Progress]:
        start, targets, n_pairs = work.start, work.targets, len(pairs)
        rows, labels, weights, logits, duals, losses, solved = (
            part[pairs] for part in start.refits[1:]
        )
        moves, norms = start.moves(pairs, self.dtype), np.sqrt(start.squared_moves[pairs])
        state = Iterates(
            rows=rows,
            moves=moves,
            logits=logits.copy(),
            duals=duals.copy(),
            steps=moves.copy(),
            logit_steps=logits - work.batch.logits[rows],
            lengths=np.ones(n_pairs),
            curvatures=start.squared_moves[pairs],
            newest=np.full(n_pairs, -1),
        )
        own = start.rows.covariances[rows], np.arange(n_pairs)
        proposal = RowProblems(*own, labels, weights, logits, duals, losses, solved)
        # The further the training logits shift, the softer than H the objective may have become.
        reach = np.minimum(self.training_error * start.rows.inflation[rows], 1e9)
        progress = Progress(
            tol=targets.tol,
            trust=float(self.fit.is_exact),
            distance=targets.distance[pairs],
            error_floor=targets.error_floor[pairs],
            standard_errors=targets.standard_errors[pairs],
            safety=np.sqrt(np.minimum(norms, 1e9) * reach).clip(1.0, MOST_SAFETY),
            norms=np.empty(n_pairs),
            last_norms=norms,
            last_losses=losses.copy(),
            converged=np.zeros(n_pairs, dtype=bool),
        )
        return state, proposal, progress

    def _with_own(self, work: Work, state: Iterates, active: IntArray) -> FloatArray:
        """A pass includes a left-out row's own term. These duals take it out again."""
        assert work.batch.left_out is not None
        objective, positions = self.fit.objective, work.batch.left_out[state.rows[active]]
        own = objective.likelihood.gradient(state.logits[active], objective.labels[positions])
        duals = state.duals.copy()
        duals[active] += objective.weights[positions, None] * own
        return duals

    def _is_consistent(
        self, work: Work, pairs: IntArray, state: Iterates, features: FloatArray
    ) -> BoolArray:
        """Logits and moves are updated apart, so rounding in a wild step parts them for good."""
        targets, moves = work.targets, state.moves.reshape(*state.logits.shape, -1)
        with np.errstate(all="ignore"):
            shifts = (moves @ features[state.rows, :, None])[:, :, 0]
            gaps = np.abs(state.logits - work.batch.logits[state.rows] - shifts)
            slack = targets.distance[pairs] * (targets.standard_errors[pairs] + 1e-300)
            slack = np.minimum(targets.tol, slack)[:, None] + 1e-12 * np.abs(shifts)
        return np.asarray((gaps <= slack).all(axis=1))
