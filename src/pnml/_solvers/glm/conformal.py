"""Full conformal p-values, from the refits at lambda = 1.

Under a pair's refit, all N + 1 rows are scored. The p-value is the share of them, the pair's own
row included, that score at least as badly as that row. Doubt always raises a p-value.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.backends.base import Backend
from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.fit import Fit

# Each stage's accuracy of the logits, and the difference below which two scores count as tied.
# The softmax's scores are log-odds, so a rough stage can settle nearly every pair.
_SOFTMAX_STAGES = (0.05, 0.05), (1e-6, 1e-6)
_OTHER_STAGES = ((1e-7, 1e-5),)


def p_values(
    fit: Fit,
    backend: Backend,
    solve: Callable[[Batch], Solution],
    batch: Batch,
    per_class: bool,
    significance: FloatArray | float | None,
) -> tuple[Solution, FloatArray]:
    """The refits and each pair's p-value.

    Given a `significance`, or one for each label, a p-value is refined only until its side of
    that level is certain. With `per_class`, only rows of the pair's label count.
    """
    objective, likelihood, labels = fit.objective, fit.likelihood, batch.pairs.labels
    only_label, totals = np.full(len(labels), -1), np.full(len(labels), objective.weights.sum())
    if per_class:
        only_label = labels
        totals = np.bincount(objective.labels, objective.weights, likelihood.n_labels)[labels]

    solutions, found, doubtful = [], np.ones(len(labels)), np.arange(len(labels))
    for logit_tol, slack in _SOFTMAX_STAGES if type(likelihood) is Softmax else _OTHER_STAGES:
        solution = solve(replace(batch, logit_tol=logit_tol, keep_moves=True))
        assert solution.moves is not None
        solutions.append(solution)
        scores = likelihood.nonconformity(solution.logits, batch.pairs.labels)
        counts = backend.worse_rows(solution.moves, scores, slack, only_label[doubtful])
        least, most = np.minimum((counts.T + 1) / (totals[doubtful] + 1), 1.0)
        least, most = (
            least * solution.converged,
            np.where(solution.converged, most, found[doubtful]),
        )
        found[doubtful], unsure = most, least < most
        if significance is not None:
            level = np.broadcast_to(significance, likelihood.n_labels)[batch.pairs.labels]
            unsure = (least <= level) & (level < most)
        if not unsure.any():
            break
        batch, doubtful = replace(batch.only(np.flatnonzero(unsure)), tol=np.inf), doubtful[unsure]
    return solutions[0], found
