"""A table estimator beside a tuned linear model and a guess, on rows that none has seen."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.linear import Encoder
from pnml._tables.fitting import fit_part
from pnml._validation.holdout import Holdout

_SMALL_TABLE = 100


def compare(fitted: Any) -> pd.DataFrame:
    """Cross-validated scores. Each fold encodes and tunes afresh, so none is flattered."""
    frame, y, classifies = fitted._table.frame, fitted._table.y, is_classifier(fitted)
    if classifies:
        y = np.unique(y, return_inverse=True)[1]
    errors: list[FloatArray] = []
    for rest, held in _splits(y, 10 if len(y) <= _SMALL_TABLE else 5, classifies):
        ours = clone(fitted)._hold(fit_part(fitted._table, rest, fitted._settings()))
        encoder = Encoder(ours._table.training.cells)
        known, new = (
            _with_constant(encoder.encode(ours._table.layout.read(frame.iloc[rows])).plain())
            for rows in (rest, held)
        )
        peer = _logistic(y[rest]) if classifies else RidgeCV(np.logspace(-4, 4, 17))
        guess = DummyClassifier() if classifies else DummyRegressor()
        trials = [(ours, frame.iloc[held]), *((m.fit(known, y[rest]), new) for m in (peer, guess))]
        errors.append(np.array([_errors(model, rows, y[held]) for model, rows in trials]))
    means = np.concatenate(errors, axis=2).mean(axis=2) if errors else np.full((3, 2), np.nan)
    if classifies:
        methods = ["pnml", "tuned logistic regression", "base rate"]
        return pd.DataFrame(means, index=methods, columns=["log_loss", "accuracy"])
    means[:, 0] **= 0.5
    return pd.DataFrame(means, ["pnml", "tuned ridge regression", "mean"], ["rmse", "mae"])


def _splits(y: LabelArray, n_folds: int, classifies: bool) -> Iterator[tuple[IntArray, IntArray]]:
    """Folds in which the only row of a class always stays in training."""
    for _, held in Holdout(np.arange(len(y))).splits(y, n_folds):
        held = held[np.bincount(y)[y[held]] > 1] if classifies else held
        if len(held) and len(y) - len(held) >= 2:
            yield np.delete(np.arange(len(y)), held), held


def _with_constant(features: FloatArray) -> FloatArray:
    return np.pad(features, ((0, 0), (0, 1)))  # scikit-learn needs a column, even if none varies


def _logistic(y: IntArray) -> Any:
    splits = list(_splits(y, 5, True))
    if not splits:
        return LogisticRegression()
    return LogisticRegressionCV(
        cv=splits, scoring=lambda fit, X, y: -_errors(fit, X, y)[0].mean(), max_iter=500
    )


def _errors(model: Any, rows: Any, y: LabelArray) -> list[FloatArray]:
    """For each row: log-loss and being right, or squared and absolute error."""
    if not is_classifier(model):
        residuals = model.predict(rows) - y
        return [residuals**2, np.abs(residuals)]
    proba = model.predict_proba(rows)
    return [-np.log(proba[np.arange(len(y)), y].clip(1e-15)), proba.argmax(axis=1) == y]
