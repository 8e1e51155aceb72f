from copy import deepcopy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pnml.torch import FineTunedPNML
from tests.torch.networks import Reader, Recurrent, blobs, perceptron, seeded, tokens


def plain_genie(network, X, y, new, *, steps, learning_rate, train_weight=1.0):
    """One copy of the network for each row and label, trained by PyTorch's own SGD."""
    genie = np.empty((len(new), 3))
    weights = torch.tensor([train_weight] * len(y) + [1.0], dtype=torch.float64)
    for row, label in np.ndindex(genie.shape):
        copy = deepcopy(network)
        optimiser = torch.optim.SGD(copy.parameters(), lr=learning_rate)
        inputs, labels = torch.cat([X, new[[row]]]), torch.cat([y, torch.tensor([label])])
        for _ in range(steps):
            optimiser.zero_grad()
            losses = nn.functional.cross_entropy(copy(inputs), labels, reduction="none")
            (losses @ weights / weights.sum()).backward()
            optimiser.step()
        genie[row, label] = copy(new[[row]]).softmax(dim=1)[0, label].item()
    return genie


def frozen_body():
    network = perceptron()
    network[0].requires_grad_(False)
    return network


@pytest.mark.parametrize("train_weight", [1.0, 0.2])
@pytest.mark.parametrize("build", [perceptron, frozen_body, lambda: seeded(Recurrent)])
def test_matches_plain_fine_tuning(build, train_weight, device):
    (X, y), new = blobs(12), blobs(3, seed=1)[0]
    network, X, new = build().double(), X.double(), new.double()
    options = {"steps": 3, "learning_rate": 0.5, "train_weight": train_weight}
    expected = plain_genie(network, X, y, new, **options)
    found = FineTunedPNML(network.to(device), **options).fit(X, y).assess(new)
    assert_allclose(found.genie, expected, atol=1e-10)
    assert_allclose(found.regret, np.log(expected.sum(axis=1)), atol=1e-10)


def test_the_seed_alone_decides_the_batches():
    X, y = blobs()

    def regret(*data, seed):
        estimator = FineTunedPNML(perceptron(), batch_size=4, learning_rate=0.3, random_state=seed)
        return estimator.fit(*data).assess(X[:4]).regret

    first = regret(X, y, seed=1)
    assert_array_equal(regret(DataLoader(TensorDataset(X, y), batch_size=7), seed=1), first)
    assert_array_equal(regret(X.numpy(), y.tolist(), seed=1), first)
    assert abs(regret(X, y, seed=2) - first).max() > 1e-4


def test_a_row_does_not_depend_on_its_neighbours():
    X, y = blobs()
    estimator = FineTunedPNML(perceptron(), learning_rate=0.3).fit(X, y)
    assert_allclose(estimator.assess(X[3:4]).genie, estimator.assess(X[:9]).genie[3:4], atol=1e-6)


def test_one_logit_means_two_named_classes():
    X, y = blobs(n_classes=2)
    names = np.array(["well", "ill"])
    estimator = FineTunedPNML(perceptron(1), classes=names, learning_rate=1e-9).fit(X, names[y])
    expected = perceptron(1)(X).sigmoid().detach()[:, 0]
    assert_allclose(estimator.assess(X).to_frame()["p_ill"], expected, atol=1e-6)


def test_padding_of_token_batches_makes_no_difference(device):
    network = seeded(Reader).to(device)
    short, long = (tokens(6, length) | {"labels": torch.arange(6) % 3} for length in (3, 5))
    padded = short | {key: nn.functional.pad(short[key], (0, 2)) for key in tokens(1, 1)}
    ragged, even = (
        FineTunedPNML(network, learning_rate=0.1).fit(iter([first, long])).assess(tokens(2, 4))
        for first in (short, padded)
    )
    assert_allclose(ragged.genie, even.genie, atol=1e-5)
    assert (even.regret > 0.01).all()


def test_progress_goes_to_standard_error(capsys):
    X, y = blobs()
    FineTunedPNML(perceptron(), progress=True).fit(X, y).assess(X[:2])
    shown = capsys.readouterr()
    assert "100%" in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be a whole number"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"classes": ["a", "b"]}, "each of the 3 outputs"),
        ({"classes": ["a", "b", "c"]}, "label . is not among"),
        ({"network": nn.Sequential(perceptron(), nn.Softmax(dim=1))}, "Remove its final softmax"),
        ({"network": nn.Flatten()}, "no weights"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_fitted(options, message):
    estimator = FineTunedPNML(**{"network": perceptron()} | options)
    with pytest.raises(ValueError, match=message):
        estimator.fit(*blobs())
    with pytest.raises(NotFittedError):
        estimator.assess(blobs()[0])


def test_nan_is_refused_with_its_row():
    X, y = blobs()
    estimator = FineTunedPNML(perceptron()).fit(X, y)
    X[2, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN for row 2"):
        estimator.assess(X[:4])
