"""Whether the bounds on excess error hold, and how much they say, where the truth is known.

Two standard normal columns. Under the correct model the log-odds are linear in them; under the
wrong one they also hold their product, which every method here leaves out.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pnml import PNMLClassifier
from pnml.models import LogisticRegion, Submodel

N_TRIALS, N_NEW = 100, 200
METHODS = {
    "ball": LogisticRegion(shape="ball"),
    "ellipsoid": LogisticRegion(shape="ellipsoid"),
    "likelihood": LogisticRegion(shape="likelihood"),
    "20 bootstrap refits": Submodel(LogisticRegression(C=np.inf), n_refits=20),
}
SETTINGS = [("correct", 100), ("correct", 3000), ("wrong", 3000)]


def true_probability(X, model):
    product = X.prod(axis=1) if model == "wrong" else 0.0
    return expit(0.3 + X @ [1.0, -1.5] + product)


def trial(method, model, n_train, seed):
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(n_train, 2)), rng.normal(size=(N_NEW, 2))
    y = rng.random(n_train) < true_probability(X, model)
    result, truth = PNMLClassifier(method).fit(X, y).assess(new), true_probability(new, model)
    excess = np.abs(2 * truth - 1) * (result.prediction != (truth > 0.5))
    sharp = result.sharp_error_bound
    means = [values.mean() for values in (excess, result.error_bound, sharp, sharp == 0)]
    return *means, (excess <= sharp).all()


def main():
    print(f"Means over {N_TRIALS} training sets, with {N_NEW} new rows each\n")
    print(
        "| model | training rows | region | true excess error | `error_bound` "
        "| `sharp_error_bound` | rows where it is 0 | training sets where it held for every row |"
    )
    print("|---" * 8 + "|")
    for model, n_train in SETTINGS:
        for name, method in METHODS.items():
            trials = [trial(method, model, n_train, seed) for seed in range(N_TRIALS)]
            excess, bound, sharp, settled, held = np.mean(trials, axis=0)
            print(
                f"| {model} | {n_train:,} | {name} | {excess:.4f} | {bound:.3f} | {sharp:.3f} "
                f"| {settled:.0%} | {held:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
