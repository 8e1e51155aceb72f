"""Maximising the information that a test label holds about the hypothesis, given training data.

Under a prior w, let q be the mixture's prediction, and ``D[h]`` hypothesis h's expected divergence
from it. Then ``w @ D <= capacity <= max(D)``. The left side is concave in w, with gradient D.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import rel_entr

from pnml._core.arrays import FloatArray, IntArray
from pnml.theory._samples import Samples

_WORKING_SET = 400  # hypotheses that join a Newton solve at one time
_TINY = 1e-300


class OptimalPrior(NamedTuple):
    lower: float
    upper: float
    prior: FloatArray


@dataclass(frozen=True, eq=False)
class Experiment:
    """Hypotheses that draw a training set and then a test row's label."""

    log_chances: FloatArray  # (hypotheses, training sets)
    tests: FloatArray  # (hypotheses, test values, labels)
    test_chances: FloatArray

    @classmethod
    def of(cls, table: FloatArray, samples: Samples) -> Self:
        return cls(samples.log_chances(table), table[:, samples.test_values], samples.test_chances)

    def take(self, hypotheses: IntArray) -> Self:
        return type(self)(self.log_chances[hypotheses], self.tests[hypotheses], self.test_chances)

    def mixture(self, prior: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each training set's log-probability, and the prediction after it."""
        weights, log_total = posterior(self.log_chances, prior)
        return log_total, np.tensordot(weights, self.tests, axes=(0, 0))

    def divergences(self, proba: FloatArray) -> FloatArray:
        """Each hypothesis's expected divergence from predictions (sets, test values, labels)."""
        # Centred on one prediction, so that no large entropies cancel.
        centre = np.maximum(proba.mean(axis=0), _TINY)
        shifts = np.log(np.maximum(proba, _TINY) / centre)
        chances = np.exp(self.log_chances)
        mean_shifts = np.tensordot(chances / chances.sum(axis=1, keepdims=True), shifts, axes=1)
        terms = rel_entr(self.tests, centre) - self.tests * mean_shifts
        divergences: FloatArray = terms.sum(axis=2) @ self.test_chances
        return divergences

    def curvature(self, prior: FloatArray, log_total: FloatArray, proba: FloatArray) -> FloatArray:
        """Minus the Hessian of the information, with rows and columns multiplied by the prior."""
        scales = np.exp(self.log_chances - log_total / 2) * prior[:, None]
        roots = np.sqrt(self.test_chances[:, None] / np.maximum(proba, _TINY))
        factor = ((self.tests[:, None] - proba) * roots * scales[..., None, None]).reshape(
            len(prior), -1
        )
        factor[abs(factor) < 1e-100] = 0  # products of these would be subnormal, and very slow
        return factor @ factor.T


def posterior(log_chances: FloatArray, prior: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Weights of the hypotheses (first axis) after each training set, and its log-probability.

    A training set that no hypothesis allows leaves the weights as they were.
    """
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior)[:, None]
    scores = log_chances + log_prior
    scores[:, np.isneginf(scores).all(axis=0)] = log_prior
    peak = scores.max(axis=0)
    weights = np.exp(scores - peak)
    total = weights.sum(axis=0)
    return weights / total, peak + np.log(total)


def is_tight(lower: float, upper: float, tol: float) -> bool:
    """Whether the gap is within a relative tolerance, or too small to tell from rounding."""
    return upper - lower <= tol * lower + 1e-14


def maximise(experiment: Experiment, tol: float) -> OptimalPrior:
    """Solve for a working set of hypotheses, and add those that the solution serves worst."""
    n_hypotheses = len(experiment.tests)
    working = np.unique(np.linspace(0, n_hypotheses - 1, _WORKING_SET).astype(np.intp))
    while True:
        # Not quite zero, or a label that only an outsider allows would cost it infinitely much.
        prior = np.full(n_hypotheses, 1e-100)
        prior[working] = newton(experiment.take(working), tol / 2)
        divergences = experiment.divergences(experiment.mixture(prior)[1])
        lower, upper = float(prior @ divergences), float(divergences.max())
        worse = np.flatnonzero(divergences > divergences[working].max())
        if is_tight(lower, upper, tol) or not len(worse):
            return OptimalPrior(max(lower, 0.0), max(upper, lower, 0.0), prior)
        working = np.union1d(working, worse[np.argsort(-divergences[worse])[: _WORKING_SET // 4]])


def newton(experiment: Experiment, tol: float) -> FloatArray:
    """The best prior, by a primal-dual interior-point method. Every weight stays positive."""
    size = len(experiment.tests)
    prior, slack = np.full(size, 1 / size), None
    best, least_gap = prior, np.inf
    for _ in range(100):
        log_total, proba = experiment.mixture(prior)
        divergences = experiment.divergences(proba)
        lower, upper = float(prior @ divergences), float(divergences.max())
        if upper - lower < least_gap:
            best, least_gap = prior, upper - lower
        if is_tight(lower, upper, tol):
            break
        if slack is None:
            slack = 2 * upper - lower - divergences
        # Aim for prior * slack = barrier, which the true gap keeps from falling too early.
        barrier = max(0.1 * float(prior @ slack), 0.02 * (upper - lower)) / size
        system = experiment.curvature(prior, log_total, proba) + np.diag(prior * slack)
        sides = np.column_stack([prior * (divergences - lower) + barrier, prior])
        try:
            factor = np.linalg.cholesky(system)
        except np.linalg.LinAlgError:
            break  # the barrier has fallen below rounding
        free, level = solve_triangular(factor.T, solve_triangular(factor, sides, lower=True)).T
        # Steps are relative to the current values. The level keeps the prior's sum at one.
        step = free - level * (prior @ free) / (prior @ level)
        slack_step = barrier / (prior * slack) - 1 - step
        prior = prior * (1 + step * _length(step))
        prior /= prior.sum()
        slack = slack * (1 + slack_step * _length(slack_step))
    return best


def _length(step: FloatArray) -> float:
    """How much of a relative step leaves every value positive."""
    return 0.95 / max(-float(step.min()), 0.95)
