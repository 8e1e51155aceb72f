"""Whether there are enough rows: how the loss falls as they are added, and what answers rest on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pnml._checks.answers import plain_answers
from pnml._checks.cross_validation import CrossValidation, can_fit, targets_of
from pnml._checks.evaluation import Evaluation
from pnml._checks.finding import Finding
from pnml._checks.wording import figure, percent
from pnml._core.arrays import FloatArray, IntArray
from pnml._core.progress import step
from pnml._validation.holdout import Holdout

_QUARTERS = (1, 2)
_FEWEST_ROWS = 8
# Doubling the rows is worth it if it takes this share off the loss.
_WORTHWHILE = 0.03
# Rows are known to be enough only if the last doubling surely gained less than this share.
_AT_MOST = 0.1
_THIN_EVIDENCE = 5


def losses_by_size(validation: CrossValidation, held_out: Evaluation) -> dict[int, FloatArray]:
    """The held-out rows' losses after fits to a quarter, a half and all of each split's groups."""
    table, found = validation.table, {}
    targets = targets_of(table)
    for quarters in _QUARTERS:
        parts = [_some_of(validation, rest, quarters) for rest, _ in validation.splits]
        if all(len(rows) >= _FEWEST_ROWS and can_fit(table, rows) for rows in parts):
            step(f"learning from {quarters / 4:.0%} of the rows")
            pairs = zip(parts, validation.splits, strict=True)
            scores = [validation.predict(validation.fit(rows), held) for rows, (_, held) in pairs]
            answers = plain_answers(np.concatenate(scores), targets[validation.rows])
            found[_mean_size(parts)] = answers.losses
    return found | {_mean_size([rest for rest, _ in validation.splits]): held_out.answers.losses}


def learning_curve(losses: dict[int, FloatArray], held_out: Evaluation) -> pd.DataFrame:
    """The log-loss or the root mean squared error, with its interval, by the number of rows."""
    estimates = [held_out.sample.positive_mean(each) for each in losses.values()]
    curve = pd.DataFrame(estimates).rename(columns={"value": "loss"})
    curve = curve if held_out.task == "classification" else np.sqrt(curve)
    return curve.assign(rows=list(losses))[["rows", "loss", "lower", "upper"]]


def size_findings(losses: dict[int, FloatArray], held_out: Evaluation) -> Iterator[Finding]:
    if len(losses) < 2:
        yield Finding("note", "enough rows", "There are too few rows to tell what more would gain.")
        return
    (fewer, before), (more, after) = list(losses.items())[-2:]
    sample, classifies = held_out.sample, held_out.task == "classification"
    power, measure = (1.0, "log-loss") if classifies else (0.5, "typical error")
    first, last = sample.average(before), sample.average(after)
    change = (
        f"from {fewer:,} rows to {more:,}, the {measure} went from {figure(first**power)} to "
        f"{figure(last**power)}"
    )
    # The same rows are scored both times, so their differences are far steadier than the losses.
    ratio = (
        sample.positive(last / first, (after - last / first * before) / first) if first else None
    )
    gain, most, least = 1 - np.array(ratio or [1.0] * 3) ** power
    if not held_out.has_skill:
        message = f"More rows may reveal a weak link, but none has shown yet: {change}."
    elif least > 0 and gain >= _WORTHWHILE:
        message = f"More rows would probably help: {change}, which is {percent(gain)} less."
    elif gain < _WORTHWHILE and not most > _AT_MOST:
        message = f"More rows of this kind would add little, unlike better columns: {change}."
        yield Finding("ok", "enough rows", message)
        return
    else:
        message = f"It is not clear what more rows would gain: {change}, which may be chance."
    yield Finding("note", "enough rows", message)


def evidence_spread(evidence: FloatArray) -> pd.Series:
    levels = [0.1, 0.25, 0.5, 0.75, 0.9]
    return pd.Series(np.quantile(evidence, levels, method="lower"), levels, name="evidence")


def evidence_finding(spread: pd.Series) -> Finding:
    typical, thin = (f"{n:,.0f}" if n < 1e6 else "a million" for n in spread[[0.5, 0.1]])
    typical = "less than one" if spread[0.5] < 1 else typical
    thin = "less than one" if spread[0.1] < 1 else f"{thin} or fewer"
    return Finding(
        "note" if spread[0.1] < _THIN_EVIDENCE else "ok",
        "evidence",
        f"Counted in similar training rows, a typical answer rests on {typical}, and the weakest "
        f"tenth of the answers on {thin}.",
    )


def _some_of(validation: CrossValidation, rest: IntArray, quarters: int) -> IntArray:
    """Whole groups from all times, with the classes in proportion."""
    groups = Holdout(validation.table.design.holdout.take(rest).groups)
    folds = [held for _, held in groups.splits(targets_of(validation.table)[rest], 4)]
    return rest[np.sort(np.concatenate([rest[:0], *folds[:quarters]]))]


def _mean_size(parts: list[IntArray]) -> int:
    return round(np.mean([len(rows) for rows in parts]))
