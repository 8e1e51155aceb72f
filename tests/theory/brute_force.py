"""The papers' definitions, written out with loops, and values that were derived independently."""

import json
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, rel_entr

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def random_table(seed, shape, *, zeros=False):
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
    if zeros:
        table[(rng.random(shape) < 0.5) & (table < table.max(axis=-1, keepdims=True))] = 0
    return table / table.sum(axis=-1, keepdims=True)


def labellings(n_points, n_classes=2):
    return list(product(range(n_classes), repeat=n_points))


def multinomial_likelihood(y):
    return prod(list(y).count(label) / len(y) for label in y)


def barrier_likelihood(x, y):
    x, y = np.asarray(x), np.asarray(y)
    return max(multinomial_likelihood(y[x <= b]) * multinomial_likelihood(y[x > b]) for b in x)


def table_likelihood(table, x, y):
    return max(prod(hypothesis[x, list(y)]) for hypothesis in table)


def loo_regret(likelihood, proba, y):
    """Eq. 5, from the best likelihood and each point's prediction."""
    return np.log(likelihood / prod(proba[t][label] for t, label in enumerate(y))) / len(y)


def loo_minimax(likelihoods):
    """Problem (6) as it is posed: a free prediction for each point and labelling of the others."""
    n_points, size = likelihoods.ndim, len(likelihoods)
    shape = (n_points, *likelihoods.shape)
    possible = likelihoods > 0

    def room(variables):
        logits = variables[1:].reshape(shape)
        log_proba = sum(log_softmax(logits[t], axis=t) for t in range(n_points))
        return variables[0] - (np.log(likelihoods[possible]) - log_proba[possible]) / n_points

    start = np.r_[np.log(size), np.zeros(prod(shape))]
    found = minimize(
        lambda variables: variables[0],
        start,
        constraints={"type": "ineq", "fun": room},
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return found.fun


def expected_regrets(table, x, predict):
    """R_N of eq. 25 for each hypothesis. `predict` maps training labels to a distribution."""
    regrets = np.zeros(len(table))
    for y in labellings(len(x) - 1, table.shape[2]):
        chances = np.array([prod(hypothesis[list(x[:-1]), list(y)]) for hypothesis in table])
        if (possible := chances > 0).any():
            divergences = rel_entr(table[possible, x[-1]], predict(y)).sum(axis=1)
            regrets[possible] += chances[possible] * divergences
    return regrets


def bayes_mixture(table, prior, x, y):
    """Eq. 26."""
    weights = prior * [prod(hypothesis[list(x[:-1]), list(y)]) for hypothesis in table]
    return weights @ table[:, x[-1]] / weights.sum()
