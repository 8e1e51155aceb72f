"""The record of a check on a training table, and its conclusion."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from pnml._checks import skill
from pnml._checks.evaluation import Evaluation
from pnml._checks.finding import Finding, Gravity, gravity_of
from pnml._checks.wording import listed, quoted
from pnml._core.arrays import LabelArray


@dataclass(frozen=True, kw_only=True, eq=False)
class TableCheck:
    """Every figure comes from one cross-validation, `held_out`.

    Attributes
    ----------
    y, left_out : the target and the ``assess_loo`` of every row, for lists of rows.
    method : a sentence on how rows were held out.
    held_out : None if the table is too small to hold any row out. The tables below are then empty.
    scores : a row each for pnml, a tuned linear model, boosted trees and a guess.
    coverage : by class or by third of the predictions, and then for all rows. ``coverage`` and
        ``size`` are those of overall sets, and ``per_class_coverage`` and ``per_class_size`` those
        of per-class sets, whichever the estimator uses.
    subgroups : the parts of the table that are badly covered.
    learning_curve : the loss by the number of training rows.
    evidence : its quantiles over the held-out rows.
    leaking : the columns that give the target away.
    findings : the worst first.
    """

    task: Literal["classification", "regression"]
    target: Any
    estimator: Any
    y: LabelArray
    left_out: Any
    columns: pd.DataFrame
    suspects: pd.DataFrame
    method: str
    held_out: Evaluation | None
    scores: pd.DataFrame
    coverage: pd.DataFrame
    subgroups: pd.DataFrame
    learning_curve: pd.DataFrame
    evidence: pd.Series
    leaking: list[str]
    findings: list[Finding]

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def confidence_level(self) -> float:
        return float(self.estimator.confidence_level)

    @property
    def false_alarm_rate(self) -> float:
        return float(self.estimator.false_alarm_rate)

    @property
    def regret_threshold(self) -> float:
        return float(self.estimator.regret_threshold_)

    @property
    def guess_loss(self) -> float:
        return float(self.scores.iloc[-1, 0])

    @property
    def gravity(self) -> Gravity:
        return gravity_of(self.findings)

    @property
    def headline(self) -> str:
        if self.held_out is None:
            return "Do not rely on predictions from this table: it is too small to test them."
        if not self.held_out.has_skill:
            return (
                "Do not rely on predictions from this table: on rows held out, they were not "
                "shown to beat ignoring the columns."
            )
        if self.leaking:
            names = listed(map(quoted, self.leaking))
            return f"Too good to trust yet: {names} may give {quoted(self.target)} away."
        return f"The columns predict {quoted(self.target)} {skill.grade(self.held_out)}."

    @property
    def conclusion(self) -> str:
        if self.held_out is None or not self.held_out.has_skill:
            return self.headline
        advice = skill.what_to_read(self.findings) or "The check found no reason for distrust."
        figures = skill.how_good(self.held_out, "On rows that it had not seen, the model")
        return f"{self.headline} {figures} {advice}"
