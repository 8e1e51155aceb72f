"""The network's own logits as the offset, and classes that only the network knows."""

from functools import cache

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.preprocessing import normalize
from torch import nn

import pnml
from pnml.torch import LastLayerPNML
from tests.torch.networks import blobs, perceptron

X, y = blobs(90)
NEW, NEW_LABELS = blobs(300, seed=1)
METHODS = [{}, {"hessian": "kronecker"}, {"method": "exact"}, {"method": "closed_form"}]


@cache
def trained(n_outputs=3):
    network = perceptron(n_outputs).double()
    optimiser = torch.optim.Adam(network.parameters(), lr=0.05)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits(network, X), y % max(n_outputs, 2)).backward()
        optimiser.step()
    return network.requires_grad_(False)


def logits(network, rows):
    found = network(rows.double())
    return nn.functional.pad(found, (1, 0)) if found.shape[1] == 1 else found


def refitted(network, rows, labels, weights, C):
    """The last row's log-probabilities, once a ridge correction to the logits is fitted."""
    features = normalize(network[:2](rows.double()).numpy())
    offsets = logits(network, rows).numpy()
    n_classes = offsets.shape[1]
    ridge = (2 if n_classes == 2 else 1) / C

    def objective(flat):
        log_proba = log_softmax(offsets + features @ flat.reshape(-1, n_classes), axis=1)
        residuals = weights[:, None] * (np.exp(log_proba) - np.eye(n_classes)[labels])
        value = ridge * flat @ flat / 2 - weights @ log_proba[np.arange(len(rows)), labels]
        return value, ridge * flat + (features.T @ residuals).ravel()

    best = minimize(objective, np.zeros(6 * n_classes), jac=True, tol=1e-10).x
    return log_softmax(offsets[-1] + features[-1] @ best.reshape(-1, n_classes))


@pytest.mark.parametrize(("n_outputs", "left_out"), [(3, None), (1, None), (3, 1), (3, 0)])
def test_refits_equal_brute_force(n_outputs, left_out, device):
    network, labels = trained(n_outputs), (y % max(n_outputs, 2)).numpy()
    rows, labels = X[labels != left_out], labels[labels != left_out]
    weights = np.r_[np.ones(len(rows)), 1 / 3]
    expected = [
        [
            refitted(network, torch.cat([rows, row]), np.r_[labels, label], weights, 1)[label]
            for label in range(max(n_outputs, 2))
        ]
        for row in NEW[:3, None]
    ]
    for how, tolerance in zip(METHODS[:3], [2e-3, 1e-2, 1e-4], strict=True):
        model = LastLayerPNML(network, head="2", own_logits=True, device=device, **how)
        found = model.fit(rows, labels).assess(NEW[:3])
        assert_allclose(found.genie, np.exp(expected), atol=tolerance)


def test_the_closed_form_takes_the_real_logits():
    network = trained()
    z = nn.functional.normalize(network[:2](X.double()))
    p, h = logits(network, X).softmax(dim=1), (z @ torch.linalg.pinv(z.T @ z) @ z.T).diag()[:, None]
    model = LastLayerPNML(network, head="2", method="closed_form", own_logits=True).fit(X, y)
    assert_allclose(model.assess(X).genie, p / (p + (1 - p) * p ** (h / (1 + h))), atol=1e-9)


def test_the_networks_probabilities_survive_a_few_rows():
    own = nn.functional.cross_entropy(logits(trained(), NEW), NEW_LABELS).item()
    kept, lost = (
        LastLayerPNML(trained(), head="2", own_logits=keep, C=1).fit(X[:6], y[:6]).assess(NEW)
        for keep in (True, False)
    )
    assert kept.log_loss(NEW_LABELS).mean() < 1.03 * own < lost.log_loss(NEW_LABELS).mean()


@pytest.mark.parametrize("options", METHODS)
def test_a_class_that_fit_lacks_is_still_predicted_and_saved(options, tmp_path):
    model = LastLayerPNML(trained(), head="2", **options).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.mean(model.predict(NEW[NEW_LABELS == 1]) == 1) > 0.6
    pnml.save(model, tmp_path / "head.pnml")
    embedded = trained()[:2](NEW[:5].double())
    found = pnml.load(tmp_path / "head.pnml").assess(embedded)
    assert_allclose(found.genie, model.assess(NEW[:5]).genie)


def test_the_labels_of_another_task_are_not_taken_for_the_heads():
    labels = (X[:, 3] > 0).long()
    model = LastLayerPNML(trained(), head="2").fit(X, labels)
    assert (model.classes_.tolist(), model.own_logits_) == ([0, 1], False)


def test_classes_name_the_outputs_in_their_order():
    names = np.array(["owl", "cat", "dog"])
    by_position = LastLayerPNML(trained(), head="2", own_logits=True).fit(X, y)
    by_name = LastLayerPNML(trained(), head="2", own_logits=True, classes=names.tolist())
    assert (
        by_name.fit(X, names[y]).predict(NEW).tolist() == names[by_position.predict(NEW)].tolist()
    )
    assert_allclose(by_name.predict_proba(NEW), by_position.predict_proba(NEW))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"head": None}, y, "name its last nn.Linear"),
        ({"head": "1"}, y, "name its last nn.Linear"),
        ({}, np.array(["a", "b", "c"])[y], "give that of each output in `classes`"),
        ({"classes": ["a", "b"]}, y, "each of the 3 outputs"),
        ({"classes": [0, 1, 5]}, y, "label 2 is not among"),
    ],
)
def test_what_cannot_be_matched_to_the_head_is_refused(options, labels, message):
    with pytest.raises(ValueError, match=message):
        LastLayerPNML(trained(), **{"head": "2", "own_logits": True, **options}).fit(X, labels)
