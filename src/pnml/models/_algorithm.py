"""Running a scikit-learn classifier many times, so that only the data differ between runs."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pnml._core.arrays import FloatArray, LabelArray, Rows
from pnml._core.rows import as_rows
from pnml.models._base import TrainingSet


@dataclass(frozen=True, eq=False)
class AlgorithmFit:
    """One run of the algorithm."""

    estimator: Any
    classes: LabelArray
    converged: bool

    def proba(self, X: Rows) -> FloatArray:
        """Probabilities of all the classes, of which the run may have seen only some."""
        proba = np.zeros((X.shape[0], len(self.classes)))
        seen = np.searchsorted(self.classes, self.estimator.classes_)
        proba[:, seen] = self.estimator.predict_proba(as_rows(X, copy=True))
        if np.isnan(proba).any():
            raise ValueError(f"{self.estimator!r} gave NaN as a probability in a refit.")
        return proba


class Algorithm:
    """An estimator that always starts cold, from the same seed."""

    def __init__(self, estimator: Any) -> None:
        self._estimator = clone(estimator)
        self._weight_keyword = final_step(estimator)[1]
        self._warned: set[tuple[type, str]] = set()
        self.holds_frozen_classifier = self._has_run = False
        self._searches = any(map(is_search, _parts(self._estimator)))
        for part in _parts(self._estimator):
            if isinstance(part, FrozenEstimator):
                self.holds_frozen_classifier |= is_classifier(part)
            elif getattr(part, "random_state", 0) is None:
                part.random_state = 0
        # Cloning takes a tenth as long as a naive Bayes refit, and constants need no cloning.
        is_flat = all(isinstance(v, str | Real | None) for v in vars(self._estimator).values())
        self._fresh = copy if is_flat else clone

    def fit(self, data: TrainingSet) -> AlgorithmFit:
        """Fit a fresh clone."""
        if (data.y == data.y[0]).all():
            # Leaving a row out can leave one class, which most estimators refuse.
            return AlgorithmFit(
                DummyClassifier().fit(data.y, data.classes[data.y]), data.classes, True
            )
        weights = {self._weight_keyword: data.weights.copy()} if (data.weights != 1).any() else {}
        # With routing on, the keyword would be refused, and each step would need its own request.
        config = {"enable_metadata_routing": False} if weights else {}
        # Parameters that passed once need no check, but a search relies on it to drop candidates.
        if self._has_run and not self._searches:
            config["skip_parameter_validation"] = True
        X = as_rows(data.X, copy=True)  # a step with copy=False overwrites its input
        with self._convergence_warnings() as stopped_short, config_context(**config):
            fitted = self._fresh(self._estimator).fit(X, data.classes[data.y], **weights)
        self._has_run = True
        return AlgorithmFit(fitted, data.classes, not stopped_short)

    @contextmanager
    def _convergence_warnings(self) -> Iterator[list[Any]]:
        """Collect those warnings, and pass any other on the first time only."""
        collected: list[Any] = []
        if threading.current_thread() is not threading.main_thread():
            # Catching warnings changes the whole process, so only one thread may do it.
            yield collected
            return
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            yield collected
        for entry in caught:
            if issubclass(entry.category, ConvergenceWarning):
                collected.append(entry)
            elif (key := (entry.category, str(entry.message))) not in self._warned:
                self._warned.add(key)
                warnings.warn_explicit(entry.message, entry.category, entry.filename, entry.lineno)


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def final_step(estimator: Any) -> tuple[Any, str]:
    """The classifier inside any Pipelines and searches, and the keyword for its weights."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        final, keyword = final_step(step)
        return final, f"{name}__{keyword}"
    if is_search(estimator) and not isinstance(estimator, FrozenEstimator):
        return final_step(estimator.estimator)
    return estimator, "sample_weight"


def _parts(value: Any) -> Iterator[Any]:
    """An estimator and all it holds: steps, inner estimators, splitters, a grid's candidates."""
    if isinstance(value, type):
        return
    yield value
    if isinstance(value, FrozenEstimator):
        return  # a clone shares its insides with the user's original
    if hasattr(value, "get_params"):
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _parts(part)
