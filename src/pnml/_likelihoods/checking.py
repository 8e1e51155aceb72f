"""Checking a user's likelihood. A slip in one derivative would give wrong refits in silence."""

import numpy as np
from scipy.special import logsumexp

from pnml._likelihoods.base import Likelihood

_STEP = 1e-5


def check_formulas(likelihood: Likelihood) -> None:
    """Compare the formulas with each other, by finite differences at a few random logits."""
    n_rows, size = 64, likelihood.n_logits
    random = np.random.default_rng(0)
    logits = random.normal(size=(n_rows, size))
    labels = np.arange(n_rows) % likelihood.n_labels
    log_proba = likelihood.log_probabilities(logits)
    gradient, hessian = likelihood.gradient(logits, labels), likelihood.hessian(logits, labels)

    def require(holds: object, fault: str) -> None:
        if not holds:
            raise ValueError(f"{type(likelihood).__name__}.{fault}.")

    for name, found, shape in (
        ("log_probabilities", log_proba, (n_rows, likelihood.n_labels)),
        ("gradient", gradient, (n_rows, size)),
        ("hessian", hessian, (n_rows, size, size)),
    ):
        require(np.shape(found) == shape, f"{name} gave shape {np.shape(found)} for {shape}")
    require(
        np.allclose(logsumexp(log_proba, axis=1), 0, atol=1e-8),
        "log_probabilities must be the logarithms of probabilities that sum to 1",
    )
    require(
        np.allclose(likelihood.loss(logits, labels), -log_proba[np.arange(n_rows), labels]),
        "loss is not minus the log-probability of the label",
    )
    for k, step in enumerate(_STEP * np.eye(size)):
        for formula, name, derivative in (
            (likelihood.loss, "gradient", gradient[:, k]),
            (likelihood.gradient, "hessian", hessian[:, k]),
        ):
            slope = (formula(logits + step, labels) - formula(logits - step, labels)) / (2 * _STEP)
            require(
                np.allclose(derivative, slope, rtol=1e-4, atol=1e-6),
                f"{name} is not that of the loss, which is minus the log-probability of the label",
            )
    require(
        np.linalg.eigvalsh(hessian).min() > -1e-8,
        "hessian has a negative eigenvalue, but the loss must be convex in the logits",
    )
