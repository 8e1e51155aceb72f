"""What the regressor computes on one slice of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from pnml._core.arrays import FloatArray, Rows
from pnml.models._regression import RegressionGenie


@dataclass(frozen=True)
class Job:
    """Work that holds a few arrays of `width` numbers a row, and so knows its size of slice."""

    work: Callable[[FloatArray], FloatArray]
    width: int
    _workers: ClassVar[Literal["threads"]] = "threads"

    def __call__(self, rows: Rows) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):  # _check_no_overflow reports them
            return self.work(np.asarray(rows, dtype=np.float64))

    def _rows_per_slice(self, memory: int) -> int:
        # Narrow slices stay in the cache; wide ones need enough rows for a fast matrix product.
        fastest = max(2**16 // self.width, 512)
        return max(1, min(fastest, memory // (16 * 8 * self.width)))


def means(genie: RegressionGenie, rows: FloatArray) -> FloatArray:
    """The prediction of the plain fit."""
    mean = genie.predict(rows)
    _check_no_overflow(mean)
    return mean


def refit_table(genie: RegressionGenie, rows: FloatArray) -> FloatArray:
    """A column of means and one of leverages."""
    mean, leverage = genie.refit(rows)
    _check_no_overflow(np.where(np.isnan(leverage), np.nan, mean))
    return np.column_stack([mean, leverage])


def intervals(
    genie: RegressionGenie, reach_of: Any, weights: FloatArray, needed: int, rows: FloatArray
) -> FloatArray:
    """A column of lower ends and one of upper ends."""
    mean, leverage = refit_table(genie, rows).T
    bounded = leverage < np.inf
    reach = np.full((len(rows), 2), np.inf)
    if bounded.any():
        influence = genie.influence(rows[bounded])
        reach[bounded] = reach_of(genie.training_fit, weights, influence, leverage[bounded], needed)
    ends: FloatArray = mean[:, None] + reach * [-1, 1]
    return ends


def _check_no_overflow(values: FloatArray) -> None:
    if not np.isfinite(values).all():
        raise ValueError("A row of X is so large that its prediction overflows. Check its units.")
