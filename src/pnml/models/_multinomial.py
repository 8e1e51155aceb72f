"""Labels drawn from one distribution, whatever the features."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import xlog1py

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml.models._base import Genie, Model, Refits, TrainingSet


class Multinomial(Model):
    """All distributions over the labels. The features are ignored.

    With counts ``n`` that total ``N``, pNML gives ``(lambda n + 1) / (lambda N + classes)``:
    Laplace's rule at ``train_weight=1`` and Krichevsky and Trofimov's at 2.

    Parameters
    ----------
    slack : float, default=None
        Use the likelihood-threshold form (Fogel and Feder, eq. 20 and 21): the genie chooses
        among the distributions whose training log-likelihood is within `slack` nats of the
        best. It takes the place of ``train_weight``, and in general no weight matches it.
    """

    accepts_sparse = True
    _saturation_remedy = None

    def __init__(self, *, slack: float | None = None) -> None:
        self.slack = slack

    def make_genie(self, training: TrainingSet) -> Genie:
        given: Any = self.slack
        if given is not None and not (isinstance(given, Real) and float(given) >= 0):
            raise ValueError(f"slack must be None or a number from 0 to infinity, not {given!r}.")
        slack = self.slack
        counts = np.bincount(training.y, training.weights, len(training.classes)).astype(float)
        within_slack = None if slack is None else _largest_shares(counts[None], slack)
        return MultinomialGenie(counts, training.y, training.weights, slack, within_slack)

    def _amend_tags(self, tags: Any) -> None:
        super()._amend_tags(tags)
        tags.classifier_tags.poor_score = True

    def _has_evidence(self) -> bool:
        return self.slack is None

    def _check_train_weight(self, train_weight: float) -> None:
        if self.slack is not None and train_weight != 1:
            raise ValueError("slack takes the place of train_weight; leave train_weight at 1.")


@dataclass(frozen=True, eq=False)
class MultinomialGenie(Genie):
    counts: FloatArray
    y: IntArray
    weights: FloatArray
    slack: float | None
    within_slack: FloatArray | None

    def refit(self, X: Rows, train_weight: float) -> Refits:
        genie = self.within_slack
        if genie is None:
            genie = _weighted_shares(self.counts[None], train_weight)
        return _refits(genie, np.zeros(X.shape[0], dtype=np.intp))

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        removals = np.column_stack([self.y[rows], self.weights[rows]])
        removals, which = np.unique(removals, axis=0, return_inverse=True)
        removed = (removals[:, :1] == np.arange(len(self.counts))) * removals[:, 1:]
        counts = np.maximum(self.counts - removed, 0)
        if self.slack is None:
            return _refits(_weighted_shares(counts, train_weight), which.ravel())
        return _refits(_largest_shares(counts, self.slack), which.ravel())

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray | None:
        if self.slack is not None:
            return None
        # Rows fit no better than the new one if their class is no larger than its class becomes.
        as_bad = (self.counts <= self.counts[:, None] + 1) @ self.counts
        p_values = (1 + as_bad) / (1 + self.counts.sum())
        return np.tile((p_values > significance) | per_class, (X.shape[0], 1))


def _weighted_shares(counts: FloatArray, train_weight: float) -> FloatArray:
    """Each label's share of the counts after a row of weight 1 / train_weight joins it."""
    total = counts.sum(axis=1, keepdims=True)
    if train_weight == 0 or not total.all():
        return np.ones(counts.shape)
    shares: FloatArray = (counts + 1 / train_weight) / (total + 1 / train_weight)
    return shares


def _largest_shares(counts: FloatArray, slack: float) -> FloatArray:
    """Each label's largest probability u with N kl(n / N, u) <= slack."""
    total = counts.sum(axis=1, keepdims=True)
    if slack == np.inf or not total.all():
        return np.ones(counts.shape)
    share, rest = counts / total, (total - counts) / total
    # Bisect the logarithm of the step up from n / N, which keeps tiny steps accurate.
    low, high = np.full(counts.shape, -700.0), np.zeros(counts.shape)
    for _ in range(64):
        middle = (low + high) / 2
        taken = np.exp(middle)  # the part of the other labels' probability that this one takes
        with np.errstate(divide="ignore", invalid="ignore"):
            gained = np.where(share > 0, xlog1py(share, taken * rest / share), 0.0)
            allowed = total * (-xlog1py(rest, -taken) - gained) <= slack
        low, high = np.where(allowed, middle, low), np.where(allowed, high, middle)
    largest: FloatArray = share + rest * np.exp(low) * (slack > 0)
    return largest


def _refits(genie: FloatArray, which: IntArray) -> Refits:
    with np.errstate(divide="ignore"):
        return Refits(np.log(genie)[which])
