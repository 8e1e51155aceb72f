"""Ways to score a task's new rows, higher for the stranger, and the settings to try for each.

Embeddings are scaled to length 1. A *refitted* head is a logistic regression on them.
"""

from functools import cache, partial

import numpy as np
import torch
from scipy.special import entr, log_softmax, logsumexp, softmax
from sklearn.covariance import ShrunkCovariance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from torch import nn

from pnml.torch import LastLayerPNML
from pnml.torch._neighbours import fit_distance_rule

# MiniLM comes with no head. This penalty suits the held-out log-loss of one trained on it.
TEXT_HEAD_C = 30.0


def features(task, earlier=0.0):
    """Training and new rows: the last layer, joined by the one before it with this weight."""
    return [
        normalize(np.hstack([normalize(layers[-1]), earlier * normalize(layers[-2])]))
        if earlier
        else normalize(layers[-1])
        for layers in (task.train, task.new)
    ]


@cache
def refitted_head(task, C, earlier=0.0):
    return LogisticRegression(C=C, max_iter=1000).fit(features(task, earlier)[0], task.rows.codes)


def refitted_logits(task, C, earlier=0.0):
    return refitted_head(task, C, earlier).decision_function(features(task, earlier)[1])


def own_head(task):
    """The network's last layer, and the training and new rows that reach it."""
    if task.network is not None:
        return task.network[-1], task.train[-1], task.new[-1]
    fitted = refitted_head(task, TEXT_HEAD_C)
    layer = nn.Linear(*fitted.coef_.T.shape)
    weights = {"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)}
    layer.load_state_dict(weights)
    return layer, *features(task)


@torch.no_grad()
def own_logits(task):
    layer, _, new = own_head(task)
    return layer(torch.from_numpy(new)).double().numpy()


@cache
def assessed(task, **options):
    """What `LastLayerPNML` with these options says of the new rows."""
    layer, train, new = own_head(task)
    model = LastLayerPNML(nn.Sequential(layer), head="0", **options)
    return model.fit(train, task.rows.codes).assess(new)


def regret(task, **options):
    return assessed(task, **options).regret


def top_softmax(task, C=None):
    logits = own_logits(task) if C is None else refitted_logits(task, C)
    return -log_softmax(logits, axis=1).max(axis=1)


def closed_form_refitted(task, C):
    model = LastLayerPNML(method="closed_form", C=C)
    return model.fit(task.train[-1], task.rows.codes).assess(task.new[-1]).regret


def mahalanobis(task, shrinkage):
    """The distance to the nearest class mean, under the covariance that the classes share."""
    (train, new), codes = features(task), task.rows.codes
    means = np.array([train[codes == code].mean(axis=0) for code in np.unique(codes)])
    spread = ShrunkCovariance(shrinkage=shrinkage, store_precision=False)
    covariance = spread.fit((train - means[codes]).astype(np.float64)).covariance_
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return euclidean_distances(new @ whitening, means @ whitening).min(axis=1)


def laplace(task, C, variance):
    """Mutual information of label and weights, under a Kronecker-factored Laplace posterior."""
    train, new = features(task)
    train, new = (np.pad(rows, [(0, 0), (0, 1)], constant_values=1) for rows in (train, new))
    proba = refitted_head(task, C).predict_proba(train[:, :-1])
    by_feature, feature_axes = np.linalg.eigh(train.T @ train)
    by_class, class_axes = np.linalg.eigh((np.diag(proba.sum(0)) - proba.T @ proba) / len(proba))
    spectra = np.square(new @ feature_axes) @ (1 / (np.outer(by_feature, by_class) + 1 / C))
    noise = np.random.default_rng(0).standard_normal((len(by_class), 64))
    shifts = (class_axes * np.sqrt(variance * spectra)[:, None]) @ np.hstack([noise, -noise])
    draws = softmax(refitted_logits(task, C)[:, :, None] + shifts, axis=1)
    return entr(draws.mean(axis=2)).sum(axis=1) - entr(draws).sum(axis=1).mean(axis=1)


@cache
def distances(task, earlier, whitened):
    train, new = features(task, earlier)
    if whitened:
        train, new = map(fit_distance_rule(train, task.rows.codes, True).coordinates, (train, new))
    return NearestNeighbors(n_neighbors=10).fit(train).kneighbors(new)[0]


def neighbours(task, k, earlier=0.0, whitened=False):
    return distances(task, earlier, whitened)[:, k - 1]


def neighbours_and_energy(task, k, C, earlier=0.0, whitened=False):
    """Each score is in units of its spread over the new rows of known classes."""
    energy = -logsumexp(refitted_logits(task, C, earlier), axis=1)
    parts = neighbours(task, k, earlier, whitened), energy
    return sum(part / part[~task.rows.is_unseen].std() for part in parts)


def _tried(score, **grid):
    return score, list(ParameterGrid(grid))


TOP_SOFTMAX, LEADER = "top softmax", "nearest neighbours + energy"
OPTIONS = {
    "pNML, neighbours": {"neighbours": True, "method": "exact"},
    "pNML": {"method": "exact"},
    "shortcut, neighbours": {"neighbours": True},
    "shortcut": {},
    "shortcut, own logits and neighbours": {"own_logits": True, "neighbours": True},
    "shortcut, own logits": {"own_logits": True},
}
SCORES = {
    **{name: _tried(partial(regret, **options)) for name, options in OPTIONS.items()},
    TOP_SOFTMAX: _tried(top_softmax),
    "top softmax, refitted head": _tried(top_softmax, C=[0.3, 3, 30]),
    "closed form, as published": _tried(partial(regret, method="closed_form")),
    "closed form, refitted head": _tried(closed_form_refitted, C=[1, 3, 10]),
    "Mahalanobis": _tried(mahalanobis, shrinkage=[0.001, 0.1, 0.5, 0.9]),
    "Laplace, mutual information": _tried(laplace, C=[3, 30], variance=[0.1, 1]),
    "nearest neighbours": _tried(neighbours, k=[1, 3, 10]),
    LEADER: _tried(neighbours_and_energy, k=[1, 3, 10], C=[3, 30]),
    f"{LEADER}, whitened": _tried(neighbours_and_energy, k=[1, 3], C=[3, 30], whitened=[True]),
    f"{LEADER}, two layers": _tried(neighbours_and_energy, k=[1], C=[3, 30], earlier=[0.5, 1]),
}
