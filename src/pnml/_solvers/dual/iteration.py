"""All the refits of a batch at once, by preconditioned nonlinear conjugate gradients.

A pair's state is a pull u on the training rows and a pull c on its own row. With R the row's
responses and S its covariance, they shift the training logits by Sigma u + R c, and the row's by
R'u + S c. At the refit both residuals are zero:

    u + remainder(training shifts),        c + weight * gradient(the row's loss).

A *pass* multiplies the first residual by Sigma, which is nearly all of the cost. What the pass
will do to the row's own logits is known beforehand, from R alone. That gives an answer whose error
is of second order, so many pairs need no pass at all.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._solvers.dual.batch import Batch, Pairs, Stack, grouped_products
from pnml._solvers.dual.covariance import Covariance
from pnml._solvers.dual.quadratic import RowOptimum, solve_rows
from pnml._solvers.dual.training_loss import TrainingLoss
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient

_MOST_PASSES = 300
_PASSES_IN_SINGLE = 6  # after these, rounding in the residuals could hide the progress
_MOST_TRIALS = 12  # of one line search
_SLOPE_SHARE = 0.3  # a line search ends when this share of the slope is left
_NORM_CAUTION = 2.0  # norms are estimated from a few draws


@dataclass(frozen=True, eq=False)
class Estimates(Stack):
    """The present answers for some pairs, with estimates of their errors.

    Attributes
    ----------
    positions : which of the pairs these are.
    logits, losses : those of the pair's own row.
    variances : the Laplace variance of the log-odds of the pair's label.
    errors : how far those log-odds may be from the exact refit's.
    shifts : those of the training logits.
    distances : how far `shifts` may be from the exact refit's, in posterior standard deviations.
    """

    positions: IntArray
    logits: FloatArray
    losses: FloatArray
    variances: FloatArray
    errors: FloatArray
    shifts: FloatArray
    distances: FloatArray


class Goal(Protocol):
    def settle(self, estimates: Estimates) -> BoolArray:
        """Record the answers, and say which are good enough."""


@dataclass(frozen=True, eq=False)
class Model:
    """What all batches share. `single` is `double` where single precision would not do.

    `most_softening` is how many times less curved than at the fit the objective is taken to get.
    """

    covariance: Covariance
    single: TrainingLoss
    double: TrainingLoss
    most_softening: float


@dataclass(eq=False)
class _Move(Stack):
    """Pulls and the logits that they give: either a point, or a direction from one."""

    pulls: FloatArray
    shifts: FloatArray
    row_pulls: FloatArray
    row_logits: FloatArray

    def plus(self, lengths: FloatArray, other: "_Move") -> "_Move":
        wide = lengths.astype(self.shifts.dtype)[:, None, None]
        return _Move(
            self.pulls + wide * other.pulls,
            self.shifts + wide * other.shifts,
            self.row_pulls + lengths[:, None] * other.row_pulls,
            self.row_logits + lengths[:, None] * other.row_logits,
        )


@dataclass(eq=False)
class _Gradient(Stack):
    """The two residuals at a point, and the training rows' probabilities there."""

    residuals: FloatArray
    row_residuals: FloatArray
    proba: FloatArray

    def slopes(self, direction: _Move) -> FloatArray:
        flat = len(self.residuals), -1
        of_training = np.vecdot(self.residuals.reshape(flat), direction.shifts.reshape(flat))
        slopes: FloatArray = of_training + np.vecdot(self.row_residuals, direction.row_logits)
        return slopes


def iterate(model: Model, batch: Batch, pairs: Pairs, positions: IntArray, goal: Goal) -> IntArray:
    """Refit the pairs at `positions` until `goal` settles them. Return those that it never did."""
    failed = []
    with np.errstate(all="ignore"):  # a pair that overflows is handed back
        run = _Run(model, batch, pairs[positions], positions)
        for passes in range(_MOST_PASSES):
            if passes == _PASSES_IN_SINGLE:
                run.use_double_precision()
            run.search_line()
            estimates, optimum, projections = run.estimate()
            settled = goal.settle(estimates) & optimum.solved
            lost = ~settled & ~(optimum.solved & np.isfinite(estimates.distances))
            failed.append(run.positions[lost])
            going = np.flatnonzero(~settled & ~lost)
            if not len(going):
                break
            run.turn(going, optimum, projections)
        else:
            failed.append(run.positions)
    return np.sort(np.concatenate(failed))


class _Run:
    """The unfinished pairs: where each is, which way it goes next, and the slope that way."""

    gradient: _Gradient

    def __init__(self, model: Model, batch: Batch, pairs: Pairs, positions: IntArray) -> None:
        """Start at the fit to all training rows, and head for the quadratic model's refit."""
        self.model, self.batch, self.pairs, self.loss = model, batch, pairs, model.single
        self.positions, rows = positions, pairs.rows
        logits, no_pulls = batch.logits[rows], np.zeros((len(rows), batch.logits.shape[1]))
        optimum = solve_rows(batch.covariances, pairs, logits, no_pulls)
        block_pulls = batch.in_block(rows, optimum.pulls)
        zeros = np.zeros((len(rows), *batch.responses.shape[2:]), batch.responses.dtype)
        pulls = zeros
        if (removal := batch.removal) is not None:  # the rows that leave are still pulling
            blocks = rows // batch.block_size
            logits, gradients, pulls = removal.logits[rows], removal.gradients[blocks], zeros.copy()
            by_member = gradients.reshape(len(rows), batch.block_size, -1)
            pulls[np.arange(len(rows))[:, None], :, removal.rows[blocks]] = -by_member
            block_pulls += gradients
        self.point = _Move(pulls, zeros, no_pulls, logits)
        shifts = batch.respond(rows, block_pulls)
        self.direction = _Move(-pulls, shifts, optimum.pulls, optimum.logits - logits)
        self.gradient = _Gradient(pulls, _row_residuals(self.point, pairs), zeros)
        self.slopes, self.lengths = self.gradient.slopes(self.direction), np.ones(len(rows))

    def use_double_precision(self) -> None:
        self.loss = self.model.double
        self.point.pulls = self.point.pulls.astype(np.float64)
        self.point.shifts = self.point.shifts.astype(np.float64)

    def search_line(self) -> None:
        """Move to where little of the slope is left, by the secant rule inside a bracket."""
        start, self.last_gradient = self.point, self.gradient
        self.point = start.plus(self.lengths, self.direction)
        self.gradient = self._gradient_at(self.point, self.pairs)
        slopes, open_ = self.gradient.slopes(self.direction), np.arange(len(self.lengths))
        low = np.stack([np.zeros(len(slopes)), self.slopes])
        high = np.full_like(low, np.inf)
        for _ in range(_MOST_TRIALS):
            steep = ~(np.abs(slopes) <= -_SLOPE_SHARE * self.slopes[open_]) & (low[1] < 0)
            if not steep.any():
                return
            open_, low, high = open_[steep], low[:, steep], high[:, steep]
            tried = np.stack([self.lengths[open_], slopes[steep]])
            low, high = np.where(tried[1] < 0, tried, low), np.where(tried[1] < 0, high, tried)
            share = np.nan_to_num(low[1] / (low[1] - high[1])).clip(0.1, 0.9)
            further = low[0] / (1 - low[1] / self.slopes[open_]).clip(0.25, 1)
            lengths = np.where(high[0] < np.inf, low[0] + share * (high[0] - low[0]), further)
            direction = self.direction[open_]
            point = start[open_].plus(lengths, direction)
            gradient = self._gradient_at(point, self.pairs[open_])
            self.lengths[open_], slopes = lengths, gradient.slopes(direction)
            self.point[open_], self.gradient[open_] = point, gradient

    def estimate(self) -> tuple[Estimates, RowOptimum, FloatArray]:
        """Where the next pass would take each row, and the residuals as the blocks feel them.

        That answer would be exact if the Hessian were still W. With dW its change and e the
        distance left, the row's logits are off by R' dW e.
        """
        batch, pairs, point, rows = self.batch, self.pairs, self.point, self.pairs.rows
        projections = batch.project(rows, self.gradient.residuals)
        logits = point.row_logits - batch.own_part(rows, projections)
        optimum = solve_rows(batch.covariances, pairs, logits, point.row_pulls)

        step = np.abs(np.vecdot(optimum.pulls - point.row_pulls, optimum.logits - logits))
        longest = np.abs(point.shifts).reshape(len(rows), -1).max(axis=1)
        # A shift of t scales a row's Hessian by about exp(t) at most.
        softening = np.minimum(np.exp(longest), self.model.most_softening)
        norms = self._norms(self.gradient.residuals, projections)
        distances = _NORM_CAUTION * softening * np.sqrt(norms**2 + step)

        # The pull is weight * (1 - genie) times the gradient of the label's log-odds.
        lacking = -np.expm1(-optimum.losses)
        towards = optimum.pulls / (pairs.weights * lacking)[:, None]
        towards = np.nan_to_num(towards, nan=1.0).clip(-1, 1)
        response = batch.respond(rows, batch.in_block(rows, towards))
        change = self.loss.hessian_times(self.gradient.proba, response)
        change -= self.loss.hessian_times(self.loss.proba, response)
        batch.clear_left_out(rows, change)
        felt = None if batch.removal is None else batch.project(rows, change)
        variances = np.abs(np.vecdot(towards, grouped_products(rows, towards, batch.covariances)))
        # The row's own loss resists errors in its logits.
        resistance = np.sqrt(1 + pairs.weights * variances * lacking * (1 - lacking))
        errors = self._norms(change, felt) * distances / resistance
        estimates = Estimates(
            self.positions,
            optimum.logits,
            optimum.losses,
            variances,
            errors,
            point.shifts,
            distances,
        )
        return estimates, optimum, projections

    def turn(self, going: IntArray, optimum: RowOptimum, projections: FloatArray) -> None:
        """Keep these pairs, and make one pass to find their next directions."""
        last, before = self.direction, self.last_gradient
        if len(going) < len(self.positions):
            self.pairs, self.positions = self.pairs[going], self.positions[going]
            self.point, self.gradient = self.point[going], self.gradient[going]
            last, before = last[going], before[going]
        batch, rows, gradient = self.batch, self.pairs.rows, self.gradient
        row_pulls = optimum.pulls[going] - self.point.row_pulls
        block_pulls = batch.in_block(rows, row_pulls) - batch.soften(rows, projections[going])
        shifts = batch.respond(rows, block_pulls) - self.model.covariance.times(gradient.residuals)
        row_logits = optimum.logits[going] - self.point.row_logits
        fresh = _Move(-gradient.residuals, shifts, row_pulls, row_logits)

        # Hestenes and Stiefel's rule, which starts afresh whenever it would slow the descent.
        slopes, slopes_of_last = gradient.slopes(fresh), gradient.slopes(last)
        momentum = (before.slopes(fresh) - slopes) / (slopes_of_last - self.slopes[going])
        momentum = np.where((momentum > 0) & (momentum * slopes_of_last < -slopes / 2), momentum, 0)
        momentum = np.nan_to_num(momentum, posinf=0)
        self.direction = fresh.plus(momentum, last)
        self.slopes = slopes + momentum * slopes_of_last
        self.lengths = np.minimum(1.5 * self.lengths[going], 1.0)

    def _gradient_at(self, point: _Move, pairs: Pairs) -> _Gradient:
        proba = self.loss.shifted_proba(point.shifts)
        residuals = self.loss.remainder(proba, point.shifts)
        self.batch.clear_left_out(pairs.rows, residuals)
        residuals += point.pulls
        return _Gradient(residuals, _row_residuals(point, pairs), proba)

    def _norms(self, pulls: FloatArray, projections: FloatArray | None) -> FloatArray:
        norms = self.model.covariance.norms(pulls)
        if projections is None or self.batch.removal is None:
            return norms
        softer = np.vecdot(projections, self.batch.soften(self.pairs.rows, projections))
        return np.sqrt(norms**2 + np.abs(softer))


def _row_residuals(point: _Move, pairs: Pairs) -> FloatArray:
    gradients = loss_gradient(log_probabilities(point.row_logits), pairs.labels)
    return point.row_pulls + pairs.weights[:, None] * gradients
