"""pNML beside the plain fit, which is the paper's empirical risk minimiser with a ridge penalty."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from pnml._learners.classifier import PNMLClassifier
from pnml._reproduce.canvas import Result, curve, means, panels
from pnml._reproduce.samples import TWO_CLASSES, Rows, assess_quietly, real_tables, split
from pnml.models import Logistic

_PENALTIES = {100.0: "weak penalty (C = 100)", 1.0: "usual penalty (C = 1)"}
_LOSS = "test log-loss (nats)"


def lambda_path(rng: np.random.Generator, trials: int = 40) -> Result:
    weights = [0, 0.1, 1, 10, 100, 1000, np.inf]
    table, n_train, rows = real_tables()["breast cancer"], 30, []
    for _ in range(trials):
        train, test = split(rng, table, n_train, 200)
        for C in _PENALTIES:
            learner = PNMLClassifier(Logistic(C)).fit(*train)
            for weight in weights:
                found = assess_quietly(learner.set_params(train_weight=weight), test.X)
                losses = found.log_loss(test.y)
                rows.append((C, weight, losses.mean(), losses.max(), found.regret.mean()))
    columns = ["C", "train_weight", "log_loss", "worst_log_loss", "regret"]
    numbers = means(pd.DataFrame(rows, columns=columns), "C", "train_weight")

    figure, axes = panels(3)
    ticks = ["0", "0.1", "1\npNML", "10", "100", "1000", "∞\nplain fit"]
    for panel, column in zip(axes, columns[2:], strict=True):
        for C, label in _PENALTIES.items():
            part = numbers[numbers["C"] == C]
            curve(panel, range(len(weights)), part[column], part[f"{column}_se"], label=label)
        panel.set_xticks(range(len(weights)), ticks)
        panel.set(xlabel="lambda, the weight of the training data", ylim=(0, None))
        panel.legend()
    axes[0].set(title=f"Breast cancer, {n_train} training rows", ylabel=f"mean {_LOSS}")
    axes[1].set(title="The worst of 200 test rows", ylabel=_LOSS)
    axes[2].set(title="Regret", ylabel="mean regret (nats)")
    losses = numbers.set_index(["C", "train_weight"]).log_loss
    finding = " ".join(
        f"At C = {C:g}, log-loss is {losses[C][1.0]:.2f} for pNML, {losses[C][np.inf]:.2f} for "
        f"the plain fit, and least ({losses[C].min():.2f}) at lambda = {losses[C].idxmin():g}."
        for C in _PENALTIES
    )
    return Result(figure, numbers, finding)


def by_size(rng: np.random.Generator, trials: int = 30) -> Result:
    rows = []
    for name, train, test in _growing_samples(rng, trials):
        for C in _PENALTIES:
            learner = PNMLClassifier(Logistic(C)).fit(*train)
            losses = [
                assess_quietly(learner.set_params(train_weight=weight), test.X).log_loss(test.y)
                for weight in (1, np.inf)
            ]
            rows.append((name, C, len(train.y), *np.mean(losses, axis=1)))
    columns = ["data", "C", "n_train", "pnml_log_loss", "plain_log_loss"]
    numbers = means(pd.DataFrame(rows, columns=columns), *columns[:3])

    figure, axes = panels(3)
    for panel, (name, on_data) in zip(axes, numbers.groupby("data", sort=False), strict=True):
        for place, (C, part) in enumerate(on_data.groupby("C", sort=False)):
            for column, rule, line in (columns[3], "pNML", "-"), (columns[4], "plain fit", "--"):
                style = {"color": f"C{place}", "linestyle": line, "label": f"{rule}, C = {C:g}"}
                curve(panel, part.n_train, part[column], part[f"{column}_se"], **style)
        panel.set(title=name, xlabel="training rows N", ylabel=_LOSS, xscale="log", ylim=(0, None))
        panel.set_xticks(part.n_train, part.n_train)
        panel.set_xticks([], minor=True)
        panel.legend()
    wins = (numbers.pnml_log_loss < numbers.plain_log_loss).groupby(numbers["C"])
    finding = " ".join(
        f"With a {label}, pNML has the lower log-loss at {wins.sum()[C]} of {wins.size()[C]} points."
        for C, label in _PENALTIES.items()
    )
    return Result(figure, numbers, finding)


def _growing_samples(rng: np.random.Generator, trials: int) -> Iterator[tuple[str, Rows, Rows]]:
    tables = real_tables()
    # A large simulated table, so that all three are split and scaled alike.
    tables["simulated, 2 columns"] = TWO_CLASSES.draw(rng, 20_000)
    for name in "simulated, 2 columns", "diabetes", "breast cancer":
        for n_train, _ in product([10, 20, 40, 80, 160, 320], range(trials)):
            yield name, *split(rng, tables[name], n_train, 200)
