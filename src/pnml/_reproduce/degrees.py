"""Twice universality (Fogel and Feder, eq. 27 to 30) when the degree of the logit is unknown."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import expit, rel_entr

from pnml._core.arrays import FloatArray, IntArray, Rows
from pnml._learners.twice_universal import TwiceUniversalClassifier
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml._reproduce.samples import assess_quietly
from pnml.models import Genie, Logistic, Model, Refits, TrainingSet

GRID = np.linspace(-0.98, 0.98, 50)[:, None]  # the test points
DEGREES = (1, 3, 6, 12)
# Degree 1 cannot express the truth, and the rule pays for including it at every sample size.
MIXTURES = {"twice universal, all four": DEGREES, "twice universal, without degree 1": DEGREES[1:]}


class Polynomial(Model):
    """`Logistic` on Legendre polynomials of one column. A Pipeline would lose the fast solver."""

    def __init__(self, degree: int) -> None:
        self.degree = degree

    def make_genie(self, training: TrainingSet) -> Genie:
        expanded = replace(training, X=_expand(training.X, self.degree))
        return PolynomialGenie(Logistic(C=100).make_genie(expanded), self.degree)


@dataclass(frozen=True, eq=False)
class PolynomialGenie(Genie):
    logistic: Genie
    degree: int

    def refit(self, X: Rows, train_weight: float) -> Refits:
        return self.logistic.refit(_expand(X, self.degree), train_weight)

    def _memorises(self) -> bool:
        return False  # spares the search for a warning that the figure would ignore


def draw(rng: np.random.Generator, trials: int = 20) -> Result:
    sizes, rows = [10, 20, 40, 80, 160, 320, 640], []
    for n_train in np.repeat(sizes, trials):
        X = rng.uniform(-1, 1, (n_train, 1))
        y = (rng.random(n_train) < _chance(X)).astype(np.intp)
        rows += [(name, n_train, *scores) for name, scores in score_learners(X, y).items()]
    columns = ["learner", "n_train", "excess_log_loss", "overhead"]
    numbers = means(pd.DataFrame(rows, columns=columns), "learner", "n_train")

    figure, (loss, price) = panels(2)
    lines = dict(zip(MIXTURES, ["-", "--"], strict=True))
    for name, part in numbers.groupby("learner", sort=False):
        style = {"color": "k", "linestyle": lines[name]} if name in lines else {"linewidth": 1}
        values = part.n_train, part.excess_log_loss, part.excess_log_loss_se
        curve(loss, *values, label=name, **style)
        if name in lines:
            curve(price, part.n_train, part.overhead, part.overhead_se, **style)
    loss.set(title="The true logit is a cubic", ylabel="log-loss above the truth's (nats)")
    price.set(title="The price of not knowing the degree", ylim=(0, None))
    price.set(ylabel="mean overhead, eq. 30 (nats)")
    log_axis(loss.yaxis)
    for panel in loss, price:
        panel.set(xlabel="training rows N")
        log_axis(panel.xaxis, sizes)
    legend_below(figure)

    last = numbers[numbers.n_train == sizes[-1]].set_index("learner").excess_log_loss
    single, (everyone, able) = last.drop(list(MIXTURES)), last[list(MIXTURES)]
    finding = (
        f"At N = {sizes[-1]}, the best degree loses {single.min():.3f} nats to the truth and the "
        f"worst {single.max():.3f}. The twice-universal rule loses {everyone:.3f}, or {able:.3f} "
        "without degree 1, which cannot express the truth."
    )
    return Result(figure, numbers, finding)


def score_learners(X: FloatArray, y: IntArray) -> dict[str, tuple[float, float]]:
    """Each learner's mean divergence from the truth over `GRID`, and its mean overhead."""
    learners: dict[str, Any] = {
        name: TwiceUniversalClassifier(list(map(Polynomial, degrees)), classes=[0, 1]).fit(X, y)
        for name, degrees in MIXTURES.items()
    }
    members = next(iter(learners.values())).estimators_
    learners = {f"degree {member.model.degree}": member for member in members} | learners
    truth, scores = np.column_stack([1 - _chance(GRID), _chance(GRID)]), {}
    for name, learner in learners.items():
        found = assess_quietly(learner, GRID)
        excess = rel_entr(truth, found.proba).sum(axis=1).mean()
        scores[name] = float(excess), float(np.mean(getattr(found, "overhead", np.nan)))
    return scores


def _chance(X: FloatArray) -> FloatArray:
    chance: FloatArray = expit(10 * X[:, 0] ** 3 - 6 * X[:, 0])
    return chance


def _expand(X: FloatArray, degree: int) -> FloatArray:
    return np.ascontiguousarray(legvander(X[:, 0], degree)[:, 1:], dtype=np.float64)
