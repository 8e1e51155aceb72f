"""Boosted trees on a table's cells: five fits, each stopped early on the rows held out from it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.special import log_softmax

from pnml._core.arrays import FloatArray
from pnml._core.progress import step
from pnml._features.layout import Cells
from pnml._tables.rows import TrainingRows

# Up to this many rows, trees are small and learn slowly. Beyond, time matters more than care.
_CAREFUL_ROWS = 12_000
_ROW_ROUNDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 1.2e7, 120, 1000
_PATIENCE = 1.5  # in rounds, times the learning rate


@dataclass(frozen=True, eq=False)
class Trees:
    """The raw scores of the `boosters` are averaged. A number is ``centre + scale * score``.

    `n_classes` is 0 for numbers.
    """

    boosters: list[Any]
    n_classes: int
    centre: float
    scale: float
    name: ClassVar[str] = "trees"

    @classmethod
    def fit(cls, training: TrainingRows, n_jobs: int | None = None) -> tuple[Self, FloatArray]:
        """The trees, and each training row's answer from trees that have not seen its group."""
        import lightgbm

        targets, holdout = training.targets.astype(np.float64), training.holdout
        n_classes = 0 if training.classes is None else len(training.classes)
        centre, scale = (0.0, 1.0) if n_classes else (targets.mean(), targets.std() or 1.0)
        trees, matrix = cls([], n_classes, float(centre), float(scale)), _matrix(training.cells)
        options = _options(len(targets), n_classes) | {"num_threads": effective_n_jobs(n_jobs)}
        table = lightgbm.Dataset(
            matrix,
            (targets - centre) / scale,
            weight=training.counts / training.counts.mean(),
            categorical_feature=list(range(training.cells.amounts.shape[1], matrix.shape[1])),
            params=options,
        ).construct()
        n_rounds = int(np.clip(_ROW_ROUNDS / len(targets), _FEWEST_ROUNDS, _MOST_ROUNDS))
        scores = np.zeros((len(targets), n_classes if n_classes > 2 else 1))
        for number, (rest, held) in enumerate(holdout.splits(training.targets, every_row=True), 1):
            step(f"growing trees, fit {number}")
            stop = lightgbm.early_stopping(
                round(_PATIENCE / options["learning_rate"]), verbose=False
            )
            booster = lightgbm.train(
                options,
                table.subset(rest.tolist()),
                n_rounds,
                [table.subset(held.tolist())],
                callbacks=[stop],
            )
            scores[held] = _scores(booster, matrix[held], options["num_threads"])
            trees.boosters.append(booster)
        if holdout.times is not None:  # the fits above lack the latest rows, which matter most
            rounds = int(np.median([booster.best_iteration for booster in trees.boosters]))
            trees.boosters[:] = [lightgbm.train(options, table, max(rounds, 1))]
        return trees, trees._answers(scores)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        import lightgbm

        boosters = [lightgbm.Booster(model_str=text.tobytes().decode()) for text in state["texts"]]
        return cls(boosters, state["n_classes"], state["centre"], state["scale"])

    def state(self) -> dict[str, Any]:
        """LightGBM's own text format holds splits and leaf values, and no code."""
        texts = [np.frombuffer(each.model_to_string().encode(), np.uint8) for each in self.boosters]
        numbers = {"n_classes": self.n_classes, "centre": self.centre, "scale": self.scale}
        return {"kind": self.name, "texts": texts} | numbers

    def predict(self, cells: Cells) -> FloatArray:
        """Log-probabilities of shape (rows, classes), or numbers."""
        matrix = _matrix(cells)
        return self._answers(np.mean([_scores(each, matrix, 1) for each in self.boosters], axis=0))

    def offsets(self, frame: pd.DataFrame, cells: Cells) -> FloatArray:
        return self.predict(cells)

    def _answers(self, scores: FloatArray) -> FloatArray:
        if not self.n_classes:
            return self.centre + self.scale * scores[:, 0]
        logits = np.pad(scores, ((0, 0), (1, 0))) if self.n_classes == 2 else scores
        log_proba: FloatArray = log_softmax(logits, axis=1)
        return log_proba


def _options(n_rows: int, n_classes: int) -> dict[str, Any]:
    size = max(n_rows / _CAREFUL_ROWS, 1.0)
    return {
        "objective": {0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "learning_rate": float(min(0.05 * size**0.75, 0.25)),
        "num_leaves": int(min(20 * size**0.2, 63)),
        "max_bin": 255 if size < 4 else 127,
        "feature_fraction": 0.7,
        "min_data_in_leaf": 10,
        "min_data_per_group": 20,
        "lambda_l2": 1.0,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }


def _matrix(cells: Cells) -> FloatArray:
    """LightGBM takes the negative code of an unseen level for a gap."""
    return np.hstack([cells.amounts, cells.codes])


def _scores(booster: Any, matrix: FloatArray, n_threads: int) -> FloatArray:
    scores: FloatArray = booster.predict(matrix, raw_score=True, num_threads=n_threads)
    return scores.reshape(len(matrix), -1)
