"""Findings about answers that have skill: missed cases, and probabilities that are off."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import pandas as pd

from pnml._checks.finding import Finding
from pnml._checks.wording import figure, listed, quoted, with_interval
from pnml._validation.class_metrics import ClassAnswers

if TYPE_CHECKING:
    from pnml._checks.evaluation import Evaluation

# A slope or a ratio within this factor of 1 is near enough, even where many rows prove it is not 1.
_NEAR_ENOUGH = 1.25
# The same for a bias, as a share of the typical error.
_SMALL_BIAS = 0.25


def performance_findings(evaluation: Evaluation) -> Iterator[Finding]:
    if evaluation.by_class is None:
        yield from _bias(evaluation)
    else:
        yield from _missed_classes(evaluation)
        yield from _calibration(evaluation)


def _missed_classes(evaluation: Evaluation) -> Iterator[Finding]:
    table = evaluation.by_class
    assert table is not None
    seldom = table[2 * table["right"] < table["rows"]].sort_values("sensitivity", kind="stable")
    # Whoever lowers the threshold of one class has chosen to miss more of the other.
    threshold = cast(ClassAnswers, evaluation.answers).threshold
    is_the_price = (seldom.index != evaluation.pos_label) & (len(table) == 2 and threshold < 0.5)
    if is_the_price.any():
        yield Finding(
            "note",
            "false alarms",
            f"At this threshold, {_missed(seldom[is_the_price])} were predicted to be "
            f"{quoted(evaluation.pos_label)}. A higher one would give fewer such false alarms.",
        )
    if not is_the_price.all():
        yield Finding(
            "warning",
            "missed cases",
            f"The predictions missed {_missed(seldom[~is_the_price])}. To find more, at the price "
            "of more false alarms, predict such a class from a lower probability with --threshold "
            "LABEL=PERCENT.",
        )


def _missed(by_class: pd.DataFrame) -> str:
    return listed(
        f"{rows - right:,} of the {rows:,} {quoted(label)} rows"
        for label, rows, right in by_class[["rows", "right"]].itertuples()
    )


def _calibration(evaluation: Evaluation) -> Iterator[Finding]:
    measures, faults = evaluation.overall, []
    slope = measures.loc["calibration_slope"]
    stated = f"the calibration slope is {with_interval('calibration_slope', *slope)}"
    if slope.upper < 1 and slope.value < 1 / _NEAR_ENOUGH:
        faults.append(f"The probabilities are too sure: {stated}, where 1 is ideal.")
    if "observed_over_expected" in measures.index:
        ratio, lower, upper = measures.loc["observed_over_expected"]
        if (lower > 1 and ratio > _NEAR_ENOUGH) or (upper < 1 and ratio < 1 / _NEAR_ENOUGH):
            faults.append(
                f"The probabilities of {quoted(evaluation.pos_label)} are too "
                f"{'low' if ratio > 1 else 'high'}: {100 * ratio:,.0f} cases occurred for every "
                "100 that they predicted."
            )
    if faults:
        yield Finding("warning", "calibration", " ".join(faults))
    elif slope.lower > 1 and slope.value > _NEAR_ENOUGH:
        message = f"The probabilities are more cautious than they need be: {stated}."
        yield Finding("note", "calibration", message)
    elif slope.notna().all():
        yield Finding("ok", "calibration", f"The probabilities were not shown to be off: {stated}.")


def _bias(evaluation: Evaluation) -> Iterator[Finding]:
    bias, lower, upper = evaluation.overall.loc["bias"]
    if lower * upper > 0 and abs(bias) > _SMALL_BIAS * evaluation.overall.loc["rmse", "value"]:
        side = "high" if bias > 0 else "low"
        message = f"The predictions are too {side}, by {figure(abs(bias))} on average."
        yield Finding("warning", "bias", message)
