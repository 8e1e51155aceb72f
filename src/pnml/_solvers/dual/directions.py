"""The long parts of the pairs' directions: their shifts of the training logits, and their pulls."""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.dual.batch import DualBatch
from pnml._solvers.dual.padding import empty_padded, padded
from pnml._solvers.dual.subspace_kernel import add_responses, evaluate
from pnml._solvers.dual.training_loss import TrainingLoss
from pnml._solvers.lanes import n_lanes

MOST_DIRECTIONS = 8


class Residuals(NamedTuple):
    """The training rows' parts of the residuals. An axis of two holds the refit and the adjoint.

    Attributes
    ----------
    pulls : (pairs, 2, M, width). The next evaluation overwrites them.
    projections : (2, q, pairs), how those shift the logits of the row's block.
    along_adjoint : (pairs,), the refit's residual times the adjoint's shifts.
    longest : (2, pairs), the longest shift of a training logit.
    """

    pulls: FloatArray
    projections: FloatArray
    along_adjoint: FloatArray
    longest: FloatArray


class Directions:
    """Vectors in the precision of `loss`, kept in one pool so that a finished pair costs no copy.

    `longest`, of shape (s, pairs), has each direction's longest shift.
    """

    def __init__(self, loss: TrainingLoss, batch: DualBatch, rows: IntArray) -> None:
        self.dtype, blocks, removal = loss.logits.dtype, rows // batch.block_size, batch.removal
        # The first vector is 0. It stands for all pulls that are, since fresh memory is slow.
        origins = np.zeros_like(rows) if removal is None else 1 + np.arange(len(rows))
        self._used = int(origins[-1]) + 1
        self._places = np.column_stack([origins, blocks])[:, None]
        self.longest = np.empty((0, len(rows)))
        n_vectors, shape = self._used + 2 * MOST_DIRECTIONS * len(rows), loss.logits.shape
        self._pool = empty_padded((n_vectors, *shape), self.dtype)
        self._pool[: self._used] = 0
        self._residuals = empty_padded((len(rows), 2, *shape), self.dtype)
        self._room = empty_padded((7, *shape), self.dtype)
        self._fit = padded(np.stack([loss.logits, loss.proba]))
        self._responses = padded(batch.responses.astype(self.dtype, copy=False))
        self._weights = padded(np.tile(loss.weights, (self._used, 1)))
        self._n_lines = self._pool.shape[-1] // n_lanes(self.dtype)
        self.origins = self._pool[1 : self._used]
        if removal is not None:  # rows that a pair leaves out have no weight, but are still pulling
            batch.clear_left_out(rows, self._weights[1:])
            by_member = removal.gradients[blocks].reshape(len(rows), batch.block_size, -1)
            self._pool[origins[:, None], :, removal.rows[blocks]] = -by_member

    def keep(self, going: IntArray) -> None:
        self._places, self.longest = self._places[going], self.longest.take(going, axis=-1)

    def blank(self) -> FloatArray:
        """Room for the shifts and the pulls of each pair's next direction, for `add` to finish."""
        room = self._pool[self._used : self._used + 2 * len(self._places)]
        return room.reshape(2, -1, *room.shape[1:])

    def add(self, block_pulls: FloatArray, *, is_begun: bool) -> None:
        """Add the response to pulls of shape (pairs, q) on the blocks, to `blank` or else to 0."""
        shifts, n_pairs = self.blank()[0], len(self._places)
        places = self._used + np.arange(2 * n_pairs).reshape(2, -1).T
        if not is_begun:
            shifts[:], places[:, 1] = 0, 0
        longest = np.zeros((n_pairs, n_lanes(self.dtype)), self.dtype)
        blocks, pulls = self._places[:, 0, 1].copy(), block_pulls.astype(self.dtype, order="C")
        length = shifts.shape[1] * self._n_lines
        add_responses(shifts, self._responses, blocks, pulls, longest, length)
        self._places = np.ascontiguousarray(np.hstack([self._places, places[:, None]]))
        self.longest = np.vstack([self.longest, _lane_maxima(longest)])
        self._used += (1 + is_begun) * n_pairs

    def combined(self, coefficients: FloatArray, part: int) -> FloatArray:
        """The shifts (part 0) or pulls (part 1) with coefficients of shape (s, pairs)."""
        vectors = self._pool[self._places[:, 1:, part]]
        return np.asarray(np.einsum("ap,pamn->pmn", coefficients.astype(self.dtype), vectors))

    def derivatives(self, chosen: IntArray, point: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The training rows' parts of the gradient and of the Hessian's lower triangle."""
        size = len(point)
        *starts, n_sums = (a * (a + 3) // 2 for a in range(size + 1))
        sums = self._evaluate(self._places[chosen], point[None], self._room[None, 5:], n_sums)
        totals = _lane_sums(sums)
        return totals[starts], totals[np.add.outer(starts, range(1, size + 1))]

    def residuals(self, coefficients: FloatArray) -> Residuals:
        """For the refit's and the adjoint's coefficients, of shape (2, s, pairs)."""
        pulls, q = self._residuals[: len(self._places)], self._responses.shape[1]
        sums = self._evaluate(self._places, coefficients, pulls, 3 + 2 * q)
        totals = _lane_sums(sums)
        projections = totals[3:].reshape(q, 2, -1).swapaxes(0, 1)
        return Residuals(pulls, projections, totals[2], _lane_maxima(sums[:, :2]))

    def _evaluate(
        self, places: IntArray, coefficients: FloatArray, residuals: FloatArray, n_sums: int
    ) -> FloatArray:
        sums = np.zeros((len(places), n_sums, n_lanes(self.dtype)), self.dtype)
        by_pair = coefficients.transpose(2, 0, 1).astype(self.dtype, order="C")
        vectors = self._pool, self._fit, self._weights, self._responses
        evaluate(places, by_pair, *vectors, residuals, self._room, sums, self._n_lines)
        return sums


def _lane_sums(sums: FloatArray) -> FloatArray:
    """From (pairs, entries, lanes) to (entries, pairs). A product beats a sum over a short axis."""
    totals = sums.reshape(-1, sums.shape[-1]) @ np.ones(sums.shape[-1], sums.dtype)
    return totals.reshape(sums.shape[:-1]).T.astype(np.float64, order="C")


def _lane_maxima(maxima: FloatArray) -> FloatArray:
    return np.asarray(maxima.T.copy().max(axis=0), dtype=np.float64)
