"""The findings that anyone who predicts must hear, at a small part of the cost of a check."""

import warnings
from typing import Any

import numpy as np

from pnml._checks import skill
from pnml._checks.answers import plain_answers
from pnml._checks.cross_validation import CrossValidation, targets_of
from pnml._checks.finding import Finding
from pnml._checks.leaks import find_leaks, leak_findings
from pnml._core.threads import one_blas_thread
from pnml._tables.fitting import Settings
from pnml._tables.record import FittedTable
from pnml._validation.intervals import Sample

TOO_FEW = Finding(
    "warning",
    "skill",
    "Do not rely on these predictions: there are too few rows or groups to test them.",
)

# Tuning to n groups of pure noise can lower the left-out loss by up to about this much, as a share
# of the guess's, times (columns + _OTHER_CHOICES) / n.
_FLATTERY, _OTHER_CHOICES = 2.0, 5
_SURE_GAIN = 0.02


@one_blas_thread()
def grave_findings(estimator: Any, target: Any) -> list[Finding]:
    """A leak, or a lack of skill, in the table that a table estimator was fitted to."""
    table: FittedTable = estimator._fitted()
    with warnings.catch_warnings(action="ignore"):  # they would be about fits that nobody asked for
        found = _no_skill(table, estimator._settings())
    return [*found, *leak_findings(find_leaks(table.training), target)]


def _no_skill(table: FittedTable, settings: Settings) -> list[Finding]:
    """The model's own left-out answers settle a clear case. Others are cross-validated in full."""
    holdout, targets = table.design.holdout, targets_of(table)
    left_out = table.left_out_answers(None)
    scores = left_out.log_proba if settings.classifies else left_out.prediction
    rows = np.flatnonzero(holdout.validated)
    answers = plain_answers(scores[rows], targets[rows])
    sample = Sample(np.ones(len(rows)), holdout.take(rows).groups)
    guess = skill.constant_losses(answers, sample)
    flattery = _FLATTERY * (len(table.layout.used) + _OTHER_CHOICES) / sample.n_effective
    bar = (1 - _SURE_GAIN - flattery) * sample.average(guess)
    loss, has_skill = sample.average(answers.losses), skill.has_skill(answers, sample, guess)
    if has_skill and loss < bar:
        return []
    if not has_skill and (loss >= sample.average(guess) or flattery < _SURE_GAIN):
        return [skill.no_skill(answers, sample, guess)]

    validation = CrossValidation.of(table, settings)
    if not validation.splits:
        return [TOO_FEW]
    scores = np.concatenate([validation.predict(*each) for each in validation.fits()])
    truth, sample = targets[validation.rows], validation.sample
    answers, guess = plain_answers(scores, truth), plain_answers(validation.guess(), truth).losses
    return (
        [] if skill.has_skill(answers, sample, guess) else [skill.no_skill(answers, sample, guess)]
    )
