"""When a refit is accurate enough: for its genie, for its logits, or for a prediction set."""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._likelihoods.softmax import log_odds_against
from pnml._solvers.dual.batch import DualBatch, DualPairs
from pnml._solvers.dual.outlook import Iterates
from pnml._solvers.dual.quadratic import Estimates, quadratic_refits
from pnml._solvers.dual.shared import Shared

_GAIN_SHARE = 0.004  # an error of this share of each label's gain keeps regret within 1%
_NEGLIGIBLE_ERROR = 1e-6  # in log-odds
_NEGLIGIBLE_LOSS = 1e-14
TIE = 1e-6  # scores this close, in log-odds, count as equal


class Sets(NamedTuple):
    """A request for full conformal p-values, which come from the refits at train_weight 1.

    No p-value is too small. Each is refined until it is known on which side of `significance` it
    lies, or until it is exact if that is None. With `per_class`, a row is compared only with the
    training rows of the label in question.
    """

    significance: float | None
    per_class: bool = False


class GenieGoal:
    """Each genie within `tol` of the exact refit's, and each row's regret within 1%.

    `start` holds the refits of the quadratic model, and `logits` the latest answers.
    """

    needs_shifts = False

    def __init__(self, batch: DualBatch, pairs: DualPairs, tol: float) -> None:
        self.start = quadratic_refits(batch.logits, batch.covariances, pairs)
        self.tol, self.logits = tol, batch.logits[pairs.rows]
        # A refit gains about weight * variance in log-odds, and regret is made of those gains.
        with np.errstate(all="ignore"):
            towards = self.start.towards(pairs)
            variances = np.einsum("pm,pmk,pk->p", towards, batch.covariances[pairs.rows], towards)
            gains = -np.expm1(-pairs.weights * np.abs(variances))
        self.allowed = np.fmax(_GAIN_SHARE * gains, _NEGLIGIBLE_ERROR)

    def settle(self, estimates: Estimates) -> BoolArray:
        self.logits[estimates.positions] = estimates.logits
        slopes = -np.exp(-estimates.losses) * np.expm1(-estimates.losses)
        is_certain = estimates.losses * np.exp(estimates.errors) < _NEGLIGIBLE_LOSS
        errors, allowed = estimates.errors, self.allowed[estimates.positions]
        return np.asarray(is_certain | ((errors <= allowed) & (errors * slopes <= self.tol)))


class LogitGoal(GenieGoal):
    """Every probability of a row within `tol`. This is for a left-out row that has no weight."""

    def __init__(self, batch: DualBatch, pairs: DualPairs, tol: float) -> None:
        super().__init__(batch, pairs, tol)
        self.deviations = np.sqrt(np.abs(np.einsum("rmm->r", batch.covariances)))[pairs.rows]

    def settle(self, estimates: Estimates) -> BoolArray:
        assert isinstance(estimates, Iterates)
        self.logits[estimates.positions] = estimates.logits
        return np.asarray(
            estimates.distances * self.deviations[estimates.positions] <= 2 * self.tol
        )


class SetGoal(GenieGoal):
    """The genie, and also the share of rows that the refit explains no better than the new one."""

    needs_shifts = True

    def __init__(
        self, shared: Shared, batch: DualBatch, pairs: DualPairs, tol: float, sets: Sets
    ) -> None:
        super().__init__(batch, pairs, tol)
        self.shared, self.batch, self.pairs, self.sets = shared, batch, pairs, sets
        self.p_values = np.ones(len(pairs.rows))
        problem = shared.covariance.curvature.problem
        # Column k holds the weights of the rows with which label k is compared.
        self.peers = problem.weights[:, None]
        if sets.per_class:
            self.peers = self.peers * (problem.labels[:, None] == np.arange(problem.n_classes))
        self.deviations = _score_deviations(shared, batch)

    def settle(self, estimates: Estimates) -> BoolArray:
        assert isinstance(estimates, Iterates)
        settled = super().settle(estimates)
        ready = estimates if settled.all() else estimates[settled]
        if len(ready.positions):
            settled[settled.copy()] = self._decide(ready)
        return settled

    def _decide(self, estimates: Iterates) -> BoolArray:
        pairs, shifts = self.pairs[estimates.positions], estimates.shifts
        loss = self.shared.double if shifts.itemsize == 8 else self.shared.single
        own = log_odds_against(estimates.logits, pairs.labels)
        margins = loss.scores(shifts)
        margins -= own.astype(shifts.dtype)[:, None]
        self.batch.clear_left_out(pairs.rows, margins, -np.inf)
        deviations = self.deviations
        if self.batch.removal is not None:
            deviations = deviations[pairs.rows // self.batch.block_size]
        doubt = estimates.distances.astype(shifts.dtype)[:, None] * deviations
        # Scores in single precision carry rounding errors of their own.
        rounding = max(TIE, 100 * float(np.finfo(shifts.dtype).eps))
        doubt += (estimates.errors + rounding).astype(shifts.dtype)[:, None]

        totals = self._totals(pairs)
        least = (self._weight_of(margins >= doubt, pairs.labels) + 1) / totals
        most = (
            self._weight_of(margins >= np.negative(doubt, out=doubt), pairs.labels) + 1
        ) / totals
        self.p_values[estimates.positions] = np.minimum(most, 1.0)
        widest = estimates.distances * deviations.max(axis=-1) + estimates.errors
        decided = (least == most) | (widest <= TIE)
        if (significance := self.sets.significance) is not None:
            decided |= (least > significance) | (most <= significance)
        return np.asarray(decided)

    def _weight_of(self, chosen: BoolArray, labels: IntArray) -> FloatArray:
        by_label: FloatArray = chosen.astype(self.peers.dtype) @ self.peers
        return np.asarray(by_label[np.arange(len(labels)), labels * self.sets.per_class])

    def _totals(self, pairs: DualPairs) -> FloatArray:
        """The weight of all the rows that a pair is compared with, its own included."""
        columns = pairs.labels * self.sets.per_class
        totals: FloatArray = self.peers.sum(axis=0)[columns] + 1
        if (removal := self.batch.removal) is not None:
            gone = removal.rows[pairs.rows // self.batch.block_size]
            totals -= self.peers[gone, columns[:, None]].sum(axis=1)
        return totals


def _score_deviations(shared: Shared, batch: DualBatch) -> FloatArray:
    """The largest standard deviation of each training row's logit against another class's.

    The shape is (n,), or (blocks, n) if rows are left out.
    """
    draws, is_label = shared.covariance.draws, shared.double.is_label
    own = (draws * is_label).sum(axis=1, keepdims=True)
    variances = np.maximum(((draws - own) ** 2).sum(axis=0).max(axis=0), (own**2).sum(axis=(0, 1)))
    if batch.removal is not None:
        responses = batch.responses.reshape(*batch.responses.shape[:2], -1)
        softened = batch.removal.softening.astype(responses.dtype) @ responses
        added = np.abs((softened * responses).sum(axis=1)).reshape(-1, *is_label.shape)
        variances = variances + min(len(is_label), 2) ** 2 * added.max(axis=1)
    deviations: FloatArray = np.sqrt(variances)
    return deviations
