"""What is asked of a backend, and what it answers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows


class Pairs(NamedTuple):
    """For each refit: its row in the batch, its label, and the weight of its loss."""

    rows: IntArray
    labels: IntArray
    weights: FloatArray

    @classmethod
    def every_label(cls, n_rows: int, n_labels: int, weight: float) -> "Pairs":
        rows, labels = np.divmod(np.arange(n_rows * n_labels), n_labels)
        return cls(rows, labels, np.full(len(rows), weight))


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Some rows, the refits wanted for them, and how accurate those must be.

    `features` are sparse if the training rows' are. `logits` are the rows' under the base fit,
    offsets included. `left_out` gives each row's position among the training rows, if its own term
    is to be taken out of G.

    `tol` bounds the error in each genie. If finite, it also holds each row's regret to 1%, and
    needs positive weights. `logit_tol` bounds the error in the row's log-odds, and with
    `keep_moves` in the training rows' too. `distance` bounds the error's H-norm.
    """

    features: Rows
    logits: FloatArray
    pairs: Pairs
    left_out: IntArray | None = None
    tol: float = np.inf
    logit_tol: float = np.inf
    distance: float = np.inf
    keep_moves: bool = False

    def only(self, chosen: IntArray) -> "Batch":
        """The batch of these pairs, and of their rows alone."""
        rows, positions = np.unique(self.pairs.rows[chosen], return_inverse=True)
        return replace(
            self,
            features=self.features[rows],
            logits=self.logits[rows],
            pairs=Pairs(positions, self.pairs.labels[chosen], self.pairs.weights[chosen]),
            left_out=None if self.left_out is None else self.left_out[rows],
        )

    def unsolved(self, n_parameters: int) -> "Solution":
        """A solution in which every pair is still at the base fit."""
        logits = self.logits[self.pairs.rows]
        moves = np.zeros((len(logits), n_parameters)) if self.keep_moves else None
        return Solution(logits, np.zeros(len(logits), dtype=bool), moves)


class Solution(NamedTuple):
    """Each refit's logits at its row. `moves` has shape (pairs, P), and is None unless kept."""

    logits: FloatArray
    converged: BoolArray
    moves: FloatArray | None

    def record(self, pairs: IntArray, found: "Solution") -> None:
        """Take over what a route found for these pairs."""
        self.logits[pairs], self.converged[pairs] = found.logits, found.converged
        if self.moves is not None:
            self.moves[pairs] = found.moves
