"""Telling the user when an answer is less than it seems."""

import math
import sys
import warnings
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pnml._core.assessment import Assessment
from pnml._core.exceptions import CoverageWarning, SaturationWarning
from pnml._learners.left_out import LeftOut
from pnml.models._base import TrainingSet

_PACKAGE = str(Path(__file__).parents[1])


def warn_if_unconverged(assessment: Any) -> None:
    """Warn once for all the refits that `assessment.converged` marks as stopped short."""
    if assessment.converged.all():
        return
    rows = np.flatnonzero(~assessment.converged.all(axis=1))
    listed = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
    warn(
        f"{np.count_nonzero(~assessment.converged)} of {assessment.converged.size} refits did not "
        f"converge, in the rows at positions {listed}; the assessment's `converged` marks them. "
        "Standardise the columns, strengthen the penalty (a smaller C), or give the model a "
        "looser tolerance or more iterations.",
        ConvergenceWarning,
    )


def warn_if_saturated(assessment: Assessment, left_out: LeftOut, train_weight: float) -> None:
    """Warn if regret is high because of the model, and not because of the rows or lambda."""
    # A model that memorises gives a copy of a training row just over half the largest regret.
    high = assessment.regret >= 0.5 * math.log(len(assessment.classes))
    if 2 * np.count_nonzero(high) >= len(high) and train_weight >= 0.1:
        warn_if_memorising(left_out)


def warn_if_memorising(left_out: LeftOut) -> None:
    """Warn, with the remedy, if the model fits any label at a typical training row."""
    if left_out.model._saturation_remedy is None or not left_out.is_saturated:
        return
    warn(
        "Regret is saturated: the model memorises, fitting whatever label a typical row is given. "
        f"So regret rises towards its ceiling of ln {len(left_out.training.classes)} on every row, "
        "and the probabilities are pulled towards uniform, whatever the data say. "
        f"{left_out.model._saturation_remedy}",
        SaturationWarning,
    )


def checked_significance(confidence_level: Any) -> float:
    """The level that a p-value must exceed for its label to be in the set."""
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            f"confidence_level must lie between 0 and 1, such as 0.9, not {confidence_level!r}."
        )
    # 1 - 0.9 rounds to just under 0.1, which a p-value of exactly 0.1 must not exceed.
    return 1 - float(confidence_level) + 1e-14


def warn_if_too_few_rows(training: TrainingSet, significance: float, per_class: bool) -> None:
    """Warn if even the smallest possible p-value keeps a label in every set."""
    needed = math.ceil(1 / significance - 1)
    counts = np.bincount(training.y, training.weights, len(training.classes))
    demand = f"Confidence of {100 * (1 - significance):.10g}% needs {needed} rows"
    if counts.sum() < needed and not per_class:
        message = f"{demand}, but there are {counts.sum():.0f}: every set holds every label."
    elif counts.min() < needed and per_class:
        pairs = zip(training.classes.tolist(), counts, strict=True)
        short = ", ".join(f"{label!r} has {count:.0f}" for label, count in pairs if count < needed)
        message = f"{demand} of each class, but {short}: such a label is in every set."
    else:
        return
    warn(f"{message} Lower confidence_level or add rows.", CoverageWarning)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however many of our methods lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
