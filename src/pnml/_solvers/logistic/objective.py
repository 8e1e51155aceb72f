"""The training objective G and its derivatives, in plain float64."""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient, of_labels

_CELLS_PER_BLOCK = 2**17


@dataclass(frozen=True, kw_only=True, eq=False)
class Objective:
    """Weighted log-loss of the training rows, plus a ridge penalty on each feature."""

    features: Rows
    labels: IntArray
    weights: FloatArray
    penalty: FloatArray
    n_classes: int

    @property
    def shape(self) -> tuple[int, int]:
        """(M, D), the shape of the parameters."""
        return self.n_classes - 1, len(self.penalty)

    @property
    def coupling(self) -> float:
        """The share of the summed parameters that centring a full softmax takes from each class.

        Two classes use one logit, which is penalised as it stands.
        """
        return 0.0 if self.n_classes == 2 else 1 / self.n_classes

    def logits(self, parameters: FloatArray) -> FloatArray:
        logits: FloatArray = self.features @ parameters.T
        return logits

    def penalty_gradient(self, parameters: FloatArray) -> FloatArray:
        gradient: FloatArray = self.penalty * (parameters - self.coupling * parameters.sum(axis=0))
        return gradient

    def value(self, parameters: FloatArray, log_proba: FloatArray) -> float:
        penalty = np.vdot(parameters, self.penalty_gradient(parameters)) / 2
        return float(penalty - self.weights @ of_labels(log_proba, self.labels))

    def value_at(self, parameters: FloatArray) -> float:
        return self.value(parameters, log_probabilities(self.logits(parameters)))

    def gradient(self, parameters: FloatArray, log_proba: FloatArray) -> FloatArray:
        residuals = loss_gradient(log_proba, self.labels).T * self.weights
        gradient: FloatArray = residuals @ self.features + self.penalty_gradient(parameters)
        return gradient

    def hessian(self, log_proba: FloatArray) -> FloatArray:
        """The dense (P, P) Hessian."""
        n_logits, width = self.shape
        size = n_logits * width
        proba = np.exp(log_proba[:, 1:])
        root_weights = np.sqrt(self.weights)[:, None]
        own_scale = (root_weights * np.sqrt(-proba * np.expm1(log_proba[:, 1:]))).T
        cross_scale = root_weights * proba
        hessian = np.zeros((size, size))
        # Diagonal blocks are summed apart: p - p^2 would cancel where p is near 1.
        blocks = np.zeros((n_logits, width, width))
        step = max(_CELLS_PER_BLOCK // size, size)
        for start in range(0, len(proba), step):
            rows = slice(start, start + step)
            features = self.features[rows]
            if n_logits > 1:
                cross = (cross_scale[rows, :, None] * features[:, None, :]).reshape(-1, size)
                hessian -= cross.T @ cross
            for block, scale in zip(blocks, own_scale, strict=True):
                scaled = features * scale[rows, None]
                block += scaled.T @ scaled
        by_class = hessian.reshape(n_logits, width, n_logits, width)
        classes, columns = np.arange(n_logits), np.arange(width)
        by_class[classes, :, classes, :] = blocks
        coupled = np.eye(n_logits) - self.coupling
        by_class[:, columns, :, columns] += self.penalty[:, None, None] * coupled
        return hessian

    def hessian_product(self, proba: FloatArray, direction: FloatArray) -> FloatArray:
        """The Hessian at these (N, M) probabilities times a direction, without forming it."""
        change = proba * self.logits(direction)
        change -= proba * change.sum(axis=1, keepdims=True)
        product: FloatArray = (change.T * self.weights) @ self.features
        return product + self.penalty_gradient(direction)
