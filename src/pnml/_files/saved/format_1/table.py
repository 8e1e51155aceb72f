"""The fitted record, in which regret decides the verdicts and a set may lack the prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._core.threads import one_blas_thread
from pnml._features.layout import Layout
from pnml._files.saved.format_1.classification import FrozenClassifier
from pnml._files.saved.format_1.familiarity import Familiarity
from pnml._files.saved.format_1.reasons import unfamiliar_reasons
from pnml._files.saved.format_1.regression import FrozenRegressor
from pnml._tables.assessment import TableAssessment
from pnml._tables.novelty import Novelty
from pnml._tables.record import FittedTable, Request
from pnml._tables.rows import TrainingRows
from pnml._validation.design import Design
from pnml._validation.holdout import Holdout

# The likeliest label stands out once it has this many times the probability of the next.
_CLEAR_ODDS = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class FrozenTable(FittedTable):
    predictor: FrozenClassifier | FrozenRegressor

    @property
    def growth_notes(self) -> dict[str, str]:
        """There are none, as regret counts every column."""
        return {}

    def assess(self, frame: pd.DataFrame, request: Request) -> Any:
        found = self.answers(frame, request.coverage, request.n_jobs)
        reasons = self._reasons(frame, found.regret, self.predictor.familiarity, request)
        return self._judged(found, reasons, request)

    def assess_left_out(self, request: Request) -> Any:
        reasons = np.empty(len(self.frame), dtype=object)
        for held, familiarity, part in self.predictor.held_out():
            reasons[held] = self._reasons(self.frame.iloc[held], part.regret, familiarity, request)
        return self._judged(self.left_out_answers(request.coverage), reasons, request)

    def training_features(self, rows: IntArray) -> FloatArray:
        return self.predictor.training_views[self.predictor.view][rows]

    def decided(self, found: Any, request: Request) -> Any:
        """A threshold is newer than these files, so it brings the present rules with it."""
        return found if self.decision(request) is None else super().decided(found, request)

    def state(self) -> dict[str, Any]:
        kinds = [column.kind for column in self.layout.columns]
        flags = {"has_index": self.has_index, "has_names": self.has_names}
        return {"frame": self.frame, "y": self.y, "kinds": kinds, **flags, **self.predictor.state()}

    @cached_property
    def _left_out_regret(self) -> FloatArray:
        regret: FloatArray = self.predictor.held_out_regret().regret
        return regret

    def _possible_labels(self, found: TableAssessment, request: Request) -> BoolArray:
        if self.decision(request) is None:
            return _in_doubt(found, request.coverage.confidence_level)
        return super()._possible_labels(found, request)

    def _reasons(
        self, frame: pd.DataFrame, regret: FloatArray, familiarity: Familiarity, request: Request
    ) -> LabelArray:
        """The reason of each unfamiliar row, and empty text for the others."""
        reasons = np.full(len(frame), "", dtype=object)
        # Rounding must not split rows that tie with the threshold.
        flagged = regret > self.regret_threshold(request.false_alarm_rate) * (1 + 1e-9)
        if flagged.any():
            reasons[flagged] = self._map(
                lambda block: unfamiliar_reasons(self.layout, familiarity, block),
                frame[flagged],
                request.n_jobs,
            )
        return reasons


def is_frozen(state: dict[str, Any]) -> bool:
    """Whether a table estimator's state is of this kind. It stays so when it is saved again."""
    return "tuning" in state


@one_blas_thread()
def restore_frozen_table(state: dict[str, Any], classifies: bool) -> FrozenTable:
    frame, y = state["frame"], state["y"]
    classes, targets = np.unique(y, return_inverse=True) if classifies else (None, y)
    layout, holdout = Layout.of(frame, state["kinds"]), Holdout(np.arange(len(y)))
    training = TrainingRows.of(frame, layout, targets, classes, holdout, order=holdout.groups)
    kind = FrozenClassifier if classifies else FrozenRegressor
    return FrozenTable(
        frame=frame,
        y=y,
        has_names=state["has_names"],
        has_index=state["has_index"],
        design=Design(holdout, None, None, ()),
        training=training,
        penalty=state["penalty"],
        predictor=kind(training, state["penalty"], state["tuning"]),
        novelty=Novelty.fit(training),
    )


def _in_doubt(found: TableAssessment, confidence_level: float) -> BoolArray:
    """The labels that each row could have. There is only one where it stands out."""
    proba, sets = found.proba, found.sets
    ranked = np.sort(proba, axis=1)
    first, second = ranked[:, -1:], ranked[:, -2:-1]
    possible = sets | (proba * _CLEAR_ODDS > first)
    # On an easy table even a sure row can have an empty set, which is then no cause for doubt.
    possible |= (proba >= second) & (first < confidence_level) & ~sets.any(axis=1, keepdims=True)
    return np.asarray(possible)
