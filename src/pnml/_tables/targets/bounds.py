"""The values that a numeric target can take: as the user says, or as its training values show."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray

# Fewer rows could all be positive, or all be whole, by chance.
_FEWEST_TO_RECOGNISE = 10
_ROUNDING = 1e-9


class Bounds(NamedTuple):
    """A target lies from `low` to `high`. It may be known never to reach `low`, or to be whole."""

    low: float = -np.inf
    high: float = np.inf
    excludes_low: bool = False
    is_whole: bool = False

    def narrowed(self, ends: FloatArray, predictions: FloatArray) -> FloatArray:
        """Intervals that hold their predictions, and for counts have whole numbers as ends."""
        lower, upper = np.minimum(ends[:, 0], predictions), np.maximum(ends[:, 1], predictions)
        if self.is_whole:
            lower = np.minimum(np.ceil(lower - _ROUNDING), np.floor(predictions))
            upper = np.maximum(np.floor(upper + _ROUNDING), np.ceil(predictions))
        return np.column_stack([lower + 0.0, upper])  # adding 0 turns -0.0 into 0.0


def bounds_of(targets: FloatArray, given: Any = None) -> Bounds:
    """The `given` pair, checked against the targets. Without one, the bounds that they show."""
    if given is None:
        return _recognised(targets)
    low, high = checked_bounds(given)
    if n_outside := np.count_nonzero((targets < low) | (targets > high)):
        raise ValueError(
            f"The bounds are {low:g} to {high:g}, but the target runs from {targets.min():g} to "
            f"{targets.max():g}, and lies outside them in {n_outside:,} of its rows. Widen the "
            "bounds, or correct those rows."
        )
    return Bounds(low, high)


def checked_bounds(given: Any) -> tuple[float, float]:
    """A pair of numbers in rising order, in which None stands for no bound."""
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -np.inf if ends[0] is None else float(ends[0])
        high = np.inf if ends[1] is None else float(ends[1])
        if low < high:
            return low, high
    raise ValueError(
        "bounds must be a pair (low, high) with low below high, such as (0, 100) or (0, None), "
        f"not {given!r}."
    )


def _recognised(targets: FloatArray) -> Bounds:
    """Positive amounts, counts, shares from 0 to 1, and percentages that pile up at 100."""
    least, most = targets.min(), targets.max()
    if len(targets) < _FEWEST_TO_RECOGNISE or least < 0 or least == most:
        return Bounds()
    high = np.inf
    if most <= 1:
        high = 1.0
    elif most == 100 and np.count_nonzero(targets == 100) > 1:
        high = 100.0
    is_whole = bool((targets % 1 == 0).all())
    # A count whose least value is small may well be 0 in a later row.
    return Bounds(0.0, high, excludes_low=bool(least > 2 * is_whole), is_whole=is_whole)
