import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from torch import nn

from pnml.torch import WeightBallNML
from tests.torch.networks import Recurrent, blobs, perceptron, seeded


@pytest.mark.parametrize("radius", [0.01, 0.5, 5.0])
def test_one_linear_logit_has_a_closed_form(radius, device):
    network, X = seeded(lambda: nn.Linear(4, 1)).double(), blobs(8)[0].double()
    logit = network(X).detach().numpy()
    reach = radius * np.sqrt((X.numpy() ** 2).sum(axis=1, keepdims=True) + 1)
    found = WeightBallNML(network.to(device), radius=radius).fit(X).assess(X)
    assert_allclose(found.genie, expit(np.hstack([-logit, logit]) + reach), atol=1e-10)
    assert found.converged.all()


def constrained_maximum(network, row, label, radius):
    centre = nn.utils.parameters_to_vector(network.parameters()).detach().numpy()

    def loss(move):
        first, bias, second, last = np.split(centre + move, [24, 30, 48])
        hidden = np.tanh(first.reshape(6, 4) @ row + bias)
        return -log_softmax(second.reshape(3, 6) @ hidden + last)[label]

    inside = {"type": "ineq", "fun": lambda move: radius**2 - move @ move}
    return np.exp(-minimize(loss, 0 * centre, method="SLSQP", constraints=inside, tol=1e-10).fun)


@pytest.mark.parametrize("radius", [0.1, 0.8])
def test_reaches_a_constrained_optimiser_from_below(radius, device):
    network, X = perceptron().double(), blobs(2)[0].double()
    expected = np.array(
        [[constrained_maximum(network, row, k, radius) for k in range(3)] for row in X.numpy()]
    )
    found = WeightBallNML(network.to(device), radius=radius).fit(X).assess(X).genie
    assert (found <= expected + 1e-7).all()
    assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("build", [perceptron, lambda: seeded(Recurrent)])
def test_leakage_grows_with_radius_and_steps(build, device):
    X = blobs(3)[0]
    leakage = [
        WeightBallNML(build().to(device), radius=radius, steps=steps).fit(X).assess(X).regret
        for radius, steps in [(1e-6, 5), (0.3, 5), (1.0, 1), (1.0, 20)]
    ]
    assert_allclose(leakage[0], 0, atol=1e-4)
    assert (np.diff(leakage, axis=0) >= 0).all()
    assert (leakage[-1] > leakage[1]).all()
    assert (leakage[-1] < np.log(3)).all()


def test_an_ascent_cut_short_is_marked():
    X = blobs(3)[0]
    assert not WeightBallNML(perceptron(), radius=1.0, steps=1).fit(X).assess(X).converged.any()


def test_a_confident_network_still_climbs():
    network = seeded(lambda: nn.Linear(4, 1))
    nn.init.constant_(network.bias, 200.0)
    X = torch.full((1, 4), 100.0)
    assert_allclose(WeightBallNML(network, radius=5.0).fit(X).assess(X).regret, np.log(2))


def test_nan_is_refused():
    X = blobs(3)[0]
    estimator = WeightBallNML(perceptron(), radius=0.1).fit(X)
    X[1, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN for row 1"):
        estimator.assess(X)
