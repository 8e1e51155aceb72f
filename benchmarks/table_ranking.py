"""What to label next: `rank_for_labelling` against random and least-confident choice.

python -m benchmarks.table_ranking [--splits 3] [--jobs 2] [--save FILE.csv]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import FRESH_TABLES, TABLES, load, names, split
from benchmarks.markdown import print_table
from benchmarks.table_quality.cases import GROUPS, log_loss
from pnml import TableClassifier

FIRST_ROWS, ADDED_ROWS, POOL_ROWS = 20, 20, 300
STRATEGIES = ("ranking", "random", "least confident")


def trial(name, seed):
    """Log-loss and accuracy on other rows, after each strategy has added rows from a pool."""
    X, y = load(name)
    y = np.unique(y, return_inverse=True)[1]
    first, others = split(y, FIRST_ROWS, seed, n_test=2 * POOL_ROWS)
    pool, test = np.array_split(others, 2)
    scores = {}
    with warnings.catch_warnings(action="ignore"):
        model = TableClassifier().fit(X.iloc[first], y[first])
        doubtful = pool[np.argsort(model.predict_proba(X.iloc[pool]).max(axis=1), kind="stable")]
        orders = model.rank_for_labelling(X.iloc[pool]).index, pool, doubtful
        for strategy, order in zip(STRATEGIES, orders, strict=True):
            rows = np.r_[first, order[:ADDED_ROWS]]
            proba = TableClassifier().fit(X.iloc[rows], y[rows]).predict_proba(X.iloc[test])
            scores[f"loss {strategy}"] = log_loss(proba, y[test])
            scores[f"accuracy {strategy}"] = np.mean(proba.argmax(axis=1) == y[test])
    return {"table": name} | dict(sorted(scores.items(), key=lambda item: "loss" not in item[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--save", help="write each table's figures to this CSV file")
    options = parser.parse_args()
    large = [n for n in names("classification", TABLES | FRESH_TABLES) if len(load(n)[1]) >= 150]
    rows = Parallel(n_jobs=options.jobs)(
        delayed(trial)(name, seed) for name in large for seed in range(options.splits)
    )
    by_table = pd.DataFrame(rows).groupby("table", sort=False).mean()
    means = {
        f"mean of {group} tables": by_table[by_table.index.isin(list(tables))].mean()
        for group, tables in GROUPS.items()
    }
    print_table(pd.DataFrame(means).rename_axis("measure"), 3)
    if options.save:
        by_table.to_csv(options.save, float_format="%.3f")


if __name__ == "__main__":
    main()
