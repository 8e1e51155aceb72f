"""Columns that give the target away, and so were probably recorded after it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, pdtr
from scipy.stats import rankdata

from pnml._checks.finding import Finding
from pnml._checks.wording import listed, percent, quoted
from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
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
# A formula leaves this share of the variance at most, which allows for rounding.
_ROUNDING = 1e-4
_MOST_TERMS = 4


class Leak(NamedTuple):
    """`how` says, as a clause, in what way the columns give the target away."""

    columns: tuple[str, ...]
    how: str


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
                leaks.append(Leak((column.name,), f"{name} alone gives it almost exactly"))
    if leaks or rows.classes is not None:
        return leaks
    names = [column.name for column in rows.layout.numeric]
    return list(_formulas(cells.amounts[chosen], targets, names, int(groups.max()) + 1))[:1]


def leak_findings(leaks: list[Leak], target: Any) -> Iterator[Finding]:
    if leaks:
        yield Finding(
            "warning",
            "leak",
            f"{quoted(target)} may have leaked into the columns: "
            f"{listed(leak.how for leak in leaks)}. If that is only known once the answer is, the "
            "scores are far too good for real use: leave the column out with --drop.",
        )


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


def _formulas(
    amounts: FloatArray, targets: FloatArray, names: list[str], n_groups: int
) -> Iterator[Leak]:
    """A few columns whose weighted sum, or product of powers, is the target."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = [("sum", amounts, targets), ("product", np.log(amounts), np.log(targets))]
    for operation, columns, wanted in scales:
        usable = np.flatnonzero(np.isfinite(columns).mean(axis=0) >= 0.9)
        whole = np.isfinite(columns[:, usable]).all(axis=1) & np.isfinite(wanted)
        spare = min(np.count_nonzero(whole), n_groups) - len(usable) - 1
        if len(usable) < 2 or spare < _FEWEST_PAIRS or np.mean(whole) < 0.5:
            continue
        table = np.column_stack([columns[whole][:, usable], wanted[whole]])
        table -= table.mean(axis=0)
        table /= np.fmax(np.linalg.norm(table, axis=0), 1e-300)
        weights = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        terms = np.argsort(-np.abs(weights))[:_MOST_TERMS]
        terms = np.sort(terms[np.abs(weights[terms]) > np.sqrt(_ROUNDING)])
        left = np.sum((table[:, -1] - table[:, terms] @ weights[terms]) ** 2)
        ratio = (1 - left) / len(usable) / max(left / spare, 1e-300)
        if len(terms) > 1 and left < _ROUNDING and fdtrc(len(usable), spare, ratio) < _SIGNIFICANCE:
            found = tuple(names[place] for place in usable[terms])
            yield Leak(found, f"a {operation} of {listed(map(quoted, found))} gives it exactly")
