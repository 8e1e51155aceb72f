"""Ramps, whose weighted sums are the piecewise-linear curves of one column each."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray

# Standardised values that are this close differ by rounding only.
_SAME = 1e-9


class Ramps(NamedTuple):
    """Each ramp rises from 0 to 1 between two neighbouring knots of the column in `sources`."""

    sources: IntArray
    starts: FloatArray
    widths: FloatArray

    @classmethod
    def fit(cls, values: FloatArray, most: int) -> Self:
        """Up to `most` ramps for each column of standardised values, with NaN for gaps."""
        knots = [_knots(column, most + 1) for column in values.T] if most else []
        sources = np.repeat(np.arange(len(knots)), [len(places[1:]) for places in knots])
        starts = np.concatenate([np.empty(0), *(places[:-1] for places in knots)])
        widths = np.concatenate([np.empty(0), *map(np.diff, knots)])
        return cls(sources, starts, widths)

    def of(self, values: FloatArray) -> FloatArray:
        """The height of each ramp at each row. A gap stays NaN."""
        heights: FloatArray = values[:, self.sources]
        heights -= self.starts
        heights /= self.widths
        return heights.clip(0.0, 1.0, out=heights)


def _knots(column: FloatArray, most: int) -> FloatArray:
    """Quantiles of a column. A value that occurs c times counts only sqrt(c) times, so that a
    column of mostly zeros keeps knots for its other values."""
    ordered = np.sort(column[~np.isnan(column)])
    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > _SAME)
    distinct: FloatArray = ordered[firsts]
    if len(distinct) <= most:
        return distinct
    mass = np.sqrt(np.diff(firsts, append=len(ordered)))
    ranks = mass.cumsum() - mass / 2
    wanted = np.interp(np.linspace(ranks[0], ranks[-1], most), ranks, np.arange(len(ranks)))
    return distinct[np.unique(np.rint(wanted).astype(np.intp))]
