"""The questions that are put to each column, and the tally of the answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import UNSEEN, Cells
from pnml._tables.novelty.growing import Growth

_QUANTILES = np.array([0, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95, 0.98, 1])
_MOST_LEVELS = 20


@dataclass(frozen=True, eq=False)
class DriftTally:
    """For each question, how many cells said `yes` and how many were `asked`.

    `low` and `high` are the extremes of each numeric column.
    """

    yes: FloatArray
    asked: FloatArray
    low: FloatArray
    high: FloatArray

    def __add__(self, other: "DriftTally") -> "DriftTally":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return DriftTally(self.yes + other.yes, self.asked + other.asked, low, high)


@dataclass(frozen=True, eq=False)
class Questions:
    """Numeric column j is asked whether it exceeds each of ``edges[:, j]``, and if it is a gap.

    An edge lies halfway between training values, so that rounding moves no value across it.
    `quoted` is the training value that stands for it in words. A NaN edge asks nothing.
    Categorical column j is asked about each of the codes ``levels[j]``.
    """

    edges: FloatArray
    quoted: FloatArray
    levels: list[IntArray]
    growth: Growth

    @classmethod
    def of(cls, cells: Cells, growth: Growth) -> Self:
        ordered = np.sort(cells.amounts, axis=0)
        ranks = _QUANTILES[:, None] * (np.count_nonzero(~np.isnan(ordered), axis=0) - 1)
        values = np.take_along_axis(ordered, ranks.astype(np.intp), axis=0)
        following = np.array([ordered.min(0, where=ordered > v, initial=np.inf) for v in values])
        slack = 1e-7 * np.abs(values[[0, -1]]).max(axis=0) + np.finfo(np.float64).tiny
        slack = np.fmin(slack, (following[0] - values[0]) / 2)
        edges = np.where(np.isinf(following), values + slack, (values + following) / 2)
        edges[1:][values[1:] == values[:-1]] = np.nan
        edges, quoted = np.vstack([values[0] - slack, edges]), np.vstack([values[0], values])

        # A batch is expected to be later, so dates are only checked for being far off.
        dated = (growth.horizon > growth.last) & ~growth.long_ago
        edges[1:, dated], edges[:, growth.ignored] = np.nan, np.nan
        edges[-1, dated] = quoted[-1, dated] = growth.horizon[dated]
        commonest = (np.argsort(-np.bincount(codes), kind="stable") for codes in cells.codes.T)
        levels = [np.append(each[:_MOST_LEVELS], UNSEEN) for each in commonest]
        return cls(edges, quoted, levels, growth)

    @property
    def columns(self) -> IntArray:
        """The column of each question, counting the numeric columns first."""
        n_edges, n_numeric = self.edges.shape
        categorical = [np.full(len(each), n_numeric + j) for j, each in enumerate(self.levels)]
        return np.concatenate([np.tile(np.arange(n_numeric), n_edges + 1), *categorical])

    def answers(self, cells: Cells) -> Iterator[tuple[BoolArray, BoolArray]]:
        """For a few questions at a time, which rows say yes and which were asked."""
        gaps = np.isnan(cells.amounts)
        later = self.growth.is_later(cells)[:, : gaps.shape[1]] & self.growth.long_ago
        # Counting is several times faster where each column lies in one piece.
        amounts = np.asfortranarray(np.where(later, np.nan, cells.amounts))
        asked = np.asfortranarray(~(gaps | later))
        for edge in self.edges:
            yield amounts > edge, asked & ~np.isnan(edge)
        yield gaps, np.ones_like(gaps)
        for codes, levels in zip(cells.codes.T, self.levels, strict=True):
            yield codes[:, None] == levels, np.ones((len(codes), len(levels)), dtype=bool)

    def tally(self, cells: Cells) -> DriftTally:
        sums = [(yes.sum(axis=0), asked.sum(axis=0)) for yes, asked in self.answers(cells)]
        yes, asked = np.hstack(sums, dtype=np.float64)
        return DriftTally(yes, asked, np.fmin.reduce(cells.amounts), np.fmax.reduce(cells.amounts))
