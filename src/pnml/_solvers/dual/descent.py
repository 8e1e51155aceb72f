"""Nonlinear conjugate gradients on many refits at once, preconditioned by Sigma.

A pair's state is a pull u on the training rows and a pull c on its own row. With R the row's
responses and S its covariance, they shift the training logits by Sigma u + R c, and the row's by
R'u + S c. At the refit both residuals are zero:

    u + remainder(training shifts),        c + weight * gradient(the row's loss).

A *pass* multiplies the first residual by Sigma, which is most of the cost.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import log_probabilities, loss_gradient
from pnml._solvers.dual.batch import DualBatch, DualPairs, Stack
from pnml._solvers.dual.quadratic import RowOptimum, solve_rows
from pnml._solvers.dual.shared import Shared

_PASSES_IN_SINGLE = 8  # after these, rounding in the residuals could hide the progress
_MOST_TRIALS = 12  # of one line search
_SLOPE_SHARE = 0.3  # a line search ends when this share of the slope is left


@dataclass(eq=False)
class _Move(Stack):
    """Pulls and the logits that they give: either a point, or a direction from one."""

    pulls: FloatArray
    shifts: FloatArray
    row_pulls: FloatArray
    row_logits: FloatArray

    def plus(self, lengths: FloatArray, other: "_Move") -> "_Move":
        if (lengths == 1).all():
            pulls, shifts = self.pulls + other.pulls, self.shifts + other.shifts
        else:
            wide = lengths.astype(self.shifts.dtype)[:, None, None]
            pulls, shifts = wide * other.pulls, wide * other.shifts
            pulls += self.pulls
            shifts += self.shifts
        row_pulls = self.row_pulls + lengths[:, None] * other.row_pulls
        return _Move(
            pulls, shifts, row_pulls, self.row_logits + lengths[:, None] * other.row_logits
        )


@dataclass(eq=False)
class _Gradient(Stack):
    """The two residuals at a point, and the training rows' probabilities there."""

    residuals: FloatArray
    row_residuals: FloatArray
    proba: FloatArray


class RowStep(NamedTuple):
    """The row's part of the next step. `projections` are the residuals as its block feels them."""

    optimum: RowOptimum
    squared_lengths: FloatArray
    projections: FloatArray


class Descent:
    """The unfinished pairs: where each is, and the direction and slope along which it came."""

    def __init__(self, shared: Shared, batch: DualBatch, pairs: DualPairs) -> None:
        """Go from the fit to all training rows towards the quadratic model's refit."""
        self.shared, self.batch, self.pairs, self.loss = shared, batch, pairs, shared.single
        self.n_passes, rows = 0, pairs.rows
        logits, no_pulls = batch.logits[rows], np.zeros((len(rows), batch.logits.shape[1]))
        optimum = solve_rows(batch.covariances, pairs, logits, no_pulls)
        block_pulls = batch.in_block(rows, optimum.pulls)
        shape, dtype = (len(rows), *batch.responses.shape[2:]), batch.responses.dtype
        pulls = released = zeros = np.broadcast_to(np.zeros(shape[1:], dtype), shape)
        if (removal := batch.removal) is not None:  # the rows that leave are still pulling
            blocks = rows // batch.block_size
            logits, gradients = removal.logits[rows], removal.gradients[blocks]
            released, by_member = zeros.copy(), gradients.reshape(len(rows), batch.block_size, -1)
            released[np.arange(len(rows))[:, None], :, removal.rows[blocks]] = by_member
            pulls, block_pulls = -released, block_pulls + gradients
        self.point = _Move(pulls, zeros, no_pulls, logits)
        shifts = batch.respond(rows, block_pulls)
        self.direction = _Move(released, shifts, optimum.pulls, optimum.logits - logits)
        slopes = _slopes(pulls, _row_residuals(self.point, pairs), self.direction)
        self._search_line(slopes, np.ones(len(rows)))

    def row_step(self) -> RowStep:
        batch, point, rows = self.batch, self.point, self.pairs.rows
        projections = batch.project(rows, self.gradient.residuals)
        logits = point.row_logits - batch.own_part(rows, projections)
        optimum = solve_rows(batch.covariances, self.pairs, logits, point.row_pulls)
        lengths = np.vecdot(optimum.pulls - point.row_pulls, optimum.logits - logits)
        return RowStep(optimum, np.abs(lengths), projections)

    def advance(self, going: IntArray, step: RowStep) -> None:
        """Keep the pairs at `going`, and take each one pass further."""
        last, residuals = self.direction, self.gradient.residuals
        if len(going) < len(residuals):
            self.pairs, self.point = self.pairs[going], self.point[going]
            last, residuals = last[going], residuals[going]
        batch, rows = self.batch, self.pairs.rows
        row_pulls = step.optimum.pulls[going] - self.point.row_pulls
        softened = batch.soften(rows, step.projections[going])
        shifts = batch.respond(rows, batch.in_block(rows, row_pulls) - softened)
        shifts -= self.shared.covariance.times(residuals)
        row_logits = step.optimum.logits[going] - self.point.row_logits
        shifts = shifts.astype(residuals.dtype, copy=False)
        self.direction = _Move(-residuals, shifts, row_pulls, row_logits)
        slopes = _slopes(residuals, self.gradient.row_residuals[going], self.direction)

        # Hestenes and Stiefel's rule, kept near Dai and Yuan's because line searches are inexact.
        # A pair starts afresh wherever momentum would slow its descent.
        if self.n_passes:
            before, after = self.start_slopes[going], self.end_slopes[going]
            momentum = np.clip(after - slopes, -slopes / 2, -slopes) / (after - before)
            momentum[~((momentum > 0) & (momentum * np.abs(after) < -slopes / 2))] = 0
            self.direction, slopes = self.direction.plus(momentum, last), slopes + momentum * after
        self.n_passes += 1
        if self.n_passes == _PASSES_IN_SINGLE:
            self.loss = self.shared.double
            self.point.pulls = self.point.pulls.astype(np.float64)
            self.point.shifts = self.point.shifts.astype(np.float64)
        self._search_line(slopes, np.minimum(1.5 * self.lengths[going], 1.0))

    def _search_line(self, slopes: FloatArray, lengths: FloatArray) -> None:
        """Move to where little of the slope is left, by the secant rule inside a bracket."""
        start, self.start_slopes, self.lengths = self.point, slopes, lengths
        self.point = start.plus(lengths, self.direction)
        self.gradient, self.end_slopes = self._evaluate(self.point, self.pairs, self.direction)
        # Each end of a bracket is a length and the slope there.
        low, high = np.stack([np.zeros(len(slopes)), slopes]), np.full((2, len(slopes)), np.inf)
        searching = np.flatnonzero(slopes < 0)
        for _ in range(_MOST_TRIALS):
            is_flat = np.abs(self.end_slopes) <= -_SLOPE_SHARE * slopes
            searching = searching[~is_flat[searching]]
            if not len(searching):
                return
            tried = np.stack([lengths, self.end_slopes])
            low, high = np.where(tried[1] < 0, tried, low), np.where(tried[1] < 0, high, tried)
            share = np.fmax(low[1] / (low[1] - high[1]), 0.1).clip(0, 0.9)
            further = low[0] / (1 - low[1] / slopes).clip(0.25, 1)
            found = np.where(high[0] < np.inf, low[0] + share * (high[0] - low[0]), further)
            lengths[searching], direction = found[searching], self.direction[searching]
            self.point[searching] = point = start[searching].plus(found[searching], direction)
            self.gradient[searching], self.end_slopes[searching] = self._evaluate(
                point, self.pairs[searching], direction
            )

    def _evaluate(
        self, point: _Move, pairs: DualPairs, direction: _Move
    ) -> tuple[_Gradient, FloatArray]:
        proba = self.loss.shifted_proba(point.shifts)
        residuals = self.loss.remainder(proba, point.shifts)
        self.batch.clear_left_out(pairs.rows, residuals)
        residuals += point.pulls
        row_residuals = _row_residuals(point, pairs)
        return _Gradient(residuals, row_residuals, proba), _slopes(
            residuals, row_residuals, direction
        )


def _row_residuals(point: _Move, pairs: DualPairs) -> FloatArray:
    gradients = loss_gradient(log_probabilities(point.row_logits), pairs.labels)
    return point.row_pulls + pairs.weights[:, None] * gradients


def _slopes(residuals: FloatArray, row_residuals: FloatArray, direction: _Move) -> FloatArray:
    flat = len(residuals), -1
    of_training = np.vecdot(residuals.reshape(flat), direction.shifts.reshape(flat))
    slopes: FloatArray = of_training + np.vecdot(row_residuals, direction.row_logits)
    return slopes
