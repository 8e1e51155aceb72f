"""Datasets and loaders give each row whole, and with its own label."""

import random

import datasets
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.utils.data import DataLoader, Dataset, Sampler, TensorDataset, default_collate

from pnml.torch import FineTunedPNML, LastLayerPNML
from tests.torch.networks import Reader, blobs, seeded, tokens

X, y = blobs()
MIXED = np.random.default_rng(0).permutation(60)


class Rows(Dataset):
    def __init__(self, rows):
        self.rows = list(rows)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, position):
        return self.rows[position]


class Order(Sampler):
    def __init__(self, shuffles):
        self.shuffles = shuffles

    def __iter__(self):
        return iter(random.Random(0).sample(range(60), 60) if self.shuffles else range(60))


@pytest.mark.parametrize(
    "order",
    [
        lambda: {"sampler": MIXED.tolist(), "batch_size": 8},
        lambda: {"sampler": torch.tensor(MIXED), "batch_size": 8},
        lambda: {"sampler": iter(MIXED), "batch_size": 8},
        lambda: {"sampler": Order(shuffles=True), "batch_size": 8},
        lambda: {"batch_sampler": [part.tolist() for part in np.split(MIXED, 6)]},
        lambda: {"sampler": np.split(MIXED, 6), "batch_size": None},
    ],
)
def test_no_sampler_can_part_rows_from_their_labels(order):
    with pytest.raises(ValueError, match="y cannot be matched"):
        LastLayerPNML().fit(DataLoader(X, **order()), y)
    model = LastLayerPNML().fit(DataLoader(TensorDataset(X, y), **order()))
    assert_allclose(model.assess(X).genie, LastLayerPNML().fit(X, y).assess(X).genie, atol=1e-6)
    with pytest.warns(UserWarning, match="will not line up"):
        model.assess(DataLoader(X, **order()))


@pytest.mark.parametrize("sampler", [Order(shuffles=False), range(0, 60, 2)])
def test_a_sampler_that_keeps_the_order_takes_y(sampler):
    rows = list(sampler)
    model = LastLayerPNML().fit(DataLoader(X, sampler=sampler, batch_size=8), y[rows])
    assert_allclose(model.assess(X).genie, LastLayerPNML().fit(X[rows], y[rows]).assess(X).genie)


TOKENS = tokens(60, 12)
COLUMNS = {name: value.tolist() for name, value in TOKENS.items()} | {"label": y.tolist()}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]


@pytest.mark.parametrize(
    "source",
    [
        lambda: Rows(RECORDS),
        lambda: DataLoader(Rows(RECORDS), batch_size=12),  # as many rows as tokens
        lambda: datasets.Dataset.from_dict(COLUMNS | {"text": ["some words"] * 60}),
        lambda: datasets.Dataset.from_dict(COLUMNS).with_format("torch"),
        lambda: datasets.Dataset.from_dict(COLUMNS).to_iterable_dataset(),
        lambda: DataLoader(datasets.Dataset.from_dict(COLUMNS), batch_size=7),
    ],
)
def test_lists_of_tokens_and_a_label_column(source):
    network = seeded(Reader)
    expected = LastLayerPNML(network, head="head").fit(TOKENS, y).assess(TOKENS).genie
    model = LastLayerPNML(network, head="head", batch_size=25).fit(source())
    assert_allclose(model.assess(source()).genie, expected, atol=1e-6)


def test_fine_tuning_reads_a_hugging_face_dataset():
    table = datasets.Dataset.from_dict(COLUMNS | {"text": ["some words"] * 60})
    model, plain = (FineTunedPNML(seeded(Reader), steps=2) for _ in range(2))
    expected = plain.fit(TOKENS, y).assess({name: ids[:3] for name, ids in TOKENS.items()})
    assert_allclose(model.fit(table).assess(table.select(range(3))).genie, expected.genie)


@pytest.mark.parametrize("width", [2, 4])
def test_rows_that_are_bare_lists(width):
    rows = X[:, :width].double()
    expected = LastLayerPNML().fit(rows, y).assess(rows).genie
    model = LastLayerPNML().fit(Rows(zip(rows.tolist(), y.tolist(), strict=True)))
    assert_allclose(model.assess(Rows(rows.tolist())).genie, expected)


def test_lists_of_several_lengths_reach_a_function_whole():
    words = Rows((["a"] * (1 + row % 4) + ["b"] * (row % 2), row % 2) for row in range(20))
    model = LastLayerPNML(lambda rows: [[row.count("a"), row.count("b")] for row in rows], C=100)
    assert model.fit(words).predict(words).tolist() == [0, 1] * 10


def test_lists_that_a_loaders_own_function_transposed_are_refused():
    pairs = Rows(zip(X.tolist(), y.tolist(), strict=True))
    loader = DataLoader(pairs, batch_size=10, collate_fn=lambda rows: default_collate(rows))
    with pytest.raises(ValueError, match="4 inputs and 10 labels"):
        LastLayerPNML().fit(X, y).assess(loader)
