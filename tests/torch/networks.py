"""Small networks and data for the tests of pnml.torch."""

import torch
from torch import nn


def blobs(n_rows=60, seed=0, n_classes=3):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(n_rows) % n_classes
    return torch.randn(n_rows, 4, generator=generator) + 2 * torch.eye(4)[labels], labels


def seeded(build):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build()


def perceptron(n_outputs=3):
    return seeded(lambda: nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, n_outputs)))


class Recurrent(nn.Module):
    """vmap cannot run this, so its variants go one at a time."""

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTM(2, 5, batch_first=True), nn.Linear(5, 3)

    def forward(self, inputs):
        return self.head(self.cell(inputs.reshape(len(inputs), 2, 2))[0][:, -1])


class Reader(nn.Module):
    """Takes keyword arguments and texts of any length, as a transformer does."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(10, 5), nn.Linear(5, 3)

    def forward(self, input_ids, attention_mask):
        return self.head((self.words(input_ids) * attention_mask[:, :, None]).sum(dim=1))


def tokens(n_rows, length, seed=0):
    ids = torch.randint(10, (n_rows, length), generator=torch.Generator().manual_seed(seed))
    return {"input_ids": ids, "attention_mask": (ids > 0).long()}
