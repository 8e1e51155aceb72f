"""What the solver asks of a backend."""

from abc import ABC, abstractmethod

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.glm.batch import Batch, Solution


class Backend(ABC):
    """The refits of one base fit. It is picklable, and several threads may call it at once."""

    @abstractmethod
    def refit(self, batch: Batch) -> Solution:
        """Refit the pairs. One that is marked as not converged goes on to Newton's method."""

    @abstractmethod
    def worse_rows(
        self, moves: FloatArray, scores: FloatArray, slack: float, only_label: IntArray
    ) -> FloatArray:
        """For each move, the least and the most weight of training rows that score as badly.

        Scores are the likelihood's `nonconformity`, and their differences are good to `slack`.
        A move counts only the rows labelled `only_label`, unless that is negative.
        """

    @abstractmethod
    def rows_per_slice(self, memory: int) -> int:
        """How many rows one batch should take, to stay brief and within `memory` bytes."""
