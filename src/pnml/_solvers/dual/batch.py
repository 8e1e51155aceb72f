"""Rows that are ready to be refitted, and the (row, label) pairs that share them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray


class Stack:
    """A dataclass whose fields are all arrays, with one entry for each pair."""

    def __getitem__(self, chosen: BoolArray | IntArray) -> Self:
        return type(self)(**{name: values[chosen] for name, values in vars(self).items()})


@dataclass(frozen=True, eq=False)
class DualPairs(Stack):
    """Refits to make, in order of their rows. The row's loss has weight 1 / train_weight."""

    rows: IntArray
    labels: IntArray
    weights: FloatArray

    @classmethod
    def every_label(cls, n_rows: int, n_classes: int, weight: float) -> Self:
        rows, labels = np.divmod(np.arange(n_rows * n_classes), n_classes)
        return cls(rows, labels, np.full(len(rows), weight))


@dataclass(frozen=True, kw_only=True, eq=False)
class Removal:
    """How leaving out each block's g training rows changes the problem. q is g times M.

    Attributes
    ----------
    rows : (blocks, g), the positions of those rows.
    logits : (blocks * g, M), their logits in the fit to all rows.
    gradients : (blocks, q), the gradient of their loss there.
    softening : (blocks, q, q). Without them, Sigma grows by responses' softening responses.
    """

    rows: IntArray
    logits: FloatArray
    gradients: FloatArray
    softening: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class DualBatch:
    """Rows in blocks of g. A new row is a block of its own, and a left-out group is one block.

    Attributes
    ----------
    logits, covariances : (rows, M) and (rows, M, M), the Laplace posterior of each row.
    responses : (blocks, g M, M, n), the covariance of a block's logits with the training rows'.
    """

    logits: FloatArray
    covariances: FloatArray
    responses: FloatArray
    removal: Removal | None = None

    @property
    def block_size(self) -> int:
        return len(self.logits) // len(self.responses)

    @cached_property
    def largest_responses(self) -> FloatArray:
        """The largest size of a response in each row's block."""
        flat = self.responses.reshape(len(self.responses), -1)
        return np.repeat(np.maximum(flat.max(axis=1), -flat.min(axis=1)), self.block_size)

    def respond(self, rows: IntArray, pulls: FloatArray) -> FloatArray:
        """How the training logits shift under a pull of q numbers on each row's block."""
        responses = self.responses.reshape(*self.responses.shape[:2], -1)
        shifts = grouped_products(rows // self.block_size, pulls.astype(responses.dtype), responses)
        return shifts.reshape(len(rows), *self.responses.shape[2:])

    def project(self, rows: IntArray, pulls: FloatArray) -> FloatArray:
        """How the q logits of each row's block shift under a pull on the training rows."""
        responses = self.responses.reshape(*self.responses.shape[:2], -1)
        flat = pulls.reshape(len(rows), -1).astype(responses.dtype, copy=False)
        return grouped_products(rows // self.block_size, flat, responses.mT).astype(np.float64)

    def in_block(self, rows: IntArray, values: FloatArray) -> FloatArray:
        """Each row's M numbers at their place among its block's q, the others being 0."""
        by_member = np.zeros((len(rows), self.block_size, values.shape[1]))
        by_member[np.arange(len(rows)), rows % self.block_size] = values
        return by_member.reshape(len(rows), -1)

    def own_part(self, rows: IntArray, values: FloatArray) -> FloatArray:
        """Each row's M numbers out of its block's q, for `values` of shape (sides, q, pairs)."""
        if self.block_size == 1:
            return values
        by_member = values.reshape(len(values), self.block_size, -1, len(rows))
        return np.moveaxis(by_member[:, rows % self.block_size, :, np.arange(len(rows))], 0, -1)

    def soften(self, rows: IntArray, shifts: FloatArray) -> FloatArray:
        """The pull on each row's block that makes up for its absence, given the block's shifts."""
        assert self.removal is not None
        return grouped_products(rows // self.block_size, shifts, self.removal.softening)

    def clear_left_out(self, rows: IntArray, values: FloatArray, fill: float = 0.0) -> None:
        """Overwrite, along the last axis, the entries of the rows that each pair leaves out."""
        if self.removal is not None:
            gone = self.removal.rows[rows // self.block_size]
            values[np.arange(len(rows))[:, None], ..., gone] = fill


def grouped_products(groups: IntArray, vectors: FloatArray, matrices: FloatArray) -> FloatArray:
    """Each vector times the matrix of its group, in one product a group. `groups` is sorted."""
    if matrices.shape[1] == 1:
        return np.asarray(vectors * matrices[groups, 0])
    if matrices.shape[2] == 1:
        return np.asarray(np.vecdot(vectors, matrices[groups, :, 0]))[:, None]
    used, starts, places, counts = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(used) < len(matrices):
        matrices = matrices[used]
    if counts.min() == counts.max():
        products = vectors.reshape(len(used), -1, vectors.shape[1]) @ matrices
        return products.reshape(len(groups), -1)
    slots = np.arange(len(groups)) - starts[places]
    padded = np.zeros((len(used), counts.max(), vectors.shape[1]), vectors.dtype)
    padded[places, slots] = vectors
    return np.asarray((padded @ matrices)[places, slots])
