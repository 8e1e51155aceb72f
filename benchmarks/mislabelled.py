"""How well `suspect_labels` finds flipped labels in real tables, beside cleanlab.

python -m benchmarks.mislabelled [FILE.csv for each table's figures]

A tenth of the labels move to another class, drawn evenly. Every method gets the same encoded
columns and a logistic regression with C = 1. cleanlab scores five-fold out-of-sample probabilities,
as its tutorials do.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.markdown import print_table
from pnml import PNMLClassifier

MOST_ROWS, SEEDS, FLIPPED_SHARE = 500, range(5), 0.1
CLEANLAB_SCORES = {"cleanlab": "self_confidence", "cleanlab margin": "normalized_margin"}


def suspicions(X, y, seed):
    """Each method's score for each row: the higher, the more suspect."""
    scores = {"pnml": PNMLClassifier().fit(X, y).suspect_labels()["suspicion"].sort_index()}
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    plain = LogisticRegression(max_iter=1000)
    proba = cross_val_predict(plain, X, y, cv=folds, method="predict_proba")
    for name, method in CLEANLAB_SCORES.items():
        scores[name] = -get_label_quality_scores(y, proba, method=method)
    return scores


def trials(name):
    frame, labels = datasets.load(name)
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        rows = random.permutation(len(labels))[:MOST_ROWS]
        X = datasets.peer_encoder().fit_transform(frame.iloc[rows])
        y, classes = pd.factorize(labels.iloc[rows])
        flipped = random.permutation(len(y)) < round(FLIPPED_SHARE * len(y))
        y = (y + flipped * random.integers(1, len(classes), len(y))) % len(classes)
        y = np.unique(y, return_inverse=True)[1]  # a tiny class may have lost all its rows
        for method, score in suspicions(X, y, seed).items():
            yield {
                "table": name,
                "rows": len(y),
                "method": method,
                "AUROC": roc_auc_score(flipped, score),
                "AP": average_precision_score(flipped, score),
            }


def main():
    # Tables with tiny classes or few rows draw warnings from every method, and stay in the results.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        found = pd.DataFrame(
            [trial for name in datasets.names("classification") for trial in trials(name)]
        )
    means = found.pivot_table(["AUROC", "AP"], ["table", "rows"], "method", sort=False)
    means.columns = [f"{measure}, {method}" for measure, method in means.columns]
    print_table(means.mean().to_frame("mean of the tables").rename_axis("measure"), 3)
    if len(sys.argv) > 1:
        means.to_csv(sys.argv[1], float_format="%.3f")


if __name__ == "__main__":
    main()
