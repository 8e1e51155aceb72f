"""Refits of training rows, each given the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnml._core.arrays import IntArray
from pnml._core.assessment import log_normaliser
from pnml._core.refits import Refits
from pnml._core.rows import take
from pnml._learners.batching import gather_refits
from pnml.models._base import Genie, Model, TrainingSet

_PROBED_ROWS = 15
_SATURATED_SHARE = 0.9  # of the largest regret possible


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Leave-one-out by the genie's own short cut, or else by a new genie for each row."""

    model: Model
    training: TrainingSet
    genie: Genie

    @property
    def has_short_cut(self) -> bool:
        return type(self.genie).refit_left_out is not Genie.refit_left_out

    def refit(self, rows: IntArray, train_weight: float) -> Refits:
        """The refits of the training rows at these positions."""
        refits = self.genie.refit_left_out(rows, train_weight)
        if refits is not None:
            return refits
        parts = (
            (slice(place, place + 1), self._from_scratch(row, train_weight))
            for place, row in enumerate(rows)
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

    def _from_scratch(self, row: int, train_weight: float) -> Refits:
        rest = self.training._subset(np.delete(np.arange(len(self.training.y)), row))
        left_out = take(self.training.X, slice(row, row + 1))
        try:
            genie = self.model.make_genie(rest)
        except ValueError as error:
            raise ValueError(
                f"{self.model!r} fits all the training rows, but not with one left out: {error}"
            ) from error
        return genie.refit(left_out, train_weight)
