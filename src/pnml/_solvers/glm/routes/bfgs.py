"""Carry pairs from their quadratic start to the true refit by BFGS, a pass at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.compiling import axis
from pnml._solvers.glm.accuracy import error_floors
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
from pnml._solvers.glm.routes.stopping import Progress, is_precise_enough, judge, safety_factors
from pnml._solvers.glm.row_problem import PRECISE, RowProblems
from pnml._solvers.glm.start import by_rows

# The iterates of the pairs that share their passes, and the most that their history may grow to.
_GROUP_BYTES = 2**24
_MOST_HISTORY_BYTES = 2**28
_FIRST_DEPTH = 6
# The relative error that rounding to single precision leaves in a move.
_SINGLE_ROUNDING = 4e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Bfgs:
    """One attempt at the unfinished pairs, of at most `most_passes` passes.

    Vectors of parameters are held in the precision of `passes`. `training_error` is the largest
    standard error of a training row, `typical_moment` is k of `fourth_moment`, and `noise` the
    H-norm of a pass's rounding errors.
    """

    fit: Fit
    passes: Passes
    most_passes: int
    training_error: float
    typical_moment: float
    noise: float

    def settle(self, work: Work, waiting: IntArray) -> None:
        rounding = _SINGLE_ROUNDING if self.passes.dtype is np.float32 else 0.0
        waiting = waiting[is_precise_enough(work, waiting, self.noise, rounding)]
        if not len(waiting):
            return
        of_rows = work.batch.features, work.start.rows.influence, self.fit.objective.penalty
        shared = [values.astype(self.passes.dtype, copy=False) for values in of_rows]
        pair_bytes = shared[1][0, 0].nbytes * (2 * _FIRST_DEPTH + 6)
        group = max(_GROUP_BYTES // pair_bytes, LANES // len(self.fit.parameters), 1)
        for part in np.array_split(waiting, -(-len(waiting) // group)):
            work.solution.record(part, self._iterate(work, part, *shared))

    def _iterate(
        self, work: Work, pairs: IntArray, features: FloatArray, influence: FloatArray, penalty: Any
    ) -> Solution:
        likelihood, shape, size = self.fit.likelihood, self.fit.parameters.shape, influence.shape[2]
        state, proposal, progress = self._first_state(work, pairs, influence)
        history, n_entries = History.empty(_FIRST_DEPTH * len(pairs), state), 0
        active, logits = np.arange(len(pairs)), axis(shape[0])
        room, lines = (
            np.empty((len(pairs) + 1, size), self.passes.dtype),
            influence.reshape(-1, size),
        )
        is_left_out, gains = work.batch.left_out is not None, work.targets.gains.copy()
        # The row problem need be no more exact than the refit that it is a step of.
        finest = min(work.batch.tol, progress.distance.min(), 1e-4)
        last_step = max(finest**0.5 / 4, PRECISE)
        for _ in range(self.most_passes):
            gradients = self.passes.gradients(state.moves.take(active, 0).reshape(-1, *shape))
            duals = self._with_own(work, state, active) if is_left_out else state.duals
            terms = state.moves, duals, state.rows, features, penalty, likelihood._coupling
            to_residuals(logits, active, gradients, *terms, room)
            residuals = room[: len(active)]
            directions = self.fit.curvature.solve(residuals.reshape(-1, *shape))
            if is_left_out:
                self._without_own(work, state.rows[active], directions, features, influence)
            step = logits, active, residuals, directions.reshape(len(active), -1), state

            if n_entries + len(active) > len(history.steps):
                if 4 * history.steps.nbytes <= _MOST_HISTORY_BYTES:
                    history = history.doubled()
                else:  # start again from H
                    proposal.covariances[:] = work.start.rows.covariances[state.rows]
                    state.newest[:], state.curvatures[:], n_entries = -1, 0, 0
            problems = proposal.covariances, proposal.logits
            take_in(*step, history, n_entries, self.noise, features, *problems, progress.norms)
            proposal.solve(likelihood, active, last_step)
            take_steps(*step, history, lines, progress.norms, proposal.logits, proposal.duals)
            n_entries += len(active)
            # Where G is far stiffer than H, the start overstated the gains.
            gains[pairs] = np.minimum(work.targets.gains[pairs], np.exp(-proposal.losses))
            progress.error_floor[:] = error_floors(work.batch.pairs.rows, gains)[pairs]
            found = proposal.weights, proposal.losses, proposal.duals, proposal.solved
            n_left = judge(logits, active, progress, proposal.covariances, *found)
            if not len(active := active[:n_left]):
                break
        converged = progress.converged & self._is_consistent(work, pairs, state, features)
        return Solution(state.logits, converged, state.moves)

    def _first_state(
        self, work: Work, pairs: IntArray, influence: FloatArray
    ) -> tuple[Iterates, RowProblems, Progress]:
        start, targets, n_pairs = work.start, work.targets, len(pairs)
        parts: list[Any] = [part[pairs] for part in start.refits[1:]]
        rows, labels, weights, logits, duals, losses, solved = parts
        moves = by_rows(influence, rows, start.duals[pairs])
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
        norms, largest = np.sqrt(state.curvatures), self.training_error * start.rows.inflation[rows]
        progress = Progress(
            tol=targets.tol,
            trust=self.fit.is_exact & ~self._empties_a_class(work.batch.left_out, rows),
            usual_rates=self.typical_moment * norms / 4,
            distance=targets.distance[pairs],
            error_floor=targets.error_floor[pairs],
            standard_errors=targets.standard_errors[pairs],
            safety=safety_factors(norms, largest),
            norms=np.empty(n_pairs),
            last_norms=norms,
            last_losses=losses.copy(),
            converged=np.zeros(n_pairs, dtype=bool),
        )
        return state, proposal, progress

    def _empties_a_class(self, left_out: IntArray | None, rows: IntArray) -> BoolArray:
        """Without most of a class's weight, its intercept falls far, at no steady rate."""
        if left_out is None:
            return np.zeros(len(rows), dtype=bool)
        labels, weights = self.fit.objective.labels, self.fit.objective.weights
        own = left_out[rows]
        return np.asarray(2 * weights[own] > np.bincount(labels, weights)[labels[own]])

    def _with_own(self, work: Work, state: Iterates, active: IntArray) -> FloatArray:
        """A pass includes a left-out row's own term. These duals take it out again."""
        assert work.batch.left_out is not None
        objective, positions = self.fit.objective, work.batch.left_out[state.rows[active]]
        own = objective.likelihood.gradient(state.logits[active], objective.labels[positions])
        duals = state.duals.copy()
        duals[active] += objective.weights[positions, None] * own
        return duals

    def _without_own(
        self, work: Work, rows: IntArray, directions: FloatArray, features: Any, influence: Any
    ) -> None:
        """Turn inverse(H) r into the same for H less a left-out row's term (Woodbury)."""
        duals = work.start.rows.own_hessians[rows] @ (directions @ features[rows, :, None])
        changes = by_rows(influence, rows, duals[:, :, 0].astype(self.passes.dtype))
        directions += changes.reshape(directions.shape)

    def _is_consistent(
        self, work: Work, pairs: IntArray, state: Iterates, features: FloatArray
    ) -> BoolArray:
        """Logits and moves are updated apart, so rounding in a wild step parts them for good."""
        targets, moves = work.targets, state.moves.reshape(*state.logits.shape, -1)
        with np.errstate(all="ignore"):
            shifts = np.einsum("pkd,pd->pk", moves, features[state.rows])
            gaps = np.abs(state.logits - work.batch.logits[state.rows] - shifts)
            slack = targets.distance[pairs] * (targets.standard_errors[pairs] + 1e-300)
            slack = np.minimum(targets.tol, slack)[:, None] + 1e-12 * np.abs(shifts)
        return np.asarray((gaps <= slack).all(axis=1))
