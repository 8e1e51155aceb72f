"""What all routes share."""

from typing import NamedTuple, Protocol

from pnml._core.arrays import IntArray
from pnml._solvers.glm.accuracy import Targets
from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.start import Start


class Work(NamedTuple):
    """A batch on its way through the routes. Only `solution` changes."""

    batch: Batch
    start: Start
    targets: Targets
    solution: Solution


class Route(Protocol):
    def settle(self, work: Work, waiting: IntArray) -> None:
        """Record in `work.solution` whichever of the `waiting` pairs this route can finish."""
