"""Ways to score a task's new rows, higher for the stranger, and the settings to try for each.

Embeddings are scaled to length 1. A *refitted* head is a logistic regression on them.
"""

from functools import partial

import numpy as np
import torch
from scipy.linalg import solve_triangular
from scipy.special import entr, log_softmax, logsumexp, softmax
from sklearn.covariance import ShrunkCovariance
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from pnml._solvers.glm.start import row_models
from pnml.torch import LastLayerPNML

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


def refitted_logits(task, C, earlier=0.0):
    train, new = features(task, earlier)
    return LogisticRegression(C=C, max_iter=1000).fit(train, task.rows.codes).decision_function(new)


@torch.no_grad()
def own_logits(task):
    if task.network is None:
        return refitted_logits(task, TEXT_HEAD_C)
    return task.network[-1](torch.from_numpy(task.new[-1])).double().numpy()


def top_softmax(task, C=None):
    logits = own_logits(task) if C is None else refitted_logits(task, C)
    return -log_softmax(logits, axis=1).max(axis=1)


def closed_form(task, C=None):
    """With no `C`, on the network's own head, as published."""
    if C is None and task.network is not None:
        model = LastLayerPNML(task.network[-1:], head="9", method="closed_form")
    else:
        model = LastLayerPNML(method="closed_form", C=C or TEXT_HEAD_C)
    return model.fit(task.train[-1], task.rows.codes).assess(task.new[-1]).regret


def class_geometry(train, codes, shrinkage):
    """The class means, and the matrix that whitens the covariance that the classes share."""
    means = np.array([train[codes == code].mean(axis=0) for code in np.unique(codes)])
    spread = ShrunkCovariance(shrinkage=shrinkage).fit((train - means[codes]).astype(np.float64))
    return means, np.linalg.cholesky(spread.precision_)


def mahalanobis(task, shrinkage):
    """The distance to the nearest class mean."""
    train, new = features(task)
    means, whitening = class_geometry(train, task.rows.codes, shrinkage)
    return euclidean_distances(new @ whitening, means @ whitening).min(axis=1)


def laplace(task, C, variance):
    """Mutual information of label and weights, under the Hessian that our own shortcut uses."""
    train, new = features(task)
    genie = LastLayerPNML(C=C).fit(train, task.rows.codes)._genie
    if hasattr(genie, "spectra"):
        logits = new @ genie.weights + genie.intercepts
        roots = genie.class_axes * np.sqrt(genie.spectra(new))[:, None]
    else:
        rows = genie.fit.basis.features(new.astype(np.float64))[0]
        covariances = row_models(genie.fit, rows).covariances
        logits = np.pad(rows @ genie.fit.parameters.T, [(0, 0), (1, 0)])
        roots = np.pad(np.linalg.cholesky(covariances), [(0, 0), (1, 0), (0, 0)])
    noise = np.random.default_rng(0).standard_normal((roots.shape[2], 128)) * np.sqrt(variance)
    draws = softmax(logits[:, :, None] + roots @ np.hstack([noise, -noise]), axis=1)
    return entr(draws.mean(axis=2)).sum(axis=1) - entr(draws).sum(axis=1).mean(axis=1)


def neighbours(task, k, earlier=0.0):
    train, new = features(task, earlier)
    return NearestNeighbors(n_neighbors=k).fit(train).kneighbors(new)[0][:, -1]


def summed(task, *scores):
    """Each score in units of its spread over the new rows of known classes."""
    return sum(score / score[~task.rows.is_unseen].std() for score in scores)


def neighbours_and_energy(task, k, C, earlier=0.0):
    energy = -logsumexp(refitted_logits(task, C, earlier), axis=1)
    return summed(task, neighbours(task, k, earlier), energy)


def regret(task, earlier=0.0, **options):
    train, new = features(task, earlier)
    return LastLayerPNML(**options).fit(train, task.rows.codes).assess(new).regret


def whitened_regret(task, shrinkage):
    train, new = features(task)
    whitening = class_geometry(train, task.rows.codes, shrinkage)[1]
    return LastLayerPNML().fit(train @ whitening, task.rows.codes).assess(new @ whitening).regret


def neighbours_and_regret(task, k):
    return summed(task, neighbours(task, k), np.log(regret(task)))


def kernel_coordinates(train, new, power):
    """Under the kernel exp(-distance ** power): coordinates in the span of up to 1,300 training
    rows, and then the length of what lies outside it, which no training row has.
    """
    landmarks = train[:1300]
    gram, *products = (
        np.exp(-(euclidean_distances(rows, landmarks) ** power)) for rows in (landmarks, train, new)
    )
    factor = np.linalg.cholesky(gram + 1e-6 * np.eye(len(gram)))
    train, new = (solve_triangular(factor, each.T, lower=True).T for each in products)
    outside = np.sqrt((1 - np.vecdot(new, new)).clip(0))
    return np.pad(train, [(0, 0), (0, 1)]), np.c_[new, outside]


def random_features(train, new, gamma):
    sampler = RBFSampler(gamma=gamma, n_components=1024, random_state=0).fit(train)
    return sampler.transform(train), sampler.transform(new)


def kernel_regret(task, lift, C, earlier=0.0, **kernel):
    """Distances are in units of their root mean square among the training rows."""
    train, new = (rows.astype(np.float64) for rows in features(task, earlier))
    unit = np.sqrt(2 * train.var(axis=0).sum())
    train, new = lift(train / unit, new / unit, **kernel)
    model = LastLayerPNML(C=C, train_weight=C / 10, normalize=False)
    return model.fit(train, task.rows.codes).assess(new).regret


def across_layers(task, n_layers, twice_universal):
    """The largest regret of one head a layer, or the twice-universal bound that adds to it."""
    assessments = [
        LastLayerPNML().fit(train, task.rows.codes).assess(new)
        for train, new in zip(task.train[-n_layers:], task.new[-n_layers:], strict=True)
    ]
    price = logsumexp(np.max([each.log_proba for each in assessments], axis=0), axis=1)
    return np.max([each.regret for each in assessments], axis=0) + twice_universal * price


def _tried(score, **grid):
    return score, list(ParameterGrid(grid))


DEFAULT, LEADER = "regret, default settings", "nearest neighbours + energy"
TOP_SOFTMAX, CLOSED_FORM = "top softmax", "closed form, as published"
COMBINED = "nearest neighbours + regret"
_kernel_regret = partial(kernel_regret, lift=kernel_coordinates)
SCORES = {
    DEFAULT: _tried(regret),
    TOP_SOFTMAX: _tried(top_softmax),
    CLOSED_FORM: _tried(closed_form),
    "top softmax, refitted head": _tried(top_softmax, C=[0.3, 1, 3, 10]),
    "closed form, refitted head": _tried(closed_form, C=[1, 3, 10, 30]),
    "Mahalanobis": _tried(mahalanobis, shrinkage=[0.001, 0.1, 0.5, 0.9]),
    "Laplace, mutual information": _tried(laplace, C=[1, 3, 10, 30], variance=[0.1, 1]),
    "nearest neighbours": _tried(neighbours, k=[1, 3, 10]),
    LEADER: _tried(neighbours_and_energy, k=[1, 3, 10], C=[3, 30]),
    "nearest neighbours + energy, two layers joined": _tried(
        neighbours_and_energy, k=[1], C=[3, 30], earlier=[0.5, 1]
    ),
    "regret, tuned": _tried(regret, C=[2, 5, 10], train_weight=[1, 3, 10]),
    "regret, whitened within classes": _tried(whitened_regret, shrinkage=[0.1, 0.5, 0.9]),
    "regret, random features": _tried(
        partial(kernel_regret, lift=random_features), gamma=[0.3, 1], C=[100]
    ),
    "regret, kernel": _tried(_kernel_regret, power=[1, 2], C=[300]),
    "regret, two layers joined": _tried(regret, earlier=[0.5, 1]),
    "regret, kernel on two layers joined": _tried(
        _kernel_regret, power=[1, 2], C=[300], earlier=[0.5, 1]
    ),
    "regret, largest over layers": _tried(
        partial(across_layers, twice_universal=False), n_layers=[2, 3]
    ),
    "regret, twice-universal over layers": _tried(
        partial(across_layers, twice_universal=True), n_layers=[2, 3]
    ),
    COMBINED: _tried(neighbours_and_regret, k=[1, 3]),
}
