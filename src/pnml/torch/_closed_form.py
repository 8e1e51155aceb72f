"""The closed form of Bibas, Feder and Hassner, "Single Layer Predictive Normalized Maximum
Likelihood for Out-of-Distribution Detection".

For an embedding z and training embeddings Z, let h = z' pinv(Z'Z) z and g = h / (1 + h). A label
of probability p has the genie p / (p + (1 - p) p^g).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import log_expit, log_softmax

from pnml._core.arrays import FloatArray
from pnml._core.refits import Refits


@dataclass(frozen=True, eq=False)
class ClosedForm:
    weights: FloatArray
    intercepts: FloatArray
    whitening: FloatArray

    def refit(self, X: FloatArray, train_weight: float, offsets: FloatArray | None) -> Refits:
        """The formula has no `train_weight`."""
        logits = X @ self.weights + self.intercepts
        if offsets is not None:
            logits[:, 1:] += offsets
        log_proba = log_softmax(logits, axis=1)
        leverage = np.square(X @ self.whitening).sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            log_rest = np.log(-np.expm1(log_proba))
        return Refits(log_expit(log_proba / (1 + leverage) - log_rest))

    def rows_per_slice(self, memory: int) -> int:
        return max(1, memory // (64 * sum(self.weights.shape)))


def closed_form(X: FloatArray, weights: FloatArray, intercepts: FloatArray) -> ClosedForm:
    """`weights`, of shape (columns, classes), and `intercepts` are the head that gives p."""
    blocks = (X[start : start + 4096].astype(np.float64) for start in range(0, len(X), 4096))
    spectrum, axes = linalg.eigh(sum(block.T @ block for block in blocks))
    spanned = spectrum > len(spectrum) * np.finfo(float).eps * spectrum[-1]
    return ClosedForm(weights, intercepts, axes[:, spanned] / np.sqrt(spectrum[spanned]))
