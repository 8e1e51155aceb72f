"""Which training rows are held out together, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray

# The positions of the rows to fit, and of the rows that are held out from that fit.
Split = tuple[IntArray, IntArray]

# A fit to fewer than this share of the rows would say little about the fit to all of them.
_EARLIEST_SHARE = 1 / 3
# A period is split further if its groups would take over a third of the earlier rows with them.
_PARTS_OF_A_PERIOD = 3


@dataclass(frozen=True, eq=False)
class Holdout:
    """`groups` numbers each row's group from 0. Rows of one group are always held out together.

    If `times` is given, a row is validated only by a fit to earlier rows.
    """

    groups: IntArray
    times: FloatArray | None = None

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def is_grouped(self) -> bool:
        """Whether any group has more than one row."""
        return self.n_groups < len(self.groups)

    @cached_property
    def validated(self) -> BoolArray:
        """The rows that measure the model. In time, these are all but the earliest third."""
        if self.times is None or self.times.min() == self.times.max():
            return np.ones(len(self.groups), dtype=bool)
        last_early = np.quantile(self.times, _EARLIEST_SHARE, method="lower")
        return np.asarray((self.times > last_early) | (self.times == self.times.max()))

    def take(self, rows: IntArray) -> "Holdout":
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return Holdout(groups, None if self.times is None else self.times[rows])

    def splits(
        self, targets: LabelArray | None = None, n_folds: int = 5, *, every_row: bool = False
    ) -> Iterator[Split]:
        """Hold out each `validated` row once, from a fit that has no row of its group.

        Without times these are folds of whole groups, over which the `targets` are spread evenly.
        Whole numbers are taken for classes, and floats for amounts. With times they are successive
        periods, each held out from a fit to the rows before it. A fit may lack a rare class.

        `every_row` adds splits for the rows that have no earlier rows to be predicted from. They
        are held out from a fit to the other groups, so they do not measure a forecast.
        A table of a single group has no splits.
        """
        is_held = np.zeros(len(self.groups), dtype=bool)
        if self.times is not None and not self.validated.all():
            for rest, held in self._forward(self.times, targets, n_folds):
                is_held[held] = True
                yield rest, held
            if not every_row:
                return
        fold = self._folds(targets, n_folds)
        for number in np.unique(fold[~is_held]):
            if (fold != number).any():
                yield np.flatnonzero(fold != number), np.flatnonzero((fold == number) & ~is_held)

    def _folds(self, targets: LabelArray | None, n_folds: int) -> IntArray:
        """Each row's fold. Similar groups are lined up, and dealt to the folds in turn."""
        sizes = np.bincount(self.groups)
        kinds = np.zeros(self.n_groups)
        if targets is not None and targets.dtype.kind == "f":
            kinds = np.full(self.n_groups, -np.inf)
            np.maximum.at(kinds, self.groups, targets)
        elif targets is not None:
            # A group stands for its rarest class, which is the one that a fold could run out of.
            _, codes, totals = np.unique(targets, return_inverse=True, return_counts=True)
            rarity = np.argsort(np.argsort(-totals, kind="stable"))
            np.maximum.at(kinds, self.groups, rarity[codes])
        shuffled = np.random.default_rng(0).permutation(self.n_groups)
        turn = np.argsort(np.lexsort((shuffled, -sizes, kinds)))
        return (turn % n_folds)[self.groups]

    def _forward(
        self, times: FloatArray, targets: LabelArray | None, n_folds: int
    ) -> Iterator[Split]:
        # Periods have about equal numbers of rows, and never part two rows of the same time.
        shares = np.arange(n_folds) / n_folds
        starts = np.unique(np.quantile(times[self.validated], shares, method="lower"))
        period = np.searchsorted(starts, times, side="right")
        part = self._folds(targets, _PARTS_OF_A_PERIOD)
        for number, start in enumerate(starts, 1):
            now, earlier = period == number, times < start
            n_lost = np.count_nonzero(earlier & self._in_groups_of(now))
            is_whole = n_lost * _PARTS_OF_A_PERIOD <= np.count_nonzero(earlier)
            for held in [now] if is_whole else [now & (part == each) for each in np.unique(part)]:
                rest = earlier & ~self._in_groups_of(held)
                if held.any() and rest.any():
                    yield np.flatnonzero(rest), np.flatnonzero(held)

    def _in_groups_of(self, rows: BoolArray) -> BoolArray:
        return (np.bincount(self.groups[rows], minlength=self.n_groups) > 0)[self.groups]
