"""How a model did on labelled rows that it had not seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pnml._checks import skill
from pnml._checks.coverage import badly_covered, coverage_findings, subgroup_findings
from pnml._checks.finding import Finding, Gravity, gravity_of, worst_first
from pnml._checks.performance import performance_findings
from pnml._checks.wording import quoted
from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._validation.class_metrics import ClassAnswers
from pnml._validation.intervals import Estimate, Sample


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation:
    """What `pnml.evaluate` returns. Its docstring lists the measures.

    Attributes
    ----------
    assessment, y : the model's answers for the scored rows, and their true targets.
    answers, sample : the same as the measures take them, and how the rows count.
    guess_losses : each row's loss under a guess that ignores the columns.
    by, subgroups : the name of what the rows are split by, and the positions of each part.
    group : the column of groups that the intervals respect, if any.
    about_the_rows : findings that the measures alone would not show.
    """

    target: Any
    assessment: Any
    y: LabelArray
    answers: skill.Answers
    sample: Sample
    guess_losses: FloatArray
    confidence_level: float
    per_class: bool = False
    group: str | None = None
    by: str | None = None
    subgroups: dict[Any, IntArray] = field(default_factory=dict)
    about_the_rows: tuple[Finding, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """Return ``value``, ``lower`` and ``upper`` for each (group, metric), with "all" first."""
        return self._table.copy()

    def __repr__(self) -> str:
        return f"{self.conclusion}\n\n{self._table.to_string(float_format='{:.4g}'.format)}"

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "classification" if isinstance(self.answers, ClassAnswers) else "regression"

    @property
    def n_rows(self) -> int:
        return int(self.sample.counts.sum())

    @property
    def n_groups(self) -> int:
        return int(self.sample.groups.max()) + 1

    @property
    def pos_label(self) -> Any:
        """The class that sensitivity and net benefit are about, or None."""
        positive = getattr(self.answers, "positive", None)
        return None if positive is None else self.assessment.classes.tolist()[positive]

    @property
    def threshold(self) -> float | None:
        """The probability from which `pos_label` is predicted."""
        if isinstance(self.answers, ClassAnswers) and self.answers.positive is not None:
            return self.answers.threshold
        return None

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The measures of all rows, indexed by metric."""
        return _frame(self.answers.measure(self.sample))

    @property
    def sizes(self) -> pd.Series:
        """How many rows there are in all, and in each subgroup."""
        sizes = [int(self.sample.counts[rows].sum()) for rows in self.subgroups.values()]
        return pd.Series([self.n_rows, *sizes], self._labels, name="rows")

    @cached_property
    def by_class(self) -> pd.DataFrame | None:
        """How many rows have each label, were given it, and both; and the shares that follow."""
        answers, counts = self.answers, self.sample.counts
        if not isinstance(answers, ClassAnswers):
            return None
        labels = pd.Index(self.assessment.classes, name="label")

        def total(codes: IntArray, chosen: Any = True) -> pd.Series:
            return pd.Series(np.bincount(codes, counts * chosen, len(labels)), labels, dtype=int)

        rows, predicted = total(answers.truth), total(answers.predicted)
        right = total(answers.truth, answers.truth == answers.predicted)
        held = np.nan if answers.covered is None else total(answers.truth, answers.covered)
        shares = {"sensitivity": right / rows, "ppv": right / predicted, "coverage": held / rows}
        return pd.DataFrame({"rows": rows, "predicted": predicted, "right": right, **shares})

    @cached_property
    def has_skill(self) -> bool:
        return skill.has_skill(self.answers, self.sample, self.guess_losses)

    @cached_property
    def findings(self) -> list[Finding]:
        """The worst first."""
        found = [*self.about_the_rows, *coverage_findings(self, self.per_class)]
        parts = ((str(self.by), quoted(label), rows) for label, rows in self.subgroups.items())
        found += subgroup_findings(badly_covered(self, parts), self.confidence_level)
        if self._has_one_answer:
            message = "Every row has the same true answer, so these rows cannot show skill."
            return worst_first([Finding("warning", "the rows", message), *found])
        if not self.has_skill:
            found.insert(0, skill.no_skill(self.answers, self.sample, self.guess_losses))
            if not skill.ranks_rows(self.answers, self.sample):  # nothing is left to diagnose
                return worst_first(found)
        return worst_first([*found, *performance_findings(self)])

    @property
    def gravity(self) -> Gravity:
        return gravity_of(self.findings)

    @property
    def headline(self) -> str:
        grave = {each.topic for each in self.findings if each.is_grave}
        if "overlap" in grave:
            return "Do not rely on these scores: the model has seen some of these rows."
        if "skill" in grave and skill.ranks_rows(self.answers, self.sample):
            what = "probabilities" if self.task == "classification" else "numbers"
            return (
                f"Do not rely on this model's {what} for such rows: it ranks the rows better than "
                "chance, but is so far off that a guess does as well."
            )
        if "skill" in grave:
            return "Do not rely on this model for such rows: it was not shown to beat a guess."
        if self._has_one_answer:
            return "These rows cannot show how well the model predicts."
        return f"On these rows the model predicts {quoted(self.target)} {skill.grade(self)}."

    @property
    def conclusion(self) -> str:
        parts = self.headline, skill.how_good(self), skill.what_to_read(self.findings)
        return " ".join(filter(None, parts))

    @property
    def _has_one_answer(self) -> bool:
        return bool(np.ptp(self.answers.truth) == 0)

    @property
    def _labels(self) -> pd.Index:
        return pd.Index(["all", *self.subgroups], dtype=object, tupleize_cols=False)

    @cached_property
    def _table(self) -> pd.DataFrame:
        parts = [self.overall]
        for rows in self.subgroups.values():
            parts.append(_frame(self.answers.take(rows).measure(self.sample.take(rows))))
        # Levels in order of appearance, since "all" cannot be sorted among numbers.
        levels = [self._labels, self.overall.index]
        codes = np.indices([len(level) for level in levels]).reshape(2, -1)
        return pd.concat(parts).set_axis(pd.MultiIndex(levels, codes, names=["group", "metric"]))


def _frame(measures: dict[str, Estimate]) -> pd.DataFrame:
    index = pd.Index(list(measures), name="metric")
    return pd.DataFrame(list(measures.values()), index, dtype=np.float64)
