"""Which transforms of the target are worth a trial."""

import numpy as np

from pnml._features.kernel.learning import learn_kernel
from pnml._features.kernel.sampling import sample
from pnml._solvers.ridge.held_out import LeaveOneOut
from pnml._tables.predictors.kernel_regression.basis import Basis
from pnml._tables.predictors.kernel_regression.trials import residuals
from pnml._tables.rows import TrainingRows
from pnml._tables.targets.bounds import Bounds
from pnml._tables.targets.candidates import candidate_transforms
from pnml._tables.targets.transform import Transform

_ROWS_FOR_THE_TRANSFORM = 500
_ALPHAS_FOR_THE_TRANSFORM = np.logspace(-4, 2, 13)
_CURVE_COSTS_NATS = 2.0  # a transform must earn this much over the straight line


def promising_transforms(training: TrainingRows, bounds: Bounds) -> list[Transform]:
    """The transform under which left-out targets are likeliest, and milder ones after it.

    The kernel is the prior's, so that it favours none of them. A strong transform can describe
    the targets best and still predict their mean badly, hence the others.
    """
    candidates = candidate_transforms(training.targets, bounds)
    rows = sample(len(training.targets), _ROWS_FOR_THE_TRANSFORM)
    cells, targets = training.cells.take(rows), training.targets[rows]
    features = Basis.choose(learn_kernel(cells, targets, trust=0.0), cells).of(cells)[0]
    held = LeaveOneOut(features, np.ones(len(rows)))
    variances = 1 + held.leverages(_ALPHAS_FOR_THE_TRANSFORM)

    def cost(transform: Transform) -> float:
        scores = residuals(training, transform)[rows]
        errors = held.predictions(scores, _ALPHAS_FOR_THE_TRANSFORM) - scores[:, None]
        scale = (errors**2 / variances).mean(axis=0) + 1e-12
        nats = np.log(scale * variances).sum(axis=0).min() / 2 - transform.log_slope(targets).sum()
        return float(nats) + _CURVE_COSTS_NATS * (transform.power != 1)

    best = min(candidates, key=cost)
    poles = best.low_pole, best.high_pole
    roots = [each for each in candidates if (each.low_pole, each.high_pole) == poles]
    roots = [each for each in roots if best.power < each.power == 0.5]
    return [best] if best is candidates[0] else [best, *roots, candidates[0]]
