"""`Logistic` beside a loop of scikit-learn refits, one thread on each side.

python -m benchmarks.solver                      the five main workloads
python -m benchmarks.solver wide text large      or any by name
"""

import sys
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks import refit_loop, workloads
from benchmarks.products import count_products, matrix_multiply_rate
from benchmarks.timing import best_cpu_seconds, peak_megabytes
from pnml import PNMLClassifier
from pnml.models import Logistic


def sampled_pairs(n_rows, n_classes):
    """(row, label) for every label of the first rows, or for evenly spaced labels of many."""
    labels = np.unique(np.linspace(0, n_classes - 1, min(n_classes, 10)).astype(int))
    return [(row, label) for row in range(n_rows) for label in labels]


def measure(name, rate):
    X, y, new, n_timed = workloads.ALL[name]()
    n_classes, n_new = y.max() + 1, new.shape[0]
    classifier = PNMLClassifier(Logistic(C=1.0))
    classifier.fit(X[:99, :2], y[:99] % 2).assess(new[:2, :2])  # loads the compiler
    megabytes = peak_megabytes(lambda: classifier.fit(X, y).assess(new))
    genie = classifier.assess(new).genie
    per_row = best_cpu_seconds(lambda: classifier.assess(new), repeats=200) / n_new
    flops, passes = count_products(classifier, new)
    fit = best_cpu_seconds(lambda: classifier.fit(X, y))

    sample = sampled_pairs(n_timed, n_classes)
    pairs = [(new[row : row + 1], label) for row, label in sample]
    base = refit_loop.tight_fit(X, y)
    exact = refit_loop.exact_genie(X, y, pairs, base)
    refit, setting, their_error = refit_loop.fastest_refit(X, y, pairs, base, exact)
    error = np.abs(genie[tuple(np.transpose(sample))] - exact).max()
    peer = LogisticRegression(solver=refit_loop.solvers_for(X, y)[-1])
    speed_up = refit * n_classes / per_row
    cells = (
        f"{name}, {X.shape[0]:,} x {X.shape[1]:,}, {n_classes} classes",
        f"{1e3 * refit * n_classes:,.1f} ({setting})",
        f"{1e3 * per_row:.3g}",
        f"{speed_up:,.0f}x",
        f"{passes / genie.size:.2f}",
        f"{flops / n_new / per_row / rate:.0%}",
        f"{error:.0e} / {their_error:.0e}",
        f"{megabytes:,.0f}",
        f"{fit / best_cpu_seconds(lambda: peer.fit(X, y)):.2f} ({peer.solver})",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return speed_up


def main(names):
    print(
        "| training set | loop, ms a row | pnml, ms a row | speed-up | passes a pair "
        "| share of the rate | worst error, pnml / loop | peak MB | fit over scikit-learn's |\n"
        "|---|---|---|---|---|---|---|---|---|"
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rate = matrix_multiply_rate()
        speed_ups = [measure(name, rate) for name in names]
    print(f"\nGeometric mean speed-up: {np.exp(np.mean(np.log(speed_ups))):,.0f}x")
    print(f"Matrix-multiply rate: {rate / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main(sys.argv[1:] or workloads.MAIN)
