"""The methods that vary all of a network's weights: their speed, and their AUROC on MNIST.

Runs on a GPU if there is one. On a CPU the AUROCs are slow, so they come from a sample of rows.
"""

import argparse
import time
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from benchmarks.markdown import print_table
from benchmarks.network_data import DEVICE, SEEDS, digits, trained_cnn
from benchmarks.timing import best_seconds
from pnml.torch import FineTunedPNML, LastLayerPNML, WeightBallNML

ESTIMATORS = {
    "FineTunedPNML()": FineTunedPNML,
    "WeightBallNML(radius=0.1)": partial(WeightBallNML, radius=0.1),
    "LastLayerPNML()": partial(LastLayerPNML, head="9"),
}


def aurocs(seed, n_rows):
    """Every score sees the same rows, half of them of unseen digits."""
    (network, rows), images = trained_cnn(seed), digits()[0]
    known, unseen = rows.known[: n_rows // 2], rows.unseen[: n_rows // 2]
    new, network = images[np.r_[known, unseen]], network.to(DEVICE)
    scores = {
        name: make(network).fit(images[rows.train], rows.codes).assess(new).regret
        for name, make in ESTIMATORS.items()
    }
    with torch.no_grad():
        log_proba = network(new.to(DEVICE)).cpu().double().log_softmax(dim=1)
    scores["top softmax"] = -log_proba.amax(dim=1)
    is_unseen = np.arange(len(new)) >= len(known)
    return {name: 100 * roc_auc_score(is_unseen, score) for name, score in scores.items()}


def print_aurocs(n_rows):
    runs = pd.DataFrame([aurocs(seed, n_rows) for seed in SEEDS])
    leads = runs.sub(runs["top softmax"], axis=0)
    columns = {"mean": runs.mean(), "over top softmax": leads.mean(), "standard error": leads.sem()}
    print_table(pd.DataFrame(columns).rename_axis("AUROC on MNIST"), 1)


class Transformer(nn.Module):
    """Untrained, with the six layers of MiniLM and six classes."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(1000, 384), nn.Linear(384, 6)
        layers = [nn.TransformerEncoderLayer(384, 12, 1536, batch_first=True) for _ in range(6)]
        self.layers = nn.Sequential(*layers)

    def forward(self, tokens):
        return self.head(self.layers(self.words(tokens)).mean(dim=1))


def fine_tuning_loop(network, train, codes, new):
    """What a user would write in place of FineTunedPNML: a copy and five steps for each label."""
    device = next(network.parameters()).device
    for row in new.split(1):
        for label in torch.arange(6).split(1):
            copy = deepcopy(network)
            optimiser = torch.optim.SGD(copy.parameters(), lr=0.01)
            for batch in torch.arange(160).split(32):
                inputs, labels = torch.cat([train[batch], row]), torch.cat([codes[batch], label])
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(copy(inputs.to(device)), labels.to(device))
                loss.backward()
                optimiser.step()
            copy(row.to(device)).cpu()


def rows_a_second(work, new):
    """On as many rows as would take 3 s one by one. Each `work` ends by waiting for its device."""
    work(new[:1])
    start = time.perf_counter()
    work(new[:1])
    count = min(len(new), max(1, int(3 / (time.perf_counter() - start))))
    return count / best_seconds(partial(work, new[:count]), repeats=3, budget=2)


def speeds(network, head, train, codes, new):
    models = {
        "LastLayerPNML": LastLayerPNML(network, head=head),
        "FineTunedPNML": FineTunedPNML(network),
        "WeightBallNML": WeightBallNML(network, radius=0.1),
    }
    works = {name: model.fit(train, codes).assess for name, model in models.items()}
    works["a plain fine-tuning loop"] = partial(fine_tuning_loop, network, train, codes)
    return {name: rows_a_second(work, new) for name, work in works.items()}


def print_speeds():
    (cnn, rows), images = trained_cnn(SEEDS[0]), digits()[0]
    tokens, codes = torch.randint(1000, (2400, 32)), torch.tensor(rows.codes)
    cases = {
        "CNN": (cnn, "9", images[rows.train], codes, images[rows.new]),
        "transformer": (Transformer().eval(), "head", tokens[:400], codes[:400], tokens[400:]),
    }
    names = {"cpu": f"{torch.get_num_threads()} CPU threads"}
    if DEVICE == "cuda":
        names["cuda"] = torch.cuda.get_device_name()
    table = {
        f"{case}, {name}": speeds(network.to(device), *data)
        for case, (network, *data) in cases.items()
        for device, name in names.items()
    }
    print_table(pd.DataFrame(table).rename_axis("rows a second"), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["auroc", "speed"])
    parser.add_argument("--rows", type=int, default=100, help="new rows for each seed's AUROC")
    options = parser.parse_args()
    if options.measure == "auroc":
        print_aurocs(options.rows)
    else:
        print_speeds()


if __name__ == "__main__":
    main()
