"""Passes over the training set for many pairs at once, in tiles that stay in the cache."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray, Rows
from pnml._solvers.logistic.objective import Objective
from pnml._solvers.logistic.softmax import log_probabilities, loss_gradient
from pnml._solvers.logistic.sparse_product import LANES, SparseProducts
from pnml._solvers.logistic.tile_kernels import (
    EXP_LIMIT,
    LEAST_PROBABILITY,
    add_worse_rows,
    binary_residuals,
    short_softmax_residuals,
    softmax_residuals,
)

_TILE_ROWS = 512
_TILE_BYTES = 2**19
# On smaller tiles, the quicker softmax does not repay its compilation.
_LEAST_SHORT_TILE = 600


class _Tile(NamedTuple):
    features: Rows
    logits: FloatArray
    proba: FloatArray
    residuals: FloatArray
    labels: FloatArray
    weights: FloatArray


def _to_residuals(shifts: FloatArray, tile: _Tile, scratch: FloatArray) -> None:
    rows = tile.logits, tile.residuals, tile.labels, tile.weights
    if shifts.shape[1] == 1:
        binary_residuals(shifts, *rows)
        return
    if shifts.itemsize == 4 and tile.proba.size >= _LEAST_SHORT_TILE:
        shifts = shifts[short_softmax_residuals(shifts, tile.proba, tile.weights, scratch) :]
    if len(shifts):
        softmax_residuals(shifts, *rows, scratch)


class Passes:
    """The training set at the base fit, in one precision.

    A pass works on *moves* away from the base fit, and on the change in each row's residual.
    Both are small, which is what lets single precision resolve one row's effect among many.
    """

    def __init__(self, objective: Objective, logits: FloatArray, dtype: type[Any]) -> None:
        self.dtype = dtype
        n_rows, n_logits = logits.shape
        log_proba = log_probabilities(logits)
        proba = np.exp(log_proba.T).clip(LEAST_PROBABILITY)
        residuals = loss_gradient(log_proba, objective.labels).T * objective.weights
        is_sparse = sparse.issparse(objective.features)
        # A sparse product streams the whole matrix, so one tile has all the rows.
        n_tiles = 1 if is_sparse else -(-n_rows // _TILE_ROWS)
        self._length = min(n_rows, -(-n_rows // (16 * n_tiles)) * 16)
        self._tiles = []
        for start in range(0, n_rows, self._length):
            rows = slice(start, start + self._length)
            parts = logits[rows].T, proba[:, rows], residuals[:, rows], objective.labels[rows]
            copies = [np.array(p, dtype, order="C") for p in (*parts, objective.weights[rows])]
            self._tiles.append(_Tile(objective.features[rows].astype(dtype, copy=False), *copies))
        self.products = SparseProducts(self._tiles[0].features) if is_sparse else None
        logits_per_block = _TILE_BYTES // (self._length * np.dtype(dtype).itemsize)
        self._block = max(1, (LANES if is_sparse else logits_per_block) // n_logits)

    def gradients(self, moves: FloatArray) -> FloatArray:
        """The change in the gradient of the training loss for each of an (n, M, D) stack."""
        gradients = np.empty(moves.shape, dtype=self.dtype)
        for pairs, tile, shifts, scratch in self._shifts(moves):
            _to_residuals(shifts, tile, scratch)
            changes = shifts.reshape(-1, shifts.shape[2])
            target = gradients[pairs].reshape(len(changes), -1)
            if self.products:
                self.products.to_columns(changes, target)
            elif tile is self._tiles[0]:
                np.matmul(changes, tile.features, out=target)
            else:
                target += changes @ tile.features
        return gradients

    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: FloatArray
    ) -> FloatArray:
        """Bounds (least, most) on the weight of rows that score at least as badly as each pair.

        Scores are log-odds against the label, and their differences are good to `slack`.
        """
        limit = EXP_LIMIT[np.finfo(self.dtype).bits] - 10
        high, low = scores + slack, scores - slack
        high = np.where(high > limit, limit + 30, np.maximum(high, -limit))
        low = np.where(low < -limit, -np.inf, np.minimum(low, limit))
        thresholds = np.exp(np.column_stack([high, low])).astype(self.dtype)
        only_label = only_label.astype(self.dtype)
        totals = np.zeros((len(moves), 2))
        for pairs, tile, shifts, scratch in self._shifts(moves):
            of_pairs = thresholds[pairs], only_label[pairs], totals[pairs]
            add_worse_rows(shifts, tile.logits, tile.labels, tile.weights, *of_pairs, scratch)
        return totals

    def _shifts(self, moves: FloatArray) -> Iterator[tuple[slice, _Tile, FloatArray, FloatArray]]:
        n_pairs, n_logits, width = moves.shape
        block = -(-n_pairs // -(-n_pairs // self._block))
        buffer = np.empty(block * n_logits * self._length, dtype=self.dtype)
        scratch = np.empty((3, self._length), dtype=self.dtype)
        for start in range(0, n_pairs, block):
            pairs = slice(start, start + block)
            flat = moves[pairs].reshape(-1, width).astype(self.dtype, copy=False)
            for tile in self._tiles:
                shifts = buffer[: len(flat) * len(tile.labels)].reshape(len(flat), -1)
                if self.products:
                    self.products.to_rows(flat, shifts)
                else:
                    np.matmul(flat, tile.features.T, out=shifts)
                yield pairs, tile, shifts.reshape(-1, n_logits, len(tile.labels)), scratch
