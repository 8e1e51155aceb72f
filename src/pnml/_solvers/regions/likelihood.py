"""Each label's largest probability among the parameters whose objective G is nearly least.

A refit with the pair's loss weighted by ``w`` also minimises ``G + mu * rival odds``, with
``mu = w * (1 - p)``. So every refit gives a tangent below the least rival odds as a function of
the rise allowed in G, which bounds the probability from above. G is convex, so a mixture of a
refit inside the region and one outside it bounds the probability from below. The search for each
pair's weight stops when the two meet.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.softmax import with_reference
from pnml._solvers.glm.batch import Batch, Pairs
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.solver import Solver
from pnml._solvers.regions.ellipsoid import ellipsoid_suprema
from pnml._solvers.regions.suprema import Suprema, is_tight, log_probability, rival_odds

_MAX_SOLVES = 40
# A refit this far from exact, in H-norm, misses the least objective by half its square.
_DISTANCE = 1e-7


@dataclass(frozen=True, eq=False)
class _Side:
    """For each pair, the refit nearest to the edge of the region on one side of it."""

    log_weight: FloatArray
    rise: FloatArray
    logits: FloatArray

    def record(self, pairs: IntArray, *values: FloatArray) -> None:
        self.log_weight[pairs], self.rise[pairs], self.logits[pairs] = values


def likelihood_suprema(
    solver: Solver, features: FloatArray, covariances: FloatArray, slack: float
) -> Suprema:
    """Bracket each label's largest log-probability where G is within `slack` of its minimum.

    `covariances` are those of each row's K logits.
    """
    fit, tol = solver.fit, solver.tol
    shape, base = (len(features), fit.likelihood.n_labels), features @ fit.parameters.T
    batch = partial(Batch, features=features, logits=base, distance=_DISTANCE, keep_moves=True)
    owners, labels = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    plain = with_reference(base).T
    inside = _Side(np.full(len(labels), -np.inf), np.zeros(len(labels)), plain[owners])
    outside = _Side(np.full(len(labels), np.inf), np.full(len(labels), np.inf), plain[owners])

    # The first weights are those that would be right if G were quadratic.
    covariance = 2 * slack * covariances
    start = ellipsoid_suprema(plain, covariance, tol=1e-3).logits.reshape(len(labels), -1)
    plain_odds, start_odds = rival_odds(inside.logits, labels), rival_odds(start, labels)
    fixed = ~np.asarray(covariance.any(axis=(1, 2)))[owners]
    least_odds = np.where(fixed, plain_odds, -np.inf)
    log_pull = np.log(2 * slack + 1e-300) - np.log(np.maximum(plain_odds - start_odds, 1e-12))
    log_weight = _log_weight(log_pull, start_odds, tol)
    last_pull, last_rise = np.full((2, len(labels)), np.nan)

    def bracket() -> Suprema:
        share = (slack - inside.rise) / (outside.rise - inside.rise)
        logits = inside.logits + share[:, None] * (outside.logits - inside.logits)
        lower = log_probability(rival_odds(logits, labels)).reshape(shape)
        upper = np.maximum(log_probability(least_odds).reshape(shape), lower)
        return Suprema(upper=upper, lower=lower, logits=logits.reshape(*shape, -1))

    failed = np.zeros(len(labels), dtype=bool)
    for _ in range(_MAX_SOLVES):
        suprema = bracket()
        active = np.flatnonzero(~is_tight(suprema.upper, suprema.lower, tol).ravel() & ~failed)
        if not len(active):
            break
        pairs = Pairs(owners[active], labels[active], np.exp(log_weight[active]))
        solution = solver.solve(batch(pairs=pairs))
        assert solution.moves is not None
        # An unfinished refit proves nothing, so its pair keeps the bracket that it had.
        failed[active] = ~solution.converged
        active, logits = active[solution.converged], solution.logits[solution.converged]
        logits, tried = with_reference(logits).T, log_weight[active]
        rise = np.maximum(_rises(fit, solution.moves[solution.converged]), 1e-300)
        for side, mask in (inside, rise <= slack), (outside, rise > slack):
            side.record(active[mask], tried[mask], rise[mask], logits[mask])

        odds = rival_odds(logits, labels[active])
        log_pull = tried + log_probability(-odds)
        fall = (slack - rise) * np.exp(-np.maximum(log_pull, -600.0))
        least_odds[active] = np.maximum(least_odds[active], odds - fall)

        # The pull grows as a power of the rise: a square root, until two refits say otherwise.
        log_rise = np.log(rise)
        with np.errstate(divide="ignore", invalid="ignore"):
            power = (log_pull - last_pull[active]) / (log_rise - last_rise[active])
        power = np.where(np.isfinite(power), np.clip(power, 0.0, 2.0), 0.5)
        last_pull[active], last_rise[active] = log_pull, log_rise
        wanted_pull = log_pull + power * np.clip(np.log(slack) - log_rise, -10.0, 10.0)
        wanted_odds = odds - fall * 2 / (1 + np.exp(wanted_pull - log_pull))
        log_weight[active] = _within(
            _log_weight(wanted_pull, wanted_odds, tol),
            inside.log_weight[active],
            outside.log_weight[active],
        )
    return bracket()


def _rises(fit: Fit, moves: FloatArray) -> FloatArray:
    """How far each move raises G above its minimum."""
    objective, moved = fit.objective, fit.parameters + moves.reshape(-1, *fit.parameters.shape)
    values = [objective.value(parameters, objective.logits(parameters)) for parameters in moved]
    rises: FloatArray = np.array(values) - objective.value(fit.parameters, fit.logits)
    return rises


def _log_weight(log_pull: FloatArray, odds: FloatArray, tol: float) -> FloatArray:
    # A probability within the tolerance of 1 is as good as any higher one, and needs less weight.
    return log_pull - log_probability(-np.maximum(odds, np.log(tol) - 3))


def _within(proposal: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """The proposal if it lies between the ends, of which one may be infinite, or a safe step."""
    safe = np.where(np.isinf(high), low + 1, np.where(np.isinf(low), high - 1, (low + high) / 2))
    return np.where((low < proposal) & (proposal < high), proposal, safe)
