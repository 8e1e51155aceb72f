"""Whether sets and intervals held the truth as often as promised, overall and in parts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betainc

from pnml._checks.finding import Finding
from pnml._checks.wording import level_text, listed, percent, quoted
from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.cells import Kind, as_text, range_text
from pnml._features.layout import Cells, Layout
from pnml._validation.class_metrics import ClassAnswers

if TYPE_CHECKING:
    from pnml._checks.evaluation import Evaluation

# How seldom chance alone may give each kind of warning, however many parts are looked at.
_SIGNIFICANCE = 0.02
# A smaller shortfall is not worth a warning, as a share of the misses that were allowed.
_TOLERATED_OVERALL, _TOLERATED_IN_A_PART = 0.25, 0.5
_FEWEST_ROWS = 10
_BANDS = 4
THIRDS = ("low", "middle", "high")

# A column, what a subgroup holds there, and the positions of its rows.
Subgroup = tuple[str, str, IntArray]


def coverage_findings(evaluation: Evaluation, per_class: bool = False) -> Iterator[Finding]:
    """Overall, and within each class or each third of the predictions."""
    answers, covered = evaluation.answers, evaluation.answers.covered
    if covered is None:
        return
    level, value = evaluation.confidence_level, evaluation.sample.average(covered)
    if isinstance(answers, ClassAnswers):
        said = f"The {level_text(level)} sets (the answers not ruled out) held the true answer"
        codes, names = answers.truth, [f"{quoted(c)} rows" for c in evaluation.assessment.classes]
        remedy = "" if per_class else " If that matters, ask for per-class sets with --per-class."
    else:
        said = f"The {level_text(level)} intervals held the true value"
        codes, names = thirds(answers.predicted), [f"{name} predictions" for name in THIRDS]
        remedy = " The noise is uneven, so the intervals are too narrow there."
    said += f" for {percent(value)} of rows"
    parts = [np.flatnonzero(codes == code) for code in range(len(names))]
    short = _short(evaluation, covered, parts, _TOLERATED_IN_A_PART)
    if _short(evaluation, covered, [np.arange(len(covered))], _TOLERATED_OVERALL):
        yield Finding("warning", "coverage", f"{said}, which is less than they promise.")
    elif short:
        shares = (evaluation.sample.share(covered, codes == code).value for code in short)
        missed = (f"{percent(s)} of the {names[c]}" for s, c in zip(shares, short, strict=True))
        yield Finding("warning", "coverage", f"{said}, but for only {listed(missed)}.{remedy}")
    else:
        yield Finding("ok", "coverage", f"{said}.")


def thirds(predictions: FloatArray) -> IntArray:
    """Which of `THIRDS` each prediction is in."""
    return np.searchsorted(np.quantile(predictions, [1 / 3, 2 / 3]), predictions)


def badly_covered(evaluation: Evaluation, subgroups: Iterable[Subgroup]) -> pd.DataFrame:
    """The subgroups that are covered less often than chance explains, the clearest first."""
    covered, sample, rows = evaluation.answers.covered, evaluation.sample, []
    if covered is not None:
        tried = [each for each in subgroups if _FEWEST_ROWS <= len(each[2]) < len(covered)]
        for place in _short(evaluation, covered, [each[2] for each in tried], _TOLERATED_IN_A_PART):
            column, value, members = tried[place]
            share = sample.take(members).share(covered[members])
            rows.append((column, value, int(sample.counts[members].sum()), *share))
    return pd.DataFrame(rows, columns=["column", "value", "rows", "coverage", "lower", "upper"])


def subgroup_findings(
    table: pd.DataFrame, level: float, expected: Collection[str] = ()
) -> Iterator[Finding]:
    """`expected` are columns in which a shortfall is only worth a note, unless it is at the gaps.

    Sets keep their promise over all rows, so they always fall short near the border between two
    classes, and any amount that predicts the class has a band there.
    """
    is_expected = table["column"].isin(expected) & (table["value"] != "blank")
    shown = table if is_expected.all() else table[~is_expected]
    if shown.empty:
        return
    where = listed(
        (
            f"{percent(row.coverage)} of the {row.rows:,} rows where {quoted(row.column)} is "
            f"{row.value}"
            for row in shown.itertuples()
        ),
        most=3,
    )
    yield Finding(
        "note" if is_expected.all() else "warning",
        "subgroups",
        f"Coverage is uneven. Instead of {level_text(level)}, it was only {where}.",
    )


def subgroups_of(layout: Layout, cells: Cells) -> Iterator[Subgroup]:
    """The rows of each category, of each band of each amount, and with each column's gap."""
    for column, values in zip(layout.numeric, cells.amounts.T, strict=True):
        if column.kind == "text":
            codes, names = np.isnan(values).astype(np.intp), ["filled in"]
        else:
            codes, names = bands(values, column.kind)
        yield from ((column.name, name, rows) for name, rows in members(codes, [*names, "blank"]))
    for column, codes in zip(layout.categorical, cells.codes.T, strict=True):
        names = ["blank" if level is None else quoted(level) for level in column.levels]
        yield from ((column.name, name, rows) for name, rows in members(codes, names))


def bands(values: FloatArray, kind: Kind) -> tuple[IntArray, list[str]]:
    """Each value's quarter, or its own band if values are few. Gaps come after the last band."""
    filled = values[~np.isnan(values)]
    tops = np.unique(filled)
    if len(tops) <= 2 * _BANDS:
        return np.searchsorted(tops, values), as_text(tops, kind).tolist()
    distinct = tops
    tops = np.unique(np.quantile(filled, np.arange(1, _BANDS + 1) / _BANDS, method="lower"))
    bottoms = distinct[np.append(0, np.searchsorted(distinct, tops[:-1], side="right"))]
    names = [range_text(low, high, kind) for low, high in zip(bottoms, tops, strict=True)]
    return np.searchsorted(tops, values), names


def members(codes: IntArray, names: list[Any]) -> Iterator[tuple[Any, IntArray]]:
    """The name and the rows of each code that occurs."""
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    yield from zip((names[code] for code in present), np.split(order, starts[1:]), strict=True)


def _short(
    evaluation: Evaluation, covered: BoolArray, parts: Sequence[IntArray], tolerated: float
) -> list[int]:
    """Which parts fall short, by a binomial test on the independent rows that each is worth."""
    level, chances = evaluation.confidence_level, {}
    for place, rows in enumerate(parts):
        counts = evaluation.sample.counts[rows]
        if not len(rows) or (share := counts @ covered[rows] / counts.sum()) >= level:
            continue
        if level - share <= tolerated * (1 - level):
            continue
        size = evaluation.sample.take(rows).n_independent(covered[rows])
        chance = betainc(size * (1 - share), size * share + 1, 1 - level)
        if chance * len(parts) < _SIGNIFICANCE:
            chances[place] = chance
    return sorted(chances, key=chances.__getitem__)
