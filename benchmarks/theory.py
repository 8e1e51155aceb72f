"""The time that `pnml.theory` takes to close its certificates, and that `pnml reproduce` takes.

The peers are the textbook iterations, run to the same gap. Pass --reproduce to time the figures.
"""

import sys
import tempfile
import time
from functools import partial

import numpy as np
from scipy.special import entr
from scipy.stats import binom

from benchmarks.timing import best_seconds
from pnml import theory
from pnml._reproduce import reproduce
from pnml.models import Threshold
from pnml.theory._sequences import Sequences


def plain_ascent(n_points, gap):
    """Multiply each labelling's weight by exp(regret), with no momentum."""
    fits = Sequences.checked(Threshold(), np.arange(n_points), 2).fit_all()
    log_likelihood = fits.log_likelihood.reshape((2,) * n_points)
    weights = np.full(log_likelihood.shape, 2.0**-n_points)
    while True:
        own = (weights / weights.sum(axis=t, keepdims=True) for t in range(n_points))
        regrets = (log_likelihood - sum(map(np.log, own))) / n_points
        if regrets.max() - np.vdot(weights, regrets) <= gap:
            return regrets.max()
        weights *= np.exp(regrets)
        weights /= weights.sum()


def blahut_arimoto(n_train, gap):
    """With steps N times the classical ones. It certifies its grid of parameters only."""
    n_symbols, grid = n_train + 1, np.sin(np.linspace(0, np.pi / 2, 401)) ** 2
    ones, prior = np.arange(n_symbols + 1), np.full(len(grid), 1 / len(grid))
    chances, shares = binom.pmf(ones, n_symbols, grid[:, None]), ones / n_symbols
    entropies = entr(grid) + entr(1 - grid)
    while True:
        mixture = prior @ chances
        one, zero = (shares * mixture)[1:], ((1 - shares) * mixture)[:-1]
        log_one, log_zero = np.log([one, zero] / (one + zero))
        losses = -shares * np.r_[0, log_one] - (1 - shares) * np.r_[log_zero, 0]
        regrets = chances @ losses - entropies
        if regrets.max() <= (1 + gap) * (prior @ regrets):
            return regrets.max()
        prior *= np.exp(n_symbols * regrets)
        prior /= prior.sum()


def row(name, solve, peer):
    seconds, found = best_seconds(solve), solve()
    assert found.converged
    assert np.isclose(peer(), found.upper, rtol=2e-3)
    ratio = best_seconds(peer) / seconds
    print(f"| {name} | {seconds:.3f} | {found.upper - found.lower:.1e} | {ratio:.1f}x |")


def time_solvers():
    print("| problem | seconds | gap (nats) | speed-up |\n|---|---|---|---|")
    for n_points in 12, 15:
        row(
            f"`loo_minimax`, `Threshold`, {n_points} points, to 1e-8",
            partial(theory.loo_minimax, Threshold(), np.arange(n_points), tol=1e-8),
            partial(plain_ascent, n_points, 1e-8),
        )
    for n_train in 199, 999:
        row(
            f"`batch_capacity`, {n_train} training symbols, to 0.1%",
            partial(theory.batch_capacity, n_train, tol=1e-3),
            partial(blahut_arimoto, n_train, 1e-3),
        )
    for n_symbols in 10**6, 10**9:
        seconds = best_seconds(partial(theory.multinomial_complexity, n_symbols, n_classes=100))
        name = f"`multinomial_complexity`, {n_symbols:,} symbols of 100 kinds"
        print(f"| {name} | {seconds:.3f} | | |")


def time_figures():
    print("| figure | seconds |\n|---|---|")
    start = last = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        for outcome in reproduce(folder):
            now = time.perf_counter()
            print(f"| {outcome.name} | {f'{now - last:.1f}' if outcome.path else 'skipped'} |")
            last = now
    print(f"| all | {last - start:.1f} |")


if __name__ == "__main__":
    time_figures() if "--reproduce" in sys.argv else time_solvers()
