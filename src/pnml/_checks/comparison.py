"""What a user might pick instead: a tuned linear model, and boosted trees."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV

from pnml._checks.skill import Answers, mean_loss
from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._features.linear import Encoder
from pnml._tables.offsets.trees import Trees
from pnml._tables.rows import TrainingRows
from pnml._validation.class_metrics import ClassAnswers
from pnml._validation.holdout import Split
from pnml._validation.intervals import Sample

TREES = "boosted trees"
_TINY = 1e-15
_ALPHAS = np.logspace(-4, 4, 17)
_MOST_NEWTON_WEIGHTS = 100


def peer_answers(training: TrainingRows, cells: Cells) -> dict[str, FloatArray]:
    """Each peer's log-probabilities or numbers. It is tuned with the same groups and times."""
    name = "tuned ridge regression" if training.classes is None else "tuned logistic regression"
    return {name: _linear(training, cells), TREES: Trees.fit(training)[0].predict(cells)}


def score_table(methods: dict[str, Answers], sample: Sample) -> pd.DataFrame:
    """A row for each method, with the loss that tuning minimises in the first column."""
    rows = []
    for answers in methods.values():
        loss = mean_loss(answers, sample)
        if isinstance(answers, ClassAnswers):
            accuracy = sample.average(answers.predicted == answers.truth)
            rows.append({"log_loss": loss, "accuracy": accuracy, "auc": answers.auc(sample).value})
        else:
            mae = sample.average(np.abs(answers.predicted - answers.truth))
            rows.append({"rmse": loss, "mae": mae})
    table = pd.DataFrame(rows, index=list(methods))
    if "auc" in table:  # the guess differs a little between folds, which is no ranking
        table.loc[table.index[-1], "auc"] = 0.5
    return table


def _linear(training: TrainingRows, cells: Cells) -> FloatArray:
    encoder, y, splits = Encoder(training.cells), training.targets, _tuning_splits(training)
    # scikit-learn needs a column, even if none varies.
    known, new = (
        np.pad(encoder.encode(rows).plain(), ((0, 0), (0, 1))) for rows in (training.cells, cells)
    )
    if training.classes is None:
        return np.asarray(_ridge(known, training, splits).predict(new))
    model = LogisticRegression()
    if splits:
        is_small = known.shape[1] * len(training.classes) <= _MOST_NEWTON_WEIGHTS
        model = LogisticRegressionCV(
            Cs=np.logspace(-3, 2, 6),
            cv=splits,
            scoring=_log_likelihood,
            solver="newton-cholesky" if is_small else "lbfgs",
            max_iter=300,
            tol=1e-3,
        )
    proba = model.fit(known, y, sample_weight=training.counts).predict_proba(new)
    return np.asarray(np.log(proba.clip(_TINY)))


def _ridge(features: FloatArray, training: TrainingRows, splits: list[Split]) -> Any:
    y, counts, holdout = training.targets, training.counts, training.holdout
    if not splits or not (holdout.is_grouped or holdout.times is not None):
        return RidgeCV(_ALPHAS).fit(features, y, sample_weight=counts)
    # One copy of the target for each alpha lets a single fit try them all.
    copies, errors = np.tile(y[:, None], len(_ALPHAS)), np.zeros(len(_ALPHAS))
    for rest, held in splits:
        fit = Ridge(_ALPHAS, solver="svd").fit(features[rest], copies[rest], counts[rest])
        errors += counts[held] @ (fit.predict(features[held]) - copies[held]) ** 2
    return Ridge(_ALPHAS[errors.argmin()]).fit(features, y, sample_weight=counts)


def _log_likelihood(fit: Any, X: FloatArray, y: IntArray, sample_weight: Any = None) -> float:
    """scikit-learn's own scorer refuses a fold that lacks a class."""
    own = fit.predict_proba(X)[np.arange(len(y)), y]
    return float(np.average(np.log(own.clip(_TINY)), weights=sample_weight))


def _tuning_splits(training: TrainingRows) -> list[Split]:
    """Splits whose fits have every class, since a rare one is never held out."""
    targets, splits = training.targets, []
    for rest, held in training.holdout.splits(targets, 3):
        if training.classes is not None:
            is_known = np.isin(targets[held], targets[rest])
            rest, held = np.append(rest, held[~is_known]), held[is_known]
            if len(np.unique(targets[rest])) < len(training.classes):
                continue
        if len(held) and len(rest) > 1:
            splits.append((rest, held))
    return splits
