"""The Gaussian marginal likelihood of a block of rows, and its gradient."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pnml._core.arrays import BoolArray, FloatArray
from pnml._features.kernel.function import matern_terms

_INTERCEPT_VARIANCE = 1.0


class Variances(NamedTuple):
    """The numbers of `TableKernel` on which the likelihood depends, or its slope along each."""

    weights: FloatArray
    joint_weights: FloatArray
    joint_variance: float
    group_variance: float
    noise: float
    text_weights: FloatArray


class LabelledBlock(NamedTuple):
    """Rows that are taken to be independent of those of other blocks.

    Each column of `targets` is a draw from the same Gaussian process. A row's noise is
    `noise_shares` times the common one. `text_grams` has a matrix for each kind of text vector.
    """

    features: FloatArray
    targets: FloatArray
    noise_shares: FloatArray
    same_group: BoolArray | None
    text_grams: list[FloatArray]


def negative_log_likelihood(block: LabelledBlock, at: Variances) -> tuple[float, Variances]:
    """``(tr(Y' inv(K) Y) + outputs * log det K) / 2``, and its gradient.

    The slope along anything that moves K by dK is the sum of ``W * dK``, where
    ``W = (outputs * inv(K) - inv(K) Y Y' inv(K)) / 2``. So one inverse serves every slope.
    """
    features, targets = block.features, block.targets
    joint = features[:, len(at.weights) - len(at.joint_weights) :]
    additive, scaled = features * np.sqrt(at.weights), joint * np.sqrt(at.joint_weights)
    matern, decay = matern_terms(scaled, scaled)
    matern += 1
    matern *= decay
    covariance = additive @ additive.T
    covariance += at.joint_variance * matern
    covariance += _INTERCEPT_VARIANCE
    for weight, gram in zip(at.text_weights, block.text_grams, strict=True):
        covariance += weight * gram
    if block.same_group is not None:
        covariance[block.same_group] += at.group_variance
    covariance[np.diag_indices(len(targets))] += at.noise * block.noise_shares

    inverse, log_determinant = _inverse(covariance)
    duals = inverse @ targets
    value = (np.vdot(duals, targets) + targets.shape[1] * log_determinant) / 2
    inverse *= targets.shape[1] / 2
    W = linalg.blas.dgemm(-0.5, duals, duals, 1.0, inverse.T, trans_b=True, overwrite_c=True).T

    # The Matern kernel falls by 1.5 * exp(-r) for each unit of squared distance.
    decay *= W
    spread = decay.sum(axis=1) @ joint**2 - np.einsum("ij,ij->j", joint, decay @ joint)
    return float(value), Variances(
        weights=np.einsum("ij,ij->j", features, W @ features),
        joint_weights=-3 * at.joint_variance * spread,
        joint_variance=float(np.vdot(W, matern)),
        group_variance=0.0 if block.same_group is None else float(W[block.same_group].sum()),
        noise=float(W.diagonal() @ block.noise_shares),
        text_weights=np.array([np.vdot(W, gram) for gram in block.text_grams]),
    )


def _inverse(covariance: FloatArray) -> tuple[FloatArray, float]:
    """The inverse and the log of the determinant. `covariance` is overwritten."""
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = np.add(lower, lower.T, order="C")
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, log_determinant
