"""The refits of one batch at several weights, and the table in which they are gathered."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._core.refits import Refits
from pnml._likelihoods.softmax import log_probabilities, of_labels
from pnml._solvers.dual.batch import DualBatch, DualPairs
from pnml._solvers.dual.from_scratch import Row, refit_from_scratch
from pnml._solvers.dual.goals import GenieGoal, LogitGoal, SetGoal, Sets
from pnml._solvers.dual.iteration import iterate
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.series import by_series
from pnml._solvers.dual.shared import Shared


@dataclass(frozen=True, eq=False)
class Answers:
    """The refits at each train_weight, and the (rows, classes) p-values if sets were asked for."""

    refits: dict[float, Refits]
    p_values: FloatArray | None
    sets: Sets | None

    @classmethod
    def blank(cls, shape: tuple[int, int], weights: Iterable[float], sets: Sets | None) -> Self:
        train_weights = [*weights, *([] if sets is None else [1.0])]
        refits = {w: Refits(np.zeros(shape), np.ones(shape, dtype=bool)) for w in train_weights}
        return cls(refits, None if sets is None else np.ones(shape), sets)

    def put(self, rows: IntArray, other: "Answers", others: IntArray | slice = slice(None)) -> None:
        for train_weight, refits in self.refits.items():
            found = other.refits[train_weight]
            assert refits.converged is not None
            assert found.converged is not None
            refits.log_genie[rows] = found.log_genie[others]
            refits.converged[rows] = found.converged[others]
        if self.p_values is not None and other.p_values is not None:
            self.p_values[rows] = other.p_values[others]

    def take(self, rows: IntArray) -> "Answers":
        n_classes = next(iter(self.refits.values())).log_genie.shape[1]
        taken = self.blank((len(rows), n_classes), self.refits, self.sets)
        taken.put(np.arange(len(rows)), self, rows)
        return taken


@dataclass(frozen=True, kw_only=True, eq=False)
class BatchSolver:
    """Tries the batched iteration on the `reliable` rows, and a fit from scratch on what is left.

    `describe` gives the training problem that a row of the batch is added to, and that row.
    """

    shared: Shared
    batch: DualBatch
    tol: float
    reliable: BoolArray
    describe: Callable[[int], tuple[DualProblem, Row]]

    def solve(self, train_weights: Iterable[float], sets: Sets | None) -> Answers:
        shape = len(self.batch.logits), self.batch.logits.shape[1] + 1
        answers = Answers.blank(shape, train_weights, sets)
        for train_weight, refits in answers.refits.items():
            assert refits.converged is not None
            if train_weight == 0:  # the row decides alone, if anything can move its logits
                fixed = ~self.batch.covariances.any(axis=(1, 2))
                refits.log_genie[fixed] = log_probabilities(self.batch.logits[fixed])
            elif np.isinf(train_weight):
                logits, refits.converged[:] = self._plain()
                refits.log_genie[:] = log_probabilities(logits)
            else:
                pairs = DualPairs.every_label(*shape, 1 / train_weight)
                goal = GenieGoal(self.batch, pairs, self.tol)
                if sets is not None and train_weight == 1:
                    goal = SetGoal(self.shared, self.batch, pairs, self.tol, sets)
                refits.converged.flat[:] = self._reach(goal, pairs)
                refits.log_genie.flat[:] = of_labels(log_probabilities(goal.logits), pairs.labels)
                if isinstance(goal, SetGoal) and answers.p_values is not None:
                    answers.p_values.flat[:] = goal.p_values
        return answers

    def _plain(self) -> tuple[FloatArray, BoolArray]:
        """With no weight on the row, one refit serves every label."""
        if self.batch.removal is None:
            return self.batch.logits, np.ones((len(self.reliable), 1), dtype=bool)
        pairs = DualPairs.every_label(len(self.reliable), 1, 0.0)
        goal = LogitGoal(self.batch, pairs, self.tol)
        converged = self._reach(goal, pairs)
        return goal.logits, converged[:, None]

    def _reach(self, goal: GenieGoal, pairs: DualPairs) -> BoolArray:
        """Fill in the goal's answers, and say which pairs converged."""
        converged = self.reliable[pairs.rows]
        with np.errstate(all="ignore"):  # a pair that overflows is handed back
            converged[self._unsettled(goal, pairs, np.flatnonzero(converged))] = False
        sets = goal.sets if isinstance(goal, SetGoal) else None
        for pair in np.flatnonzero(~converged):
            problem, row = self.describe(int(pairs.rows[pair]))
            p_value = 1.0  # doubt keeps a label in the set
            with suppress(ValueError):
                goal.logits[pair], p_value = refit_from_scratch(
                    problem, row, int(pairs.labels[pair]), float(pairs.weights[pair]), sets
                )
                converged[pair] = True
            if isinstance(goal, SetGoal):
                goal.p_values[pair] = p_value
        return converged

    def _unsettled(self, goal: GenieGoal, pairs: DualPairs, positions: IntArray) -> IntArray:
        """Try the series and then the iteration. Return the positions that neither settles."""
        shared, batch, start = self.shared, self.batch, goal.start
        if batch.removal is None and not goal.needs_shifts:
            estimates = by_series(shared, batch, pairs, start, positions)
            is_open = np.ones(len(pairs.rows), dtype=bool)
            is_open[estimates.positions] = ~goal.settle(estimates)
            positions = positions[is_open[positions]]
        if not len(positions):
            return positions
        return iterate(shared, batch, pairs, start, positions, goal)
