"""Twice universality (Fogel and Feder, eq. 27 to 30) when the degree of the logit is unknown."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import expit, rel_entr

from pnml._core.arrays import FloatArray, Rows
from pnml._learners.twice_universal import TwiceUniversalClassifier
from pnml._reproduce.canvas import Result, curve, means, panels
from pnml._reproduce.samples import assess_quietly
from pnml.models import Genie, Logistic, Model, Refits, TrainingSet

DEGREES = (1, 3, 6, 12)
_TWICE = "twice universal"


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


def draw(rng: np.random.Generator, trials: int = 40) -> Result:
    names = [f"degree {degree}" for degree in DEGREES]
    learner = TwiceUniversalClassifier([Polynomial(degree) for degree in DEGREES], classes=[0, 1])
    grid, rows = np.linspace(-0.99, 0.99, 100)[:, None], []
    truth = np.column_stack([1 - _chance(grid), _chance(grid)])
    for n_train in np.repeat([10, 20, 40, 80, 160, 320, 640], trials):
        X = rng.uniform(-1, 1, (n_train, 1))
        learner.fit(X, (rng.random(n_train) < _chance(X)).astype(int))
        for name, member in zip([*names, _TWICE], [*learner.estimators_, learner], strict=True):
            found = assess_quietly(member, grid)
            excess = rel_entr(truth, found.proba).sum(axis=1).mean()
            rows.append((name, n_train, excess, np.mean(getattr(found, "overhead", np.nan))))
    columns = ["learner", "n_train", "excess_log_loss", "overhead"]
    numbers = means(pd.DataFrame(rows, columns=columns), "learner", "n_train")

    figure, (loss, price) = panels(2)
    for name, part in numbers.groupby("learner", sort=False):
        style = {"color": "k", "linewidth": 2.5} if name == _TWICE else {}
        curve(
            loss, part.n_train, part.excess_log_loss, part.excess_log_loss_se, label=name, **style
        )
    twice = numbers[numbers.learner == _TWICE].set_index("n_train")
    curve(price, twice.index, twice.overhead, twice.overhead_se, color="k", label="mean (eq. 30)")
    price.axhline(np.log(2), color="0.4", linestyle=":", label="its limit for two labels, ln 2")
    loss.set(title="The true logit is a cubic", ylabel="log-loss above the truth's (nats)")
    loss.set(yscale="log")
    price.set(title="The price of not knowing the degree", ylabel="overhead (nats)", ylim=(0, 0.8))
    for panel in loss, price:
        panel.set(xscale="log", xlabel="training rows N")
        panel.legend()

    single = numbers[numbers.learner != _TWICE].groupby("n_train").excess_log_loss
    behind = twice.excess_log_loss - single.min()
    finding = (
        f"At N = {behind.index[-1]}, the twice-universal rule loses "
        f"{twice.excess_log_loss.iloc[-1]:.3f} nats to the truth; the best degree loses "
        f"{single.min().iloc[-1]:.3f} and the worst {single.max().iloc[-1]:.3f}. At no size is it "
        f"more than {behind.max():.3f} behind the best."
    )
    return Result(figure, numbers, finding)


def _chance(X: FloatArray) -> FloatArray:
    chance: FloatArray = expit(10 * X[:, 0] ** 3 - 6 * X[:, 0])
    return chance


def _expand(X: FloatArray, degree: int) -> FloatArray:
    return np.ascontiguousarray(legvander(X[:, 0], degree)[:, 1:], dtype=np.float64)
