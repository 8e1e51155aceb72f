"""Full conformal sets from the refits at lambda = 1."""

import numpy as np

from pnml._core.arrays import BoolArray
from pnml._solvers.logistic.base_fit import BaseFit
from pnml._solvers.logistic.rows import RowModels
from pnml._solvers.logistic.softmax import log_odds_against
from pnml._solvers.logistic.solver import Pairs, solve_pairs

# Accuracy of the scores, in log-odds. The first settles nearly every pair; scores within the
# second count as tied.
_ROUGH, _FINE = 0.05, 1e-6


def conformal_sets(
    fit: BaseFit, rows: RowModels, significance: float, per_class: bool
) -> BoolArray:
    """Which labels have a p-value above `significance`. Doubt always keeps a label in."""
    objective = fit.objective
    pairs = Pairs.every_label(len(rows.features), objective.n_classes, 1.0)
    only_label = np.full(len(pairs.rows), -1.0)
    totals = np.full(len(pairs.rows), objective.weights.sum())
    if per_class:
        only_label = pairs.labels.astype(float)
        totals = np.bincount(objective.labels, objective.weights, objective.n_classes)[pairs.labels]
    needed = significance * (totals + 1) - 1  # the row itself always counts

    kept = np.ones(len(pairs.rows), dtype=bool)
    doubtful = np.flatnonzero(needed >= 0)
    for slack, passes in (_ROUGH, fit.single or fit.double), (_FINE, fit.double):
        if not len(doubtful):
            break
        chosen = pairs[doubtful]
        distance = slack / (fit.reach + rows.spreads[chosen.rows])
        refits = solve_pairs(fit, rows, chosen, distance=distance, keep_moves=True)
        scores = log_odds_against(refits.logits, chosen.labels)
        least, most = passes.worse_rows(refits.moves, scores, slack, only_label[doubtful]).T
        surely_in = refits.converged & (least > needed[doubtful])
        surely_out = refits.converged & (most <= needed[doubtful])
        kept[doubtful[surely_out]] = False
        doubtful = doubtful[~(surely_in | surely_out)]
    return kept.reshape(-1, objective.n_classes)
