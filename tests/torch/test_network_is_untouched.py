"""No estimator changes the caller's network, inputs or random state."""

from functools import partial

import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import TensorDataset

from pnml.torch import FineTunedPNML, LastLayerPNML, WeightBallNML
from tests.torch.networks import blobs, seeded

ESTIMATORS = [
    partial(LastLayerPNML, head="5"),
    partial(LastLayerPNML, head="5", method="closed_form"),
    partial(FineTunedPNML, steps=2, learning_rate=0.1),
    partial(WeightBallNML, radius=0.2, steps=3),
]


def mid_training(device):
    """Mixed modes, a frozen weight, gradients waiting, and a layer that writes to its input."""

    def build():
        layers = [nn.ReLU(inplace=True), nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout()]
        network = nn.Sequential(*layers, nn.Tanh(), nn.Linear(6, 3))
        network[1].bias.requires_grad_(False)
        network[4].eval()
        network(blobs()[0]).square().sum().backward()
        return network.to(device)

    return seeded(build)


def snapshot(network):
    return {
        "values": {name: value.tolist() for name, value in network.state_dict().items()},
        "weights": [
            (id(w), w.device, w.requires_grad, None if w.grad is None else w.grad.tolist())
            for w in network.parameters()
        ],
        "layers": [(m.training, len(m._forward_pre_hooks)) for m in network.modules()],
        "random": torch.get_rng_state().tolist(),
    }


@pytest.mark.parametrize("make", ESTIMATORS)
def test_fit_and_assess_leave_everything_as_it_was(make, device):
    network, (X, y) = mid_training(device), blobs()
    X, before = X.to(device), snapshot(network)
    estimator = make(network).fit(TensorDataset(X, y)).calibrate(X[:9], false_alarm_rate=0.1)
    assert estimator.flag(X[:3]).shape == (3,)
    with pytest.raises(RuntimeError):
        estimator.assess(X[:, :3])
    assert snapshot(network) == before
    assert torch.equal(X.cpu(), blobs()[0])


@pytest.mark.parametrize("make", ESTIMATORS)
def test_later_training_and_gradient_modes_change_no_answer(make, device):
    network, (X, y) = mid_training(device), blobs()
    with torch.inference_mode():
        estimator = make(network).fit(X, y)
        first = estimator.assess(X[:3].clone()).genie
    assert_allclose(make(network).fit(X, y).assess(X[:3]).genie, first, atol=1e-6)
    torch.optim.SGD(network.parameters(), lr=1.0).step()
    assert_allclose(estimator.assess(X[:3]).genie, first, atol=1e-6)


def test_a_function_is_stopped_before_it_updates_statistics():
    network, (X, y) = mid_training("cpu"), blobs()
    before = snapshot(network)
    with pytest.raises(ValueError, match="BatchNorm1d in training mode"):
        LastLayerPNML(lambda inputs: network[1:5](inputs)).fit(X, y)
    assert snapshot(network) == before


@pytest.mark.parametrize("make", ESTIMATORS)
def test_inputs_stream_to_the_networks_device(make, device):
    network, (X, y), seen = mid_training(device), blobs(), []
    network[1].register_forward_pre_hook(lambda _, args: seen.append(args[0].device.type))
    estimator = make(network).fit(X, y)

    def stream():
        for batch in X[:6].split(2):
            seen.clear()
            yield batch
            assert set(seen) == {device}  # so each batch is run before the next is asked for

    assert_allclose(estimator.assess(stream()).genie, estimator.assess(X[:6]).genie, atol=1e-5)
