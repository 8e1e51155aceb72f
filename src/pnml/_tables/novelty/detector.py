"""The ways in which a row can differ from a set of rows, each measured cell by cell."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.novelty.frequencies import Frequencies
from pnml._tables.novelty.gaussian import Gaussian
from pnml._tables.novelty.scales import Scales

# A wider table gets one Gaussian and not two, which halves the time and the saved file.
_WIDEST_TWICE = 2000


class Sign(NamedTuple):
    """One way to differ: its size in each of `cells`, which lie in the columns `sources`.

    Columns are counted as in `Cells`, the numeric ones first. A row's size is that of its
    largest cell, unless `total` gives it.
    """

    cells: FloatArray
    sources: IntArray
    total: FloatArray | None = None

    def of_rows(self) -> FloatArray:
        return self.cells.max(axis=1, initial=0) if self.total is None else self.total

    def of_cells(self) -> FloatArray:
        """Each cell's size, scaled so that the largest has the size of the row."""
        if self.total is None:
            return self.cells
        largest = self.cells.max(axis=1, initial=np.finfo(np.float32).tiny)
        scaled: FloatArray = self.cells / largest[:, None] * self.total[:, None]
        return scaled


@dataclass(frozen=True, eq=False)
class Detector:
    """A fit to one set of rows. `graded` marks the varying columns with more than two values.

    Both Gaussians see the numbers beside the flags of categories and gaps. `reshaped` notices a
    value that is too small for a skewed column, and `plain` keeps sums and other linear relations.
    """

    scales: Scales
    frequencies: Frequencies
    graded: BoolArray
    reshaped: Gaussian
    plain: Gaussian | None

    @classmethod
    def fit(cls, cells: Cells, counts: IntArray) -> Self:
        weights = counts / counts.sum()
        scales = Scales.fit(cells.amounts)
        frequencies = Frequencies.fit(cells, weights, scales.varies)
        numbers = scales.standard(cells.amounts).clip(*scales.ends)
        graded = (np.abs(numbers - scales.ends[:, None]).min(axis=0) > 1e-6).any(axis=0)
        flags = frequencies.flags(cells)
        reshaped = Gaussian.fit(np.hstack([scales.reshaped(numbers), flags]), weights)
        differs = graded.any() and numbers.shape[1] <= _WIDEST_TWICE
        plain = Gaussian.fit(np.hstack([numbers, flags]), weights) if differs else None
        return cls(scales, frequencies, graded, reshaped, plain)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(
            Scales(**state["scales"]),
            Frequencies(**state["frequencies"]),
            state["graded"],
            Gaussian(**state["reshaped"]),
            None if state["plain"] is None else Gaussian(**state["plain"]),
        )

    def features(self, cells: Cells) -> FloatArray:
        """The numbers, held to their training range, and the flags. All are standardised."""
        numbers = self.scales.standard(cells.amounts).clip(*self.scales.ends)
        gaussian = self.plain or self.reshaped
        if self.plain is None:
            numbers = self.scales.reshaped(numbers)
        features = np.hstack([numbers, self.frequencies.flags(cells)])
        standard: FloatArray = np.nan_to_num((features - gaussian.centre) / gaussian.spread)
        return standard

    def signs(self, cells: Cells, hidden: BoolArray) -> dict[str, Sign]:
        """Every sign of novelty in the rows, with the `hidden` cells taken as unknown."""
        scales, frequencies = self.scales, self.frequencies
        varying, flagged = np.flatnonzero(scales.varies), frequencies.flag_sources
        numbers = np.where(hidden[:, varying], np.nan, scales.standard(cells.amounts))
        flags = np.where(hidden[:, flagged], np.nan, frequencies.flags(cells))
        reshaped, distance = self.reshaped.misfit(np.hstack([scales.reshaped(numbers), flags]))
        plain = self.plain.misfit(np.hstack([numbers, flags]))[0] if self.plain else reshaped

        sources = np.concatenate([varying, flagged])
        graded = np.append(self.graded, np.zeros(len(flagged), dtype=bool))
        numeric, counted = np.arange(len(scales.varies)), frequencies.rarity_sources
        gaps = frequencies.gaps * (np.isnan(cells.amounts) & ~hidden[:, : len(numeric)])
        return {
            "range": Sign(scales.excess(numbers), varying),
            "residual": Sign(plain[:, graded], sources[graded]),
            "reshaped residual": Sign(reshaped[:, graded], sources[graded]),
            "distance": Sign(reshaped, sources, distance),
            "flag residual": Sign(reshaped[:, ~graded], sources[~graded]),
            "rarity": Sign(frequencies.rarity(cells) * ~hidden[:, counted], counted),
            "gaps": Sign(gaps, numeric, frequencies.odds_of_gaps(gaps)),
        }
