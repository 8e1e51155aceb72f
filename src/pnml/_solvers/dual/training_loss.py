"""The training rows' loss around given logits, for arrays of shape (..., M, n)."""

from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.exponential import EXP_LIMIT


class TrainingLoss:
    """`proba` holds the probabilities of all classes but the first, at `logits`."""

    def __init__(
        self, logits: FloatArray, labels: IntArray, weights: FloatArray, dtype: Any = np.float64
    ) -> None:
        self.logits, self.weights = logits.astype(dtype), weights.astype(dtype)
        self.is_label = labels == np.arange(1, len(logits) + 1)[:, None]
        self.proba = _probabilities(self.logits)
        # W is diag(d) - d p', and with one logit it is simply d.
        self._diagonal = self.weights * self.proba * (1 - self.proba if len(logits) == 1 else 1)

    def gradient(self, proba: FloatArray) -> FloatArray:
        return np.asarray(self.weights * (proba - self.is_label))

    def hessian_times(self, shifts: FloatArray) -> FloatArray:
        if len(self.logits) == 1:
            return np.asarray(self._diagonal * shifts)
        centred = _centred(shifts, self.proba)
        centred *= self._diagonal
        return centred

    def scores(self, shifts: FloatArray) -> FloatArray:
        """ln((1 - p) / p) for each row's own label, which orders the rows as their loss does."""
        logits = self.logits + shifts
        if len(self.logits) == 1:
            return np.asarray(logits[..., 0, :] * (1 - 2 * self.is_label[0]).astype(logits.dtype))
        own = np.einsum("...mn,mn->...n", logits, self.is_label.astype(logits.dtype))
        lowest = np.finfo(logits.dtype).min / 4
        logits += lowest * self.is_label
        first = lowest * ~self.is_label.any(axis=0)
        peak = np.maximum(logits.max(axis=-2), first)
        logits -= peak[..., None, :]
        limit = EXP_LIMIT[8 * logits.itemsize]
        total = np.exp(logits.clip(-limit, 0, out=logits), out=logits).sum(axis=-2)
        scores: FloatArray = np.log(total + np.exp((first - peak).clip(-limit, 0))) + peak - own
        return scores

    def value(self, shifts: FloatArray) -> float:
        return float(self.weights @ np.logaddexp(0, self.scores(shifts)))


def _probabilities(logits: FloatArray) -> FloatArray:
    limit = EXP_LIMIT[8 * logits.itemsize]
    peak = logits.max(axis=0, initial=0)
    terms: FloatArray = np.exp((logits - peak).clip(-limit))
    terms /= terms.sum(axis=0) + np.exp(-peak.clip(0, limit))
    return terms


def _centred(shifts: FloatArray, proba: FloatArray) -> FloatArray:
    centred: FloatArray = shifts - np.einsum("...mn,...mn->...n", proba, shifts)[..., None, :]
    return centred
