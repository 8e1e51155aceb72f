"""The two minimax values of Fogel and Feder. Nothing here is random."""

from typing import Any

import numpy as np
import pandas as pd

from pnml import theory
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, panels
from pnml.models import Multinomial, Threshold
from pnml.theory._bernoulli import coins, worst_regret


def leave_one_out(rng: np.random.Generator, most_points: int = 14) -> Result:
    bernoulli = _against_bounds(Multinomial(), [2, 3, 5, 10, 20, 50, 100, 200, 500, 1000])
    barrier = _against_bounds(Threshold(), list(range(2, most_points + 1)))
    tied = pd.DataFrame(map(_on_tied_cuts, [8, 20, 40, 100, 200, 400, 800, 1600]))

    figure, axes = panels(3)
    for panel, part in zip(axes, [bernoulli, barrier], strict=False):
        curve(panel, part.n, part.sequence_nml_bound, label="sequence-NML bound (eq. 13)")
        curve(
            panel, part.n, part.pnml_bound, label="pNML bound (eq. 14)", linewidth=3, markersize=7
        )
        curve(
            panel,
            part.n,
            part.minimax_upper,
            label="minimax regret (eq. 6)",
            color="k",
            markersize=3,
        )
    curve(axes[2], tied.n, tied.pnml_bound, label="pNML bound (eq. 14)", color="C1")
    curve(axes[2], tied.n, tied.pnml_regret, label="pNML's actual regret (eq. 5)", color="C2")
    axes[0].set(title="Bernoulli, worst labelling")
    axes[1].set(title="Barrier, worst labelling", ylim=(0, None))
    axes[2].set(
        title="Barrier, where two cuts tie\n(labels 0, 1, 1, 0 by quarters)", ylim=(0, None)
    )
    for panel in axes:
        panel.set(xlabel="points n, the test point included", ylabel="regret per point (nats)")
    for axis in axes[0].xaxis, axes[0].yaxis, axes[2].xaxis:
        log_axis(axis)
    legend_below(figure, bands=False)

    last, longest = barrier.iloc[-1], tied.iloc[-1]
    finding = (
        f"For the barrier class on {most_points} points the minimax regret is "
        f"{last.minimax_upper:.3f} nats, under bounds of {last.sequence_nml_bound:.3f} (eq. 13) "
        f"and {last.pnml_bound:.3f} (eq. 14). Where two cuts tie, pNML's regret is still "
        f"{longest.pnml_regret:.3f} at {longest.n:.0f} points."
    )
    parts = {"Bernoulli": bernoulli, "barrier": barrier, "barrier, tied cuts": tied}
    return Result(figure, pd.concat(parts, names=["problem"]).reset_index(level=0), finding)


def _against_bounds(model: Any, sizes: list[int]) -> pd.DataFrame:
    rows = []
    for x in map(np.arange, sizes):
        solution = theory.loo_minimax(model, x)
        rows.append(
            {
                "n": len(x),
                "minimax_lower": solution.lower,
                "minimax_upper": solution.upper,
                "sequence_nml_bound": theory.sequence_nml_bound(model, x),
                "pnml_bound": theory.pnml_bound(model, x),
            }
        )
    return pd.DataFrame(rows)


def _on_tied_cuts(n: int) -> dict[str, float]:
    problem = Threshold(), np.arange(n), np.repeat([0, 1, 1, 0], n // 4)
    return {
        "n": n,
        "pnml_bound": theory.pnml_bound(*problem),
        "pnml_regret": theory.loo_regret(*problem),
    }


def capacity(rng: np.random.Generator) -> Result:
    numbers = pd.DataFrame(map(_capacity, [1, 2, 3, 4, 5, 7, 10, 20, 50, 100, 200, 500]))
    figure, (plain, scaled) = panels(2)
    for panel, factor in (plain, 1), (scaled, numbers.N):
        curve(panel, numbers.N, factor * numbers.add_one_worst, label="pNML (add 1)")
        curve(panel, numbers.N, factor * numbers.add_half_worst, label="pNML, lambda = 2 (add 1/2)")
        curve(panel, numbers.N, factor * numbers.upper, label="capacity (eq. 25)", color="k")
        panel.plot(numbers.N, factor / (2 * numbers.N), ":", color="0.4", label="1 / (2N)")
        panel.set(xlabel="symbols N, the test symbol included")
        log_axis(panel.xaxis)
    plain.set(title="Worst expected regret", ylabel="regret (nats)")
    log_axis(plain.yaxis)
    scaled.set(title="The same, times N", ylabel="N times regret (nats)")
    legend_below(figure, bands=False)
    last = numbers.iloc[-1]
    finding = (
        f"At N = {last.N:.0f}, N times the capacity is {last.N * last.upper:.3f}. N times the "
        f"worst expected regret is {last.N * last.add_one_worst:.3f} for pNML, and "
        f"{last.N * last.add_half_worst:.3f} with lambda = 2."
    )
    return Result(figure, numbers, finding)


def _capacity(n_symbols: int) -> dict[str, float]:
    found = theory.batch_capacity(n_symbols - 1, tol=1e-4)
    row = {"N": n_symbols, "lower": found.lower, "upper": found.upper}
    for name, added in ("add_one_worst", 1.0), ("add_half_worst", 0.5):
        ones = (np.arange(n_symbols) + added) / (n_symbols - 1 + 2 * added)
        row[name] = worst_regret(coins(ones)[:, 0], np.linspace(0, 1, 9), 1e-9)[0]
    return row
