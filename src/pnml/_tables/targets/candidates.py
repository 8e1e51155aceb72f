"""The transforms among which tuning chooses."""

from itertools import product

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._tables.targets.bounds import Bounds
from pnml._tables.targets.transform import Transform

_POWERS = (0.75, 0.5, 0.25, 0.0)
# With no bound in the way, the curve goes on for this many ranges beyond the training values.
_REACH = 3.0


def candidate_transforms(targets: FloatArray, bounds: Bounds) -> list[Transform]:
    """The first is the straight line. Each is standardised on these targets."""
    unit = float(np.ptp(targets)) or 1.0
    least, most = float(targets.min()), float(targets.max())
    shapes = [(least - unit, np.inf, 1.0)]
    if len(np.unique(targets)) > 2:
        below = _poles_below(targets, bounds.low)
        above = [-pole for pole in _poles_below(-targets, -bounds.high)]
        shapes += [(pole, np.inf, power) for pole, power in product(below, _POWERS)]
        shapes += [(-np.inf, pole, power) for pole, power in product(above, _POWERS)]
        if bounds.high - bounds.low < _REACH * unit:
            shapes += [(low, high, 0.0) for low, high in product(below, above)]
    return [
        Transform(
            low=bounds.low,
            high=bounds.high,
            excludes_low=bounds.excludes_low,
            low_pole=low_pole,
            high_pole=high_pole,
            power=power,
            start=_start(least, unit, bounds.low, low_pole, bounds.excludes_low),
            stop=-_start(-most, unit, -bounds.high, -high_pole, False),
            unit=unit,
        ).standardised(targets)
        for low_pole, high_pole, power in shapes
    ]


def _poles_below(targets: FloatArray, bound: float) -> list[float]:
    """A little below the targets, and at the bound. If targets touch the bound, just below it."""
    least, span = float(targets.min()), float(np.ptp(targets))
    poles = [least - span * float(((targets - least) / span).std()) / 2]
    if least == bound:
        poles.append(bound - float(np.quantile(targets[targets > bound] - bound, 0.25)))
    elif least - bound < 100 * span:  # from farther away, every power is a straight line
        poles.append(bound)
    return poles


def _start(least: float, span: float, bound: float, pole: float, is_excluded: bool) -> float:
    """The lowest value on the curve, which must stay clear of its pole and of an excluded bound."""
    if bound < pole:
        return least - (least - pole) / 2
    if np.isfinite(bound) and (is_excluded or pole == bound):
        bound += (least - bound) / 10
    return max(bound, least - _REACH * span)
