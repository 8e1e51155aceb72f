"""What the two table estimators share. All that they learn is in one `FittedTable`."""

from abc import ABC, abstractmethod
from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self, cast

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from pnml._core import progress
from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._core.assessment import index_of
from pnml._core.exceptions import ColumnWarning
from pnml._features.frames import matched
from pnml._learners import diagnostics, inputs
from pnml._learners.alignment import warn_if_misaligned
from pnml._tables.class_coverage import warn_of_badly_covered_classes
from pnml._tables.fitting import Settings, fit_table, restore_table
from pnml._tables.offsets.base import Base
from pnml._tables.offsets.choice import warn_if_seen
from pnml._tables.offsets.user_model import is_fitted
from pnml._tables.ordinal import declared_order
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.ranking import ranked_for_labelling
from pnml._tables.record import FittedTable, Request
from pnml._tables.suspicions import column_suspicions


class TableEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass checks its own targets and parameters, and names its own answers."""

    train_weight: float | None
    confidence_level: float
    false_alarm_rate: float
    n_jobs: int | None
    base: Any
    encoder: Any
    _table: FittedTable

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the columns, tune what was left as None, and learn what ordinary rows look like.

        A fit that takes over two seconds shows its progress in a terminal or a notebook. A failed
        call leaves an earlier fit as it was.

        Parameters
        ----------
        X : pandas or polars frame, or array of shape (rows, columns)
            Numbers, text, booleans, dates and gaps.
        y : array of shape (rows,)
            The targets, without gaps.
        sample_weight : array of shape (rows,), optional
            How many times each row occurred. The copies of a row are left out together, except in
            a table of frequencies, where the same cells occur with several classes.
        """
        self._request()
        if self.train_weight is not None:
            inputs.checked_train_weight(self.train_weight)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        with progress.shown("Fitting"):
            table = fit_table(
                X, self._checked_targets(y), sample_weight, self._settings(), declared_order(y)
            )
        self._hold(table)
        suspicions = column_suspicions(table.layout, table.frame)
        named = table.design.group, table.design.time
        notes = [each.message for each in suspicions if each.column not in named]
        notes += [table.growth_notes[name] for name in table.growth.noticed]
        for note in (*table.design.notes, *notes):
            diagnostics.warn(note, ColumnWarning)
        warn_if_seen(self.base, table.training)
        warn_of_badly_covered_classes(table, self._request())
        return self

    @property
    def regret_threshold_(self) -> float:
        """The regret that `false_alarm_rate` of the training rows exceed when they are left out."""
        return self._fitted().regret_threshold(self._request().false_alarm_rate)

    @property
    def base_(self) -> Any:
        """The fitted `base`: the one given, or a copy of an unfitted one, fitted to all rows."""
        source = self._fitted().source
        if not isinstance(source, Base):
            raise AttributeError(f"This {type(self).__name__} was fitted without a base.")
        return source.model

    @property
    def importances_(self) -> pd.Series:
        """Each column's share of the size of the parts that `explain` gives the training rows."""
        return self._fitted().explainer.importances.copy()

    @property
    def growing_columns_(self) -> dict[str, str]:
        """For each date or counter, a sentence on which of its later values count as ordinary."""
        return dict(self._fitted().growth_notes)

    def drift(self, X: Rows) -> pd.DataFrame:
        """Say for each column whether a batch of rows differs from the training rows.

        This sees what no single row shows, such as a column that is stuck at an ordinary value.
        At most `false_alarm_rate` of batches like the training rows have any column marked. A
        shift must also be large enough to matter, however many rows prove it. Dates and counters
        may be later than in training.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        pandas.DataFrame
            A line for each column that the model uses, under its name. Columns: ``shifted``,
            ``size`` (Cohen's h between two shares of rows: 0.2 is small and 0.8 large),
            ``p_value`` (adjusted for the number of columns) and ``change``, the shift in words.
        """
        baseline = self._fitted().drift_baseline
        return baseline.compare(baseline.tally(self._matched(X)), self._request().false_alarm_rate)

    def score_samples(self, X: Rows) -> FloatArray:
        """Minus the regret: higher where the training data say more about the row."""
        regret: FloatArray = self._fitted().answers(self._matched(X), None, self.n_jobs).regret
        return -regret

    def similar_rows(self, X: Rows, *, n_rows: int = 5) -> pd.DataFrame:
        """The training rows that are most like each row, as the model measures likeness.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        n_rows : int, default=5
            How many to give for each row. The copies of a training row count as one.

        Returns
        -------
        pandas.DataFrame
            `n_rows` lines for each row of `X`, under its index, the nearest first. Columns:
            ``training_row`` (its index in the training table), ``target`` and ``distance``, which
            is 0 for an equal row and about 1 for two training rows taken at random.
        """
        table, frame = self._fitted(), self._matched(X)
        check_scalar(n_rows, "n_rows", Integral, min_val=1)
        nearest, distances = table.explainer.neighbours(frame, n_rows)
        rows = table.training.positions[nearest.ravel()]
        found = {"training_row": table.frame.index[rows].to_numpy(), "target": table.y[rows]}
        index = frame.index.repeat(nearest.shape[1])
        return pd.DataFrame(found | {"distance": distances.ravel()}, index=index)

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
        return ranked_for_labelling(self._fitted(), self._matched(X), self._request())

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `base` and `encoder` act at once on a loaded model, to give them back."""
        base, inner = params.get("base", self.base), [n for n in params if n.startswith("base__")]
        if inner and base is not None and is_fitted(base):
            raise ValueError(
                f"base is fitted and is used as it is, so {inner[0]} would have no effect. To tune "
                "the base too, give an unfitted one."
            )
        super().set_params(**params)
        source = self._table.source if hasattr(self, "_table") else None
        if "base" in params and isinstance(source, Base) and source.was_saved:
            self._table = replace(self._table, source=source.given_back(base))
        sentences = self._table.layout.sentences if hasattr(self, "_table") else None
        if "encoder" in params and sentences is not None and sentences.encoder is None:
            layout = replace(self._table.layout, sentences=sentences.given_back(self.encoder))
            self._table = replace(
                self._table, training=replace(self._table.training, layout=layout)
            )
        return self

    def __sklearn_clone__(self) -> Self:
        """A clone shares a fitted base, which scikit-learn would reset."""
        if self.base is None:
            return cast(Self, super().__sklearn_clone__())
        without_base = copy(self)
        without_base.base = None
        base = self.base if is_fitted(self.base) else deepcopy(self.base)
        return without_base.__sklearn_clone__().set_params(base=base)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @abstractmethod
    def _checked_targets(self, y: Any) -> LabelArray: ...

    @abstractmethod
    def _settings(self) -> Settings: ...

    def _coverage(self, confidence_level: float | None = None) -> Coverage:
        level = self.confidence_level if confidence_level is None else confidence_level
        diagnostics.checked_significance(level)
        return Coverage(float(level))

    def _request(self) -> Request:
        rate = self.false_alarm_rate
        if not isinstance(rate, Real) or not 0 <= float(rate) < 1:
            raise ValueError(
                f"false_alarm_rate must be a share from 0 to below 1, such as 0.05, not {rate!r}."
            )
        return Request(self._coverage(), float(rate), self.n_jobs)

    def _hold(self, table: FittedTable) -> Self:
        """Take this record as the fit, and show what scikit-learn's conventions ask for."""
        self._table, self.tuning_ = table, table.tuning
        columns = table.layout.columns
        self.n_features_in_ = len(columns)
        self.id_columns_ = [column.name for column in columns if column.kind == "id"]
        self.__dict__.pop("feature_names_in_", None)
        if table.has_names:
            self.feature_names_in_ = table.frame.columns.to_numpy(dtype=object)
        if table.training.classes is not None:
            self.classes_ = table.training.classes
        return self

    def _fitted(self) -> FittedTable:
        check_is_fitted(self)
        return self._table

    def _matched(self, X: Rows) -> pd.DataFrame:
        table = self._fitted()
        return matched(X, table.layout, table.has_names, type(self).__name__)

    def _assess(self, X: Rows) -> Any:
        found = self._fitted().assess(self._matched(X), self._request())
        return replace(found, index=index_of(X))

    def _example_assessment(self) -> Any:
        row = self._table.frame.iloc[:1]
        return self._assess(row if self._table.has_names else row.to_numpy(object))

    def _saved_params(self) -> dict[str, Any]:
        return dict(self.get_params(deep=False), base=None, encoder=None)

    def _saved_state(self) -> dict[str, Any]:
        return self._table.state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._hold(restore_table(state, is_classifier(self)))
