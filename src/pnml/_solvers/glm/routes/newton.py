"""The last resort: refit a pair on its own, as one more training row, by Newton's method."""

from dataclasses import replace

import numpy as np

from pnml._solvers.glm.batch import Batch, Solution
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.newton import minimise


def settle_by_newton(fit: Fit, batch: Batch, solution: Solution) -> None:
    """Finish what a backend has left. It needs no start, so it is the same for every backend."""
    objective, likelihood = fit.objective, fit.likelihood
    for pair in np.flatnonzero(~solution.converged).tolist():
        row, label, weight = (part[pair] for part in batch.pairs)
        features, weights = batch.features[row], np.append(objective.weights, weight)
        if batch.left_out is not None:
            weights[batch.left_out[row]] = 0.0
        extended = replace(
            objective,
            features=np.vstack([objective.features, features]),
            offsets=np.vstack([objective.offsets, batch.logits[row] - fit.parameters @ features]),
            labels=np.append(objective.labels, label),
            weights=weights,
        )
        with np.errstate(all="ignore"):
            minimum = minimise(extended, fit.parameters)
            move = minimum.parameters - fit.parameters
            logits = batch.logits[row] + np.array([move, move + minimum.next_step]) @ features
            wobble = np.ptp(np.exp(likelihood.log_probabilities(logits)), axis=0).max()
        # Where G is too flat for float64, the steps stop helping but may still move the answer.
        # Yet an objective within 2 w e^2 of its minimum has a genie within e (Pinsker).
        is_pinned = batch.logit_tol == np.inf and 10 * minimum.gain <= weight * batch.tol**2
        is_still = wobble <= min(batch.tol, batch.logit_tol)
        solution.logits[pair] = logits[0]
        solution.converged[pair] = minimum.converged and (is_pinned or is_still)
        if solution.moves is not None:
            solution.moves[pair] = move.ravel()
