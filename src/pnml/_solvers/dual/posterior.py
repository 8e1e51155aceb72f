"""Refits of a `DualFit` with one more row: new rows, and training rows that are left out first.

A new row is given by `cross`, its kernel with the training rows, and `variance`, its kernel with
itself. Any variance above what the training rows explain is a feature that only this row has.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.dual.answers import Answers, BatchSolver
from pnml._solvers.dual.batch import DualBatch
from pnml._solvers.dual.curvature import DualCurvature
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.from_scratch import Row
from pnml._solvers.dual.goals import Sets
from pnml._solvers.dual.left_out import LeftOutGroups, groups_by_size, takes_a_class_along
from pnml._solvers.dual.problem import DualFit, DualProblem, spread
from pnml._solvers.dual.shared import Shared

# The size of each array of shape (pairs, M, n). A batch's last passes serve only a few pairs, and
# with few pairs a product mostly reads its matrix.
_BATCH_ENTRIES = 2**21
_LEAST_PAIRS, _MOST_ENTRIES = 256, 2**22
_MOST_VARIANCE = 1e20  # a row with this much takes any label, and more would overflow
# Beyond this, the rounding in a left-out row's covariance is no longer far below the tolerance.
_MOST_MAGNIFIED_SCALE = 1e11


class Posterior:
    """One factorisation of a fit. Each genie is within `tol` of an exact refit, or is flagged."""

    def __init__(self, fit: DualFit, tol: float = 1e-4) -> None:
        self.fit, self.problem, self.tol = fit, fit.problem, tol
        self._training_logits = fit.training_logits()
        self._curvature = DualCurvature(fit.problem, self._training_logits)

    def laplace(
        self, cross: FloatArray, variance: FloatArray, offset: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The logits of new rows, and their covariances of shape (rows, M, M)."""
        n_logits = self.problem.n_classes - 1
        covariances = np.empty((len(cross), n_logits, n_logits))
        for rows in self._slices(len(cross), 1):
            found = self._curvature.condition(cross[rows, None], variance[rows, None, None])
            covariances[rows] = found.covariance[:, 0, :, 0]
        return self.fit.logits(cross, offset), covariances

    def laplace_left_out(
        self, groups: IntArray, extra_variance: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """`laplace` for every training row without its group, to second order in the removal."""
        problem, n_logits = self.problem, self.problem.n_classes - 1
        logits = np.empty((len(groups), n_logits))
        covariances = np.empty((len(groups), n_logits, n_logits))
        for members, alone in self._plan(groups, np.arange(len(groups)), len(groups), 2):
            rows = members.ravel()
            if alone:
                logits[rows], covariances[rows] = self.without(rows).laplace(*self._as_new(rows))
            else:
                found = LeftOutGroups(self._curvature, self._training_logits, members)
                logits[rows], covariances[rows] = found.logits, found.covariances
        if extra_variance is not None:
            covariances += _own_covariances(problem, extra_variance)
        return logits, covariances

    def refit(
        self,
        cross: FloatArray,
        variance: FloatArray,
        offset: FloatArray | None = None,
        *,
        train_weights: Iterable[float] = (1.0,),
        sets: Sets | None = None,
    ) -> Answers:
        """Refit for each new row, label and train_weight. A weight of infinity is the plain fit."""
        answers = Answers.blank((len(cross), self.problem.n_classes), train_weights, sets)
        for rows in self._slices(len(cross), self.problem.n_classes):
            row_offsets = None if offset is None else offset[rows]
            solver = self._new_rows(*_within_range(cross[rows], variance[rows]), row_offsets)
            answers.put(np.arange(rows.start, rows.stop), solver.solve(answers.refits, sets))
        return answers

    def refit_left_out(
        self,
        groups: IntArray,
        rows: IntArray | None = None,
        extra_variance: FloatArray | None = None,
        *,
        train_weights: Iterable[float] = (1.0,),
        sets: Sets | None = None,
    ) -> Answers:
        """`refit` for training rows, or those at `rows`, each given the rows of other groups.

        `groups` and `extra_variance` have an entry for every training row.
        """
        rows = np.arange(len(groups)) if rows is None else rows
        extra = np.zeros(len(groups)) if extra_variance is None else extra_variance
        n_classes = self.problem.n_classes
        answers = Answers.blank((len(groups), n_classes), train_weights, sets)
        for members, alone in self._plan(groups, rows, len(groups) // 8, n_classes):
            if alone:
                cross, variance, offset = self._as_new(members[0])
                found = self.without(members[0]).refit(
                    cross,
                    variance + extra[members[0]],
                    offset,
                    train_weights=answers.refits,
                    sets=sets,
                )
            else:
                found = self._left_out_rows(members, extra).solve(answers.refits, sets)
            answers.put(members.ravel(), found)
        return answers.take(rows)

    @cached_property
    def _shared(self) -> Shared:
        """What only refits need, so that a search for C does not pay for it."""
        return Shared.of(self._curvature, self._training_logits, self.tol)

    def _new_rows(
        self, cross: FloatArray, variance: FloatArray, offset: FloatArray | None
    ) -> BatchSolver:
        found = self._curvature.condition(cross[:, None], variance[:, None, None])
        batch = DualBatch(
            logits=self.fit.logits(cross, offset),
            covariances=found.covariance[:, 0, :, 0],
            responses=self._shared.covariance.with_rows(found),
        )

        def describe(row: int) -> tuple[DualProblem, Row]:
            own_offset = None if offset is None else offset[row]
            return self.problem, Row(cross[row], variance[row], own_offset)

        reliable = np.ones(len(cross), dtype=bool)
        return BatchSolver(
            shared=self._shared, batch=batch, tol=self.tol, reliable=reliable, describe=describe
        )

    def _left_out_rows(self, members: IntArray, extra: FloatArray) -> BatchSolver:
        problem, size = self.problem, members.shape[1]
        found = LeftOutGroups(self._curvature, self._training_logits, members)
        own = _own_covariances(problem, np.minimum(extra[members.ravel()], _MOST_VARIANCE))
        precise = found.magnification * (1 + problem.scale) <= _MOST_MAGNIFIED_SCALE

        def describe(place: int) -> tuple[DualProblem, Row]:
            group, member = divmod(place, size)
            cross, variance, offset = self._as_new(members[group])
            own_variance = variance[member] + extra[members[group, member]]
            row = Row(cross[member], own_variance, None if offset is None else offset[member])
            return problem.without(members[group]), row

        return BatchSolver(
            shared=self._shared,
            batch=found.batch(self._shared.covariance, own),
            tol=self.tol,
            reliable=np.repeat(precise & ~takes_a_class_along(problem, members), size),
            describe=describe,
        )

    def _plan(
        self, groups: IntArray, rows: IntArray, most_logits: int, pairs_in_row: int
    ) -> Iterator[tuple[IntArray, bool]]:
        """Batches of groups. A group with more than `most_logits` gets a fit of its own."""
        n_classes = self.problem.n_classes
        if groups.min() == groups.max():
            raise ValueError("Leaving out a group needs at least two groups.")
        for members in groups_by_size(groups, rows):
            size = members.shape[1]
            if size > 1 and size * (n_classes - 1) > most_logits:
                stays = takes_a_class_along(self.problem, members)
                yield from ((group[None], True) for group in members[~stays])
                members = members[stays]
            for chosen in self._slices(len(members), size * pairs_in_row):
                yield members[chosen], False

    def without(self, rows: IntArray) -> "Posterior":
        """The posterior of the other training rows, by a fit that starts from this one."""
        problem = self.problem.without(rows)
        coefficients = np.delete(self.fit.coefficients, rows, axis=1)
        if problem.fit_intercept:  # the coefficients must still sum to 0
            coefficients -= coefficients.mean(axis=1, keepdims=True)
        start = DualFit(problem, coefficients, self.fit.intercept)
        return Posterior(fit_dual(problem, start=start), self.tol)

    def _as_new(self, rows: IntArray) -> tuple[FloatArray, FloatArray, FloatArray | None]:
        """These training rows, as new rows for the problem without them."""
        gram, offset = self.problem.gram, self.problem.offset
        cross = np.delete(gram[rows], rows, axis=1)
        return cross, gram[rows, rows], None if offset is None else offset[rows]

    def _slices(self, n_blocks: int, pairs_in_block: int) -> Iterator[slice]:
        n_rows, size = len(self.problem.labels), self._training_logits.size
        n_pairs = max(_BATCH_ENTRIES // size, _LEAST_PAIRS, min(n_rows // 2, _MOST_ENTRIES // size))
        length = max(n_pairs // pairs_in_block, 1)
        return (slice(start, min(start + length, n_blocks)) for start in range(0, n_blocks, length))


def _own_covariances(problem: DualProblem, variances: FloatArray) -> FloatArray:
    return variances[:, None, None] * spread(np.eye(problem.n_classes - 1))


def _within_range(cross: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Bring rows that are absurdly far away closer, to where they still take any label."""
    if (variance <= _MOST_VARIANCE).all():
        return cross, variance
    shrinking = np.sqrt(_MOST_VARIANCE / np.maximum(variance, _MOST_VARIANCE))
    cross = np.nan_to_num(cross) * np.nan_to_num(shrinking)[:, None]
    return cross, np.fmin(variance, _MOST_VARIANCE)
