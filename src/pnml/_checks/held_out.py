"""A cross-validation of a table estimator and its peers, and what it shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pnml._checks import skill
from pnml._checks.answers import answers_of, plain_answers, regions_of
from pnml._checks.comparison import TREES, peer_answers, score_table
from pnml._checks.coverage import THIRDS, members, thirds
from pnml._checks.cross_validation import CrossValidation, targets_of
from pnml._checks.evaluation import Evaluation
from pnml._checks.finding import Finding
from pnml._checks.wording import figure, percent, quoted
from pnml._core.arrays import BoolArray, FloatArray
from pnml._tables.record import Request
from pnml._validation.class_metrics import ClassAnswers

# A peer is pointed out if it takes this share off the loss, and this share of the guess's loss.
_BETTER, _BETTER_OF_GUESS = 0.05, 0.02


@dataclass(frozen=True, eq=False)
class Contest:
    """`methods` has the answers of pnml first and of the guess last.

    `sets` has the overall sets and then the per-class ones, or nothing for a numeric target.
    """

    ours: Evaluation
    methods: dict[str, skill.Answers]
    sets: list[BoolArray]

    @classmethod
    def run(
        cls,
        validation: CrossValidation,
        request: Request,
        target: Any,
        positive: tuple[int | None, float],
    ) -> Self:
        table, classifies = validation.table, validation.settings.classifies
        level, per_class = request.coverage.confidence_level, request.coverage.per_class
        other = request._replace(coverage=request.coverage._replace(per_class=not per_class))
        assessments, other_sets = [], []
        scores: dict[str, list[FloatArray]] = defaultdict(list)
        for part, held in validation.fits():
            assessments.append(validation.assess(part, held, request))
            if classifies:
                other_sets.append(validation.assess(part, held, other).sets)
            cells = part.layout.read(table.frame.iloc[held])
            for name, answers in peer_answers(part.training, cells).items():
                scores[name].append(validation.widened(answers, part))
        scores["base rate" if classifies else "mean"] = [validation.guess()]

        assessment, y = validation.joined(assessments), table.y[validation.rows]
        truth = targets_of(table)[validation.rows]
        methods = {"pnml": answers_of(assessment, y, regions_of(assessment), positive)}
        for name, parts in scores.items():
            methods[name] = plain_answers(np.concatenate(parts), truth, table.decision(request))
        ours = Evaluation(
            target=target,
            assessment=assessment,
            y=y,
            answers=methods["pnml"],
            sample=validation.sample,
            guess_losses=[*methods.values()][-1].losses,
            confidence_level=level,
            per_class=per_class,
            group=table.design.group,
        )
        sets = [assessment.sets, np.concatenate(other_sets)] if classifies else []
        return cls(ours, methods, sets[::-1] if per_class else sets)

    def scores(self) -> pd.DataFrame:
        return score_table(self.methods, self.ours.sample)

    def coverage(self) -> pd.DataFrame:
        answers = self.ours.answers
        columns: dict[str, Any] = {}
        if isinstance(answers, ClassAnswers):
            parts = members(answers.truth, self.ours.assessment.classes.tolist())
            for prefix, sets in zip(("", "per_class_"), self.sets, strict=True):
                columns[f"{prefix}coverage"] = sets[np.arange(len(sets)), answers.truth]
                columns[f"{prefix}size"] = sets.sum(axis=1)
        else:
            assert answers.intervals is not None
            parts = members(thirds(answers.predicted), list(THIRDS))
            columns = {"coverage": answers.covered, "size": np.diff(answers.intervals)[:, 0]}
        names, rows = zip(*parts, ("all", np.arange(len(answers.truth))), strict=True)
        means = {name: [values[each].mean() for each in rows] for name, values in columns.items()}
        return pd.DataFrame({"rows": map(len, rows)} | means, pd.Index(names, dtype=object))

    def findings(self) -> Iterator[Finding]:
        ours, sample = self.ours, self.ours.sample
        losses = {name: skill.mean_loss(answers, sample) for name, answers in self.methods.items()}
        _, linear, _, guess = losses
        measure = "log-loss" if ours.task == "classification" else "typical error"
        if not ours.has_skill:
            yield skill.no_skill(ours.answers, sample, ours.guess_losses)
        yield Finding(
            "ok" if ours.has_skill else "note",
            "skill",
            f"On rows held out, the {measure} is {figure(losses['pnml'])}, against "
            f"{figure(losses[linear])} for {linear}, {figure(losses[TREES])} for {TREES} and "
            f"{figure(losses[guess])} for the {guess}.",
        )
        best = min(linear, TREES, key=losses.__getitem__)
        gain = losses["pnml"] - losses[best]
        is_large = gain > max(_BETTER * losses["pnml"], _BETTER_OF_GUESS * losses[guess])
        if is_large and skill.has_skill(self.methods[best], sample, ours.guess_losses):
            is_sure = sample.mean(ours.answers.losses - self.methods[best].losses).lower > 0
            advice = "though that may be chance" if not is_sure else "so consider that instead"
            yield Finding(
                "note",
                "peer",
                f"On this table, {best} predicted better: the {measure} was "
                f"{percent(gain / losses['pnml'])} lower, {advice}.",
            )


def method_of(validation: CrossValidation) -> str:
    """How rows were held out, in a sentence."""
    design, n_rows = validation.table.design, len(validation.table.y)
    n_held = sum(len(held) for _, held in validation.splits)
    subject = "Each row was" if n_held == n_rows else f"{n_held:,} of the {n_rows:,} rows were"
    source = "other rows" if design.time is None else f"rows with an earlier {quoted(design.time)}"
    if design.group is not None:
        source += f", none with the same {quoted(design.group)}"
    elif design.holdout.is_grouped:
        source += ", none of them a copy"
    return f"{subject} predicted by a model that was tuned and fitted afresh on {source}."
