"""LastLayerPNML's shortcut on 50,000 x 384 embeddings of 100 classes, against scikit-learn's fit.

The embeddings are synthetic: classes around Gaussian centres, with a decaying spectrum.
"""

import resource
import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.markdown import print_table
from benchmarks.timing import best_seconds
from pnml.torch import LastLayerPNML

N_TRAIN, N_NEW, WIDTH, N_CLASSES = 50_000, 2_000, 384, 100


def embeddings(separation):
    rng = np.random.default_rng(0)
    labels = rng.integers(N_CLASSES, size=N_TRAIN + N_NEW)
    rows = rng.standard_normal((len(labels), WIDTH), dtype=np.float32)
    rows += separation * rng.standard_normal((N_CLASSES, WIDTH), dtype=np.float32)[labels]
    rows *= (np.arange(WIDTH) + 5.0) ** -0.5
    return normalize(rows + 0.05), labels


def measured(separation):
    rows, labels = embeddings(separation)
    train, new = (rows[:N_TRAIN], labels[:N_TRAIN]), rows[N_TRAIN:]
    model = LastLayerPNML()
    fit = best_seconds(partial(model.fit, *train))
    assess = best_seconds(partial(model.assess, new))
    peers = [LogisticRegression(C=C, max_iter=1000) for C in (model.C, 1.0)]
    same_fit, default_fit = (best_seconds(partial(peer.fit, *train)) for peer in peers)
    return {
        "accuracy": model.score(new, labels[N_TRAIN:]),
        "fit, s": fit,
        "over scikit-learn, same C": fit / same_fit,
        "over scikit-learn, C = 1": fit / default_fit,
        "rows a second": round(N_NEW / assess),
    }


def main():
    classes = {"overlapping": 0.17, "close": 0.25, "far apart": 1.0}
    table = pd.DataFrame({name: measured(separation) for name, separation in classes.items()})
    print_table(table.T.rename_axis("classes"), 2)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"Peak memory of the process, data and scikit-learn included: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
