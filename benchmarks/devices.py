"""Refits on a PyTorch device against one CPU thread, in rows a second, with the widest genie gap.

A GPU needs thousands of rows at once, so the new rows are repeated with a little noise.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.markdown import print_table
from benchmarks.timing import best_seconds
from pnml import PNMLClassifier
from pnml.models import KernelLogistic, Logistic
from pnml.torch import LastLayerPNML


def _embeddings():
    X, y, new, _ = workloads.synthetic(5000, 384, 10, 200, 1)
    return normalize(X), y, normalize(new), 1


def _wrapping(model):
    return lambda device: PNMLClassifier(model(device=device))


CASES = {
    "digits": (workloads.ALL["digits"], _wrapping(Logistic)),
    "50 classes": (workloads.ALL["classes"], _wrapping(Logistic)),
    "last layer": (
        _embeddings,
        lambda device: LastLayerPNML(method="exact", batch_size=4096, device=device),
    ),
    "kernel": (partial(workloads.synthetic, 1500, 20, 2, 200, 1), _wrapping(KernelLogistic)),
}


def rate(model, rows):
    """The answers come back as NumPy arrays, so the time includes the wait for the device."""
    model.assess(rows[:2])
    return len(rows) / best_seconds(partial(model.assess, rows), repeats=3)


def measured(case, device, n_rows):
    load, make = CASES[case]
    X, y, new, _ = load()
    rows = np.resize(new, (n_rows, X.shape[1]))
    rows = rows + 0.01 * X.std(axis=0) * np.random.default_rng(0).standard_normal(rows.shape)
    on_cpu, on_device, few = make("cpu").fit(X, y), make(device).fit(X, y), rows[:200]
    with threadpool_limits(1):
        slow = rate(on_cpu, few)
    fast = rate(on_device, rows)
    gap = np.abs(on_device.assess(few).genie - on_cpu.assess(few).genie).max()
    return {"one CPU thread": slow, device: fast, "ratio": fast / slow, "gap x 1e6": 1e6 * gap}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    options = parser.parse_args()
    table = {case: measured(case, options.device, options.rows) for case in options.case or CASES}
    print_table(pd.DataFrame(table).T.rename_axis("rows a second"), 1)


if __name__ == "__main__":
    main()
