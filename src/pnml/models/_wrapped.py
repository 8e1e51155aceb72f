"""Any scikit-learn classifier as the model: pALG, eq. 23 of Fogel and Feder."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.rows import append_row, take
from pnml.models._base import Genie, Model, Refits, TrainingSet


class Wrapped(Model):
    """What `PNMLClassifier` puts around an estimator that is not a `Model`."""

    _takes_raw_rows = True
    _saturation_remedy = (
        "Regularise the estimator: limit a tree's depth or raise min_samples_leaf, use more "
        "neighbours with uniform weights, or strengthen the penalty."
    )

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __repr__(self) -> str:
        return repr(self.estimator)

    def make_genie(self, training: TrainingSet) -> Genie:
        self._check_estimator()
        if (training.weights != 1).any():
            self._require_weights("sample_weight is passed on to the estimator")
        algorithm = Algorithm(_seeded(self.estimator), _final_step(self.estimator)[1])
        return WrappedGenie(algorithm, training, *algorithm.fit(training))

    def _check_estimator(self) -> None:
        estimator = self.estimator
        if not _is_estimator(estimator) or not is_classifier(estimator):
            raise TypeError(
                "model must be an instance of a class from pnml.models for classification, or of "
                f"a scikit-learn classifier, not {estimator!r}."
            )
        if isinstance(_final_step(estimator)[0], FrozenEstimator):
            raise ValueError(
                "A FrozenEstimator ignores refits, so its regret would be 0 everywhere. Pass the "
                "estimator itself, or calibrate its scores with pnml.models.Isotonic."
            )
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(
                f"{estimator!r} has no predict_proba, and pNML is built on probabilities. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV."
            )

    def _check_train_weight(self, train_weight: float) -> None:
        if train_weight not in (0, 1, np.inf):
            self._require_weights(
                f"train_weight={train_weight:g} (unlike 0, 1 and infinity) works by giving the "
                "new row a sample weight"
            )

    def _require_weights(self, reason: str) -> None:
        final = _final_step(self.estimator)[0]
        if not has_fit_parameter(final, "sample_weight"):
            raise ValueError(f"{reason}, but {type(final).__name__}.fit takes no sample_weight.")

    def _amend_tags(self, tags: Any) -> None:
        if not _is_estimator(self.estimator):
            return  # fit says what is wrong
        own = get_tags(self.estimator)
        tags.input_tags = own.input_tags
        if own.classifier_tags is not None:
            tags.classifier_tags = replace(own.classifier_tags, multi_label=False)


@dataclass(frozen=True, eq=False)
class Algorithm:
    """An unfitted estimator with fixed seeds, and the keyword by which it takes weights."""

    estimator: Any
    weight_keyword: str

    def fit(self, data: TrainingSet) -> tuple[Any, bool]:
        """A cold fit, and whether it converged."""
        weights = {self.weight_keyword: data.weights} if (data.weights != 1).any() else {}
        with (
            warnings.catch_warnings(record=True) as caught,
            config_context(enable_metadata_routing=False if weights else None),
        ):
            warnings.simplefilter("always", ConvergenceWarning)
            fitted = clone(self.estimator).fit(data.X, data.classes[data.y], **weights)
        others = [entry for entry in caught if not issubclass(entry.category, ConvergenceWarning)]
        for entry in others:
            warnings.warn_explicit(
                entry.message, entry.category, entry.filename, entry.lineno, registry=_SHOWN
            )
        return fitted, len(others) == len(caught)


# Python's record of the warnings shown, so that a thousand refits repeat none.
_SHOWN: dict[Any, Any] = {}


@dataclass(frozen=True, eq=False)
class WrappedGenie(Genie):
    """Runs the whole algorithm again for each row and label."""

    _workers = "processes"
    _costly = True

    algorithm: Algorithm
    training: TrainingSet
    plain_fit: Any
    plain_fit_converged: bool

    def refit(self, X: Rows, train_weight: float) -> Refits:
        if train_weight == np.inf:
            genie = self._proba(self.plain_fit, X)
            return _refits(genie, np.full(genie.shape, self.plain_fit_converged))
        rows = (take(X, slice(row, row + 1)) for row in range(X.shape[0]))
        results = [self._refit_row(self.training, row, train_weight) for row in rows]
        return _refits(*map(np.array, zip(*results, strict=True)))

    def _refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        everyone, results = np.arange(len(self.training.y)), []
        for row in rows:
            rest = self.training._subset(np.delete(everyone, row))
            left_out = take(self.training.X, slice(row, row + 1))
            results.append(self._refit_row(rest, left_out, train_weight))
        return _refits(*map(np.array, zip(*results, strict=True)))

    def _conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        training = self.training
        if (training.weights != 1).any():
            # Real copies: a scaler or a bootstrap would not treat a weight as repeated rows.
            copies = np.repeat(np.arange(len(training.y)), training.weights.astype(np.intp))
            training = replace(training._subset(copies), weights=np.ones(len(copies)))
        sets = np.empty((X.shape[0], len(training.classes)), dtype=bool)
        for row in range(X.shape[0]):
            for label, data in enumerate(_labellings(training, take(X, slice(row, row + 1)), 1.0)):
                proba = self._proba(self.algorithm.fit(data)[0], data.X)
                fit = proba[np.arange(len(data.y)), data.y]
                peers = fit[data.y == label] if per_class else fit
                # Equal rows can differ in their last bits, and must still count as ties.
                sets[row, label] = np.mean(peers <= fit[-1] * (1 + 1e-15)) > significance
        return sets

    def _memorises(self) -> bool:
        """Whether one fit reproduces a few labels that have been made wrong."""
        training = self.training
        n_rows = len(training.y)
        rows = np.random.default_rng(0).permutation(n_rows)[: np.clip(n_rows // 4, 1, 5)]
        wrong = training.y.copy()
        wrong[rows] = (wrong[rows] + 1) % len(training.classes)
        try:
            with warnings.catch_warnings(action="ignore"):
                fitted = self.algorithm.fit(replace(training, y=wrong))[0]
                proba = self._proba(fitted, take(training.X, rows))
        except ValueError:
            return False  # the change left a class too small for this estimator
        return bool(np.median(proba[np.arange(len(rows)), wrong[rows]]) >= 0.9)

    def _rows_per_slice(self, memory: int) -> int:
        return 4  # a slice is one step of the progress bar, and one task for a worker

    def _refit_row(
        self, training: TrainingSet, row: Rows, train_weight: float
    ) -> tuple[FloatArray, BoolArray]:
        genie = np.ones(len(training.classes))
        converged = np.ones(len(training.classes), dtype=bool)
        if train_weight == np.inf:
            fitted, converged[:] = self.algorithm.fit(training)
            genie = self._proba(fitted, row)[0]
        elif train_weight > 0:
            for label, data in enumerate(_labellings(training, row, 1 / train_weight)):
                fitted, converged[label] = self.algorithm.fit(data)
                genie[label] = self._proba(fitted, take(data.X, slice(-1, None)))[0, label]
        return genie, converged

    def _proba(self, fitted: Any, X: Rows) -> FloatArray:
        """Probabilities of all the classes, of which the fit may have seen only some."""
        classes = self.training.classes
        proba = np.zeros((X.shape[0], len(classes)))
        proba[:, np.searchsorted(classes, fitted.classes_)] = fitted.predict_proba(X)
        if np.isnan(proba).any():
            raise ValueError(f"{self.algorithm.estimator!r} gave NaN as a probability in a refit.")
        return proba


def _labellings(training: TrainingSet, row: Rows, weight: float) -> Iterator[TrainingSet]:
    """The training set with `row` at its end, under each label in turn."""
    weights = np.append(training.weights, weight)
    for label in range(len(training.classes)):
        # Joined anew each time, because a step with copy=False overwrites its input.
        X = append_row(training.X, row)
        yield TrainingSet(
            X=X, y=np.append(training.y, label), weights=weights, classes=training.classes
        )


def _refits(genie: FloatArray, converged: BoolArray) -> Refits:
    with np.errstate(divide="ignore"):
        return Refits(np.log(genie), converged)


def _is_estimator(candidate: Any) -> bool:
    return hasattr(candidate, "__sklearn_tags__") and not isinstance(candidate, type)


def _final_step(estimator: Any) -> tuple[Any, str]:
    """The classifier inside any Pipelines and searches, and the keyword for its weights."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        final, keyword = _final_step(step)
        return final, f"{name}__{keyword}"
    is_search = hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")
    if is_search and not isinstance(estimator, FrozenEstimator):
        return _final_step(estimator.estimator)
    return estimator, "sample_weight"


def _seeded(estimator: Any) -> Any:
    """A clone in which every seed left open is 0, so that refits differ only by their label."""
    seeded = clone(estimator)
    for part in (seeded, *seeded.get_params().values()):  # steps, inner estimators and splitters
        if not isinstance(part, FrozenEstimator) and getattr(part, "random_state", 0) is None:
            part.random_state = 0
    return seeded
