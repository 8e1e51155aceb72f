"""The baseline: pNML by a loop of warm-started scikit-learn refits."""

import time
import warnings

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

TOLERANCES = 10.0 ** -np.arange(3, 13)


def solvers_for(X, y):
    """newton-cholesky holds a dense Hessian, which on wide data is too slow or too large."""
    return ["lbfgs", "newton-cholesky"] if X.shape[1] * (y.max() + 1) <= 1000 else ["lbfgs"]


def tight_fit(X, y):
    solver = "newton-cholesky" if len(solvers_for(X, y)) == 2 else "newton-cg"
    tol = 1e-12 if solver == "newton-cholesky" else 1e-10
    with warnings.catch_warnings(action="ignore"):
        return LogisticRegression(solver=solver, tol=tol, max_iter=10_000).fit(X, y)


def refit_pairs(X, y, pairs, base, solver, tol):
    """Yield the genie of each (row, label) pair, and the seconds that its refit took."""
    labels = np.append(y, 0)
    for row, label in pairs:
        # Stacking is not timed: a careful loop would overwrite the last row of one array.
        stacked = sparse.vstack([X, row], "csr") if sparse.issparse(X) else np.vstack([X, row])
        labels[-1] = label
        start = time.process_time()
        model = LogisticRegression(solver=solver, tol=tol, max_iter=10_000, warm_start=True)
        model.coef_, model.intercept_ = base.coef_.copy(), base.intercept_.copy()
        with warnings.catch_warnings(action="ignore"):
            model.fit(stacked, labels)
        seconds = time.process_time() - start
        yield model.predict_proba(row)[0, label], seconds


def exact_genie(X, y, pairs, base):
    return np.array([genie for genie, _ in refit_pairs(X, y, pairs, base, base.solver, base.tol)])


def fastest_refit(X, y, pairs, base, exact):
    """(seconds a refit, solver, worst error) of the fastest setting that stays within 1e-4."""
    best = np.inf, None, np.inf
    for solver in solvers_for(X, y):
        for tol in TOLERANCES:
            total = worst = 0.0
            refits = refit_pairs(X, y, pairs, base, solver, tol)
            for (genie, seconds), truth in zip(refits, exact, strict=True):
                total, worst = total + seconds, max(worst, abs(genie - truth))
                if worst > 1e-4 or total > best[0] * len(pairs):
                    break
            if worst <= 1e-4:
                if total < best[0] * len(pairs):
                    best = total / len(pairs), (solver, tol), worst
                break
    # Quick loops get the best of several runs, as pnml does.
    seconds, (solver, tol), worst = best
    for _ in range(int(1 / (seconds * len(pairs)))):
        again = [taken for _, taken in refit_pairs(X, y, pairs, base, solver, tol)]
        seconds = min(seconds, np.mean(again))
    return seconds, f"{solver} {tol:.0e}", worst
