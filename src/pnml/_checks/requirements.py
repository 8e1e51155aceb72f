"""Whether a table has the rows that the promised confidence and false-alarm rate need."""

from collections.abc import Iterator

import numpy as np

from pnml._checks.finding import Finding
from pnml._checks.wording import level_text, listed, quoted
from pnml._core.arrays import FloatArray
from pnml._tables.record import Request
from pnml._tables.rows import TrainingRows
from pnml._validation.thresholds import fewest_scores

_SATURATED_CLASSES, _SATURATED_AMOUNTS = 0.9, np.log(10)


def requirement_findings(rows: TrainingRows, request: Request) -> Iterator[Finding]:
    level, rate = request.coverage.confidence_level, request.false_alarm_rate
    groups, n_groups, needed = rows.holdout.groups, rows.holdout.n_groups, fewest_scores(1 - level)
    units = "groups" if rows.holdout.is_grouped else "rows"
    if n_groups < needed:
        promise = f"The {level_text(level)} {'intervals' if rows.classes is None else 'sets'}"
        message = f"{promise} need {needed} {units}, so with {n_groups} they rule nothing out."
        yield Finding("warning", "coverage", message)
    if rate and n_groups < fewest_scores(rate):
        yield Finding(
            "note",
            "false alarms",
            f"A false-alarm rate of {level_text(rate)} needs {fewest_scores(rate)} {units}. With "
            f"{n_groups}, about {1 / (n_groups + 1):.0%} of ordinary rows will be unfamiliar.",
        )
    if rows.classes is None:
        return
    sizes = np.bincount(np.unique(rows.targets * n_groups + groups) // n_groups)
    if sizes.min() >= needed:
        yield Finding("ok", "rare classes", f"Every class has at least {sizes.min():,} {units}.")
        return
    pairs = zip(rows.classes, sizes, strict=True)
    rare = listed(f"{quoted(label)} has {size}" for label, size in pairs if size < needed)
    yield Finding(
        "warning",
        "rare classes",
        f"Rare classes: {rare}. Their probabilities rest on little, and {level_text(level)} "
        f"coverage of a class needs {needed} {units} of it.",
    )


def saturation_findings(rows: TrainingRows, regret: FloatArray) -> Iterator[Finding]:
    typical = float(np.median(regret))
    state = f"a typical row gets {typical:.2g}"
    if rows.classes is None:
        stronger, is_saturated = "a larger --alpha", typical >= _SATURATED_AMOUNTS
    else:
        ceiling, stronger = np.log(len(rows.classes)), "a smaller --C"
        state += f" of a possible {ceiling:.2g}"
        is_saturated = typical >= _SATURATED_CLASSES * ceiling
    if is_saturated:
        yield Finding(
            "warning",
            "regret",
            f"The model is so flexible that it would fit any answer, and its regret says nothing: "
            f"{state}. Give {stronger}, or leave it to be tuned.",
        )
    else:
        yield Finding("ok", "regret", f"Regret has room to rise for an unfamiliar row: {state}.")
