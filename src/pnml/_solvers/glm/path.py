"""Refits for labels that are the counts from 0 to M, of which there may be thousands.

A refit depends on its count only through the dual, the count less its refitted mean. So a row's
refitted logit is a smooth function of the count, and a few refits give it for all the others.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.refits import Refits
from pnml._solvers.glm.batch import Batch, Pairs
from pnml._solvers.glm.solver import Solver

_FIRST_KNOTS = 5
_SEARCHED_COUNTS = 9


class PathSolver(Solver):
    """For a likelihood of one logit. `tol` bounds the error in the logarithm of a genie here."""

    def conformal_interval(self, X: Rows, offsets: FloatArray, significance: float) -> FloatArray:
        """The least and the greatest count whose p-value exceeds `significance`.

        Each end is found by bisection, from a coarse grid that includes the row's own mean.
        """
        features, logits, free = self.new_rows(X, offsets)
        likelihood, n_rows = self.fit.likelihood, len(logits)
        free |= self._is_far(features, 1.0)
        batch = self._batch(features, logits, None, 1.0)

        def conforms(rows: IntArray, counts: IntArray) -> BoolArray:
            found, tried = free[rows], np.flatnonzero(~free[rows])
            if len(tried):
                pairs = Pairs(rows, counts, np.ones(len(rows)))
                chosen = replace(batch, pairs=pairs, tol=np.inf).only(tried)
                found[tried] = self.p_values(chosen, False, significance)[1] > significance
            return found

        means = likelihood.gradient(np.nan_to_num(logits), np.zeros(n_rows, dtype=np.intp))
        own = np.rint(means).astype(np.intp)
        grid = np.column_stack([np.tile(self._spread(_SEARCHED_COUNTS), (n_rows, 1)), own])
        inside = conforms(np.arange(n_rows).repeat(grid.shape[1]), grid.ravel()).reshape(grid.shape)
        inside[:, -1] |= ~inside.any(axis=1)  # an interval cannot be empty
        ends = []
        for sign in -1, 1:
            inner = np.max(sign * grid, axis=1, where=inside, initial=-likelihood.n_labels)
            beyond = sign * grid > inner[:, None]
            outer = np.min(sign * grid, axis=1, where=beyond, initial=(sign * grid).max() + 1)
            while len(rows := np.flatnonzero(outer - inner > 1)):
                middle = (inner[rows] + outer[rows]) // 2
                is_in = conforms(rows, sign * middle)
                inner[rows[is_in]], outer[rows[~is_in]] = middle[is_in], middle[~is_in]
            ends.append(sign * inner)
        return np.column_stack(ends).astype(np.float64)

    def _every_label(self, batch: Batch) -> Refits:
        """Halve each gap between refitted counts until a spline predicts its middle refit."""
        likelihood, converged = self.fit.likelihood, np.ones(len(batch.logits), dtype=bool)

        def refit(counts: IntArray) -> FloatArray:
            pairs = Pairs.every_label(len(converged), len(counts), batch.pairs.weights[0])
            pairs = pairs._replace(labels=counts[pairs.labels])
            found = self.solve(replace(batch, pairs=pairs, tol=np.inf, distance=self.tol))
            converged[pairs.rows[~found.converged]] = False
            return np.where(np.isfinite(found.logits), found.logits, 0.0).reshape(-1, len(counts))

        knots = self._spread(_FIRST_KNOTS)
        path, gaps = refit(knots), np.column_stack([knots[:-1], knots[1:]])
        while len(gaps := gaps[gaps[:, 1] - gaps[:, 0] > 1]):
            middles = gaps.sum(axis=1) // 2
            found, predicted = refit(middles), CubicSpline(knots, path, axis=1)(middles)
            # An error in the logit changes ln(genie) by the count's distance from the mean times
            # as much, and that distance is a few standard deviations wherever the genie matters.
            errors = np.abs(found - predicted)[converged] * 5 * np.sqrt(middles + 1)
            rough = (errors > self.tol).any(axis=0)
            order = np.argsort(knots := np.r_[knots, middles])
            knots, path = knots[order], np.hstack([path, found])[:, order]
            gaps = np.r_[np.c_[gaps[:, 0], middles][rough], np.c_[middles, gaps[:, 1]][rough]]
        counts = np.arange(likelihood.n_labels)
        logits = CubicSpline(knots, path, axis=1)(counts).reshape(-1, 1)
        log_genie = -likelihood.loss(logits, np.tile(counts, len(path))).reshape(len(path), -1)
        return Refits(log_genie, converged[:, None].repeat(len(counts), axis=1))

    def _batch(
        self, features: Rows, logits: FloatArray, left_out: IntArray | None, weight: float
    ) -> Batch:
        pairs = Pairs.every_label(len(logits), 1, weight)  # the counts are chosen along the way
        return Batch(features=features, logits=logits, pairs=pairs, left_out=left_out)

    def _spread(self, n_counts: int) -> IntArray:
        """Up to this many counts from 0 to M, closer together at the ends."""
        shares = np.sin(np.linspace(0, np.pi / 2, n_counts)) ** 2
        return np.unique(np.rint(shares * (self.fit.likelihood.n_labels - 1)).astype(np.intp))
