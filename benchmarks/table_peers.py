"""The cases of the table benchmark, and what other libraries score on them."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from firthmodels import FirthLogisticRegression
from mapie.classification import CrossConformalClassifier, SplitConformalClassifier
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut

from benchmarks.datasets import FRESH_TABLES, TABLES, load, names, peer_encoder, split

ALPHAS = np.logspace(-4, 4, 17)


class Case(NamedTuple):
    """One split. `spoilt` is test rows with one cell times 10, in the columns `culprits`."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    spoilt: pd.DataFrame
    culprits: np.ndarray


_loaded = cache(load)


def cases(tables, task, seeds):
    """The arguments of `make_case`. A table too small for 120 training rows is run once."""
    for name in names(task, tables):
        for n_train in (40, 120) if len(_loaded(name)[1]) > 60 else (40,):
            yield from ((name, n_train, seed) for seed in seeds)


def make_case(name, n_train, seed):
    X, y = _loaded(name)
    stratify = (TABLES | FRESH_TABLES)[name].task == "classification"
    train, test = split(y, n_train, seed, stratify=stratify)
    y = y.to_numpy()
    return Case(X.iloc[train], y[train], X.iloc[test], y[test], *_spoil(X, test, seed))


def _spoil(X, rows, seed):
    """Slip the decimal point in one cell a row: not a zero, a gap or a column of two values."""
    columns = [name for name in X.select_dtypes("number") if X[name].nunique() > 2]
    cells = X[columns].iloc[rows].to_numpy(dtype=float, copy=True)
    eligible = np.nan_to_num(cells) != 0
    rows, cells, eligible = (part[eligible.any(axis=1)] for part in (rows, cells, eligible))
    if not len(rows):
        return X.iloc[:0], np.array([])
    chosen = (np.random.default_rng(seed).random(cells.shape) * eligible).argmax(axis=1)
    cells[np.arange(len(cells)), chosen] *= 10
    numbers = pd.DataFrame(cells, columns=columns, index=X.index[rows])
    spoilt = pd.concat([X.iloc[rows].drop(columns=columns), numbers], axis=1)
    return spoilt[X.columns], np.array(columns)[chosen]


def auroc(clean, spoilt):
    return roc_auc_score(np.repeat([0, 1], [len(clean), len(spoilt)]), np.r_[clean, spoilt])


def log_loss(proba, codes):
    return -np.log(proba[np.arange(len(codes)), codes].clip(1e-15)).mean()


def set_scores(method, sets, codes):
    covered = sets[np.arange(len(codes)), codes]
    return {f"coverage {method}": covered.mean(), f"size {method}": sets.sum(axis=1).mean()}


def interval_scores(method, ends, y):
    covered = (ends[:, 0] <= y) & (y <= ends[:, 1])
    return {f"coverage {method}": covered.mean(), f"size {method}": np.diff(ends).mean()}


def peer_scores(name, n_train, seed):
    """Each peer's figures for one case. A peer that refuses the case has none."""
    case = make_case(name, n_train, seed)
    encoder = peer_encoder().fit(case.X)
    X, X_test = encoder.transform(case.X), encoder.transform(case.X_test)
    if (TABLES | FRESH_TABLES)[name].task == "regression":
        peers, y, y_test = [_split_interval, _jackknife], case.y, case.y_test
    else:
        classes, y = np.unique(case.y, return_inverse=True)
        y_test = np.searchsorted(classes, case.y_test)
        peers = [_tuned, _sigmoid, _firth, _split_sets, _cross_sets]
    scores = {}
    with warnings.catch_warnings(action="ignore"):
        for peer in peers:
            try:
                scores |= peer(X, y, X_test, y_test)
            except (ValueError, np.linalg.LinAlgError):
                continue
        if len(case.spoilt) and _tuned in peers:
            scores |= _detectors(X, y, X_test, encoder.transform(case.spoilt))
    return scores


def _logistic():
    return LogisticRegression(max_iter=1000)


def _folds(y, n_folds=5):
    """Stratified folds that keep a class of one row in training, so that peers can run."""
    fold = np.empty(len(y), dtype=int)
    fold[np.argsort(y, kind="stable")] = np.arange(len(y)) % n_folds
    fold[np.bincount(y)[y] == 1] = -1
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def _tuned(X, y, X_test, y_test):
    model = LogisticRegressionCV(
        cv=_folds(y), scoring=lambda fit, X, y: -log_loss(fit.predict_proba(X), y), max_iter=1000
    )
    return {"loss tuned": log_loss(model.fit(X, y).predict_proba(X_test), y_test)}


def _sigmoid(X, y, X_test, y_test):
    model = CalibratedClassifierCV(_logistic(), method="sigmoid", cv=_folds(y))
    return {"loss sigmoid": log_loss(model.fit(X, y).predict_proba(X_test), y_test)}


def _firth(X, y, X_test, y_test):
    # It needs two classes, and independent columns that are fewer than the rows.
    if y.max() > 1 or X.shape[1] >= len(X):
        return {}
    _, spread, directions = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    span = directions[spread > 1e-8 * spread[0]].T
    model = FirthLogisticRegression(backend="numpy").fit(X @ span, y)
    return {"loss Firth": log_loss(model.predict_proba(X_test @ span), y_test)}


def _split_sets(X, y, X_test, y_test):
    train, held = _folds(y, 3)[0]
    model = SplitConformalClassifier(_logistic(), prefit=False).fit(X[train], y[train])
    sets = model.conformalize(X[held], y[held]).predict_set(X_test)[1][..., 0]
    return set_scores("split", sets, y_test)


def _cross_sets(X, y, X_test, y_test):
    model = CrossConformalClassifier(_logistic(), random_state=0).fit_conformalize(X, y)
    return set_scores("cross", model.predict_set(X_test)[1][..., 0], y_test)


def _detectors(X, y, clean, spoilt):
    forest, logistic = IsolationForest(random_state=0).fit(X), _logistic().fit(X, y)
    scorers = {
        "Mahalanobis": LedoitWolf().fit(X).mahalanobis,
        "forest": lambda rows: -forest.score_samples(rows),
        "top": lambda rows: -logistic.predict_proba(rows).max(axis=1),
    }
    return {f"auroc {name}": auroc(score(clean), score(spoilt)) for name, score in scorers.items()}


def _split_interval(X, y, X_test, y_test):
    cut = 2 * len(y) // 3
    model = SplitConformalRegressor(RidgeCV(ALPHAS), prefit=False).fit(X[:cut], y[:cut])
    ends = model.conformalize(X[cut:], y[cut:]).predict_interval(X_test)[1][..., 0]
    return interval_scores("split", ends, y_test)


def _jackknife(X, y, X_test, y_test):
    model = CrossConformalRegressor(Ridge(RidgeCV(ALPHAS).fit(X, y).alpha_), cv=LeaveOneOut())
    ends = model.fit_conformalize(X, y).predict_interval(X_test)[1][..., 0]
    return interval_scores("jackknife+", ends, y_test)
