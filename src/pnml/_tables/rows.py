"""Training rows and new rows, in the form that every part of a table estimator takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.util import hash_array

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells, Layout
from pnml._validation.holdout import Holdout


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingRows:
    """Each distinct labelled row once, in an order that depends on the rows' content alone.

    Folds, landmarks and samples go by position. Sorting the rows first is what makes their order
    in the user's table change no answer.

    Attributes
    ----------
    frame : the rows as the user gave them, under the layout's names.
    layout, cells : the types of the columns, and the rows read accordingly.
    targets : each row's position in `classes`, or its number if `classes` is None.
    counts : how many times each row occurred, as a copy or by its weight.
    order : for each row of the user's table, with weights as repeats, its position here.
    holdout : how these rows are validated.
    time : the name of the column that `holdout.times` came from.
    offset : another model's answer for each row, made without seeing that row. It holds
        log-probabilities of shape (rows, classes), or predictions in the target's units.
    """

    frame: pd.DataFrame
    layout: Layout
    cells: Cells
    targets: LabelArray
    classes: LabelArray | None
    counts: IntArray
    order: IntArray
    holdout: Holdout
    time: str | None = None
    offset: FloatArray | None = None

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        layout: Layout,
        targets: LabelArray,
        classes: LabelArray | None,
        holdout: Holdout,
        *,
        time: str | None = None,
        order: IntArray | None = None,
    ) -> Self:
        """Sort a table's rows and merge the copies within each group, or follow a saved `order`."""
        cells = layout.read(frame)
        if order is None:
            order = _sorted_order(cells, targets, holdout)
        _, first, counts = np.unique(order, return_index=True, return_counts=True)
        groups = pd.factorize(holdout.groups[first])[0]
        return cls(
            frame=frame.iloc[first],
            layout=layout,
            cells=cells.take(first),
            targets=targets[first],
            classes=classes,
            counts=counts,
            order=order,
            holdout=Holdout(groups, None if holdout.times is None else holdout.times[first]),
            time=time,
        )

    def take(self, rows: IntArray) -> Self:
        """Some of the rows, as if they were the user's whole table."""
        return replace(
            self,
            frame=self.frame.iloc[rows],
            cells=self.cells.take(rows),
            targets=self.targets[rows],
            counts=self.counts[rows],
            order=np.repeat(np.arange(len(rows)), self.counts[rows]),
            holdout=self.holdout.take(rows),
            offset=None if self.offset is None else self.offset[rows],
        )

    @cached_property
    def positions(self) -> IntArray:
        """Where each row first stood in the user's table."""
        return np.unique(self.order, return_index=True)[1]


@dataclass(frozen=True, kw_only=True, eq=False)
class NewRows:
    """A block of rows to predict.

    `strangeness` is 0 for an ordinary row, about 1 for one that is clearly unfamiliar, and grows
    from there. A model gives such a row a feature of its own. `device` is the PyTorch device that
    is to do the refits, if any.
    """

    cells: Cells
    strangeness: FloatArray
    offset: FloatArray | None = None
    device: str | None = None


def _sorted_order(cells: Cells, targets: LabelArray, holdout: Holdout) -> IntArray:
    """Each row's position among the sorted distinct rows.

    Rows are sorted by a hash of their ranks that is blind to the order, the units and the
    direction of the columns. A second hash, which sees all of those, tells rows apart.
    """
    blind, exact = np.zeros((2, len(targets)), dtype=np.uint64)
    times = [] if holdout.times is None else [holdout.times]
    for column in (targets, *cells.amounts.T, *cells.codes.T, *times):
        ranks, values = pd.factorize(column, sort=True)
        from_middle = np.where(ranks < 0, -1, np.abs(2 * ranks - len(values) + 1))
        blind += hash_array(from_middle + (len(values) << 32))
        exact = hash_array(exact + hash_array(ranks))
    by_content = np.lexsort((holdout.groups, exact, blind))
    is_new = (np.diff(exact[by_content]) != 0) | (np.diff(holdout.groups[by_content]) != 0)
    order = np.empty(len(targets), dtype=np.intp)
    order[by_content] = np.r_[0, np.cumsum(is_new)]
    return order
