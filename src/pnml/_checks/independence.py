"""Whether the rows that score a table estimator are new to it, and independent of each other."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pnml._checks.finding import Finding
from pnml._checks.wording import quoted
from pnml._core.arrays import IntArray, LabelArray
from pnml._core.assessment import label_positions
from pnml._features.cells import categories
from pnml._features.layout import Cells, Layout
from pnml._tables.record import FittedTable
from pnml._validation.copies import Contents
from pnml._validation.ids import repeating_id

# A smaller share of rows that the model has seen would hardly move a score.
_NOTED_SHARE = 0.05


def own_groups(table: FittedTable, frame: pd.DataFrame) -> pd.Series | None:
    """The model's group column, or else an id that repeats among the columns it does not use."""
    name = table.design.group
    if name not in frame:
        unused = frame.drop(columns=[column.name for column in table.layout.used])
        name = repeating_id(unused, Layout.of(unused), table.design.time)
    return None if name is None else frame[name]


def group_numbers(ids: pd.Series | None, n_rows: int) -> IntArray:
    """A row without an id is a group of its own."""
    codes = np.full(n_rows, -1) if ids is None else pd.factorize(ids)[0]
    return np.unique(np.where(codes < 0, n_rows + np.arange(n_rows), codes), return_inverse=True)[1]


def findings(
    table: FittedTable, frame: pd.DataFrame, y: LabelArray, ids: pd.Series | None
) -> Iterator[Finding]:
    name, n_rows = table.design.group, len(y)
    if (n_seen := _n_seen(table, frame, y)) >= _NOTED_SHARE * n_rows:
        yield Finding(
            "warning",
            "overlap",
            f"{n_seen:,} of the {n_rows:,} rows are also training rows, so these scores flatter "
            "the model. Score it on rows that it has not seen.",
        )
    elif name is not None and ids is not None and ids.name == name:
        positions, names = categories(ids)
        known = set(categories(table.frame[name])[1]) - {None}
        n_known = np.count_nonzero(np.array([each in known for each in names])[positions])
        if n_known >= _NOTED_SHARE * n_rows:
            yield Finding(
                "note",
                "groups",
                f"{n_known:,} of the {n_rows:,} rows have a {quoted(name)} that is also in the "
                "training table. If it means the same there, new ones may score worse than this.",
            )
    if name is not None and ids is None:
        yield Finding(
            "note",
            "groups",
            f"The rows have no column {quoted(name)}, so they were taken to be independent. If "
            "several belong together, the confidence intervals are too narrow.",
        )


def _n_seen(table: FittedTable, frame: pd.DataFrame, y: LabelArray) -> int:
    """How many rows are copies of training rows, beyond what coincidence explains."""
    known, new = table.training, table.layout.read(frame)
    targets = y if known.classes is None else label_positions(y, known.classes)
    both = Cells(
        np.vstack([known.cells.amounts, new.amounts]), np.vstack([known.cells.codes, new.codes])
    )
    contents = Contents.of(both, np.concatenate([known.targets, targets]))
    old, now = np.split(contents.alike(with_target=True), [len(known.targets)])
    is_seen = np.isin(now, old)
    n_recurring = len(np.unique(now[is_seen]))
    return int(is_seen.sum()) if contents.are_copies(n_recurring, len(old) + len(now)) else 0
