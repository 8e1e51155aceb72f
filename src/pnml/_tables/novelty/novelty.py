"""The novelty of rows, its threshold, and the reasons for it."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells, Layout
from pnml._features.text.wording import Wording, with_oddness, wordings_of
from pnml._tables.novelty.folds import NoveltyFolds
from pnml._tables.novelty.growing import Growth
from pnml._tables.novelty.rare_classes import RareClass, rare_classes
from pnml._tables.novelty.reasons import Seen, culprits
from pnml._tables.novelty.reference import Reference, blocks
from pnml._tables.novelty.tails import TIE, Tail
from pnml._tables.rows import TrainingRows
from pnml._validation.holdout import Holdout
from pnml._validation.thresholds import false_alarm_threshold

# Strangeness starts at the score that one ordinary row in 20 exceeds, and is 1 at one in 1,000.
_ORDINARY, _CLEARLY_NOT = float(np.log(20)), float(np.log(1000))


@dataclass(frozen=True, kw_only=True, eq=False)
class Novelty:
    """Scores a row by its columns: about ``exp(-score)`` of ordinary rows score as high.

    Attributes
    ----------
    left_out : the score of each training row, from a fit that has not seen the row's group.
    counts : how many times each training row occurred.
    """

    layout: Layout
    growth: Growth
    wordings: list[Wording]
    seen: Seen
    reference: Reference
    rare_classes: list[RareClass]
    tail: Tail
    left_out: FloatArray
    counts: IntArray
    ordinary: float = _ORDINARY
    clearly_not: float = _CLEARLY_NOT
    tie: float = TIE

    @classmethod
    def fit(cls, training: TrainingRows) -> Self:
        layout, counts = training.layout.without_encoder, training.counts
        growth, wordings = Growth.of(training), wordings_of(training.cells)
        cells, holdout = growth.counted(with_oddness(training.cells, wordings)), training.holdout
        seen, n_rows = Seen.of(training.cells, counts), len(counts)
        if n_rows == 1:  # copies of one row, each of which is ordinary beside the others
            cells, counts = cells.take([0, 0]), counts[[0, 0]]
            holdout = Holdout(np.arange(2))
        folds = NoveltyFolds.of(cells, holdout)
        reference, scores = Reference.fit(cells, counts, folds)
        rare, tail = [], Tail.identity()
        if training.classes is not None and n_rows > 1:
            rare = rare_classes(reference.detector, cells, counts, folds, training.targets, scores)
        if rare:
            scores = _among_their_like(scores, cells, reference, rare)
            tail = Tail.fit(scores, counts, 1.0)
        return cls(
            layout=layout,
            growth=growth,
            wordings=wordings,
            seen=seen,
            reference=reference,
            rare_classes=rare,
            tail=tail,
            left_out=tail.surprise(scores)[:n_rows],
            counts=training.counts,
        )

    @classmethod
    def restore(cls, state: dict[str, Any], layout: Layout) -> Self:
        parts: dict[str, Any] = {
            "growth": Growth(**state["growth"]),
            "wordings": [Wording(**each) for each in state["wordings"]],
            "seen": Seen(**state["seen"]),
            "reference": Reference.restore(state["reference"]),
            "rare_classes": [RareClass(**each) for each in state["rare_classes"]],
            "tail": Tail(**state["tail"]),
        }
        return cls(layout=layout.without_encoder, **state | parts)

    def state(self) -> dict[str, Any]:
        """Every number that a score depends on, as dicts, lists and arrays."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        del state["layout"]
        state |= {name: asdict(state[name]) for name in ("growth", "seen", "reference", "tail")}
        state["wordings"] = [each._asdict() for each in self.wordings]
        return state | {"rare_classes": [asdict(each) for each in self.rare_classes]}

    def score(self, cells: Cells) -> FloatArray:
        """The novelty of each row, from 0 up."""
        cells = self._compared(cells)
        scores = self.reference.score(cells, self.growth.is_later(cells))
        if self.rare_classes:
            scores = _among_their_like(scores, cells, self.reference, self.rare_classes)
        return self.tail.surprise(scores)

    def threshold(self, false_alarm_rate: float) -> float:
        """The score above which a row is unfamiliar. Rows that tie with it stay below."""
        found = false_alarm_threshold(self.left_out, false_alarm_rate, counts=self.counts)
        return found + self.tie

    def strangeness(self, scores: FloatArray) -> FloatArray:
        """The size of the feature that a row has to itself. See `NewRows`."""
        beyond: FloatArray = np.maximum(scores - self.ordinary, 0)
        sizes: FloatArray = np.square(beyond / (self.clearly_not - self.ordinary))
        return sizes

    def reasons(self, frame: pd.DataFrame) -> LabelArray:
        """For each row, text about the cells that set it furthest from the training rows."""
        cells = self.layout.read(frame)
        counted = self._compared(cells)
        named = culprits(self.reference, counted, self.growth.is_later(counted))
        return self.seen.reasons(self.layout, frame, cells, named)

    def left_out_reasons(self, training: TrainingRows, rows: IntArray) -> LabelArray:
        """`reasons` for the training rows at the positions `rows`, each without its own fold."""
        cells, counts = self._compared(training.cells), training.counts
        reasons = np.empty(len(counts), dtype=object)
        if not len(rows):
            return reasons[rows]
        folds = NoveltyFolds.of(cells, training.holdout)
        for held, reference in self.reference.without_folds(cells, counts, folds, np.unique(rows)):
            rest = folds.fold != folds.fold[held[0]]
            seen = Seen.of(training.cells.take(rest), counts[rest])
            named = culprits(reference, cells.take(held), self.growth.is_later(cells.take(held)))
            frame = training.frame.iloc[held]
            reasons[held] = seen.reasons(self.layout, frame, training.cells.take(held), named)
        return reasons[rows]

    def _compared(self, cells: Cells) -> Cells:
        """The cells as the detector takes them: a text counts by how oddly it is worded."""
        return self.growth.counted(with_oddness(cells, self.wordings))


def _among_their_like(
    scores: FloatArray, cells: Cells, reference: Reference, rare: list[RareClass]
) -> FloatArray:
    """The scores, lowered for the rows that lie towards a rare class."""
    lowered = np.empty(len(scores))
    for block in blocks(cells):
        features = reference.detector.features(cells.take(block))
        lowered[block] = np.min([each.excused(scores[block], features) for each in rare], axis=0)
    return lowered
