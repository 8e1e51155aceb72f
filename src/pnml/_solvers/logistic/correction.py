"""Carry pairs from the quadratic model's refit to the true one, a pass at a time."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.logistic.accuracy import Targets, judge
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.passes import Passes
from pnml._solvers.logistic.quasi_newton import (
    Iterates,
    add_responses,
    take_in,
    take_steps,
    to_residuals,
)
from pnml._solvers.logistic.row_problem import row_scratch, solve_row_problems
from pnml._solvers.logistic.rows import RowModels
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient

_GROWTH = 3
_MOST_HISTORY_BYTES = 2**28


class Start(NamedTuple):
    """Each pair's refit under the quadratic model. `losses` are those of its label there."""

    logits: FloatArray
    pulls: FloatArray
    losses: FloatArray
    solved: BoolArray


Record = TypeVar("Record", Targets, Iterates, Start)


def select(record: Record, pairs: IntArray) -> Record:
    return type(record)._make([field[pairs] for field in record])


def first_depth(n_parameters: int) -> int:
    """Most pairs need only a few places of history, so it grows later, unless it is small."""
    return 24 if n_parameters <= 64 else 6


def first_moves(responses: FloatArray, of_pairs: IntArray, pulls: FloatArray) -> FloatArray:
    """The quadratic model's moves for these total pulls, of shape (pairs, P)."""
    moves = np.zeros((len(of_pairs), responses.shape[2]), dtype=responses.dtype)
    add_responses(moves, responses, of_pairs, pulls)
    return moves


class Corrector:
    """The iteration for some rows, with vectors of parameters in the precision `dtype`."""

    def __init__(self, fit: BaseFit, passes: Passes, rows: RowModels, dtype: type[Any]) -> None:
        self._fit, self._passes, self._rows = fit, passes, rows
        self._features, self._responses, self._penalty = (
            values.astype(dtype, copy=False)
            for values in (rows.features, rows.responses, fit.objective.penalty)
        )

    def run(
        self, targets: Targets, start: Start, most_passes: int
    ) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Each pair's logits, its move, and whether it converged."""
        state = whole = self._first_iterates(targets.rows, start)
        members = active = np.arange(len(targets.rows))
        slack = np.minimum(targets.error_cap, targets.distance * (targets.spreads + 1e-300))
        losses, converged = start.losses, np.zeros(len(active), dtype=bool)

        def write_back() -> None:
            if state is not whole:
                whole.logits[members], whole.moves[members] = state.logits, state.moves

        for done in range(most_passes):
            if done == state.history.shape[1] and (
                _GROWTH * len(active) * state.history[0].nbytes <= _MOST_HISTORY_BYTES
            ):
                write_back()
                state, targets = _deepened(select(state, active)), select(targets, active)
                members, active = members[active], np.arange(len(active))
            losses, settled, going = self._iterate(targets, state, active, losses)
            converged[members[active]] = settled
            active, losses = active[going], losses[going]
            if not len(active):
                break
        write_back()
        return whole.logits, whole.moves, converged & (self._drift(whole) <= slack)

    def _drift(self, state: Iterates) -> FloatArray:
        """Logits and moves are updated apart, so rounding in a wild step parts them for good."""
        moves = state.moves.reshape(*state.logits.shape, -1)
        with np.errstate(all="ignore"):
            shifts = np.vecdot(moves, self._features[state.rows, None])
            gaps = np.abs(state.logits - self._rows.logits[state.rows] - shifts)
            drift: FloatArray = (gaps - 1e-12 * np.abs(shifts)).max(axis=1)
        return drift

    def _first_iterates(self, of_pairs: IntArray, start: Start) -> Iterates:
        rows, (n_pairs, n_logits) = self._rows, start.logits.shape
        total_pulls = rows.with_own_pulls(start.pulls, of_pairs)
        moves = first_moves(self._responses, of_pairs, total_pulls)
        logit_steps = start.logits - rows.logits[of_pairs]
        depth = first_depth(moves.shape[1])
        return Iterates(
            rows=of_pairs,
            moves=moves,
            logits=start.logits.copy(),
            pulls=start.pulls.copy(),
            steps=moves.copy(),
            logit_steps=logit_steps,
            lengths=np.ones(n_pairs),
            stiffness=np.vecdot(logit_steps, total_pulls),
            covariances=rows.covariances[of_pairs],
            depths=np.zeros(n_pairs, dtype=np.intp),
            history=np.empty((n_pairs, depth, 2, moves.shape[1]), dtype=moves.dtype),
            factors=np.empty((n_pairs, depth, 2 + 2 * n_logits)),
        )

    def _iterate(
        self, targets: Targets, state: Iterates, active: IntArray, last_losses: FloatArray
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        """One pass and one step. Returns the new losses, who converged, and who goes on."""
        rows, n_pairs = self._rows, len(active)
        residuals = self._residuals(state, active)
        directions = self._fit.curvature.solve(residuals).reshape(n_pairs, -1)
        residuals = residuals.reshape(n_pairs, -1)

        logits, pulls = state.logits.take(active, 0), state.pulls.take(active, 0)
        distances, losses = np.empty(n_pairs), np.empty(n_pairs)
        hessians = rows.left_out.hessians if rows.left_out else np.empty((0, 0, 0))
        scratch = row_scratch(logits.shape[1])
        of_rows = self._features, self._responses, rows.covariances, hessians
        take_in(active, residuals, directions, state, *of_rows, logits, distances, scratch[0, 1:])

        solved, settled = np.empty(n_pairs, dtype=bool), np.empty(n_pairs, dtype=bool)
        problems = state.covariances, active, targets.labels[active], targets.weights[active]
        solve_row_problems(*problems, logits, pulls, losses, solved, scratch)
        tried = state.lengths, state.covariances, distances, last_losses
        judge(active, targets, *tried, losses, pulls, solved, settled)
        take_steps(active, residuals, directions, state, self._responses, distances, logits, pulls)
        return losses, solved & settled, solved & ~settled

    def _residuals(self, state: Iterates, active: IntArray) -> FloatArray:
        objective, left_out = self._fit.objective, self._rows.left_out
        moves = state.moves if len(active) == len(state.moves) else state.moves.take(active, 0)
        moves = moves.reshape(len(active), *objective.shape)
        pulls, of_pairs = state.pulls.take(active, 0), state.rows[active]
        if left_out:  # the pass includes the row's own term, so take it out again
            positions = left_out.positions[of_pairs]
            log_proba = log_probabilities(state.logits[active])
            own = loss_gradient(log_proba, objective.labels[positions])
            pulls += objective.weights[positions, None] * own
        residuals = self._passes.gradients(moves).astype(moves.dtype, copy=False)
        penalty = self._penalty, objective.coupling, np.empty_like(self._penalty)
        to_residuals(residuals, moves, pulls, of_pairs, self._features, *penalty)
        return residuals


def _deepened(state: Iterates) -> Iterates:
    def deepen(old: FloatArray) -> FloatArray:
        new = np.empty((len(old), _GROWTH * old.shape[1], *old.shape[2:]), dtype=old.dtype)
        new[:, : old.shape[1]] = old
        return new

    return state._replace(history=deepen(state.history), factors=deepen(state.factors))
