"""The softmax, with arithmetic that stays accurate for probabilities near 0 and 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._likelihoods.base import Likelihood, RowHessians

_CELLS_PER_BLOCK = 2**17


def with_reference(logits: FloatArray) -> FloatArray:
    """All K logits, classes first: reductions over a short last axis are slow."""
    full = np.zeros((logits.shape[-1] + 1, *logits.shape[:-1]))
    full[1:] = logits.transpose(-1, *range(logits.ndim - 1))
    return full


def log_probabilities(logits: FloatArray) -> FloatArray:
    """Log-softmax, of shape (..., K)."""
    full = with_reference(logits)
    full -= full.max(axis=0)
    is_top = full == 0
    below_top = np.exp(full)
    below_top -= is_top
    full -= np.log1p(below_top.sum(axis=0) + (is_top.sum(axis=0) - 1))
    return full.transpose(*range(1, full.ndim), 0)


def of_labels(table: FloatArray, labels: IntArray) -> FloatArray:
    """Each row's entry in the column of its label."""
    return table[np.arange(len(labels)), labels]


def loss_gradient(log_proba: FloatArray, labels: IntArray) -> FloatArray:
    """The gradient of each row's loss in its logits."""
    is_own = labels[..., None] == np.arange(1, log_proba.shape[-1])
    gradient: FloatArray = np.exp(log_proba[..., 1:])
    return np.expm1(log_proba[..., 1:], out=gradient, where=is_own)


def loss_hessian(log_proba: FloatArray) -> FloatArray:
    """The Hessian of each row's loss in its logits."""
    proba, diagonal = np.exp(log_proba[..., 1:]), np.arange(log_proba.shape[-1] - 1)
    hessian: FloatArray = -proba[..., :, None] * proba[..., None, :]
    hessian[..., diagonal, diagonal] = -proba * np.expm1(log_proba[..., 1:])
    return hessian


def log_odds_against(logits: FloatArray, labels: IntArray) -> FloatArray:
    """ln((1 - p) / p) for each row's label, which orders rows as their loss does."""
    full = with_reference(logits)
    full -= np.take_along_axis(full, labels[None], 0)
    np.put_along_axis(full, labels[None], -np.inf, 0)
    odds: FloatArray = np.logaddexp.reduce(full, axis=0)
    return odds


def block_loss(table: FloatArray, labels: IntArray, weights: FloatArray) -> float:
    """The weighted loss of logits of shape (K, rows), which it overwrites with its gradient."""
    own = labels, np.arange(len(labels))
    table -= table.max(axis=0)
    own_logits = table[own]
    np.exp(table.clip(-60, out=table), out=table)  # subnormal numbers are slow to multiply
    own_terms, table[own] = table[own], 0
    others = table.sum(axis=0)
    table[own], totals = -others, others + own_terms
    table *= (weights / totals).astype(table.dtype)
    losses = np.where(own_logits == 0, np.log1p(others), np.log(totals) - own_logits)
    return float(weights @ losses)


class Softmax(Likelihood):
    """K classes, with K - 1 logits that are relative to class 0. Any leading axes are allowed."""

    growth = 1.0

    def __init__(self, n_classes: int) -> None:
        self.n_labels, self.n_logits = n_classes, n_classes - 1

    def log_probabilities(self, logits: FloatArray) -> FloatArray:
        return log_probabilities(logits)

    def gradient(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        return loss_gradient(log_probabilities(logits), labels)

    def hessian(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        return loss_hessian(log_probabilities(logits))

    def nonconformity(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        return log_odds_against(logits, labels)

    @property
    def _coupling(self) -> float:
        # As in scikit-learn, one logit is penalised as it stands, and a full softmax once centred.
        return 0.0 if self.n_labels == 2 else 1 / self.n_labels

    def _row_hessians(
        self, logits: FloatArray, labels: IntArray, weights: FloatArray
    ) -> RowHessians:
        return SoftmaxHessians(self.log_probabilities(logits), weights)

    def _expansion(
        self, logits: FloatArray, labels: IntArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, RowHessians]:
        log_proba = log_probabilities(logits)
        hessians = SoftmaxHessians(log_proba, weights)
        return -of_labels(log_proba, labels), loss_gradient(log_proba, labels), hessians


@dataclass(frozen=True, eq=False)
class SoftmaxHessians(RowHessians):
    """W = weight * (diag(p) - pp'). `values` holds the log-probabilities of all K classes."""

    weights: FloatArray

    def times(self, shifts: FloatArray) -> FloatArray:
        proba = np.exp(self.values[:, 1:])
        centred = shifts - np.einsum("nk,nk->n", proba, shifts)[:, None]
        product: FloatArray = self.weights[:, None] * proba * centred
        return product

    def traces(self) -> FloatArray:
        return np.asarray(self._diagonals().sum(axis=1))

    def sizes(self) -> FloatArray:
        """The traces over all K classes, so that it makes no difference which is the reference."""
        return np.asarray(self.weights * self._moments[1].sum(axis=1))

    def total(self) -> FloatArray:
        proba, variances = self._moments
        scaled = proba * np.sqrt(self.weights)[:, None]
        total: FloatArray = -(scaled.T @ scaled)
        np.fill_diagonal(total, self.weights @ variances)
        return total[1:, 1:]

    def roots(self, rows: slice) -> FloatArray:
        log_proba = self.values[rows]
        is_own = np.eye(log_proba.shape[1], dtype=bool)[:, 1:]
        deviations = np.where(
            is_own, np.expm1(log_proba[:, None, 1:]), np.exp(log_proba[:, None, 1:])
        )
        roots: FloatArray = np.sqrt(self.weights[rows, None] * np.exp(log_proba))[:, :, None]
        return roots * deviations

    def gram(self, features: Rows) -> FloatArray:
        n_logits, width = self.values.shape[1] - 1, features.shape[1]
        size = n_logits * width
        own_scale = np.sqrt(self._diagonals()).T
        cross_scale = np.sqrt(self.weights)[:, None] * np.exp(self.values[:, 1:])
        # The diagonal blocks are summed apart, since p - p^2 would cancel where p is near 1.
        gram, blocks = np.zeros((size, size)), np.zeros((n_logits, width, width))
        step = max(_CELLS_PER_BLOCK // size, size)
        for start in range(0, len(features), step):
            rows = slice(start, start + step)
            if n_logits > 1:
                cross = (cross_scale[rows, :, None] * features[rows, None, :]).reshape(-1, size)
                gram -= cross.T @ cross
            for block, scale in zip(blocks, own_scale, strict=True):
                scaled = features[rows] * scale[rows, None]
                block += scaled.T @ scaled
        classes = np.arange(n_logits)
        gram.reshape(n_logits, width, n_logits, width)[classes, :, classes, :] = blocks
        return gram

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """p and p (1 - p) for all K classes. Only a p near 1 needs the slower expm1."""
        proba = np.exp(self.values)
        variances = np.subtract(1, proba)
        variances[proba > 0.9] = -np.expm1(self.values[proba > 0.9])
        variances *= proba
        return proba, variances

    def _diagonals(self) -> FloatArray:
        return self.weights[:, None] * self._moments[1][:, 1:]
