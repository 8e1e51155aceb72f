"""How a fitted table estimator did on its own training rows, each left out."""

import warnings
from typing import Any

import numpy as np

from pnml._checks import skill
from pnml._checks.answers import answers_of, positive_class, regions_of
from pnml._checks.evaluation import Evaluation
from pnml._tables.joining import joined
from pnml._validation.intervals import Sample


def training_record(estimator: Any, target: Any) -> Evaluation:
    """From ``assess_loo``, which is cheap because it keeps the tuning of the whole table."""
    table = estimator._fitted()
    holdout, training = table.design.holdout, table.training
    with warnings.catch_warnings(action="ignore"):  # fitting has given the same ones
        left_out = estimator.assess_loo()
    rows = np.flatnonzero(holdout.validated) if holdout.validated.any() else np.arange(len(table.y))
    left_out, y = joined([left_out], rows), table.y[rows]

    positive: tuple[int | None, float] = None, 0.5
    if training.classes is not None:
        totals = np.bincount(training.targets, training.counts)
        positive = positive_class(training.classes, table.decision(estimator._request()), totals)
    answers = answers_of(left_out, y, regions_of(left_out), positive)
    sample = Sample(np.ones(len(rows)), holdout.take(rows).groups)
    return Evaluation(
        target=target,
        assessment=left_out,
        y=y,
        answers=answers,
        sample=sample,
        guess_losses=skill.constant_losses(answers, sample),
        confidence_level=estimator.confidence_level,
        group=table.design.group,
    )


def right_among(record: Evaluation, verdict: str) -> tuple[int, int]:
    """How many rows with this verdict were right or within their interval, and of how many."""
    said, y = record.assessment, record.y
    if record.task == "regression":
        is_right = (said.lower <= y) & (y <= said.upper)
    else:
        is_right = said.prediction == y
    chosen = said.verdict == verdict
    return int(is_right[chosen].sum()), int(chosen.sum())
