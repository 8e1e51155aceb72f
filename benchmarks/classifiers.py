"""The speed of Threshold, Isotonic and pALG, each beside a peer, on one thread."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from venn_abers import VennAbers

from benchmarks.timing import best_seconds
from pnml import PNMLClassifier
from pnml.models import Isotonic, Threshold

# Each estimator, with enough new rows to take a few tenths of a second.
WRAPPED = {
    "naive Bayes": (GaussianNB(), 100),
    "nearest neighbours": (KNeighborsClassifier(), 60),
    "forest": (RandomForestClassifier(20, min_samples_leaf=5, random_state=0), 5),
    "gradient boosting": (HistGradientBoostingClassifier(max_iter=10, random_state=0), 4),
    "MLP": (MLPClassifier(16, solver="lbfgs", alpha=3.0, tol=1e-2, random_state=0), 10),
    "Pipeline on a frame": (make_pipeline(StandardScaler(), LogisticRegression()), 20),
}


def line(job, peer, seconds, peer_seconds, difference=None):
    gap = "" if difference is None else f"{difference:.0e}"
    cells = f"{seconds:.3g} | {peer} | {peer_seconds:.3g} | {seconds / peer_seconds:.3g} | {gap}"
    print(f"| {job} | {cells} |", flush=True)


def in_turns(ours, peer, rounds=5):
    """The best time of each. Taking turns shares any drift in the machine's speed between them."""
    times = [[best_seconds(work, repeats=1) for work in (ours, peer)] for _ in range(rounds)]
    return np.min(times, axis=0)


def threshold(n_rows=1_000_000):
    random = np.random.default_rng(0)
    x, new = random.random((2, n_rows), dtype=np.float32)  # as a tree would round them
    y = (random.random(n_rows) < np.where(x < 0.5, 0.2, 0.8)).astype(int)
    classifier = PNMLClassifier(Threshold())
    seconds = best_seconds(lambda: classifier.fit(x, y).assess(new), repeats=2)

    # A stump searches the same class, and pNML needs one for each row and label.
    def stumps():
        stump, rows = DecisionTreeClassifier(criterion="log_loss", max_depth=1), np.r_[x, new[0]]
        return [
            stump.fit(rows[:, None], np.r_[y, label]).predict_proba(new[:1, None])[0, label]
            for label in (0, 1)
        ]

    refits = []
    peer_seconds = n_rows * best_seconds(lambda: refits.append(stumps()), repeats=1)
    difference = np.abs(classifier.assess(new[:1]).genie - refits).max()
    job = f"`Threshold`, {n_rows:,} by {n_rows:,}, with fit"
    line(job, "refitted stumps, scaled from one row", seconds, peer_seconds, difference)


def isotonic(n_rows=100_000):
    random = np.random.default_rng(0)
    scores, new = random.random((2, n_rows))
    y = (random.random(n_rows) < scores**2).astype(int)

    def ours():
        return PNMLClassifier(Isotonic()).fit(scores, y).predict_proba(new)

    def peer():
        calibrator = VennAbers()
        with warnings.catch_warnings(action="ignore"):
            calibrator.fit(np.column_stack([1 - scores, scores]), y)
        return calibrator.predict_proba(np.column_stack([1 - new, new]))[0]

    job = f"`Isotonic`, {n_rows:,} by {n_rows:,}, with fit"
    line(job, "venn-abers", *in_turns(ours, peer, rounds=2), np.abs(ours() - peer()).max())


def bare_loop(estimator, X, y, new):
    genie = np.empty((len(new), 2))
    for place in range(len(new)):
        row = new[place : place + 1]
        joined = pd.concat([X, row]) if isinstance(X, pd.DataFrame) else np.vstack([X, row])
        for label in (0, 1):
            refit = clone(estimator).fit(joined, np.append(y, label))
            genie[place, label] = refit.predict_proba(row)[0, label]
    return genie


def wrapped(name):
    estimator, n_new = WRAPPED[name]
    frame, y = load_breast_cancer(return_X_y=True, as_frame=True)
    rows = frame if "frame" in name else scale(frame)
    X, y, new = rows[:400], y[:400].to_numpy(), rows[400 : 400 + n_new]
    fitted = PNMLClassifier(estimator).fit(X, y)
    difference = np.abs(fitted.assess(new).genie - bare_loop(estimator, X, y, new)).max()
    times = in_turns(lambda: fitted.assess(new), lambda: bare_loop(estimator, X, y, new), rounds=25)
    line(f"pALG, {name}, {n_new} rows", "a bare loop", *times, difference)


def main():
    print("| job | seconds | peer | peer's seconds | ours / peer's | largest difference |")
    print("|---|---:|---|---:|---:|---:|")
    with threadpool_limits(1):
        threshold()
        isotonic()
        for name in WRAPPED:
            wrapped(name)


if __name__ == "__main__":
    main()
