"""Which training rows are held out together, and in what order."""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Holdout:
    """`groups` numbers each row's group from 0. Rows of one group are always held out together.

    If `times` is given, a row is validated only by a fit to earlier rows.
    """

    groups: IntArray
    times: FloatArray | None = None

    @property
    def is_grouped(self) -> bool:
        """Whether any group has more than one row."""
        return bool(self.groups.max() + 1 < len(self.groups))

    def take(self, rows: IntArray) -> "Holdout":
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return Holdout(groups, None if self.times is None else self.times[rows])
