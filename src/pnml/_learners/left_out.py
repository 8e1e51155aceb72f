"""Refits of training rows, each given the others or given the other groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._core.assessment import log_normaliser
from pnml._core.refits import Refits
from pnml._core.rows import take
from pnml._learners.batching import gather_refits, map_slices
from pnml._learners.groups import larger_groups
from pnml.models._base import Genie, Model, TrainingSet

_PROBED_ROWS = 15
_SATURATED_SHARE = 0.9  # of the largest regret possible


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Leaving out by the genie's own short cuts, or else by making a new genie."""

    model: Model
    training: TrainingSet
    genie: Genie

    def table(
        self,
        X: Rows,
        weights: FloatArray,
        groups: Any,
        train_weight: float,
        **batching: Any,
    ) -> Refits:
        """The refits of all the rows that fit was given, of which some may have no weight."""
        together = larger_groups(groups, weights)
        alone = np.ones(len(weights), dtype=bool)
        for rows in together:
            alone[rows] = False
        positions = np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)
        has_short_cut = type(self.genie).refit_left_out is not Genie.refit_left_out

        def each(
            work: Callable[..., Refits], rows: IntArray, items: Rows, longest: int | None = None
        ) -> Iterator[tuple[IntArray, Refits]]:
            if len(rows):
                work = partial(work, train_weight=train_weight)
                for part, refits in map_slices(
                    work, items, self.genie, longest=longest, **batching
                ):
                    yield rows[part], refits

        def parts() -> Iterator[tuple[IntArray, Refits]]:
            present = np.flatnonzero(alone & (weights > 0))
            yield from each(self.refit, present, positions[present], None if has_short_cut else 16)
            absent = np.flatnonzero(alone & (weights == 0))  # left out already
            yield from each(self.genie.refit, absent, take(X, absent))
            work = partial(self._refit_groups, X, positions, together)
            numbers = np.arange(len(together))
            for (group,), refits in each(work, numbers, numbers, longest=1):
                yield together[group], refits

        return gather_refits(parts(), (len(weights), len(self.training.classes)))

    def refit(self, rows: IntArray, train_weight: float) -> Refits:
        """The refits of the training rows at these positions, each given the others."""
        refits = self.genie.refit_left_out(rows, train_weight)
        if refits is not None:
            return refits
        X = self.training.X
        parts = (
            (slice(place, place + 1), self._without(row).refit(take(X, row), train_weight))
            for place, row in enumerate(rows[:, None])
        )
        return gather_refits(parts, (len(rows), len(self.training.classes)))

    @cached_property
    def is_saturated(self) -> bool:
        """Whether the model could be made to give any label to a typical training row."""
        if (verdict := self.genie._memorises()) is not None:
            return verdict
        if len(self.training.y) < 10:
            return False  # nobody needs telling that a handful of rows settles little
        rows = np.random.default_rng(0).permutation(len(self.training.y))[:_PROBED_ROWS]
        refits = self.genie.refit_left_out(np.sort(rows), 1.0)
        if refits is None:
            return False
        typical = np.median(log_normaliser(refits.log_genie))
        return bool(typical >= _SATURATED_SHARE * np.log(len(self.training.classes)))

    def _refit_groups(
        self,
        X: Rows,
        positions: IntArray,
        groups: list[IntArray],
        chosen: IntArray,
        train_weight: float,
    ) -> Refits:
        rows = groups[chosen.item()]
        genie = self._without(positions[rows][positions[rows] >= 0])
        work = partial(genie.refit, train_weight=train_weight)
        parts = map_slices(work, take(X, rows), genie, n_jobs=1, progress=False)
        return gather_refits(parts, (len(rows), len(self.training.classes)))

    def _without(self, rows: IntArray) -> Genie:
        try:
            if (genie := self.genie._without(rows)) is not None:
                return genie
            rest = np.delete(np.arange(len(self.training.y)), rows)
            return self.model.make_genie(self.training._subset(rest))
        except ValueError as error:
            which = "one" if len(rows) == 1 else "a group"
            raise ValueError(
                f"{self.model!r} fits all the training rows, but not with {which} left out: {error}"
            ) from error
