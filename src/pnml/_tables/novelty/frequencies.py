"""How seldom training showed each category, each column's gap, and a change in a constant."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells

# What training never showed counts as this much of a row.
_NEVER = 0.02
# A category or a gap has a flag if this many rows have it, for the commonest so many of a column.
_FEWEST_FLAGGED, _MOST_FLAGS = 3, 24


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Surprises in nats, and the categories and gaps that are common enough to get a 0/1 flag.

    `levels` holds, for each categorical column, minus the log of the share of rows whose category
    is as rare. Its last entry is for any category that is new. `constants` has the value of each
    numeric column in `fixed`, or NaN if it was always missing.
    """

    levels: list[FloatArray]
    gaps: FloatArray
    fixed: IntArray
    constants: FloatArray
    never: float
    flagged_gaps: IntArray
    flagged_columns: IntArray
    flagged_levels: IntArray
    tolerance: float = 1e-7  # a constant that went through float32 has not changed
    gap_power: float = 0.25
    most_gap_nats: float = 300.0

    @classmethod
    def fit(cls, cells: Cells, weights: FloatArray, varies: BoolArray) -> Self:
        amounts, codes = cells.amounts, cells.codes
        never = _NEVER / len(weights)
        levels, flags = [], []
        for place, column in enumerate(codes.T):
            rows, shares = np.bincount(column), np.bincount(column, weights).round(12)
            rising = np.sort(shares)
            as_rare = np.cumsum(rising)[np.searchsorted(rising, shares, "right") - 1]
            # Good and Turing: a new category is as likely as all those seen once together.
            new = shares[rows == 1].sum() + never
            levels.append(-np.log(np.append(np.where(rows, as_rare, new), new).clip(max=1)))
            common = np.argsort(-shares, kind="stable")[:_MOST_FLAGS]
            common = common[rows[common] >= _FEWEST_FLAGGED]
            # If every row has one of the flags, the others imply the first.
            implied = int(rows[common].sum() == len(column))
            flags += [(place, level) for level in common[implied:]]

        missing = np.isnan(amounts)
        n_missing, fixed = missing.sum(axis=0), np.flatnonzero(~varies)
        flagged_columns, flagged_levels = np.array(flags, dtype=np.intp).reshape(-1, 2).T
        return cls(
            levels=levels,
            gaps=-np.log((weights @ missing).clip(never, 1)),
            fixed=fixed,
            constants=np.fmin.reduce(amounts[:, fixed]),
            never=float(-np.log(never)),
            flagged_gaps=np.flatnonzero(
                np.minimum(n_missing, len(weights) - n_missing) >= _FEWEST_FLAGGED
            ),
            flagged_columns=flagged_columns,
            flagged_levels=flagged_levels,
        )

    @property
    def flag_sources(self) -> IntArray:
        """The column of each flag, counting the numeric columns first."""
        return np.concatenate([self.flagged_gaps, len(self.gaps) + self.flagged_columns])

    @property
    def rarity_sources(self) -> IntArray:
        return np.concatenate([self.fixed, len(self.gaps) + np.arange(len(self.levels))])

    def flags(self, cells: Cells) -> FloatArray:
        gaps = np.isnan(cells.amounts[:, self.flagged_gaps])
        levels = cells.codes[:, self.flagged_columns] == self.flagged_levels
        return np.hstack([gaps, levels], dtype=np.float64)

    def odds_of_gaps(self, surprises: FloatArray) -> FloatArray:
        """A root of the odds against each row's gaps, which spreads as the other signs do."""
        nats = surprises.sum(axis=1).clip(max=self.most_gap_nats)
        odds: FloatArray = np.expm1(self.gap_power * nats)
        return odds

    def rarity(self, cells: Cells) -> FloatArray:
        """The surprise of each cell of the constant columns, and then of the categorical ones."""
        values = cells.amounts[:, self.fixed]
        same = np.isclose(values, self.constants, rtol=self.tolerance, atol=0) | np.isnan(values)
        columns = zip(self.levels, cells.codes.T, strict=True)
        levels = [nats[np.minimum(codes, len(nats) - 1)] for nats, codes in columns]
        return np.column_stack([self.never * ~same, *levels])
