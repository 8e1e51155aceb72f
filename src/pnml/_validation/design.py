"""How a training table came about: which rows belong together, and which came first."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._features.cells import amounts, categories, kind_of
from pnml._features.layout import Layout
from pnml._validation.copies import Contents
from pnml._validation.holdout import Holdout
from pnml._validation.ids import repeating_id

# Copies that are a smaller share of the table than this are held out together without a note.
_NOTED_SHARE = 0.02
# Holding out more than this share of the rows that have the same cells, all of one class, would
# tilt the rest towards the other classes.
_TILTING_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Design:
    """`group` and `time` name columns. That of groups, given or noticed, is no feature."""

    holdout: Holdout
    group: str | None
    time: str | None
    notes: tuple[str, ...]


def find_design(
    frame: pd.DataFrame,
    layout: Layout,
    targets: LabelArray,
    counts: IntArray,
    group: str | Literal[False] | None = None,
    time: str | None = None,
) -> Design:
    """The design of the rows as the user gave them, before equal ones are merged.

    `targets` are floats for amounts, and anything else for classes. `counts` are the rows' weights,
    from 1 up. With `group=False` no id and no copy is looked for. Groups are numbered by what they
    hold, so the order of the rows changes nothing.
    """
    times = None if time is None else _times(_column(frame, time, "time"))
    name = repeating_id(frame, layout, time) if group is None else None if group is False else group
    notes: list[str] = []
    groups: IntArray = np.arange(len(frame))
    ids: IntArray = np.zeros(len(frame), dtype=np.intp)
    if name is not None:
        ids, is_blank = _ids(_column(frame, name, "group"))
        groups = np.where(is_blank, len(frame) + groups, ids)
        notes += _group_notes(name, ids, is_blank, is_noticed=group is None)

    features = Layout(tuple(column for column in layout.columns if column.name != name))
    contents = Contents.of(features.read(frame), targets)
    equal, times_seen = contents.alike(with_target=True), counts
    if group is not False and (n_copies := _n_copies(contents, equal, groups, counts)):
        groups, times_seen = _joined(groups, equal), np.bincount(equal, counts)[equal]
        if n_copies >= _NOTED_SHARE * len(frame):
            notes.append(
                f"{n_copies:,} of the {len(frame):,} rows are copies of other rows. Each row is "
                "held out together with its copies, since a copy would give its answer away."
            )
    if contents.has_classes and name is None:
        groups = _with_other_labels(groups, contents.alike(with_target=False), times_seen)

    holdout = Holdout(_numbered(groups, contents.places(), ids, counts), times)
    if name is not None and holdout.n_groups < 2:
        raise ValueError(
            f"Column {name!r} puts all rows in one group, but holding out a group needs another "
            "to learn from. Name a column that tells the subjects apart."
        )
    return Design(holdout, name, time, tuple(notes))


def categorical_time(frame: pd.DataFrame, design: Design) -> str | None:
    """The time column if it holds categories. As a feature, each later period would be unseen."""
    if design.time is None or kind_of(frame[design.time]) != "category":
        return None
    return design.time


def _column(frame: pd.DataFrame, name: object, option: str) -> pd.Series:
    if not isinstance(name, str):
        raise ValueError(f"{option} must be the name of a column of X, not {type(name).__name__}.")
    if name not in frame:
        known = ", ".join(map(repr, frame.columns[:8])) + (", ..." if frame.shape[1] > 8 else "")
        raise ValueError(f"{option} is {name!r}, but the columns to predict from are {known}.")
    return frame[name]


def _ids(column: pd.Series) -> tuple[IntArray, BoolArray]:
    """The rank of each row's id among the ids, and the rows that have none."""
    positions, names = categories(column)
    texts = np.array([name or "" for name in names], dtype=object)
    is_blank = np.array([not text.strip() for text in texts])[positions]
    return np.unique(texts, return_inverse=True)[1][positions], is_blank


def _group_notes(name: str, ids: IntArray, is_blank: BoolArray, is_noticed: bool) -> list[str]:
    if is_blank.all():
        raise ValueError(f"Column {name!r} is empty, so it cannot say which rows form a group.")
    notes = []
    if is_noticed:
        notes.append(
            f"Column {name!r} looks like an id that repeats: {len(np.unique(ids[~is_blank])):,} "
            f"values in {len(ids):,} rows. Rows that share one are held out together, so answers "
            "are made for new ones, and the column is not used to predict."
        )
    if is_blank.any():
        notes.append(
            f"Column {name!r} is blank in {is_blank.sum():,} of {len(ids):,} rows, each of which "
            "was taken for a group of its own. If they belong to other groups, fill them in."
        )
    return notes


def _times(column: pd.Series) -> FloatArray:
    if column.isna().any():
        raise ValueError(
            f"The time column {column.name!r} is blank in {column.isna().sum():,} of "
            f"{len(column):,} rows, which cannot be put in order. Fill them in, or drop those rows."
        )
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        column = column.cat.codes
    elif kind_of(column) == "category":
        dates = pd.to_datetime(column.astype(str), format="ISO8601", utc=True, errors="coerce")
        if dates.isna().any():
            raise ValueError(
                f"The time column {column.name!r} holds {column[dates.isna()].iloc[0]!r}, whose "
                "place in time is not clear. Use numbers, dates such as 2024-03-31, or an ordered "
                "categorical."
            )
        column = dates
    times = amounts(column, kind_of(column))
    if times.min() == times.max():
        raise ValueError(
            f"The time column {column.name!r} has one value in all rows, but validating forwards "
            "needs earlier and later rows."
        )
    return times


def _n_copies(contents: Contents, equal: IntArray, groups: IntArray, counts: IntArray) -> int:
    """How many rows repeat a row of another group, or 0 if chance explains them."""
    first = np.unique(equal * (groups.max() + 1) + groups, return_index=True)[1]
    n_groups = np.bincount(equal[first])
    if n_groups.max() == 1:
        return 0
    # A weight stands for repeated rows, and must lead to the same decision as they would.
    is_alone = np.bincount(groups)[groups] == 1
    recurs = (n_groups > 1) | (np.bincount(equal, (counts > 1) & is_alone) > 0)
    are_copies = contents.are_copies(int(recurs.sum()), int(counts.sum()))
    return int((n_groups - 1).sum()) if are_copies else 0


def _with_other_labels(groups: IntArray, same_cells: IntArray, times_seen: IntArray) -> IntArray:
    """Join a heavy row to the rows that differ from it in their class alone.

    Otherwise the model that is asked about it has seen those cells with other classes only.
    """
    first = np.unique(groups, return_index=True)[1]
    total = np.bincount(same_cells[first], times_seen[first])[same_cells]
    is_heavy = (times_seen > 1) & (times_seen > _TILTING_SHARE * total)
    tilted = np.bincount(same_cells, is_heavy)[same_cells] > 0
    return np.where(tilted, groups.max() + 1 + same_cells, groups)


def _joined(groups: IntArray, others: IntArray) -> IntArray:
    """The smallest groups that part neither of two groupings."""
    size = groups.max() + others.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, groups.max() + 1 + others)), (size, size))
    joined: IntArray = connected_components(links, directed=False)[1][groups]
    return joined


def _numbered(groups: IntArray, places: IntArray, ids: IntArray, counts: IntArray) -> IntArray:
    """The groups, numbered from 0 in the order of their first rows by `places`."""
    order = np.lexsort((counts, ids, places))
    _, first, positions = np.unique(groups[order], return_index=True, return_inverse=True)
    numbers = np.empty(len(groups), dtype=np.intp)
    numbers[order] = np.argsort(np.argsort(first))[positions]
    return numbers
