"""The base fit as tensors, and the passes over its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import pad

from pnml._solvers.glm.backends.pytorch.softmax import inner, spread
from pnml._solvers.glm.curvature import ExactCurvature, KroneckerCurvature
from pnml._solvers.glm.fit import Fit


class Training:
    """Arrays over the training rows have shape (..., M, N), and moves (pairs, M, D).

    A pass takes `tile_rows` rows at a time, and holds about three such arrays.
    """

    def __init__(self, fit: Fit, device: torch.device, tile_rows: int) -> None:
        objective, curvature = fit.objective, fit.curvature
        self.device, self._tile_rows, self.is_exact = device, tile_rows, fit.is_exact
        self.labels, self.weights = self.put(objective.labels), self.put(objective.weights)
        self.logits = self.put(fit.logits.T)
        self._penalty = self.put(objective.penalty)
        self._logit_penalty = self.put(objective.logit_penalty)
        if sparse.issparse(objective.features):
            self._features = self._put_sparse(objective.features)
            self._transposed = self._put_sparse(objective.features.T)
        else:
            self._features = self.put(objective.features)
        if isinstance(curvature, ExactCurvature):
            self._inverse = self.put(curvature.inverse)
        else:
            assert isinstance(curvature, KroneckerCurvature)
            self._factors = [self.put(factor) for factor in curvature.factors]
        self._at_fit = self._normaliser(self.put(np.zeros((1, *objective.shape))))
        # Values of G that differ by less than this cannot be told apart.
        self.rounding = 1e-14 * float(objective.weights @ (1 + np.abs(fit.logits).max(axis=1)))

    def put(self, values: Any) -> Tensor:
        """An array, dense or sparse, as a dense tensor on the device."""
        values = values.toarray() if sparse.issparse(values) else values
        dtype = torch.float64 if values.dtype.kind == "f" else torch.int64
        return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=self.device)

    def increase(self, moves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How far each move raises G, G's gradient there, and the `spread` of the logits' shifts.

        The loss is a log-normaliser A less a linear term, and G's gradient is zero at the fit. So
        the increase is A(move) - A(0) - gradient of A(0) * move + the penalty on the move.
        """
        values, gradients, spreads = self._normaliser(moves)
        first_value, first_gradient, _ = self._at_fit
        penalty = self._logit_penalty @ moves * self._penalty
        values = values - first_value + inner(moves, penalty / 2 - first_gradient)
        return values, gradients - first_gradient + penalty, spreads

    def worse_rows(self, moves: Tensor, limits: Tensor, only_label: Tensor) -> Tensor:
        """The weight of the rows whose log-odds against their label reach each of the `limits`."""
        totals = torch.zeros_like(limits)
        for rows, shifts in self._shifts(moves):
            labels, logits = self.labels[rows], pad(shifts.add_(self.logits[:, rows]), (0, 0, 1, 0))
            own = labels.expand(len(moves), 1, -1)
            scores = logits.scatter(1, own, -torch.inf).logsumexp(1, True) - logits.gather(1, own)
            weights = self.weights[rows] * (
                (only_label[:, None] == labels) | (only_label[:, None] < 0)
            )
            totals += ((scores >= limits[:, :, None]) * weights[:, None]).sum(dim=2)
        return totals

    def solve(self, gradients: Tensor) -> Tensor:
        """inverse(H), or its Kronecker approximation, times each gradient."""
        if self.is_exact:
            return (gradients.flatten(1) @ self._inverse).view_as(gradients)
        mixing, mean, rotation, diagonal = self._factors
        solved = mixing @ (self._rotated(mixing.T @ gradients) * diagonal)
        solved[..., : len(rotation)] = solved[..., : len(rotation)] @ rotation.T
        solved[..., -1] -= solved @ mean
        return solved

    def covariances(self, features: Tensor) -> Tensor:
        """S = J inverse(H) J' for each row."""
        n_logits, width = len(self.logits), features.shape[1]
        if self.is_exact:
            influence = features @ self._inverse.view(n_logits, width, -1)
            return torch.einsum("krjd,rd->rkj", influence.unflatten(2, (n_logits, width)), features)
        mixing, _, _, diagonal = self._factors
        spectra = self._rotated(features).square() @ diagonal.T
        return (mixing * spectra[:, None]) @ mixing.T

    def _rotated(self, vectors: Tensor) -> Tensor:
        _, mean, rotation, _ = self._factors
        centred = vectors - vectors[..., -1:] * mean
        centred[..., : len(rotation)] = centred[..., : len(rotation)] @ rotation
        return centred

    def _normaliser(self, moves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weighted sum of the rows' log-normalisers, its gradient, and the shifts' spread."""
        values, spreads = moves.new_zeros((2, len(moves)))
        gradients = torch.zeros_like(moves)
        for rows, shifts in self._shifts(moves):
            spreads = torch.maximum(spreads, spread(shifts))
            logits = shifts.add_(self.logits[:, rows])
            of_others = logits[:, 0] if logits.shape[1] == 1 else logits.logsumexp(dim=1)
            normalisers = torch.logaddexp(of_others, of_others.new_zeros(()))
            values += normalisers @ self.weights[rows]
            proba = logits.sub_((normalisers - self.weights[rows].log())[:, None]).exp_()
            if self._features.is_sparse:
                gradients += (self._transposed @ proba.flatten(0, 1).T).T.reshape(moves.shape)
            else:
                gradients += proba @ self._features[rows]
        return values, gradients, spreads

    def _shifts(self, moves: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """How the moves shift the logits of each tile of rows. Sparse rows are one tile."""
        if self._features.is_sparse:
            shifts = (self._features @ moves.flatten(0, 1).T).T
            yield slice(None), shifts.reshape(*moves.shape[:2], -1)
            return
        for start in range(0, len(self.labels), self._tile_rows):
            rows = slice(start, start + self._tile_rows)
            yield rows, moves @ self._features[rows].T

    def _put_sparse(self, matrix: Any) -> Tensor:
        entries = sparse.coo_array(matrix)
        parts = self.put(np.array(entries.coords)), self.put(entries.data), entries.shape
        return torch.sparse_coo_tensor(*parts, device=self.device, check_invariants=True).coalesce()
