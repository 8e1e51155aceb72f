"""Time of ``PNMLRegressor.assess`` beside scikit-learn's ``predict(return_std=True)``.

Run as ``python -m benchmarks.regression_speed``. Both sides have one thread.
"""

from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_seconds
from pnml import PNMLRegressor
from pnml.models import Kernel, Linear

# Training rows, columns and new rows.
SHAPES = {
    Linear: [
        (400, 10, 1),
        (400, 10, 1_000),
        (1_000, 2, 1_000_000),
        (10_000, 50, 100_000),
        (5_000, 500, 10_000),
        (200, 2_000, 2_000),
    ],
    Kernel: [(400, 10, 1), (50, 1, 100_000), (400, 10, 10_000), (2_000, 50, 5_000)],
}


def peer(model, width):
    if model is Linear:
        return BayesianRidge()
    return GaussianProcessRegressor(RBF(np.sqrt(width / 2)), alpha=1.0, optimizer=None)


def main():
    print("| model | training set | new rows | assess (ms) | peer | peer (ms) | times as fast |")
    print("|---|---|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    for model, shapes in SHAPES.items():
        for n_train, width, n_new in shapes:
            X, new = rng.normal(size=(n_train, width)), rng.normal(size=(n_new, width))
            y = X @ rng.normal(size=width) + rng.normal(size=n_train)
            ours, theirs = PNMLRegressor(model()).fit(X, y), peer(model, width).fit(X, y)
            own, other = (
                1e3 * best_seconds(work, repeats=50, budget=1.0)
                for work in (partial(ours.assess, new), partial(theirs.predict, new, True))
            )
            print(
                f"| {model.__name__} | {n_train:,} x {width:,} | {n_new:,} | {own:.3g} "
                f"| {type(theirs).__name__} | {other:.3g} | {other / own:.1f} |"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
