"""The quadratic start: the refits with G replaced by its quadratic model around the base fit.

This is the Laplace shortcut. It reads no training row, and on its own it is not pNML.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.glm.batch import Batch
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.row_problem import RowProblems, solve_row_problems


@dataclass(frozen=True, kw_only=True, eq=False)
class RowModels:
    """The quadratic model as each row sees it. For a left-out row, H lacks that row's own term.

    `influence` is inverse(H) J' and `covariances` is S. A left-out row takes `own_gradients` and
    `own_hessians`, which are in its logits, out of G; for new rows the first is zero and the
    second empty. Without the row, no standard error is over `inflation` times what it was.
    """

    influence: FloatArray
    covariances: FloatArray
    own_gradients: FloatArray
    own_hessians: FloatArray
    inflation: FloatArray

    @property
    def standard_errors(self) -> FloatArray:
        """How far a move of H-norm 1 can part two of each row's logits, or one from zero."""
        if self.covariances.shape[1] == 1:
            return np.sqrt(np.abs(self.covariances[:, 0, 0]))
        covariances = np.ascontiguousarray(self.covariances.T)  # short last axes reduce slowly
        variances = np.einsum("kkr->kr", covariances)
        of_differences = variances[:, None] + variances - 2 * covariances
        errors: FloatArray = np.sqrt(
            np.abs(np.maximum(of_differences.max((0, 1)), variances.max(0)))
        )
        return errors


@dataclass(frozen=True, kw_only=True, eq=False)
class Start:
    """Each pair's refit under the quadratic model.

    `duals` are those of `refits`, plus the one that leaving the row out amounts to: the move is
    `influence` times them. `squared_moves` is its squared H-norm, and `squared_duals` is c'Sc for
    the duals c of `refits` alone.
    """

    rows: RowModels
    refits: RowProblems
    duals: FloatArray
    squared_moves: FloatArray
    squared_duals: FloatArray

    def moves(self, pairs: IntArray) -> FloatArray:
        """The (pairs, P) moves of these pairs."""
        return by_rows(self.rows.influence, self.refits.rows[pairs], self.duals[pairs])


def by_rows(influence: FloatArray, rows: IntArray, duals: FloatArray) -> FloatArray:
    """The move that each dual vector gives at its row."""
    duals = duals.astype(influence.dtype, copy=False)
    if influence.shape[1] <= 2:
        return np.asarray(np.einsum("pk,pkd->pd", duals, influence.take(rows, 0)))
    # One product serves each run of pairs that share a row.
    moves = np.empty((len(rows), influence.shape[2]), influence.dtype)
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(rows)) + 1, len(rows)]):
        np.dot(duals[start:stop], influence[rows[start]], out=moves[start:stop])
    return moves


def quadratic_start(fit: Fit, batch: Batch) -> Start:
    rows, pairs = row_models(fit, batch.features, batch.left_out), batch.pairs
    centres = base = batch.logits[pairs.rows]
    if batch.left_out is not None:
        centres = base + np.einsum("rkj,rj->rk", rows.covariances, rows.own_gradients)[pairs.rows]
    refits = solve_row_problems(fit.likelihood, centres, rows.covariances, *pairs)
    duals = refits.duals + rows.own_gradients[pairs.rows]
    return Start(
        rows=rows,
        refits=refits,
        duals=duals,
        squared_moves=np.abs(np.einsum("pk,pk->p", refits.logits - base, duals)),
        squared_duals=np.abs(np.einsum("pk,pk->p", refits.logits - centres, refits.duals)),
    )


def row_models(fit: Fit, features: FloatArray, left_out: IntArray | None = None) -> RowModels:
    """The model for new rows, or for the training rows at the positions `left_out`."""
    influence = fit.curvature.influence(features)
    covariances = _covariances(influence, features)
    gradients, hessians = np.zeros(covariances.shape[:2]), np.empty((0, 0, 0))
    inflation = np.ones(len(features))
    if left_out is not None:
        own = fit.logits[left_out], fit.objective.labels[left_out]
        weights = fit.objective.weights[left_out, None]
        gradients = weights * fit.likelihood.gradient(*own)
        # Another memory layout would compile the kernels again.
        hessians = np.ascontiguousarray(weights[:, :, None] * fit.likelihood.hessian(*own))
        leverage = np.einsum("rkj,rjk->r", hessians, covariances)
        # A row that alone holds up a direction leaves H singular. Take out a little less of it:
        # the passes correct for that, and an infinite inflation keeps them from being skipped.
        limit = 0.999 if fit.is_exact else 0.5
        if hessians.shape[1] > 1:
            high = np.flatnonzero(leverage > limit)  # the trace only bounds the largest eigenvalue
            leverage[high] = np.linalg.eigvals(hessians[high] @ covariances[high]).real.max(axis=1)
        hessians *= (limit / np.maximum(leverage, limit))[:, None, None]
        inflation = np.where(leverage < limit, 1 / np.sqrt(1 - leverage.clip(0, limit)), np.inf)
        # Woodbury: inverse(H - J'WJ) J' = inverse(H) J' inverse(I - W S).
        kept = np.eye(hessians.shape[1]) - hessians @ covariances
        influence = np.linalg.inv(kept).transpose(0, 2, 1) @ influence
        covariances = _covariances(influence, features)
    return RowModels(
        influence=influence,
        covariances=covariances,
        own_gradients=gradients,
        own_hessians=hessians,
        inflation=inflation,
    )


def _covariances(influence: FloatArray, features: FloatArray) -> FloatArray:
    n_rows, n_logits, _ = influence.shape
    products = influence.reshape(n_rows, n_logits**2, -1) @ features[:, :, None]
    return np.ascontiguousarray(products.reshape(n_rows, n_logits, n_logits).transpose(0, 2, 1))
