"""Passes for the softmax, whose arithmetic between the two products is compiled."""

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.exponential import EXP_LIMIT
from pnml._solvers.glm.backends import softmax_kernels as kernels
from pnml._solvers.glm.backends.passes import Passes, Tile
from pnml._solvers.glm.fit import Fit


class SoftmaxPasses(Passes):
    def remainders(self, moves: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A and B of the line route for each of an (n, M, D) stack. B may be infinite."""
        totals = np.zeros((len(moves), 3))
        for pairs, tile, shifts, scratch in self._shifts(moves):
            kernels.add_remainders(shifts, tile.proba, tile.weights, totals[pairs], scratch)
        along, bound, n_long = totals.T
        return along, np.where(n_long > 0, np.inf, np.abs(bound))

    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: IntArray
    ) -> FloatArray:
        # The kernel compares odds, and their exponents are clipped.
        limit = EXP_LIMIT[np.finfo(self.dtype).bits] - 10
        high, low = scores + slack, scores - slack
        high = np.where(high > limit, limit + 30, np.maximum(high, -limit))
        low = np.where(low < -limit, -np.inf, np.minimum(low, limit))
        thresholds = np.exp(np.column_stack([high, low])).astype(self.dtype)
        totals = np.zeros((len(moves), 2))
        for pairs, tile, shifts, scratch in self._shifts(moves):
            of_pairs = thresholds[pairs], only_label[pairs], totals[pairs]
            kernels.add_worse_rows(
                shifts, tile.log_proba, tile.labels, tile.weights, *of_pairs, scratch
            )
        return totals

    def _probabilities(self, fit: Fit) -> tuple[FloatArray, FloatArray]:
        log_proba = fit.likelihood.log_probabilities(fit.logits).T
        return np.exp(log_proba.clip(-EXP_LIMIT[np.finfo(self.dtype).bits])), log_proba

    def _to_changes(self, shifts: FloatArray, tile: Tile, scratch: FloatArray) -> None:
        if shifts.shape[1] == 1:
            kernels.binary_changes(shifts, tile.logits, tile.residuals, tile.labels, tile.weights)
            return
        kernels.softmax_changes(shifts, tile.log_proba, tile.proba, tile.weights, scratch)
