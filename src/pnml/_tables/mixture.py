"""Logistic fits over views, C and lambda, averaged by how well each predicts left-out rows."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._core.assessment import Assessment, log_normaliser
from pnml._learners.classifier import PNMLClassifier
from pnml._tables.curves import total_variance
from pnml.models._logistic import Logistic

# C times the features' total variance, which is the variance that the penalty expects of a logit.
# The search starts in the middle and goes each way.
_LOOSER, _TIGHTER = 10 ** np.arange(0.75, 3.8, 0.75), 10 ** np.arange(0, -1.6, -0.75)
_TRAIN_WEIGHTS = (16.0, 4.0, 1.0)
# Left-out losses are noisy, so a fit must win by this many nats to get e times the weight.
_TEMPERATURE = 2.0
_LEAST_SHARE = 0.01  # of the best fit's weight
# A finite lambda means refits for every new row, so few fits may have one, and it must pay.
_MOST_REFITTED, _WORTHWHILE_NATS = 3, 1.0
# Beyond this many rows times classes squared, refits are slow and a tuned C leaves them no gain.
_MOST_REFIT_WORK = 2500
_MOST_SCORED_ROWS, _SCORED_AT_ONCE = 2000, 250
_LEAST_SET_FREEDOM = 5.0


class _Logistic(Logistic):
    # Regret is not read from these fits, so it is no fault if theirs is saturated.
    _saturation_remedy: ClassVar[None] = None


@dataclass(frozen=True, eq=False)
class Member:
    """One fit, and its summed log-loss on left-out rows."""

    view: str
    estimator: PNMLClassifier
    loss: float


def fit_logistic(
    features: FloatArray, labels: LabelArray, C: float, classes: LabelArray | None = None
) -> PNMLClassifier:
    return PNMLClassifier(_Logistic(C), classes=classes).fit(features, labels)


def tune(
    views: dict[str, FloatArray], codes: IntArray, C: float | None, train_weight: float | None
) -> list[Member]:
    """The fits worth averaging, best first. `C` and `train_weight` are kept if given."""
    # A class of one row cannot be predicted without it, by any of the fits.
    scored = np.flatnonzero(np.bincount(codes)[codes] > 1)
    scored = np.sort(np.random.default_rng(0).permutation(scored)[:_MOST_SCORED_ROWS])
    first_weight = np.inf if train_weight is None else train_weight

    def score(view: str, estimator: PNMLClassifier, weight: float) -> Member:
        estimator = copy(estimator).set_params(train_weight=weight)
        return Member(view, estimator, _left_out_loss(estimator, scored, codes))

    def search(view: str) -> list[Member]:
        unit = 1 / total_variance(views[view])
        found: list[Member] = []
        for penalties in [unit * _LOOSER, unit * _TIGHTER] if C is None else [[C]]:
            for penalty in penalties:
                found.append(score(view, fit_logistic(views[view], codes, penalty), first_weight))
                if found[-1].loss > _hopeless(found):
                    break  # those beyond it are worse still
        return found

    members = sorted((member for view in views for member in search(view)), key=_rank)
    is_small = len(codes) * (codes.max() + 1) ** 2 <= _MOST_REFIT_WORK
    if train_weight is None and (is_small or C is not None):
        members[:_MOST_REFITTED] = [_best_weight(each, score) for each in members[:_MOST_REFITTED]]
        members.sort(key=_rank)
    elif np.isfinite(first_weight):
        members = members[:_MOST_REFITTED]
    return [member for member in members if member.loss <= _hopeless(members)]


def summary(members: list[Member]) -> pd.DataFrame:
    """What `restore` needs, and users see as ``tuning_``."""
    losses = np.array([member.loss for member in members])
    return pd.DataFrame(
        {
            "view": [member.view for member in members],
            "C": [member.estimator.model.C for member in members],
            "train_weight": [member.estimator.train_weight for member in members],
            "loss": losses,
            "weight": softmax(-losses / _TEMPERATURE),
        }
    )


def restore(tuning: pd.DataFrame, views: dict[str, FloatArray], codes: IntArray) -> list[Member]:
    members = []
    for row in tuning.itertuples():
        estimator = fit_logistic(views[row.view], codes, row.C)
        members.append(
            Member(row.view, estimator.set_params(train_weight=row.train_weight), row.loss)
        )
    return members


def for_sets(tuning: pd.DataFrame, views: dict[str, FloatArray]) -> tuple[str, float]:
    """The view and C that give sets: a fixed choice, unless tuning has ruled it out.

    The less the labels choose, the nearer coverage is to exact. A strong penalty also gives
    smaller sets, because a refit cannot bend to a wrong label.
    """
    view = min(tuning["view"], key=["tamed", "linear", "curved"].index)
    strongest = tuning["C"][tuning["view"] == view].min()
    return view, max(float(strongest), _LEAST_SET_FREEDOM / total_variance(views[view]))


def average(parts: Iterable[Assessment], weights: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The log of the weighted mean of the parts' probabilities, and where all of them converged."""
    log_mean: Any = -np.inf
    converged: Any = True
    for part, weight in zip(parts, weights, strict=True):
        log_mean = np.logaddexp(log_mean, part.log_proba + np.log(weight))
        converged = converged & part.converged
    return log_mean, converged


def _rank(member: Member) -> tuple[float, float]:
    # Rounding must not order fits that are the same. Of those, the stronger penalty comes first.
    return round(member.loss, 6), round(math.log(member.estimator.model.C), 6)


def _hopeless(members: list[Member]) -> float:
    """The loss beyond which a fit would get no weight to speak of beside these."""
    return min(member.loss for member in members) - _TEMPERATURE * math.log(_LEAST_SHARE)


def _best_weight(member: Member, score: Callable[..., Member]) -> Member:
    last = member
    for train_weight in _TRAIN_WEIGHTS:
        trial = score(member.view, member.estimator, train_weight)
        if trial.loss >= last.loss:
            break
        last = trial
    return last if last.loss < member.loss - _WORTHWHILE_NATS else member


def _left_out_loss(estimator: PNMLClassifier, rows: IntArray, codes: IntArray) -> float:
    loss = 0.0
    for start in range(0, len(rows), _SCORED_AT_ONCE):
        part = rows[start : start + _SCORED_AT_ONCE]
        log_genie = estimator._left_out.refit(part, estimator.train_weight).log_genie
        loss += (log_normaliser(log_genie) - log_genie[np.arange(len(part)), codes[part]]).sum()
    return float(loss)
