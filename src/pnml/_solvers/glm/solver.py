"""The solver's face: tables of refits for new rows, for left-out rows, and for prediction sets."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.refits import Refits
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.backends import make_backend
from pnml._solvers.glm.batch import Batch, Pairs, Solution
from pnml._solvers.glm.conformal import p_values
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.routes.newton import settle_by_newton
from pnml._solvers.glm.row_problem import solve_row_problems


class Solver:
    """The refits of one base fit, each genie within `tol`. `offsets` have shape (rows, M)."""

    def __init__(self, fit: Fit, tol: float = 1e-4, device: Any = None) -> None:
        self.fit, self.tol, self.device = fit, min(tol, 0.1), device
        self.backend = make_backend(fit, device)

    def solve(self, batch: Batch) -> Solution:
        """Refit any pairs: the backend's routes first, and Newton's method for what they leave."""
        solution = self.backend.refit(batch)
        if self.fit.is_exact and not solution.converged.all():
            settle_by_newton(self.fit, batch, solution)
        return solution

    def refit(self, X: Rows, train_weight: float, offsets: FloatArray | None = None) -> Refits:
        """Every label's refit for each new row."""
        return self._table(*self.new_rows(X, offsets), None, train_weight)

    def refit_left_out(
        self, positions: IntArray, train_weight: float, groups: IntArray | None = None
    ) -> Refits:
        """`refit` for the training rows at these positions, each given the others.

        `groups` has a code from 0 up for each training row. A row is then given only the rows of
        other groups, which costs a warm refit of the base fit for each group of several rows.
        """
        if groups is None:
            rows = self.fit.objective.features[positions], self.fit.logits[positions]
            return self._table(*rows, np.zeros(len(positions), bool), positions, train_weight)
        refits = self._unfinished(len(positions))
        codes = np.where(np.bincount(groups)[groups[positions]] > 1, groups[positions], -1)
        for code in np.unique(codes):
            own = codes == code
            if code < 0:
                _fill(refits, own, self.refit_left_out(positions[own], train_weight))
                continue
            rest = self.without(np.flatnonzero(groups == code))
            rows = self.fit.objective.features[positions[own]], rest.fit.logits[positions[own]]
            _fill(refits, own, rest._table(*rows, np.zeros(own.sum(), bool), None, train_weight))
        return refits

    def without(self, positions: IntArray) -> Self:
        """The solver of the fit in which these training rows have no weight."""
        return type(self)(self.fit.without(positions), self.tol, self.device)

    def conformal(
        self,
        X: Rows,
        offsets: FloatArray | None = None,
        *,
        per_class: bool = False,
        significance: FloatArray | float | None = None,
        tol: float | None = None,
    ) -> tuple[Refits, FloatArray]:
        """The refits at lambda = 1 and their p-values, from one round. See `p_values`.

        A caller that wants only the p-values saves time with an infinite `tol`.
        """
        features, logits, free = self.new_rows(X, offsets)
        free |= self._is_far(features, 1.0)
        refits = self._unrestrained(features, logits, free)
        found = np.ones(refits.log_genie.shape)
        if not free.all():
            batch = self._batch(features[~free], logits[~free], None, 1.0)
            batch = replace(batch, tol=tol or self.tol)
            solution, of_pairs = self.p_values(batch, per_class, significance)
            found[~free] = of_pairs.reshape(-1, self.fit.likelihood.n_labels)
            _fill(refits, ~free, self._genies(batch, solution))
        return refits, found

    def p_values(
        self, batch: Batch, per_class: bool, significance: FloatArray | float | None
    ) -> tuple[Solution, FloatArray]:
        """`conformal` for any pairs of weight 1."""
        return p_values(self.fit, self.backend, self.solve, batch, per_class, significance)

    def rows_per_slice(self, memory: int) -> int:
        return self.backend.rows_per_slice(memory)

    def new_rows(
        self, X: Rows, offsets: FloatArray | None = None
    ) -> tuple[Rows, FloatArray, BoolArray]:
        """The rows' features and base logits, and which have a direction that nothing restrains."""
        with np.errstate(all="ignore"):
            features, free = self.fit.basis.features(X)
            logits = features @ self.fit.parameters.T
        return features, logits if offsets is None else logits + offsets, free

    def _table(
        self,
        features: Rows,
        logits: FloatArray,
        free: BoolArray,
        left_out: IntArray | None,
        train_weight: float,
    ) -> Refits:
        if train_weight == np.inf:
            return self._plain(features, logits, left_out)
        free = free | self._is_far(features, train_weight)
        if not free.any():
            return self._every_label(self._batch(features, logits, left_out, 1 / train_weight))
        refits = self._unrestrained(features, logits, free)
        if not free.all():
            others = features[~free], logits[~free], free[~free]
            positions = None if left_out is None else left_out[~free]
            _fill(refits, ~free, self._table(*others, positions, train_weight))
        return refits

    def _every_label(self, batch: Batch) -> Refits:
        return self._genies(batch, self.solve(batch))

    def _plain(self, features: Rows, logits: FloatArray, left_out: IntArray | None) -> Refits:
        """With no weight on the row, one fit serves every label."""
        if not np.isfinite(logits).all():
            raise ValueError("A row holds values too large to compute with. Check its units.")
        log_proba = self.fit.likelihood.log_probabilities
        if left_out is None:
            stepped = np.exp(log_proba(logits + features @ self.fit.next_step.T))
            found = log_proba(logits)
            return Refits(found, np.abs(stepped - np.exp(found)) <= self.tol)
        pairs = Pairs.every_label(len(logits), 1, 0.0)
        rows = {"features": features, "logits": logits, "left_out": left_out}
        solution = self.solve(Batch(**rows, pairs=pairs, logit_tol=2 * self.tol))
        found = log_proba(solution.logits)
        return Refits(found, np.repeat(solution.converged[:, None], found.shape[1], axis=1))

    def _is_far(self, features: Rows, train_weight: float) -> BoolArray:
        """Which rows the training data cannot hold back, so that they need no solving.

        At a softmax refit, (1 - genie) |features| / lambda balances the gradient of G, which is
        bounded.
        """
        fit = self.fit
        total = train_weight * (train_weight * fit.objective.weights.sum() + 1)
        resistance = 10 * fit.likelihood.n_labels * fit.basis.spectral_norm * np.sqrt(total)
        is_far: BoolArray = np.logical_not(_lengths(features) * self.tol < resistance)
        return is_far

    def _unrestrained(self, features: Rows, logits: FloatArray, free: BoolArray) -> Refits:
        """A table in which each label of the `free` rows has its highest possible probability."""
        refits, likelihood = self._unfinished(len(free)), self.fit.likelihood
        assert refits.converged is not None
        if free.any() and type(likelihood) is not Softmax:
            pairs = Pairs.every_label(1, likelihood.n_labels, 1.0)
            centres = np.zeros((likelihood.n_labels, likelihood.n_logits))
            vague = 1e12 * np.eye(likelihood.n_logits)[None]
            refits.log_genie[free] = -solve_row_problems(likelihood, centres, vague, *pairs).losses
        if (
            free.any() and (fixed := free & (_lengths(features) == 0)).any()
        ):  # no parameter moves these logits
            refits.log_genie[fixed] = likelihood.log_probabilities(logits[fixed])
        refits.converged[free] = True
        return refits

    def _unfinished(self, n_rows: int) -> Refits:
        shape = n_rows, self.fit.likelihood.n_labels
        return Refits(np.zeros(shape), np.zeros(shape, dtype=bool))

    def _batch(
        self, features: Rows, logits: FloatArray, left_out: IntArray | None, weight: float
    ) -> Batch:
        pairs = Pairs.every_label(len(logits), self.fit.likelihood.n_labels, weight)
        return Batch(features=features, logits=logits, pairs=pairs, left_out=left_out, tol=self.tol)

    def _genies(self, batch: Batch, solution: Solution) -> Refits:
        shape = len(batch.logits), -1
        log_genie = -self.fit.likelihood.loss(solution.logits, batch.pairs.labels)
        return Refits(log_genie.reshape(shape), solution.converged.reshape(shape))


def _lengths(features: Rows) -> FloatArray:
    with np.errstate(all="ignore"):
        is_dense = isinstance(features, np.ndarray)
        squares = np.vecdot(features, features) if is_dense else features.power(2).sum(axis=1)
    return np.asarray(np.sqrt(squares))


def _fill(table: Refits, rows: BoolArray, part: Refits) -> None:
    assert table.converged is not None
    table.log_genie[rows], table.converged[rows] = part.log_genie, part.converged
