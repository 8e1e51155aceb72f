"""A model's assessment of labelled rows, in the form that the measures take."""

from typing import Any

import numpy as np

from pnml._checks.skill import Answers
from pnml._checks.wording import listed, quoted
from pnml._core.arrays import BoolArray, FloatArray, LabelArray
from pnml._core.assessment import label_positions
from pnml._tables.decision import Decision
from pnml._validation.class_metrics import ClassAnswers
from pnml._validation.number_metrics import NumberAnswers

_ABSENCES = {"0", "f", "false", "n", "neg", "negative", "no", "none", "absent", "control"}


def answers_of(
    assessment: Any,
    y: LabelArray,
    regions: BoolArray | FloatArray | None,
    positive: tuple[int | None, float],
) -> Answers:
    """`regions` are the sets or the intervals. `positive` is what `positive_class` returns."""
    if not hasattr(assessment, "classes"):
        predicted = np.asarray(assessment.prediction, dtype=np.float64)
        return NumberAnswers(truth=y, predicted=predicted, intervals=regions)  # type: ignore[arg-type]
    return ClassAnswers(
        truth=label_positions(y, assessment.classes),
        predicted=label_positions(assessment.prediction, assessment.classes),
        log_proba=np.asarray(assessment.log_proba, dtype=np.float64),
        sets=regions,  # type: ignore[arg-type]
        positive=positive[0],
        threshold=positive[1],
    )


def plain_answers(
    scores: FloatArray, targets: LabelArray, decision: Decision | None = None
) -> Answers:
    """From log-probabilities and the positions of the true classes, or from numbers."""
    if scores.ndim == 1:
        return NumberAnswers(truth=targets, predicted=scores, intervals=None)
    return ClassAnswers(
        truth=targets,
        predicted=scores.argmax(axis=1) if decision is None else decision.predicted(np.exp(scores)),
        log_proba=scores,
        sets=None,
        positive=1 if scores.shape[1] == 2 else None,
        threshold=0.5,
    )


def regions_of(assessment: Any) -> BoolArray | FloatArray | None:
    """The sets or the intervals of an assessment that has them."""
    if getattr(assessment, "lower", None) is not None:
        return np.column_stack([assessment.lower, assessment.upper])
    return getattr(assessment, "sets", None)


def positive_class(
    classes: LabelArray, decision: Decision | None, totals: Any = None, pos_label: Any = None
) -> tuple[int | None, float]:
    """The position of the class to be found, and the probability from which it is predicted.

    It is `pos_label`, or else the one label that has a threshold. Of two labels it is otherwise the
    larger number, the opposite of a "no", or the one with the smaller training total.
    """
    labels = classes.tolist()
    thresholds = np.full(len(labels), np.nan) if decision is None else decision.thresholds
    given = np.flatnonzero(~np.isnan(thresholds)).tolist()
    is_absence = [str(label).casefold() in _ABSENCES for label in labels]
    if pos_label is not None:
        if pos_label not in labels:
            known = listed(map(quoted, labels))
            raise ValueError(f"pos_label is {pos_label!r}, but the classes are {known}.")
        code = labels.index(pos_label)
    elif len(given) == 1:
        (code,) = given
    elif len(labels) != 2:
        return None, 0.5
    elif any(is_absence):
        code = int(is_absence[0])
    else:
        code = int(totals is None or not isinstance(labels[0], str) or totals[1] <= totals[0])
    if code in given:
        return code, float(thresholds[code])
    return code, 1 - float(thresholds[1 - code]) if len(labels) == 2 and given else 0.5
