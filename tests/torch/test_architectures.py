"""Networks of other shapes than a plain stack of layers."""

import pickle
from functools import partial

import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from transformers import GPT2Config, GPT2ForSequenceClassification

import pnml
from pnml.torch import FineTunedPNML, LastLayerPNML, WeightBallNML
from tests.torch.networks import blobs, perceptron, seeded

X, y = blobs()
WHOLE = [partial(FineTunedPNML, steps=2), partial(WeightBallNML, radius=0.2, steps=2)]


def on_embeddings(rows):
    return LastLayerPNML().fit(rows.detach(), y).assess(rows.detach()).genie


def decoder():
    sizes = {"vocab_size": 20, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 2}
    config = GPT2Config(**sizes, num_labels=3, pad_token_id=0, bos_token_id=1, eos_token_id=1)
    return seeded(lambda: GPT2ForSequenceClassification(config)).eval()


def padded(side="right"):
    lengths = 2 + torch.arange(60) % 7
    mask = torch.arange(8) < lengths[:, None]
    mask = mask.flip(1) if side == "left" else mask
    ids = torch.randint(1, 20, (60, 8), generator=torch.Generator().manual_seed(0)) * mask
    last = torch.full((60,), 7) if side == "left" else lengths - 1
    return {"input_ids": ids, "attention_mask": mask.long()}, last


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_decoder_is_read_at_its_last_real_token(side, device):
    network, (inputs, last) = decoder(), padded(side)
    expected = on_embeddings(network.transformer(**inputs).last_hidden_state[range(60), last])
    with torch.inference_mode():
        model = LastLayerPNML(network.to(device), head="score", batch_size=16).fit(inputs, y)
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.assess(inputs).genie, expected, atol=1e-4)
    assert torch.is_grad_enabled()


def test_a_saved_model_of_all_the_tokens_keeps_its_answers(tmp_path):
    network, inputs = decoder(), padded()[0]
    states = network.transformer(**inputs).last_hidden_state.detach().flatten(1)
    pnml.save(LastLayerPNML().fit(states, y), tmp_path / "head.pnml")
    loaded = pnml.load(tmp_path / "head.pnml").set_params(encoder=network, head="score")
    assert_allclose(loaded.assess(inputs).genie, on_embeddings(states), atol=1e-4)


class Averaging(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(20, 5), nn.Linear(5, 3)

    def forward(self, input_ids, attention_mask):
        shares = (attention_mask / attention_mask.sum(dim=1, keepdim=True))[:, :, None]
        return (self.head(self.words(input_ids)) * shares).sum(dim=1).log_softmax(dim=1)


def test_scores_averaged_over_tokens_give_the_mean_of_the_real_ones():
    network, inputs = seeded(Averaging), padded()[0]
    means = torch.stack([network.words(ids[ids > 0]).mean(dim=0) for ids in inputs["input_ids"]])
    found = LastLayerPNML(network, head="head").fit(inputs, y).assess(inputs)
    assert_allclose(found.genie, on_embeddings(means), atol=1e-4)


class OwnDropout(nn.Module):
    def forward(self, steps):
        return nn.functional.dropout(steps, 0.5, self.training), None


@pytest.mark.parametrize(
    "build",
    [
        partial(nn.LSTM, 2, 3, num_layers=2, dropout=0.5, batch_first=True),
        partial(nn.GRU, 2, 3, num_layers=2, dropout=0.5, batch_first=True),
        OwnDropout,
    ],
)
def test_hidden_dropout_in_a_function_is_stopped(build):
    layer = seeded(build)
    model = LastLayerPNML(lambda rows: layer(rows.reshape(-1, 2, 2))[0])
    with pytest.raises(ValueError, match=f"{type(layer).__name__} in training mode"):
        model.fit(X, y)
    layer.eval()
    model.fit(X, y)
    layer.train()
    with pytest.raises(ValueError, match="in training mode"):
        model.assess(X)


def test_a_function_may_draw_numbers_that_do_not_reach_its_output():
    network = perceptron()
    model = LastLayerPNML(lambda rows: network(rows) + 0 * torch.rand(1)).fit(X, y)
    assert_allclose(model.assess(X).genie, on_embeddings(network(X)), atol=1e-6)


@pytest.mark.parametrize("head", ["2", "module.2"])
def test_a_head_is_found_inside_data_parallel(head, device):
    model = LastLayerPNML(nn.DataParallel(perceptron().to(device)), head=head).fit(X, y)
    assert_allclose(model.assess(X).genie, on_embeddings(perceptron()[:2](X)), atol=1e-4)


@pytest.mark.parametrize("make", WHOLE)
def test_data_parallel_changes_no_refit(make, device):
    plain = perceptron().to(device)
    expected = make(plain).fit(X, y).assess(X[:3]).genie
    for network in nn.DataParallel(plain), nn.Sequential(nn.DataParallel(plain[:2]), plain[2]):
        assert_allclose(make(network).fit(X, y).assess(X[:3]).genie, expected, atol=1e-6)


@pytest.mark.parametrize("make", WHOLE)
def test_sparse_gradients_change_no_refit(make):
    ids, found = padded()[0]["input_ids"], []
    for sparse in False, True:
        bag = seeded(partial(nn.EmbeddingBag, 20, 3, sparse=sparse))
        found.append(make(bag).fit(ids, y).assess(ids[:3]))
        assert bag.sparse is sparse
    assert_allclose(found[0].genie, found[1].genie)
    assert (found[1].regret > 0).all()
