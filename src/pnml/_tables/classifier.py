"""From a raw table of labelled rows to probabilities, sets and verdicts."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import BoolArray, FloatArray, LabelArray, Rows
from pnml._core.assessment import Assessment, index_of, normalise
from pnml._features.linear import Encoded
from pnml._learners import inputs
from pnml._learners.classifier import PNMLClassifier
from pnml._tables import mixture
from pnml._tables.estimator import TableEstimator
from pnml._tables.joining import joined
from pnml._tables.verdicts import TableAssessment, ambiguity, judged
from pnml.models._logistic import Logistic


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """pNML for a raw table: it encodes the columns, tunes itself, and says when it does not know.

    Probabilities are an average of logistic fits, weighted by their leave-one-out loss. Regret
    and prediction sets come from refits at lambda = 1. Neither the units of a column nor the
    order of the columns changes an answer.

    Parameters
    ----------
    C : float, default=None
        Inverse strength of the penalty on standardised columns. If given, one linear model gives
        probabilities, regret and sets. None tunes it, together with the shape of the model.
    train_weight : float, default=None
        Lambda for the probabilities: 1 is pNML and infinity the plain fit. None tunes it.
    confidence_level : float, default=0.9
        How often a prediction set should hold the true label.
    per_class : bool, default=False
        Hold that level within each class, so that a rare class is covered too.
    false_alarm_rate : float, default=0.05
        The share of rows like the training rows that may be called unfamiliar.
    n_jobs : int, default=None
        Threads that share new rows, as in joblib.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels, sorted.
    tuning_ : pandas.DataFrame
        The averaged fits, best first: ``view``, ``C``, ``train_weight``, ``loss`` (summed over
        left-out rows) and ``weight``.
    regret_threshold_ : float
        The regret beyond which a row is unfamiliar.
    id_columns_ : list of str
        Columns that look like ids. They are left out, and new rows need not have them.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : array of shape (features,)
        Their names, if they had any.

    Notes
    -----
    The last four parameters are read at each call, so changing them needs no new fit.

    Examples
    --------
    >>> import pandas as pd
    >>> from pnml import TableClassifier
    >>> table = pd.DataFrame({"dose": [1, 2, 3, 4, 5, 6, 7, 8]})
    >>> model = TableClassifier(confidence_level=0.8).fit(table, [0, 0, 1, 0, 1, 0, 1, 1])
    >>> model.assess(pd.DataFrame({"dose": [4.5, 80]})).reason.tolist()
    ['could be 0 or 1', 'dose is 80; training range 1 to 8']
    """

    def __init__(
        self,
        C: float | None = None,
        *,
        train_weight: float | None = None,
        confidence_level: float = 0.9,
        per_class: bool = False,
        false_alarm_rate: float = 0.05,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.train_weight = train_weight
        self.confidence_level = confidence_level
        self.per_class = per_class
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs

    def assess(self, X: Rows) -> TableAssessment:
        """Probabilities, regret, prediction set, verdict and reason for each row.

        ``genie`` and ``regret`` are those of the model that regret is read from, so the tuned
        ``proba`` is in general not ``genie`` normalised.
        """
        frame, parts, sets = self._matched(X), [], []
        for rows in self._blocks(frame):
            features = self._features(rows, self._views_in_use())
            parts.append(self._assess_block(rows, features))
            sets.append(self._sets(features, self.confidence_level, self.per_class))
        whole = joined(parts)
        reasons = self._unfamiliar(frame, whole.regret, self._familiarity)
        return self._with_verdicts(whole, np.concatenate(sets), reasons, index_of(X))

    def assess_loo(self) -> TableAssessment:
        """The same as `assess` for each training row, from the others and with the same tuning.

        Probabilities leave out one row at a time. Beyond 44 rows, regret and sets leave out one
        of five or more folds at a time.
        """
        check_is_fitted(self)
        regret, reasons = self._assess_held_out()
        sets = self._held_out_sets()
        return self._with_verdicts(self._left_out(regret), sets, reasons, self._index)

    def predict(self, X: Rows) -> LabelArray:
        """The most probable label of each row."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        labels: LabelArray = self.classes_[likeliest]
        return labels

    def predict_proba(self, X: Rows) -> FloatArray:
        """The probabilities, one column for each of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Rows) -> FloatArray:
        """Logarithm of `predict_proba`."""
        frame = self._matched(X)
        if self._given_penalty is not None:  # regret costs refits, but shows if C is too large
            return self._assess_plainly(frame).log_proba
        views = {member.view for member in self._members}
        blocks = (self._features(rows, views) for rows in self._blocks(frame))
        return np.concatenate([self._mean(self._parts(features))[0] for features in blocks])

    def predict_set(
        self, X: Rows, *, confidence_level: float | None = None, per_class: bool | None = None
    ) -> BoolArray:
        """Full conformal prediction sets, as a bool array of shape (rows, classes).

        The options default to the estimator's own. Coverage is approximate, because the training
        rows alone set the encoding and the tuning. A set is empty where no label conforms.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        per_class = self.per_class if per_class is None else per_class
        blocks = (self._features(rows, [self._set_view]) for rows in self._blocks(self._matched(X)))
        return np.concatenate([self._sets(features, level, per_class) for features in blocks])

    def suspect_labels(self) -> pd.DataFrame:
        """Rank the training rows, the most probably mislabelled first.

        This is `Assessment.suspect_labels` of the leave-one-out probabilities.
        """
        check_is_fitted(self)
        left_out = self._left_out(self._assess_held_out()[0])
        return replace(left_out, index=self._index).suspect_labels(self._targets)

    def _checked_targets(self, y: Any) -> LabelArray:
        return inputs.checked_labels(y)

    def _penalty(self) -> float | None:
        if self.C is not None and not (isinstance(self.C, Real) and float(self.C) > 0):
            raise ValueError(f"C must be a positive number, or None to tune it, not {self.C!r}.")
        return None if self.C is None else float(self.C)

    def _regret_estimator(self, penalty: float) -> PNMLClassifier:
        classes = np.unique(self._targets)
        if len(classes) < 2:
            only = classes.tolist()[0]
            raise ValueError(
                f"The training data have only one class, {only!r}. Add rows of another."
            )
        return PNMLClassifier(Logistic(penalty), classes=classes)

    def _assess_quietly(self, model: Any, features: FloatArray) -> Assessment:
        return normalise(model._refits(features), model.classes_)

    def _tune(self, tuning: pd.DataFrame | None = None) -> None:
        self.classes_, codes = np.unique(self._targets, return_inverse=True)
        views = self._training_features()
        if tuning is None:
            self._members = mixture.tune(views, codes, self._given_penalty, self.train_weight)
            tuning = mixture.summary(self._members)
        else:
            self._members = mixture.restore(tuning, views, codes)
        self.tuning_ = tuning
        if self._given_penalty is None:
            self._set_view, self._set_C = mixture.for_sets(tuning, views)
        else:
            self._set_view, self._set_C = "linear", self._given_penalty
        self._set_model = self._fit_set_model(views[self._set_view], self._targets)

    def _fit_set_model(self, features: FloatArray, labels: LabelArray) -> PNMLClassifier:
        return mixture.fit_logistic(features, labels, self._set_C, self.classes_)

    def _held_out_sets(self) -> BoolArray:
        features = self._training_features()[self._set_view]
        sets = np.empty((len(features), len(self.classes_)), dtype=bool)
        for rest, held in self._folds():
            model = self._fit_set_model(features[rest], self._targets[rest])
            level, per_class = self.confidence_level, self.per_class
            sets[held] = model.predict_set(
                features[held], confidence_level=level, per_class=per_class
            )
        return sets

    def _ranking_model(self) -> tuple[str, float]:
        return self._set_view, 1 / self._set_C

    def _doubt(self, assessment: Assessment) -> FloatArray:
        variance: FloatArray = (assessment.proba * (1 - assessment.proba)).mean(axis=1)
        return variance

    def _views_in_use(self) -> set[str]:
        return {self._set_view, *(member.view for member in self._members)}

    def _sets(self, features: dict[str, FloatArray], level: float, per_class: bool) -> BoolArray:
        model: PNMLClassifier = self._parallel(self._set_model)
        return model.predict_set(
            features[self._set_view], confidence_level=level, per_class=per_class
        )

    def _assess_plainly(self, frame: pd.DataFrame) -> Assessment:
        blocks = self._blocks(frame)
        views = {member.view for member in self._members}
        return joined([self._assess_block(rows, self._features(rows, views)) for rows in blocks])

    def _assess_block(self, rows: Encoded, features: dict[str, FloatArray]) -> Assessment:
        return self._averaged(self._parts(features), self._judge(rows))

    def _parts(self, features: dict[str, FloatArray]) -> Iterator[Assessment]:
        return (self._parallel(m.estimator).assess(features[m.view]) for m in self._members)

    def _left_out(self, regret: Assessment) -> Assessment:
        return self._averaged((member.estimator.assess_loo() for member in self._members), regret)

    def _mean(self, parts: Iterator[Assessment]) -> tuple[FloatArray, BoolArray]:
        return mixture.average(parts, self.tuning_["weight"].to_numpy())

    def _averaged(self, parts: Iterator[Assessment], regret: Assessment) -> Assessment:
        log_proba, converged = self._mean(parts)
        return replace(regret, log_proba=log_proba, converged=converged & regret.converged)

    def _with_verdicts(
        self, plain: Assessment, sets: BoolArray, unfamiliar: LabelArray, index: Any
    ) -> TableAssessment:
        ambiguous = ambiguity(plain.proba, sets, self.classes_, self.confidence_level)
        fields = vars(plain) | judged(unfamiliar, ambiguous) | {"index": index}
        return TableAssessment(sets=sets, **fields)
