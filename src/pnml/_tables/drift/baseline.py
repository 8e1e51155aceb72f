"""The test of a batch's tally against that of the training rows, and its result in words."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, rel_entr

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.cells import as_text, range_text
from pnml._features.layout import UNSEEN, Cells, Layout
from pnml._features.text.wording import Wording, with_oddness, wordings_of
from pnml._tables.drift.questions import DriftTally, Questions
from pnml._tables.novelty.growing import Growth
from pnml._tables.rows import TrainingRows

# Cohen's h for a small effect, such as a share that goes from 50% to 60%, or from 0 to 1%.
_SMALLEST_SHIFT = 0.2


@dataclass(frozen=True, eq=False)
class Baseline:
    """The training rows' answers, against which batches are tested.

    Rows of one group tend to answer alike. `design_effect` is how many of them it takes, for
    each question, to say as much as one independent row.
    """

    layout: Layout
    wordings: list[Wording]
    questions: Questions
    training: DriftTally
    design_effect: FloatArray

    @classmethod
    def of(cls, training: TrainingRows, growth: Growth) -> Self:
        wordings, groups = wordings_of(training.cells), training.holdout.groups[training.order]
        cells = with_oddness(training.cells, wordings).take(training.order)
        questions = Questions.of(cells, growth)
        tally = questions.tally(cells)
        # No training row has a new category. As many would, if left out, as are alone in theirs.
        ends = np.cumsum([len(each) for each in questions.levels], dtype=np.intp)
        for end, codes in zip(len(tally.yes) - ends[-1:] + ends, cells.codes.T, strict=True):
            n_groups = pd.Series(groups).groupby(codes).transform("nunique")
            tally.yes[end - 1] = (n_groups == 1).sum()
        return cls(
            training.layout, wordings, questions, tally, _design_effect(questions, cells, groups)
        )

    def tally(self, frame: pd.DataFrame) -> DriftTally:
        """The answers of one block of a batch. `frame` has the layout's names."""
        return self.questions.tally(
            with_oddness(self.layout.without_encoder.read(frame), self.wordings)
        )

    def compare(self, batch: DriftTally, false_alarm_rate: float) -> pd.DataFrame:
        """What `TableClassifier.drift` returns."""
        before, columns = self.training, self.questions.columns
        shares = np.array([each.yes / np.maximum(each.asked, 1) for each in (before, batch)])
        tested = (before.asked > 0) & (batch.asked > 0)
        sizes = tested * np.abs(np.subtract(*(2 * np.arcsin(np.sqrt(shares)))))
        chance = _p_values(shares, np.array([before.asked, batch.asked]) / self.design_effect)
        # Bonferroni's bound, with an equal part of the false alarms for each column.
        named = self.layout.numeric + self.layout.categorical
        chance = np.minimum(chance * np.bincount(columns, tested)[columns] * len(named), 1)
        chance[~tested] = 1
        shifted = (chance < false_alarm_rate) & (sizes >= _SMALLEST_SHIFT)

        # A column is represented by its largest shift, or failing that by its least likely change.
        ranked = np.lexsort((-sizes, np.where(shifted, -1, chance), columns))
        chosen = ranked[np.searchsorted(columns[ranked], np.arange(len(named)))]
        found = {
            "shifted": shifted[chosen],
            "size": sizes[chosen],
            "p_value": chance[chosen],
            "change": [self._change(q, batch, shares[:, q]) if shifted[q] else "" for q in chosen],
        }
        frame = pd.DataFrame(found, pd.Index([column.name for column in named], name="column"))
        return frame.iloc[np.argsort([column.position for column in named])]

    def _change(self, question: int, batch: DriftTally, shares: FloatArray) -> str:
        """The shift in words, to follow the column's name."""
        n_edges, n_numeric = self.questions.edges.shape
        if question >= (n_edges + 1) * n_numeric:
            position = question - (n_edges + 1) * n_numeric
            for column, levels in zip(self.layout.categorical, self.questions.levels, strict=True):
                if position < len(levels):
                    return _of_level(column.levels, levels[position], shares)
                position -= len(levels)
        edge, place = divmod(question, n_numeric)
        if edge == n_edges:
            return _against("missing", shares)
        kind = self.layout.numeric[place].kind
        if kind == "text":
            is_odder = shares[1] > shares[0]
            what = "worded unusually" if is_odder else "worded very ordinarily"
            return _against(what, shares if is_odder else 1 - shares)
        if batch.low[place] == batch.high[place] and batch.asked[question] > 1:
            span = range_text(self.training.low[place], self.training.high[place], kind)
            return f"always {as_text(batch.low[[place]], kind)[0]}, against {span} in training"
        value = as_text(self.questions.quoted[[edge], place], kind)[0]
        if shares[1] > shares[0]:
            return _against(f"above {value}" if edge else f"at least {value}", shares)
        return _against(f"at most {value}" if edge else f"below {value}", 1 - shares)


def _design_effect(questions: Questions, cells: Cells, groups: IntArray) -> FloatArray:
    """The variance of each share when whole groups are drawn, over that when rows are."""
    if groups.max() + 1 in (1, len(groups)):
        return np.ones(len(questions.columns))
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    effects = []
    for yes, asked in questions.answers(cells):
        centred = yes - asked * (yes.sum(axis=0) / np.maximum(asked.sum(axis=0), 1))
        effects.append(((members @ centred) ** 2).sum(axis=0) / (centred**2).sum(axis=0).clip(1e-9))
    # A rare answer shows too little to estimate from, so each column's largest effect is used.
    largest = np.ones(questions.columns.max() + 1)
    np.maximum.at(largest, questions.columns, np.concatenate(effects))
    return largest[questions.columns]


def _p_values(shares: FloatArray, sizes: FloatArray) -> FloatArray:
    """The two-sided likelihood-ratio test of equal shares, with Yates's continuity correction."""
    sizes = np.maximum(sizes, 1e-9)
    pooled = (shares * sizes).sum(axis=0) / sizes.sum(axis=0)
    corrected = shares + (pooled - shares).clip(-0.5 / sizes, 0.5 / sizes)
    pooled = pooled.clip(1e-300, 1 - 1e-16)
    divergence = rel_entr(corrected, pooled) + rel_entr((1 - corrected).clip(0), 1 - pooled)
    chance: FloatArray = 2 * ndtr(-np.sqrt(2 * (sizes * divergence).sum(axis=0).clip(0)))
    return chance


def _of_level(levels: tuple[str | None, ...], code: int, shares: FloatArray) -> str:
    if code == UNSEEN:
        return f"a category never seen in training in {_percent(shares[1])} of rows"
    return _against("missing" if levels[code] is None else f"'{levels[code]}'", shares)


def _against(what: str, shares: FloatArray) -> str:
    return f"{what} in {_percent(shares[1])} of rows, against {_percent(shares[0])} in training"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
