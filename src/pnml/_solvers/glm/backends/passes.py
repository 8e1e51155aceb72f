"""Passes over the training set for many pairs at once, in tiles that stay in the cache."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._solvers.glm.backends.sparse_product import LANES, times_each
from pnml._solvers.glm.fit import Fit

_TILE_ROWS = 256
_TILE_BYTES = 2**19


class Tile(NamedTuple):
    """T training rows at the base fit. `residuals` are their weighted loss gradients.

    `logits` and `residuals` have shape (M, T). `columns` is the transpose of `features`. `proba`
    and `log_proba` have shape (labels, T), and are empty unless a kernel needs them.
    """

    features: Rows
    columns: Rows
    labels: IntArray
    logits: FloatArray
    residuals: FloatArray
    weights: FloatArray
    proba: FloatArray
    log_proba: FloatArray


class Passes:
    """The training set in one precision. This class works from a likelihood's formulas alone.

    A pass is two matrix products: one turns moves into `shifts` of the training logits, of shape
    (pairs, M, T), and one turns the changes in the rows' residuals into gradients. Moves and
    changes are small, which is what lets single precision resolve one row's effect among many.
    """

    def __init__(self, fit: Fit, dtype: type[Any]) -> None:
        self.dtype, self._likelihood, objective = dtype, fit.likelihood, fit.objective
        n_rows, n_logits = fit.logits.shape
        self.is_sparse = sparse.issparse(objective.features)
        # A sparse product streams the whole matrix, so one tile has all the rows.
        n_tiles = 1 if self.is_sparse else max(n_rows // _TILE_ROWS, 1)
        self._length = min(n_rows, -(-n_rows // (16 * n_tiles)) * 16)
        residuals = fit.likelihood.gradient(fit.logits, objective.labels).T * objective.weights
        parts = fit.logits.T, residuals, objective.weights, *self._probabilities(fit)
        labels = objective.labels.astype(f"i{np.dtype(dtype).itemsize}")
        self.tiles = []
        for start in range(0, n_rows, self._length):
            rows = slice(start, start + self._length)
            features = objective.features[rows].astype(dtype, copy=False)
            columns = features.T.tocsr() if self.is_sparse else features.T
            copies = [np.array(part[..., rows], dtype, order="C") for part in parts]
            self.tiles.append(Tile(features, columns, labels[rows], *copies))
        fitting = _TILE_BYTES // self.tiles[0].weights.nbytes
        self._block = max(1, (LANES if self.is_sparse else fitting) // n_logits)

    def gradients(self, moves: FloatArray) -> FloatArray:
        """The change in the gradient of the training loss for each of an (n, M, D) stack."""
        gradients = np.empty(moves.shape, dtype=self.dtype)
        for pairs, tile, shifts, scratch in self._shifts(moves):
            self._to_changes(shifts, tile, scratch)
            changes = shifts.reshape(-1, shifts.shape[2])
            target = gradients[pairs].reshape(len(changes), -1)
            if self.is_sparse:
                times_each(tile.columns, changes, target)
            elif tile is self.tiles[0]:
                np.matmul(changes, tile.features, out=target)
            else:
                target += changes @ tile.features
        return gradients

    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: IntArray
    ) -> FloatArray:
        """As in `Backend`."""
        thresholds, totals = scores[:, None] + [slack, -slack], np.zeros((len(moves), 2))
        for pairs, tile, shifts, _ in self._shifts(moves):
            found = self._likelihood.nonconformity(*_flat(shifts, tile)).reshape(len(shifts), 1, -1)
            wanted = only_label[pairs, None, None]
            counts = (wanted < 0) | (wanted == tile.labels)
            totals[pairs] += ((found >= thresholds[pairs, :, None]) & counts) @ tile.weights
        return totals

    def _probabilities(self, fit: Fit) -> tuple[FloatArray, FloatArray]:
        """`proba` and `log_proba` of all the tiles."""
        return np.empty((0, len(fit.logits))), np.empty((0, len(fit.logits)))

    def _to_changes(self, shifts: FloatArray, tile: Tile, scratch: FloatArray) -> None:
        """Overwrite `shifts` with the changes that they make to the residuals."""
        gradients = self._likelihood.gradient(*_flat(shifts, tile))
        by_pair = gradients.reshape(len(shifts), -1, shifts.shape[1]).transpose(0, 2, 1)
        np.subtract(by_pair * tile.weights, tile.residuals, out=shifts)

    def _shifts(self, moves: FloatArray) -> Iterator[tuple[slice, Tile, FloatArray, FloatArray]]:
        n_pairs, n_logits, width = moves.shape
        block = -(-n_pairs // -(-n_pairs // self._block))
        buffer = np.empty(block * n_logits * self._length, dtype=self.dtype)
        scratch = np.empty((5, self._length), dtype=self.dtype)
        for start in range(0, n_pairs, block):
            pairs = slice(start, start + block)
            flat = moves[pairs].reshape(-1, width).astype(self.dtype, copy=False)
            for tile in self.tiles:
                shifts = buffer[: len(flat) * len(tile.labels)].reshape(len(flat), -1)
                if self.is_sparse:
                    times_each(tile.features, flat, shifts)
                else:
                    np.matmul(flat, tile.columns, out=shifts)
                yield pairs, tile, shifts.reshape(-1, n_logits, len(tile.labels)), scratch


def _flat(shifts: FloatArray, tile: Tile) -> tuple[FloatArray, IntArray]:
    """The shifted logits and the labels, with a line for each pair and training row."""
    logits = (shifts + tile.logits).transpose(0, 2, 1).reshape(-1, shifts.shape[1])
    return logits, np.tile(tile.labels, len(shifts))
