"""Whether predictions beat a guess that ignores the columns, and by how much, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import rankdata

from pnml._checks.finding import Finding
from pnml._checks.wording import figure, listed, percent, quoted
from pnml._core.arrays import FloatArray
from pnml._validation.class_metrics import ClassAnswers
from pnml._validation.intervals import Sample
from pnml._validation.number_metrics import NumberAnswers

if TYPE_CHECKING:
    from pnml._checks.evaluation import Evaluation

Answers = ClassAnswers | NumberAnswers

# A loss above this share of the guess's is no gain worth having.
_USEFUL_SHARE = 0.99
# The least AUC, and the least R squared, that earn each grade.
_GRADES = [("very well", 0.9, 0.8), ("well", 0.8, 0.6), ("moderately well", 0.7, 0.3)]
LOWEST_GRADE = "only weakly"


def mean_loss(answers: Answers, sample: Sample, losses: FloatArray | None = None) -> float:
    """The log-loss or the root mean squared error, of the answers or from other rows' `losses`."""
    mean = sample.average(answers.losses if losses is None else losses)
    return mean if isinstance(answers, ClassAnswers) else mean**0.5


def constant_losses(answers: Answers, sample: Sample) -> FloatArray:
    """Each row's loss under the best answer that is the same for all of them."""
    if isinstance(answers, NumberAnswers):
        return (answers.truth - sample.average(answers.truth)) ** 2
    totals = np.bincount(answers.truth, sample.counts)
    return np.asarray(-np.log(totals[answers.truth] / totals.sum()))


def has_skill(answers: Answers, sample: Sample, guess_losses: FloatArray) -> bool:
    """Whether the loss is below the guess's, and the rows are ranked better than by chance."""
    gains = mean_loss(answers, sample) < _USEFUL_SHARE * mean_loss(answers, sample, guess_losses)
    return gains and ranks_rows(answers, sample)


def ranks_rows(answers: Answers, sample: Sample) -> bool:
    """The test is on ranks, since a few large losses would hide a gain from a test on losses."""
    if isinstance(answers, ClassAnswers):
        scores = answers.log_proba
        truths = 1.0 * (answers.truth[:, None] == np.arange(scores.shape[1]))
        if scores.shape[1] == 2:
            return bool(answers.auc(sample).lower > 0.5)
    else:
        scores, truths = answers.predicted[:, None], rankdata(answers.truth)[:, None]
    ranks, shares = rankdata(scores, axis=0), sample.counts / sample.counts.sum()
    agreement = ((ranks - shares @ ranks) * (truths - shares @ truths)).sum(axis=1)
    return sample.mean(agreement).lower > 0


def no_skill(answers: Answers, sample: Sample, guess_losses: FloatArray) -> Finding:
    ours, guess = mean_loss(answers, sample), mean_loss(answers, sample, guess_losses)
    classifies = isinstance(answers, ClassAnswers)
    measure, name = ("log-loss", "base rate") if classifies else ("typical error", "mean")
    luck = ", and so few rows could give that gain by luck" if ours < _USEFUL_SHARE * guess else ""
    return Finding(
        "warning",
        "skill",
        "Do not rely on these predictions: they were not shown to beat ignoring the columns. For "
        f"unseen rows the {measure} is {figure(ours)}, against {figure(guess)} for the "
        f"{name}{luck}.",
    )


def grade(evaluation: Evaluation) -> str:
    """Such as "very well"."""
    values = evaluation.overall["value"]
    for words, least_auc, least_r2 in _GRADES:
        if values["auc"] >= least_auc if "auc" in values else values["r2"] >= least_r2:
            return words
    return LOWEST_GRADE


def how_good(evaluation: Evaluation, it: str = "It") -> str:
    """The figures that a reader would ask for first. `it` starts the first sentence."""
    values, answers, sample = evaluation.overall["value"], evaluation.answers, evaluation.sample
    if isinstance(answers, NumberAnswers):
        guess = mean_loss(answers, sample, evaluation.guess_losses)
        return (
            f"{it} was typically off by {figure(values['rmse'])}, where always answering the mean "
            f"is off by {figure(guess)}."
        )
    totals = np.bincount(answers.truth, sample.counts)
    commonest = quoted(evaluation.assessment.classes[totals.argmax()])
    right = (
        f"was right for {percent(values['accuracy'])} of rows, where always answering "
        f"{commonest} is right for {percent(totals.max() / totals.sum())}."
    )
    if answers.positive is None or values[["sensitivity", "specificity"]].isna().any():
        return f"{it} {right}"
    return (
        f"{it} found {percent(values['sensitivity'])} of the {quoted(evaluation.pos_label)} "
        f"rows (sensitivity) and cleared {percent(values['specificity'])} of the others "
        f"(specificity). It {right}"
    )


def what_to_read(findings: list[Finding]) -> str:
    """Which warnings to read, or empty text if there are none."""
    warned = [each.topic for each in findings if each.level == "warning"]
    noun = "warning" if len(warned) == 1 else "warnings"
    return f"Read the {noun} on {listed(dict.fromkeys(warned))}." if warned else ""
