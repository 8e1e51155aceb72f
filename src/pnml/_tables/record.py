"""All that a table estimator learned in `fit`, and the answers that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._core.devices import PerDevice
from pnml._features.layout import Cells, Layout
from pnml._learners import diagnostics
from pnml._tables import verdicts
from pnml._tables.assessment import TableAssessment
from pnml._tables.blocks import map_blocks
from pnml._tables.decision import Decision
from pnml._tables.drift import Baseline
from pnml._tables.explanation import Explainer
from pnml._tables.joining import joined
from pnml._tables.later_rows import with_stand_ins
from pnml._tables.novelty import Novelty
from pnml._tables.novelty.growing import Growth
from pnml._tables.offsets.source import OffsetSource
from pnml._tables.predictors.protocol import Coverage, Predictor
from pnml._tables.rows import NewRows, TrainingRows
from pnml._validation.design import Design
from pnml._validation.thresholds import false_alarm_threshold


class Request(NamedTuple):
    """The options that are read at each call, so that changing them needs no new fit."""

    coverage: Coverage
    false_alarm_rate: float
    n_jobs: int | None = None
    threshold: Any = None


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedTable:
    """The one record that a fitted table estimator holds. Checks, reports and saving read it.

    Attributes
    ----------
    frame, y : the user's rows and targets in their order, with weights as repeats.
    has_names, has_index : whether the user's table had column names, and a pandas index.
    design : the groups and times of those rows, and what to tell the user about them.
    training : the same rows as the models see them.
    penalty : the given C or alpha, or None if the model tuned itself.
    predictor : the fitted model.
    novelty : what ordinary rows look like.
    class_order : the positions of the classes from low to high, if they lie on a scale.
    stand_ins : what the predictor is given for later dates and counters, if time does not matter.
    source : the model that `predictor` corrects: the user's base, or boosted trees.
    device : the PyTorch device that refits new rows, if any. It is not saved.
    """

    frame: pd.DataFrame
    y: LabelArray
    has_names: bool
    has_index: bool
    design: Design
    training: TrainingRows
    penalty: float | None
    predictor: Predictor
    novelty: Novelty
    class_order: IntArray | None = None
    stand_ins: FloatArray | None = None
    source: OffsetSource | None = None
    device: str | None = None

    @property
    def layout(self) -> Layout:
        return self.training.layout

    @property
    def index(self) -> Any:
        return self.frame.index if self.has_index else None

    @property
    def tuning(self) -> pd.DataFrame:
        found = self.predictor.tuning
        return (
            found
            if self.source is None
            else found.assign(view=f"{self.source.name} + " + found["view"])
        )

    @cached_property
    def on_devices(self) -> PerDevice["FittedTable"]:
        """This fit, with its refits of new rows on each device."""
        return PerDevice(self._on)

    def _on(self, device: str) -> "FittedTable":
        return replace(self, device=device)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.training, self.predictor, self.source, self.model_cells)

    @property
    def growth(self) -> Growth:
        """The dates and counters, whose later values make no row unfamiliar."""
        return self.novelty.growth

    @property
    def growth_notes(self) -> dict[str, str]:
        carried_on = " Answers for later values are extrapolated, and rest on less evidence."
        ending = carried_on if self.stand_ins is None else ""
        return {name: note + ending for name, note in self.growth.notes.items()}

    @cached_property
    def drift_baseline(self) -> Baseline:
        return Baseline.of(self.training, self.growth)

    def decision(self, request: Request) -> Decision | None:
        classes = self.training.classes
        return None if classes is None else Decision.of(request.threshold, classes)

    def decided(self, found: Any, request: Request) -> Any:
        """`answers` with the predictions that the threshold asks for, and sets that hold them."""
        if not isinstance(found, TableAssessment):
            return found
        return verdicts.decided(found, self.decision(request), self.class_order)

    def predict(self, frame: pd.DataFrame, n_jobs: int | None = None) -> FloatArray:
        """Log-probabilities, or predicted numbers. `frame` has the layout's names."""
        return self._map(lambda block: self.predictor.predict(self._read(block)[0]), frame, n_jobs)  # type: ignore[no-any-return]

    def predict_as_ordinary(self, frame: pd.DataFrame, n_jobs: int | None) -> FloatArray:
        """`predict` without the feature that flattens the answers of unfamiliar rows."""

        def predicted(block: pd.DataFrame) -> FloatArray:
            rows = replace(self._read(block)[0], strangeness=np.zeros(len(block)))
            return self.predictor.predict(rows)

        found: FloatArray = self._map(predicted, frame, n_jobs)
        return found

    def answers(self, frame: pd.DataFrame, coverage: Coverage | None, n_jobs: int | None) -> Any:
        """An assessment without verdicts, and without sets or intervals unless they are asked."""

        def assessed(block: pd.DataFrame) -> Any:
            rows, novelty = self._read(block)
            return replace(self.predictor.assess(rows, coverage), novelty=novelty)

        return _checked(self._map(assessed, frame, n_jobs))

    def assess(self, frame: pd.DataFrame, request: Request) -> Any:
        found = self.answers(frame, request.coverage, request.n_jobs)
        reasons = np.full(len(frame), "", dtype=object)
        flagged = found.novelty > self.novelty.threshold(request.false_alarm_rate)
        if flagged.any():
            reasons[flagged] = self._map(self.novelty.reasons, frame[flagged], request.n_jobs)
        return self._judged(found, reasons, request)

    def left_out_answers(self, coverage: Coverage | None) -> Any:
        """`answers` for each of the user's rows, from a fit that has not seen the row's group."""
        novelty = self.novelty.left_out
        found = self.predictor.assess_left_out(self.novelty.strangeness(novelty), coverage)
        found = joined([replace(found, novelty=novelty)], self.training.order)
        return _checked(replace(found, index=self.index))

    def assess_left_out(self, request: Request) -> Any:
        reasons = np.full(len(self.training.counts), "", dtype=object)
        flagged = self.novelty.left_out > self.novelty.threshold(request.false_alarm_rate)
        reasons[flagged] = self.novelty.left_out_reasons(self.training, np.flatnonzero(flagged))
        found = self.left_out_answers(request.coverage)
        return self._judged(found, reasons[self.training.order], request)

    def model_cells(self, frame: pd.DataFrame) -> Cells:
        """The cells of new rows as the predictor is given them."""
        return self._with_stand_ins(self.layout.read(frame))

    def training_features(self, rows: IntArray) -> FloatArray:
        """The predictor's features of the rows of `training` at these positions."""
        return self.predictor.features(self.training.cells.take(rows))

    def regret_threshold(self, false_alarm_rate: float) -> float:
        return false_alarm_threshold(self._left_out_regret, false_alarm_rate)

    def state(self) -> dict[str, Any]:
        """The record as data, from which `restore_table` builds it again without tuning."""
        return {
            "frame": self.frame,
            "y": self.y,
            "kinds": [column.kind for column in self.layout.columns],
            "sentences": self.layout.sentences and self.layout.sentences.state(),
            "has_index": self.has_index,
            "has_names": self.has_names,
            "group": self.design.group,
            "time": self.design.time,
            "notes": list(self.design.notes),
            "groups": self.design.holdout.groups,
            "times": self.design.holdout.times,
            "order": self.training.order,
            "penalty": self.penalty,
            "predictor": self.predictor.state(),
            "source": None if self.source is None else self.source.state(),
            "offset": self.training.offset,
            "novelty": self.novelty.state(),
            "class_order": self.class_order,
            "stand_ins": self.stand_ins,
        }

    @cached_property
    def _left_out_regret(self) -> FloatArray:
        regret: FloatArray = self.left_out_answers(None).regret
        return regret

    def _judged(self, found: Any, unfamiliar: LabelArray, request: Request) -> Any:
        if not isinstance(found, TableAssessment):
            return verdicts.judged(found, unfamiliar, None)
        ends = found.proba_interval(request.coverage.confidence_level)
        found = replace(self.decided(found, request), _ends=ends)
        return verdicts.judged(found, unfamiliar, self._possible_labels(found, request))

    def _possible_labels(self, found: TableAssessment, request: Request) -> BoolArray:
        level = request.coverage.confidence_level
        return verdicts.possible_labels(found, self.decision(request), level)

    def _read(self, block: pd.DataFrame) -> tuple[NewRows, FloatArray]:
        """The rows as the model takes them, and their novelty."""
        cells = self.layout.read(block)
        novelty = self.novelty.score(cells)
        strangeness = self.novelty.strangeness(novelty)
        offset = None if self.source is None else self.source.offsets(block, cells)
        cells = self._with_stand_ins(cells)
        rows = NewRows(cells=cells, strangeness=strangeness, offset=offset, device=self.device)
        return rows, novelty

    def _with_stand_ins(self, cells: Cells) -> Cells:
        if self.stand_ins is None:
            return cells
        return with_stand_ins(cells, self.growth, self.stand_ins)

    def _map(
        self, work: Callable[[pd.DataFrame], Any], frame: pd.DataFrame, n_jobs: int | None
    ) -> Any:
        return map_blocks(work, frame, self.training, n_jobs)


def _checked(found: Any) -> Any:
    if isinstance(found, TableAssessment):
        diagnostics.warn_if_unconverged(found)
    return found
