"""The splits of the public tables, and how an answer to one is scored."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import datasets

LEVEL = 0.9
SIZES = (40, 100, 800)
TEST_ROWS = 500
# A model that gives the true label less is charged as if it gave this, so that no one row decides.
LEAST_PROBABILITY = 1e-4
GROUPS = {
    "design": datasets.TABLES | datasets.LARGE_TABLES,
    "fresh": datasets.FRESH_TABLES | datasets.FRESH_LARGE_TABLES,
}

load = cache(datasets.load)


class Case(NamedTuple):
    """One split. Labels are numbered from 0, and `n_classes` is 0 for a numeric target."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    n_classes: int


def has_size(name, n_train):
    """A third of the rows must be left for testing. The least size takes fewer rows if it must."""
    return n_train == SIZES[0] or n_train <= 2 * len(load(name)[1]) // 3


def make_case(name, n_train, seed):
    X, y = load(name)
    if datasets.ALL_TABLES[name].task == "regression":
        y, n_classes = y.to_numpy(dtype=float), 0
    else:
        classes, y = np.unique(y, return_inverse=True)
        n_classes = len(classes)
    train, test = datasets.split(y, n_train, seed, stratify=n_classes > 0, n_test=TEST_ROWS)
    return Case(X.iloc[train], y[train], X.iloc[test], y[test], n_classes)


def folds(case, n_folds=5):
    """Folds that share out each class. A class of one row is never held out."""
    fold = np.arange(len(case.y)) % n_folds
    if case.n_classes:
        fold[np.argsort(case.y, kind="stable")] = fold.copy()
        fold[np.bincount(case.y)[case.y] == 1] = -1
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def log_loss(proba, codes):
    return -np.log(proba[np.arange(len(codes)), codes].clip(LEAST_PROBABILITY)).mean()


def set_scores(sets, codes):
    return {"coverage": sets[np.arange(len(codes)), codes].mean(), "size": sets.sum(axis=1).mean()}


def number_scores(predictions, lower, upper, y):
    """The interval score is Gneiting and Raftery's: the width, and a charge for each miss."""
    missed_by = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    top_fifth = np.argsort(predictions, kind="stable")[-len(y) // 5 :]
    return {
        "loss": np.sqrt(np.mean((predictions - y) ** 2)),
        "coverage": np.mean(missed_by == 0),
        "top coverage": np.mean(missed_by[top_fifth] == 0),
        "size": np.mean(upper - lower),
        "interval score": np.mean(upper - lower + 2 / (1 - LEVEL) * missed_by),
    }
