"""Carry pairs from the quadratic model's refit to the true one, a pass at a time."""

from typing import TypeVar

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.passes import Passes
from pnml._solvers.logistic.quasi_newton import (
    RUNNING,
    Iterates,
    Targets,
    add_responses,
    advance,
    to_residuals,
)
from pnml._solvers.logistic.rows import RowModels
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient

# Most pairs need only the first few places, so the history grows for those that remain.
FIRST_DEPTH = 6
_GROWTH = 3
_MOST_HISTORY_BYTES = 2**27

Record = TypeVar("Record", Targets, Iterates)


def select(record: Record, pairs: IntArray | slice) -> Record:
    return type(record)(*(field[pairs] for field in record))  # type: ignore[arg-type]


def first_moves(rows: RowModels, of_pairs: IntArray, pulls: FloatArray) -> FloatArray:
    """The quadratic model's moves for these total pulls, of shape (pairs, P)."""
    moves = np.zeros((len(of_pairs), rows.responses.shape[2]))
    add_responses(moves, rows.responses, of_pairs, pulls)
    return moves


def correct(
    fit: BaseFit,
    passes: Passes,
    rows: RowModels,
    targets: Targets,
    logits: FloatArray,
    pulls: FloatArray,
    most_passes: int,
) -> tuple[FloatArray, FloatArray, IntArray]:
    """From the quadratic model's logits and pulls: each pair's logits, move and status."""
    n_pairs, n_logits = logits.shape
    total_pulls = pulls + rows.left_out.gradients[targets.rows] if rows.left_out else pulls
    moves = first_moves(rows, targets.rows, total_pulls)
    logit_steps = logits - rows.logits[targets.rows]
    state = whole = Iterates(
        moves=moves,
        logits=logits.copy(),
        pulls=pulls.copy(),
        steps=moves.copy(),
        logit_steps=logit_steps,
        lengths=np.ones(n_pairs),
        stiffness=np.vecdot(logit_steps, total_pulls),
        covariances=rows.covariances[targets.rows],
        status=np.zeros(n_pairs, dtype=np.intp),
        depths=np.zeros(n_pairs, dtype=np.intp),
        history=np.empty((n_pairs, FIRST_DEPTH, 2, moves.shape[1])),
        factors=np.empty((n_pairs, FIRST_DEPTH, 2 + 2 * n_logits)),
    )
    members = active = np.arange(n_pairs)

    def write_back() -> None:
        if state is not whole:
            whole.logits[members], whole.moves[members] = state.logits, state.moves
            whole.status[members] = state.status

    for done in range(most_passes):
        if done == state.history.shape[1] and (
            _GROWTH * len(active) * state.history[0].nbytes <= _MOST_HISTORY_BYTES
        ):
            write_back()
            state, targets = _deepened(select(state, active)), select(targets, active)
            members, active = members[active], np.arange(len(active))
        _iterate(fit, passes, rows, targets, state, active)
        active = active[state.status[active] == RUNNING]
        if not len(active):
            break
    write_back()
    return whole.logits, whole.moves, whole.status


def _deepened(state: Iterates) -> Iterates:
    def deepen(old: FloatArray) -> FloatArray:
        new = np.empty((len(old), _GROWTH * old.shape[1], *old.shape[2:]))
        new[:, : old.shape[1]] = old
        return new

    return state._replace(history=deepen(state.history), factors=deepen(state.factors))


def _iterate(
    fit: BaseFit,
    passes: Passes,
    rows: RowModels,
    targets: Targets,
    state: Iterates,
    active: IntArray,
) -> None:
    objective = fit.objective
    n_logits, width = objective.shape
    moves = state.moves[active].reshape(-1, n_logits, width)
    pulls, of_pairs = state.pulls[active], targets.rows[active]
    if rows.left_out:  # the pass includes the row's own term, so take it out again
        positions = rows.left_out.positions[of_pairs]
        own = loss_gradient(log_probabilities(state.logits[active]), objective.labels[positions])
        pulls += objective.weights[positions, None] * own
    residuals = passes.gradients(moves)
    to_residuals(
        residuals,
        moves,
        pulls,
        of_pairs,
        rows.features,
        objective.penalty,
        objective.coupling,
        np.empty(width),
    )
    advance(
        active,
        residuals.reshape(len(active), -1).astype(np.float64, copy=False),
        fit.curvature.solve(residuals).reshape(len(active), -1).astype(np.float64, copy=False),
        targets,
        state,
        rows.features,
        rows.responses,
        rows.covariances,
        rows.spreads,
        rows.left_out.hessians if rows.left_out else np.empty((0, 0, 0)),
        np.empty((3, n_logits)),
        np.empty((n_logits + 4, n_logits + 1)),
    )
