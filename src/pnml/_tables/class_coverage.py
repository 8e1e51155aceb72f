"""The warning that sets meet their level overall by giving up on a class."""

import numpy as np
from scipy.special import bdtr

from pnml._core.arrays import BoolArray, IntArray
from pnml._core.exceptions import CoverageWarning
from pnml._learners import diagnostics
from pnml._tables.record import FittedTable, Request
from pnml._validation.calibration import conformal_quantile

# A class is badly covered if it is this far below the level, beyond what chance explains.
_TOLERATED, _CHANCE = 0.1, 0.01


def warn_of_badly_covered_classes(table: FittedTable, request: Request) -> None:
    """Judge by the left-out losses that the fit already has, so that this costs no refits."""
    training, level = table.training, request.coverage.confidence_level
    if training.classes is None or request.coverage.per_class:
        return
    rule = table.predictor.set_rule  # type: ignore[attr-defined]
    labels, counts = training.targets[rule.rows], training.counts[rule.rows]
    groups = training.holdout.groups[rule.rows]
    # A label is in the set if its loss is ordinary, or if it is the prediction.
    needed = np.full(len(training.classes), 0.5)
    if decision := table.decision(request):
        given = decision.thresholds
        needed = np.where(np.isnan(given), max(1 - float(np.nanmin(given)), 0.5), given)
    covered = rule.losses <= conformal_quantile(rule.losses, counts, groups, level) + 1e-6
    covered |= np.exp(-rule.losses) >= needed[labels]
    shares = _badly_covered(covered, labels, groups, level)
    if shares and table.class_order is not None:  # filling the holes may have mended it
        sets = table.decided(table.left_out_answers(request.coverage), request).sets
        shares = _badly_covered(sets[training.positions[rule.rows], labels], labels, groups, level)
    if shares:
        names = training.classes.tolist()
        listed = ", ".join(f"{share:.0%} of {names[label]!r} rows" for label, share in shares[:3])
        diagnostics.warn(
            f"The {100 * level:.10g}% sets hold the true label for only {listed}. If that matters, "
            "ask for per-class sets (per_class=True, or --per-class), or set a threshold.",
            CoverageWarning,
        )


def _badly_covered(
    covered: BoolArray, labels: IntArray, groups: IntArray, level: float
) -> list[tuple[int, float]]:
    """The position and the coverage of each such class, the worst first."""
    found, present = [], np.unique(labels)
    for label in present:
        share, n_groups = covered[labels == label].mean(), len(np.unique(groups[labels == label]))
        chance = bdtr(np.ceil(share * n_groups - 1e-9), n_groups, max(level - _TOLERATED, 0))
        if chance < _CHANCE / len(present):
            found.append((int(label), float(share)))
    return sorted(found, key=lambda each: each[1])
