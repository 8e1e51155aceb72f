"""What the two table estimators share: reading frames, and telling unfamiliar rows."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._core.assessment import index_of
from pnml._core.exceptions import ColumnWarning
from pnml._core.threads import one_blas_thread
from pnml._features.frames import as_frame, has_names, matched, named_columns
from pnml._features.layout import Layout
from pnml._features.linear import Encoded
from pnml._learners import diagnostics, inputs
from pnml._learners.fitting import all_or_nothing
from pnml._tables.familiarity import Familiarity, folds, regret_threshold
from pnml._tables.joining import joined
from pnml._tables.ranking import labelling_order
from pnml._tables.reasons import unfamiliar_reasons
from pnml._tables.suspicions import column_suspicions
from pnml._tables.views import Views

_CELLS_PER_BLOCK = 2**21


class TableEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass tunes its predictions, and says which plain estimator gives regret."""

    train_weight: float | None
    confidence_level: float
    false_alarm_rate: float
    n_jobs: int | None

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the columns, tune what was left as None, and find the regret of ordinary rows.

        Parameters
        ----------
        X : pandas or polars frame, or array of shape (rows, columns)
            Numbers, text, booleans, dates and gaps.
        y : array of shape (rows,)
            The targets, without gaps.
        sample_weight : array of shape (rows,), optional
            How many times each row occurred. The fit is that of the table with its rows repeated.
        """
        self._checked_rate()
        diagnostics.checked_significance(self.confidence_level)
        if self.train_weight is not None:
            inputs.checked_train_weight(self.train_weight)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        given, targets, index = as_frame(X), self._checked_targets(y), index_of(X)
        if len(given) != len(targets):
            raise ValueError(f"X has {len(given)} rows, but y has {len(targets)} targets.")
        rows = _repeats(sample_weight, len(targets))
        if len(rows) < 2:
            raise ValueError(f"Fitting needs at least two rows, but got {len(rows)} sample(s).")
        frame = named_columns(given).iloc[rows].copy()
        layout = Layout.of(frame)
        with all_or_nothing(self), one_blas_thread():
            index = None if index is None else frame.index
            self._learn(frame, targets[rows], layout, index, has_names(given), self._penalty())
            self._learn_ordinary_regret()
            self._tune()
        for suspicion in column_suspicions(layout, frame):
            diagnostics.warn(suspicion.message, ColumnWarning)
        return self

    @property
    def regret_threshold_(self) -> float:
        """The regret beyond which a row is unfamiliar, at the present `false_alarm_rate`."""
        check_is_fitted(self)
        return regret_threshold(self._ordinary_regret, self._checked_rate())

    def score_samples(self, X: Rows) -> FloatArray:
        """Minus the regret: higher where the training data say more about the row."""
        blocks = self._blocks(self._matched(X))
        return -np.concatenate([self._judge(rows).regret for rows in blocks])

    def rank_for_labelling(self, X: Rows) -> pd.DataFrame:
        """Rank unlabelled rows by how much a label would lower the regret of all of them.

        Each of the first 200 rows is chosen given those above it, so any number can be taken from
        the top without getting near copies.

        Returns
        -------
        pandas.DataFrame
            The most valuable row first, under its own index. Columns: ``priority`` (about the
            share of the rows' regret that its label removes), ``prediction`` and ``regret``.
        """
        frame = self._matched(X)
        view, penalty = self._ranking_model()
        training = self._training_features()[view]
        pool = [self._features(rows, [view])[view] for rows in self._blocks(frame)]
        known, new = self._assess_plainly(self._frame), self._assess_plainly(frame)
        doubt = np.concatenate([self._doubt(known), self._doubt(new)])
        order, priority = labelling_order(training, np.vstack(pool), doubt, penalty)
        columns = {"prediction": new.prediction[order], "regret": new.regret[order]}
        return pd.DataFrame({"priority": priority, **columns}, index=frame.index[order])

    @abstractmethod
    def assess(self, X: Rows) -> Any:
        """Predictions, regret, verdicts and reasons."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @abstractmethod
    def _checked_targets(self, y: Any) -> LabelArray: ...

    @abstractmethod
    def _penalty(self) -> float | None:
        """The user's C or alpha, checked."""

    @abstractmethod
    def _regret_estimator(self, penalty: float) -> Any:
        """The plain estimator, not yet fitted, whose regret at lambda = 1 is reported."""

    @abstractmethod
    def _tune(self, tuning: pd.DataFrame | None = None) -> None:
        """Fit the models that predict, and set `tuning_`. A saved model brings its own."""

    @abstractmethod
    def _assess_plainly(self, frame: pd.DataFrame) -> Any:
        """Predictions and regret alone, which cost less than `assess`."""

    @abstractmethod
    def _ranking_model(self) -> tuple[str, float]:
        """The view and the ridge penalty that `labelling_order` should assume."""

    @abstractmethod
    def _doubt(self, assessment: Any) -> FloatArray:
        """The curvature of the loss at each row."""

    def _fit_as(self, layout: Layout, frame: pd.DataFrame, targets: LabelArray) -> Self:
        """Fit for predictions alone, to some rows of a table whose columns keep their kinds."""
        layout = Layout.of(frame, [column.kind for column in layout.columns])
        self._learn(frame, targets, layout, frame.index, True, self._penalty())
        self._tune()
        return self

    def _learn(
        self,
        frame: pd.DataFrame,
        targets: LabelArray,
        layout: Layout,
        index: Any,
        is_named: bool,
        penalty: float | None,
    ) -> None:
        if not layout.used:
            raise ValueError(
                "Every column looks like an id, with a value of its own in nearly every row, so "
                "there is nothing to predict from. Convert any numbers that are held as text."
            )
        self._frame, self._targets, self._layout, self._index = frame, targets, layout, index
        self._given_penalty = penalty
        self.n_features_in_ = len(layout.columns)
        if is_named:
            self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        self.id_columns_ = [column.name for column in layout.columns if column.kind == "id"]

        self._cells = layout.read(frame)
        self._familiarity, self._regret_model = self._fit_regret(np.arange(len(frame)))
        if penalty is None:
            n_outputs = len(np.unique(targets)) - 1 if is_classifier(self) else 1
            self._views = Views(self._familiarity.training, n_outputs)

    def _learn_ordinary_regret(self) -> None:
        self._ordinary_regret = np.empty(len(self._frame))
        for held, _, assessment in self._held_out():
            self._ordinary_regret[held] = assessment.regret

    def _fit_regret(self, rows: Any) -> tuple[Familiarity, Any]:
        penalty, n_rows = self._given_penalty, len(self._targets)
        # A fold stands in for all rows but one, or it would overstate the regret of a new row.
        weight = max((n_rows - 1) / len(rows), 1.0)
        familiarity = Familiarity(self._cells.take(rows), weight=weight, whiten=penalty is None)
        estimator = self._regret_estimator(1.0 if penalty is None else penalty)
        features = familiarity.features(familiarity.training)
        return familiarity, estimator.fit(features, self._targets[rows], weight)

    def _folds(self) -> Iterator[tuple[Any, Any]]:
        return folds(self._targets)

    def _held_out(self) -> Iterator[tuple[Any, Familiarity, Any]]:
        """Training rows as a fit sees them when neither it nor its encoding has met them."""
        for rest, held in self._folds():
            familiarity, model = self._fit_regret(rest)
            features = familiarity.features(familiarity.encoder.encode(self._cells.take(held)))
            yield held, familiarity, self._assess_quietly(model, features)

    def _assess_held_out(self) -> tuple[Any, LabelArray]:
        """The regret model's assessment of each training row, and the reasons of the unfamiliar."""
        reasons, parts, positions = np.empty(len(self._frame), dtype=object), [], []
        for held, familiarity, part in self._held_out():
            reasons[held] = self._unfamiliar(self._frame.iloc[held], part.regret, familiarity)
            parts.append(part)
            positions.append(held)
        return joined(parts, np.argsort(np.concatenate(positions))), reasons

    def _assess_quietly(self, model: Any, features: FloatArray) -> Any:
        return model.assess(features)

    def _matched(self, X: Rows) -> pd.DataFrame:
        check_is_fitted(self)
        return matched(X, self._layout, hasattr(self, "feature_names_in_"), type(self).__name__)

    def _blocks(self, frame: pd.DataFrame) -> Iterator[Encoded]:
        width = len(self._familiarity.encoder.sources) + len(self._layout.used) + 32
        step = max(1, _CELLS_PER_BLOCK // width)
        for start in range(0, len(frame), step):
            cells = self._layout.read(frame.iloc[start : start + step])
            yield self._familiarity.encoder.encode(cells)

    def _training_features(self) -> dict[str, FloatArray]:
        if self._given_penalty is None:
            return self._views.of_training()
        return self._features(self._familiarity.training, ["linear"])

    def _features(self, rows: Encoded, views: Collection[str]) -> dict[str, FloatArray]:
        if self._given_penalty is None:
            return self._views.of(rows, views)
        return {"linear": self._familiarity.features(rows)}

    def _parallel(self, estimator: Any) -> Any:
        shared = copy(estimator)
        shared.n_jobs = self.n_jobs
        return shared

    def _judge(self, rows: Encoded) -> Any:
        return self._parallel(self._regret_model).assess(self._familiarity.features(rows))

    def _unfamiliar(
        self, frame: pd.DataFrame, regret: FloatArray, familiarity: Familiarity
    ) -> LabelArray:
        """The reason of each unfamiliar row, and empty text for the others."""
        reasons = np.full(len(frame), "", dtype=object)
        # Rounding must not split rows that tie with the threshold.
        flagged = np.flatnonzero(regret > self.regret_threshold_ * (1 + 1e-9))
        step = max(1, _CELLS_PER_BLOCK // (len(familiarity.encoder.sources) + frame.shape[1]))
        for start in range(0, len(flagged), step):
            rows = flagged[start : start + step]
            reasons[rows] = unfamiliar_reasons(self._layout, familiarity, frame.iloc[rows])
        return reasons

    def _checked_rate(self) -> float:
        rate = self.false_alarm_rate
        if not isinstance(rate, Real) or not 0 <= float(rate) < 1:
            raise ValueError(
                f"false_alarm_rate must be a share from 0 to below 1, such as 0.05, not {rate!r}."
            )
        return float(rate)

    def _example_assessment(self) -> Any:
        row = self._frame.iloc[:1]
        return self.assess(row if hasattr(self, "feature_names_in_") else row.to_numpy(object))

    def _saved_state(self) -> dict[str, Any]:
        return {
            "frame": self._frame,
            "y": self._targets,
            "kinds": [column.kind for column in self._layout.columns],
            "has_index": self._index is not None,
            "has_names": hasattr(self, "feature_names_in_"),
            "penalty": self._given_penalty,
            "tuning": self.tuning_,
        }

    @one_blas_thread()
    def _restore(self, state: dict[str, Any]) -> None:
        frame = state["frame"]
        layout = Layout.of(frame, state["kinds"])
        index = frame.index if state["has_index"] else None
        self._learn(frame, state["y"], layout, index, state["has_names"], state["penalty"])
        self._learn_ordinary_regret()
        self._tune(state["tuning"])


def _repeats(sample_weight: ArrayLike | None, n_rows: int) -> Any:
    weights = inputs.checked_weights(sample_weight, n_rows) if n_rows else np.ones(0)
    if (weights % 1).any():
        raise ValueError(
            "sample_weight must be whole numbers that count repeated rows: under fractional "
            "weights, neither the coverage nor the false-alarm rate would hold."
        )
    return np.repeat(np.arange(n_rows), weights.astype(np.intp))
