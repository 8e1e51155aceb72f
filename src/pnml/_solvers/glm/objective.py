"""The training objective G and its derivatives, in the precision of the features."""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._likelihoods.base import Likelihood, RowHessians


@dataclass(frozen=True, kw_only=True, eq=False)
class Objective:
    """The weighted loss of the training rows, plus a ridge penalty on each feature."""

    likelihood: Likelihood
    features: Rows
    offsets: FloatArray
    labels: IntArray
    weights: FloatArray
    penalty: FloatArray

    @property
    def shape(self) -> tuple[int, int]:
        """(M, D), the shape of the parameters."""
        return self.likelihood.n_logits, len(self.penalty)

    @property
    def logit_penalty(self) -> FloatArray:
        """The (M, M) factor of the penalty's Hessian. The other factor is diag(`penalty`)."""
        return np.eye(self.likelihood.n_logits) - self.likelihood._coupling

    def shifts(self, move: FloatArray) -> FloatArray:
        """How a move changes the logits of the training rows."""
        shifts: FloatArray = self.features @ move.T.astype(self.features.dtype, copy=False)
        return shifts

    def logits(self, parameters: FloatArray) -> FloatArray:
        return self.shifts(parameters) + self.offsets

    def value(self, parameters: FloatArray, logits: FloatArray) -> float:
        penalty = np.vdot(parameters, self.penalty_gradient(parameters)) / 2
        return float(penalty + self.weights @ self.likelihood.loss(logits, self.labels))

    def gradient(self, parameters: FloatArray, logits: FloatArray) -> FloatArray:
        residuals = self.likelihood.gradient(logits, self.labels).T * self.weights
        gradient: FloatArray = residuals @ self.features + self.penalty_gradient(parameters)
        return gradient

    def expansion(
        self, parameters: FloatArray, logits: FloatArray
    ) -> tuple[float, FloatArray, RowHessians]:
        """`value`, `gradient` and `row_hessians` at once."""
        losses, residuals, hessians = self.likelihood._expansion(logits, self.labels, self.weights)
        of_penalty = self.penalty_gradient(parameters)
        value = float(np.vdot(parameters, of_penalty) / 2 + self.weights @ losses)
        return value, (residuals.T * self.weights) @ self.features + of_penalty, hessians

    def row_hessians(self, logits: FloatArray) -> RowHessians:
        return self.likelihood._row_hessians(logits, self.labels, self.weights)

    def hessian(self, rows: RowHessians) -> FloatArray:
        """The dense (P, P) Hessian."""
        hessian, columns = rows.gram(self.features), np.arange(len(self.penalty))
        by_logit = hessian.reshape(*self.shape, *self.shape)
        by_logit[:, columns, :, columns] += self.penalty[:, None, None] * self.logit_penalty
        return hessian

    def hessian_product(self, rows: RowHessians, move: FloatArray) -> FloatArray:
        """The Hessian times a move, without forming it."""
        product: FloatArray = rows.times(self.shifts(move)).T @ self.features
        return product + self.penalty_gradient(move)

    def penalty_gradient(self, parameters: FloatArray) -> FloatArray:
        centred = parameters - self.likelihood._coupling * parameters.sum(axis=0)
        gradient: FloatArray = self.penalty * centred
        return gradient
