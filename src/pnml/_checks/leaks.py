"""Columns that give the target away, and so were probably recorded after it."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, pdtr
from scipy.stats import rankdata

from pnml._checks.finding import Finding
from pnml._checks.formulas import formulas
from pnml._checks.wording import listed, percent, quoted
from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._features.cells import Kind
from pnml._tables.rows import TrainingRows

# How seldom chance alone may name a column, however many there are.
_SIGNIFICANCE = 0.01
_MOST_ROWS, _FEWEST_PAIRS = 20_000, 10
# A column is a leak if rows that are next to each other in it differ in their target by at most
# this share of what any two rows do. For amounts that is a correlation of 0.99.
_CLASS_DIFFERENCE, _AMOUNT_DIFFERENCE = 0.08, 0.02
# A column's gaps are a leak if they explain this share of the target's variance. The lower share
# is enough if, nearly always, a row on one side has the class.
_GAPS_EXPLAIN, _PURE_GAPS_EXPLAIN, _PURE = 0.5, 0.25, 0.98
_FEWEST_GROUPS = 15


class Leak(NamedTuple):
    """`how` says, as a clause, in what way the columns give the target away.

    `role` is what the column may really be, if not a record of the answer.
    """

    columns: tuple[str, ...]
    how: str
    role: Literal["group", "time"] | None = None


def find_leaks(rows: TrainingRows) -> list[Leak]:
    """Leaks through one column's gaps or values, or through a sum or product of a few columns."""
    chosen = np.random.default_rng(0).permutation(len(rows.targets))[:_MOST_ROWS]
    targets, groups, cells = rows.targets[chosen], rows.holdout.groups[chosen], rows.cells
    if np.ptp(targets) == 0:
        return []
    columns = [*rows.layout.numeric, *rows.layout.categorical]
    scales = [targets] if rows.classes is not None else [rankdata(targets), targets]
    significance, leaks = _SIGNIFICANCE / len(columns), []
    for column, whole in zip(columns, [*cells.amounts.T, *cells.codes.T], strict=True):
        values, name, is_category = whole[chosen], quoted(column.name), column.kind == "category"
        if is_category:
            gaps = (values == len(column.levels) - 1) & (None in column.levels)
        else:
            gaps = np.isnan(values)
        if how := _through_gaps(gaps, scales[0], rows.classes, groups, significance):
            leaks.append(Leak((column.name,), f"whether {name} is blank gives it away ({how})"))
        # A lone column was chosen on purpose, and a target may well grow steadily with time.
        elif len(columns) > 1 and column.name != rows.time and np.mean(gaps) <= 0.5:
            filled = np.flatnonzero(~gaps)
            pairs = filled[_neighbours(values[filled], groups[filled], is_category)]
            if any(_follows(scale, pairs, rows.classes, significance) for scale in scales):
                how = f"{name} alone gives it almost exactly"
                leaks.append(Leak((column.name,), how, _role(rows, whole, column.kind)))
    if leaks or rows.classes is not None:
        return leaks
    names = [column.name for column in rows.layout.numeric]
    for operation, terms in formulas(cells.amounts[chosen], targets, names, rows.holdout.n_groups):
        return [Leak(terms, f"a {operation} of {listed(map(quoted, terms))} gives it exactly")]
    return []


def leak_findings(leaks: list[Leak], target: Any) -> Iterator[Finding]:
    if times := [leak.columns[0] for leak in leaks if leak.role == "time"]:
        yield Finding(
            "warning",
            "time",
            f"{quoted(target)} hardly changes from one {quoted(times[0])} to the next, so a row is "
            "easy to predict from those before and after it. If you will predict later rows, the "
            "scores are too good: name the time with --time.",
        )
    if others := [leak for leak in leaks if leak.role != "time"]:
        message = (
            f"{quoted(target)} may have leaked into the columns: "
            f"{listed(leak.how for leak in others)}. If that is only known once the answer is, the "
            "scores are far too good for real use: leave the column out with --drop."
        )
        if groups := [leak.columns[0] for leak in others if leak.role == "group"]:
            message += f" If {quoted(groups[0])} says whose row it is, name it with --group."
        yield Finding("warning", "leak", message)


def _role(rows: TrainingRows, values: FloatArray, kind: Kind) -> Literal["group", "time"] | None:
    """A value that is derived from the target rises or falls with it. A time or an id need not."""
    filled = np.flatnonzero(~np.isnan(values))
    filled = filled[np.argsort(rows.positions[filled])]
    n_values = len(np.unique(values[filled]))
    if kind != "category":
        agreement = np.corrcoef(rankdata([values[filled], rows.targets[filled]], axis=1))[0, 1]
        if rows.classes is None and abs(agreement) > 1 - _AMOUNT_DIFFERENCE:
            return None
        is_sorted = n_values > len(filled) / 2 and (np.diff(values[filled]) >= 0).all()
        if rows.classes is None and (kind == "date" or is_sorted):
            return "time"
    return "group" if _FEWEST_GROUPS <= n_values <= len(filled) / 2 else None


def _neighbours(values: FloatArray, groups: IntArray, is_category: bool) -> IntArray:
    """Pairs of rows that are next to each other in a column, of shape (2, pairs).

    Two rows of one group are no pair, since they would agree whatever the column means.
    """
    order = np.argsort(values, kind="stable")
    first, second = order[:-1], order[1:]
    is_pair, is_tie = groups[first] != groups[second], values[first] == values[second]
    # Where most rows tie, the values are codes, and the step from one to the next means nothing.
    is_coded = np.count_nonzero(is_pair & is_tie) >= 0.8 * np.count_nonzero(is_pair)
    if is_category and np.mean(is_tie) < 0.5:
        is_pair[:] = False
    elif is_category or is_coded:
        is_pair &= is_tie
    return np.array([first[is_pair], second[is_pair]])


def _follows(
    targets: LabelArray, pairs: IntArray, classes: LabelArray | None, significance: float
) -> bool:
    """Whether neighbours have nearly the same target."""
    first, second = targets[pairs]
    if len(first) < _FEWEST_PAIRS:
        return False
    if classes is None:
        spread = np.var(targets[pairs])
        unexplained = np.mean((first - second) ** 2) / 2
        return bool(spread > np.var(targets) / 4 and unexplained <= _AMOUNT_DIFFERENCE * spread)
    shares = np.bincount(targets[pairs].ravel()) / pairs.size
    expected, changes = len(first) * (1 - shares @ shares), np.count_nonzero(first != second)
    # Even a perfect ordering has to change class on its way from one class to the next.
    needless = changes - (np.count_nonzero(shares) - 1)
    return bool(needless <= _CLASS_DIFFERENCE * expected and pdtr(changes, expected) < significance)


def _through_gaps(
    gaps: BoolArray,
    targets: LabelArray,
    classes: LabelArray | None,
    groups: IntArray,
    significance: float,
) -> str:
    """What the gaps say about the target, or empty text if they are no leak."""
    if gaps.all() or not gaps.any():
        return ""
    n_groups, variance = np.count_nonzero(np.bincount(groups)), np.var(gaps)
    if classes is None:
        lift = targets[gaps].mean() - targets[~gaps].mean()
        explained = lift**2 * variance / np.var(targets)
        if explained < _GAPS_EXPLAIN or chdtrc(1, n_groups * explained) > significance:
            return ""
        return f"the target is {'high' if lift > 0 else 'low'} where it is blank"
    totals, blank = np.bincount(targets), np.bincount(targets, gaps)
    among_blank, among_filled = blank / gaps.sum(), (totals - blank) / (~gaps).sum()
    shares = totals / len(targets)
    explained = (among_blank - among_filled) ** 2 * variance / np.fmax(shares - shares**2, 1e-12)
    code = np.argmax(np.round(explained, 9) - 1e-10 * shares)  # of two classes, the rarer
    is_pure = max(among_blank[code], among_filled[code]) >= _PURE
    if explained[code] < (_PURE_GAPS_EXPLAIN if is_pure else _GAPS_EXPLAIN):
        return ""
    if min(totals[code], gaps.sum(), (~gaps).sum()) < 3:
        return ""
    if chdtrc(1, n_groups * explained[code]) > significance / len(totals):
        return ""
    others = (gaps.sum() - blank[code]) / (len(targets) - totals[code])
    return (
        f"it is blank in {percent(blank[code] / totals[code])} of the {quoted(classes[code])} rows "
        f"and {percent(others)} of the others"
    )
