"""Why a row is unfamiliar, in words that name its columns and values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._features.cells import as_text, categories, range_text
from pnml._features.layout import Cells, Column, Layout
from pnml._tables.novelty.reference import Reference, blocks

_MOST_NAMED = 3
# A further cell is named if one ordinary row in a hundred would be as odd without the first.
_STILL_ODD = float(np.log(100))
# Two values that only clash with each other share the blame about equally, and both are named.
_AS_MUCH, _ODD_ALONE = 0.9, 3.0
# How many of the most blamed cells are tried, and how much it counts that hiding one mends the row.
_TRIED, _MENDING = 3, 3.0


def culprits(reference: Reference, cells: Cells, hidden: BoolArray) -> IntArray:
    """The columns to name for each row, the worst first, and -1 in the places left over.

    One faulty cell makes its neighbours look wrong too. So each named cell is hidden before the
    next is sought.
    """
    named = np.full((len(hidden), _MOST_NAMED), -1)
    for block in blocks(cells):
        part, unknown = cells.take(block), hidden[block].copy()
        rows = np.arange(len(unknown))
        found = reference.blame(part, unknown)
        blame = found.total
        worst = named[block, 0] = _worst(reference, part, unknown, blame)
        most, blame[rows, worst] = blame[rows, worst], -1
        has_rival = (blame.max(axis=1) > _AS_MUCH * most) & (found.alone[rows, worst] < _ODD_ALONE)
        named[block, 1] = np.where(has_rival, blame.argmax(axis=1), -1)
        for rank in range(1, _MOST_NAMED):
            unknown[rows, worst] = True
            rarest, blame, _ = reference.blame(part.take(rows), unknown[rows])
            still_odd = rarest.max(axis=1) > _STILL_ODD
            rows, blame = rows[still_odd], np.where(rarest > _STILL_ODD, blame, 0)[still_odd]
            worst = named[block, rank][rows] = _worst(
                reference, part.take(rows), unknown[rows], blame
            )
    return named


def _worst(reference: Reference, cells: Cells, hidden: BoolArray, blame: FloatArray) -> IntArray:
    """The much-blamed cell without which the rest of each row is most ordinary."""
    rows, blame = np.arange(len(blame)), np.where(hidden, -1, blame.round(6))
    tried = np.argsort(-blame, axis=1, kind="stable")[:, :_TRIED]
    merit = np.take_along_axis(np.where(blame > 0, blame, -np.inf), tried, axis=1)
    for rank, places in enumerate(tried.T):
        without = hidden.copy()
        without[rows, places] = True
        merit[:, rank] -= _MENDING * reference.score(cells, without)
    worst: IntArray = tried[rows, merit.round(6).argmax(axis=1)]
    return worst


@dataclass(frozen=True, eq=False)
class Seen:
    """What the training rows held, for a reason to quote.

    `ends` has each numeric column's lowest and highest value, and `at_ends` how many rows had
    each. `levels` counts the rows of each category.
    """

    n_rows: int
    ends: FloatArray
    at_ends: IntArray
    n_gaps: IntArray
    levels: list[IntArray]

    @classmethod
    def of(cls, cells: Cells, counts: IntArray) -> Self:
        amounts = cells.amounts
        ends = np.array([np.fmin.reduce(amounts), np.fmax.reduce(amounts)])
        at_ends = np.array([counts @ (amounts == end) for end in ends])
        levels: list[IntArray] = [
            np.bincount(codes, counts).astype(np.intp) for codes in cells.codes.T
        ]
        return cls(int(counts.sum()), ends, at_ends, counts @ np.isnan(amounts), levels)

    def reasons(
        self, layout: Layout, frame: pd.DataFrame, cells: Cells, named: IntArray
    ) -> LabelArray:
        """One text for each row, with a sentence about each of its `culprits`."""
        reasons, n_numeric = np.full(len(frame), "", dtype=object), len(layout.numeric)
        for rank, places in enumerate(named.T):
            for place in np.unique(places[places >= 0]):
                rows = np.flatnonzero(places == place)
                if place < n_numeric:
                    text = self._of_amounts(layout, place, cells.amounts[rows, place])
                else:
                    column = layout.categorical[place - n_numeric]
                    values = frame[column.name].iloc[rows]
                    text = self._of_categories(column, self.levels[place - n_numeric], values)
                reasons[rows] += ". " + text if rank else text
        if len(layout.used) > 1:
            blank = np.flatnonzero(np.isnan(cells.amounts).all(axis=1))
            names = [column.name for column in layout.categorical]
            blank = blank[frame.iloc[blank][names].isna().to_numpy(dtype=bool).all(axis=1)]
            reasons[blank] = "every value is missing"
        return reasons

    def _of_amounts(self, layout: Layout, place: int, values: FloatArray) -> LabelArray:
        name, kind = layout.numeric[place].name, layout.numeric[place].kind
        (low, high), n_gaps, gaps = self.ends[:, place], self.n_gaps[place], np.isnan(values)
        clauses = np.empty(len(values), dtype=object)
        before = f"it was in {self._share(n_gaps)}" if n_gaps else "it never was in training"
        clauses[gaps] = f"{name} is missing; {before}"
        if kind == "text":
            clauses[~gaps] = f"{name} is worded unlike the training texts"
            return clauses
        if np.isnan(low):
            outside = inside = "it was always missing in training"
        elif " to " not in (span := range_text(low, high, kind)):
            outside = inside = f"it was always {span}{' or missing' if n_gaps else ''} in training"
        else:
            outside = f"training range {span}"
            inside = f"within the {outside}, but unusual for such a row"
        filled = values[~gaps]
        endings = np.where((low <= filled) & (filled <= high), inside, outside).astype(object)
        if self.at_ends[:, place].sum() + n_gaps == self.n_rows:  # only two values
            for end, count in zip((low, high), self.at_ends[:, place], strict=True):
                endings[filled == end] = self._how_often(count)
        clauses[~gaps] = f"{name} is " + as_text(filled, kind) + "; " + endings
        return clauses

    def _of_categories(self, column: Column, counts: IntArray, values: pd.Series) -> LabelArray:
        positions, names = categories(values)
        seen, clauses = dict(zip(column.levels, counts.tolist(), strict=False)), []
        for name in names:
            # A very long category would be copied into the reason of every row that has it.
            value = "missing" if name is None else f"'{name[:100]}{'...' * (len(name) > 100)}'"
            clauses.append(f"{column.name} is {value}; {self._how_often(seen.get(name, 0))}")
        written: LabelArray = np.array(clauses, dtype=object)[positions]
        return written

    def _how_often(self, count: int) -> str:
        if not count:
            return "never seen in training"
        but = ", but unusual for such a row" if count > self.n_rows / 10 else ""
        return f"seen in {self._share(count)}{but}"

    def _share(self, count: int) -> str:
        return f"{count} of {self.n_rows} training rows"
