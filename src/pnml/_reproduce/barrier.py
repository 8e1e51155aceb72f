"""Figures 1 and 2 of Fogel and Feder. The parameters are ours: the paper's text states none."""

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray
from pnml._core.assessment import log_normaliser
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, panels
from pnml.models import Threshold, TrainingSet

LEFT, RIGHT = 0.2, 0.8  # the chance of label 1 on each side of the barrier
_REGRET = "mean regret (nats)"
_CHANCES = f"P(y = 1) is {LEFT} left of b, and {RIGHT} right of it"


def by_size(rng: np.random.Generator, trials: int = 1500) -> Result:
    figure, (whole, near) = panels(2)
    parts, peaks, plateaus = [], [], []
    for n_train in 20, 100, 1000:
        grid = np.r_[np.linspace(0, 1, 201), 0.5 + np.linspace(-10, 10, 81) / n_train]
        part = mean_regret(rng, n_train, 0.5, np.unique(grid.round(10)), trials)
        parts.append(part)
        peaks.append(f"{part.regret.max():.2f}")
        plateaus.append(f"{part.regret[part.x < 0.2].mean():.2g}")
        style = {"marker": "", "label": f"N = {n_train} training rows"}
        curve(whole, part.x, part.regret, part.regret_se, **style)
        curve(near, (part.x - 0.5) * n_train, part.regret, part.regret_se, **style)
    whole.set(title=f"Barrier at b = 0.5\n{_CHANCES}", xlabel="test feature x")
    near.set(title="The peak narrows as 1/N", xlabel="N times (x - b)", xlim=(-10, 10))
    for panel in whole, near:
        panel.set(ylabel=_REGRET, ylim=(0, None))
    legend_below(figure)
    finding = (
        f"For N = 20, 100 and 1000, regret far from the barrier is {', '.join(plateaus)} nats. "
        f"At the barrier it is {', '.join(peaks)}."
    )
    return Result(figure, pd.concat(parts), finding)


def by_barrier(rng: np.random.Generator, trials: int = 1500) -> Result:
    figure, (linear, logarithmic) = panels(2)
    n_train, parts, plateaus = 100, [], []
    for place, barrier in enumerate([0.5, 0.25, 0.1]):
        part = mean_regret(rng, n_train, barrier, np.linspace(0, 1, 201), trials)
        parts.append(part)
        plateaus.append(f"{part.regret.iloc[0]:.2g}")
        for panel in linear, logarithmic:
            curve(
                panel,
                part.x,
                part.regret,
                part.regret_se,
                marker="",
                label=f"barrier at b = {barrier}",
            )
        levels = 1 / (n_train * np.array([barrier, 1 - barrier]))
        logarithmic.hlines(levels, [0, barrier], [barrier, 1], f"C{place}", "dotted")
    logarithmic.plot([], [], "k:", label="1 / (rows on that side of b)")
    linear.set(title=f"{n_train} training rows\n{_CHANCES}", ylim=(0, None))
    logarithmic.set(title="The same on a log scale")
    log_axis(logarithmic.yaxis)
    for panel in linear, logarithmic:
        panel.set(xlabel="test feature x", ylabel=_REGRET)
    legend_below(figure, columns=3)
    finding = f"For b = 0.5, 0.25 and 0.1, regret at the left edge is {', '.join(plateaus)} nats."
    return Result(figure, pd.concat(parts), finding)


def mean_regret(
    rng: np.random.Generator, n_train: int, barrier: float, grid: FloatArray, trials: int
) -> pd.DataFrame:
    """Regret at each test point, over training sets with uniform features."""
    regrets, weights = np.empty((trials, len(grid))), np.ones(n_train)
    for regret in regrets:
        x = rng.random(n_train)
        y = (rng.random(n_train) < np.where(x <= barrier, LEFT, RIGHT)).astype(np.intp)
        # The estimator's checks on its input would take longer than the fit.
        training = TrainingSet(X=x[:, None], y=y, weights=weights, classes=np.arange(2))
        refits = Threshold().make_genie(training).refit(grid[:, None], 1.0)
        regret[:] = log_normaliser(refits.log_genie)
    return pd.DataFrame(
        {
            "n_train": n_train,
            "barrier": barrier,
            "x": grid,
            "regret": regrets.mean(axis=0),
            "regret_se": regrets.std(axis=0, ddof=1) / np.sqrt(trials),
            "trials": trials,
        }
    )
