"""NML on a ball around a small network's weights (Rosas, Mediano and Gastpar, Proposition 2)."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from scipy.special import softmax
from torch import nn

from pnml._core.arrays import FloatArray
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml.torch import WeightBallNML

_SIZES = 50, 200, 800, 3200
# The radius shrinks as a parametric estimate's error does.
_RADIUS_AT_ONE_ROW = 3.0


def draw(rng: np.random.Generator, trials: int = 8) -> Result:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        rows = [_trial(rng, n_train) for n_train in np.repeat(_SIZES, trials)]
    finally:
        torch.set_num_threads(threads)
    numbers = means(pd.DataFrame(rows), "n_train")

    figure, (errors, leakages) = panels(2)

    def line(panel: Axes, column: str, **style: Any) -> None:
        curve(panel, numbers.n_train, numbers[column], numbers[f"{column}_se"], **style)

    line(errors, "nml_excess", label=r"NML, radius $3/\sqrt{n}$", linewidth=3)
    line(errors, "network_excess", label="the network itself", color="k", ls="--")
    line(leakages, "leakage", linewidth=3)
    line(leakages, "fixed_leakage", label="NML, radius held at its first value")
    errors.set(title="Excess error", ylabel="error rate minus the best classifier's")
    leakages.set(title="Leakage, a lower estimate", ylabel="mean leakage (nats)")
    for panel in errors, leakages:
        panel.set(xlabel="training rows n")
        log_axis(panel.xaxis, numbers.n_train)
        log_axis(panel.yaxis)
    legend_below(figure)
    first, last = numbers.iloc[0], numbers.iloc[-1]
    finding = (
        f"From {_SIZES[0]} to {_SIZES[-1]:,} rows, NML's excess error goes from "
        f"{first.nml_excess:.3f} to {last.nml_excess:.3f}, and the network's own from "
        f"{first.network_excess:.3f} to {last.network_excess:.3f}. Leakage goes from "
        f"{first.leakage:.2f} to {last.leakage:.2f} nats, or to {last.fixed_leakage:.2f} if the "
        "radius does not shrink."
    )
    return Result(figure, numbers, finding)


def _truth(X: FloatArray) -> FloatArray:
    """Three classes with curved boundaries, which the network can only approximate."""
    proba: FloatArray = softmax(np.c_[2 * X.prod(axis=1), 3 * np.sin(X[:, 0]), X[:, 1]], axis=1)
    return proba


def _trial(rng: np.random.Generator, n_train: int) -> dict[str, float]:
    network, X = _trained(rng, n_train), rng.standard_normal((500, 2))
    shrinking, fixed = (
        WeightBallNML(network, radius=_RADIUS_AT_ONE_ROW / np.sqrt(size)).fit(X).assess(X)
        for size in (n_train, _SIZES[0])
    )
    proba, rows = _truth(X), np.arange(len(X))
    shortfalls = proba.max(axis=1, keepdims=True) - proba
    return {
        "n_train": n_train,
        "nml_excess": shortfalls[rows, shrinking.prediction].mean(),
        "network_excess": shortfalls[rows, network(torch.tensor(X)).argmax(dim=1).numpy()].mean(),
        "leakage": shrinking.regret.mean(),
        "fixed_leakage": fixed.regret.mean(),
    }


def _trained(rng: np.random.Generator, n_train: int) -> nn.Module:
    X = rng.standard_normal((n_train, 2))
    inputs, labels = torch.tensor(X), torch.tensor(rng.multinomial(1, _truth(X)).argmax(axis=1))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        network = nn.Sequential(nn.Linear(2, 12), nn.Tanh(), nn.Linear(12, 3)).double()
    optimiser = torch.optim.LBFGS(network.parameters(), max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        penalty = nn.utils.parameters_to_vector(network.parameters()).square().sum() / 4
        value = nn.functional.cross_entropy(network(inputs), labels) + penalty / n_train
        value.backward()
        return value.detach()

    optimiser.step(loss)
    return network
