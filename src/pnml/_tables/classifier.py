"""From a raw table of labelled rows to probabilities, sets and verdicts."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from pnml._core.arrays import BoolArray, FloatArray, LabelArray, Rows
from pnml._core.assessment import label_positions
from pnml._core.devices import check_device, uses_torch
from pnml._learners import inputs
from pnml._tables.assessment import TableAssessment
from pnml._tables.decision import Decision
from pnml._tables.estimator import TableEstimator
from pnml._tables.fitting import Settings
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.record import FittedTable, Request


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """pNML for a raw table: it encodes the columns, tunes itself, and says when it does not know.

    One penalised logistic model on a learned kernel gives every answer. It is refitted exactly for
    each new row and label, and those refits give the probabilities, the regret and the sets. The
    units of a column, and the order of the columns or of the rows, change no answer.

    Parameters
    ----------
    C : float, default=None
        Inverse strength of the penalty on standardised columns. If given, the model is linear, as
        `models.Logistic` is. None learns a kernel, and tunes its penalty.
    train_weight : float, default=None
        Lambda, the weight of a training row against the new one: 1 is pNML as first defined, and
        infinity the plain fit. None tunes it.
    confidence_level : float, default=0.9
        How often a prediction set should hold the true label.
    per_class : bool, default=False
        Hold that level within each class, so that a rare class is covered too.
    false_alarm_rate : float, default=0.05
        The share of rows like the training rows that may be called unfamiliar.
    n_jobs : int, default=None
        Threads that share new rows, and that grow a large table's trees, as in joblib.
    group : str or False, default=None
        The column that says which rows are of one subject, such as a patient. They are held out
        together, so that answers hold for new subjects, and the column is not used to predict.
        None looks for an id that repeats and for rows that are copies. False looks for neither.
    time : str, default=None
        The column that orders the rows in time. Rows are then validated by fits to earlier rows.
    threshold : dict or float, default=None
        The probability from which a label is predicted, as in ``{"ill": 0.1}``. A row that reaches
        none gets the likeliest of the other labels. With two classes, a bare number is for
        ``classes_[1]``. A row is then ambiguous only if its evidence does not settle which side of
        the threshold it is on. None predicts the most probable label.
    base : model, default=None
        Your own model, to which the kernel model then only adds a correction. A fitted one needs
        ``predict_proba``, and `fit` must be given rows that it was not trained on. An unfitted one
        is cross-fitted. None uses boosted trees from 3,000 rows on, if they validate better.
    encoder : str, model or function, default=None
        A sentence encoder for the columns of free text, beside their words: the name or folder of
        a sentence-transformers model, an object with ``encode``, or a function from a list of
        texts to vectors. None uses the words alone, and downloads nothing.
    device : str, default=None
        A PyTorch device, such as ``"cuda"``, for the refits of new rows. It is read at each call.
        Fitting, leave-one-out and verdicts stay on the CPU.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels, sorted.
    tuning_ : pandas.DataFrame
        The chosen fit: ``view``, ``C``, ``train_weight``, ``loss`` (the log-loss, summed over
        left-out rows) and ``weight``. With a base or trees, ``base_weight`` is the factor on their
        log-probabilities.
    importances_ : pandas.Series
        Each column's share in the predictions. The shares sum to 1.
    regret_threshold_ : float
        The regret that `false_alarm_rate` of ordinary rows exceed.
    growing_columns_ : dict
        For each date or counter, a sentence on which of its later values count as ordinary.
    base_ : model
        The fitted `base`, if one was given.
    id_columns_ : list of str
        Columns that look like ids, and `group`. They are left out, and new rows need not have them.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : array of shape (features,)
        Their names, if they had any.

    Notes
    -----
    `confidence_level`, `per_class`, `false_alarm_rate`, `threshold` and `n_jobs` are read at each
    call, so changing them needs no new fit.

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
        group: str | Literal[False] | None = None,
        time: str | None = None,
        threshold: float | Mapping[Any, float] | None = None,
        base: Any = None,
        encoder: Any = None,
        device: str | None = None,
    ) -> None:
        self.C = C
        self.train_weight = train_weight
        self.confidence_level = confidence_level
        self.per_class = per_class
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.group = group
        self.time = time
        self.base = base
        self.encoder = encoder
        self.device = device
        self.threshold = threshold

    def assess(self, X: Rows) -> TableAssessment:
        """Probabilities, regret, evidence, prediction set, verdict and reason for each row."""
        found: TableAssessment = self._assess(X)
        return found

    def assess_loo(self) -> TableAssessment:
        """The same as `assess` for each training row, from a fit without the row's group.

        The kernel and the tuning stay those of the whole table, so this is slightly optimistic.
        """
        found: TableAssessment = self._fitted().assess_left_out(self._request())
        return found

    def predict(self, X: Rows) -> LabelArray:
        """The most probable label of each row, unless `threshold` asks for another."""
        decision, log_proba = self._fitted().decision(self._request()), self.predict_log_proba(X)
        chosen = decision.predicted(np.exp(log_proba)) if decision else log_proba.argmax(axis=1)
        labels: LabelArray = self.classes_[chosen]
        return labels

    def predict_proba(self, X: Rows) -> FloatArray:
        """The probabilities, one column for each of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Rows) -> FloatArray:
        """Logarithm of `predict_proba`."""
        return self._fitted().predict(self._matched(X), self.n_jobs)

    def predict_set(
        self, X: Rows, *, confidence_level: float | None = None, per_class: bool | None = None
    ) -> BoolArray:
        """Conformal prediction sets, as a bool array of shape (rows, classes).

        The options default to the estimator's own. Coverage is approximate, because the training
        rows alone set the encoding and the tuning. Each set holds the row's prediction. If the
        classes lie on a scale, as those of an ordered categorical do, a set skips none.
        """
        table, coverage = self._fitted(), self._coverage(confidence_level, per_class)
        found = table.answers(self._matched(X), coverage, self.n_jobs)
        sets: BoolArray = table.decided(found, self._request()).sets
        return sets

    def explain(self, X: Rows, *, label: Any = None) -> pd.DataFrame:
        """Each column's part in each row's prediction, in log-odds.

        A row's parts sum to how far its log-odds lie above the mean of the training rows', under
        the fit before any refit. They describe the model, and not causes.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        label : one of ``classes_``, optional
            The class whose log-odds, against the mean of the others, are explained. The default is
            ``classes_[1]`` for two classes, and otherwise each row's most probable label.

        Returns
        -------
        pandas.DataFrame
            A row for each row of `X`, and a column for each column seen in `fit`.
        """
        table, frame = self._fitted(), self._matched(X)
        if label is not None:
            outputs = label_positions(np.array([label]), self.classes_).repeat(len(frame))
        elif len(self.classes_) == 2:
            outputs = np.ones(len(frame), dtype=np.intp)
        else:
            outputs = table.predict(frame, self.n_jobs).argmax(axis=1)
        return table.explainer.parts(frame, outputs, self.n_jobs)

    def suspect_labels(self) -> pd.DataFrame:
        """Rank the training rows, the most probably mislabelled first.

        This is `Assessment.suspect_labels` of the leave-one-out probabilities.
        """
        table = self._fitted()
        return table.left_out_answers(None).suspect_labels(table.y)

    def _checked_targets(self, y: Any) -> LabelArray:
        labels = inputs.checked_labels(y)
        if self.threshold is not None and len(classes := np.unique(labels)) > 1:
            Decision.of(self.threshold, classes)  # refuses a wrong one before the long fit
        return labels

    def _fitted(self) -> FittedTable:
        table = super()._fitted()
        return table.on_devices[self.device] if uses_torch(self.device) else table

    def _request(self) -> Request:
        check_device(self.device)
        return super()._request()._replace(threshold=self.threshold)

    def _settings(self) -> Settings:
        if self.C is not None and not (isinstance(self.C, Real) and float(self.C) > 0):
            raise ValueError(f"C must be a positive number, or None to tune it, not {self.C!r}.")
        C = None if self.C is None else float(self.C)
        return Settings(
            True,
            C,
            self.train_weight,
            self.group,
            self.time,
            base=self.base,
            n_jobs=self.n_jobs,
            encoder=self.encoder,
        )

    def _coverage(
        self, confidence_level: float | None = None, per_class: bool | None = None
    ) -> Coverage:
        per_class = self.per_class if per_class is None else per_class
        return super()._coverage(confidence_level)._replace(per_class=bool(per_class))
