"""Faulty cells, rare classes and shifted batches on real tables: python -m benchmarks.verdicts

Name "cells", "rare" or "drift" to run one part. Every detector is compared at the score that 5%
of the same clean test rows exceed.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from benchmarks.datasets import ALL_TABLES, FRESH_TABLES, load, peer_encoder, split
from benchmarks.markdown import print_table
from pnml import TableClassifier, TableRegressor

RATE, TRAINING_ROWS, SPOILT_ROWS, BATCH_ROWS = 0.05, 400, 300, 400
# The novelty score was designed on the first list. It had not met the second.
DESIGNED_ON = """MASS/biopsy MASS/Pima.tr2 survival/pbc ISLR/Default palmerpenguins/penguins
    modeldata/ad_data modeldata/oils DAAG/ais sklearn/iris sklearn/wine sklearn/breast_cancer
    sklearn/diabetes ISLR/Hitters modeldata/meats datasets/airquality Stat2Data/ICU""".split()  # noqa: SIM905
FRESH = [name for name in FRESH_TABLES if name != "carData/TitanicSurvival"]  # it has one number
RARE_CLASS_TABLES = """ISLR/Default DAAG/nassCDS AER/HMDA modeldata/mlc_churn modeldata/hpc_data
    openintro/email modeldata/attrition""".split()  # noqa: SIM905
LONG_TABLES = [*RARE_CLASS_TABLES, "modeldata/credit_data", "modeldata/cells", "carData/Chile"]


def measurements(X):
    return [name for name in X if X[name].dtype.kind in "fi" and X[name].nunique() > 5]


def fitted(name, n_rows, seed=0, n_test=SPOILT_ROWS):
    """A model, its training rows and the test rows."""
    X, y = load(name)
    X = X.astype(dict.fromkeys(measurements(X), float))
    classifies = ALL_TABLES[name].task == "classification"
    train, test = split(y, n_rows, seed, stratify=classifies, n_test=n_test)
    model = TableClassifier() if classifies else TableRegressor()
    return model.fit(X.iloc[train], y.iloc[train]), X.iloc[train], X.iloc[test]


def spoilt(test, columns, rng):
    """For each kind of fault, rows with one such fault, and the columns that it touched."""
    rows = test.iloc[np.arange(SPOILT_ROWS) % len(test)]
    values, row = rows[columns].to_numpy(), np.arange(SPOILT_ROWS)
    # A gap or a zero stays as it is when multiplied, so other cells are chosen first.
    usable = np.nan_to_num(values) != 0
    first, second = np.argsort(-rng.random(values.shape) - usable, axis=1).T[:2]
    for fault in ("x10", "/10", "swapped"):
        changed, touched = values.copy(), [first, second if fault == "swapped" else first]
        if fault == "swapped":
            changed[row, first], changed[row, second] = values[row, second], values[row, first]
        else:
            changed[row, first] *= 10 if fault == "x10" else 0.1
        frame = rows.assign(**dict(zip(columns, changed.T, strict=True)))
        yield fault, frame, np.array(columns)[touched]


def peers(train):
    encoder = peer_encoder()
    features = encoder.fit_transform(train)
    gaussian, neighbours = LedoitWolf().fit(features), NearestNeighbors().fit(features)
    forest = IsolationForest(random_state=0).fit(features)

    def scores(frame):
        rows = encoder.transform(frame)
        return {
            "Mahalanobis": gaussian.mahalanobis(rows),
            "5 neighbours": neighbours.kneighbors(rows)[0].mean(axis=1),
            "isolation forest": -forest.score_samples(rows),
        }

    return scores


def faulty_cells(name):
    model, train, test = fitted(name, TRAINING_ROWS)
    others, clean = peers(train), model.assess(test)
    ordinary = {"novelty": clean.novelty, "regret": clean.regret, **others(test)}
    found = {("clean flagged", "verdict"): np.mean(clean.verdict == "unfamiliar")}
    for fault, frame, touched in spoilt(test, measurements(train), np.random.default_rng(0)):
        answers = model.assess(frame)
        scores = {"novelty": answers.novelty, "regret": answers.regret, **others(frame)}
        for detector, score in scores.items():
            limit = np.quantile(ordinary[detector], 1 - RATE, method="weibull")
            found[fault, detector] = np.mean(score > limit)
        caught = answers.verdict == "unfamiliar"
        leading = np.array([reason.split(" is ")[0] for reason in answers.reason])
        found[fault, "verdict"] = caught.mean()
        found[fault, "leads the reason"] = (leading == touched).any(axis=0)[caught].mean()
    return found


def cells():
    for title, names in [("designed on", DESIGNED_ON), ("fresh", FRESH)]:
        table = pd.DataFrame({name: faulty_cells(name) for name in names}).T
        by_table = table.loc[:, (slice(None), ["verdict"])].droplevel(1, axis=1)
        print_table(by_table.rename_axis(f"unfamiliar, {title}"), 2)
        means = table.mean().unstack(0, sort=False)
        print_table(means.rename_axis(f"mean of {len(names)} tables, {title}"), 3)


def rare():
    found = {}
    for name in RARE_CLASS_TABLES:
        model, _, test = fitted(name, 1000, n_test=3000)
        answers = model.assess(test)
        alerts = answers.prediction == load(name)[1].value_counts().idxmin()
        odd = answers.verdict == "unfamiliar"
        share = odd[alerts].mean() if alerts.any() else np.nan
        found[name] = {"alerts": alerts.sum(), "% of them unfamiliar": 100 * share}
        found[name]["% of all rows"] = 100 * odd.mean()
    print_table(pd.DataFrame(found).T.rename_axis("table"), 0)


def drift():
    found = {}
    for name in LONG_TABLES:
        model, train, test = fitted(name, TRAINING_ROWS, n_test=10_000)
        batches = [test.sample(BATCH_ROWS, random_state=seed) for seed in range(40)]
        columns, batch = measurements(train), batches[0]
        # Each column is tested by itself, so all can be changed in one batch.
        changed = {
            "stuck at its median": batch.assign(**train[columns].median()),
            "x2.2": batch.assign(**(batch[columns] * 2.2)),
            "/10": batch.assign(**(batch[columns] / 10)),
        }
        found[name] = {k: model.drift(v).shifted[columns].mean() for k, v in changed.items()}
        found[name]["clean batches"] = np.mean([model.drift(b).shifted.any() for b in batches])
    table = pd.DataFrame(found).T
    table.loc["mean"] = table.mean()
    print_table(table.rename_axis("share named"), 3)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {"cells": cells, "rare": rare, "drift": drift}
    for part in sys.argv[1:] or parts:
        parts[part]()
