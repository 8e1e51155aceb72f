"""The speed of the kernel models' refits. See docs/kernel-refits.md.

python -m benchmarks.kernel_refits [loop] [classes] [table]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.markdown import print_table
from benchmarks.refit_loop import fastest_refit
from benchmarks.timing import best_cpu_seconds, best_seconds
from pnml import PNMLClassifier, TableClassifier
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.posterior import Posterior
from pnml._solvers.dual.problem import DualProblem
from pnml.models import KernelLogistic

LOOP_PAIRS = 3
# Training rows, classes and new rows.
LOOP_CASES = (200, 2, 2000), (200, 5, 500), (1500, 2, 500), (1500, 5, 130)


def table(n_train, n_new, n_classes):
    X, y = make_classification(
        n_train + n_new, 10, n_informative=6, n_classes=n_classes, flip_y=0.05, random_state=0
    )
    X /= X.std(axis=0)
    return X[:n_train], y[:n_train], X[n_train:]


def loop(cases=LOOP_CASES):
    """A table estimator's kernel and C, against scikit-learn on the features of that kernel."""
    lines = {}
    for n_train, n_classes, n_new in cases:
        X, y, new = table(n_train, n_new, n_classes)
        fitted = TableClassifier().fit(X, y)._fitted()
        model, y = fitted.predictor.model, fitted.training.targets
        gram = model.prior.C * model.kernel.gram(model.points)
        cells = fitted.layout.read(pd.DataFrame(new, columns=fitted.frame.columns))
        cross, variance = (
            model.prior.C * part for part in model.kernel.against(cells, model.points)
        )
        problem = DualProblem(gram=gram, labels=y, weights=np.ones(n_train), n_classes=n_classes)
        posterior = Posterior(fit_dual(problem))

        factor = linalg.cholesky(gram, lower=True)
        inside = linalg.solve_triangular(factor, cross[:LOOP_PAIRS].T, lower=True).T
        rows = np.c_[inside, np.sqrt(variance[:LOOP_PAIRS] - (inside**2).sum(axis=1))]
        features, labels = np.c_[factor, np.zeros(n_train)], np.arange(LOOP_PAIRS) % n_classes
        base = LogisticRegression(solver="newton-cg", tol=1e-7).fit(features, y)
        genie = np.exp(posterior.refit(cross, variance).refits[1.0].log_genie)
        # The loop's tolerance is tightened until it agrees with pnml to 1e-4.
        pairs, ours = (
            list(zip(rows[:, None], labels, strict=True)),
            genie[range(LOOP_PAIRS), labels],
        )
        peer = fastest_refit(features, y, pairs, base, ours)[0]
        seconds = best_cpu_seconds(partial(posterior.refit, cross, variance)) / genie.size
        line = {"loop, ms a refit": 1000 * peer, "speed-up": peer / seconds}
        lines[f"{n_train:,}", n_classes] = line
    print_table(pd.DataFrame(lines).T.rename_axis(["training rows", "classes"]), 0)


def classes():
    """`KernelLogistic` on 1,600 rows. A factorisation is one Cholesky factor of the Gram matrix."""
    lines, matrix = {}, np.eye(1600) + 1
    factorisation = best_seconds(lambda: linalg.cholesky(matrix), repeats=3)
    for C in 1.0, 30.0:
        for n_classes, n_new in (2, 1000), (5, 200):
            X, y, new = table(1600, n_new, n_classes)
            start = time.perf_counter()
            model = PNMLClassifier(KernelLogistic(C)).fit(X, y)
            fit = time.perf_counter() - start
            model.assess(new[:2])
            seconds = best_seconds(lambda model=model, new=new: model.assess(new), budget=1.0)
            lines[C, n_classes] = {
                "fit, factorisations a class": fit / factorisation / n_classes,
                "assess, ms a row": 1000 * seconds / n_new,
            }
            two = lines[C, 2]["assess, ms a row"]
            lines[C, n_classes]["over two classes"] = 1000 * seconds / n_new / two
    print_table(pd.DataFrame(lines).T.rename_axis(["C", "classes"]), 2)


def whole_table():
    """`TableClassifier.assess`, with sets and verdicts."""
    lines = {}
    for n_train, n_classes, n_new in (800, 2, 5000), (300, 30, 40):
        X, y = make_classification(
            n_train + n_new, 10, n_informative=8, n_classes=n_classes, random_state=0
        )
        start = time.perf_counter()
        model = TableClassifier().fit(X[:n_train], y[:n_train])
        fit = time.perf_counter() - start
        seconds = best_seconds(lambda model=model, new=X[n_train:]: model.assess(new), budget=2.0)
        lines[n_train, n_classes] = {"fit, s": fit, "rows a second": n_new / seconds}
    print_table(pd.DataFrame(lines).T.rename_axis(["training rows", "classes"]), 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"loop": loop, "classes": classes, "table": whole_table}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
