"""The methods that vary all of a network's weights: their speed, and their AUROC on MNIST.

Runs on a GPU if there is one. Without one the AUROCs are very slow; --speed-only skips them.
"""

import argparse
import time
from copy import deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from benchmarks.markdown import print_table
from benchmarks.network_data import DEVICE, SEEDS, digits, trained_cnn
from benchmarks.network_quality import chosen
from benchmarks.timing import best_seconds
from pnml.torch import FineTunedPNML, LastLayerPNML, WeightBallNML

TRIED = {
    "FineTunedPNML, default settings": (FineTunedPNML, [{}]),
    "FineTunedPNML": (FineTunedPNML, [{"learning_rate": r} for r in (0.003, 0.01, 0.03, 0.1)]),
    "WeightBallNML": (WeightBallNML, [{"radius": r} for r in (0.01, 0.03, 0.1, 0.3)]),
    "LastLayerPNML, default settings": (partial(LastLayerPNML, head="9"), [{}]),
}


@cache
def auroc(make, seed, **settings):
    (network, rows), images = trained_cnn(seed), digits()[0]
    model = make(network.to(DEVICE), **settings).fit(images[rows.train], rows.codes)
    return 100 * roc_auc_score(rows.is_unseen, model.assess(images[rows.new]).regret)


def aurocs(name):
    make, candidates = TRIED[name]
    settings = chosen(candidates, lambda each, seed: auroc(make, seed, **each))
    found = [auroc(make, seed, **settings) for seed in SEEDS]
    print(f"{name}: {np.mean(found):.1f} with {settings}", flush=True)
    return {"mean": np.mean(found), "lowest": min(found), "highest": max(found)}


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-only", action="store_true")
    speed_only = parser.parse_args().speed_only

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
    if not speed_only:
        table = pd.DataFrame({name: aurocs(name) for name in TRIED})
        print_table(table.T.rename_axis("AUROC on MNIST"), 1)


if __name__ == "__main__":
    main()
