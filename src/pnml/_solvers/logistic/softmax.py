"""Softmax arithmetic on logits of shape (rows, M), accurate for probabilities near 0 and 1."""

import numpy as np

from pnml._core.arrays import FloatArray, IntArray


def with_reference(logits: FloatArray) -> FloatArray:
    """All K logits, classes first: reductions over a short last axis are slow."""
    full = np.zeros((logits.shape[1] + 1, len(logits)))
    full[1:] = logits.T
    return full


def log_probabilities(logits: FloatArray) -> FloatArray:
    """Log-softmax, of shape (rows, K)."""
    full = with_reference(logits)
    full -= full.max(axis=0)
    is_top = full == 0
    below_top = np.exp(full)
    below_top -= is_top
    full -= np.log1p(below_top.sum(axis=0) + (is_top.sum(axis=0) - 1))
    return full.T


def of_labels(table: FloatArray, labels: IntArray) -> FloatArray:
    """Each row's entry in the column of its label."""
    return table[np.arange(len(labels)), labels]


def loss_gradient(log_proba: FloatArray, labels: IntArray) -> FloatArray:
    """Gradient of each row's loss in its logits, of shape (rows, M)."""
    gradient = np.exp(log_proba)
    gradient[np.arange(len(labels)), labels] = np.expm1(of_labels(log_proba, labels))
    return gradient[:, 1:]


def loss_hessian(log_proba: FloatArray) -> FloatArray:
    """Hessian of each row's loss in its logits, of shape (rows, M, M)."""
    proba = np.exp(log_proba[:, 1:])
    hessian: FloatArray = -proba[:, :, None] * proba[:, None, :]
    diagonal = np.arange(proba.shape[1])
    hessian[:, diagonal, diagonal] = -proba * np.expm1(log_proba[:, 1:])
    return hessian


def log_odds_against(logits: FloatArray, labels: IntArray) -> FloatArray:
    """ln((1 - p) / p) for each row's label: it orders rows as their loss does."""
    full = with_reference(logits)
    own = labels, np.arange(len(labels))
    full -= full[own]
    full[own] = -np.inf
    odds: FloatArray = np.logaddexp.reduce(full, axis=0)
    return odds
