import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import pnml
from pnml.torch import LastLayerPNML
from tests.torch.networks import Reader, blobs, perceptron, seeded, tokens

X, y = blobs()


def by_hand(embeddings):
    rows = embeddings.detach().numpy()
    return LastLayerPNML().fit(rows, y.numpy()).assess(rows).genie


@pytest.mark.parametrize(
    "data",
    [
        lambda: (X, y),
        lambda: (X.double().numpy(), y.tolist()),
        lambda: (list(X), y),
        lambda: (TensorDataset(X, y),),
        lambda: (DataLoader(TensorDataset(X, y), batch_size=7, shuffle=True),),
        lambda: (DataLoader(X, batch_size=7), y),
        lambda: (zip(X.split(9), y.split(9), strict=True),),
    ],
)
def test_every_kind_of_input_gives_the_embeddings_answer(data, device):
    expected = by_hand(perceptron()[:2](X))
    network = perceptron().to(device)
    for model in LastLayerPNML(network[:2]), LastLayerPNML(network, head="2"):
        model.fit(*data())
        assert_allclose(model.assess(DataLoader(X, batch_size=16)).genie, expected, atol=1e-4)


def test_tokens_reach_the_network_by_keyword(device):
    network, inputs = seeded(Reader), tokens(60, 4)
    expected = by_hand(
        (network.words(inputs["input_ids"]) * inputs["attention_mask"][..., None]).sum(1)
    )
    model = LastLayerPNML(network.to(device), head="head", batch_size=7)
    assert_allclose(model.fit(inputs | {"labels": y}).assess(inputs).genie, expected, atol=1e-4)


@pytest.mark.parametrize("as_method", [True, False])
def test_texts_reach_encode_as_lists_of_the_batch_size(as_method):
    sizes = []

    class Letters(nn.Module):
        def encode(self, texts):
            sizes.append((type(texts), len(texts)))
            return np.array([[text.count(letter) for letter in "ab"] for text in texts])

    texts = pd.Series(["aa", "aab", "bb", "abb", "b"], index=list("vwxyz"))
    encoder = Letters().encode if as_method else Letters()
    model = LastLayerPNML(encoder, batch_size=3).fit(texts, [0, 0, 1, 1, 1])
    assert sizes == [(list, 3), (list, 2)]
    assert model.assess(texts).to_frame().prediction.equals(pd.Series([0, 0, 1, 1, 1], texts.index))


def test_half_precision_is_embedded_and_widened(device):
    model = LastLayerPNML(perceptron().to(device, torch.bfloat16), head="2").fit(X, y)
    assert_allclose(model.assess(X).genie, by_hand(perceptron()[:2](X)), atol=0.03)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_closed_form_takes_the_networks_head_and_a_file_keeps_it(n_outputs, device, tmp_path):
    network, labels = perceptron(n_outputs).double(), y % max(n_outputs, 2)
    with torch.no_grad():
        z = nn.functional.normalize(network[:2](X.double()))
        logits = network[2](z)
    p = (torch.cat([0 * logits, logits], dim=1) if n_outputs == 1 else logits).softmax(dim=1)
    h = (z @ torch.linalg.pinv(z.T @ z) @ z.T).diag()[:, None]
    expected = p / (p + (1 - p) * p ** (h / (1 + h)))

    model = LastLayerPNML(network.to(device), head="2", method="closed_form").fit(X, labels)
    pnml.save(model, tmp_path / "head.pnml")
    loaded = pnml.load(tmp_path / "head.pnml")
    with pytest.raises(ValueError, match="set_params"):
        loaded.assess(X)
    assert_allclose(loaded.assess(z).genie, expected, atol=1e-9)
    assert_allclose(
        loaded.set_params(encoder=network, head="2").assess(X).genie, expected, atol=1e-9
    )
    with pytest.raises(ValueError, match="positions of its outputs"):
        model.fit(X, labels + 1)


def test_a_wrong_head_is_told_the_likely_one():
    with pytest.raises(ValueError, match="last linear layer is '2'"):
        LastLayerPNML(perceptron(), head="fc").fit(X, y)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_network_embeds_but_has_no_head_to_name():
    scripted = torch.jit.script(perceptron())
    found = LastLayerPNML(scripted).fit(X, y).assess(X)
    assert_allclose(found.genie, by_hand(perceptron()(X)), atol=1e-4)
    with pytest.raises(TypeError, match="scripted"):
        LastLayerPNML(scripted, head="2").fit(X, y)


def test_a_list_of_pairs_is_told_to_use_a_loader():
    with pytest.raises(ValueError, match="pairs in a DataLoader"):
        LastLayerPNML(perceptron()).fit(list(zip(X, y, strict=True)))


def test_shuffling_cannot_misalign_rows_silently():
    shuffled = DataLoader(X, batch_size=8, shuffle=True)
    with pytest.raises(ValueError, match="shuffles"):
        LastLayerPNML().fit(shuffled, y)
    with pytest.raises(ValueError, match="disagrees"):
        LastLayerPNML().fit(TensorDataset(X, y), y.sort().values)
    with pytest.warns(UserWarning, match="will not line up"):
        LastLayerPNML().fit(X, y).assess(shuffled)
