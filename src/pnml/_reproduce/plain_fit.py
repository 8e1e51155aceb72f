"""pNML beside the plain fit, which is the paper's empirical risk minimiser with a ridge penalty."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml._reproduce.samples import TWO_CLASSES, Rows, along_path, real_tables, split

_PENALTIES = {100.0: "weak penalty (C = 100)", 1.0: "usual penalty (C = 1)"}
_LOSS = "test log-loss (nats)"
_COMPARISON = "Log-loss of pNML against the plain fit"


def lambda_path(rng: np.random.Generator, trials: int = 30) -> Result:
    weights = [0, 0.1, 1, 10, 100, 1000, np.inf]
    tables, n_train, rows = real_tables(), 30, []
    for name, _ in product(["diabetes", "breast cancer"], range(trials)):
        train, test = split(rng, tables[name], n_train, 100)
        for C in _PENALTIES:
            for weight, found in zip(weights, along_path(train, test, C, weights), strict=True):
                losses = found.log_loss(test.y)
                rows.append((name, C, weight, losses.mean(), losses.max(), found.regret.mean()))
    columns = ["data", "C", "train_weight", "log_loss", "worst_log_loss", "regret"]
    numbers = means(pd.DataFrame(rows, columns=columns), *columns[:3])

    figure, axes = panels(3)
    ticks = ["0", "0.1", "1\npNML", "10", "100", "1000", "∞\nplain fit"]
    paths = numbers.groupby(["data", "C"], sort=False)
    for panel, column in zip(axes, columns[3:], strict=True):
        for place, ((name, C), part) in enumerate(paths):
            style = {"color": f"C{place // 2}", "linestyle": ["-", "--"][place % 2]}
            values = range(len(weights)), part[column], part[f"{column}_se"]
            curve(panel, *values, label=f"{name}, {_PENALTIES[C]}", **style)
        panel.set_xticks(range(len(weights)), ticks)
        panel.set(xlabel=f"lambda, the weight of the {n_train} training rows", ylim=(0, None))
    axes[0].set(title="Mean loss", ylabel=_LOSS)
    axes[1].set(title="Loss on the worst of 100 test rows", ylabel=_LOSS)
    axes[2].set(title="Regret", ylabel="mean regret (nats)")
    legend_below(figure, columns=3)

    sentences = []
    for (name, C), part in paths:
        loss = part.set_index("train_weight").log_loss
        sentences.append(
            f"{name.capitalize()}, C = {C:g}: {loss[1.0]:.2f} against {loss[np.inf]:.2f}, and "
            f"least ({loss.min():.2f}) at lambda = {loss.idxmin():g}."
        )
    return Result(figure, numbers, f"{_COMPARISON}. {' '.join(sentences)}")


def by_size(rng: np.random.Generator, trials: int = 20) -> Result:
    rows = []
    for name, train, test in _growing_samples(rng, trials):
        for C in _PENALTIES:
            losses = [found.log_loss(test.y) for found in along_path(train, test, C, [1, np.inf])]
            rows.append((name, C, len(train.y), *np.mean(losses, axis=1)))
    columns = ["data", "C", "n_train", "pnml_log_loss", "plain_log_loss"]
    numbers = means(pd.DataFrame(rows, columns=columns), *columns[:3])

    figure, axes = panels(3)
    for panel, (name, on_data) in zip(axes, numbers.groupby("data", sort=False), strict=True):
        for line, (C, part) in zip(["-", "--"], on_data.groupby("C", sort=False), strict=True):
            for column, rule, colour in (columns[3], "pNML", "C0"), (columns[4], "plain fit", "C3"):
                style = {"color": colour, "linestyle": line, "label": f"{rule}, {_PENALTIES[C]}"}
                curve(panel, part.n_train, part[column], part[f"{column}_se"], **style)
        panel.set(title=name.capitalize(), xlabel="training rows N", ylabel=_LOSS)
        log_axis(panel.xaxis, on_data.n_train)
    legend_below(figure, columns=3)

    small = numbers[numbers.n_train == 20]
    sentences = (
        f"{row.data.capitalize()}, C = {row.C:g}: {row.pnml_log_loss:.2f} against "
        f"{row.plain_log_loss:.2f}."
        for row in small.itertuples()
    )
    return Result(figure, numbers, f"{_COMPARISON}, at N = 20. {' '.join(sentences)}")


def _growing_samples(rng: np.random.Generator, trials: int) -> Iterator[tuple[str, Rows, Rows]]:
    tables = real_tables()
    # A large simulated table, so that all three are split and scaled alike.
    tables["simulated"] = TWO_CLASSES.draw(rng, 20_000)
    for name in "simulated", "diabetes", "breast cancer":
        for n_train, _ in product([10, 20, 40, 80, 160, 320], range(trials)):
            yield name, *split(rng, tables[name], n_train, 100)
