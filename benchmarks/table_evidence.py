"""Whether the table classifier's regret and probability intervals mean what they say.

python -m benchmarks.table_evidence [intervals] [retraining]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import spearmanr

from benchmarks import datasets
from benchmarks.markdown import print_table
from pnml import TableClassifier

# The logits of all classes but the first, from the first four of the standard normal columns.
TRUTHS = {
    "linear": lambda a, b, c, d: [a - 0.8 * b + 0.5 * c],
    "strong": lambda a, b, c, d: [3 * a - 2 * b],
    "weak": lambda a, b, c, d: [0.5 * a],
    "rare class": lambda a, b, c, d: [a + 0.5 * b - 2.5],
    "curved": lambda a, b, c, d: [2 * np.sin(1.5 * a) + b**2 - 1],
    "step": lambda a, b, c, d: [2.5 * (a > 0) - 1.25 + 0.5 * b],
    "interaction": lambda a, b, c, d: [1.5 * a * b + c],
    "three classes": lambda a, b, c, d: [1.5 * a, b**2 - 1 + c],
}
REPEATS = {100: 8, 600: 3}
TABLES = [
    "modeldata/mlc_churn",
    "DAAG/spam7",
    "modeldata/wa_churn",
    "survival/flchain",
    "DAAG/dengue",
    "modeldata/credit_data",
]
N_ROWS, N_RETRAINED, N_BOOTSTRAPS = 200, 30, 200


def draw(truth, n_rows, rng):
    X = rng.normal(size=(n_rows, 6))
    proba = softmax(np.column_stack([np.zeros(n_rows), *truth(*X.T[:4])]), axis=1)
    return X, (rng.random((n_rows, 1)) > proba.cumsum(axis=1)).sum(axis=1), proba


def intervals():
    """How often the 90% interval holds the true probability, and its mean width."""
    rows = []
    for name, truth in TRUTHS.items():
        for n_rows, repeats in REPEATS.items():
            for seed in range(repeats):
                rng = np.random.default_rng(100 + seed)
                model = TableClassifier().fit(*draw(truth, n_rows, rng)[:2])
                new, _, proba = draw(truth, 300, rng)
                lower, upper = np.moveaxis(model.assess(new).proba_interval(), 2, 0)
                holds = (lower <= proba) & (proba <= upper)
                rows.append((name, n_rows, holds.mean(), np.mean(upper - lower)))
    found = pd.DataFrame(rows, columns=["truth", "rows", "holds", "width"])
    table = found.pivot_table(index="truth", columns="rows", sort=False)
    table.columns = [f"{measure}, {n_rows} rows" for measure, n_rows in table.columns]
    table.loc["mean"] = table.mean()
    return table


def spread(probabilities):
    """On the arcsine scale, where a share's sampling error does not depend on its size."""
    return np.std(np.arcsin(np.sqrt(probabilities)), axis=0).mean(axis=1)


def correlations(name):
    """Rank correlations with the spread of models that are trained on other rows of the table."""
    X, y = datasets.load(name)
    rng = np.random.default_rng(0)
    new, own, others = np.split(rng.permutation(len(y)), [300, 300 + N_ROWS])

    def answers(rows):
        return TableClassifier().fit(X.iloc[rows], y.iloc[rows]).assess(X.iloc[new])

    retrained = [answers(rng.choice(others, N_ROWS, replace=False)) for _ in range(N_RETRAINED)]
    probabilities = np.array([found.proba for found in retrained])
    bootstrap = spread([answers(rng.choice(own, N_ROWS)).proba for _ in range(N_BOOTSTRAPS)])
    of_each = [
        spearmanr(found.regret, spread(np.delete(probabilities, place, axis=0)))[0]
        for place, found in enumerate(retrained)
    ]
    return {
        f"regret, mean of {N_RETRAINED} training sets": np.mean(of_each),
        "regret, one set": spearmanr(answers(own).regret, spread(probabilities))[0],
        f"{N_BOOTSTRAPS} bootstrap fits, that set": spearmanr(bootstrap, spread(probabilities))[0],
    }


def retraining():
    table = pd.DataFrame({name: correlations(name) for name in TABLES}).T.rename_axis("table")
    table.loc["mean"] = table.mean()
    return table


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["intervals", "retraining"]:
        print_table({"intervals": intervals, "retraining": retraining}[part](), 2)
