"""The batch capacity of the Bernoulli class, certified over the whole of [0, 1].

With N symbols, the test symbol included, a predictor's expected regret at parameter t is
``D(t) = sum_j Binomial(j; N, t) loss[j] - entropy(t)``, where ``loss[j]`` is its mean loss on the
sequences with j ones.
"""

import numpy as np
from scipy.special import entr, gammaln

from pnml._core.arrays import FloatArray
from pnml.theory._information import Experiment, is_tight, newton
from pnml.theory._samples import fixed_samples


def coins(parameters: FloatArray) -> FloatArray:
    """The table of a finite class with these probabilities of label 1, and no features."""
    return np.column_stack([1 - parameters, parameters])[:, None]


def bernoulli_capacity(n_train: int, tol: float) -> tuple[float, float, FloatArray, FloatArray]:
    """Lower and upper bounds, and the parameters and weights of the prior behind both."""
    # Evenly spaced in angle, parameters are equally easy to tell from their neighbours.
    grid = np.sin(np.linspace(0, np.pi / 2, 8 * int(np.sqrt(n_train + 1)) + 9)) ** 2
    samples = fixed_samples(coins(grid[:1]), np.zeros(n_train + 1, dtype=np.intp))
    for _ in range(20):
        support, experiment = grid, Experiment.of(coins(grid), samples)
        prior = newton(experiment, tol / 4)
        proba = experiment.mixture(prior)[1]
        divergences = experiment.divergences(proba)
        lower = float(prior @ divergences)
        by_ones = proba[np.argsort(samples.counts[:, 1:].sum(axis=1)), 0]
        upper, peaks = worst_regret(by_ones, support, max(tol / 4, 1e-11) * lower)
        grid = np.union1d(support, peaks)
        if is_tight(lower, upper, tol) or len(grid) == len(support):
            break
    return lower, max(upper, lower), support, prior


def worst_regret(proba: FloatArray, grid: FloatArray, slack: float) -> tuple[float, FloatArray]:
    """A bound on D that is within `slack` of its maximum, and the peaks of D above the grid's.

    Row k of `proba` is the prediction after k ones. Cells of the grid are halved until the values
    at their ends and a bound on the curvature between them rule out a higher value.
    """
    n_symbols = len(proba)
    shares, log_proba = np.arange(n_symbols + 1) / n_symbols, np.log(proba)
    losses = -shares * np.r_[0, log_proba[:, 1]] - (1 - shares) * np.r_[log_proba[:, 0], 0]

    def regret(t: FloatArray) -> FloatArray:
        means = [_binomial(n_symbols, part[:, None]) @ losses for part in _parts(t, n_symbols)]
        values: FloatArray = np.concatenate(means) - entr(t) - entr(1 - t)
        return values

    points, values = grid, regret(grid)
    on_grid = upper = float(values.max())
    ends, end_values = np.stack([points[:-1], points[1:]]), np.stack([values[:-1], values[1:]])
    while True:
        bend = np.concatenate([_concavity(losses, *part) for part in _parts(ends, n_symbols)])
        ceilings = end_values.max(axis=0) + bend * (ends[1] - ends[0]) ** 2 / 8
        undecided = ceilings > values.max() + slack
        upper = max(upper, float(ceilings.max(where=~undecided, initial=0.0)))
        if not undecided.any():
            break
        ends, end_values = ends[:, undecided], end_values[:, undecided]
        middles = ends.mean(axis=0)
        middle_values = regret(middles)
        points, values = np.r_[points, middles], np.r_[values, middle_values]
        ends, end_values = _halves(ends, middles), _halves(end_values, middle_values)

    order = np.argsort(points)
    points, values = points[order], values[order]
    rises = np.diff(values) > 0
    is_peak = rises[:-1] & ~rises[1:] & (values[1:-1] > on_grid)
    return upper, points[1:-1][is_peak]


def _concavity(losses: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """A bound on minus the second derivative of D between `low` and `high`, never negative."""
    trials = len(losses) - 3
    if trials < 0:
        return np.zeros(len(low))  # a line less an entropy is convex
    bends = (trials + 1) * (trials + 2) * np.diff(losses, 2)
    # A binomial term rises to its mode and then falls, which locates its extremes in a cell.
    modes = np.arange(trials + 1) / max(trials, 1)
    most = _binomial(trials, np.clip(modes, low[:, None], high[:, None]))
    least = np.minimum(_binomial(trials, low[:, None]), _binomial(trials, high[:, None]))
    flattest = np.clip(0.5, low, high)
    second = np.where(bends < 0, most, least) @ bends + 1 / (flattest * (1 - flattest))
    concavity: FloatArray = np.maximum(-second, 0)
    return concavity


def _binomial(trials: int, t: FloatArray) -> FloatArray:
    """The probability of 0, 1, ... successes, along the last axis."""
    ones = np.arange(trials + 1)
    log_ways = gammaln(trials + 1) - gammaln(ones + 1) - gammaln(trials - ones + 1)
    log_one, log_zero = np.log(np.maximum([t, 1 - t], 1e-300))
    logs = log_ways + ones * log_one + (trials - ones) * log_zero
    proba: FloatArray = np.exp(np.maximum(logs, -200))  # underflow is slow
    return proba


def _halves(ends: FloatArray, middles: FloatArray) -> FloatArray:
    return np.hstack([[ends[0], middles], [middles, ends[1]]])


def _parts(array: FloatArray, width: int) -> list[FloatArray]:
    """Pieces along the last axis, small enough to be multiplied out by `width`."""
    return np.array_split(array, array.shape[-1] * width // 2**17 + 1, axis=-1)
